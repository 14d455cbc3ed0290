"""What a writer needs besides its content."""

import threading
from dataclasses import dataclass
from typing import BinaryIO

from recon.progress import Progress


@dataclass(frozen=True)
class ExportTarget:
    """An open output file, which the writer must not close.

    Attributes:
        suffix: The last suffix of the output's name, in lower case.
        frame_rate_hz: The playback rate of a movie.
    """

    file: BinaryIO
    suffix: str
    progress: Progress | None = None
    cancel: threading.Event | None = None
    frame_rate_hz: float | None = None
