import numpy as np
import pytest

from recon.errors import InputError
from recon.media import Medium
from recon.ring.cross_section import PAPER_GRID, Grid, compute_permittivity_error, create_uniform_section
from recon.ring.scan import PAPER_RING, Ring, create_circle_points
from simulator.database.ring import RingShardGenerator, generate_sample
from simulator.ring.breasts import generate_breast_slice
from simulator.ring.scans import scan_section
from simulator.ring.shapes import add_tumours, create_circular_model, create_empty_slice


def test_background_scores_56_percent_on_circular_model():
    blank = create_uniform_section(PAPER_GRID, PAPER_RING.medium)
    assert compute_permittivity_error(blank, create_circular_model()) == pytest.approx(0.56, abs=0.01)


@pytest.mark.parametrize("grid", [Grid(0.18, 150), PAPER_GRID, Grid(0.05, 17, (0.01, -0.02))])
def test_tumour_keeps_area_and_position_on_any_grid(grid):
    excess = add_tumours(create_empty_slice(), [(0.019, -0.011, 0.005)]).resample(grid).permittivity - 10
    assert excess.sum() * grid.pitch_m**2 == pytest.approx(47 * np.pi * 0.0025**2, rel=0.01)
    position = excess.sum(0) @ grid.x_m / excess.sum(), excess.sum(1) @ grid.y_m / excess.sum()
    assert position == pytest.approx((0.019, -0.011), abs=2e-4)


@pytest.mark.parametrize("tumour", [(0.2, 0, 0.005), (0, 0, 0), (np.nan, 0, 0.005), (0.085, 0.085, 0.005)])
def test_invalid_tumour_is_rejected(tumour):
    with pytest.raises(InputError, match="a tumour needs"):
        add_tumours(create_empty_slice(), [tumour])


def test_breasts_are_reproducible_and_range_from_fatty_to_dense():
    breasts = [generate_breast_slice(np.random.default_rng(seed)).permittivity for seed in range(30)]
    np.testing.assert_array_equal(breasts[3], generate_breast_slice(np.random.default_rng(3)).permittivity)
    medians = [np.median(values[values != 10]) for values in breasts]
    assert min(medians) < 6
    assert max(medians) > 30


def test_training_slices_are_within_bounds_and_clear_of_antennas():
    for seed in range(40):
        section = generate_sample(np.random.default_rng(seed)).section
        assert 2.5 <= section.permittivity.min() <= section.permittivity.max() <= 67 + 1e-9
        assert section.conductivity.min() >= 0
        assert (section.permittivity[section.grid.compute_distances_m((0, 0)) > 0.096] == 10).all()


def test_shards_cover_each_slice_once():
    assert RingShardGenerator(9, 0).list_shards() == [
        "slices-000000-000004",
        "slices-000004-000008",
        "slices-000008-000009",
    ]


def test_noise_scales_with_field_at_each_frequency():
    ring = Ring(create_circle_points(18, 0.1), create_circle_points(18, 0.1), (0.3e9, 1e9), Medium(10, 0))
    section = create_circular_model().resample(Grid(0.09, 16))
    clean, noisy = (scan_section(section, ring, noise=noise).scattered for noise in (0, 0.05))
    levels = np.linalg.norm(noisy - clean, axis=(1, 2)) / np.linalg.norm(clean, axis=(1, 2))
    np.testing.assert_allclose(levels, 0.05, rtol=0.1)
