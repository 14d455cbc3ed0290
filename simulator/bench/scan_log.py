"""The log of the retina's scans."""

import time
from collections import deque
from dataclasses import replace

import numpy as np

from recon.errors import InputError
from simulator.bench.state import ScanRecord

_MAX_RECORDS = 20_000


class ScanLog:
    """The most recent scans, each with the field that was in the tank."""

    def __init__(self) -> None:
        self.count = 0
        self._entries: deque[tuple[ScanRecord, np.ndarray]] = deque(maxlen=_MAX_RECORDS)

    def start_record(self, field: np.ndarray, faults: tuple[str, ...]) -> None:
        """Log the start of a scan of `field`, with the names of its injected faults."""
        self._entries.append((ScanRecord(self.count, time.time(), None, faults), field))
        self.count += 1

    def end_record(self) -> None:
        """Log the end of the scan in progress, if any."""
        if self._entries and (last := self._entries[-1])[0].ended is None:
            self._entries[-1] = replace(last[0], ended=time.time()), last[1]

    def list_records(self, first_number: int) -> list[ScanRecord]:
        """Return the records numbered `first_number` and higher."""
        record_count = min(max(self.count - first_number, 0), len(self._entries))
        return [self._entries[index][0] for index in range(-record_count, 0)]

    def get_field(self, number: int) -> np.ndarray:
        """Return the field of the scan `number`, which counts from the end if negative."""
        index = number if number < 0 else number - self.count
        if not -len(self._entries) <= index < 0:
            raise InputError(
                f"the log has no scan {number}: it holds the last {len(self._entries)} of {self.count}"
            )
        return self._entries[index][1]
