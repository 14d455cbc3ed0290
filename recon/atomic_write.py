"""The one write path of all output files: a file appears under its name complete, or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from recon.errors import InputError

_PROBE_BYTES = 1 << 20


class WriteError(InputError):
    """The file system rejected a write, for example because the disk is full."""


def validate_destination(
    path: str | Path, overwrite: bool = False, inputs: Iterable[str | Path | None] = ()
) -> Path:
    """Check that an output file can be written without losing another.

    Args:
        path: The output file.
        overwrite: Whether an existing file may be replaced.
        inputs: Files that the same job reads. None and names of no file are ignored.

    Returns:
        `path` as a `Path`.

    Raises:
        InputError: `path` is an input, exists without `overwrite`, is not a regular file, or is not writable.
    """
    path = Path(path)
    if path.exists():
        if not path.is_file():
            file_type = "a directory" if path.is_dir() else "a device or pipe"
            raise InputError(f"the output {path} is {file_type}. Give the name of a file.")
        if any(source and os.path.exists(source) and path.samefile(source) for source in inputs):
            raise InputError(
                f"the output {path} is also an input. mwcam never replaces an input: choose another name."
            )
        if overwrite and not os.access(path, os.W_OK):
            raise InputError(f"cannot replace {path}: it is write-protected")
    if os.path.lexists(path) and not overwrite:
        raise InputError(f"{path} already exists, and is unchanged. Choose another name.")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no directory {path.parent}")
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"cannot write {path}: no permission to write in {path.parent}")
    return path


@contextmanager
def write_atomically(path: str | Path, overwrite: bool = False) -> Iterator[BinaryIO]:
    """Yield a new binary file that becomes `path` when the block succeeds.

    On Linux the file has no directory entry until then, so even SIGKILL leaves nothing behind. A library that
    needs a path can open the file's `name`, which need not have the suffix of `path`.

    Args:
        path: The output file.
        overwrite: Whether an existing file may be replaced.

    Raises:
        InputError: See `validate_destination`.
        WriteError: A write failed, and `path` is unchanged. If only the final rename failed, the complete
            file is kept under the name that the message gives.
    """
    path = validate_destination(path, overwrite)
    temporary_path = path.with_name(f"{path.stem[:40]}.tmp-{secrets.token_hex(4)}{path.suffix[:16]}")
    try:
        with _open_temporary(temporary_path, path) as file:
            yield file
            file.flush()
            if path.exists():
                os.fsync(file.fileno())  # or a power failure could lose both versions
    except BaseException:
        temporary_path.unlink(missing_ok=True)
        raise
    try:
        _rename(temporary_path, path, overwrite)
    except OSError as error:
        raise WriteError(
            f"cannot write {path}: {error.strerror or error}. The complete file is saved as {temporary_path}."
        ) from error


@contextmanager
def _open_temporary(temporary_path: Path, path: Path) -> Iterator[BinaryIO]:
    """Yield a file that is closed and named `temporary_path` once the block has succeeded."""
    anonymous = _open_anonymous(path.parent)
    file = anonymous or temporary_path.open("x+b")
    try:
        with suppress(OSError):  # there is no old file, or the file system has no modes
            shutil.copymode(path, file.name)
        yield file
        if anonymous:
            # The unused src_dir_fd selects linkat(), without which Python 3.12 ignores follow_symlinks.
            os.link(file.name, temporary_path, src_dir_fd=file.fileno(), follow_symlinks=True)
    except BaseException as error:
        is_unexplained = isinstance(error, Exception) and not isinstance(error, InputError)
        cause = _probe_write_error(file) if is_unexplained else None
        with suppress(OSError):
            os.ftruncate(file.fileno(), 0)  # HDF5 keeps its descriptor after a failure, and so the space
        with suppress(OSError):
            file.close()
        if cause:
            raise WriteError(f"cannot write {path}: {cause}. Nothing was saved or replaced.") from error
        raise
    file.close()


def _open_anonymous(directory: Path) -> BinaryIO | None:
    """Open a file without a name, or return None if the system or the file system has no O_TMPFILE."""
    with suppress(AttributeError, OSError):
        descriptor = os.open(directory, os.O_TMPFILE | os.O_RDWR, 0o666)
        name = f"/proc/self/fd/{descriptor}"
        if os.path.exists(name):
            return open(name, "r+b", opener=lambda *_: descriptor)
        os.close(descriptor)
    return None


def _probe_write_error(file: BinaryIO) -> str | None:
    """Return why `file` cannot grow, or None. HDF5, NumPy and FFmpeg report a full disk without its errno."""
    try:
        file.seek(0, os.SEEK_END)
        file.write(bytes(_PROBE_BYTES))
        file.flush()
    except OSError as error:
        return f"insufficient disk space, or a disk failure ({error.strerror})"
    return None


def _rename(source: Path, path: Path, overwrite: bool) -> None:
    if not overwrite:
        # Another process may have taken the name since it was validated.
        try:
            os.link(source, path)
        except OSError:  # the name is taken, or the file system has no hard links
            path.touch(exist_ok=False)
        else:
            source.unlink()
            return
    source.replace(path)
