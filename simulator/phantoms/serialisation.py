"""Phantoms as data: an NPZ archive of arrays and one JSON description. Loading one runs no code."""

import hashlib
import io
import json
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from recon.errors import InputError
from recon.media import Medium, Tissue
from simulator.phantoms.phantom import Phantom
from simulator.phantoms.shapes import Box, Cylinder, Sphere
from simulator.phantoms.voxels import PermittivityVolume, Voxels

FORMAT_VERSION = 1
DESCRIPTION_KEY = "phantom"
MAX_ARCHIVE_BYTES = 1 << 30
# These keys and the classes' field names are stored in users' files.
_CLASSES: dict[str, type] = {
    "medium": Medium,
    "tissue": Tissue,
    "sphere": Sphere,
    "cylinder": Cylinder,
    "box": Box,
    "voxels": Voxels,
    "permittivity-volume": PermittivityVolume,
}
_TYPE_KEYS = {cls: key for key, cls in _CLASSES.items()}

type Arrays = dict[str, np.ndarray]


def serialise_phantom(phantom: Phantom) -> bytes:
    """Return the phantom's name, parts and offset as the content of a compressed `.npz` file."""
    arrays: dict[str, Any] = {}
    description = {"version": FORMAT_VERSION, "name": phantom.name, **_describe_content(phantom, arrays)}
    arrays[DESCRIPTION_KEY] = np.array(json.dumps(description))
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **arrays)
    return buffer.getvalue()


def deserialise_phantom(content: bytes) -> Phantom:
    """Restore a phantom from the result of `serialise_phantom`.

    Raises:
        InputError: `content` is corrupt, or was written by a newer version.
    """
    try:
        return decode_phantom(read_archive(io.BytesIO(content)))
    except InputError as error:
        raise InputError(f"cannot read the stored phantom: {error}") from error


def compute_digest(phantom: Phantom) -> str:
    """Return the SHA-256 hash of the phantom's parts and offset, in hexadecimal."""
    arrays: Arrays = {}
    digest = hashlib.sha256(json.dumps(_describe_content(phantom, arrays), sort_keys=True).encode())
    for array in arrays.values():
        digest.update(repr(array.shape).encode() + array.tobytes())
    return digest.hexdigest()


def read_archive(file: Path | BinaryIO, max_bytes: int = MAX_ARCHIVE_BYTES) -> Arrays:
    """Load the arrays of an `.npz` file, except those of pickled objects.

    Raises:
        InputError: The file is unreadable, or its arrays exceed `max_bytes`.
    """
    try:
        with zipfile.ZipFile(file) as archive:
            if sum(member.file_size for member in archive.infolist()) <= max_bytes:
                return dict(_load_arrays(archive))
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"it is corrupt, or not an NPZ archive ({error})") from error
    raise InputError(f"its arrays exceed the limit of {max_bytes / 2**30:g} GiB")


def _load_arrays(archive: zipfile.ZipFile) -> Iterator[tuple[str, np.ndarray]]:
    for name in filter(lambda name: name.endswith(".npy"), archive.namelist()):
        try:
            with archive.open(name) as member:
                yield name.removesuffix(".npy"), np.lib.format.read_array(member)
        except ValueError as error:
            if "allow_pickle" not in str(error):
                raise


def decode_phantom(arrays: Arrays) -> Phantom:
    """Build the phantom that `serialise_phantom` stored as `arrays`.

    Raises:
        InputError: The description is invalid, or has a newer format version.
    """
    try:
        description = json.loads(arrays[DESCRIPTION_KEY].item())
        if description["version"] <= FORMAT_VERSION:
            parts, offset_m = (_decode_value(description[key], arrays) for key in ("parts", "offset_m"))
            return Phantom(description["name"], parts, offset_m)
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise InputError(f"its description is corrupt ({error!r})") from error
    raise InputError(f"it has format version {description['version']}: upgrade mwcam to read it")


def _describe_content(phantom: Phantom, arrays: Arrays) -> dict[str, Any]:
    return {
        "parts": _encode_value(phantom.parts, arrays),
        "offset_m": _encode_value(phantom.offset_m, arrays),
    }


def _encode_value(value: Any, arrays: Arrays) -> Any:
    """Convert `value` to JSON types, moving each of its arrays into `arrays`."""
    if is_dataclass(value):
        fields = {name: _encode_value(item, arrays) for name, item in vars(value).items()}
        return {"type": _TYPE_KEYS[type(value)], **fields}
    if isinstance(value, np.ndarray):
        key = f"array_{len(arrays)}"
        arrays[key] = value
        return {"array": key}
    if isinstance(value, tuple | list):
        return [_encode_value(item, arrays) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _decode_value(value: Any, arrays: Arrays) -> Any:
    if isinstance(value, list):
        return tuple(_decode_value(item, arrays) for item in value)
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return arrays[value["array"]]
    fields = {name: _decode_value(item, arrays) for name, item in value.items() if name != "type"}
    return _CLASSES[value["type"]](**fields)
