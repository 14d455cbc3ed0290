"""The Born iterative method and its distorted form, which solve for the fields and the contrast in turn."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from recon.optimisation.smoothness import SmoothnessPenalty
from recon.ring.cross_validation import estimate_errors, is_underdetermined, select_validation_pairs
from recon.ring.problem import IterationState, Problem
from recon.ring.subproblem import Subproblem

MAX_STAGES, MAX_ADAPTIVE_STAGES = 6, 4
"""The frequencies are added in at most this many stages."""
SETTLED_IMAGE_CHANGE = 0.1
"""The stage that first spans the band ends once the image's relative change is below this."""
MOMENTUM = 0.8
"""Weakly measured modes converge slowly, so once the data are fitted ADMM starts from this multiple of the
previous step."""
FINAL_ITERATIONS = 2
"""At least this many of the last iterations fit all the data."""
FITTED_RESIDUAL, STALL_RATIO = 0.05, 0.9
"""An adaptive stage ends once its residual is below the first, or above the second times the previous one."""
DISCREPANCY = 0.9
"""The penalty's weight doubles while the residual is below this fraction of the estimated error."""
CLEAN_RESIDUAL = 0.01
"""Above this error level, the weight of the penalty grows with its square."""
CONVERGED_RESIDUAL_CHANGE, CONVERGED_IMAGE_CHANGE = 0.04, 0.06
"""The iteration has converged once both relative changes are below these."""


@dataclass(frozen=True)
class BornSolverConfig:
    """The settings of `run_born_iterations`. Databases and weights files store the field names."""

    distorted: bool
    """Update the Green's function along with the fields."""
    iterations: int
    steps: int
    """The maximum number of gradient steps of a quadratic program that is too large for ADMM."""
    smoothing: float
    """The penalty's weight, per unit of error level and at unit contrast."""
    edge: float = math.inf
    """Slopes above this, in the object's contrast per 64th of the domain, are penalised only linearly."""
    start: str = "background"
    adaptive: bool = False
    """Add frequencies only once those in use are fitted. When the residual stalls, treat it as the error of
    the data and smooth accordingly; smoothing that much from the start leads to false minima."""
    stop_early: bool = False


QP_BIM = BornSolverConfig(distorted=False, iterations=5, steps=60, smoothing=1e-4)
DBIM = BornSolverConfig(
    distorted=True, iterations=24, steps=300, smoothing=7e-4, edge=0.02, adaptive=True, stop_early=True
)


def run_born_iterations(
    problem: Problem, config: BornSolverConfig, prior: Tensor | None = None
) -> Iterator[IterationState]:
    """Yield the state after each iteration.

    Low frequencies come first, since they are the most nearly linear. The penalty's weight follows the error
    level of the data, and falls with the square of the object's contrast, so a weak or noisy scan needs the
    same settings as a strong or clean one. The error level is the residual. An underdetermined problem can
    fit its errors too, so there the early iterations leave some pairs of antennas out to estimate the level,
    and the later ones raise the weight until the residual reaches it (the discrepancy principle).

    Args:
        problem: The scan and the grid.
        config: The settings.
        prior: Unknowns [2, y, x] that nearly fit the data. The iteration starts there, with all frequencies,
            and penalises only the difference from them.
    """
    frequency_count = problem.ring.shape[0]
    stages = _plan_stages(frequency_count, config) if prior is None else [list(range(frequency_count))]
    is_fitted = torch.ones_like(problem.scale[0], dtype=torch.bool)
    if prior is None and config.iterations > FINAL_ITERATIONS and is_underdetermined(problem):
        is_fitted = ~select_validation_pairs(problem)
    centre = torch.zeros_like(problem.limits[0]) if prior is None else prior
    start = centre if config.start == "background" else _compute_start(problem, config.start)
    state = problem.solve_state(start, stages[0], with_receivers=config.distorted)
    # Back-propagation blurs, so it underestimates the contrast several times.
    min_amplitude = 4 * _compute_amplitude(_backpropagate(problem, stages[0])) if prior is None else 0
    has_stalled, prediction_error, data_error, discrepancy_factor = False, 0.0, 0.0, 1.0
    expected_step = None
    for remaining in reversed(range(config.iterations)):
        before = state.residual
        error_level = prediction_error or before
        amplitude = max(min_amplitude, _compute_amplitude(state.unknowns), 1e-6)
        weight = config.smoothing * len(state.misfit) * error_level / amplitude**2
        if has_stalled:
            weight *= max(1, error_level / CLEAN_RESIDUAL) * discrepancy_factor
        penalty = SmoothnessPenalty(weight, config.edge * amplitude * 64 / problem.grid.pixels)
        subproblem = Subproblem(problem, config.distorted, is_fitted, penalty, centre)
        previous = state.unknowns
        proposal = subproblem.solve_linearised(state, config.steps, expected_step) if before else previous
        state = subproblem.search_line(state, proposal)
        yield state

        after, is_validating, step = state.residual, not is_fitted.all(), state.unknowns - previous
        expected_step = MOMENTUM * step if config.adaptive and after < FITTED_RESIDUAL else None
        change = float((step.norm() / previous.norm()).nan_to_num(0))
        is_stationary = abs(after - before) <= CONVERGED_RESIDUAL_CHANGE * before
        is_last_stage = len(stages) == 1
        has_converged = is_last_stage and has_stalled and is_stationary and change <= CONVERGED_IMAGE_CHANGE
        if is_validating:
            prediction_error, data_error = estimate_errors(problem, state, is_fitted)
        elif has_stalled and after < DISCREPANCY * data_error:
            discrepancy_factor *= 2
        elif has_converged and config.stop_early:
            return
        if has_converged or remaining == FINAL_ITERATIONS:
            is_fitted = torch.ones_like(is_fitted)
        is_stalled = after >= STALL_RATIO * before
        if state.frequency_indices[-1] == frequency_count - 1:
            has_stalled |= config.adaptive and is_stalled
            is_fitting = change > SETTLED_IMAGE_CHANGE
        else:
            is_fitting = not is_stalled and after > FITTED_RESIDUAL
        can_wait = config.adaptive and remaining > len(stages) + FINAL_ITERATIONS
        if not is_last_stage and not (is_fitting and can_wait):
            stages.pop(0)
            if stages[0] != state.frequency_indices:
                state = problem.solve_state(state.unknowns, stages[0], with_receivers=config.distorted)


def _plan_stages(frequency_count: int, config: BornSolverConfig) -> list[list[int]]:
    """Return the indices of the frequencies to fit at each stage. The last stage has all of them."""
    stage_count = min(
        MAX_ADAPTIVE_STAGES if config.adaptive else MAX_STAGES, math.ceil(0.6 * config.iterations)
    )
    counts = [math.ceil(frequency_count * stage / stage_count) for stage in range(1, stage_count + 1)]
    if not config.adaptive or config.iterations <= stage_count + FINAL_ITERATIONS:
        return [list(range(count)) for count in counts]
    # Neighbouring frequencies are nearly redundant, so one for each stage finds the basin of the solution.
    indices = sorted({count - 1 for count in counts})
    return [
        *(indices[:count] for count in range(1, min(len(indices) + 1, frequency_count))),
        list(range(frequency_count)),
    ]


def _compute_start(problem: Problem, start: str) -> Tensor:
    lower, upper = problem.limits
    if start == "backprop":
        return _backpropagate(problem, None).clamp(lower, upper)
    return torch.stack([lower[0], torch.zeros_like(lower[1])])


def _backpropagate(problem: Problem, frequency_indices: list[int] | None) -> Tensor:
    """Apply the adjoint to the data at `frequency_indices`, and scale the result to fit them best."""
    empty = problem.solve_state(torch.zeros_like(problem.limits[0]), frequency_indices)
    jacobian = problem.compute_jacobian(empty, distorted=False)
    image = jacobian.apply_adjoint(empty.misfit) * problem.support
    return image * (image.norm() / jacobian.apply(image).norm()).square().nan_to_num(0)


def _compute_amplitude(unknowns: Tensor) -> float:
    """Return the typical magnitude of the contrast where it is not zero."""
    return float((unknowns.square().sum(0).norm() / unknowns.norm()).nan_to_num(0))
