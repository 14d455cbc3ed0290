"""Local maxima of a score map."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage


def find_peaks(score: np.ndarray, size: int | Sequence[int]) -> np.ndarray:
    """Return the mask of the positive values of `score` that are the maximum of their neighbourhood.

    Args:
        score: A map with any number of axes.
        size: The side of the neighbourhood in pixels, for all axes or for each.
    """
    return (score == ndimage.maximum_filter(score, size)) & (score > 0)


def get_positions(indices: Sequence[np.ndarray | np.integer], axes_m: Sequence[np.ndarray]) -> np.ndarray:
    """Return the coordinates [..., (x, y, z)] of the array `indices` (z, y, x) on `axes_m` (x, y, z)."""
    return np.stack([axis[index] for axis, index in zip(axes_m, indices[::-1], strict=True)], axis=-1)
