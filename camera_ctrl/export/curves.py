"""Profile and region curves, as named columns of numbers."""

import threading
from collections.abc import Mapping, Sequence

import numpy as np

from camera_ctrl.display import ImagePlot, Scene, line_profile, region_statistics
from camera_ctrl.display.frame_plots import FORCED_WARNING, needs_ground_truth
from camera_ctrl.display.probes import Point
from camera_ctrl.display.time_series import iterate_scenes, read_elapsed_times_s
from camera_ctrl.files.frame_batches import ReconstructFunction
from camera_ctrl.files.images import ImageFile
from camera_ctrl.files.run_reader import Run
from recon.errors import InputError
from recon.progress import Progress


def compute_profile_curve(plots: Mapping[str, ImagePlot], start: Point, end: Point) -> dict[str, np.ndarray]:
    """Sample plots along a line.

    Args:
        plots: By column name. They must have the same axes.
        start: The first point (horizontal, vertical), in the units of the axes.
        end: The last point.

    Returns:
        The distance from `start`, both coordinates, and each plot's values, all [sample].

    Raises:
        InputError: The axes differ.
    """
    first, *others = plots.values()
    axes = first.horizontal, first.vertical
    if any((plot.horizontal, plot.vertical) != axes for plot in others):
        raise InputError(
            f"{', '.join(plots)} have different axes, so they share no profile: give one --quantity"
        )
    profiles = {name: line_profile(plot, start, end) for name, plot in plots.items()}
    distances = next(iter(profiles.values())).distance
    points = np.linspace(start, end, len(distances)).T
    return {
        f"distance_{axes[0].unit}": distances,
        **{f"{axis.name}_{axis.unit}": values for axis, values in zip(axes, points, strict=True)},
        **{name: profile.values for name, profile in profiles.items()},
        **(
            {"forced": np.ones(len(distances))}
            if any(plot.warning == FORCED_WARNING for plot in plots.values())
            else {}
        ),
    }


def compute_region_curve(
    file: Run | ImageFile,
    quantities: Sequence[str],
    centre: Point,
    radius: float,
    *,
    frames: range | None = None,
    reconstruct: ReconstructFunction | None = None,
    reference: Scene | None = None,
    progress: Progress | None = None,
    cancel: threading.Event | None = None,
) -> dict[str, np.ndarray]:
    """Compute the statistics of a disc in every frame of a file.

    Args:
        file: An open run or image file.
        quantities: Keys of `QUANTITIES`.
        centre: The disc's centre (x, z), in millimetres.
        radius: Its radius, in millimetres.
        frames: The frame indices; by default all.
        reconstruct: For a run, a function from fields [frame, z, x] and their geometry to an `Image`.
        reference: A scene to subtract from each frame.
        progress: Called with the frames done and their total.
        cancel: Stops the computation when set.

    Returns:
        Arrays [frame]: "frame", "time_s" since the file's first frame, "angle_deg", and "NAME_mean" and
        "NAME_std" for each quantity, which are NaN in a frame that lacks it. "forced" if any frame is.

    Raises:
        InputError: A quantity is unknown.
        Interrupted: `cancel` was set.
    """
    frames = range(len(file)) if frames is None else frames
    phantom = file.read_phantom() if any(map(needs_ground_truth, quantities)) else None
    statistics = np.full((len(quantities), 2, len(frames)), np.nan)
    is_forced = np.zeros(len(frames), bool)
    for index, scene in iterate_scenes(file, frames, phantom, reconstruct, progress, cancel):
        row = frames.index(index)
        for values, name in zip(statistics, quantities, strict=True):
            if plot := (scene.with_reference(reference) if reference else scene).picture(name):
                values[:, row] = region_statistics(plot, centre, radius)[:2]
                is_forced[row] |= bool(plot.warning)
    keys = [f"{name}_{statistic}" for name in quantities for statistic in ("mean", "std")]
    return {
        "frame": np.array(frames),
        "time_s": read_elapsed_times_s(file, frames),
        "angle_deg": file.read_column("angle_deg")[frames],
        **dict(zip(keys, statistics.reshape(len(keys), len(frames)), strict=True)),
        **({"forced": is_forced} if is_forced.any() else {}),
    }
