"""The difference between a measurement and modelled fields, once the bench's own errors are removed."""

import math

import numpy as np
import torch
from torch import Tensor

from recon.geometry import Geometry
from recon.waves.angular_spectrum import compute_axial_wavenumber, compute_transverse_wavenumber

_NOISE_QUANTILE = 0.75  # the spatial frequencies above it hold only noise
_ALTERNATIONS = 3
_MAX_OFFSET_M = 6e-3


class Misfit:
    """Fits a complex gain for each view, and the offset of the turntable's axis, to modelled fields.

    An offset along y is also an error of the distance. A small error in the coupling medium's temperature
    needs no term: it looks like a slightly different fat.

    Args:
        measured: Es/Ei [view, z, x].
        geometry: The geometry of the measurement.

    Attributes:
        offset_m: The last fit of the axis's (x, y).
        gains: The last fit of the gains [view, 1, 1].
    """

    def __init__(self, measured: Tensor, geometry: Geometry) -> None:
        k, transverse = geometry.wavenumber, compute_transverse_wavenumber(geometry)
        kx = 2 * np.pi * np.fft.fftfreq(geometry.shape[1], geometry.pitch_m)
        rates = np.stack(np.broadcast_arrays(-1j * kx, 1j * (compute_axial_wavenumber(k, transverse) - k)))
        self._rates = torch.tensor(
            rates * (transverse < k.real), dtype=torch.complex64, device=measured.device
        )
        self._is_noise = torch.from_numpy(transverse >= np.quantile(transverse, _NOISE_QUANTILE)).to(
            measured.device
        )
        self.measured, self.offset_m = measured, torch.zeros(2, device=measured.device)
        self.gains = torch.ones_like(measured[:, :1, :1])

    def _shift_spectrum(self, spectrum: Tensor) -> Tensor:
        return spectrum * (self._rates * self.offset_m[:, None, None]).sum(0).exp()

    def compute_residual(self, modelled: Tensor) -> Tensor:
        """Return measured minus `modelled` [view, z, x], differentiably, at the best gains and offset."""
        spectrum, total = torch.fft.fft2(modelled), 1 + self.measured
        with torch.no_grad():
            for _ in range(_ALTERNATIONS):
                shifted = self._shift_spectrum(spectrum)
                field, slopes = 1 + torch.fft.ifft2(shifted), torch.fft.ifft2(shifted * self._rates[:, None])
                self.gains = (field.conj() * total).mean((1, 2), keepdim=True) / field.abs().square().mean(
                    (1, 2), keepdim=True
                )
                columns = torch.view_as_real(slopes * self.gains).flatten(1)
                error = torch.view_as_real(total - self.gains * field).flatten()
                step = torch.linalg.solve(
                    columns @ columns.T + torch.eye(2, device=error.device), columns @ error
                )
                self.offset_m = (self.offset_m + step).clamp(-_MAX_OFFSET_M, _MAX_OFFSET_M)
        return total - self.gains * (1 + torch.fft.ifft2(self._shift_spectrum(spectrum)))

    def compute_levels(self, residual: Tensor) -> tuple[float, float]:
        """Return the RMS of the noise in `residual` and of the rest, as fractions of the scattered field."""
        data_power = float(self.measured.abs().square().mean())
        noise, excess = (math.sqrt(power / data_power) for power in self.split_power(residual))
        return noise, excess

    def split_power(self, residual: Tensor) -> tuple[float, float]:
        """Return the mean power of the white noise in `residual` [view, z, x], and that of the rest."""
        power = torch.fft.fft2(residual.detach(), norm="ortho").abs().square()
        noise = float(power[:, self._is_noise].mean())
        return noise, max(float(power.mean()) - noise, 0.0)
