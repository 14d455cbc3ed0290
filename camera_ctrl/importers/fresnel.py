"""The Institut Fresnel's 2D measurements of 2001 and 2005, in TM polarisation.

Each row holds the transmitter's number, the receiver's, the frequency in GHz, and the real and imaginary
parts of the total and of the incident field.
"""

import math
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from recon.errors import InputError
from recon.media import Medium
from recon.ring.scan import MAX_FREQUENCIES, Ring, Scan, compute_line_source_field, create_circle_points

MAX_BYTES = 32 << 20
COLUMNS = 7
# TE or TM as a word, or at the end of a target's name, as in "FoamDielIntTE" and "rectte_8f".
_POLARISATION = re.compile(
    r"(?:(?<=[a-z])(?=T[EM])|(?i:(?<![a-z])|(?<=diel|rect)|(?<=int|ext|rod|cyl)))((?i:t[em]))(?![a-z]|[A-Z]{2})"
)
_ROW = re.compile(r"[-+]?\d[-+\d.,;eE\s]*")


@dataclass(frozen=True)
class Campaign:
    year: int
    transmitter_radius_m: float
    receiver_radius_m: float
    receiver_count: int
    transmitter_counts: tuple[int, ...]

    def list_receivers(self, transmitter: int, transmitter_count: int) -> list[int]:
        """Return the numbers, from 1, of the receivers at 60 to 300 degrees from `transmitter`."""
        count = self.receiver_count
        first = (transmitter - 1) * count // transmitter_count + count // 6
        return [(first + step) % count + 1 for step in range(2 * count // 3 + 1)]


CAMPAIGNS = (Campaign(2001, 0.72, 0.76, 72, (36,)), Campaign(2005, 1.67, 1.67, 360, (8, 18)))


def read_fresnel(path: Path) -> Scan:
    """Read a scan, scaled at each frequency so that the opposite receiver measures a unit line source.

    Raises:
        InputError: The file is invalid, truncated, larger than `MAX_BYTES`, or in TE polarisation.
    """
    if path.stat().st_size > MAX_BYTES:
        raise InputError(
            f"{path} is larger than {MAX_BYTES >> 20} MiB, the limit of an Institut Fresnel file"
        )
    text = path.read_text("utf-8-sig", errors="replace")
    lines, rows = _parse_rows(path, text)
    _validate_polarisation(path, "\n".join(text.splitlines()[: lines[0] - 1]))
    campaign = CAMPAIGNS[int(rows[:, 1].max() > CAMPAIGNS[0].receiver_count)]
    transmitter_count = _count_transmitters(rows, campaign)
    frequencies, frequency = np.unique(rows[:, 2], return_inverse=True)
    _validate_completeness(path, lines, rows, campaign, transmitter_count, frequencies)
    ring = Ring(
        create_circle_points(transmitter_count, campaign.transmitter_radius_m),
        create_circle_points(campaign.receiver_count, campaign.receiver_radius_m),
        tuple((frequencies * 1e9).tolist()),
        Medium(1.0, 0.0),
    )
    fields = np.full((*ring.shape, 2), np.nan, complex)
    fields[frequency, rows[:, 0].astype(int) - 1, rows[:, 1].astype(int) - 1] = (
        rows[:, 3::2] + 1j * rows[:, 4::2]
    )
    total, incident = np.moveaxis(fields, -1, 0)

    count, indices = campaign.receiver_count, np.arange(transmitter_count)
    measured = incident[:, indices, (indices * count // transmitter_count + count // 2) % count].mean(1)
    if not measured.all():
        raise InputError(
            f"{path} has no incident field at {frequencies[measured == 0][0]:g} GHz to calibrate with"
        )
    distance_m = np.array(campaign.transmitter_radius_m + campaign.receiver_radius_m)
    modelled = np.array(
        [compute_line_source_field(wavenumber, distance_m) for wavenumber in ring.wavenumbers]
    )
    return Scan(ring, (total - incident) * (modelled / measured)[:, None, None])


def _validate_polarisation(path: Path, header: str) -> None:
    """Reject TE data. The rows do not show the polarisation; only the header or the file's name does."""
    for source, text in (("header", header), ("name", path.stem)):
        if polarisations := {match.upper() for match in _POLARISATION.findall(text)}:
            if polarisations == {"TE"}:
                raise InputError(
                    f"the {source} of {path} states TE polarisation, with the magnetic field along the axis. "
                    "The inversion models only TM: use the TM scan of this target"
                )
            if polarisations == {"TM"}:
                return


def _parse_rows(path: Path, text: str) -> tuple[list[int], np.ndarray]:
    """Return the line numbers and values of the rows. Whatever precedes the first row is the header."""
    lines: list[int] = []
    rows: list[list[float]] = []
    widths: list[int] = []
    for number, line in enumerate(text.splitlines(), 1):
        # A comma separates columns only where nothing else does; otherwise it is a decimal mark.
        line = line.replace('"', "").strip(" \t;,\x1a")
        cells = re.split(r"[\s;]+", re.sub(r",\s", " ", line) if "." in line else line.replace(",", "."))
        cells = line.split(",") if len(cells) == 1 else cells
        if (
            not line
            or line.startswith("#")
            or not (rows or (len(cells) >= COLUMNS - 1 and _ROW.fullmatch(line)))
        ):
            continue
        try:
            row = [float(cell) for cell in cells]
        except ValueError:
            row = []
        if len(row) != COLUMNS or not all(map(math.isfinite, row)):
            raise InputError(
                f"{path}, line {number}: {line[:80]!r} is not {COLUMNS} numbers. Is the file truncated?"
            )
        lines.append(number)
        rows.append(row)
        widths.append(len(cells[-1].lstrip("+-")))
    if not rows:
        raise InputError(
            f"{path} is not a scan: give a file from `mwcam tomo simulate`, an Institut Fresnel file "
            f"(UTF-8 text in {COLUMNS} columns), a MAT or NPZ file, or a .toml file of two Touchstone scans"
        )
    # The institute writes numbers of one width, so a shorter last one was truncated.
    if len(rows) > 1 and len(set(widths[:-1])) == 1 and widths[-1] < widths[0]:
        raise InputError(f"{path}, line {lines[-1]}: the last number is incomplete. Is the file truncated?")
    return lines, np.array(rows)


def _count_transmitters(rows: np.ndarray, campaign: Campaign) -> int:
    """Infer the count from the second transmitter's angle, which also holds in a truncated file."""
    second = set(rows[rows[:, 0] == 2, 1].astype(int).tolist())
    return min(
        campaign.transmitter_counts, key=lambda count: len(second ^ set(campaign.list_receivers(2, count)))
    )


def _validate_completeness(
    path: Path,
    lines: list[int],
    rows: np.ndarray,
    campaign: Campaign,
    transmitter_count: int,
    frequencies: np.ndarray,
) -> None:
    if len(frequencies) > MAX_FREQUENCIES or not 0 < frequencies[0] <= frequencies[-1] < 1000:
        raise InputError(f"{path}: the third column must hold at most {MAX_FREQUENCIES} frequencies, in GHz")
    missing = dict.fromkeys(
        (transmitter, receiver, frequency)
        for transmitter in range(1, transmitter_count + 1)
        for receiver in campaign.list_receivers(transmitter, transmitter_count)
        for frequency in frequencies.tolist()
    )
    describe_reading = "transmitter {:g}, receiver {:g} at {:g} GHz".format
    for line, key in zip(lines, map(tuple, rows[:, :3].tolist()), strict=True):
        if key not in missing:
            raise InputError(
                f"{path}, line {line}: {describe_reading(*key)} is repeated, "
                f"or not in the {campaign.year} geometry"
            )
        del missing[key]
    if missing:
        raise InputError(
            f"{path} ends at line {lines[-1]} with {len(missing):,} readings missing, the first being "
            f"{describe_reading(*next(iter(missing)))}. Is the file truncated?"
        )
