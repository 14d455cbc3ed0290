"""The positions of the retina's elements, the frequency and the coupling medium."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from recon.errors import InputError
from recon.media import Medium

MAX_ELEMENTS_PER_SIDE = 1024
WARM_WATER = Medium(73.0, 1.0)


def make_centred_axis(count: int, step: float) -> np.ndarray:
    """Return `count` ascending coordinates, `step` apart and symmetric about zero."""
    return (np.arange(count) - (count - 1) / 2) * step


@dataclass(frozen=True)
class Geometry:
    """A plane wave along +y, polarised along z, and a retina in the plane y = `distance_m`.

    Attributes:
        frequency_hz: The frequency of the wave.
        medium: The coupling medium at that frequency.
        distance_m: The distance from the turntable's axis to the retina.
        pitch_m: The spacing of the elements.
        shape: The numbers of rows and columns, that is (z, x).
        centre_m: The (x, z) of the centre of the array.

    Raises:
        InputError: A value is out of range.
    """

    frequency_hz: float = 2.45e9
    medium: Medium = WARM_WATER
    distance_m: float = 0.10
    pitch_m: float = 3.58e-3
    shape: tuple[int, int] = (64, 64)
    centre_m: tuple[float, float] = (0.0, 0.0)

    def __post_init__(self) -> None:
        # Plain numbers and tuples keep it hashable when the values come from a file.
        for name in ("frequency_hz", "distance_m", "pitch_m"):
            value = float(getattr(self, name))
            if not 0 < value < math.inf:
                raise InputError(f"{name} must be a positive number, got {value}")
            object.__setattr__(self, name, value)
        if len(self.shape) != 2 or not all(
            n == int(n) and 2 <= n <= MAX_ELEMENTS_PER_SIDE for n in self.shape
        ):
            raise InputError(f"shape must be 2 to {MAX_ELEMENTS_PER_SIDE} rows and columns, got {self.shape}")
        if len(self.centre_m) != 2 or not np.isfinite(self.centre_m).all():
            raise InputError(f"centre_m must be two numbers, x and z, got {self.centre_m}")
        object.__setattr__(self, "shape", tuple(int(n) for n in self.shape))
        object.__setattr__(self, "centre_m", tuple(float(c) for c in self.centre_m))

    @property
    def x_m(self) -> np.ndarray:
        return self.centre_m[0] + make_centred_axis(self.shape[1], self.pitch_m)

    @property
    def z_m(self) -> np.ndarray:
        return self.centre_m[1] + make_centred_axis(self.shape[0], self.pitch_m)

    @property
    def wavenumber(self) -> complex:
        return self.medium.compute_wavenumber(self.frequency_hz)

    def apply_stride(self, stride: int) -> Geometry:
        """Return the geometry of the elements [::stride, ::stride], at their true coordinates."""
        if stride < 1:
            raise InputError(f"stride must be at least 1, got {stride}")
        if stride == 1:
            return self
        x, z = self.x_m[::stride], self.z_m[::stride]
        return replace(
            self, pitch_m=self.pitch_m * stride, shape=(len(z), len(x)), centre_m=(x.mean(), z.mean())
        )

    def validate_field(self, field: ArrayLike, name: str = "the scattered field") -> np.ndarray:
        """Return `field` as complex64 [..., z, x].

        Raises:
            InputError: `field`, called `name` in the message, is not finite or has another shape.
        """
        array = np.asarray(field)
        if array.dtype.kind not in "iufc":
            raise InputError(f"{name} must hold numbers, got dtype {array.dtype}")
        if array.shape[-2:] != self.shape:
            raise InputError(f"{name} has shape {array.shape}, but the retina is {self.shape} as [z, x]")
        with np.errstate(over="ignore"):
            array = array.astype(np.complex64, copy=False)
        if invalid_count := np.count_nonzero(~np.isfinite(array)):
            raise InputError(f"{name} holds {invalid_count} values that are NaN or infinite")
        return array

    def find_mismatch(self, other: Geometry) -> str | None:
        """Return a message for the first parameter of `other` that differs beyond rounding, or None.

        The medium is not compared, since it changes with temperature.
        """
        for name in ("frequency_hz", "shape", "pitch_m", "distance_m", "centre_m"):
            expected, actual = getattr(self, name), getattr(other, name)
            if not np.allclose(expected, actual, rtol=1e-6, atol=1e-7):
                return f"{name} is {actual}, expected {expected}"
        return None

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as plain values. Their names are keys of stored files."""
        return asdict(self)

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Geometry:
        """Build a geometry from the result of `to_dict`."""
        return cls(**{**values, "medium": Medium(**values["medium"])})
