import numpy as np
import pytest
import torch

from recon.errors import InputError
from recon.media import Medium
from recon.ring.cross_section import Grid, create_uniform_section
from recon.ring.operator import RingOperator, compute_antenna_fields
from recon.ring.scan import PAPER_RING, Ring, as_points, compute_line_source_field, create_circle_points
from recon.waves.integral_equation_2d import SELF_DISTANCE
from simulator.ring.scans import apply_operator
from simulator.ring.shapes import add_disc
from tests.recon.ring.series import compute_cylinder_scan

RNG = np.random.default_rng(0)
RANDOM_POINTS = as_points(RNG.uniform(0.07, 0.3, (7, 2)) * RNG.choice([-1, 1], (7, 2)))
SIX_POINTS = create_circle_points(6, 0.1)
RECIPROCAL_RING = Ring(SIX_POINTS, SIX_POINTS, (0.3e9, 1.15e9), PAPER_RING.medium)


@pytest.mark.parametrize(
    ("ring", "grid", "cell_count"),
    [
        (RECIPROCAL_RING, Grid(0.18, 150), None),
        (RECIPROCAL_RING, Grid(0.18, 150), 40),
        (
            Ring(RANDOM_POINTS[:3], RANDOM_POINTS[3:], (0.5e9, 1e9), Medium(25, 0.6)),
            Grid(0.1, 64, (0.01, 0)),
            None,
        ),
        (Ring(SIX_POINTS, create_circle_points(90, 0.3), (0.5e9, 1e9), Medium(10, 0)), Grid(0.11, 64), None),
    ],
    ids=["paper", "coarse cells", "lossy medium and irregular antennas", "compressed receivers"],
)
def test_layered_cylinder_matches_exact_series(ring, grid, cell_count):
    core, shell, centre_m = Medium(4.5, 0.05), Medium(40, 0.7), (0.012, -0.005)
    section = add_disc(create_uniform_section(grid, ring.medium), centre_m, 0.08, shell)
    actual = apply_operator(
        RingOperator(ring, grid, cell_count=cell_count), add_disc(section, centre_m, 0.06, core)
    )
    expected = compute_cylinder_scan(ring, [(0.03, core), (0.04, shell)], centre_m)
    assert (
        np.linalg.norm(actual - expected, axis=(1, 2)) < 0.01 * np.linalg.norm(expected, axis=(1, 2))
    ).all()


def test_empty_ring_scatters_nothing_and_disc_scatters_reciprocally(small_ring):
    empty = create_uniform_section(Grid(0.12, 24), small_ring.medium)
    operator = RingOperator(small_ring, empty.grid)
    assert not apply_operator(operator, empty).any()
    fields = apply_operator(operator, add_disc(empty, (0.02, 0.01), 0.05, Medium(50, 1)))
    np.testing.assert_allclose(fields, fields.transpose(0, 2, 1), atol=1e-3 * abs(fields).max())


def test_gradient_descent_recovers_disc_permittivity(small_ring):
    grid, centre_m = Grid(0.08, 24), (0.01, 0)
    disc = add_disc(create_uniform_section(grid, Medium(1, 0)), centre_m, 0.05, Medium(2, 0))
    fraction, conductivity = torch.tensor(disc.permittivity - 1), torch.full((24, 24), 0.05)
    measured = torch.tensor(compute_cylinder_scan(small_ring, [(0.025, Medium(18, 0.05))], centre_m))
    operator, permittivity = RingOperator(small_ring, grid), torch.tensor(10.0, requires_grad=True)
    optimiser = torch.optim.LBFGS([permittivity], max_iter=12, line_search_fn="strong_wolfe")

    def compute_loss():
        optimiser.zero_grad()
        fields = operator(10 + (permittivity - 10) * fraction, conductivity)
        loss = ((fields - measured).norm() / measured.norm()).square()
        loss.backward()
        return loss

    optimiser.step(compute_loss)
    assert permittivity.item() == pytest.approx(18, abs=0.1)


def test_map_of_wrong_shape_is_rejected(small_ring):
    with pytest.raises(InputError, match=r"shape \(24, 24\), got \(8, 8\)"):
        RingOperator(small_ring, Grid(0.1, 24))(torch.ones(8, 8), torch.ones(24, 24))


@pytest.mark.parametrize("wavenumber", [20 + 0j, 330 + 0j, 200 - 30j])
def test_interpolated_antenna_fields_match_hankel_function(wavenumber):
    grid, antennas_m = Grid(0.1, 16), ((0.02, 0.011), (-1.6, 0.3))
    actual = compute_antenna_fields([wavenumber], antennas_m, grid, torch.device("cpu"))[0].numpy()
    distances_m = np.array([grid.compute_distances_m(point) for point in antennas_m])
    expected = compute_line_source_field(wavenumber, distances_m.clip(SELF_DISTANCE * grid.pitch_m))
    np.testing.assert_allclose(actual, expected, rtol=3e-4)
