"""A phantom: parts of known media, positioned on the turntable."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from recon.errors import InputError
from recon.media import Medium
from simulator.phantoms.voxels import PermittivityVolume

MAX_MEDIA = 255


class Palette(NamedTuple):
    """A sampled phantom: `indices` [z, y, x] selects rows of `values` and `labels`.

    `values` is [row, (permittivity, conductivity in S/m)], and `labels` is each row's label.
    """

    indices: np.ndarray
    values: np.ndarray
    labels: np.ndarray


class Part(Protocol):
    """A solid of one or more media. Lengths are in metres."""

    @property
    def media(self) -> tuple[Medium, ...]: ...

    def compute_hull(self) -> np.ndarray:
        """Return points [point, (x, y, z)] whose convex hull contains the part."""

    def sample_labels(self, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
        """Return one-byte labels [z, ...] for 2D `x` and `y`: 0 outside, else 1 + an index into `media`."""


def _rotate_points(x: np.ndarray, y: np.ndarray, angle_deg: float) -> tuple[np.ndarray, np.ndarray]:
    if not math.isfinite(angle_deg):
        raise InputError(f"angle_deg must be a finite number, not {angle_deg}")
    cos, sin = math.cos(math.radians(angle_deg)), math.sin(math.radians(angle_deg))
    return cos * x - sin * y, sin * x + cos * y


@dataclass(frozen=True, eq=False)
class Phantom:
    """Later `parts` overwrite earlier ones. An angle rotates it, `offset_m` included, from +x towards +y."""

    name: str
    parts: tuple[Part, ...] = ()
    offset_m: tuple[float, ...] = (0.0, 0.0, 0.0)

    def __post_init__(self) -> None:
        if len(self.media) > MAX_MEDIA:
            raise InputError(
                f"the phantom {self.name} has {len(self.media)} media, and the limit is {MAX_MEDIA}"
            )

    @property
    def media(self) -> tuple[Medium, ...]:
        """The media of all parts. For a permittivity volume they are upper bounds of its values."""
        return tuple(medium for part in self.parts for medium in part.media)

    def moved(self, offset_m: Sequence[float]) -> Phantom:
        """Return a copy translated by `offset_m`, which is (x, y, z) in metres.

        Raises:
            InputError: `offset_m` is not three finite numbers.
        """
        if len(offset_m) != 3 or not np.isfinite(offset_m).all():
            raise InputError(f"offset_m must be three finite numbers, x, y and z, not {offset_m}")
        return replace(self, offset_m=tuple(np.add(self.offset_m, offset_m).tolist()))

    def compute_bounds(self, angle_deg: float = 0.0) -> tuple[np.ndarray, np.ndarray]:
        """Return the minimum and maximum (x, y, z), in metres, at the turntable angle `angle_deg`."""
        x, y, z = (np.concatenate([part.compute_hull() for part in self.parts]) + self.offset_m).T
        points = np.stack([*_rotate_points(x, y, angle_deg), z])
        return points.min(axis=1), points.max(axis=1)

    def sample_labels(
        self, x: np.ndarray, y: np.ndarray, z: np.ndarray, angle_deg: float = 0.0
    ) -> np.ndarray:
        """Sample the labels on the grid of the 1D axes `x`, `y` and `z`, in metres.

        Returns:
            uint8 [z, y, x]: 0 for the coupling medium, else 1 + an index into `media`.
        """
        points = self._transform_to_local(x, y, z, angle_deg)
        labels, label_offset = np.zeros((len(z), len(y), len(x)), np.uint8), 0
        for part in self.parts:
            part_labels = part.sample_labels(*points).view(np.uint8)
            if label_offset:
                part_labels = part_labels + (part_labels > 0) * np.uint8(label_offset)
            # Later parts have higher labels, so the maximum selects them.
            np.maximum(labels, part_labels, out=labels)
            label_offset += len(part.media)
        return labels

    def sample_palette(
        self,
        x: np.ndarray,
        y: np.ndarray,
        z: np.ndarray,
        frequency_hz: float,
        background: Medium,
        angle_deg: float = 0.0,
    ) -> Palette:
        """Sample the phantom as indices into a table of values.

        Args:
            x, y, z: 1D axes in the tank's coordinates, in metres.
            frequency_hz: The frequency at which tissues are evaluated.
            background: The coupling medium.
            angle_deg: The turntable angle.
        """
        indices = labels = self.sample_labels(x, y, z, angle_deg)
        media = [background, *(medium.evaluate(frequency_hz) for medium in self.media)]
        values = np.array([(medium.permittivity, medium.conductivity) for medium in media])
        row_labels, label_offset = np.arange(len(media), dtype=np.uint8), 0
        for part in self.parts:
            if isinstance(part, PermittivityVolume):
                is_visible = (labels > label_offset) & (labels <= label_offset + len(part.media))
                sampled = part.sample_values(*self._transform_to_local(x, y, z, angle_deg))
                # Each sample gets a row of its own.
                indices = indices.astype(np.int32)
                indices[is_visible] = len(values) + np.arange(np.count_nonzero(is_visible))
                values = np.concatenate([values, np.stack([array[is_visible] for array in sampled], axis=1)])
                row_labels = np.concatenate([row_labels, labels[is_visible]])
            label_offset += len(part.media)
        return Palette(indices, values, row_labels)

    def _transform_to_local(
        self, x: np.ndarray, y: np.ndarray, z: np.ndarray, angle_deg: float
    ) -> list[np.ndarray]:
        """Convert the tank's axes to the parts' coordinates: x and y as [y, x], and z as [z]."""
        axes = (*_rotate_points(x, y[:, None], -angle_deg), z)
        return [(axis - shift).astype(np.float32) for axis, shift in zip(axes, self.offset_m, strict=True)]
