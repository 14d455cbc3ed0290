import numpy as np
import pytest
import torch

from recon import Geometry, Medium
from recon.errors import ConvergenceError
from recon.waves.cell_grid import CellGrid
from recon.waves.green_operator import (
    build_open_space_operator,
    build_periodic_operator,
    fold_octants,
    unfold_octants,
)
from recon.waves.krylov import solve_fields
from recon.waves.radiation import Beam, Radiation

CPU = torch.device("cpu")


def make_random_field(seed, *shape):
    return torch.randn(*shape, dtype=torch.complex64, generator=torch.Generator().manual_seed(seed))


def compute_dipole_field(k, offsets, moment):
    """Return the textbook field of a point source at `offsets` [3, ...]."""
    r = np.linalg.norm(offsets, axis=0)
    moment, unit = moment.reshape(3, *[1] * r.ndim), offsets / r
    along = unit * (unit * moment).sum(0)
    terms = k**2 * (moment - along) + (3 * along - moment) * (1 / r**2 + 1j * k / r)
    return np.exp(-1j * k * r) / (4 * np.pi * r) * terms


@pytest.mark.parametrize("seed", range(4))
def test_unfold_inverts_fold(seed):
    cells = make_random_field(seed, 2, 3, *(2 * np.random.default_rng(seed).integers(1, 6, 3)))
    assert torch.equal(unfold_octants(fold_octants(cells)), cells)


@pytest.mark.parametrize("build_operator", [build_open_space_operator, build_periodic_operator])
@pytest.mark.parametrize("seed", range(3))
def test_green_operator_is_reciprocal(build_operator, seed):
    shape = tuple((2 * np.random.default_rng(seed).integers(2, 9, 3)).tolist())
    apply = build_operator(shape, 1.2 - 0.1j, CPU)
    a, b = fold_octants(make_random_field(seed, 2, 1, 3, *shape))
    assert complex((a * apply(b)).sum()) == pytest.approx(complex((b * apply(a)).sum()), rel=1e-3)


@pytest.mark.parametrize("k", [0.8 - 0.05j, 0.8 + 0j])
def test_smooth_source_radiates_as_dipole(k):
    shape, width, moment = (24, 28, 20), 1.3, np.array([1, 2j, -1.5])
    offsets = np.indices(shape) - np.array([7, 8.3, 7.6])[:, None, None, None]
    blob = np.exp(-(offsets**2).sum(0) / 2 / width**2) / (2 * np.pi * width**2) ** 1.5
    source = torch.tensor(moment[:, None, None, None] * blob, dtype=torch.complex64)
    field = unfold_octants(build_open_space_operator(shape, k, CPU)(fold_octants(source[None])))[0].numpy()
    is_far = np.linalg.norm(offsets, axis=0) > 9
    expected = compute_dipole_field(k, offsets[:, is_far], moment) * np.exp(-((k * width) ** 2) / 2)
    assert np.linalg.norm(field[:, is_far] - expected) < 0.005 * np.linalg.norm(expected)


@pytest.mark.parametrize("angle_deg", [0, 125])
@pytest.mark.parametrize(
    "geometry",
    [
        Geometry(shape=(9, 14), pitch_m=5.1e-3, distance_m=0.04, centre_m=(0.004, -0.01)),
        Geometry(distance_m=0.15),
        Geometry(medium=Medium(10, 0.05)),
        Geometry(10e9, Medium(1, 0), 0.2, 0.01, (24, 24)),
        Geometry(medium=Medium(1, 0)),
    ],
    ids=["near", "far", "low loss", "air at 10 GHz", "air"],
)
def test_radiation_matches_sum_of_dipoles(geometry, angle_deg):
    grid, sources = CellGrid((2, 4, 2), 2.9e-3, (0.01, -0.003, 0.002)), make_random_field(0, 3, 2, 4, 2)
    (x, y, z), rotation, expected = grid.compute_axes(), np.exp(1j * np.radians(angle_deg)), 0
    for i, j, n in np.ndindex(grid.shape):
        position, (pz, py, px) = (x[n] + 1j * y[j]) * rotation, sources[:, i, j, n].numpy()
        moment = [pz, px * rotation.imag + py * rotation.real, px * rotation.real - py * rotation.imag]
        offsets = np.broadcast_arrays(
            geometry.z_m[:, None] - z[i], geometry.distance_m - position.imag, geometry.x_m - position.real
        )
        expected += compute_dipole_field(geometry.wavenumber, np.array(offsets), np.array(moment))[0]
    expected *= grid.step_m**3 * np.exp(1j * geometry.wavenumber * geometry.distance_m)
    actual = Radiation(grid, geometry, [angle_deg], Beam(), CPU).apply(sources[None])[0].numpy()
    assert np.linalg.norm(actual - expected) < 2e-3 * np.linalg.norm(expected)


@pytest.mark.parametrize("seed", range(8))
def test_grid_encloses_box_and_ends_on_cell_boundary(seed):
    low_m, high_m = np.sort(np.random.default_rng(seed).uniform(-0.06, 0.06, (2, 3)), axis=0)
    axes_m = CellGrid.from_bounds(low_m, high_m, 3e-3).compute_axes()
    assert all(
        axis[0] < low and axis[-1] > high for axis, low, high in zip(axes_m, low_m, high_m, strict=True)
    )
    assert axes_m[2][-2:].mean() == pytest.approx(high_m[2])


def test_radiation_transpose_passes_dot_product_test():
    grid = CellGrid((4, 8, 6), 3e-3, (0.01, -0.003, 0.002))
    radiation = Radiation(grid, Geometry(shape=(9, 14)), [0, 70], Beam(0.15, 2), CPU)
    sources, values = make_random_field(0, 2, 3, *grid.shape), make_random_field(1, 2, 9, 14)
    expected = complex((radiation.apply(sources) * values).sum())
    assert complex((radiation.apply_transpose(values) * sources).sum()) == pytest.approx(expected, rel=1e-4)


def test_krylov_solver_matches_direct_solve_or_raises():
    coupling, contrast = make_random_field(0, 30, 30) / 15, make_random_field(1, 30)
    incident = make_random_field(2, 4, 30) * torch.tensor([1, 1e-15, 0, 1e10])[:, None]
    coupling = coupling + coupling.T
    problem = (lambda sources: sources @ coupling, lambda field: contrast * field, incident)
    expected = torch.linalg.solve(torch.eye(30) - coupling * contrast, incident.T).T
    errors = (solve_fields(*problem, tolerance=1e-5) - expected).abs().amax(1)
    assert (errors <= 1e-3 * incident.abs().amax(1)).all()
    with pytest.raises(ConvergenceError):
        solve_fields(*problem, max_iterations=2)
