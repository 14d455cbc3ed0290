"""The quantities and units that the names of columns and variables state, as in "x (mm)" or "freq_GHz"."""

import math
import re

import numpy as np

from recon.errors import InputError

LENGTH_UNITS = {
    **dict.fromkeys(("m", "meter", "metre", "meters", "metres"), 1.0),
    **dict.fromkeys(("in", "inch"), 0.0254),
    "cm": 1e-2,
    "mm": 1e-3,
    "um": 1e-6,
    "mil": 2.54e-5,
}
FREQUENCY_UNITS = {"hz": 1.0, "khz": 1e3, "mhz": 1e6, "ghz": 1e9}
ANGLE_UNITS = {
    **dict.fromkeys(("deg", "degree", "degrees"), 1.0),
    **dict.fromkeys(("rad", "radian", "radians"), 180 / math.pi),
}
FREQUENCY_TOLERANCE = 1e-3
SPREAD_FREQUENCY_COUNT = 15
CONVENTION_NAMES = ("time_convention", "timeconvention", "convention")
# For each quantity, its names and its units as multiples of the metre, hertz or degree.
_QUANTITIES = {
    **{name: (name, LENGTH_UNITS) for name in ("x", "y", "z", "distance", "pitch")},
    "frequency": ("f|freqs?|frequency|frequencies", FREQUENCY_UNITS),
    "angle": ("(view |frame )?angles?|(turntable |rotation )+angles?|turntable|rotation", ANGLE_UNITS),
    "frame": ("(frame|view)( index| number| no| id)?", {}),
    "simulated": ("simulated", {}),
}
_FILLER_WORDS = {"position", "positions", "pos", "coordinate", "coord", "axis", "part"}
_COMPONENT = r"s\d\d|[eh][xyz]"
_PART = "real|imag|re|im|db|deg|rad|mag|abs|phase"
_COMPOUND = re.compile(rf"\b(?:({_COMPONENT})({_PART})|({_PART})({_COMPONENT})|([xyz])([cm]m))\b")


def split_words(name: str) -> list[str]:
    """Split a name into lower-case words: "EzRe [V/m]" gives "ez", "re" and "v/m"."""
    # An undecodable byte before "m" must not leave the unit metre.
    name = re.sub("[µμ\ufffd]m", "um", re.sub("[°º]", " deg ", name)).replace("_", " ")
    name = re.sub(r"(?<=[a-z])(?=(Re|Im|Real|Imag|Mag|Phase)\b)", " ", name).lower()
    name = _COMPOUND.sub(lambda match: " ".join(filter(None, match.groups())), name)
    # A row of units may repeat the unit in the name.
    words = dict.fromkeys(re.findall(r"\b[va]/m\b|[a-z0-9]+", name))
    return [word for word in words if word not in _FILLER_WORDS]


def parse_quantity(name: str) -> tuple[str, float | None] | None:
    """Return the quantity that `name` states and the factor to its base unit, which is None if unstated."""
    words = split_words(name)
    for quantity, (pattern, units) in _QUANTITIES.items():
        scale = units.get(words[-1]) if words else None
        if re.fullmatch(pattern, " ".join(words[:-1] if scale else words)):
            return quantity, scale
    return None


def convert_frequencies(values: np.ndarray, scale: float | None) -> np.ndarray:
    """Convert to Hz. Without a unit, it is the one of GHz, MHz and Hz that gives microwaves."""
    return values * (scale or (1e9 if values.max() < 300 else 1e6 if values.max() < 3e5 else 1.0))


def select_frequency(frequencies_hz: np.ndarray, requested_hz: float | None) -> float:
    """Return the one of a file's `frequencies_hz` that is `requested_hz`, or the only one.

    Raises:
        InputError: There are several, and `requested_hz` is None or is not among them.
    """
    distinct = np.unique(frequencies_hz)
    if len(distinct) == 1:
        return float(distinct[0])
    summary = f"it has {len(distinct)} frequencies, from {distinct[0] / 1e9:g} to {distinct[-1] / 1e9:g} GHz"
    if requested_hz is None:
        raise InputError(f"{summary}: select one with --frequency")
    nearest = float(distinct[abs(distinct - requested_hz).argmin()])
    if not math.isclose(nearest, requested_hz, rel_tol=FREQUENCY_TOLERANCE):
        raise InputError(
            f"{summary}, but not {requested_hz / 1e9:g} GHz: the nearest is {nearest / 1e9:g} GHz"
        )
    return nearest


def spread_frequencies(sweep_hz: np.ndarray) -> np.ndarray:
    """Return the indices of up to `SPREAD_FREQUENCY_COUNT` positive frequencies, evenly over a sweep.

    Raises:
        InputError: No frequency is positive.
    """
    if not len(indices := np.flatnonzero(sweep_hz > 0)):
        raise InputError("the sweep has no positive frequency")
    return indices[np.unique(np.linspace(0, len(indices) - 1, SPREAD_FREQUENCY_COUNT).round().astype(int))]


def is_conjugate_convention(convention: str) -> bool:
    """Return whether `convention` is exp(-iwt). The sign decides, with either i or j as the imaginary unit.

    Raises:
        InputError: `convention` is not a time convention.
    """
    compact = re.sub(r"^e(xp)?|[\s^*(){}\\]", "", convention.strip().lower().replace("−", "-"))
    if not (match := re.fullmatch(r"([+-]?)1?[ij](w|ω|omega)t", compact)):
        raise InputError(f"the time convention must be +jwt or -iwt, not {convention!r}")
    return match[1] == "-"
