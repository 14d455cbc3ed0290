"""Bounded, penalised least squares on an image whose data depend only on its lowest cosine modes.

The normal matrix on those modes is small enough to factorise, so the alternating direction method of
multipliers (ADMM) converges in tens of steps where gradient steps need thousands.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from recon.optimisation.smoothness import SmoothnessPenalty, apply_difference_transpose, compute_differences
from recon.waves.integral_equation_2d import compute_cosine_modes

_PHASES, _QUADRATIC_PHASES = ((1.0, 16), (15.0, 10)), ((25.0, 12),)
"""A factor on the stiffness of the bounds, and a number of steps. Soft bounds let the weakly measured modes
converge, and stiff bounds then restore the fit that clipping costs."""
_BOUND_STIFFNESS, _DIFFERENCE_STIFFNESS = 0.6, 0.3
"""Multiples of the penalty's weight."""
_MIN_BOUND_STIFFNESS = 2e-3
"""A fraction of the largest element of the normal matrix."""
_RELAXATION = 1.7


@dataclass(frozen=True)
class NormalEquations:
    """|misfit - J a|^2 = a^T `matrix` a - 2 `vector` . a + constant, for amplitudes a [channel, mode]."""

    matrix: Tensor
    """[channel x mode, channel x mode]."""
    vector: Tensor
    """[channel x mode]."""
    mode_indices: Tensor
    """The index of each mode in the flattened cosine transform [y, x] of a channel."""


def solve_normal_equations(
    equations: NormalEquations,
    penalty: SmoothnessPenalty,
    start: Tensor,
    bounds: tuple[Tensor, Tensor],
    expected_step: Tensor | None = None,
) -> Tensor:
    """Minimise |misfit - J (x - start)|^2 + penalty(x) by ADMM.

    Args:
        equations: The first term.
        penalty: On x.
        start: The point of linearisation [channel, y, x], square.
        bounds: The minimum and maximum of x, each of its shape.
        expected_step: An estimate of x - start, from which the iteration begins; zero by default.

    Returns:
        x, within `bounds`.
    """
    channel_count, size, device = len(start), start.shape[-1], start.device
    min_bound_stiffness = _MIN_BOUND_STIFFNESS * float(equations.matrix.diagonal().max())
    # A quadratic penalty is part of the linear system, and needs no split variable.
    is_quadratic = penalty.edge == math.inf
    difference_stiffness = penalty.weight * (1 if is_quadratic else _DIFFERENCE_STIFFNESS)
    modes = compute_cosine_modes(size, size, device)
    # Both constraints are diagonal in the cosine basis.
    laplacian = 2 - 2 * torch.cos(math.pi / size * torch.arange(size, device=device))
    indices = (equations.mode_indices + size**2 * torch.arange(channel_count, device=device)[:, None]).ravel()

    # The variable is x - start, so that float32 rounding in the solve scales with the step.
    lower, upper, start_differences = bounds[0] - start, bounds[1] - start, compute_differences(start)
    bounded = torch.zeros_like(start) if expected_step is None else expected_step.clamp(lower, upper)
    shrunk = compute_differences(bounded)
    # These multipliers make `start` a fixed point if it is the solution already.
    difference_dual = penalty.compute_half_gradient(start_differences) / difference_stiffness
    descent = modes.T @ torch.zeros_like(start).put_(indices, equations.vector) @ modes
    smoothing_force = -difference_stiffness * apply_difference_transpose(difference_dual)
    descent += smoothing_force
    bound_multiplier = descent * torch.where(descent > 0, upper <= 0, lower >= 0)
    if not is_quadratic:
        smoothing_force += difference_stiffness * apply_difference_transpose(shrunk)
    for relative_stiffness, step_count in _QUADRATIC_PHASES if is_quadratic else _PHASES:
        bound_stiffness = relative_stiffness * max(_BOUND_STIFFNESS * penalty.weight, min_bound_stiffness)
        diagonal = bound_stiffness + difference_stiffness * (laplacian[:, None] + laplacian)
        system = equations.matrix.clone()
        system.diagonal().add_(diagonal.expand_as(start).take(indices))
        factor, bound_dual = torch.linalg.cholesky(system.T), bound_multiplier / bound_stiffness
        for _ in range(step_count):
            spectrum = modes @ smoothing_force.add(bounded - bound_dual, alpha=bound_stiffness) @ modes.T
            amplitudes = (spectrum.take(indices) + equations.vector)[:, None]
            amplitudes = torch.linalg.solve_triangular(factor, amplitudes, upper=False)
            amplitudes = torch.linalg.solve_triangular(factor.T, amplitudes, upper=True)
            change = modes.T @ spectrum.div_(diagonal).put_(indices, amplitudes) @ modes
            bound_dual += torch.lerp(bounded, change, _RELAXATION)
            bounded = bound_dual.clamp(lower, upper)
            bound_dual -= bounded
            if is_quadratic:
                continue
            difference_dual += torch.lerp(shrunk, compute_differences(change), _RELAXATION)
            shrunk = penalty.apply_proximal_map(difference_dual + start_differences, difference_stiffness)
            shrunk -= start_differences
            difference_dual -= shrunk
            smoothing_force = apply_difference_transpose(shrunk - difference_dual).mul_(difference_stiffness)
        bound_multiplier = bound_stiffness * bound_dual
    return (start + bounded).clamp_(*bounds)
