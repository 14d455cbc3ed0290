import numpy as np
import pytest
from scipy import ndimage

from simulator import load_phantom
from simulator.phantoms.breasts import generate_breast
from simulator.phantoms.serialisation import compute_digest
from simulator.phantoms.voxels import FAT, GLAND, TISSUES, TUMOUR, WATER


@pytest.mark.parametrize("kind", ["cavity", "anatomy", "printed"])
@pytest.mark.parametrize("seed", range(3))
def test_breast_has_closed_skin_and_nominal_values(kind, seed):
    body = load_phantom(f"{kind}-{seed}").parts[0]
    is_near_water = ndimage.binary_dilation(body.volume == WATER)
    assert np.isin(body.volume[is_near_water], (FAT, GLAND, TUMOUR)).mean() < 0.001
    for actual, nominal in zip(body.media, TISSUES, strict=False):
        assert actual.permittivity == pytest.approx(nominal.permittivity, rel=0.05)
        assert actual.conductivity == pytest.approx(nominal.conductivity, rel=0.05)


def test_seed_determines_breast():
    digests = [compute_digest(load_phantom(name)) for name in ("anatomy-7", "ANATOMY-7", "anatomy-8")]
    assert digests[0] == digests[1] != digests[2]


def test_tumour_replaces_only_fat_of_its_volume():
    before, after = (
        generate_breast(np.random.default_rng(28), "cavity", each)[0].volume for each in ([], [(FAT, 10)])
    )
    assert set(after[before != after]) == {TUMOUR}
    assert set(before[before != after]) == {FAT}
    assert (after == TUMOUR).sum() == pytest.approx(np.pi / 6 * 10**3, rel=0.4)
