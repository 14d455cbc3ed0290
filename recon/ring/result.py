"""The settings and the result of a ring inversion."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from recon.errors import InputError
from recon.ring.cross_section import CrossSection, Map

STARTS = ("background", "lower-bound", "backprop")
MAX_ITERATIONS = 1000
DETECTION_THRESHOLD = 0.5
"""A peak of `Tomogram.tumour` at or above this is a detection."""


class NotApplicableError(InputError):
    """A method cannot invert this scan, though another may."""


@dataclass(frozen=True)
class InversionSettings:
    """The options of an inversion. Each that is None follows from the scan."""

    iterations: int | None = None
    regularisation: float | None = None
    """A factor on the penalty's weight: larger is smoother."""
    bounds: tuple[float, float] | None = None
    """The minimum and maximum permittivity."""
    start: str | None = None
    size_m: float | None = None
    centre_m: tuple[float, float] | None = None
    pixels: int | None = None
    weights: str | Path | None = None

    def __post_init__(self) -> None:
        if self.iterations is not None and not 1 <= self.iterations <= MAX_ITERATIONS:
            raise InputError(f"iterations must be from 1 to {MAX_ITERATIONS}, got {self.iterations}")
        if self.regularisation is not None and not 0 < self.regularisation < math.inf:
            raise InputError(f"regularisation must be a positive factor, got {self.regularisation}")
        if self.bounds is not None and not 1 <= self.bounds[0] < self.bounds[1] < math.inf:
            raise InputError(f"bounds must be two ascending permittivities of at least 1, got {self.bounds}")
        if self.start not in (None, *STARTS):
            raise InputError(f"start must be one of {', '.join(STARTS)}, got {self.start!r}")


@dataclass(frozen=True, eq=False)
class Tomogram(CrossSection):
    """An image, its method and settings, and its fit to the data. Files store the field names."""

    method: str
    residuals: tuple[float, ...]
    """After each iteration: the rms of |measured - modelled| / |measured| over the frequencies in use."""
    planned: int
    """The number of iterations, unless the method converges or is stopped sooner."""
    bounds: tuple[float, float]
    frequencies_hz: tuple[float, ...]
    """Those that the image was fitted to."""
    regularisation: float = 1.0
    start: str = "background"
    reason: str = ""
    """Why this method was used, and any warning."""
    stopped: bool = False
    weights_hash: str | None = None
    source_hash: str | None = None
    """The SHA-256 of the file that defines a user's own method."""
    tumour: Map | None = None
    """The network's tumour score [y, x], from 0 to 1."""
    tumour_validated: bool = False
    """Whether the metadata of the weights shows `tumour` to be useful. Only older files have it without."""

    @property
    def residual(self) -> float:
        return self.residuals[-1]

    def append_reason(self, text: str) -> Self:
        """Return a copy whose `reason` ends with `text`."""
        return replace(self, reason=f"{self.reason} {text}".strip())
