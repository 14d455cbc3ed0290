"""The log of the bytes sent and received."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike

log = logging.getLogger("drivers.traffic")

_MAX_LOGGED_BYTES = 2000


def log_bytes(kind: str, direction: str, data: bytes) -> None:
    """Log `data` at DEBUG level. `direction` is ">" (sent), "<" (received) or "!" (an error message)."""
    if log.isEnabledFor(logging.DEBUG):
        byte_count = 16 if data.startswith(b"#") else _MAX_LOGGED_BYTES
        suffix = f" ... {len(data)} bytes" if len(data) > byte_count else ""
        log.debug("%-9s %s %s%s", kind, direction, repr(data[:byte_count])[1:], suffix)


@contextmanager
def log_traffic(path: str | PathLike[str]) -> Iterator[None]:
    """Append all instruments' traffic to the text file `path` inside the block. Data blocks are truncated."""
    handler = logging.FileHandler(path, encoding="utf-8")
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    level = log.level
    log.addHandler(handler)
    log.setLevel(logging.DEBUG)
    try:
        yield
    finally:
        log.setLevel(level)
        log.removeHandler(handler)
        handler.close()
