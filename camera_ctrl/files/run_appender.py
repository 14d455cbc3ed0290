"""Append frames and events to the datasets of a run."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
from h5py import h5d, h5f, h5s

from camera_ctrl.files import nexus
from camera_ctrl.files.run_layout import (
    COLUMNS,
    EVENT_DTYPE,
    RunHeader,
    create_layout,
    encode_event,
    encode_fixed_text,
)
from camera_ctrl.frame import Event, Frame
from recon.errors import InputError


class RunAppender:
    """Appends to the /entry group of a run. In SWMR mode it flushes each row before counting it."""

    def __init__(self, entry: h5py.Group, header: RunHeader) -> None:
        self._entry = entry
        self._geometry = header.geometry
        self._file_id = entry.file.id
        self._is_swmr = bool(self._file_id.get_intent() & h5f.ACC_SWMR_WRITE)
        self._scattered = entry["data/scattered"].id
        self._readings = entry["raw/readings"].id if header.calibration else None
        self._frame_counter = entry["frame_count"].id
        self.frame_count = int(entry["frame_count"][()])
        self._event_count = int(entry["event_count"][()])
        self._columns = {name: _Column(entry["frames"][name]) for name in COLUMNS}

    def append(self, frame: Frame) -> None:
        """Append one frame.

        Raises:
            InputError: Its arrays are not finite [z, x] of the run's shape, or it lacks the raw readings.
        """
        geometry, medium = self._geometry, frame.geometry.medium
        arrays = [(self._scattered, geometry.validate_field(frame.scattered))]
        if self._readings is not None:
            if frame.readings is None:
                raise InputError("frame.readings is None, and a run with a calibration stores raw readings")
            arrays.append((self._readings, geometry.validate_field(frame.readings, "the readings")))
        if any(array.ndim != 2 for _, array in arrays):
            raise InputError(f"a frame must have shape {geometry.shape}, got {frame.scattered.shape}")

        # The low-level calls take a fifth of the time of h5py's slicing.
        for dataset, array in arrays:
            dataset.set_extent((self.frame_count + 1, *geometry.shape))
            dataset.write_direct_chunk((self.frame_count, 0, 0), array.tobytes())
        values = vars(frame) | {
            "medium_permittivity": medium.permittivity,
            "medium_conductivity": medium.conductivity,
        }
        for name, column in self._columns.items():
            column.write_value(self.frame_count, values[name])
        self._commit_count(self._frame_counter, self.frame_count + 1)
        self.frame_count += 1

    def log_event(self, event: Event) -> None:
        """Append `event` to the table of events, with the number of frames written so far."""
        row = encode_event(replace(event, frame=self.frame_count))
        events = self._entry["events"]
        events.resize(self._event_count + 1, axis=0)
        events[self._event_count :] = np.array([row], EVENT_DTYPE)
        self._commit_count(self._entry["event_count"].id, self._event_count + 1)
        self._event_count += 1

    def finish_run(self, status: str = "finished", detail: str = "") -> None:
        """Record how and when the run ended, and trim all datasets to the frame count."""
        for name, text in {
            "end_time": nexus.format_iso_time(),
            "status_detail": detail,
            "status": status,
        }.items():
            self._entry[name][()] = encode_fixed_text(text)
        # Ctrl-C may have interrupted `append` anywhere, so the file's own counter decides.
        self.frame_count = int(self._entry["frame_count"][()])
        for column in self._columns.values():
            column.trim_to(self.frame_count)
        for dataset in filter(None, (self._scattered, self._readings)):
            dataset.set_extent((self.frame_count, *self._geometry.shape))

    def _commit_count(self, counter: h5d.DatasetID, count: int) -> None:
        """Update a row counter. A row is visible to readers once the counter includes it."""
        if self._is_swmr:
            h5f.flush(self._file_id)
        counter.write(h5s.ALL, h5s.ALL, np.array(count, "i8"))
        if self._is_swmr:
            counter.flush()


@contextmanager
def create_run(path: str | Path, header: RunHeader, *, overwrite: bool = False) -> Iterator[RunAppender]:
    """Yield the appender of a run that appears at `path` only once the block has succeeded.

    It suits frames that already exist elsewhere. `RunWriter` keeps every frame of a failed acquisition.

    Raises:
        InputError: See `validate_output_path` and `write_atomically`.
    """
    with nexus.create_file(path, "run", overwrite) as entry:
        create_layout(entry, header, nexus.format_iso_time())
        appender = RunAppender(entry, header)
        yield appender
        appender.finish_run()


class _Column:
    """A dataset with one value a frame. It grows by whole chunks, so most frames change no metadata."""

    def __init__(self, dataset: h5py.Dataset) -> None:
        self._dataset = dataset.id
        self._chunk = np.zeros(dataset.chunks, dataset.dtype)
        if len(dataset):
            self._chunk[:] = dataset[-len(self._chunk) :]

    def write_value(self, index: int, value: object) -> None:
        offset = index % len(self._chunk)
        if offset == 0:
            self._chunk[:] = 0
            self._dataset.set_extent((index + len(self._chunk),))
        self._chunk[offset] = value
        self._dataset.write_direct_chunk((index - offset,), self._chunk.tobytes())

    def trim_to(self, frame_count: int) -> None:
        self._dataset.set_extent((frame_count,))
