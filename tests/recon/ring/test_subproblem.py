import numpy as np
import osqp
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from recon.media import Medium
from recon.optimisation.normal_equations import solve_normal_equations
from recon.optimisation.quadratic_program import solve_quadratic_program
from recon.optimisation.smoothness import SmoothnessPenalty, apply_difference_transpose, compute_differences
from recon.ring.cross_section import Grid
from recon.ring.problem import Problem
from recon.ring.scan import Ring, Scan, create_circle_points
from recon.waves.integral_equation_2d import compute_cosine_modes
from tests.recon.ring.series import compute_cylinder_scan

DISC = [(0.03, Medium(20, 0.2))]


def generate_unknowns(problem, seed):
    noise = torch.randn(1, 2, 4, 4, generator=torch.Generator().manual_seed(seed))
    return torch.nn.functional.interpolate(noise, problem.grid.pixels, mode="bicubic")[0] * problem.support


def compute_inner_product(first, second):
    return float((first.conj() * second).real.sum())


@pytest.fixture(scope="module", params=["reciprocal", "many receivers"])
def problem(request, small_ring):
    ring = small_ring
    if request.param == "many receivers":
        ring = Ring(
            create_circle_points(4, 0.3), create_circle_points(90, 0.35), ring.frequencies_hz, ring.medium
        )
    fields = compute_cylinder_scan(ring, DISC, (0.01, 0))
    fields[:, 0, :3] = np.nan
    return Problem(Scan(ring, fields), Grid(0.12, 40), (1, 60))


@pytest.fixture(scope="module")
def state(problem):
    return problem.solve_state(
        0.2 * problem.support + generate_unknowns(problem, 0).abs(), with_receivers=True
    )


@pytest.mark.parametrize("distorted", [False, True])
def test_jacobian_passes_dot_product_test(problem, state, distorted):
    jacobian, change = (
        problem.compute_jacobian(state, distorted).limit_bandwidth(20),
        generate_unknowns(problem, 1),
    )
    expected = compute_inner_product(jacobian.apply(change), state.misfit)
    assert compute_inner_product(change, jacobian.apply_adjoint(state.misfit)) == pytest.approx(
        expected, rel=1e-3
    )


def test_distorted_jacobian_matches_finite_difference(problem, state):
    change = 0.05 * generate_unknowns(problem, 1)
    below, above = (problem.solve_state(state.unknowns + sign * change).misfit for sign in (-1, 1))
    linear = problem.compute_jacobian(state, distorted=True).limit_bandwidth(20).apply(change)
    assert (2 * linear - (below - above)).norm() < 0.03 * (below - above).norm()


@pytest.mark.parametrize("distorted", [False, True])
def test_normal_equations_match_jacobian(problem, state, distorted):
    jacobian, modes = (
        problem.compute_jacobian(state, distorted),
        compute_cosine_modes(40, 40, torch.device("cpu")),
    )
    equations = jacobian.compute_normal_equations(state.misfit, [9, 9, 9])
    amplitudes = torch.randn(len(equations.vector), generator=torch.Generator().manual_seed(0))
    spectrum = torch.zeros(2, 40 * 40).index_copy(1, equations.mode_indices, amplitudes.view(2, -1))
    data = jacobian.apply(modes.T @ spectrum.view(2, 40, 40) @ modes)
    assert amplitudes @ equations.matrix @ amplitudes == pytest.approx(
        compute_inner_product(data, data), rel=1e-3
    )
    assert amplitudes @ equations.vector == pytest.approx(compute_inner_product(data, state.misfit), rel=1e-3)


def test_both_solvers_match_osqp(small_ring):
    pixels, weight = 12, 2e-4
    problem = Problem(
        Scan(small_ring, compute_cylinder_scan(small_ring, DISC, (0.01, 0))), Grid(0.18, pixels), (8, 15)
    )
    state = problem.solve_state(0.2 * generate_unknowns(problem, 0).abs())
    jacobian, penalty = problem.compute_jacobian(state, distorted=False), SmoothnessPenalty(weight)

    # The same program as explicit matrices: the paper's equation 7, over all sources and frequencies.
    fields, green = state.fields.sending.flatten(2), problem.operator.incident.flatten(2)
    matrix = torch.einsum(
        "fsr,fu,fsn,frn->fsrun", jacobian.weights, jacobian.contrast_per_unknown, fields, green
    )
    matrix = matrix.reshape(-1, 2 * pixels**2).numpy().astype(complex)
    step = sparse.eye(pixels - 1, pixels, k=1) - sparse.eye(pixels - 1, pixels)
    gradient = sparse.vstack([sparse.kron(sparse.eye(pixels), step), sparse.kron(step, sparse.eye(pixels))])
    hessian = (matrix.conj().T @ matrix).real + weight * sparse.block_diag(
        [gradient.T @ gradient] * 2
    ).toarray()
    target = state.misfit.numpy().ravel() + matrix @ state.unknowns.numpy().ravel()
    lower, upper = (limit.numpy().ravel().astype(float) for limit in problem.limits)
    solver, constraints = osqp.OSQP(), (sparse.csc_matrix(np.eye(len(lower))), lower, upper)
    linear = -(matrix.conj().T @ target).real
    solver.setup(sparse.csc_matrix(hessian), linear, *constraints, eps_abs=1e-9, eps_rel=1e-9, verbose=False)
    expected = solver.solve(raise_error=True).x
    assert np.isclose(expected, lower, atol=1e-6)[lower < upper].any()
    assert np.isclose(expected, upper, atol=1e-6)[lower < upper].any()

    actual = solve_quadratic_program(jacobian, state.misfit, penalty, state.unknowns, problem.limits, 1500)
    np.testing.assert_allclose(actual.ravel(), expected, atol=1e-3)
    # No slope reaches the finite edge, so the Huber penalty has the same optimum.
    for edge, momentum in (np.inf, 0), (1e3, 0.8):
        actual = previous = state.unknowns
        for _ in range(60):
            misfit = state.misfit - jacobian.apply(actual - state.unknowns)
            equations = jacobian.compute_normal_equations(misfit, [2 * pixels] * 3)
            step, previous = momentum * (actual - previous), actual
            actual = solve_normal_equations(
                equations, SmoothnessPenalty(weight, edge), actual, problem.limits, step
            )
        np.testing.assert_allclose(actual.ravel(), expected, atol=1e-3)


@given(
    shape=st.lists(st.integers(2, 4), min_size=2, max_size=4),
    edge=st.floats(0.1, 10),
    stiffness=st.floats(0.1, 10),
)
def test_penalty_gradient_and_proximal_step_are_consistent(shape, edge, stiffness):
    penalty, generator = SmoothnessPenalty(0.7, edge), torch.Generator().manual_seed(0)
    unknowns, change = torch.randn(2, *shape, generator=generator, dtype=torch.float64)
    differences = compute_differences(unknowns)
    slope = (penalty.evaluate(unknowns + 1e-6 * change) - penalty.evaluate(unknowns - 1e-6 * change)) / 2e-6
    half_gradient = apply_difference_transpose(penalty.compute_half_gradient(differences))
    assert 2 * compute_inner_product(half_gradient, change) == pytest.approx(slope, rel=1e-4, abs=1e-6)
    shrunk = penalty.apply_proximal_map(differences, stiffness)
    np.testing.assert_allclose(
        penalty.compute_half_gradient(shrunk), stiffness * (differences - shrunk), atol=1e-9
    )
