"""The plots of many frames of one file."""

import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields, replace

import numpy as np

import simulator
from camera_ctrl.display.frame_plots import Scene, read_scene
from camera_ctrl.display.image_plot import ColourLimits, ImagePlot
from camera_ctrl.files.frame_batches import ReconstructFunction, iterate_frame_indices, reconstruct_batches
from camera_ctrl.files.images import ImageFile
from camera_ctrl.files.run_reader import Run
from recon.planar.result import Image
from recon.progress import Progress

REJECTED_WARNING = "Frame rejected"


@dataclass(frozen=True)
class PlotSeries:
    """Selected quantities of selected frames, read on demand.

    Attributes:
        frames: The frame indices.
        templates: By name, a plot of each quantity from any frame. A frame that lacks it gets one of NaN.
        phantom: The phantom, if a quantity needs the ground truth.
        limits: The user's colour limits, by name.
    """

    file: Run | ImageFile
    frames: range
    templates: Mapping[str, ImagePlot]
    phantom: simulator.Phantom | None = None
    limits: Mapping[str, ColourLimits] = field(default_factory=dict)

    def iterate_plots(
        self, progress: Progress | None = None, cancel: threading.Event | None = None
    ) -> Iterator[list[ImagePlot]]:
        """Yield the plots of each frame, in the order of `templates`."""
        for _, scene in iterate_scenes(self.file, self.frames, self.phantom, None, progress, cancel):
            yield [
                scene.picture(name) or _build_blank_plot(template)
                for name, template in self.templates.items()
            ]

    def compute_limits(self, cancel: threading.Event | None = None) -> list[ColourLimits]:
        """Return each quantity's colour limits: the user's, its fixed ones, or ones that suit all frames."""
        limits = {name: plot.compute_limits() for name, plot in self.templates.items()} | dict(self.limits)
        extremes: dict[str, list[float]] = {
            name: []
            for name, plot in self.templates.items()
            if None in plot.quantity.limits and name not in self.limits
        }
        for _, scene in (
            iterate_scenes(self.file, self.frames, self.phantom, cancel=cancel) if extremes else ()
        ):
            for name, values in extremes.items():
                if (plot := scene.picture(name)) and (finite := plot.values[np.isfinite(plot.values)]).size:
                    values += float(finite.min()), float(finite.max())
        for name, values in extremes.items():
            limits[name] = self.templates[name].quantity.compute_limits(np.array(values))
        return list(limits.values())


def read_elapsed_times_s(file: Run | ImageFile, frames: range) -> np.ndarray:
    """Read the time of each of `frames` since the file's first frame. Imported frames have NaN."""
    times_s = file.read_column("time")
    return times_s[frames] - times_s[:1]


def iterate_scenes(
    file: Run | ImageFile,
    frames: range,
    phantom: simulator.Phantom | None = None,
    reconstruct: ReconstructFunction | None = None,
    progress: Progress | None = None,
    cancel: threading.Event | None = None,
) -> Iterator[tuple[int, Scene]]:
    """Yield the index and the scene of each of `frames`.

    With `reconstruct`, the scenes of a run have images, and come in the order of `reconstruct_batches`.
    """
    if reconstruct is None or not isinstance(file, Run):
        for row in iterate_frame_indices(len(frames), progress, cancel):
            yield frames[row], read_scene(file, frames[row], phantom)
        return
    for indices, _, images in reconstruct_batches(file, reconstruct, progress, cancel):
        for row, index in enumerate(indices.tolist()):
            if index in frames:
                yield index, replace(read_scene(file, index, phantom), image=_select_image(images, row))


def _select_image(batch: Image, row: int) -> Image:
    values = {item.name: getattr(batch, item.name) for item in fields(batch)}
    return replace(batch, **{name: value[row] for name, value in values.items() if np.ndim(value)})


def _build_blank_plot(template: ImagePlot) -> ImagePlot:
    return replace(
        template, values=np.full_like(template.values, np.nan), warning=REJECTED_WARNING, subtitle=""
    )
