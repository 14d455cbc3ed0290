"""Select and arrange the panels of a figure: those of one file, or of several on one colour scale."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from camera_ctrl.display.file_plots import FilePlots
from camera_ctrl.display.image_plot import ColourLimits, ImagePlot, Quantity
from camera_ctrl.display.volume_plots import PLANES, VolumePlot
from recon.errors import InputError

type LimitsOption = ColourLimits | Mapping[str | None, ColourLimits] | None


@dataclass(frozen=True)
class FigureContent:
    """The panels of a figure, row by row.

    Attributes:
        column_titles: If given, the figure is a comparison with these columns, and each row has one colour
            bar, with the scale of its first panel. Otherwise each panel has a letter and its own colour bar.
    """

    plots: Sequence[ImagePlot]
    simulated: bool
    column_titles: Sequence[str] = ()


def resolve_limits(limits: LimitsOption, quantities: Mapping[str, Quantity]) -> dict[str, ColourLimits]:
    """Return the user's colour limits for those of the drawn `quantities` that have any.

    Args:
        limits: By the name of a quantity; they also apply to its ground truth. A pair without a name applies
            to the first quantity, and to others of the same unit and colour map.
        quantities: The drawn quantities, by name.

    Raises:
        InputError: A name is not drawn, or a pair is not finite and ascending.
    """
    named: dict[str | None, ColourLimits]
    named = dict(limits) if isinstance(limits, Mapping) else {None: limits} if limits else {}
    for name, (low, high) in named.items():
        if name is not None and name not in quantities:
            raise InputError(
                f"--limits names {name!r}, which is not drawn: choose from {', '.join(quantities)}"
            )
        if not -math.inf < low < high < math.inf:
            raise InputError(f"--limits must be finite and ascending, got {low:g},{high:g}")
    first, resolved = next(iter(quantities.values())), {}
    for name, quantity in quantities.items():
        unnamed = (
            named.get(None)
            if (quantity.unit, quantity.colour_map) == (first.unit, first.colour_map)
            else None
        )
        if pair := named.get(name) or named.get(name.removeprefix("true_")) or unnamed:
            resolved[name] = pair
    return resolved


def select_panels(
    file: FilePlots,
    names: Sequence[str],
    limits: LimitsOption = None,
    point_mm: Sequence[float] | None = None,
) -> list[ImagePlot]:
    """Return one panel for each of the quantities `names`, or three slices through `point_mm` (x, y, z)."""
    plots = {name: file.get_plot(name) for name in names}
    resolved = resolve_limits(limits, {name: plot.quantity for name, plot in plots.items()})
    point = _select_point(list(file.plots.values()), point_mm)
    return [
        panel.with_limits(resolved.get(name))
        for name, plot in plots.items()
        for panel in _slice_plot(plot, point)
    ]


def arrange_comparison(
    files: Sequence[FilePlots],
    names: Sequence[str],
    limits: LimitsOption = None,
    point_mm: Sequence[float] | None = None,
    *,
    with_truth: bool = True,
) -> tuple[list[ImagePlot], list[str]]:
    """Arrange files in columns, then their distinct ground truths, with one colour scale for each quantity.

    Returns:
        The panels row by row, and the title of each column.

    Raises:
        InputError: A file lacks one of `names`, or the files' plots are of different types.
    """
    is_name_unique = len({file.path.name for file in files}) == len(files)
    titles = [file.path.name if is_name_unique else str(file.path) for file in files]
    columns = [[file.get_plot(name) for name in names] for file in files]
    for file, column in zip(files, columns, strict=True):
        for plot, first in zip(column, columns[0], strict=True):
            if (type(plot), plot.quantity.label, plot.quantity.colour_map) != (
                type(first),
                first.quantity.label,
                first.quantity.colour_map,
            ):
                raise InputError(
                    f"{file.path} and {files[0].path} hold different types of result, so they share no scale"
                )

    truths: dict[str, list[ImagePlot | VolumePlot]] = {}
    for file, title in zip(files, titles, strict=True):
        if with_truth and all(f"true_{name}" in file.plots for name in names):
            truth = [file.plots[f"true_{name}"] for name in names]
            if not any(_is_same_map(truth[0].values, other[0].values) for other in truths.values()):
                truths[title] = truth
    columns += truths.values()
    titles += ["Ground truth" if len(truths) == 1 else f"Truth of {title}" for title in truths]

    resolved = resolve_limits(
        limits, {name: plot.quantity for name, plot in zip(names, columns[0], strict=True)}
    )
    point = _select_point([column[0] for column in columns], point_mm)
    panels = []
    for name, plots in zip(names, zip(*columns, strict=True), strict=True):
        lows, highs = zip(*(plot.quantity.compute_limits(plot.values) for plot in plots), strict=True)
        shared = resolved.get(name) or (min(lows), max(highs))
        for row in zip(*(_slice_plot(plot, point) for plot in plots), strict=True):
            panels += [replace(panel, quantity=row[0].quantity).with_limits(shared) for panel in row]
    return panels, titles


def _is_same_map(first: np.ndarray, second: np.ndarray) -> bool:
    """Compare ground truths, whose coupling media may differ by a change in temperature."""
    return first.shape == second.shape and np.allclose(first, second, rtol=0.02)


def _select_point(
    plots: Sequence[ImagePlot | VolumePlot], point_mm: Sequence[float] | None
) -> dict[str, float]:
    volumes = [plot for plot in plots if isinstance(plot, VolumePlot)]
    if point_mm is None:
        return max(volumes, key=lambda volume: bool(volume.markers)).default_point_mm if volumes else {}
    if not volumes:
        raise InputError("--point applies only to a volume or a change")
    point = dict(zip("xyz", point_mm, strict=True))
    for name, axis in volumes[0].axes.items():
        low, high = axis.edges
        if not low <= point[name] <= high:
            raise InputError(
                f"--point has {name} = {point[name]:g} mm, outside the volume's {low:.1f} to {high:.1f} mm"
            )
    return point


def _slice_plot(plot: ImagePlot | VolumePlot, point_mm: Mapping[str, float]) -> list[ImagePlot]:
    return [plot.get_slice(*plane, point_mm) for plane in PLANES] if isinstance(plot, VolumePlot) else [plot]
