"""Ring scans as MAT or NPZ files that hold the antennas' positions."""

import re
from itertools import permutations
from pathlib import Path

import numpy as np

from camera_ctrl.importers.array_files import Arrays, get_number, get_text, list_visible_arrays, read_arrays
from camera_ctrl.importers.quantities import (
    CONVENTION_NAMES,
    LENGTH_UNITS,
    convert_frequencies,
    is_conjugate_convention,
    parse_quantity,
    split_words,
    spread_frequencies,
)
from camera_ctrl.importers.ring_calibration import calibrate_scan
from recon.errors import InputError
from recon.media import Medium
from recon.ring.scan import MAX_FREQUENCIES, Points, Ring, Scan, as_points

_AXES = ("frequency", "source", "receiver")
_POSITION_PATTERNS = {
    "sources": "sources?|transmitters?|tx",
    "receivers": "receivers?|rx",
    "antennas": "antennas?",
}
_FIELD_NAMES = {"scattered": ("scattered",), "total": ("total", "object"), "empty": ("empty", "incident")}


def read_ring_arrays(path: Path) -> tuple[Scan, bool]:
    """Return the scan in a MAT or NPZ file, and whether the file marks it as simulated.

    Raises:
        InputError: The file is unreadable, lacks a variable, or its shapes do not match.
    """
    try:
        arrays = list_visible_arrays(read_arrays(path))
        fields = _find_fields(arrays)
        frequencies_hz = _find_frequencies(arrays)
        sources_m, receivers_m = _find_positions(arrays)
        shape = len(frequencies_hz), len(sources_m), len(receivers_m)
        indices = frequencies_hz.argsort()
        if len(indices) > MAX_FREQUENCIES:
            indices = indices[spread_frequencies(frequencies_hz[indices])]
        ring = Ring(sources_m, receivers_m, tuple(frequencies_hz[indices].tolist()), _find_medium(arrays))
        is_conjugate = is_conjugate_convention(get_text(arrays, *CONVENTION_NAMES) or "+jwt")
        for name, values in fields.items():
            values = _arrange_axes(name, values, shape, get_text(arrays, "dimensions"))[indices]
            fields[name] = values.conj() if is_conjugate else values
        if "empty" in fields:
            total = fields["total"] if "total" in fields else fields["scattered"] + fields["empty"]
            scan = calibrate_scan(ring, total, fields["empty"])
        else:
            scan = Scan(ring, fields["scattered"])
    except InputError as error:
        raise InputError(f"cannot read the ring scan {path}: {error}") from error
    return scan, bool(get_number(arrays, "simulated"))


def _find_fields(arrays: Arrays) -> Arrays:
    fields = {
        role: arrays[name]
        for role, names in _FIELD_NAMES.items()
        for name in names
        if name in arrays and arrays[name].dtype.kind == "c"
    }
    if "scattered" not in fields and len(fields) < 2:
        raise InputError("it needs a complex array named scattered, or two named total and empty")
    return fields


def _find_frequencies(arrays: Arrays) -> np.ndarray:
    candidates = [
        (parsed[1], array)
        for name, array in arrays.items()
        if (parsed := parse_quantity(name))
        and parsed[0] == "frequency"
        and array.dtype.kind in "iuf"
        and array.size
    ]
    if not candidates:
        raise InputError("it needs frequencies_hz or frequencies_ghz")
    scale, array = max(candidates, key=lambda candidate: candidate[0] is not None)
    return convert_frequencies(array.ravel().astype(float), scale)


def _find_positions(arrays: Arrays) -> tuple[Points, Points]:
    positions = {}
    for name, array in arrays.items():
        *words, unit = split_words(name) or [""]
        for role, pattern in _POSITION_PATTERNS.items():
            if unit in LENGTH_UNITS and re.fullmatch(pattern, " ".join(words)):
                if array.ndim != 2 or 2 not in array.shape or array.dtype.kind not in "iuf":
                    raise InputError(f"{name} must be real [antenna, (x, y)], not of shape {array.shape}")
                positions[role] = as_points((array if array.shape[1] == 2 else array.T) * LENGTH_UNITS[unit])
    sources_m, receivers_m = (
        positions.get(role, positions.get("antennas")) for role in ("sources", "receivers")
    )
    if not (sources_m and receivers_m):
        raise InputError("it needs positions with their unit: antennas_mm, or sources_m and receivers_m")
    return sources_m, receivers_m


def _find_medium(arrays: Arrays) -> Medium:
    permittivity, conductivity = (
        get_number(arrays, f"medium_{name}", f"background_{name}", name)
        for name in ("permittivity", "conductivity")
    )
    if permittivity is None:
        raise InputError("it needs medium_permittivity, the background's relative permittivity")
    return Medium(permittivity, conductivity or 0.0)


def _arrange_axes(
    name: str, values: np.ndarray, shape: tuple[int, ...], dimensions: str | None
) -> np.ndarray:
    """Transpose `values` to `shape`, which is that of [frequency, source, receiver]."""
    values = values[None] if values.ndim == 2 else values
    if sorted(stated := split_words(dimensions or "")) == sorted(_AXES):
        orders = [tuple(stated.index(axis) for axis in _AXES)]
    elif len(set(shape)) == 1:
        raise InputError(
            f"each axis of {name} could be the frequency: "
            f'add a variable such as dimensions = "{", ".join(_AXES)}"'
        )
    else:
        # The first match has the sources before the receivers, if their counts are equal.
        orders = list(permutations(range(3)))
    for order in orders:
        if values.ndim == 3 and (arranged := values.transpose(order)).shape == shape:
            return arranged
    raise InputError(
        f"{name} has shape {values.shape}, but the frequencies, sources and receivers number {shape}"
    )
