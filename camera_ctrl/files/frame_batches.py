"""Process a run in batches that fit in memory."""

import math
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from camera_ctrl.errors import Interrupted
from camera_ctrl.files.run_reader import Run
from recon.errors import InputError
from recon.geometry import Geometry
from recon.media import Medium
from recon.planar.result import Image
from recon.progress import Progress
from recon.runtime import limit_torch_threads
from recon.volume.result import normalise_angles

BLOCK_VALUES = 64 * 64 * 64
MAX_VIEWS = 720
_MAX_WORKERS = 8  # more would only wait for the file

type ReconstructFunction = Callable[[np.ndarray, Geometry], Image]
type Batch = tuple[np.ndarray, np.ndarray, Geometry]


def iterate_frame_blocks(
    frame_count: int, frame_size: int, progress: Progress | None = None, cancel: threading.Event | None = None
) -> Iterator[slice]:
    """Yield slices over `frame_count` frames of `frame_size` values each, reporting progress after each.

    Raises:
        Interrupted: `cancel` was set.
    """
    step = max(1, BLOCK_VALUES // frame_size)
    for start in range(0, frame_count, step):
        raise_if_cancelled(cancel)
        yield slice(start, stop := min(start + step, frame_count))
        if progress:
            progress(stop, frame_count)


def iterate_frame_indices(
    frame_count: int, progress: Progress | None, cancel: threading.Event | None
) -> Iterator[int]:
    """Yield `range(frame_count)`, reporting progress and checking `cancel` at every frame."""
    return (block.start for block in iterate_frame_blocks(frame_count, BLOCK_VALUES, progress, cancel))


def raise_if_cancelled(cancel: threading.Event | None) -> None:
    """Raise `Interrupted` if `cancel` is set."""
    if cancel is not None and cancel.is_set():
        raise Interrupted("Stopped. Nothing was saved.")


def require_frames(run: Run) -> None:
    """Raise `InputError` if `run` is empty."""
    if len(run) == 0:
        raise InputError(f"{run.path} holds no frames. {run.status_detail}".strip())


def iterate_batches(
    run: Run, progress: Progress | None = None, cancel: threading.Event | None = None
) -> Iterator[Batch]:
    """Yield frame indices, their fields [frame, z, x], and their geometry, grouped by coupling medium.

    Raises:
        InputError: `run` is empty, or a field is not finite.
        Interrupted: `cancel` was set.
    """
    require_frames(run)
    media = _read_media(run)
    for block in iterate_frame_blocks(len(run), math.prod(run.geometry.shape), progress, cancel):
        fields = run.geometry.validate_field(run.scattered[block], f"{run.path}, from frame {block.start},")
        for medium in np.unique(media[block], axis=0):
            rows = np.flatnonzero((media[block] == medium).all(axis=1))
            yield block.start + rows, fields[rows], replace(run.geometry, medium=Medium(*medium.tolist()))


def reconstruct_batches(
    run: Run, reconstruct: ReconstructFunction, progress: Progress | None, cancel: threading.Event | None
) -> Iterator[tuple[np.ndarray, Geometry, Image]]:
    """Yield the frame indices, geometry and image of each batch of `iterate_batches`, in order.

    `reconstruct(fields, geometry)` runs ahead of the consumer, on one thread for each core.
    """

    def reconstruct_batch(batch: Batch) -> tuple[np.ndarray, Geometry, Image]:
        limit_torch_threads()
        indices, fields, geometry = batch
        return indices, geometry, reconstruct(fields, geometry)

    worker_count = min(os.process_cpu_count() or 1, _MAX_WORKERS)
    with ThreadPoolExecutor(worker_count, "mwcam batches") as pool:
        yield from pool.map(
            reconstruct_batch, iterate_batches(run, progress, cancel), buffersize=worker_count
        )


def average_views(run: Run, cancel: threading.Event | None = None) -> tuple[np.ndarray, np.ndarray, Geometry]:
    """Average the frames at each turntable angle, weighted by their numbers of scans.

    Returns:
        The fields [view, z, x], the ascending angles [view] in degrees, and the geometry in the mean medium.

    Raises:
        InputError: `run` is empty, or has more than `MAX_VIEWS` angles.
    """
    require_frames(run)
    angles_deg, view_indices = np.unique(normalise_angles(run.angle_deg), return_inverse=True)
    if len(angles_deg) > MAX_VIEWS:
        raise InputError(f"{run.path} has {len(angles_deg)} turntable angles, and the limit is {MAX_VIEWS}")
    weights = run.read_column("average").astype(float)
    sums = np.zeros((len(angles_deg), *run.geometry.shape), complex)
    for indices, fields, _ in iterate_batches(run, cancel=cancel):
        for index, field in zip(indices, fields, strict=True):
            sums[view_indices[index]] += weights[index] * field
    means = sums / np.bincount(view_indices, weights)[:, None, None]
    medium = Medium(*_read_media(run).mean(axis=0).tolist())
    return means.astype(np.complex64), angles_deg, replace(run.geometry, medium=medium)


def _read_media(run: Run) -> np.ndarray:
    return np.stack([run.read_column("medium_permittivity"), run.read_column("medium_conductivity")], axis=1)
