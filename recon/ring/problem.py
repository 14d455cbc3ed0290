"""One inverse problem: a scan, a grid, and the bounded unknowns on it."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from recon.errors import InputError
from recon.media import compute_loss_per_conductivity
from recon.ring.cross_section import Grid
from recon.ring.jacobian import Jacobian
from recon.ring.operator import RingFields, RingOperator
from recon.ring.scan import Scan

MAX_FIELD_VALUES = 2**26
"""Frequencies times sources times pixels."""
_TOLERANCE = 1e-3


@dataclass(frozen=True)
class IterationState:
    """Unknowns [2, y, x], their fields, and the weighted data that they leave unexplained."""

    unknowns: Tensor
    frequency_indices: list[int]
    """The frequencies of the ring that `fields` and `misfit` hold."""
    fields: RingFields
    misfit: Tensor
    """[frequency, source, receiver]."""

    @property
    def residual(self) -> float:
        """The rms over frequencies of |measured - modelled| / |measured|."""
        return float(self.misfit.norm()) / math.sqrt(len(self.misfit))


class Problem:
    """The inversion of `scan` on `grid`, with the permittivity between the two `bounds`.

    A pixel's two unknowns are its real contrast and its loss at the mean frequency, so that both are zero in
    the background and have the same scale. Each frequency's data are scaled to unit norm.

    Raises:
        InputError: The problem exceeds MAX_FIELD_VALUES, or `grid` lies outside the ring.
    """

    def __init__(self, scan: Scan, grid: Grid, bounds: tuple[float, float]) -> None:
        self.ring = ring = scan.ring
        self.grid, self.bounds = grid, bounds
        frequency_count, source_count, _ = ring.shape
        if frequency_count * source_count * grid.pixels**2 > MAX_FIELD_VALUES:
            raise InputError(
                f"{frequency_count} frequencies and {source_count} sources with pixels = {grid.pixels} need "
                f"more than {MAX_FIELD_VALUES:,} field values; use fewer pixels or frequencies"
            )
        support = ring.compute_support_mask(grid)
        if not support.any():
            raise InputError(f"the domain with centre_m = {grid.centre_m} lies outside the ring of antennas")

        medium, mean_hz = ring.medium, sum(ring.frequencies_hz) / frequency_count
        unit = abs(medium.compute_complex_permittivity(mean_hz))
        # Six cells to the shortest wavelength that the bounds allow resolve the fields.
        half_wavelength_count = abs(ring.wavenumbers[-1]) * grid.size_m / math.pi
        cell_count = math.ceil(3 * half_wavelength_count * math.sqrt(max(1, bounds[1] / unit))) + 6
        self.operator = RingOperator(ring, grid, cell_count=max(24, cell_count), tolerance=_TOLERANCE)
        self.device = device = self.operator.device
        self.support = torch.from_numpy(support).to(device)

        conductivity_unit = unit / compute_loss_per_conductivity(mean_hz)
        max_conductivity = medium.conductivity + bounds[1] * conductivity_unit / unit
        self.unit, self.background, lower, upper = torch.tensor(
            [
                [unit, conductivity_unit],
                [medium.permittivity, medium.conductivity],
                [bounds[0], 0],
                [bounds[1], max_conductivity],
            ],
            dtype=torch.float32,
            device=device,
        )[..., None, None]
        self.limits = self.to_unknowns(lower), self.to_unknowns(upper)
        """The bounds of the unknowns: no gain, and the background outside the ring."""

        measured = np.nan_to_num(scan.scattered)
        norms = np.linalg.norm(measured, axis=(1, 2), keepdims=True)
        scale = ~np.isnan(scan.scattered) / np.where(norms > 0, norms, 1)
        self.scale = torch.from_numpy(scale).to(device, torch.float32)
        self.data = torch.from_numpy(measured * scale).to(device, torch.complex64)

    def to_maps(self, unknowns: Tensor) -> Tensor:
        """Convert `unknowns` to permittivity and conductivity in S/m [2, y, x]."""
        return (self.background + self.unit * unknowns).clamp(min=0)

    def to_unknowns(self, maps: Tensor) -> Tensor:
        """Convert permittivity and conductivity [2, y, x] to unknowns, which are zero outside the ring."""
        return (maps - self.background) / self.unit * self.support

    def solve_state(
        self, unknowns: Tensor, frequency_indices: list[int] | None = None, *, with_receivers: bool = False
    ) -> IterationState:
        """Solve the forward problem for `unknowns`, at all frequencies unless `frequency_indices` is given.

        A distorted Jacobian needs a state that was solved `with_receivers`.
        """
        indices = frequency_indices or list(range(self.ring.shape[0]))
        contrast = self.operator.compute_contrast(*self.to_maps(unknowns))
        fields = self.operator.solve_fields(contrast, indices, with_receivers=with_receivers)
        misfit = self.data[indices] - self.scale[indices] * fields.scattered
        return IterationState(unknowns, indices, fields, misfit)

    def compute_jacobian(self, state: IterationState, distorted: bool) -> Jacobian:
        """Return the Jacobian at `state`, for its frequencies.

        If `distorted`, it uses the receivers' total fields and is exact; else it uses their incident fields.
        """
        operator, sending, indices = self.operator, state.fields.sending, state.frequency_indices
        receiving = state.fields.receiving if distorted else operator.patterns[indices]
        assert receiving is not None, "the state was solved without receivers"
        cell_weights = sending.new_tensor([operator.solvers[index].cell_weight for index in indices])
        return Jacobian(
            sending,
            receiving,
            None if operator.mixing is None else operator.mixing[indices],
            operator.contrast_per_unit[indices] * self.unit.ravel(),
            self.scale[indices] * cell_weights[:, None, None],
            operator.resampling,
        )

    def estimate_bandwidth(self, frequency_index: int, contrast: float = 1.0) -> float:
        """Return the highest cosine mode number that a frequency measures in an object of `contrast`.

        A product of two fields has twice the wavenumber of the object, and a margin covers the near field.
        """
        solver = self.operator.solvers[frequency_index]
        return 2 * math.sqrt(1 + max(1, contrast)) * solver.half_wavelength_count + 5
