"""Describe a file, for a paper's methods section or for a script."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from camera_ctrl.files.description import describe_open_file
from camera_ctrl.files.images import ImageFile
from camera_ctrl.files.registry import open_file
from camera_ctrl.files.result_file import ResultFile
from camera_ctrl.files.run_reader import Run
from camera_ctrl.files.volumes import ChangeFile, VolumeFile
from camera_ctrl.jobs.result import format_validity_warnings

UNVALIDATED_SCORE_WARNING = (
    'The array "tumour" is from weights that were not shown to beat chance. It is not a finding: it is never '
    "drawn, and is exported only with --quantity tumour."
)
# The end of a name, and its display units with their sizes in SI units. A number takes the first unit that it
# reaches. The first matching row applies.
_DISPLAY_UNITS: dict[str, dict[str, float]] = {
    "_hz": {"GHz": 1e9, "MHz": 1e6, "kHz": 1e3, "Hz": 1},
    "_m": {"mm": 1e-3},
    "_s": {"s": 1, "ms": 1e-3, "us": 1e-6},
    "_dbm": {"dBm": 1},
    "_db": {"dB": 1},
    "_deg": {"deg": 1},
    "_c": {"C": 1},
    "conductivity": {"S/m": 1},
}
_MAX_LISTED_VALUES = 8
_LABEL_WIDTH = 26


def describe(path: str | Path) -> dict[str, Any]:
    """Return the contents and provenance of any file that mwcam wrote, in SI units, as JSON values.

    Raises:
        InputError: `path` is missing, corrupt, or was not written by mwcam.
    """
    with open_file(path) as file:
        return describe_open_file(file)


def format_description(path: str | Path) -> str:
    """Return `describe(path)` as text in millimetres, GHz and degrees, below any warnings and findings."""
    with open_file(path) as file:
        banner = ["SIMULATED: not measured on a physical camera."] * file.simulated + list_file_warnings(file)
        if isinstance(file, ChangeFile):
            banner.append(f"Result: {file.read_change().summary}.")
        if isinstance(file, VolumeFile) and (summary := file.read_volume().summary):
            banner.append(f"Result: {summary}. This is not a diagnosis.")
        if isinstance(file, Run) and file.status == "recording":
            banner.append("The run is still being recorded, or its program was killed: see `mwcam recover`.")
        banner = [_format_value(line, 1) for line in banner]
        return "\n".join([*banner, *[""] * bool(banner), *_format_lines(describe_open_file(file))])


def list_file_warnings(file: Run | ResultFile, frames: slice | None = None) -> list[str]:
    """Return what a reader must know before relying on a file, or on `frames` of an image file."""
    if isinstance(file, Run):
        return []
    if isinstance(file, ImageFile):
        record = file.reconstruction if frames is None else file.summarise_validity(frames)
        return [] if file.is_difference else format_validity_warnings(record)
    warnings = [UNVALIDATED_SCORE_WARNING] * file.has_unvalidated_tumour_score
    if file.reconstruction.get("stopped"):
        warnings.append("The inversion was stopped before it converged.")
    if file.kind == "volume" and (reason := file.reconstruction.get("reason")):
        warnings.append(reason)
    return warnings


def _format_lines(record: Mapping[str, Any], indent: str = "") -> Iterator[str]:
    # Single values come first, so that none appears to belong to the group above it.
    for name, value in sorted(record.items(), key=lambda item: _is_group(item[1])):
        suffix = next((suffix for suffix in _DISPLAY_UNITS if name.endswith(suffix)), "")
        label = indent + (name.removesuffix(suffix) if "_" in suffix else name).replace("_", " ")
        if _is_group(value):
            yield from [""] * (not indent) + [label]
            yield from _format_lines(value, indent + "  ")
        elif value not in (None, ""):
            unit, unit_size = _select_unit(_DISPLAY_UNITS.get(suffix, {"": 1}), value)
            text = " x ".join(map(str, value)) if name == "shape" else _format_value(value, unit_size)
            yield f"{label:<{_LABEL_WIDTH - 1}} {text} {unit}".rstrip()


def _is_group(value: Any) -> bool:
    return isinstance(value, Mapping) and value.keys() != {"from", "to"}


def _select_unit(units: Mapping[str, float], value: Any) -> tuple[str, float]:
    fitting = [unit for unit in units.items() if isinstance(value, int | float) and abs(value) >= unit[1]]
    return (fitting or list(units.items()))[0]


def _format_value(value: Any, unit_size: float) -> str:
    if isinstance(value, Mapping):
        return f"{_format_value(value['from'], unit_size)} to {_format_value(value['to'], unit_size)}"
    if isinstance(value, list):
        texts = [
            ("({})" if isinstance(item, list) else "{}").format(_format_value(item, unit_size))
            for item in value
        ]
        return ", ".join(texts if len(texts) <= _MAX_LISTED_VALUES else [*texts[:3], "...", texts[-1]])
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return str(value) if isinstance(value, int) and unit_size == 1 else f"{value / unit_size:.6g}"
    # Notes are the user's text: indent their lines, and keep their control codes off the terminal.
    lines = (
        "".join(char if char.isprintable() else " " for char in line) for line in str(value).splitlines()
    )
    return ("\n" + " " * _LABEL_WIDTH).join(lines)
