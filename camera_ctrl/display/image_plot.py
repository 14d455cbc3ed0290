"""A real-valued map with its axes, unit and colour scale, as the window and exported figures draw it."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

ColourLimits = tuple[float, float]

_ROUND_NUMBERS = (1.0, 1.2, 1.5, 2.0, 2.5, 3.0, 4.0, 5.0, 6.0, 8.0, 10.0)
_MAX_SPAN_DB = 40.0
_MIN_FILL_FRACTION = 0.55


@dataclass(frozen=True)
class Quantity:
    """The title, unit and colour scale of a plotted quantity.

    Attributes:
        colour_map: The name of a Matplotlib colour map.
        limits: The colour limits. One that is None follows the data.
        signed: Limits that follow the data are symmetric about zero.
        cyclic: The values are a phase, in degrees.
    """

    title: str
    unit: str = ""
    colour_map: str = "viridis"
    limits: tuple[float | None, float | None] = (0.0, None)
    signed: bool = False
    cyclic: bool = False

    @property
    def label(self) -> str:
        return f"{self.title} ({self.unit})" if self.unit else self.title

    def compute_limits(self, values: np.ndarray) -> ColourLimits:
        """Return round colour limits for `values`, which are finite and distinct whatever those are."""
        low, high = self.limits
        if low is not None and high is not None:
            return low, high
        finite = values[np.isfinite(values)]
        minimum, maximum = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
        if self.signed:
            extent = _round_up(max(-minimum, maximum))
            extent = min(extent, 180.0) if self.cyclic else extent
            return -extent, extent
        if low is not None:
            return low, low + _round_up(maximum - low)
        step = 5.0 if self.unit == "dB" else _round_up(max((maximum - minimum) / 10, abs(maximum) * 1e-6))
        high = step * (math.floor(maximum / step) + 1) if high is None else high
        low = step * math.floor(minimum / step)
        return max(low, high - _MAX_SPAN_DB) if self.unit == "dB" else low, high

    def as_difference(self, title: str) -> Quantity:
        """Return the same unit on a diverging scale that is symmetric about zero."""
        return replace(self, title=title, colour_map="RdBu_r", limits=(None, None), signed=True)


@dataclass(frozen=True)
class Axis:
    """`count` evenly spaced pixel centres, from `first` in increments of `step`, both in `unit`."""

    name: str
    unit: str
    first: float
    step: float
    count: int

    @classmethod
    def from_centres(cls, name: str, unit: str, centres: ArrayLike) -> Axis:
        """Build an axis from ascending pixel centres."""
        values = np.asarray(centres, dtype=float)
        step = (values[-1] - values[0]) / (values.size - 1) if values.size > 1 else 1.0
        return cls(name, unit, float(values[0]), float(step), values.size)

    @classmethod
    def from_metres(cls, name: str, centres_m: ArrayLike) -> Axis:
        """Build an axis in millimetres from pixel centres in metres."""
        return cls.from_centres(name, "mm", np.asarray(centres_m) * 1e3)

    @property
    def label(self) -> str:
        return f"{self.name} ({self.unit})"

    @property
    def centres(self) -> NDArray[np.float64]:
        return self.first + self.step * np.arange(self.count, dtype=float)

    @property
    def edges(self) -> tuple[float, float]:
        """The outer edges of the first and the last pixel."""
        return self.first - self.step / 2, self.first + self.step * (self.count - 0.5)

    def find_index(self, position: float) -> int | None:
        """Return the index of the pixel that covers `position`, or None outside the axis."""
        index = math.floor((position - self.first) / self.step + 0.5)
        return index if 0 <= index < self.count else None

    def select_range(self, low: float, high: float) -> tuple[slice, Axis]:
        """Return the slice and the axis of the pixels that overlap the range from `low` to `high`."""
        start, stop = np.searchsorted(self.centres, [low - self.step / 2, high + self.step / 2]).tolist()
        return slice(start, stop), replace(self, first=self.first + start * self.step, count=stop - start)


class Marker(NamedTuple):
    """A labelled circle around a finding. `centre` is (horizontal, vertical), or (x, y, z) in a volume."""

    centre: tuple[float, ...]
    radius: float
    label: str


@dataclass(frozen=True, eq=False)
class ImagePlot:
    """A map ready to draw.

    Attributes:
        values: [row, column], with row 0 at the bottom.
        circles: The radii of guide circles about the origin.
        warning: Text that must be drawn wherever the plot is.
        subtitle: Follows the title: the position of a slice, or a summary of the values.
        markers: Findings, in the units of the axes.
    """

    values: NDArray[np.floating]
    horizontal: Axis
    vertical: Axis
    quantity: Quantity
    circles: tuple[float, ...] = ()
    warning: str = ""
    subtitle: str = ""
    markers: tuple[Marker, ...] = ()

    @property
    def title(self) -> str:
        return f"{self.quantity.title}, {self.subtitle}" if self.subtitle else self.quantity.title

    def get_value(self, horizontal: float, vertical: float) -> float | None:
        """Return the value of the pixel at a point, or None outside the plot."""
        column, row = self.horizontal.find_index(horizontal), self.vertical.find_index(vertical)
        return None if row is None or column is None else float(self.values[row, column])

    def crop_to(
        self, horizontal_range: tuple[float, float], vertical_range: tuple[float, float]
    ) -> ImagePlot:
        """Return a plot of the pixels that overlap both ranges."""
        columns, horizontal = self.horizontal.select_range(*horizontal_range)
        rows, vertical = self.vertical.select_range(*vertical_range)
        return replace(self, values=self.values[rows, columns], horizontal=horizontal, vertical=vertical)

    def with_limits(self, limits: ColourLimits | None) -> ImagePlot:
        """Return this plot with fixed colour limits, or unchanged if `limits` is None."""
        return replace(self, quantity=replace(self.quantity, limits=limits)) if limits else self

    def compute_limits(self, previous: ColourLimits | None = None) -> ColourLimits:
        """Return round colour limits for the values.

        `previous` limits are kept while they contain the data and the data fill most of them, so that noise
        does not make a live colour bar flicker.
        """
        low, high = self.quantity.compute_limits(self.values)
        if previous is None:
            return low, high
        contains_data = previous[1] >= high and (self.quantity.unit == "dB" or previous[0] <= low)
        is_filled = high - max(low, previous[0]) > _MIN_FILL_FRACTION * (previous[1] - previous[0])
        return previous if contains_data and is_filled else (low, high)


def _round_up(value: float) -> float:
    if value < 1e-30:
        return 1.0
    decade = 10.0 ** math.floor(math.log10(value))
    return decade * next((number for number in _ROUND_NUMBERS if number * decade >= value), 10.0)
