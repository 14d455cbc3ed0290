"""Open HDF5 files so that a killed writer, a corrupt file or a full disk cannot hang or crash the program."""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import h5py
from h5py import h5f, h5p

from recon.errors import InputError

# About 0.25 s in total.
_READ_ATTEMPTS = 28
# Even a run without frames is longer. In SWMR mode, HDF5 loops forever on a file truncated in its first heap.
_MIN_RUN_BYTES = 16_384


def open_hdf5(path: Path) -> h5py.File:
    """Open an HDF5 file read-only, even while it is written or after its writer was killed.

    Raises:
        InputError: `path` is missing, not HDF5, corrupt, or locked by another program.
    """
    if not path.is_file():
        raise InputError(
            f"{path} is a directory, not a file" if path.is_dir() else f"there is no file {path}"
        )
    try:
        try:
            return h5py.File(path, "r")
        except OSError:
            if not h5py.is_hdf5(path):
                raise InputError(f"{path} is not an HDF5 file") from None
            if not _has_swmr_flag(path) or path.stat().st_size < _MIN_RUN_BYTES:
                raise
            return _open_swmr_reader(path)
    except OSError as error:
        raise InputError(f"cannot open {path}, which is corrupt, truncated or in use: {error}") from error


@contextmanager
def create_hdf5(path: str) -> Iterator[h5py.File]:
    """Yield a new HDF5 file at `path`, the name of a file from `write_atomically`, and close it."""
    access = _build_write_access()
    if os.path.islink(path):
        access.set_fapl_stdio()  # the default driver resolves /proc/self/fd/N, which fails for O_TMPFILE
    creation = h5p.create(h5p.FILE_CREATE)
    creation.set_obj_track_times(False)
    file = h5py.File(h5f.create(os.fsencode(path), h5f.ACC_TRUNC, creation, access))
    try:
        yield file
    except BaseException:
        with suppress(OSError, RuntimeError):  # the first error is the one to report
            file.close()
        raise
    file.close()


def open_swmr_writer(path: Path) -> h5py.File:
    """Open a file for single-writer, multiple-reader (SWMR) access.

    It takes one call, because a file whose writer is killed between an ordinary open and the switch to SWMR
    opens in neither mode.
    """
    return h5py.File(h5f.open(os.fsencode(path), h5f.ACC_RDWR | h5f.ACC_SWMR_WRITE, _build_write_access()))


@contextmanager
def translate_read_errors(path: str | Path) -> Iterator[None]:
    """Raise `InputError` if the block finds a part of the file `path` missing or unreadable."""
    try:
        yield
    except (KeyError, OSError, RuntimeError) as error:
        raise InputError(f"{path} is corrupt or incomplete: {error}") from error


def _build_write_access() -> h5p.PropFAID:
    access = h5p.create(h5p.FILE_ACCESS)
    # The oldest layout that supports SWMR.
    access.set_libver_bounds(h5f.LIBVER_V110, h5f.LIBVER_V110)
    # HDF5 segfaults if it cannot flush a dataset's buffers on closing it, as on a full disk. So it gets none.
    access.set_cache(0, 0, 0, 0.0)
    access.set_sieve_buf_size(0)
    return access


def _open_swmr_reader(path: Path) -> h5py.File:
    access = h5p.create(h5p.FILE_ACCESS)
    # A reader treats a bad checksum as a write in progress and retries with exponential backoff: on a corrupt
    # file, forever. h5py does not wrap the call that limits the retries.
    with suppress(OSError, AttributeError), h5py._objects.phil:
        library = ctypes.CDLL("hdf5" if sys.platform == "win32" else h5p.__file__)
        library.H5Pset_metadata_read_attempts(ctypes.c_int64(access.id), _READ_ATTEMPTS)
    return h5py.File(h5f.open(os.fsencode(path), h5f.ACC_RDONLY | h5f.ACC_SWMR_READ, access))


def _has_swmr_flag(path: Path) -> bool:
    """Read the superblock's SWMR flag. SWMR mode would read the missing end of any other file as zeros."""
    with path.open("rb") as file:
        superblock = file.read(12)
    return superblock[8:9] == b"\x03" and bool(superblock[11] & 0b100)
