"""The peaks of a ring's tumour score, matched to known tumours."""

import numpy as np

from recon.peaks import find_peaks
from recon.ring.cross_section import PAPER_GRID

MATCH_DISTANCE_M = 0.008
"""A peak belongs to a tumour if it lies this near to its centre, or inside it."""
_PEAK_WINDOW = (1, 5, 5)


def match_peaks(scores: np.ndarray, tumours_m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Separate the peaks of `scores` into those at tumours and the false positives.

    Args:
        scores: Tumour scores [slice, y, x] on the paper's grid, from 0 to 1.
        tumours_m: [slice, tumour, (x, y, diameter)], padded with NaN.

    Returns:
        The highest peak at each tumour [slice, tumour], and the peaks at no tumour [slice, y, x]. Both are 0
        where there is no peak.
    """
    peaks = np.where(find_peaks(scores, _PEAK_WINDOW), scores, 0)
    x, y, diameter = np.moveaxis(tumours_m, -1, 0)[..., None, None]
    distances_m = np.hypot(PAPER_GRID.x_m - x, PAPER_GRID.y_m[:, None] - y)
    is_near = distances_m <= np.maximum(MATCH_DISTANCE_M, diameter / 2)
    return (peaks[:, None] * is_near).max((2, 3)), peaks * ~is_near.any(1)
