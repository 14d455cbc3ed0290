"""The iterative solver of both wave equations."""

from collections.abc import Callable

import torch
from torch import Tensor

from recon.errors import ConvergenceError

Operator = Callable[[Tensor], Tensor]

_GPU_ITERATIONS_PER_CHECK = 4  # each check waits for the device


def solve_fields(
    radiate: Operator,
    polarise: Operator,
    incident: Tensor,
    *,
    batch_axes: int = 1,
    start: Tensor | None = None,
    precondition: Operator | None = None,
    tolerance: float = 1e-3,
    max_iterations: int = 2000,
) -> Tensor:
    """Solve E - radiate(polarise(E)) = incident for the total field E.

    Both operators must be complex symmetric, as reciprocity makes them. The equation is then symmetric in the
    form <a, b> = a . polarise(b), so conjugate orthogonal gradients (COCG) need one product per iteration.
    Their iterates are erratic, so the result is their mean weighted by 1 / |residual|^2 (QMR smoothing).

    Args:
        radiate: The Green's operator.
        polarise: Multiplication by the contrast.
        incident: The right-hand sides, complex. The first `batch_axes` axes index independent problems.
        batch_axes: The number of those axes.
        start: The initial field; zero by default, which converges sooner than `incident`.
        precondition: A symmetric operator P for which 1 + P(polarise(.)) approximates the inverse.
        tolerance: The estimated residual, relative to `incident`, at which a problem stops changing. Its
            result therefore does not depend on the rest of the batch.
        max_iterations: The iteration limit.

    Raises:
        ConvergenceError: A problem did not reach `tolerance` in `max_iterations`.
    """
    shape = incident.shape[:batch_axes] + (1,) * (incident.ndim - batch_axes)
    is_single = shape.numel() == 1

    def compute_dot(a: Tensor, b: Tensor) -> Tensor:
        if is_single:  # one pass over memory instead of two
            return torch.dot(a.flatten(), b.flatten()).view(shape)
        return (a * b).flatten(batch_axes).sum(-1).view(shape)

    def compute_power(a: Tensor) -> Tensor:
        parts = torch.view_as_real(a)
        return compute_dot(parts, parts)

    # Scaling each problem to unit norm keeps squares within float32, and lets a zero one finish at once.
    scale = torch.linalg.vector_norm(torch.view_as_real(incident).flatten(batch_axes), dim=-1).view(shape)
    inverse_scale = torch.where(scale > 0, 1 / scale, 0).to(incident.dtype)
    residual = (incident * inverse_scale).contiguous()
    field = torch.zeros_like(residual)
    if start is not None:
        torch.mul(start, inverse_scale, out=field)
        residual += radiate(polarise(field)) - field
    smoothed, precision = field.clone(), 1 / compute_power(residual)
    direction, polarised_direction = torch.zeros_like(field), torch.zeros_like(field)
    previous = torch.ones(shape, dtype=field.dtype, device=field.device)
    check_interval = _GPU_ITERATIONS_PER_CHECK if field.is_cuda else 1
    for iteration in range(max_iterations):
        is_active = ~(precision >= tolerance**-2)
        if iteration % check_interval == 0 and not is_active.any():
            return smoothed.mul_(scale.to(field.dtype))
        search, polarised = residual, polarise(residual)
        if precondition is not None:
            search = precondition(polarised) + residual
            polarised = polarise(search)
        current = compute_dot(residual, polarised)
        beta = torch.where(is_active, current / previous, 0)
        torch.addcmul(search, beta, direction, out=direction)
        torch.addcmul(polarised, beta, polarised_direction, out=polarised_direction)
        negative_product = radiate(polarised_direction) - direction
        alpha = torch.where(is_active, -current / compute_dot(polarised_direction, negative_product), 0)
        field.addcmul_(alpha, direction)
        residual.addcmul_(alpha, negative_product)
        weight = torch.where(is_active, 1 / compute_power(residual).clamp(min=1e-30), 0)
        precision, previous = precision + weight, current
        torch.view_as_real(smoothed).lerp_(torch.view_as_real(field), (weight / precision)[..., None])
    raise ConvergenceError(
        f"the wave solver did not reach tolerance={tolerance:g} in max_iterations={max_iterations}"
    )
