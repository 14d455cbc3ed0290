"""The kinds of HDF5 file that mwcam writes, and the entry point that opens any of them."""

import pkgutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import h5py
import numpy as np

from camera_ctrl.files.hdf5 import open_hdf5, translate_read_errors
from recon.errors import InputError

if TYPE_CHECKING:
    from camera_ctrl.files.result_file import ResultFile
    from camera_ctrl.files.run_reader import Run


@dataclass(frozen=True)
class FileKind:
    """One value of the root attribute `kind`.

    Attributes:
        reader: "module:Class" within this package, imported on first use.
        is_measurement: The file cannot be recomputed, so only a file of the same kind may replace it.
        format_version: The version that is written, and the newest that is read.
    """

    reader: str
    is_measurement: bool = False
    format_version: int = 1


FILE_KINDS = {
    "run": FileKind("run_reader:Run", is_measurement=True),
    "calibration": FileKind("calibration:CalibrationFile", is_measurement=True),
    "ring-scan": FileKind("ring:RingScanFile", is_measurement=True),
    "images": FileKind("images:ImageFile"),
    "volume": FileKind("volumes:VolumeFile"),
    "change": FileKind("volumes:ChangeFile"),
    "tomogram": FileKind("ring:TomogramFile"),
}


def open_file(path: str | Path) -> Run | ResultFile:
    """Open any HDF5 file that mwcam wrote, read-only and without loading its arrays.

    Returns:
        The reader of the file's kind, which is a context manager.

    Raises:
        InputError: `path` is missing, corrupt, of a newer format, or was not written by mwcam.
    """
    return pkgutil.resolve_name(f"{__package__}.{FILE_KINDS[read_file_kind(path)].reader}")(path)


def read_file_kind(path: str | Path) -> str:
    """Return the kind of the file `path`, a key of `FILE_KINDS`. Raises as `open_file` does."""
    with open_validated(path) as file:
        return str(file.attrs["kind"])


def open_validated(path: str | Path, *kinds: str) -> h5py.File:
    """Open `path` with h5py, after checking its format version and that it is of one of `kinds`, if given."""
    file = open_hdf5(Path(path))
    try:
        with translate_read_errors(path):
            _validate_kind(file, path, kinds)
    except BaseException:
        file.close()
        raise
    return file


def _validate_kind(file: h5py.File, path: str | Path, kinds: Sequence[str]) -> None:
    kind, format_version = file.attrs.get("kind"), file.attrs.get("format_version")
    if not isinstance(kind, str) or not isinstance(format_version, np.integer):
        raise InputError(f"{path} was not written by mwcam. `mwcam import` makes a run from other fields.")
    if kinds and kind not in kinds:
        raise InputError(f"{path} is of kind '{kind}', and a file of kind '{' or '.join(kinds)}' is needed")
    if kind not in FILE_KINDS or format_version > FILE_KINDS[kind].format_version:
        raise InputError(
            f"{path} is of kind '{kind}', format version {format_version}. Upgrade mwcam to read it."
        )
