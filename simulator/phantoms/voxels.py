"""Parts made of voxels, and the tissues of the standard labels."""

from dataclasses import dataclass, field

import numpy as np

from recon.media import Medium, get_material

WATER, SKIN, FAT, GLAND, TUMOUR = range(5)
TISSUES = tuple(get_material(name) for name in ("skin", "fat", "gland", "tumour"))
"""The nominal tissues of the labels 1 to 4."""
PLASTIC = get_material("plastic")


@dataclass(frozen=True, eq=False)
class Voxels:
    """A label volume, uint8 [z, y, x], whose box is centred on `centre_m`. Label n is `media[n - 1]`.

    `voxel_m` is the side of a cubic voxel, or the sides (x, y, z).
    """

    volume: np.ndarray
    voxel_m: float | tuple[float, ...]
    media: tuple[Medium, ...] = TISSUES
    centre_m: tuple[float, ...] = (0.0, 0.0, 0.0)

    @property
    def spacing_m(self) -> list[float]:
        """The sides (x, y, z) of a voxel."""
        return np.broadcast_to(self.voxel_m, 3).tolist()

    def compute_hull(self) -> np.ndarray:
        footprint = np.asarray(self.volume.any(axis=0))
        levels = np.flatnonzero(self.volume.any(axis=(1, 2)))
        rows = np.flatnonzero(footprint.any(axis=1))
        ends = footprint[rows].argmax(axis=1), footprint.shape[1] - footprint[rows, ::-1].argmax(axis=1)
        corners = [
            np.stack(np.broadcast_arrays(x, y, z), axis=1)
            for x in ends
            for y in (rows, rows + 1)
            for z in (levels[0], levels[-1] + 1)
        ]
        from_centre = np.concatenate(corners) - np.array(self.volume.shape[::-1]) / 2
        return from_centre * self.spacing_m + self.centre_m

    def sample_labels(self, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
        return self._sample_array(self.volume, x, y, z)

    def _sample_array(self, array: np.ndarray, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
        """Return the nearest voxel of `array` [z, y, x] at each point, or 0 outside the box."""
        counts = array.shape[::-1]
        ix, iy, iz = (
            np.floor((axis - centre) / step + count / 2).astype(np.intp)
            for axis, centre, step, count in zip(
                (x, y, z), self.centre_m, self.spacing_m, counts, strict=True
            )
        )
        levels = array.reshape(counts[2], -1).take(iz, axis=0, mode="clip")
        levels[(iz < 0) | (iz >= counts[2])] = 0
        is_inside = (ix >= 0) & (ix < counts[0]) & (iy >= 0) & (iy < counts[1])
        return levels.take(iy * counts[0] + ix, axis=1, mode="clip") * is_inside


@dataclass(frozen=True, eq=False)
class PermittivityVolume(Voxels):
    """Voxels with individual values: float32 [z, y, x], independent of frequency, used where `volume` > 0.

    `media` holds the maximum values of each label, from which the solver chooses its grid.
    """

    permittivity: np.ndarray = field(kw_only=True)
    conductivity: np.ndarray = field(kw_only=True)

    def sample_values(self, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> list[np.ndarray]:
        """Return the permittivity and the conductivity in S/m, on the points of `sample_labels`."""
        return [self._sample_array(array, x, y, z) for array in (self.permittivity, self.conductivity)]


def get_tissue_name(medium: Medium) -> str | None:
    """Return the role of `medium`, such as "tumour", or None if it is not a named tissue."""
    return getattr(medium, "name", None)
