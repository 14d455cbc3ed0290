"""The forward operator of a ring: maps of permittivity and conductivity in, scattered fields out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from recon.errors import InputError
from recon.media import compute_loss_per_conductivity
from recon.operators.base import ForwardOperator
from recon.operators.implicit_gradient import attach_adjoint_solve
from recon.ring.cross_section import Grid
from recon.ring.scan import Points, Ring
from recon.runtime import select_device
from recon.waves.integral_equation_2d import (
    SELF_DISTANCE,
    WaveSolver,
    compute_resampling_matrix,
    interpolate_line_source_fields,
    transform_axes,
)

_MAX_UNCOMPRESSED_RECEIVERS = 36
_MIN_PATTERN_POWER = 1e-6
"""Relative to the strongest receiving pattern."""


def compute_antenna_fields(
    wavenumbers: list[complex], antennas_m: Points, grid: Grid, device: torch.device
) -> Tensor:
    """Return the field [wavenumber, antenna, y, x] on `grid` of unit line sources at `antennas_m`."""
    distances_m = np.stack([grid.compute_distances_m(point) for point in antennas_m])
    clipped_m = torch.from_numpy(distances_m.clip(SELF_DISTANCE * grid.pitch_m)).to(device)
    return interpolate_line_source_fields(wavenumbers, clipped_m)


@dataclass(frozen=True)
class RingFields:
    """The solution of the wave equation in one object, on the operator's cells."""

    sending: Tensor
    """Total fields of the sources [frequency, source, y, x]."""
    receiving: Tensor | None
    """Total fields of the receiving patterns [frequency, pattern, y, x], if they were solved for."""
    scattered: Tensor
    """[frequency, source, receiver]."""


class RingOperator(ForwardOperator):
    """Maps permittivity and conductivity [y, x] on `grid` to scattered fields [frequency, source, receiver].

    Args:
        ring: The antennas, the frequencies and the coupling medium.
        grid: The pixels of the maps. The coupling medium surrounds it.
        cell_count: Cells along a side on which to solve, if fewer than `grid.pixels`. The maps are then
            truncated to that many cosine modes, which is accurate while the cells resolve the fields.
        tolerance: The approximate relative error of the iterative solver in the scattered fields.
    """

    def __init__(
        self, ring: Ring, grid: Grid, *, cell_count: int | None = None, tolerance: float = 1e-3
    ) -> None:
        self.ring, self.grid, self.tolerance, self.device = ring, grid, tolerance, select_device()
        self.cell_count = count = min(cell_count or grid.pixels, grid.pixels)
        self.resampling = compute_resampling_matrix(count, grid.pixels, self.device)
        """[cell, pixel], for each axis."""
        self.solvers = [WaveSolver(k, count, grid.size_m / count, self.device) for k in ring.wavenumbers]
        self.incident = self._compute_cell_fields(ring.wavenumbers, ring.sources_m)
        self.patterns, self.mixing = self._compute_receiving_patterns()
        units = [
            np.array([1, -1j * compute_loss_per_conductivity(f)])
            / ring.medium.compute_complex_permittivity(f)
            for f in ring.frequencies_hz
        ]
        self.contrast_per_unit = torch.from_numpy(np.array(units, np.complex64)).to(self.device)
        """The contrast [frequency, 2] of a unit of permittivity and of 1 S/m above the background."""

    def apply(self, permittivity: Tensor, conductivity: Tensor) -> Tensor:
        """Return the scattered fields [frequency, source, receiver], differentiable in both maps.

        Args:
            permittivity: Relative permittivity [y, x].
            conductivity: Conductivity [y, x] in S/m.

        Raises:
            InputError: A map does not have the shape of the grid.
            ConvergenceError: The iterative solver did not reach its tolerance.
        """
        contrast = self.compute_contrast(permittivity, conductivity)
        if not contrast.requires_grad:
            return self.solve_fields(contrast, range(len(contrast))).scattered
        scattered = []
        for index, values in enumerate(contrast):
            solve = partial(self._solve_total_fields, index, values.detach())
            currents = attach_adjoint_solve(values * solve(self.incident[index]), solve)
            scattered.append(self._measure(index, currents, self.patterns[index]))
        return torch.stack(scattered)

    def compute_contrast(self, permittivity: Tensor, conductivity: Tensor) -> Tensor:
        """Return the contrast [frequency, y, x] on the cells of the maps that `apply` takes."""
        shape, medium = (self.grid.pixels,) * 2, self.ring.medium
        if permittivity.shape != shape or conductivity.shape != shape:
            raise InputError(
                f"permittivity and conductivity must have the grid's shape {shape}, "
                f"got {tuple(permittivity.shape)} and {tuple(conductivity.shape)}"
            )
        excess = torch.stack([permittivity - medium.permittivity, conductivity - medium.conductivity])
        cells = self._resample(excess.to(self.device, torch.float32))
        return torch.tensordot(self.contrast_per_unit, cells.to(torch.complex64), 1)

    def solve_fields(
        self, contrast: Tensor, frequency_indices: Sequence[int], *, with_receivers: bool = False
    ) -> RingFields:
        """Solve for the total fields in `contrast` [frequency, y, x] at `frequency_indices`.

        Where the receivers' total fields are known too, because `with_receivers` is set or because they are
        the sources', the scattered fields come from a stationary expression. Its error is the product of
        two residuals, so each needs only about the square root of the tolerance.
        """
        source_count, is_reciprocal = self.incident.shape[1], self.patterns is self.incident
        is_stationary = is_reciprocal or with_receivers
        tolerance = math.sqrt(0.3 * self.tolerance) if is_stationary else self.tolerance
        totals, scattered = [], []
        for index in frequency_indices:
            values, incident, patterns = contrast[index], self.incident[index], self.patterns[index]
            if with_receivers and not is_reciprocal:
                incident = torch.cat([incident, patterns])
            fields, residuals = self.solvers[index].solve_total_fields(values, incident, tolerance)
            currents = values * fields
            readings = self._measure(index, currents[:source_count], patterns)
            if is_stationary:
                readings += self._measure(index, residuals[:source_count], currents[-len(patterns) :])
            totals.append(fields + residuals)
            scattered.append(readings)
        total = torch.stack(totals)
        if is_reciprocal:
            return RingFields(total, total, torch.stack(scattered))
        receiving = total[:, source_count:] if with_receivers else None
        return RingFields(total[:, :source_count], receiving, torch.stack(scattered))

    def _solve_total_fields(self, index: int, contrast: Tensor, incident: Tensor) -> Tensor:
        return self.solvers[index].solve_total_fields(contrast, incident, self.tolerance)[0]

    def _measure(self, index: int, currents: Tensor, patterns: Tensor) -> Tensor:
        """Integrate `currents` [source, y, x] against `patterns`, and mix the result into the receivers."""
        readings = self.solvers[index].cell_weight * (currents.flatten(1) @ patterns.flatten(1).T)
        return readings if self.mixing is None else readings @ self.mixing[index]

    def _resample(self, values: Tensor) -> Tensor:
        return values if self.cell_count == self.grid.pixels else transform_axes(self.resampling, values)

    def _compute_cell_fields(self, wavenumbers: list[complex], antennas_m: Points) -> Tensor:
        return self._resample(compute_antenna_fields(wavenumbers, antennas_m, self.grid, self.device))

    def _compute_receiving_patterns(self) -> tuple[Tensor, Tensor | None]:
        """Return fields [frequency, pattern, y, x] that span the receivers', and the mixing that gives those.

        Hundreds of distant receivers see a small domain through a few dozen independent patterns. The mixing
        is [frequency, pattern, receiver], or None if the patterns are the receivers' fields.
        """
        ring = self.ring
        if ring.receivers_m == ring.sources_m:
            return self.incident, None
        if len(ring.receivers_m) <= _MAX_UNCOMPRESSED_RECEIVERS:
            return self._compute_cell_fields(ring.wavenumbers, ring.receivers_m), None
        vectors, patterns = [], []
        for wavenumber in ring.wavenumbers:
            fields = self._compute_cell_fields([wavenumber], ring.receivers_m)[0].flatten(1)
            powers, directions = torch.linalg.eigh((fields @ fields.mH).to(torch.complex128))
            vectors.append(directions[:, powers > _MIN_PATTERN_POWER * powers[-1]].T.to(fields.dtype))
            patterns.append(vectors[-1].conj() @ fields)
        count = max(map(len, patterns))
        stacked, mixing = (
            torch.stack([pad(rows, (0, 0, 0, count - len(rows))) for rows in parts])
            for parts in (patterns, vectors)
        )
        return stacked.unflatten(-1, self.incident.shape[-2:]), mixing
