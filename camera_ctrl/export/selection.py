"""Turn the user's choice of frames and quantities into the content that a writer takes."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from camera_ctrl.display import FilePlots, ImagePlot, read_file_plots, region_statistics
from camera_ctrl.display.file_plots import select_default_quantities
from camera_ctrl.display.frame_plots import needs_ground_truth
from camera_ctrl.display.panels import (
    FigureContent,
    LimitsOption,
    arrange_comparison,
    resolve_limits,
    select_panels,
)
from camera_ctrl.display.time_series import PlotSeries
from camera_ctrl.export.curves import compute_profile_curve, compute_region_curve
from camera_ctrl.export.table_builders import ExportTable, as_slice, build_file_table, build_frames_table
from camera_ctrl.files.frame_batches import require_frames
from camera_ctrl.files.images import UNCERTAINTY_MAPS, ImageFile
from camera_ctrl.files.result_file import ResultFile
from camera_ctrl.files.run_reader import Run
from recon.errors import InputError
from recon.progress import Progress

type SourceFile = Run | ResultFile

_AUXILIARY_QUANTITIES = (*UNCERTAINTY_MAPS, "spectrum", "tumour")


@dataclass(frozen=True)
class Selection:
    """The options of `export_file` that choose what is exported."""

    frame: int | slice | None = None
    quantities: Sequence[str] | None = None
    limits: LimitsOption = None
    point_mm: Sequence[float] | None = None

    def select_frames(self, file: SourceFile) -> range | None:
        """Return the chosen frame indices, by default all, or None for a kind of file that has no frames."""
        frame = self.frame
        if not isinstance(file, Run | ImageFile):
            if frame is not None:
                raise InputError(f"--frame does not apply to {file.path}: a {file.kind} has no frames")
            return None
        if isinstance(file, Run):
            require_frames(file)
        if frame is None:
            frame = slice(None)
        elif not isinstance(frame, slice):
            frame = slice(frame, frame + 1 or None) if frame >= -len(file) else slice(0)
        if frame.step is not None and frame.step < 1:
            raise InputError(f"the step of --frame must be at least 1, got {frame.step}")
        if not (frames := range(len(file))[frame]):
            raise InputError(
                f"--frame selects no frame: those of {file.path} are numbered 0 to {len(file) - 1}"
            )
        return frames

    def select_single_frame(self, file: SourceFile) -> range | None:
        """Return the one chosen frame, by default the first, or None for a file that has no frames."""
        frames = self.select_frames(file)
        if frames and self.frame is not None and len(frames) > 1:
            raise InputError(f"a figure or a profile shows one frame, and --frame selects {len(frames)}")
        return frames and frames[:1]

    def build_figure(self, files: Sequence[SourceFile], with_truth: bool) -> FigureContent:
        """Build the figure of one file, or a comparison of several files or with the ground truth."""
        plots = [self._read_plots(file, self.select_single_frame(file), with_truth) for file in files]
        simulated = any(file.simulated for file in files)
        if len(files) == 1 and not with_truth:
            names = self.quantities or select_default_quantities(plots)
            return FigureContent(select_panels(plots[0], names, self.limits, self.point_mm), simulated)
        panels, titles = arrange_comparison(
            plots, self._select_main_quantities(plots), self.limits, self.point_mm, with_truth=with_truth
        )
        return FigureContent(panels, simulated, titles)

    def build_table(self, file: SourceFile) -> ExportTable:
        """Build the table of stored arrays. One frame that is chosen by number has no frame axis."""
        frames = self.select_frames(file)
        if not isinstance(file, Run | ImageFile):
            return build_file_table(file, self.quantities)
        assert frames is not None
        table = build_frames_table(file, frames, self.quantities)
        return table if self.frame is None or isinstance(self.frame, slice) else replace(table, frames=None)

    def build_series(self, file: SourceFile) -> PlotSeries:
        """Build the time series of a run or an image file."""
        frames = self.select_frames(file)
        if frames is None or not isinstance(file, Run | ImageFile):
            raise InputError(f"{file.path} is a {file.kind}, and only a run or images have a time series")
        row = (
            int(file.read_quantitative_flags(as_slice(frames)).argmax()) if isinstance(file, ImageFile) else 0
        )
        templates = self._read_first_panels(file, frames[row:])
        limits = resolve_limits(self.limits, {name: plot.quantity for name, plot in templates.items()})
        phantom = file.read_phantom() if any(map(needs_ground_truth, templates)) else None
        return PlotSeries(file, frames, templates, phantom, limits)

    def build_profile_curve(self, file: SourceFile, line_mm: Sequence[float]) -> dict[str, np.ndarray]:
        """Sample one frame, or the x-z slice of a volume, along a line (x0, z0, x1, z1)."""
        plots = self._read_first_panels(file, self.select_single_frame(file))
        x0, z0, x1, z1 = line_mm
        for point in ((x0, z0), (x1, z1)):
            _require_inside(next(iter(plots.values())), point, "--profile")
        return compute_profile_curve(plots, (x0, z0), (x1, z1))

    def build_region_curve(
        self,
        file: SourceFile,
        disc_mm: Sequence[float],
        progress: Progress | None,
        cancel: threading.Event | None,
    ) -> dict[str, np.ndarray]:
        """Compute the statistics of a disc (x, z, radius) in each chosen frame."""
        series = self.build_series(file)
        x, z, radius = disc_mm
        for plot in series.templates.values():
            _require_inside(plot, (x, z), "--region")
            if not region_statistics(plot, (x, z), radius).pixel_count:
                raise InputError(f"--region has radius {radius:g}, and so contains no pixel centre")
        return compute_region_curve(
            series.file,
            list(series.templates),
            (x, z),
            radius,
            frames=series.frames,
            progress=progress,
            cancel=cancel,
        )

    def _read_plots(self, file: SourceFile, frames: range | None, with_truth: bool = False) -> FilePlots:
        phantom = None
        if any(map(needs_ground_truth, self.quantities or ())):
            phantom = file.read_phantom()
        elif with_truth:
            with suppress(InputError):  # a file of release 0.1.0 only names its phantom, which may be gone
                phantom = file.read_phantom()
        return read_file_plots(file, frames[0] if frames else 0, phantom)

    def _select_main_quantities(self, plots: Sequence[FilePlots]) -> Sequence[str]:
        return self.quantities or [
            name for name in select_default_quantities(plots) if name not in _AUXILIARY_QUANTITIES
        ]

    def _read_first_panels(self, file: SourceFile, frames: range | None) -> dict[str, ImagePlot]:
        """Return each quantity's plot for the first of `frames`, or its x-z slice."""
        plots = self._read_plots(file, frames)
        names = self._select_main_quantities([plots])
        return {name: select_panels(plots, [name], point_mm=self.point_mm)[0] for name in names}


def _require_inside(plot: ImagePlot, point: tuple[float, float], option: str) -> None:
    for axis, position in zip((plot.horizontal, plot.vertical), point, strict=True):
        low, high = axis.edges
        if not low <= position <= high:
            raise InputError(
                f"{option} has {axis.name} = {position:g}, outside {low:.1f} to {high:.1f} {axis.unit}"
            )
