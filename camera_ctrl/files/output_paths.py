"""Choose and validate the names of output files."""

import itertools
import re
import time
from collections.abc import Iterable
from pathlib import Path

import h5py

from camera_ctrl.files.hdf5 import open_hdf5, translate_read_errors
from camera_ctrl.files.registry import FILE_KINDS
from recon.atomic_write import validate_destination
from recon.errors import InputError


def validate_output_path(
    path: str | Path,
    overwrite: bool = False,
    *,
    kind: str | None = None,
    inputs: Iterable[str | Path | None] = (),
) -> Path:
    """Check an output path, before the work that produces its contents.

    Args:
        path: The output file.
        overwrite: Whether an existing file may be replaced.
        kind: The kind of the new file, if it is a measurement: "run", "calibration" or "ring-scan". Only a
            measurement of the same kind replaces a measurement.
        inputs: Files that the same job reads. None and names of no file are ignored.

    Returns:
        `path` as a `Path`.

    Raises:
        InputError: `path` is an input or a protected measurement, exists without `overwrite`, or is not
            writable.
    """
    path = validate_destination(path, overwrite, inputs)
    if path.exists() and h5py.is_hdf5(path):
        try:
            with open_hdf5(path) as file, translate_read_errors(path):
                existing_kind = str(file.attrs.get("kind"))
        except InputError as error:
            raise InputError(f"{path} may hold a measurement, so it is not replaced: {error}") from error
        if existing_kind != kind and existing_kind in FILE_KINDS and FILE_KINDS[existing_kind].is_measurement:
            raise InputError(
                f"{path} is a {existing_kind}, and other output never replaces a measurement. "
                "Choose another name."
            )
    return path


def next_run_path(folder: str | Path, stem: str = "run") -> Path:
    """Return an unused path such as run-2027-01-31-004.h5, numbered after those of the same day.

    Args:
        folder: The output directory.
        stem: Any text. Characters that are unsafe in a file name become hyphens.
    """
    directory = Path(folder)
    stem = re.sub(r"[^\w.-]+", "-", stem).strip("-.")[:60] or "run"
    prefix = f"{stem}-{time.strftime('%Y-%m-%d')}-"
    numbers = [path.stem.removeprefix(prefix) for path in directory.glob(f"{prefix}*.h5")]
    last_number = max((int(number) for number in numbers if number.isdecimal()), default=0)
    paths = (directory / f"{prefix}{number:03d}.h5" for number in itertools.count(last_number + 1))
    return next(path for path in paths if not path.exists())
