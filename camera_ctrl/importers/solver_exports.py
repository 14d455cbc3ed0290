"""FEKO's `.efe` and HFSS's `.fld` near fields, rewritten line by line as tables with units in the header."""

import re
from collections.abc import Iterator

from recon.errors import InputError

_FEKO_SIGNATURE = re.compile(r"^#(#\s*File\sType|No\. of \w Samples):", re.MULTILINE | re.IGNORECASE)
_FEKO_SETTING = re.compile(r"#\s*(Frequency|Coordinate\sSystem)\s*:\s*(.*\S)", re.IGNORECASE)
_FEKO_AXES = {"x": "x", "y": "y", "z": "z", "u": "x", "v": "y", "n": "z"}
_HFSS_HEADER = re.compile(
    r'^X, *Y, *Z, *(Complex )?(Vector|Scalar) data(?: "(.*)")?', re.MULTILINE | re.IGNORECASE
)
_HFSS_UNIT = re.compile(r'Unit:\s*"(\w+)"')


def translate_solver_export(head: str, lines: Iterator[str]) -> Iterator[str]:
    """Return `lines` as a plain table, with the same line numbers. Other text is returned unchanged.

    Args:
        head: The start of the file, which identifies its format.
        lines: All lines of the file.

    Raises:
        InputError: The export is not a complex field in Cartesian coordinates.
    """
    if _FEKO_SIGNATURE.search(head):
        return _translate_feko(lines)
    if _HFSS_HEADER.search(head):
        # The rows are in metres, unless the first line states a unit.
        return _translate_hfss(lines, unit[1] if (unit := _HFSS_UNIT.search(head)) else "m")
    return lines


def _translate_feko(lines: Iterator[str]) -> Iterator[str]:
    """Each block of rows follows its own settings. Its frequency becomes the first column."""
    frequency = "missing-frequency"
    for line in lines:
        if setting := _FEKO_SETTING.match(line):
            if setting[1].lower() == "frequency":
                frequency = setting[2]
            elif setting[2].lower() != "cartesian":
                raise InputError(f"its coordinate system is {setting[2]}: export a Cartesian plane")
        if re.match(r'#\s*"', line):
            names = [name.replace(" ", "_") for name in re.findall(r'"(.*?)"', line.lower())]
            columns = (f"{_FEKO_AXES[name]}_m" if name in _FEKO_AXES else f"{name}[V/m]" for name in names)
            yield f"# frequency_hz {' '.join(columns)}"
        else:
            yield "" if not line.strip() or line.startswith(("#", "**")) else f"{frequency} {line}"


def _translate_hfss(lines: Iterator[str], unit: str) -> Iterator[str]:
    for line in lines:
        if not (header := _HFSS_HEADER.match(line)):
            yield line
        elif not header[1]:
            raise InputError(
                f"it holds real {header[2].lower()} data, with no phase: export the complex field"
            )
        else:
            letter = "H" if "hx" in (header[3] or "").lower() else "E"
            fields = [letter + axis for axis in "xyz"] if header[2].lower() == "vector" else ["scattered"]
            parts = (f"{field}_{part}[V/m]" for field in fields for part in ("re", "im"))
            yield f"x_{unit} y_{unit} z_{unit} {' '.join(parts)}"
