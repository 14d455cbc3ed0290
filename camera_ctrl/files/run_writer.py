"""Write a run that can be read at any time, and that survives SIGKILL at any time."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import TracebackType
from typing import Self

import h5py

from camera_ctrl.files import nexus
from camera_ctrl.files.hdf5 import open_swmr_writer
from camera_ctrl.files.output_paths import validate_output_path
from camera_ctrl.files.run_appender import RunAppender
from camera_ctrl.files.run_layout import RunHeader, create_layout
from camera_ctrl.frame import Event, Frame
from recon.atomic_write import WriteError

# HDF5 cannot close a file cleanly after a failed write, so a run stops while this much space is free.
RESERVE_BYTES = 256 * 1024
_SUPERBLOCK_BYTES = 48


class RunWriter:
    """A new run file. Once `append` has returned, the frame is readable whatever happens to this process.

    As a context manager it records how the run ended: "finished", "aborted" by Ctrl-C, or "failed".

    Args:
        path: The output file.
        header: The run's metadata.
        overwrite: Whether an existing run may be replaced. It is replaced together with the first frame, so
            a run without frames leaves it unchanged.

    Raises:
        InputError: `path` cannot be written.
    """

    def __init__(self, path: str | Path, header: RunHeader, *, overwrite: bool = False) -> None:
        self.path = validate_output_path(path, overwrite, kind="run")
        self.header = header
        self._overwrite = overwrite
        self._start_time = nexus.format_iso_time()
        self._directory = self.path.parent.resolve()
        self._frame_bytes = 16 * header.geometry.shape[0] * header.geometry.shape[1]
        self._file: h5py.File
        self._appender: RunAppender | None = None
        self._pending_events: list[Event] = []
        self._write_failed = False
        self._require_disk_space()
        if not self.path.exists():
            self._create_file()

    @property
    def frame_count(self) -> int:
        return self._appender.frame_count if self._appender else 0

    @property
    def is_created(self) -> bool:
        """False while `path` is still the file that this run is to replace."""
        return self._appender is not None

    def append(self, frame: Frame) -> None:
        """Write and flush one frame.

        Raises:
            InputError: The frame does not match the header.
            WriteError: The disk is full. Earlier frames are intact.
        """
        if self._appender is None:
            self._create_file(frame)
        else:
            with self._translate_write_errors():
                self._appender.append(frame)

    def log_event(self, event: Event) -> None:
        """Write and flush one event. Raises `WriteError` if the disk is full."""
        if self._appender is None:
            self._pending_events.append(event)
        else:
            with self._translate_write_errors():
                self._appender.log_event(event)

    def close(self, status: str = "finished", detail: str = "") -> None:
        """Record `status` and its `detail`, and close the file. Further calls do nothing."""
        if self._appender is None or not self._file:
            return
        try:
            self._appender.finish_run(status, detail)
        finally:
            self._close_after_failure() if self._write_failed else self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: type | None, error: BaseException | None, __: TracebackType | None) -> None:
        if error is None:
            self.close()
            return
        if not self.is_created:
            error.add_note(f"No frame was recorded, so {self.path} is unchanged.")
        with suppress(OSError, RuntimeError):  # the first error is the one to report
            self.close("failed" if isinstance(error, Exception) else "aborted", str(error))

    def _create_file(self, first_frame: Frame | None = None) -> None:
        with nexus.create_file(self.path, "run", self._overwrite) as entry:
            create_layout(entry, self.header, self._start_time)
            if first_frame is not None:
                appender = RunAppender(entry, self.header)
                for event in self._pending_events:
                    appender.log_event(event)
                appender.append(first_frame)
        self._file = open_swmr_writer(self.path)
        self._appender = RunAppender(self._file["entry"], self.header)

    def _close_after_failure(self) -> None:
        """Close, and restore the superblock. Closing records a length that the file never reached."""
        with ExitStack() as stack:
            stack.callback(self._file.close)
            raw = stack.enter_context(self.path.open("r+b", buffering=0))
            superblock = raw.read(_SUPERBLOCK_BYTES)
            with suppress(OSError, RuntimeError):
                self._file.close()
            raw.seek(0)
            raw.write(superblock)

    @contextmanager
    def _translate_write_errors(self) -> Iterator[None]:
        self._require_disk_space(self._file.id.get_filesize())
        try:
            yield
        except (OSError, RuntimeError) as error:
            self._write_failed = True
            cause = os.strerror(errno) if (errno := getattr(error, "errno", None)) else error
            raise self._build_write_error(f"the disk is full or disconnected ({cause})") from error

    def _require_disk_space(self, file_bytes: int = 0) -> None:
        free_bytes = shutil.disk_usage(self._directory).free
        if sys.platform != "win32":
            import resource

            limit, _ = resource.getrlimit(resource.RLIMIT_FSIZE)
            if limit != resource.RLIM_INFINITY:
                free_bytes = min(free_bytes, limit - file_bytes)
        if free_bytes < RESERVE_BYTES + 2 * self._frame_bytes:
            raise self._build_write_error(f"the disk is full ({free_bytes // 1024} KiB free)")

    def _build_write_error(self, cause: str) -> WriteError:
        intact = f" Its {self.frame_count} frames are intact." if self.frame_count else ""
        return WriteError(f"cannot write {self.path}: {cause}.{intact}")
