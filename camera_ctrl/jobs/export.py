"""Export files, a frame in memory, plots or curves. The output's suffix selects the format."""

import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from camera_ctrl.display import ColourLimits, ImagePlot
from camera_ctrl.display.panels import FigureContent, LimitsOption
from camera_ctrl.export.formats import ExportFormat, find_export_format, format_suffixes
from camera_ctrl.export.selection import Selection, SourceFile
from camera_ctrl.export.table_builders import as_slice, build_frame_table, build_plot_table
from camera_ctrl.export.table_writers import write_columns
from camera_ctrl.export.target import ExportTarget
from camera_ctrl.files.images import IMAGE_MAPS
from camera_ctrl.files.output_paths import validate_output_path
from camera_ctrl.files.registry import open_file
from camera_ctrl.jobs.description import list_file_warnings
from camera_ctrl.jobs.result import JobResult, format_count
from recon.atomic_write import write_atomically
from recon.errors import InputError
from recon.geometry import Geometry
from recon.planar.result import Image
from recon.progress import Progress

MAX_COMPARED_FILES = 6


def export_file(
    source: str | Path | Sequence[str | Path],
    output_path: str | Path,
    *,
    frame: int | slice | None = None,
    quantities: Sequence[str] | None = None,
    limits: LimitsOption = None,
    truth: bool | None = None,
    point_mm: Sequence[float] | None = None,
    profile_mm: Sequence[float] | None = None,
    region_mm: Sequence[float] | None = None,
    frame_rate_hz: float | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
    cancel: threading.Event | None = None,
) -> JobResult:
    """Export any file that mwcam wrote, in a format of `EXPORT_FORMATS`.

    Args:
        source: The file. A figure takes several, and draws them side by side on one colour scale.
        output_path: The new file.
        frame: One frame or a range. By default a figure or a profile has frame 0, and the others have all.
        quantities: The panels of a figure or a time series, or the arrays of a table.
        limits: Colour limits (low, high) of the first quantity, or a mapping from quantity to limits.
        truth: Whether a figure shows the ground truth where it is known. By default only for several files.
        point_mm: The (x, y, z) through which a volume is sliced. By default its first finding, or the origin.
        profile_mm: Write the CSV profile along the line (x0, z0, x1, z1).
        region_mm: Write the CSV curve of the disc (x, z, radius) over the frames.
        frame_rate_hz: The playback rate of a movie; by default 10.
        overwrite: Whether an existing file may be replaced. An input or a measurement never is.
        progress: Called with the frames done and their total.
        cancel: Stops the export when set.

    Returns:
        What was written, with the warnings that apply to the exported data.

    Raises:
        InputError: A file cannot be read or written, or an option does not apply to it or to the format.
        Interrupted: `cancel` was set.
    """
    paths = [source] if isinstance(source, str | Path) else list(source)
    export_format = find_export_format(output_path)
    content_type, suffix = export_format.content_type, Path(output_path).suffix.lower()
    is_figure, is_movie = content_type == "figure", suffix == ".mp4"
    for option, value, applies in (
        ("--limits", limits, is_figure or is_movie),
        ("--truth", truth, is_figure),
        ("--point", point_mm, is_figure or profile_mm),
        ("--profile", profile_mm, suffix == ".csv" and not region_mm),
        ("--region", region_mm, suffix == ".csv"),
        ("--fps", frame_rate_hz, is_movie),
    ):
        if value is not None and not applies:
            raise InputError(f"{option} does not apply to this {export_format.title}")
    if not 1 <= len(paths) <= (max_count := MAX_COMPARED_FILES if is_figure else 1):
        raise InputError(
            f"one {export_format.title} takes at most {format_count(max_count, 'file')}, got {len(paths)}"
        )
    validate_output_path(output_path, overwrite, inputs=paths)

    selection = Selection(frame, quantities and list(dict.fromkeys(quantities)), limits, point_mm)
    warnings = []
    with ExitStack() as stack:
        files = [_open_source(path, export_format, stack) for path in paths]
        file, writer = files[0], export_format.load_writer()
        content: Any
        if is_figure:
            content = selection.build_figure(files, len(files) > 1 if truth is None else truth)
            contents = f"a figure of {format_count(len(content.plots), 'panel')}"
            if truth and len(content.column_titles) == len(files):
                warnings.append("No ground truth is known for these quantities, so none is drawn.")
        elif profile_mm:
            content = _add_simulated_column(selection.build_profile_curve(file, profile_mm), file.simulated)
            writer, contents = write_columns, "a profile"
        elif region_mm:
            curve = selection.build_region_curve(file, region_mm, progress, cancel)
            content = _add_simulated_column(curve, file.simulated)
            writer, contents = write_columns, "a region's curve"
        elif content_type == "series":
            content = selection.build_series(file)
            contents = ", ".join(content.templates)
        else:
            content = selection.build_table(file)
            if export_format.holds_one_array:
                if len(selection.quantities or ()) > 1:
                    raise InputError(f"one {export_format.title} holds one array: give one --quantity")
                content = replace(content, names=content.names[:1])
            contents = ", ".join(content.names)
        _write_content(writer, content, output_path, overwrite, progress, cancel, frame_rate_hz)

        select_frames = selection.select_single_frame if is_figure or profile_mm else selection.select_frames
        for each in files:
            frames = select_frames(each)
            prefix = f"{each.path}: " * (len(files) > 1)
            warnings += [
                prefix + text for text in list_file_warnings(each, as_slice(frames) if frames else None)
            ]
        contents += _format_frames(select_frames(file))
        simulated = any(each.simulated for each in files)
    return JobResult(Path(output_path), content_type, contents, simulated, tuple(warnings))


def export_frame(
    output_path: str | Path,
    geometry: Geometry,
    *,
    scattered: np.ndarray | None = None,
    image: Image | None = None,
    simulated: bool,
    overwrite: bool = False,
) -> JobResult:
    """Export the arrays of one frame in memory as a table.

    Args:
        output_path: The new MAT or CSV file.
        geometry: The frame's geometry.
        scattered: Its Es/Ei [z, x].
        image: Its reconstruction.
        simulated: Whether to flag the data as simulated.
        overwrite: Whether an existing file may be replaced.

    Raises:
        InputError: There is no array of the geometry's shape, or `output_path` cannot be written.
    """
    arrays = {"scattered": scattered} | {name: getattr(image, name, None) for name in IMAGE_MAPS}
    present = {name: np.asarray(values) for name, values in arrays.items() if values is not None}
    if not present or any(values.shape != geometry.shape for values in present.values()):
        raise InputError(f"scattered or image must be one frame of shape {geometry.shape}")
    writer = _find_format(output_path, "table").load_writer()
    _write_content(writer, build_frame_table(present, geometry, image, simulated), output_path, overwrite)
    return JobResult(Path(output_path), "table", ", ".join(present), simulated)


def export_plots(
    output_path: str | Path,
    plots: Sequence[ImagePlot],
    *,
    simulated: bool,
    limits: Sequence[ColourLimits | None] | None = None,
    column_titles: Sequence[str] = (),
    overwrite: bool = False,
) -> JobResult:
    """Export plots as a figure, or their values as a table if they share millimetre axes.

    Args:
        output_path: The new file.
        plots: The panels, row by row.
        simulated: Whether to flag the data as simulated.
        limits: The colour limits of each plot. None follows its data.
        column_titles: Draw a grid with these columns, and one colour scale for each row.
        overwrite: Whether an existing file may be replaced.

    Raises:
        InputError: `plots` is empty, or `output_path` cannot be written.
    """
    if not plots:
        raise InputError("there is no plot to export")
    export_format = _find_format(output_path, "figure", "table")
    content: Any
    if export_format.content_type == "table":
        content = build_plot_table(plots, simulated)
        contents = ", ".join(content.names)
    else:
        if limits:
            plots = [plot.with_limits(pair) for plot, pair in zip(plots, limits, strict=True)]
        content = FigureContent(plots, simulated, column_titles)
        contents = f"a figure of {format_count(len(plots), 'panel')}"
    _write_content(export_format.load_writer(), content, output_path, overwrite)
    return JobResult(Path(output_path), export_format.content_type, contents, simulated)


def export_curve(
    output_path: str | Path, columns: Mapping[str, np.ndarray], *, simulated: bool, overwrite: bool = False
) -> JobResult:
    """Export a curve as CSV.

    Args:
        output_path: The new file, which must end in .csv.
        columns: Numeric arrays [row] by name, as from `compute_profile_curve` or `compute_region_curve`.
        simulated: Whether to flag the data as simulated.
        overwrite: Whether an existing file may be replaced.

    Raises:
        InputError: `output_path` cannot be written.
    """
    if Path(output_path).suffix.lower() != ".csv":
        raise InputError(f"cannot export a curve to {output_path}: its name must end in .csv")
    _write_content(write_columns, _add_simulated_column(columns, simulated), output_path, overwrite)
    return JobResult(Path(output_path), "table", ", ".join(columns), simulated)


def _open_source(path: str | Path, export_format: ExportFormat, stack: ExitStack) -> SourceFile:
    file = open_file(path)
    stack.callback(file.close)
    if file.kind not in export_format.source_kinds:
        hint = "invert it, or export it" if file.kind == "ring-scan" else "export it"
        raise InputError(
            f"{path} is of kind '{file.kind}', which has no {export_format.title}: "
            f"{hint} to {format_suffixes(file.kind)}"
        )
    return file


def _find_format(output_path: str | Path, *content_types: str) -> ExportFormat:
    export_format = find_export_format(output_path)
    if export_format.content_type not in content_types:
        raise InputError(f"cannot export to {output_path}: these data go to a {' or a '.join(content_types)}")
    return export_format


def _write_content(
    writer: Callable[..., None],
    content: Any,
    output_path: str | Path,
    overwrite: bool,
    progress: Progress | None = None,
    cancel: threading.Event | None = None,
    frame_rate_hz: float | None = None,
) -> None:
    path = validate_output_path(output_path, overwrite)
    with write_atomically(path, overwrite) as file:
        writer(content, ExportTarget(file, path.suffix.lower(), progress, cancel, frame_rate_hz))


def _add_simulated_column(columns: Mapping[str, np.ndarray], simulated: bool) -> dict[str, np.ndarray]:
    row_count = len(next(iter(columns.values())))
    return {**columns, **({"simulated": np.ones(row_count)} if simulated else {})}


def _format_frames(frames: range | None) -> str:
    if frames is None:
        return ""
    return f"; frame {frames[0]}" if len(frames) == 1 else f"; {format_count(len(frames), 'frame')}"
