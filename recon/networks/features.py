"""Input features on a network's grid, from any retina. Training and inference share this code."""

import math
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import torch
from torch import Tensor

from recon.geometry import Geometry, make_centred_axis
from recon.media import LIGHT_SPEED, compute_loss_per_conductivity

CONTRAST_SCALE = (70.0, 1.0)
"""A network's unit of permittivity, and of conductivity in S/m."""
FOCAL_PLANES = (-0.5, -0.25, 0.0, 0.25, 0.5, 0.75)
"""Values of y, as fractions of the nominal distance."""
FEATURE_COUNT = 3 * len(FOCAL_PLANES) + 2
_BAND_FRACTION = 0.95
_MAX_GAIN = 4.0
_MAX_FEATURE = 8.0


@dataclass(frozen=True)
class GeometryBatch:
    """One geometry for each frame. The first axis of every tensor is the batch, or has length 1.

    The weights are the elements' widths; a weight of 0 omits a row or column. `medium` is
    [batch, (permittivity, conductivity)].
    """

    x_m: Tensor
    z_m: Tensor
    x_weight_m: Tensor
    z_weight_m: Tensor
    distance_m: Tensor
    medium: Tensor

    @classmethod
    def from_geometry(cls, geometry: Geometry) -> Self:
        """Return a batch of length 1."""
        x, z, medium = geometry.x_m, geometry.z_m, geometry.medium
        widths = np.full_like(x, geometry.pitch_m), np.full_like(z, geometry.pitch_m)
        values = x, z, *widths, geometry.distance_m, (medium.permittivity, medium.conductivity)
        return cls(*(torch.tensor(value, dtype=torch.float32)[None] for value in values))

    def take_first(self, count: int) -> Self:
        """Return the first `count` geometries."""
        return type(self)(*(getattr(self, item.name)[:count] for item in fields(self)))

    def repeat_each(self, count: int) -> Self:
        """Return a batch with `count` consecutive copies of each geometry."""
        return type(self)(*(getattr(self, item.name).repeat_interleave(count, 0) for item in fields(self)))

    def compute_wavenumber(self, frequency_hz: float) -> Tensor:
        """Return the media's complex wavenumbers [batch, 1, 1] in rad/m."""
        loss = self.medium[:, 1] * compute_loss_per_conductivity(frequency_hz)
        permittivity = torch.complex(self.medium[:, 0], -loss)
        return (2 * math.pi * frequency_hz / LIGHT_SPEED * permittivity.sqrt())[:, None, None]


def compute_axial_wavenumber(wavenumber: Tensor, transverse_squared: Tensor) -> Tensor:
    """Return sqrt(wavenumber^2 - transverse_squared) on the branch that decays along +y."""
    squared = wavenumber**2
    real = squared.real - transverse_squared
    # Real functions are many times faster in torch than the complex square root.
    magnitude = torch.hypot(real, squared.imag).sqrt()
    return magnitude * compute_phasor(torch.atan2(-squared.imag.abs(), real) / 2)


def compute_phasor(angle: Tensor) -> Tensor:
    """Return exp(j `angle`) for radians, many times faster than torch's complex exponential."""
    return torch.complex(angle.cos(), angle.sin())


def _compute_spatial_frequencies(grid: Geometry, device: torch.device) -> Tensor:
    """Return the frequencies of `grid` in rad/m up to half its Nyquist limit, which is the visible disc."""
    side = grid.shape[0]
    return torch.arange(-side // 4, side // 4 + 1, device=device) * (2 * math.pi / (side * grid.pitch_m))


def build_synthesis_matrix(grid: Geometry, block_size: int, device: torch.device) -> Tensor:
    """Return the matrix [block, frequency] from a spectrum to the centres of blocks of `grid`'s pixels."""
    centres_m = make_centred_axis(grid.shape[0] // block_size, grid.pitch_m * block_size)
    positions_m = torch.tensor(centres_m, dtype=torch.float32).to(device, non_blocking=True)
    return compute_phasor(positions_m[:, None] * _compute_spatial_frequencies(grid, device))


class FeatureExtractor:
    """The tables that map fields measured in `geometry` to inputs on a network's `grid`."""

    def __init__(self, geometry: GeometryBatch, grid: Geometry) -> None:
        q, period_m = _compute_spatial_frequencies(grid, geometry.x_m.device), grid.shape[0] * grid.pitch_m
        self._columns, rows = (
            compute_phasor(-q * positions_m[..., None]) * (weights_m[..., None] / period_m)
            for positions_m, weights_m in (
                (geometry.x_m, geometry.x_weight_m),
                (geometry.z_m, geometry.z_weight_m),
            )
        )
        self._rows = rows.mT
        self._synthesis = build_synthesis_matrix(grid, 2, q.device)
        transverse_squared, k = q**2 + q[:, None] ** 2, geometry.compute_wavenumber(grid.frequency_hz)
        gamma = compute_axial_wavenumber(k, transverse_squared)
        lag, is_visible = gamma - k, transverse_squared < (_BAND_FRACTION * k.real) ** 2
        distance_m = geometry.distance_m[:, None, None]

        # Phase is compensated up to each plane, but loss only up to the back of a breast, to limit noise.
        gain = (-lag.imag * (distance_m - grid.distance_m / 2)).exp().clamp(max=_MAX_GAIN) * is_visible
        phases = [lag.real * (distance_m - plane * grid.distance_m) for plane in FOCAL_PLANES]
        self._focus = gain[:, None] * compute_phasor(torch.stack(phases, 1))
        gain = (-lag.imag * distance_m).exp().clamp(max=_MAX_GAIN) * is_visible
        self._to_currents = gamma / k * gain * compute_phasor(lag.real * distance_m)

        permittivity, conductivity = geometry.medium.unbind(1)
        shifts = (permittivity / grid.medium.permittivity - 1) * 15, conductivity - grid.medium.conductivity
        self._medium = torch.stack(shifts, 1)[..., None, None]

    def _compute_spectrum(self, scattered: Tensor) -> Tensor:
        return self._rows @ scattered @ self._columns

    def compute_features(self, scattered: Tensor) -> Tensor:
        """Return the field and its magnitude in each focal plane, and the medium.

        Args:
            scattered: Es/Ei [batch, z, x] on the retina.

        Returns:
            Maps [batch, FEATURE_COUNT, z, x] on blocks of 2 x 2 pixels of the grid.
        """
        spectra = self._compute_spectrum(scattered)[:, None] * self._focus
        planes = self._synthesis @ spectra @ self._synthesis.T
        real, imaginary = planes.real, planes.imag
        medium = self._medium.expand(len(planes), 2, *planes.shape[2:])
        maps = torch.cat([real, imaginary, torch.hypot(real + 1, imaginary) - 1, medium], 1)
        return maps.clamp(-_MAX_FEATURE, _MAX_FEATURE).contiguous(memory_format=torch.channels_last)

    def compute_currents(self, scattered: Tensor) -> Tensor:
        """Return the spectrum [batch, kz, kx] of the currents at y = 0 over 2jk, from Es/Ei [batch, z, x]."""
        return self._compute_spectrum(scattered) * self._to_currents
