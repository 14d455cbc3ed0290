"""Ring scans in other programs' formats, selected by the file's suffix."""

import re
from pathlib import Path
from typing import NamedTuple

import h5py

from recon.errors import InputError
from recon.ring.scan import Scan

_ARRAY_SUFFIXES = (".mat", ".npz")
RING_SCAN_SUFFIXES = (".toml", *_ARRAY_SUFFIXES, ".exp", ".txt")


class ImportedScan(NamedTuple):
    scan: Scan
    simulated: bool = False


def is_imported_scan(path: Path) -> bool:
    """Return whether the existing file `path` is not one of mwcam's own. A MAT 7.3 file is HDF5 too."""
    return path.suffix.lower() in _ARRAY_SUFFIXES or not h5py.is_hdf5(path)


def import_ring_scan(path: Path) -> ImportedScan:
    """Read a MAT or NPZ scan, the TOML file of two Touchstone scans, or else an Institut Fresnel file.

    Raises:
        InputError: The file is unreadable or invalid.
    """
    suffix = path.suffix.lower()
    if suffix in _ARRAY_SUFFIXES:
        from camera_ctrl.importers.ring_arrays import read_ring_arrays

        return ImportedScan(*read_ring_arrays(path))
    if suffix == ".toml":
        from camera_ctrl.importers.ring_description import read_touchstone

        return ImportedScan(read_touchstone(path))
    if re.fullmatch(r"\.(s\d+p|ts)", suffix):
        raise InputError(
            f"{path} is one Touchstone scan. Give a .toml file that sets object and empty (two such scans), "
            "permittivity and conductivity (the background's), and antennas_mm = [[x, y], ...] in port order"
        )
    from camera_ctrl.importers.fresnel import read_fresnel

    return ImportedScan(read_fresnel(path))


def list_input_files(path: str | Path) -> list[Path]:
    """Return `path` and, if it is a ring's TOML file, the Touchstone files that it names.

    Raises:
        InputError: The TOML file is unreadable or invalid.
    """
    if (path := Path(path)).suffix.lower() != ".toml":
        return [path]
    from camera_ctrl.importers.ring_description import list_touchstone_files

    return [path, *list_touchstone_files(path)]
