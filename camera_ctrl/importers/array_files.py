"""The named arrays of MAT, NPY and NPZ files. A field of a MATLAB struct is named as in "scan.field"."""

import math
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from recon.errors import InputError
from simulator.phantoms.serialisation import read_archive

ARRAY_SUFFIXES = (".mat", ".npy", ".npz")
MAX_LOADED_BYTES = 4 << 30
_MATLAB_OBJECT = "a MATLAB object; save text with single quotes"

type Arrays = dict[str, np.ndarray]


def read_arrays(path: Path) -> Arrays:
    """Load a file with one of `ARRAY_SUFFIXES`. An NPY file is memory-mapped, under the name "scattered".

    Raises:
        InputError: The file is corrupt, or its arrays exceed `MAX_LOADED_BYTES`.
    """
    suffix = path.suffix.lower()
    try:
        if suffix == ".npy":
            return {"scattered": np.lib.format.open_memmap(path, mode="r")}
        if suffix == ".npz":
            return read_archive(path, MAX_LOADED_BYTES)
        return _read_mat_73(path) if h5py.is_hdf5(path) else _read_mat(path)
    except InputError:
        raise
    except (ValueError, TypeError, LookupError, EOFError, OSError, NotImplementedError, zlib.error) as error:
        raise InputError(f"it is corrupt, or not a {suffix} file ({error})") from error


def list_visible_arrays(arrays: Arrays, variable: str = "") -> Arrays:
    """Return the arrays under lower-case names without their structs: "medium.x" is "x" and "medium_x".

    Of several with one name, the one in the struct of `variable` is returned, or else the outermost.
    """
    struct = variable.rpartition(".")[0]
    visible = {}
    for name in sorted(arrays, key=lambda name: (name.rpartition(".")[0] == struct, -name.count("."))):
        components = name.lower().split(".")
        visible[components[-1]] = visible["_".join(components[-2:])] = arrays[name]
    return visible


def get_text(arrays: Arrays, *names: str) -> str | None:
    """Return the first of the variables `names` that is present and not empty, as text."""
    for name in names:
        if name in arrays and arrays[name].size:
            items = arrays[name].ravel().tolist()
            return "".join(
                item.decode(errors="replace") if isinstance(item, bytes) else str(item) for item in items
            )
    return None


def get_number(arrays: Arrays, *names: str) -> float | None:
    """Return the first of the variables `names` that is one real number."""
    for name in names:
        if name in arrays and arrays[name].size == 1 and arrays[name].dtype.kind in "biuf":
            return float(arrays[name].item())
    return None


def _validate_size(byte_count: int) -> None:
    if byte_count > MAX_LOADED_BYTES:
        raise InputError(f"its arrays exceed the limit of {MAX_LOADED_BYTES / 2**30:g} GiB")


def _read_mat(path: Path) -> Arrays:
    from scipy.io import matlab

    def flatten(name: str, value: Any) -> Iterator[tuple[str, np.ndarray]]:
        if isinstance(value, matlab.MatlabOpaque):
            yield name, np.array(_MATLAB_OBJECT)
        elif isinstance(value, np.ndarray) and (value.dtype.names or value.dtype == object):
            for index, element in enumerate(value.ravel("F"), 1):
                element_name = f"{name}({index})" if value.size > 1 else name
                for key in value.dtype.names or ():
                    yield from flatten(f"{element_name}.{key}", element[key])
                yield from flatten(element_name, element)
        elif isinstance(value, np.ndarray):
            yield name, value

    try:
        _validate_size(path.stat().st_size)
        with suppress(TypeError):  # whosmat fails on a MATLAB object, such as a string
            _validate_size(sum(8 * math.prod(shape) for _, shape, _ in matlab.whosmat(path)))
        return dict(item for name, value in matlab.loadmat(path).items() for item in flatten(name, value))
    except matlab.MatReadError as error:
        raise ValueError(error) from error


def _read_mat_73(path: Path) -> Arrays:
    with h5py.File(path, "r") as file:
        datasets = dict(_iterate_datasets(file, ""))
        _validate_size(sum(dataset.nbytes for dataset in datasets.values()))
        return {name: _decode_dataset(dataset) for name, dataset in datasets.items()}


def _iterate_datasets(item: h5py.HLObject, name: str, depth: int = 0) -> Iterator[tuple[str, h5py.Dataset]]:
    """Version 7.3 stores a struct as a group, and a cell or struct array as references."""
    if depth > 16:
        raise ValueError(f"{name} is nested too deeply")
    if isinstance(item, h5py.Group):
        for key in item:
            if not key.startswith("#"):
                yield from _iterate_datasets(item[key], f"{name}.{key}".lstrip("."), depth + 1)
    elif h5py.check_ref_dtype(item.dtype):
        for index, reference in enumerate(np.ravel(item[()]), 1):
            element_name = f"{name}({index})" if item.size > 1 else name
            if "MATLAB_class" not in item.attrs and item.size > 1:
                struct, _, key = name.rpartition(".")
                element_name = f"{struct}({index}).{key}"
            yield from _iterate_datasets(item.file[reference], element_name, depth + 1)
    elif not item.attrs.get("MATLAB_empty"):
        yield name, item


def _decode_dataset(dataset: h5py.Dataset) -> np.ndarray:
    """Version 7.3 reverses the axes, and stores complex numbers as pairs and text as UTF-16 code units."""
    value = np.asarray(dataset[()]).T
    if "MATLAB_object_decode" in dataset.attrs:
        return np.array(_MATLAB_OBJECT)
    if dataset.attrs.get("MATLAB_class") in (b"char", "char"):
        return np.array(value.astype("<u2").tobytes().decode("utf-16-le", errors="replace"))
    return value["real"] + 1j * value["imag"] if value.dtype.names == ("real", "imag") else value
