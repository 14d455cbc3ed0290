"""The records of a delimited text file, with their line numbers."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from camera_ctrl.importers.solver_exports import translate_solver_export
from recon.errors import InputError

SEPARATORS = "\t;,| "
MAX_TITLE_RECORDS = 200
# A spreadsheet's #N/A or #VALUE! is a value, not a comment.
COMMENT = re.compile(r"\s*(%|#(?![A-Z]{3}|N/A))")
_WORD = re.compile(r"\w")


class Record(NamedTuple):
    """`line` is the number of the record's last line, from 1. `cells` has no trailing empty cell."""

    line: int
    cells: list[str]


def read_head(path: Path, separator: str) -> list[Record]:
    """Return the first records, comments included, tolerating the stray quotes that titles may have."""
    records: list[Record] = []
    with suppress(csv.Error):
        records.extend(islice(_iterate_records(path, separator, 0, is_strict=False), MAX_TITLE_RECORDS))
    return records


def iterate_data(path: Path, separator: str, skipped_lines: int) -> Iterator[Record]:
    """Yield the records that are neither empty nor comments.

    Args:
        path: A UTF-8 text file.
        separator: One of `SEPARATORS`. A space stands for any white space.
        skipped_lines: The number of lines before the data.

    Raises:
        InputError: A quote is unbalanced.
    """
    last_line = skipped_lines
    try:
        for record in _iterate_records(path, separator, skipped_lines, is_strict=True):
            last_line = record.line
            if not COMMENT.match(record.cells[0]):
                yield record
    except csv.Error as error:
        raise InputError(f"the record after line {last_line} has invalid quoting ({error})") from error


def normalise_number(cell: str) -> str:
    """Replace a decimal comma and a typographic minus sign."""
    return cell.replace(",", ".").replace("−", "-")


def create_number_error(cell: str, line: int) -> InputError:
    """Return the error for a `cell` that is not a number."""
    return InputError(f"line {line}: {cell.strip()[:40]!r} is not a number")


def _iterate_records(path: Path, separator: str, skipped_lines: int, is_strict: bool) -> Iterator[Record]:
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        head = list(islice(file, MAX_TITLE_RECORDS))
        lines = islice(translate_solver_export("\n".join(head), chain(head, file)), skipped_lines, None)
        rows: Iterator[tuple[int, list[str]]]
        if separator == " ":
            rows = enumerate(map(str.split, lines), 1)
        else:
            reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=is_strict)
            rows = ((reader.line_num, cells) for cells in reader)
        for line, cells in rows:
            if any(map(_WORD.search, cells)):
                while not cells[-1].strip():
                    cells.pop()
                yield Record(skipped_lines + line, cells)
