"""The normalisation of a ring's raw readings by those of the empty tank."""

import numpy as np

from recon.ring.scan import Ring, Scan, compute_line_source_field


def calibrate_scan(ring: Ring, total: np.ndarray, empty: np.ndarray) -> Scan:
    """Remove cables and gains: the scattered field is (total / empty - 1) times a line source's field.

    Args:
        ring: The antennas, frequencies and background.
        total: Complex readings with the object, [frequency, source, receiver].
        empty: The same readings without it.

    Returns:
        The scan. It is NaN where a reading is NaN or zero, as a VNA writes unmeasured pairs, and for
        reflections, which depend more on the antenna than on the object.
    """
    distances_m = np.linalg.norm(np.array(ring.sources_m)[:, None] - ring.receivers_m, axis=-1)
    is_measured = (total != 0) & (empty != 0) & ~np.isnan(total + empty) & (distances_m > 0)
    change = np.divide(total - empty, empty, out=np.full(ring.shape, np.nan, complex), where=is_measured)
    distances_m[distances_m == 0] = 1
    return Scan(ring, change * [compute_line_source_field(k, distances_m) for k in ring.wavenumbers])
