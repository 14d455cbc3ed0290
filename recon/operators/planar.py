"""The forward operator of the planar camera: every view of a rotation scan, from one contrast tensor."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from recon.errors import InputError
from recon.geometry import Geometry
from recon.media import compute_loss_per_conductivity
from recon.operators.base import ForwardOperator
from recon.operators.implicit_gradient import attach_adjoint_solve
from recon.runtime import select_device
from recon.waves.cell_grid import SAMPLES_PER_CELL, CellGrid, compute_cell_contrast, compute_mixture_contrast
from recon.waves.integral_equation import IntegralEquation, apply_contrast
from recon.waves.radiation import Beam, Radiation


class PlanarOperator(ForwardOperator):
    """Maps permittivity and conductivity [z, y, x] on `axes_m` to Es/Ei [view, z, x] on the retina.

    The object stays in the phantom's frame, while the beam and the retina rotate. Outside `grid` lies the
    coupling medium, and the object must end before the retina at every angle.

    Args:
        geometry: The frequency, the coupling medium and the retina.
        grid: The solver's cells.
        angles_deg: The turntable angle of each view.
        beam: The incident field; a plane wave by default.
        tolerance: The residual, relative to the incident field, at which a solve stops.
        device: Where to compute; a GPU if there is one.

    Attributes:
        axes_m: The x, y and z of the samples that `apply` takes: four along each side of a cell.
    """

    def __init__(
        self,
        geometry: Geometry,
        grid: CellGrid,
        angles_deg: Sequence[float] | np.ndarray = (0.0,),
        *,
        beam: Beam | None = None,
        tolerance: float = 1e-3,
        device: torch.device | None = None,
    ) -> None:
        angles = np.asarray(angles_deg, float)
        if angles.ndim != 1 or not angles.size or not np.isfinite(angles).all():
            raise InputError(f"angles_deg must be a list of one or more finite numbers, got {angles_deg}")
        self.geometry, self.grid, self.angles_deg, self.tolerance = geometry, grid, angles.tolist(), tolerance
        self.device, self.beam = device or select_device(), beam or Beam()
        self.axes_m = grid.compute_axes(SAMPLES_PER_CELL)
        self._radiation = Radiation(grid, geometry, self.angles_deg, self.beam, self.device)

    @cached_property
    def incident(self) -> Tensor:
        """The beam in the cells, [view, 3, z, y, x], with components (z, y, x)."""
        return torch.stack(
            [self.beam.sample_grid(self.grid, self.geometry, angle, self.device) for angle in self.angles_deg]
        )

    @cached_property
    def _equation(self) -> IntegralEquation:
        return IntegralEquation(self.grid.shape, self.geometry.wavenumber * self.grid.step_m, self.device)

    def apply(self, permittivity: Tensor, conductivity: Tensor) -> Tensor:
        contrast = self.compute_contrast(permittivity, conductivity)
        return self.scatter_fields(contrast, self.solve_fields(contrast, self.incident))

    def compute_contrast(self, permittivity: Tensor, conductivity: Tensor) -> Tensor:
        """Return the cells' contrast [3, 3, z, y, x] for the arguments of `apply`, differentiably.

        Raises:
            InputError: An argument is not sampled on `axes_m`.
        """
        expected = tuple(len(axis) for axis in self.axes_m[::-1])
        for name, samples in (("permittivity", permittivity), ("conductivity", conductivity)):
            if samples.shape != expected:
                raise InputError(
                    f"{name} has shape {tuple(samples.shape)}, but axes_m gives {expected} as [z, y, x]"
                )
        return compute_cell_contrast(*self._convert_media(permittivity, conductivity))

    def compute_mixture_contrast(self, fractions: Tensor, media: Tensor) -> Tensor:
        """Return the cells' contrast for objects with smoothly moving boundaries, differentiably.

        Args:
            fractions: The volume fraction [medium, z, y, x] of each medium in each sample of `axes_m`. The
                coupling medium fills the rest.
            media: Their values, as [medium, (permittivity, conductivity in S/m)].
        """
        return compute_mixture_contrast(fractions, *self._convert_media(*media.unbind(1)))

    def _convert_media(self, permittivity: Tensor, conductivity: Tensor) -> tuple[Tensor, Tensor, complex]:
        """Return the real and the imaginary relative permittivity, and the coupling medium's."""
        frequency_hz = self.geometry.frequency_hz
        return (
            permittivity.to(self.device, torch.float32),
            conductivity.to(self.device, torch.float32) * -compute_loss_per_conductivity(frequency_hz),
            self.geometry.medium.compute_complex_permittivity(frequency_hz),
        )

    def solve_fields(
        self, contrast: Tensor, incident: Tensor, tolerance: float | None = None, start: Tensor | None = None
    ) -> Tensor:
        """Return the total fields for any incident fields [batch, 3, z, y, x], outside the autograd graph.

        `contrast` is [3, 3, z, y, x], or has the batch axis too. `start` is an estimate of the result, such
        as that for a similar contrast.
        """
        contrast = contrast.view(-1, 3, 3, *self.grid.shape)
        return self._equation.solve(contrast, incident, tolerance or self.tolerance, start)

    def scatter_fields(
        self, contrast: Tensor, fields: Tensor, adjoint_tolerance: float | None = None
    ) -> Tensor:
        """Return Es/Ei [view, z, x] from the total `fields` of `incident`, differentiably in `contrast`."""
        sources = attach_adjoint_solve(
            apply_contrast(contrast[None], fields),
            lambda incident: self.solve_fields(contrast, incident, adjoint_tolerance),
        )
        return self.radiate(sources)

    def propagate(self, sources: Tensor) -> Tensor:
        """Return the field [batch, 3, z, y, x] that `sources` radiate into the cells, through the medium."""
        return self._equation.propagate(sources)

    def radiate(self, sources: Tensor) -> Tensor:
        """Map `sources` (contrast times field) [view, 3, z, y, x] to Es/Ei [view, z, x]."""
        return self._radiation.apply(sources)

    def backproject(self, values: Tensor) -> Tensor:
        """Apply the transpose of `radiate` to `values` [view, z, x]: their field in the cells."""
        return self._radiation.apply_transpose(values)
