"""Bounded, penalised least squares on any linear operator, without forming a matrix."""

from typing import Protocol

import torch
from torch import Tensor

from recon.optimisation.smoothness import SmoothnessPenalty, apply_difference_transpose, compute_differences

_POWER_ITERATIONS = 12


class LinearOperator(Protocol):
    """A linear map J from real unknowns [channel, ...] to real or complex data."""

    def apply(self, unknowns: Tensor) -> Tensor:
        """Return J `unknowns`."""

    def apply_adjoint(self, data: Tensor) -> Tensor:
        """Return the real part of J^H `data`."""

    def estimate_sensitivity(self) -> Tensor:
        """Return the diagonal of J^H J, up to a factor, in the shape of the unknowns."""


def solve_quadratic_program(
    operator: LinearOperator,
    misfit: Tensor,
    penalty: SmoothnessPenalty,
    start: Tensor,
    bounds: tuple[Tensor, Tensor],
    step_count: int,
) -> Tensor:
    """Minimise |misfit - J (x - start)|^2 + penalty(x) by accelerated projected gradients (FISTA).

    Args:
        operator: J.
        misfit: The data that `start` leaves unexplained.
        penalty: On x.
        start: The first x [channel, ...].
        bounds: The minimum and maximum of x, each of its shape.
        step_count: The number of gradient steps.

    Returns:
        x, within `bounds`.
    """
    # The second term bounds the curvature of the penalty.
    curvature = (
        _compute_curvature_bound(operator, bounds[0] < bounds[1]) + 4 * (start.ndim - 1) * penalty.weight
    )
    target = misfit + operator.apply(start)
    unknowns = extrapolated = start
    for step in range(step_count):
        gradient = operator.apply_adjoint(operator.apply(extrapolated) - target)
        gradient += apply_difference_transpose(
            penalty.compute_half_gradient(compute_differences(extrapolated))
        )
        previous = unknowns
        unknowns = torch.addcdiv(extrapolated, gradient, curvature, value=-1).clamp_(*bounds)
        extrapolated = torch.lerp(unknowns, previous, -step / (step + 3))
    return unknowns


def _compute_curvature_bound(operator: LinearOperator, is_free: Tensor) -> Tensor:
    """Return a diagonal that bounds J^H J on the free unknowns, by power iteration."""
    sensitivity = operator.estimate_sensitivity().clamp(min=1e-30)
    # The probe must contain every spatial frequency.
    noise = torch.randn(is_free.shape, generator=torch.Generator().manual_seed(0)).to(is_free.device)
    probe = is_free * (1 + noise)
    for _ in range(_POWER_ITERATIONS):
        probe = probe / (probe.square() * sensitivity).sum().sqrt()
        probe = is_free * operator.apply_adjoint(operator.apply(probe)) / sensitivity
    return 1.1 * (probe.square() * sensitivity).sum().sqrt() * sensitivity
