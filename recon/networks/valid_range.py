"""The geometries and media that a network is valid for, and the grids on which it works."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from recon.errors import InputError
from recon.geometry import Geometry, make_centred_axis
from recon.media import water

WATER_C = (18.0, 40.0)
EXTRA_CONDUCTIVITY = 0.3
DISTANCE_FACTORS = (0.8, 1.5)
PITCH_FACTORS = (0.9, 1.1)
MAX_GRID_SIDE = 192
VIEW_COUNT = 16
"""The number of views in the rotation scans that `volume-unet` is trained on."""
_APERTURE_FACTORS = (0.83, 1.17)
_FREQUENCY_TOLERANCE = 0.002
_LIMIT_TOLERANCE = 1.002


@dataclass(frozen=True)
class ValidRange:
    """A nominal geometry, and the (minimum, maximum) of the medium's permittivity and conductivity (S/m).

    Weights and databases store the field names, under the key "coverage".
    """

    nominal: Geometry
    permittivity: tuple[float, float]
    conductivity: tuple[float, float]

    @classmethod
    def from_geometry(cls, nominal: Geometry) -> Self:
        """Return the range to train for.

        For water it spans WATER_C with up to EXTRA_CONDUCTIVITY of salts. For another liquid it spans 4 %
        in permittivity and 25 % in conductivity.
        """
        cool, warm = (water(celsius, nominal.frequency_hz) for celsius in WATER_C)
        permittivity, conductivity = nominal.medium.permittivity, nominal.medium.conductivity
        if warm.permittivity <= permittivity <= cool.permittivity:
            return cls(
                nominal,
                (warm.permittivity, cool.permittivity),
                (
                    min(warm.conductivity, conductivity),
                    max(cool.conductivity + EXTRA_CONDUCTIVITY, conductivity),
                ),
            )
        return cls(
            nominal,
            (max(0.96 * permittivity, 1), 1.04 * permittivity),
            (0.75 * conductivity, 1.25 * conductivity),
        )

    @property
    def grid(self) -> Geometry:
        """The network's pixels: square, centred on the axis, and about a quarter wavelength apart."""
        nominal = self.nominal
        subdivision = max(1, round(nominal.pitch_m * nominal.wavenumber.real * 2 / math.pi))
        side = 16 * math.ceil(max(nominal.shape) * subdivision / 16)
        if side > MAX_GRID_SIDE:
            raise InputError(
                f"a retina of {nominal.shape} elements at a pitch of {nominal.pitch_m * 1e3:g} mm needs a "
                f"network of {side} pixels a side; the limit is {MAX_GRID_SIDE}"
            )
        pitch_m = nominal.pitch_m / subdivision
        return Geometry(nominal.frequency_hz, nominal.medium, nominal.distance_m, pitch_m, (side, side))

    @property
    def max_pitch_m(self) -> float:
        """The largest pitch of a retina that still samples the visible field."""
        return PITCH_FACTORS[1] * max(2 * self.grid.pitch_m, self.nominal.pitch_m)

    def find_range_violation(self, geometry: Geometry) -> str | None:
        """Return a message for the first parameter of `geometry` outside the valid range, or None."""
        nominal, medium = self.nominal, geometry.medium
        band = nominal.frequency_hz * (1 + _FREQUENCY_TOLERANCE * np.array([-1, 1]))
        checks: list[tuple[str, float, Iterable[float], float, str]] = [
            ("frequency", geometry.frequency_hz, band, 1e-9, " GHz"),
            ("medium's permittivity", medium.permittivity, self.permittivity, 1, ""),
            ("medium's conductivity", medium.conductivity, self.conductivity, 1, " S/m"),
            ("distance", geometry.distance_m, np.multiply(DISTANCE_FACTORS, nominal.distance_m), 1e3, " mm"),
            ("pitch", geometry.pitch_m, (0, self.max_pitch_m), 1e3, " mm"),
        ]
        for name, actual, trained in (("x", geometry.x_m, nominal.x_m), ("z", geometry.z_m, nominal.z_m)):
            limits = np.multiply(_APERTURE_FACTORS, len(trained) * nominal.pitch_m / 2)
            for end in (0, -1):
                extent = abs(actual[end] - trained.mean()) + geometry.pitch_m / 2
                checks.append((f"retina's extent from the axis along {name}", extent, limits, 1e3, " mm"))
        for name, value, (low, high), scale, unit in checks:
            if not low / _LIMIT_TOLERANCE <= value <= high * _LIMIT_TOLERANCE:
                return (
                    f"the {name} is {value * scale:.4g}{unit}, and the network was trained for "
                    f"{low * scale:.4g} to {high * scale:.4g}{unit}"
                )
        return None

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as JSON values."""
        return asdict(self)

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """Invert `to_dict`."""
        nominal = Geometry.from_dict(values["nominal"])
        return cls(nominal, tuple(values["permittivity"]), tuple(values["conductivity"]))


def get_volume_shape(grid: Geometry) -> tuple[int, int, int]:
    """Return the voxel counts (z, y, x) of a volume at the pitch of a network's `grid`."""
    height, width = (8 * math.ceil(grid.shape[0] * fraction / 8) for fraction in (5 / 8, 3 / 4))
    return height, width, width


def make_volume_axes(grid: Geometry) -> tuple[np.ndarray, ...]:
    """Return the (x, y, z) coordinates in metres of the voxels of `get_volume_shape(grid)`."""
    return tuple(make_centred_axis(count, grid.pitch_m) for count in get_volume_shape(grid)[::-1])
