"""The NeXus layout that all of mwcam's HDF5 files share."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

import h5py
from numpy.typing import ArrayLike

from camera_ctrl.files.hdf5 import create_hdf5
from camera_ctrl.files.output_paths import validate_output_path
from camera_ctrl.files.registry import FILE_KINDS
from recon.atomic_write import write_atomically
from recon.geometry import Geometry

_UNITS_BY_SUFFIX = {
    "_hz": "Hz",
    "_m": "m",
    "_s": "s",
    "_dbm": "dBm",
    "_db": "dB",
    "_deg": "degree",
    "_c": "degC",
    "conductivity": "S/m",
    "conductivity_uncertainty": "S/m",
    "currents": "1/m",
}


@cache
def get_software_version() -> str:
    """Return the program's name and version, such as "mwcam 0.1.0"."""
    from importlib.metadata import version  # slow to import, and only writers need it

    return f"mwcam {version('mwcam')}"


def format_iso_time(seconds: float | None = None) -> str:
    """Format a Unix time, by default the current one, as ISO 8601 with the local offset."""
    moment = datetime.now(UTC) if seconds is None else datetime.fromtimestamp(seconds, UTC)
    return moment.astimezone().isoformat(timespec="seconds")


def get_units(name: str) -> str:
    """Return the units that the end of a dataset's name implies, or "1"."""
    return next((units for suffix, units in _UNITS_BY_SUFFIX.items() if name.endswith(suffix)), "1")


@contextmanager
def create_file(path: str | Path, kind: str, overwrite: bool = False) -> Iterator[h5py.Group]:
    """Yield the /entry group of a new file, which appears at `path` once the block has succeeded.

    Args:
        path: The output file.
        kind: A key of `FILE_KINDS`.
        overwrite: Whether an existing file may be replaced.

    Raises:
        InputError: See `validate_output_path` and `write_atomically`.
    """
    validate_output_path(path, overwrite, kind=kind)
    with write_atomically(path, overwrite) as temporary, create_hdf5(temporary.name) as file:
        file.attrs.update(
            NX_class="NXroot",
            default="entry",
            kind=kind,
            format_version=FILE_KINDS[kind].format_version,
            creator=get_software_version(),
            file_time=format_iso_time(),
        )
        entry = add_group(file, "entry", "NXentry")
        entry.attrs["default"] = "data"
        yield entry


def add_group(parent: h5py.Group, name: str, nx_class: str = "NXcollection") -> h5py.Group:
    """Create and return a group of a NeXus class."""
    group = parent.create_group(name)
    group.attrs["NX_class"] = nx_class
    return group


def add_array(
    group: h5py.Group, name: str, values: ArrayLike | None = None, units: str | None = None, **options: Any
) -> h5py.Dataset:
    """Create and return a dataset. `units` default to `get_units(name)`; `options` go to `create_dataset`."""
    dataset = group.create_dataset(name, data=values, **options)
    dataset.attrs["units"] = units or get_units(name)
    return dataset


def add_series(
    group: h5py.Group, name: str, dtype: Any, shape: tuple[int, ...] = (), units: str = "1"
) -> h5py.Dataset:
    """Create and return an empty, extensible dataset [frame, *shape]. Each frame's array is one chunk."""
    chunks = (1, *shape) if shape else (256,)
    return add_array(
        group, name, None, units, dtype=dtype, shape=(0, *shape), maxshape=(None, *shape), chunks=chunks
    )


def add_data(entry: h5py.Group, axes_m: Mapping[str, ArrayLike], name: str = "data") -> h5py.Group:
    """Create and return an NXdata group with axes in metres. Add its arrays, then call `set_default_plot`."""
    data = add_group(entry, name, "NXdata")
    for axis, values in axes_m.items():
        dataset = add_array(data, axis, values, "m")
        dataset.attrs["long_name"] = f"{axis} (m)"
        dataset.make_scale(axis)
    return data


def set_default_plot(data: h5py.Group, signals: Sequence[str], axes: Sequence[str]) -> None:
    """Make viewers open on the first of `signals`. `axes` names each dimension, with "." for the frames."""
    data.attrs["signal"] = signals[0]
    data.attrs.pop("auxiliary_signals", None)
    if signals[1:]:
        data.attrs["auxiliary_signals"] = list(signals[1:])
    data.attrs["axes"] = list(axes)
    for signal in signals:
        data[signal].attrs["interpretation"] = "image"
        for dimension, axis in enumerate(axes):
            if axis != ".":
                data.attrs[f"{axis}_indices"] = dimension
                data[signal].dims[dimension].attach_scale(data[axis])


def write_record(
    parent: h5py.Group, name: str, values: Mapping[str, Any], nx_class: str = "NXcollection"
) -> h5py.Group:
    """Write a nested mapping of text, numbers and arrays as a group, and return it. None is omitted."""
    group = add_group(parent, name, nx_class)
    for key, value in values.items():
        if isinstance(value, Mapping):
            write_record(group, key, value)
        elif isinstance(value, str):
            # HDF5 text cannot hold NUL, and UTF-8 cannot hold the surrogate escapes of a file name.
            group[key] = value.replace("\0", "").encode(errors="replace").decode()
        elif value is not None:
            add_array(group, key, value)
    return group


def read_record(group: h5py.Group) -> dict[str, Any]:
    """Read a group that `write_record` wrote, as plain Python values."""
    values: dict[str, Any] = {}
    for key, item in group.items():
        if isinstance(item, h5py.Group):
            values[key] = read_record(item)
        else:
            values[key] = item.asstr()[()] if h5py.check_string_dtype(item.dtype) else item[()].tolist()
    return values


def write_geometry(parent: h5py.Group, geometry: Geometry) -> None:
    """Write `geometry` as the group "geometry" of `parent`."""
    write_record(parent, "geometry", geometry.to_dict(), "NXparameters")


def read_geometry(parent: h5py.Group) -> Geometry:
    """Read the group "geometry" of `parent`."""
    return Geometry.from_dict(read_record(parent["geometry"]))
