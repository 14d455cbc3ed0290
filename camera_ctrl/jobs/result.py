"""What a job reports when it has written its file."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class JobResult:
    """The output of a job.

    Attributes:
        kind: The kind of an HDF5 file, or the content type of an export.
        contents: What the file holds, as a phrase.
        warnings: What the user must know before relying on it.
    """

    path: Path
    kind: str
    contents: str
    simulated: bool
    warnings: tuple[str, ...] = ()

    @property
    def summary(self) -> str:
        return f"Wrote {self.path}: {self.contents}{' (SIMULATED)' * self.simulated}."

    @property
    def lines(self) -> list[str]:
        return [self.summary, *self.warnings]


def format_count(count: int, noun: str) -> str:
    """Return `count` with `noun`, in the plural unless `count` is 1."""
    return f"{count} {noun}{'s' * (count != 1)}"


def format_validity_warnings(record: Mapping[str, Any]) -> list[str]:
    """Return a warning each for rejected and for forced frames, from an image file's method record."""
    frame_count = record["frames"]
    groups = (
        (
            "No permittivity or conductivity",
            frame_count - record["quantitative_frames"],
            record.get("reason"),
        ),
        ("FORCED, and not to be trusted,", record["forced_frames"], record.get("forced_reason")),
    )
    return [
        f"{problem} in {count} of {format_count(frame_count, 'frame')}"
        + (f": {reason.rstrip('.')}." if reason else ".")
        for problem, count, reason in groups
        if count
    ]
