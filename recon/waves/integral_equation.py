"""The full-vector volume integral equation, E = Ei + (k^2 + grad div) g * (contrast E)."""

import cmath
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import torch
from torch import Tensor

from recon.runtime import limit_torch_threads
from recon.waves.green_operator import (
    build_open_space_operator,
    build_periodic_operator,
    fold_octants,
    unfold_octants,
)
from recon.waves.krylov import solve_fields

# The preconditioner solves for a box full of a lossy, fat-like medium; values are relative to the background.
_REFERENCE_PERMITTIVITY = 0.11 - 0.05j
_MIN_PERMITTIVITY = 0.15
_MAX_ITERATIONS = 1000
_CPU_BATCH_CELLS = 45_000  # more would not stay in the cache of a core


def apply_contrast(contrast: Tensor, field: Tensor) -> Tensor:
    """Multiply `field` [batch, 3, ...] by the symmetric `contrast` [batch or 1, 3, 3, ...]."""
    product = contrast[:, 0] * field[:, :1]
    return product.addcmul_(contrast[:, 1], field[:, 1:2]).addcmul_(contrast[:, 2], field[:, 2:])


class IntegralEquation:
    """The solver for one box of cells, `shape` (z, y, x), in a background of `wavenumber` radians per cell.

    It suits dielectrics: good conductors converge slowly, and their skin depth is far below a cell.
    """

    def __init__(self, shape: Sequence[int], wavenumber: complex, device: torch.device) -> None:
        self._green = build_open_space_operator(shape, wavenumber, device)
        reference_wavenumber = wavenumber * cmath.sqrt(_REFERENCE_PERMITTIVITY)
        self._reference = build_periodic_operator(shape, reference_wavenumber, device)

    @torch.no_grad()
    def propagate(self, sources: Tensor) -> Tensor:
        """Apply the Green's operator to `sources` (contrast times field) [batch, 3, z, y, x]."""
        return torch.cat([unfold_octants(self._green(fold_octants(source[None]))) for source in sources])

    @torch.no_grad()
    def solve(
        self, contrast: Tensor, incident: Tensor, tolerance: float, start: Tensor | None = None
    ) -> Tensor:
        """Return the total field [batch, 3, z, y, x] in every cell, with components (z, y, x).

        Args:
            contrast: [batch or 1, 3, 3, z, y, x], from `compute_cell_contrast`.
            incident: [batch, 3, z, y, x].
            tolerance: The residual relative to the incident field.
            start: An estimate of the result, such as that for a similar contrast.

        Raises:
            ConvergenceError: The solver did not reach `tolerance`.
        """
        contrast = fold_octants(contrast)
        mean = (contrast[:, 0, :1] + contrast[:, 1, 1:2] + contrast[:, 2, 2:]) / 3
        is_inside = mean.abs() > 1e-5
        # The preconditioner divides a static field by |permittivity|; with its phase, lossy cells resonate.
        gain = 1 / (1 + mean).abs().clamp(min=_MIN_PERMITTIVITY)
        weight = ((1 - gain) / mean.where(is_inside, 1)).sqrt() * is_inside

        def solve_batch(batch: slice) -> Tensor:
            selection = batch if len(contrast) > 1 else slice(None)
            batch_weight = weight[selection]
            field = solve_fields(
                self._green,
                partial(apply_contrast, contrast[selection]),
                fold_octants(incident[batch].detach()),
                start=None if start is None else fold_octants(start[batch].detach()),
                precondition=lambda sources: self._reference(sources.mul_(batch_weight)).mul_(batch_weight),
                tolerance=tolerance,
                max_iterations=_MAX_ITERATIONS,
            )
            return unfold_octants(field)

        size = max(_CPU_BATCH_CELLS // incident.shape[-3:].numel(), 1)
        if incident.is_cuda or len(incident) <= size:
            return solve_batch(slice(None))
        with ThreadPoolExecutor(torch.get_num_threads(), initializer=limit_torch_threads) as pool:
            return torch.cat(
                list(pool.map(solve_batch, (slice(n, n + size) for n in range(0, len(incident), size))))
            )
