"""Write a time series as a TIFF stack of values, or as a movie with a fixed colour scale."""

import math
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction

import numpy as np

from camera_ctrl.display.frame_plots import FORCED_WARNING
from camera_ctrl.display.panels import FigureContent
from camera_ctrl.display.time_series import PlotSeries, read_elapsed_times_s
from camera_ctrl.export.target import ExportTarget
from recon.errors import InputError, format_missing_extra

MAX_TIFF_BYTES = 3_900_000_000  # ImageJ's format has 32-bit offsets
DEFAULT_FRAME_RATE_HZ = 10.0
MAX_FRAME_RATE_HZ = 240.0
_MOVIE_DOTS_PER_INCH = 200


def write_tiff(series: PlotSeries, target: ExportTarget) -> None:
    """Write an ImageJ hyperstack of float32 [frame, quantity, row, column], with the highest z in row 0."""
    import tifffile

    first, *others = series.templates.values()
    if any((plot.horizontal, plot.vertical) != (first.horizontal, first.vertical) for plot in others):
        raise InputError("the spectrum has its own axes, so it needs its own TIFF stack: give one --quantity")
    shape = (len(series.frames), len(series.templates), *first.values.shape)
    if (max_frames := MAX_TIFF_BYTES // (4 * math.prod(shape[1:]) + 400 * shape[1])) < shape[0]:
        raise InputError(f"a TIFF stack holds at most {max_frames} of these frames: choose some with --frame")

    forced = series.file.read_column("forced") if series.file.kind == "images" else np.zeros(len(series.file))
    metadata: dict[str, object] = {
        "axes": "TCYX",
        "mode": "grayscale",
        "unit": first.horizontal.unit,
        "Labels": [
            ", ".join(
                filter(
                    None,
                    (
                        name,
                        f"frame {index}",
                        "SIMULATED" * series.file.simulated,
                        FORCED_WARNING * int(forced[index]),
                    ),
                )
            )
            for index in series.frames
            for name in series.templates
        ],
    }
    if np.isfinite(intervals_s := np.diff(read_elapsed_times_s(series.file, series.frames))).any():
        metadata["finterval"] = float(np.nanmedian(intervals_s))
    pages = (
        plot.values[::-1].astype(np.float32)
        for plots in series.iterate_plots(target.progress, target.cancel)
        for plot in plots
    )
    tifffile.imwrite(
        target.file,
        pages,
        shape=shape,
        dtype=np.float32,
        imagej=True,
        resolution=(1 / first.horizontal.step, 1 / first.vertical.step),
        metadata=metadata,
    )


def write_movie(series: PlotSeries, target: ExportTarget) -> None:
    """Write an H.264 movie with one picture for each frame, labelled with its index and time."""
    frame_rate_hz = DEFAULT_FRAME_RATE_HZ if target.frame_rate_hz is None else target.frame_rate_hz
    if not 0.1 <= frame_rate_hz <= MAX_FRAME_RATE_HZ:
        raise InputError(f"--fps must be from 0.1 to {MAX_FRAME_RATE_HZ:g}, got {frame_rate_hz:g}")
    try:
        import av
    except ImportError as error:
        raise InputError(format_missing_extra("a movie", "movie")) from error
    from camera_ctrl.export.figures import use_figure_style

    with use_figure_style(), av.open(target.file, "w", format="mp4") as container:
        rate = Fraction(frame_rate_hz).limit_denominator(1000)
        stream = container.add_stream("libx264", rate, {"crf": "16", "preset": "veryfast"})
        stream.cctx.pix_fmt = "yuv420p"  # the one that all players decode
        for index, pixels in enumerate(_render_frames(series, target)):
            if index == 0:
                stream.cctx.height, stream.cctx.width = pixels.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgba")))
        container.mux(stream.encode())


def _render_frames(series: PlotSeries, target: ExportTarget) -> Iterator[np.ndarray]:
    """Yield RGBA [row, column, 4] of each frame. The axes and colour bars are drawn only once."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    from camera_ctrl.export import figures

    limits = series.compute_limits(target.cancel)
    templates = [
        replace(plot.with_limits(pair), warning="", subtitle="", values=np.full_like(plot.values, np.nan))
        for plot, pair in zip(series.templates.values(), limits, strict=True)
    ]
    figure = figures.draw_figure(FigureContent(templates, series.file.simulated))
    figure.set_dpi(_MOVIE_DOTS_PER_INCH)
    caption = figure.supxlabel("Frame", x=0.005, ha="left", fontsize=8)
    panels = figure.axes[: len(templates)]
    warnings = [figures.draw_warning(axes, "") for axes in panels]
    canvas = FigureCanvasAgg(figure)
    caption.set_alpha(0)
    canvas.draw()
    caption.set_alpha(1)
    background = canvas.copy_from_bbox(figure.bbox)

    times_s = read_elapsed_times_s(series.file, series.frames)
    angles_deg = series.file.read_column("angle_deg")
    has_rotation = angles_deg.any()
    for row, plots in enumerate(series.iterate_plots(target.progress, target.cancel)):
        canvas.restore_region(background)
        for axes, plot, pair, warning in zip(panels, plots, limits, warnings, strict=True):
            axes.images[0].set_data(figures.clip_infinities(plot.values, pair))
            warning.set_text(plot.warning)
            for artist in (*axes.images, *axes.patches, warning):
                axes.draw_artist(artist)
        index = series.frames[row]
        time = f", {times_s[row]:.2f} s" if np.isfinite(times_s[row]) else ""
        caption.set_text(f"Frame {index}{time}" + (f", {angles_deg[index]:g}°" if has_rotation else ""))
        figure.draw_artist(caption)
        pixels = np.asarray(canvas.buffer_rgba())
        yield pixels[: len(pixels) // 2 * 2, : pixels.shape[1] // 2 * 2]  # yuv420p needs even sides
