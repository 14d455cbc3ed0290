"""From the source to the solver's cells, and from the cells to the retina, at any turntable angle.

Cells are in the phantom's frame, which the turntable rotates from +x towards +y.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from recon.geometry import Geometry, make_centred_axis
from recon.tensors import upload_array
from recon.waves.cell_grid import CellGrid

_DECAY_NEPERS = 6.5  # of the omitted evanescent waves, and of the periodic images
_MAX_EXPONENT = 55.0  # of an evanescent wave between the origin and the retina, within float32
_MAX_GROWTH_NEPERS = 4.0  # of a wave on the deformed contour, across the retina


@dataclass(frozen=True)
class Beam:
    """A Gaussian beam with its waist at the origin, tilted from +y towards +x. By default, a plane wave."""

    waist_m: float = math.inf
    tilt_deg: float = 0.0

    def compute_field(
        self, wavenumber: complex, axes_m: Sequence[np.ndarray], angle_deg: float, device: torch.device
    ) -> Tensor:
        """Return Ez [z, y, x] on `axes_m` (x, y, z) of a phantom at `angle_deg`. It is 1 at the origin."""
        x, y, z = axes_m
        rotated = (x + 1j * y[:, None]) * np.exp(1j * math.radians(angle_deg + self.tilt_deg))
        spread = 1 - 2j * rotated.imag * self.waist_m**-2 / wavenumber
        curvature = self.waist_m**-2 / spread
        in_plane = np.exp(-1j * wavenumber * rotated.imag - rotated.real**2 * curvature) / spread
        if math.isinf(self.waist_m):
            return _upload_complex(in_plane, device).expand(len(z), -1, -1)
        return _upload_complex(in_plane, device) * _exponentiate(
            _upload_complex(-curvature, device), z**2
        ).movedim(-1, 0)

    def sample_grid(
        self, grid: CellGrid, geometry: Geometry, angle_deg: float, device: torch.device
    ) -> Tensor:
        """Return the vector field [3, z, y, x] in the cells."""
        incident = torch.zeros(3, *grid.shape, dtype=torch.complex64, device=device)
        incident[0] = self.compute_field(geometry.wavenumber, grid.compute_axes(), angle_deg, device)
        return incident

    def sample_retina(self, geometry: Geometry, device: torch.device) -> Tensor:
        """Return Ez [z, x] on the retina."""
        axes_m = geometry.x_m, np.array([geometry.distance_m]), geometry.z_m
        return self.compute_field(geometry.wavenumber, axes_m, 0.0, device)[:, 0]


def _upload_complex(array: np.ndarray, device: torch.device) -> Tensor:
    return upload_array(array, device, np.complex64)


def _exponentiate(rates: Tensor, positions: np.ndarray) -> Tensor:
    """Return exp(rates[..., None] * positions), by real functions, which torch runs many times faster."""
    values = torch.from_numpy(positions.astype(np.float32)).to(rates.device, non_blocking=True)
    magnitude, phase = (rates.real[..., None] * values).exp(), rates.imag[..., None] * values
    return torch.complex(magnitude * phase.cos(), magnitude * phase.sin())


def _compute_nodes(
    wavenumber: complex, extent_m: float, distance_m: float, gap_m: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the nodes (rad/m) and weights of a Fourier integral over one axis of the retina.

    Sources lie up to `extent_m` to the side of an element, and from `gap_m` to about `distance_m` before it.
    Evenly spaced nodes repeat them periodically, so the period is one at which the images have decayed. If
    the medium's loss is too low for that, the contour makes a detour round the branch points at +/- k.
    """
    detour = max(min(_MAX_GROWTH_NEPERS / extent_m, wavenumber.real / 5) + wavenumber.imag, 0)
    path_m = distance_m + _DECAY_NEPERS / (detour - wavenumber.imag)
    step = 2 * math.pi / (extent_m + math.sqrt(path_m**2 - distance_m**2))
    decay_rate = min((_DECAY_NEPERS + 2 * detour * extent_m) / gap_m, _MAX_EXPONENT / distance_m)
    max_frequency = math.hypot(wavenumber.real, decay_rate)
    u = make_centred_axis(2 * math.ceil(max_frequency / step), step) / wavenumber.real
    envelope = 1j * detour * np.exp((1 - u * u) / 2)
    return wavenumber.real * u + envelope * u, step * (1 + envelope * (1 - u * u) / wavenumber.real)


class Radiation:
    """The linear map from sources in `grid` to Es/Ei on the retina, for each turntable angle.

    It sums plane waves. The one of (kx, kz), with gamma^2 = k^2 - kx^2 - kz^2, has the wave vector (p, q, kz)
    in the phantom's frame, so its sum over cells is three small matrix products. The water between the
    object and the retina is never meshed, and any pitch will do.

    Args:
        grid: The cells.
        geometry: The retina.
        angles_deg: The turntable angle of each view.
        beam: The incident field, by which the result is divided.
        device: Where the tables are kept.
    """

    def __init__(
        self,
        grid: CellGrid,
        geometry: Geometry,
        angles_deg: Sequence[float],
        beam: Beam,
        device: torch.device,
    ) -> None:
        k, (x, y, z), angles = geometry.wavenumber, grid.compute_axes(), np.radians(angles_deg)
        # The object is taken to fill the ellipse inscribed in the grid. Nearer cells lose evanescent waves.
        radius_m = max(np.ptp(x), np.ptp(y)) / 2 + math.hypot(x.mean(), y.mean())
        front_m = np.hypot(np.ptp(x) * np.sin(angles), np.ptp(y) * np.cos(angles)) / 2
        front_m += x.mean() * np.sin(angles) + y.mean() * np.cos(angles)
        gap_m = max(geometry.distance_m - front_m.max(), 3 * grid.step_m)
        # Cells that a rotation takes behind the retina are padding, where evanescent waves would diverge.
        depths_m = x * np.sin(angles)[:, None, None] + y[:, None] * np.cos(angles)[:, None, None]
        self._is_in_front = _upload_complex(depths_m < geometry.distance_m, device)[:, None, None]
        (kx, x_weights), (kz, z_weights) = (
            _compute_nodes(k, abs(retina_m).max() + extent_m, geometry.distance_m, gap_m)
            for retina_m, extent_m in ((geometry.x_m, radius_m), (geometry.z_m, abs(z).max()))
        )
        # Waves of -kz and +kz share their tables in x and y, so z is indexed [kz > 0, sign].
        kz, z_weights = kz[len(kz) // 2 :, None], z_weights[len(kz) // 2 :, None]
        signed_kz = kz * [-1, 1]
        self._from_cells_z = _exponentiate(_upload_complex(1j * signed_kz.ravel(), device), z)
        self._to_rows = _exponentiate(
            _upload_complex(-1j * signed_kz.ravel(), device), geometry.z_m
        ).T * _upload_complex(z_weights.repeat(2), device)
        self._to_columns = _exponentiate(_upload_complex(-1j * kx, device), geometry.x_m) * _upload_complex(
            x_weights[:, None], device
        )

        gamma = -1j * np.sqrt(kx**2 + kz**2 - k**2)
        is_kept = np.hypot(kx.real, kz.real) <= max(kx.real.max(), kz.real.max())
        rotated = [(kx * np.cos(a) + gamma * np.sin(a), gamma * np.cos(a) - kx * np.sin(a)) for a in angles]
        p, q = np.swapaxes(rotated, 0, 1) * is_kept
        self._from_cells_x, self._from_cells_y = (
            _exponentiate(_upload_complex(1j * component, device), axis_m)
            for component, axis_m in ((p, x), (q, y))
        )
        transfer = np.exp(-1j * (gamma - k) * geometry.distance_m) * is_kept / gamma
        transfer *= -1j * grid.step_m**3 / (8 * math.pi**2)
        signed_kz = signed_kz[..., None]
        dyad = np.broadcast_arrays(
            (k * k - kz * kz)[..., None], -signed_kz * q[:, :, None], -signed_kz * p[:, :, None]
        )
        self._dyad = _upload_complex(
            np.stack(dyad, 3) * transfer[:, None, None], device
        )  # [view, kz, sign, 3, kx]
        self._inverse_beam = complex(np.exp(-1j * k * geometry.distance_m)) / beam.sample_retina(
            geometry, device
        )

    def apply(self, sources: Tensor) -> Tensor:
        """Map `sources` (contrast times field) [view, 3, z, y, x] to Es/Ei [view, z, x], differentiably."""
        spectra = []
        for source, x, y, dyad in zip(
            sources * self._is_in_front, self._from_cells_x, self._from_cells_y, self._dyad, strict=True
        ):
            planes = self._from_cells_z @ source.transpose(0, 1).flatten(1)
            lines = (planes.view(len(x), -1, x.shape[-1]) @ x.mT).unflatten(1, (2, 3, -1))
            spectra.append(((lines * y.mT[:, None, None]).sum(-2) * dyad).sum(2).flatten(0, 1))
        return self._to_rows @ torch.stack(spectra) @ self._to_columns * self._inverse_beam

    def apply_transpose(self, values: Tensor) -> Tensor:
        """Map `values` [view, z, x] to the field [view, 3, z, y, x] that they radiate into the cells."""
        spectra = self._to_rows.T @ (values * self._inverse_beam) @ self._to_columns.T
        fields = []
        for spectrum, x, y, dyad in zip(
            spectra, self._from_cells_x, self._from_cells_y, self._dyad, strict=True
        ):
            waves = spectrum.unflatten(0, (-1, 2, 1)) * dyad
            planes = (waves[..., None, :] * y.mT[:, None, None]).flatten(1, 3) @ x
            cells = self._from_cells_z.T @ planes.view(len(spectrum), -1)
            fields.append(cells.view(-1, 3, y.shape[-1], x.shape[-1]).transpose(0, 1))
        return torch.stack(fields) * self._is_in_front
