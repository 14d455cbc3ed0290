"""The volume method `full-wave`: choose a start, and fit the wave equation from it."""

import math
import threading
from collections.abc import Callable
from itertools import count
from pathlib import Path

import numpy as np

from recon.errors import InputError
from recon.geometry import Geometry
from recon.progress import Progress
from recon.volume.full_wave.initial_estimate import estimate_volume
from recon.volume.full_wave.inversion import STEP_COUNT, Inversion
from recon.volume.result import Volume

MAX_GAP_DEG = 46.0
MAX_VIEW_COUNT = 72


def run_full_wave(
    scattered: np.ndarray,
    angles_deg: np.ndarray,
    geometry: Geometry,
    *,
    weights: str | Path | None = None,
    progress: Progress | None = None,
    on_iteration: Callable[[Volume], None] | None = None,
    cancel: threading.Event | None = None,
) -> Volume:
    """Fit a model of skin, fat, a gland and inclusions to Es/Ei `scattered` [view, z, x].

    The start is the volume of the network in `weights`, or of the bundled one, or else the shadows in
    the views. `reconstruct_volume` describes the other arguments.

    Raises:
        InputError: The views are too few or too many, or they show no object.
    """
    if (gap_deg := np.diff(angles_deg, append=angles_deg[0] + 360).max()) > MAX_GAP_DEG:
        raise InputError(
            f"full-wave needs 8 or more views over 360 degrees, and these {len(angles_deg)} leave a gap of "
            f"{gap_deg:.0f} degrees: record with --views 16"
        )
    if len(angles_deg) > MAX_VIEW_COUNT:
        raise InputError(f"full-wave takes at most {MAX_VIEW_COUNT} distinct angles, got {len(angles_deg)}")
    step_indices = count(1)

    def report_step(volume: Volume) -> None:
        if progress:
            index = next(step_indices)
            progress(index, STEP_COUNT * math.ceil(index / STEP_COUNT))
        if on_iteration:
            on_iteration(volume)

    if progress:
        progress(0, STEP_COUNT)
    estimate = estimate_volume(scattered, angles_deg, geometry, weights)
    return Inversion(
        scattered, angles_deg, geometry, estimate, report_step, cancel or threading.Event()
    ).run()
