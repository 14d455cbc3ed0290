"""Draw plots as a figure at a journal's size: one column wide for one panel, and two columns for more."""

import math
import textwrap
from collections.abc import Sequence
from contextlib import AbstractContextManager

import matplotlib as mpl
import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.patches import Circle
from matplotlib.patheffects import withStroke
from matplotlib.text import Text

from camera_ctrl.display import ColourLimits, ImagePlot
from camera_ctrl.display.panels import FigureContent
from camera_ctrl.export.target import ExportTarget
from camera_ctrl.files import nexus

COLUMN_INCHES = 88 / 25.4
PAGE_INCHES = 180 / 25.4
DOTS_PER_INCH = 300
WARNING_COLOUR = "#b00020"
MARKER_COLOUR = "#ff2d95"
_CHARACTERS_PER_INCH = 16
_STYLE = {
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.linewidth": 0.6,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "text.parse_math": False,
    "text.usetex": False,
    # Text stays editable, in fonts that publishers accept.
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
}


def write_figure(content: FigureContent, target: ExportTarget) -> None:
    """Write a PNG, PDF or SVG figure."""
    metadata = {"Software" if target.suffix == ".png" else "Creator": nexus.get_software_version()}
    with use_figure_style():
        figure = draw_figure(content)
        figure.savefig(target.file, format=target.suffix[1:], dpi=DOTS_PER_INCH, metadata=metadata)


def use_figure_style() -> AbstractContextManager[None]:
    """Return a context in which figures get this module's style, whatever the user's settings are."""
    return mpl.style.context(["default", _STYLE])


def draw_figure(content: FigureContent) -> Figure:
    """Draw the panels with z up and millimetre axes. They are the first of the figure's `axes`."""
    plots, is_comparison = content.plots, bool(content.column_titles)
    count = len(plots)
    column_count = len(content.column_titles) or (3 if count % 3 == 0 or count > 4 else min(count, 2))
    row_count = math.ceil(count / column_count)
    width = COLUMN_INCHES if count == 1 else PAGE_INCHES
    # Axis labels and a colour bar take 1.25 inches: once in a comparison, and otherwise for each panel.
    panel_width = (width - 1.25) / column_count if is_comparison else width / column_count - 1.25
    aspect = max(np.ptp(plot.vertical.edges) / np.ptp(plot.horizontal.edges) for plot in plots)
    height = row_count * (panel_width * np.clip(aspect, 0.4, 1.6) + 0.65) + 0.15 * content.simulated
    layout = ConstrainedLayoutEngine(wspace=0.02 if is_comparison else 0.06, hspace=0.04, compress=True)
    figure = Figure(figsize=(width, height), layout=layout)
    grid = figure.add_gridspec(row_count, column_count)
    panels = [figure.add_subplot(grid[divmod(index, column_count)]) for index in range(count)]

    group_size = column_count if is_comparison else 1
    for start in range(0, count, group_size):
        _draw_group(panels[start : start + group_size], plots[start : start + group_size])
    for index, (axes, plot) in enumerate(zip(panels, plots, strict=True)):
        if is_comparison:
            heading = content.column_titles[index] if index < column_count else ""
            heading = textwrap.fill(heading, int(_CHARACTERS_PER_INCH * panel_width))
            title = "\n".join(filter(None, (heading, plot.subtitle)))
        else:
            title = _format_panel_title(plot, index, count)
        axes.set_title(title, loc="left")
    if content.simulated:
        figure.suptitle("SIMULATED", x=0.995, ha="right", fontsize=7, color=WARNING_COLOUR, weight="bold")
    return figure


def _format_panel_title(plot: ImagePlot, index: int, panel_count: int) -> str:
    """Return the title of panel `index`. Rows of three have no space to repeat the colour bar's label."""
    letter = f"({chr(ord('a') + index)}) " if panel_count > 1 else ""
    return letter + (plot.subtitle if plot.subtitle and panel_count not in (1, 2, 4) else plot.title)


def draw_warning(axes: Axes, warning: str) -> Text:
    """Draw `warning` at the top of a panel. Empty text draws nothing."""
    box = {"facecolor": WARNING_COLOUR, "edgecolor": "none", "pad": 1.5}
    return axes.text(
        0.5,
        0.97,
        warning,
        color="white",
        fontsize=6,
        bbox=box,
        transform=axes.transAxes,
        ha="center",
        va="top",
    )


def clip_infinities(values: np.ndarray, limits: ColourLimits) -> np.ndarray:
    """Replace infinite values, which Matplotlib would draw as missing, with the colour limits."""
    return np.nan_to_num(values, nan=np.nan, neginf=limits[0], posinf=limits[1])


def _draw_group(panels: Sequence[Axes], plots: Sequence[ImagePlot]) -> None:
    """Draw panels that share one colour bar."""
    quantity = plots[0].quantity
    low, high = limits = plots[0].compute_limits()
    for axes, plot in zip(panels, plots, strict=True):
        image = axes.imshow(
            clip_infinities(plot.values, limits),
            cmap=mpl.colormaps[quantity.colour_map].with_extremes(bad="0.8"),
            vmin=low,
            vmax=high,
            origin="lower",
            extent=(*plot.horizontal.edges, *plot.vertical.edges),
            aspect="equal",
            interpolation="nearest",
        )
        axes.set(xlabel=plot.horizontal.label, autoscale_on=False)
        if axes is panels[0] or not np.allclose(plot.vertical.edges, plots[0].vertical.edges):
            axes.set_ylabel(plot.vertical.label)
        else:
            axes.tick_params(labelleft=False)
        _draw_annotations(axes, plot)

    # A pointed end shows that values lie beyond the scale.
    tolerance = 1e-3 * (high - low)
    values = clip_infinities(np.concatenate([plot.values.ravel() for plot in plots]), limits)
    clipped_ends = bool(np.any(values < low - tolerance)) + 2 * bool(np.any(values > high + tolerance))
    extend = ("neither", "min", "max", "both")[clipped_ends]
    bar = axes.figure.colorbar(image, ax=panels, extend=extend, pad=0.03 / len(panels))
    bar.set_label(quantity.label)
    if quantity.cyclic and limits == (-180, 180):
        bar.set_ticks(np.arange(-180, 181, 90).tolist())


def _draw_annotations(axes: Axes, plot: ImagePlot) -> None:
    for radius in plot.circles:
        axes.add_patch(Circle((0, 0), radius, fill=False, edgecolor="white", linewidth=0.6, linestyle="--"))
    for (horizontal, vertical), radius, label in plot.markers:
        circle = Circle((horizontal, vertical), radius, fill=False, edgecolor=MARKER_COLOUR, linewidth=0.8)
        axes.add_patch(circle).set_path_effects([withStroke(linewidth=1.6, foreground="white")])
        box = {"facecolor": "white", "edgecolor": "none", "pad": 0.6, "alpha": 0.85}
        axes.annotate(
            label,
            (horizontal, vertical + radius),
            (0, 2),
            textcoords="offset points",
            ha="center",
            va="bottom",
            fontsize=6,
            bbox=box,
        ).set_in_layout(False)
    if plot.warning:
        draw_warning(axes, plot.warning)
