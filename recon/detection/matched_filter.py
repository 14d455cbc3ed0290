"""A matched filter for a point-like change, through an estimated object."""

import numpy as np
import torch
from torch import Tensor

from recon.errors import InputError
from recon.geometry import Geometry
from recon.metrics import OUTLINE_CONTRAST, add_noise
from recon.operators.planar import PlanarOperator
from recon.peaks import get_positions
from recon.progress import Progress
from recon.resampling import resample_rotated
from recon.volume.result import Volume
from recon.waves.cell_grid import CellGrid

_PROBE_COUNT = 2
SOLVE_COUNT = 2 + _PROBE_COUNT
"""The solves of all views that building the filter and applying it once take."""
_TOLERANCE = 2e-3  # at 1e-2 the weak field inside a large breast is out of phase
_BACKGROUND_TOLERANCE = 0.03  # a smaller relative contrast is a network's noise


class MatchedFilter:
    """Correlates a difference of scans with the response to a small change in each voxel.

    By reciprocity, that correlation is the sum over views of E . A in the voxel. E is the camera's field in
    the estimated object, and A is the field when the retina radiates the conjugate of the difference. The
    filter mislocates a change where the estimate puts E out of phase.

    Args:
        volume: The estimate of the object.
        angles_deg: The turntable angle of each view.
        geometry: The geometry of the measurement.
        progress: Called with the completed solves and `SOLVE_COUNT`.

    Attributes:
        mask: The voxels [z, y, x] of `volume` that lie inside the object.

    Raises:
        InputError: The volume holds no object.
    """

    def __init__(
        self, volume: Volume, angles_deg: np.ndarray, geometry: Geometry, progress: Progress
    ) -> None:
        medium, self._axes_m = geometry.medium, (volume.x_m, volume.y_m, volume.z_m)
        relative_contrast = abs(volume.permittivity / medium.permittivity - 1)
        self.mask = relative_contrast > OUTLINE_CONTRAST
        if not self.mask.any():
            raise InputError("the reference scan shows an empty tank, so there is no object to search")
        positions_m = get_positions(np.nonzero(self.mask), self._axes_m)
        step_m = volume.x_m[1] - volume.x_m[0]
        grid = CellGrid.from_bounds(
            positions_m.min(axis=0) - step_m, positions_m.max(axis=0) + step_m, step_m
        )
        self._operator = operator = PlanarOperator(geometry, grid, angles_deg, tolerance=_TOLERANCE)

        differences = volume.permittivity - medium.permittivity, volume.conductivity - medium.conductivity
        maps = torch.from_numpy(np.stack(differences) * (relative_contrast > _BACKGROUND_TOLERANCE))
        samples = resample_rotated(
            maps.to(operator.device, torch.float32), self._axes_m, operator.axes_m, np.eye(3)
        )
        self._contrast = operator.compute_contrast(
            samples[0] + medium.permittivity, samples[1] + medium.conductivity
        )
        self._fields = operator.solve_fields(self._contrast, operator.incident)

        # The response to unit noise, without which the filter would favour the surface and bright regions.
        shape, powers = (_PROBE_COUNT, len(angles_deg), *geometry.shape), []
        for done, probe in enumerate(add_noise(np.zeros(shape), 0, np.random.default_rng(0), level=1), 1):
            progress(done, SOLVE_COUNT)
            powers.append(self._correlate(probe).abs().square().sum(0))
        self._noise_response = torch.stack(powers).mean(0).sqrt().clamp(min=1e-30)
        progress(SOLVE_COUNT - 1, SOLVE_COUNT)

    def apply(self, difference: np.ndarray) -> np.ndarray:
        """Return the response [z, y, x] to `difference` [view, z, x]: 0 outside, and 1 RMS for unit noise."""
        response = self._correlate(difference).sum(0).abs() / self._noise_response
        voxels = resample_rotated(response[None], self._operator.grid.compute_axes(), self._axes_m, np.eye(3))
        return voxels[0].cpu().numpy() * self.mask

    def _correlate(self, values: np.ndarray) -> Tensor:
        operator = self._operator
        currents = torch.from_numpy(values.conj().astype(np.complex64)).to(operator.device)
        return (self._fields * operator.solve_fields(self._contrast, operator.backproject(currents))).sum(1)
