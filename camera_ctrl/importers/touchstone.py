"""The S-parameters of an N-port Touchstone file, version 1 or 2."""

import io
import re
import warnings
from pathlib import Path

import numpy as np

from recon.errors import InputError, format_missing_extra

MAX_BYTES = 512 << 20
# scikit-rf does not parse this block of version 2.
_INFORMATION_BLOCK = re.compile(
    r"^[ \t]*\[Begin Information\].*?^[ \t]*\[End Information\]", re.DOTALL | re.IGNORECASE | re.MULTILINE
)


def read_sweep(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Return the frequencies in Hz, and S as [frequency, receiving port, transmitting port].

    Raises:
        InputError: The file is missing, invalid, truncated, or larger than `MAX_BYTES`.
    """
    try:
        # Not skrf.Network, which first tries to unpickle the file.
        from skrf.io.touchstone import Touchstone
    except ImportError as error:
        raise InputError(format_missing_extra("Touchstone files", "touchstone")) from error
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than {MAX_BYTES >> 20} MiB: save fewer frequencies")
    text = path.read_text("utf-8-sig", errors="replace")
    text = _INFORMATION_BLOCK.sub(lambda block: "\n" * block[0].count("\n"), text, count=1)
    stream = io.StringIO(text)
    stream.name = str(path)
    try:
        with warnings.catch_warnings(action="ignore"):
            touchstone = Touchstone(stream)
            frequencies_hz, scattering = touchstone.get_sparameter_arrays()
    except (ValueError, IndexError, KeyError, TypeError) as error:
        raise InputError(
            f"{path} is not a valid Touchstone file: {_locate_error(path, text) or error}"
        ) from error
    if not len(frequencies_hz) or not np.isfinite(scattering).all():
        raise InputError(f"{path} holds no readings, or some that are not finite numbers")
    if touchstone.frequency_nb not in (None, len(frequencies_hz)):
        raise InputError(
            f"{path} states {touchstone.frequency_nb} frequencies but holds {len(frequencies_hz)}. "
            "Is it truncated?"
        )
    return frequencies_hz, scattering


def _locate_error(path: Path, text: str) -> str:
    """Describe the line at which an unreadable file goes wrong, which its parser does not report."""
    last_line = value_count = 0
    for number, line in enumerate(text.splitlines(), 1):
        cells = line.partition("!")[0].split()
        if cells and cells[0][0] not in "#[":
            try:
                value_count, last_line = value_count + len([float(cell) for cell in cells]), number
            except ValueError:
                return f"line {number}, {line.strip()[:60]!r}, is not a row of numbers"
    ports = re.fullmatch(r"\.s(\d+)p", path.suffix.lower())
    if ports and value_count % (1 + 2 * int(ports[1]) ** 2):
        return f"it ends at line {last_line}, in the middle of one frequency's readings for {ports[1]} ports"
    return ""
