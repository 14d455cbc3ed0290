"""Measurements on a plot: a profile along a line, and the statistics of a region."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from camera_ctrl.display.image_plot import ImagePlot

Point = tuple[float, float]


class Profile(NamedTuple):
    distance: NDArray[np.float64]
    values: NDArray[np.float64]


class RegionStatistics(NamedTuple):
    mean: float
    standard_deviation: float
    pixel_count: int


def line_profile(picture: ImagePlot, start: Point, end: Point) -> Profile:
    """Sample a plot along a line, one pixel apart.

    Each sample is the nearest pixel, so a phase is never interpolated across its wrap.

    Args:
        picture: The plot.
        start: The first point (horizontal, vertical), in the units of the plot's axes.
        end: The last point.

    Returns:
        The distances from `start`, and the values there, which are NaN outside the plot.
    """
    length = math.dist(start, end)
    sample_count = max(2, round(length / min(picture.horizontal.step, picture.vertical.step)) + 1)
    points = np.linspace(start, end, sample_count)
    values = np.array([picture.get_value(*point) for point in points], dtype=float)
    return Profile(np.linspace(0.0, length, sample_count), values)


def region_statistics(picture: ImagePlot, centre: Point, radius: float) -> RegionStatistics:
    """Compute the statistics of the finite pixels whose centres lie in a disc.

    Args:
        picture: The plot. A phase gets its circular mean.
        centre: The disc's centre (horizontal, vertical), in the units of the plot's axes.
        radius: Its radius, in the same units.

    Returns:
        The mean and standard deviation, which are NaN for an empty region, and the number of pixels.
    """
    distances = np.hypot(
        picture.horizontal.centres - centre[0], picture.vertical.centres[:, None] - centre[1]
    )
    values = picture.values[(distances <= radius) & np.isfinite(picture.values)]
    if values.size == 0:
        return RegionStatistics(math.nan, math.nan, 0)
    if not picture.quantity.cyclic:
        return RegionStatistics(float(values.mean()), float(values.std()), values.size)
    phasors = np.exp(1j * np.radians(values))
    mean_rad = np.angle(phasors.mean())
    deviations_deg = np.angle(phasors * np.exp(-1j * mean_rad), deg=True)
    return RegionStatistics(math.degrees(mean_rad), float(np.sqrt(np.mean(deviations_deg**2))), values.size)
