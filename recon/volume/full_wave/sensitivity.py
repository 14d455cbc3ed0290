"""An approximate Jacobian of the measurement, by reciprocity, from a few hundred plane waves.

A change dX of the contrast changes the wave that view v scatters in direction n by A(n) . dX E(v), where A is
the total field of a plane wave arriving from n. All views share one set of directions. The result only has to
give about the right Gram matrix, which preconditions the fit and tells which changes the data can separate.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from recon.operators.planar import PlanarOperator
from recon.waves.integral_equation import apply_contrast

_MAX_ELEVATION_SINE = 0.66
_MIN_AMPLITUDE = 0.12  # of a direction's weight in a view, relative to the forward direction
_APERTURE_EDGE_M = 0.02
_TOLERANCE = 8e-3
_BATCH_SIZE = 32


def split_rows(matrix: Tensor) -> Tensor:
    """Replace each row of a complex tensor by its real and its imaginary part."""
    return torch.view_as_real(matrix).movedim(-1, 1).flatten(0, 1)


class Sensitivity:
    """The fields of `direction_count` plane waves in `contrast`. `checkpoint` is called between solves."""

    def __init__(
        self, operator: PlanarOperator, contrast: Tensor, direction_count: int, checkpoint: Callable[[], None]
    ) -> None:
        k, device, index = operator.geometry.wavenumber, operator.device, np.arange(direction_count) + 0.5
        vertical = _MAX_ELEVATION_SINE * (2 * index / direction_count - 1)
        horizontal = np.sqrt(1 - vertical**2) * np.exp(1j * math.pi * (3 - math.sqrt(5)) * index)

        self._vertical, self._horizontal = vertical, horizontal
        self.select_views(operator)

        directions = np.stack([vertical, horizontal.imag, horizontal.real], 1)
        polarisations = np.eye(3)[0] - vertical[:, None] * directions
        factors = [polarisations] + [
            np.exp(1j * k * component[:, None] * axis_m)
            for component, axis_m in zip(directions.T, operator.grid.compute_axes()[::-1], strict=True)
        ]
        batches = [torch.tensor(f, dtype=torch.complex64, device=device).split(_BATCH_SIZE) for f in factors]
        fields = []
        for batch in zip(*batches, strict=True):
            checkpoint()
            incident = torch.einsum("nc,nz,ny,nx->nczyx", *batch)
            fields.append(operator.solve_fields(contrast, incident, _TOLERANCE))
        self._fields = torch.cat(fields)

    def select_views(self, operator: PlanarOperator) -> None:
        """Compute rows for the views of `operator`, whose grid must be that of the plane waves."""
        geometry, device, vertical, horizontal = (
            operator.geometry,
            operator.device,
            self._vertical,
            self._horizontal,
        )
        k, distance_m = geometry.wavenumber, geometry.distance_m
        # Each direction's share of the squared field on the retina, in each view.
        rotated = horizontal * np.exp(1j * np.radians(operator.angles_deg))[:, None]
        cosine = rotated.imag.clip(min=0.1)
        power = np.exp(2 * k.imag * distance_m * (1 / cosine - 1)) / cosine * (rotated.imag > 0.1)
        for lateral, axis_m in ((rotated.real, geometry.x_m), (vertical, geometry.z_m)):
            excess_m = abs(distance_m * lateral / cosine) - np.ptp(axis_m) / 2
            power = power * (1 - np.tanh(excess_m / _APERTURE_EDGE_M / 2)) / 2
        solid_angle = 4 * math.pi * _MAX_ELEVATION_SINE / len(vertical)
        scale = (
            abs(k) ** 2 * operator.grid.step_m**3 / (4 * math.pi * geometry.pitch_m) * math.sqrt(solid_angle)
        )
        self._rows = []
        for amplitudes in np.sqrt(power):
            indices = np.flatnonzero(amplitudes > _MIN_AMPLITUDE)
            weights = torch.tensor(scale * amplitudes[indices], dtype=torch.complex64, device=device)
            self._rows.append((torch.from_numpy(indices).to(device), weights.view(-1, 1, 1, 1)))

    def compute_kernels(self, fields: Tensor, derivatives: Tensor) -> Iterator[Tensor]:
        """Yield for each view the rows [row, derivative, z, y, x] of the Jacobian for a change in each cell.

        Args:
            fields: The total fields [view, 3, z, y, x].
            derivatives: The contrast's derivatives [derivative, 3, 3, z, y, x] by local quantities.
        """
        for (indices, weights), field in zip(self._rows, fields, strict=True):
            adjoint, sources = self._fields[indices], apply_contrast(derivatives, field[None])
            yield torch.stack(
                [apply_contrast(adjoint[:, :, None], s[None])[:, 0] * weights for s in sources], 1
            )

    def compute_reactions(self, fields: Tensor, sample: Callable[[Tensor], Tensor]) -> Tensor:
        """Return the rows [row, kind, cell] of A . E. `sample` maps fields to [batch, kind, 3, cell]."""
        adjoint = sample(self._fields)
        rows = zip(self._rows, sample(fields), strict=True)
        return torch.cat(
            [(adjoint[indices] * field).sum(2) * weights.view(-1, 1, 1) for (indices, weights), field in rows]
        )

    def compute_columns(self, fields: Tensor, derivatives: Tensor) -> Tensor:
        """Return the Jacobian [row, derivative] for `derivatives` of the whole contrast by scalars."""
        blocks = [
            self._fields[indices].flatten(1)
            @ apply_contrast(derivatives, field[None]).flatten(1).T
            * weights.view(-1, 1)
            for (indices, weights), field in zip(self._rows, fields, strict=True)
        ]
        return torch.cat(blocks)
