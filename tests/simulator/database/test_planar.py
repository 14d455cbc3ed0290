"""The contents of the camera's database."""

import numpy as np
import pytest

from recon import Geometry, Medium
from recon.networks.valid_range import ValidRange
from simulator import Phantom, load_phantom
from simulator.database import planar
from simulator.database.augmentation import randomise_phantom
from simulator.phantoms.shapes import Sphere
from simulator.phantoms.variation import draw_tissues
from simulator.phantoms.voxels import TISSUES, Voxels
from tests.mie import compute_mie_field


def test_tissue_values_span_their_ranges_independently():
    rng = np.random.default_rng(0)
    values = np.array([[(t.permittivity, t.conductivity) for t in draw_tissues(rng)] for _ in range(600)])
    assert values[:, :3, 0].min(0) == pytest.approx([30, 3, 20], abs=0.5)
    assert values[:, :3, 0].max(0) == pytest.approx([48, 15, 60], abs=0.5)
    assert abs(np.corrcoef(values.reshape(600, -1).T) - np.eye(8)).max() < 0.15


def test_randomised_breast_keeps_its_anatomy():
    (breast,) = load_phantom("demo").parts
    phantom = Phantom("cavity", (Voxels(breast.volume[::4, ::4, ::4].copy(), 4e-3, breast.media),))

    def get_tissue_map(voxels):
        return np.array(["", *(medium.name for medium in voxels.media)])[voxels.volume]

    variants = [randomise_phantom(np.random.default_rng(seed), phantom) for seed in range(40)]
    for variant in variants:
        assert np.array_equal(get_tissue_map(variant.parts[0]), get_tissue_map(phantom.parts[0]))
    assert {medium.name for v in variants for part in v.parts[1:] for medium in part.media} == {
        "muscle",
        "saline",
    }
    gland_value_counts = {len({m.permittivity for m in v.media if m.name == "gland"}) for v in variants}
    assert min(gland_value_counts) == 1 < max(gland_value_counts)


def test_wrong_medium_view_is_solved_in_another_liquid_than_declared(monkeypatch):
    liquid, ball = Medium(30, 0.7), Sphere(TISSUES[1], (0, 0, 0), 0.012)
    monkeypatch.setattr(planar.PlanarShardGenerator, "_draw_wrong_medium", lambda self, rng: liquid)
    monkeypatch.setattr(planar.PlanarShardGenerator, "_draw_geometry", lambda self, rng: Geometry())
    monkeypatch.setattr(
        planar.PlanarShardGenerator, "_draw_views", lambda *_: [planar.View(Phantom("objects", (ball,)))]
    )
    shard = planar.PlanarShardGenerator(ValidRange.from_geometry(Geometry()), 24).generate_shard("view-22-2")
    assert shard["kind"].tolist() == ["objects", "wrong-medium"]
    assert shard["setup"][:, 2].tolist() == [73, 73]
    for actual, geometry in zip(shard["scattered"], (Geometry(), Geometry(medium=liquid)), strict=True):
        expected = compute_mie_field([(ball.radius_m, ball.medium)], ball.centre_m, geometry)
        assert np.linalg.norm(actual - expected) < 0.1 * np.linalg.norm(expected)
