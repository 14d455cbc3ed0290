import numpy as np
import pytest

from recon import InputError, reconstruct_volume
from recon.methods.registry import list_network_names
from recon.metrics import add_noise, compute_dice_score
from recon.networks.weights import choose_weights
from tests.recon.ball_scans import ANGLES_DEG, CENTRE_M, GEOMETRY, HEALTHY, compute_scan

NETWORKS = list_network_names("volume")


@pytest.fixture(scope="module")
def scan():
    return add_noise(compute_scan(HEALTHY), 30, np.random.default_rng(0))


@pytest.mark.parametrize("method", NETWORKS)
def test_ball_is_in_position_for_any_order_and_repetition_of_views(scan, method):
    volume = reconstruct_volume(scan, ANGLES_DEG, GEOMETRY, method=method)
    assert volume.method == method
    assert (volume.tumour is not None) == choose_weights([method]).has_useful_tumour_score
    x, y, z = (
        axis - centre for axis, centre in zip((volume.x_m, volume.y_m, volume.z_m), CENTRE_M, strict=True)
    )
    inside = np.sqrt(x**2 + y[:, None] ** 2 + z[:, None, None] ** 2) < 0.025
    assert compute_dice_score(volume.permittivity < 58, inside) > 0.88
    order = np.random.default_rng(0).permutation(32)
    angles_deg = np.r_[ANGLES_DEG, ANGLES_DEG - 360][order]
    shuffled = reconstruct_volume(np.tile(scan, (2, 1, 1))[order], angles_deg, GEOMETRY, method=method)
    assert shuffled.permittivity == pytest.approx(volume.permittivity, abs=0.05)


@pytest.mark.parametrize("method", NETWORKS)
def test_empty_tank_is_water_throughout(method):
    noise = add_noise(np.zeros((16, *GEOMETRY.shape)), 35, np.random.default_rng(0), level=1)
    assert abs(reconstruct_volume(noise, ANGLES_DEG, GEOMETRY, method=method).permittivity - 73).max() < 1


def test_invalid_scans_name_their_cause(scan):
    with pytest.raises(InputError, match="no method 'spectral-unet'"):
        reconstruct_volume(scan, ANGLES_DEG, GEOMETRY, method="spectral-unet")
    with pytest.raises(InputError, match="gap of 45 degrees"):
        reconstruct_volume(scan[::2], ANGLES_DEG[::2], GEOMETRY)
    with pytest.raises(InputError, match="an angle for each"):
        reconstruct_volume(scan, ANGLES_DEG[1:], GEOMETRY)
    with pytest.raises(InputError, match="16 views are rejected"):
        reconstruct_volume(1 + scan, ANGLES_DEG, GEOMETRY)
