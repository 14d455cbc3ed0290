"""Primitive solids of one medium. Lengths are in metres, and points are (x, y, z)."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from recon.media import Medium

_POLYGON_SIDES = 32
# The vertices, as x + jy, of a polygon that circumscribes the unit circle.
_POLYGON = np.exp(2j * np.pi * np.arange(_POLYGON_SIDES) / _POLYGON_SIDES) / np.cos(np.pi / _POLYGON_SIDES)


@dataclass(frozen=True)
class Shape:
    medium: Medium
    centre_m: tuple[float, ...]

    @property
    def media(self) -> tuple[Medium, ...]:
        return (self.medium,)

    def _subtract_centre(self, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> list[np.ndarray]:
        return [
            axis - float(centre) for axis, centre in zip((x, y, z[:, None, None]), self.centre_m, strict=True)
        ]


def _compute_prism(radius_m: float, length_m: float) -> np.ndarray:
    """Return the vertices of a prism that circumscribes a cylinder along z."""
    return np.array([(p.real, p.imag, end * length_m / 2) for p in radius_m * _POLYGON for end in (-1, 1)])


@dataclass(frozen=True)
class Sphere(Shape):
    radius_m: float

    def compute_hull(self) -> np.ndarray:
        return _compute_prism(self.radius_m, 2 * self.radius_m) + self.centre_m

    def sample_labels(self, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
        x, y, z = self._subtract_centre(x, y, z)
        return x * x + y * y <= float(self.radius_m) ** 2 - z * z


@dataclass(frozen=True)
class Cylinder(Shape):
    """`axis` is 0, 1 or 2 for x, y or z."""

    radius_m: float
    length_m: float
    axis: int = 2

    def compute_hull(self) -> np.ndarray:
        return np.roll(_compute_prism(self.radius_m, self.length_m), self.axis + 1, axis=1) + self.centre_m

    def sample_labels(self, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
        transverse = self._subtract_centre(x, y, z)
        axial = transverse.pop(self.axis)
        is_within_radius = transverse[0] ** 2 + transverse[1] ** 2 <= self.radius_m**2
        return is_within_radius & (abs(axial) <= self.length_m / 2)


@dataclass(frozen=True)
class Box(Shape):
    size_m: tuple[float, ...]

    def compute_hull(self) -> np.ndarray:
        return np.array(list(product((-0.5, 0.5), repeat=3))) * self.size_m + self.centre_m

    def sample_labels(self, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
        axes = self._subtract_centre(x, y, z)
        x, y, z = (abs(axis) <= side / 2 for axis, side in zip(axes, self.size_m, strict=True))
        return x & y & z
