"""Recording of frames to a run file: a burst, a time series or a rotation scan."""

import math
import threading
import time
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from camera_ctrl.acquisition.limits import validate_count, validate_duration
from camera_ctrl.files.run_writer import RunWriter
from camera_ctrl.frame import Event, Frame
from drivers import Interrupted, interruptible, sleep_interruptibly
from drivers.cancellation import CANCEL_POLL_INTERVAL_S, raise_if_cancelled
from recon.errors import InputError
from recon.progress import Progress

MAX_FRAMES = 10_000_000
MAX_VIEWS = 3600
MAX_WAIT_S = 7 * 86400


class FrameSource(Protocol):
    """The part of `Camera` that a recording uses."""

    paused: bool
    listeners: list[Callable[[Event], object]]

    @property
    def angle_deg(self) -> float: ...

    @property
    def discarded(self) -> int: ...

    def frames(
        self, count: int | None, average: int | None, *, cancel: threading.Event | None
    ) -> Generator[Frame]: ...

    def turn_to(self, angle_deg: float, *, cancel: threading.Event | None) -> None: ...

    def emit_event(self, event: Event) -> None: ...


@dataclass(frozen=True)
class RecordingConfig:
    """`frames` at each of `views` angles, starting `interval_s` apart. With `frames` None, until stopped."""

    frames: int | None = 1
    average: int = 1
    views: int | None = None
    interval_s: float = 0.0
    settle_s: float = 0.0

    def __post_init__(self) -> None:
        validate_count("frames", self.frames, MAX_FRAMES)
        validate_count("views", self.views, MAX_VIEWS)
        validate_duration("interval_s", self.interval_s, MAX_WAIT_S)
        validate_duration("settle_s", self.settle_s, MAX_WAIT_S)
        if self.views and self.frames is None:
            raise InputError(f"views = {self.views} needs a number of frames for each view")

    @property
    def total_frame_count(self) -> int:
        """0 if the recording is open-ended."""
        return (self.frames or 0) * (self.views or 1)


@dataclass(frozen=True)
class Recording:
    """The result of a recording, whose `status` is "finished" or "aborted"."""

    path: Path
    frames: int
    discarded: int
    status: str


@dataclass
class Recorder:
    """Writes each frame while the instruments scan the next. If the disk is slower, acquisition waits."""

    source: FrameSource
    writer: RunWriter
    config: RecordingConfig
    cancel: threading.Event
    progress: Progress | None
    on_frame: Callable[[Frame], object] | None

    def record_run(self) -> Recording:
        """Record until the run is complete or cancelled, and close the writer on every exit path."""
        source, writer = self.source, self.writer
        initial_discarded_count = source.discarded
        status = "finished"
        with writer, interruptible(self.cancel):
            source.listeners.append(writer.log_event)
            try:
                self._report_progress()
                self._record_views(self.config.views) if self.config.views else self._record_series()
            except Interrupted:
                # Stopping is the normal end of an open-ended run.
                status = "finished" if writer.frame_count >= self.config.total_frame_count else "aborted"
            finally:
                source.listeners.remove(writer.log_event)
            writer.close(status)
        return Recording(writer.path, writer.frame_count, source.discarded - initial_discarded_count, status)

    def _record_views(self, view_count: int) -> None:
        for view_index in range(view_count):
            self._wait_until_due()
            angle_deg = 360 * view_index / view_count
            if angle_deg != self.source.angle_deg:
                self.source.turn_to(angle_deg, cancel=self.cancel)
                sleep_interruptibly(self.config.settle_s)
            self._record_series()
        # Rotate backwards, so that cables unwind and the next run starts from the same view.
        if self.source.angle_deg:
            self.source.turn_to(0, cancel=self.cancel)

    def _record_series(self) -> None:
        config = self.config
        remaining_count = config.frames or MAX_FRAMES
        due_time = time.monotonic()
        while remaining_count:
            self._wait_until_due(due_time)
            # Frames lie on a fixed grid. A pause or a gap shifts the grid, so that no frames are bunched.
            due_time = max(due_time + config.interval_s, time.monotonic() + 0.9 * config.interval_s)
            count = 1 if config.interval_s else remaining_count
            with closing(self.source.frames(count, config.average, cancel=self.cancel)) as frames:
                for frame in frames:
                    self.writer.append(frame)
                    remaining_count -= 1
                    if self.on_frame:
                        self.on_frame(frame)
                    self._report_progress()
                    if self.source.paused:
                        break

    def _wait_until_due(self, due_time: float = -math.inf) -> None:
        """Wait with RF off for `due_time` on the monotonic clock, and for the end of any pause."""
        while self.source.paused or time.monotonic() < due_time:
            if self.source.paused:
                self.source.emit_event(Event(time.time(), "paused"))
                while self.source.paused:
                    sleep_interruptibly(CANCEL_POLL_INTERVAL_S)
                self.source.emit_event(Event(time.time(), "resumed"))
            sleep_interruptibly(min(due_time - time.monotonic(), CANCEL_POLL_INTERVAL_S))
        raise_if_cancelled()

    def _report_progress(self) -> None:
        if self.progress:
            self.progress(self.writer.frame_count, self.config.total_frame_count)
