"""The arrays, axes and settings that a table holds, for each type of source."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from camera_ctrl.display import ImagePlot
from camera_ctrl.display.frame_plots import FORCED_WARNING
from camera_ctrl.files.description import describe_open_file
from camera_ctrl.files.images import ImageFile
from camera_ctrl.files.result_file import ResultFile
from camera_ctrl.files.run_reader import Run
from recon.errors import InputError
from recon.geometry import Geometry
from recon.planar.result import Image


@dataclass(frozen=True)
class ExportTable:
    """Arrays on one grid, with one row for each frame.

    Attributes:
        read_rows: Takes one of `names` and a slice of the rows, and returns [row, *grid].
        axes: The grid's coordinates in the arrays' order, named with their units: "x_m".
        frames: The frame index of each row. If None there is one row, and no frame axis is written.
        columns: One value for each row.
        settings: Single values and nested records.
        description: The source's provenance, as JSON values.
    """

    names: Sequence[str]
    read_rows: Callable[[str, slice], np.ndarray]
    axes: Mapping[str, np.ndarray]
    simulated: bool
    frames: range | None = None
    columns: Mapping[str, np.ndarray] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)
    description: Mapping[str, Any] = field(default_factory=dict)

    @property
    def row_count(self) -> int:
        return 1 if self.frames is None else len(self.frames)

    @property
    def frame_size(self) -> int:
        return math.prod(len(axis) for axis in self.axes.values())


def as_slice(frames: range) -> slice:
    """Convert an ascending range to a slice."""
    return slice(frames.start, frames.stop, frames.step)


def build_frames_table(file: Run | ImageFile, frames: range, names: Sequence[str] | None) -> ExportTable:
    """Build the table of `frames` of a run or an image file, with the arrays `names`, or with all."""

    def read_rows(name: str, rows: slice) -> np.ndarray:
        selection = as_slice(frames[rows])
        return file.scattered[selection] if isinstance(file, Run) else file.read(name, selection)

    geometry = file.geometry_at(frames[0])
    settings, available = _get_geometry_settings(geometry), ["scattered"]
    column_names = ["time", "angle_deg", "water_temperature_c"]
    if isinstance(file, ImageFile):
        settings |= file.reconstruction
        available = list(file.arrays)
        column_names += ["forced", "reason", *["object_depth_m"] * ("object_depth_m" in settings)]
    return ExportTable(
        _select_names(file, names, available),
        read_rows,
        {"z_m": geometry.z_m, "x_m": geometry.x_m},
        file.simulated,
        frames,
        {name: file.read_column(name, as_slice(frames)) for name in column_names},
        settings,
        describe_open_file(file),
    )


def build_file_table(file: ResultFile, names: Sequence[str] | None) -> ExportTable:
    """Build the table of a file without frames. An unvalidated tumour score is included only by name."""
    available = list(file.arrays)
    if not names and file.has_unvalidated_tumour_score:
        available.remove("tumour")
    arrays = {name: file.read(name) for name in _select_names(file, names, available)}
    settings = file.reconstruction | (_get_geometry_settings(file.geometry) if file.geometry else {})
    settings |= {name: record for name in ("ring", "detections") if (record := file.read_record(name))}
    table = _build_array_table(arrays, file.axes, file.simulated)
    return replace(table, settings=settings, description=describe_open_file(file))


def build_frame_table(
    arrays: Mapping[str, np.ndarray], geometry: Geometry, image: Image | None, simulated: bool
) -> ExportTable:
    """Build the table of one frame in memory, from its `arrays` [z, x]."""
    settings, columns = _get_geometry_settings(geometry), {}
    if image is not None:
        settings |= {
            key: getattr(image, key) or "" for key in ("method", "weights_hash", "source_hash", "reason")
        }
        columns["forced"] = np.reshape(image.forced, 1)
    table = _build_array_table(arrays, {"z_m": geometry.z_m, "x_m": geometry.x_m}, simulated)
    return replace(table, columns=columns, settings=settings)


def build_plot_table(plots: Sequence[ImagePlot], simulated: bool) -> ExportTable:
    """Build the table of plotted values. Raises `InputError` unless the plots share millimetre axes."""
    axes = plots[0].vertical, plots[0].horizontal
    if any((plot.vertical, plot.horizontal) != axes or plot.vertical.unit != "mm" for plot in plots):
        raise InputError("only plots on the same millimetre axes fit in one table: export the file instead")
    arrays = {format_column_name(plot): plot.values for plot in plots}
    table = _build_array_table(arrays, {f"{axis.name}_m": axis.centres / 1e3 for axis in axes}, simulated)
    return replace(
        table, columns={"forced": np.array([any(plot.warning == FORCED_WARNING for plot in plots)])}
    )


def format_column_name(plot: ImagePlot) -> str:
    """Return the title of a plot's quantity as an identifier, such as "relative_permittivity"."""
    return "_".join(re.findall("[a-z0-9]+", plot.quantity.title.lower()))


def _select_names(
    file: Run | ResultFile, names: Sequence[str] | None, available: Sequence[str]
) -> Sequence[str]:
    if unknown := [name for name in names or () if name not in available]:
        raise InputError(f"{file.path} has no array {unknown[0]!r}: choose from {', '.join(available)}")
    return names or available


def _build_array_table(
    arrays: Mapping[str, np.ndarray], axes: Mapping[str, np.ndarray], simulated: bool
) -> ExportTable:
    return ExportTable(list(arrays), lambda name, _: arrays[name][None], axes, simulated)


def _get_geometry_settings(geometry: Geometry) -> dict[str, Any]:
    return {
        "frequency_hz": geometry.frequency_hz,
        "distance_m": geometry.distance_m,
        "pitch_m": geometry.pitch_m,
        "medium_permittivity": geometry.medium.permittivity,
        "medium_conductivity": geometry.medium.conductivity,
    }
