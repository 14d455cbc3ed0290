"""A database is a directory with a manifest and shards: .npz files of arrays with one row per example."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from recon.atomic_write import write_atomically
from recon.errors import InputError

type Shard = dict[str, np.ndarray]
FORMAT_VERSION = 1
MANIFEST = "database.json"


@dataclass(frozen=True)
class Manifest:
    """`settings` determine each shard's contents, and `shards` lists those of the complete database.

    The file stores the field names.
    """

    kind: str
    settings: dict[str, Any]
    shards: list[str]
    command: str = ""
    version: int = FORMAT_VERSION


def save_manifest(directory: Path, manifest: Manifest) -> None:
    """Write or replace the manifest of the database in `directory`."""
    with write_atomically(directory / MANIFEST, overwrite=True) as file:
        file.write(json.dumps(asdict(manifest), indent=1).encode())


def read_manifest(directory: Path, kind: str | None = None) -> Manifest:
    """Return the manifest of the database in `directory`.

    Raises:
        InputError: The manifest is missing, invalid or too new, or its kind is not `kind`.
    """
    try:
        manifest = Manifest(**json.loads((directory / MANIFEST).read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"{directory} is not a database written by `mwcam database`: {error}") from error
    if manifest.version > FORMAT_VERSION:
        raise InputError(f"{directory} was written by a newer mwcam: upgrade to read it")
    if kind not in (None, manifest.kind):
        raise InputError(f"{directory} is a {manifest.kind} database, and this needs a {kind} one")
    return manifest


def get_shard_path(directory: Path, name: str) -> Path:
    """Return the path of the shard `name`, which exists only once the shard is complete."""
    return directory / f"{name}.npz"


def save_shard(directory: Path, name: str, arrays: Mapping[str, Any]) -> None:
    """Write or replace the shard `name`."""
    with write_atomically(get_shard_path(directory, name), overwrite=True) as file:
        np.savez(file, **arrays)


def load_shards(directory: Path, prefix: str = "") -> Shard:
    """Return the finished shards whose names start with `prefix`, concatenated.

    Raises:
        InputError: There is none, or one is corrupt.
    """
    names = [name for name in read_manifest(directory).shards if name.startswith(prefix)]
    if finished := [name for name in names if get_shard_path(directory, name).exists()]:
        return join_shards(directory, finished)
    raise InputError(
        f"{directory} holds no finished {prefix + ' ' if prefix else ''}shards: see `mwcam database -h`"
    )


def join_shards(directory: Path, names: list[str]) -> Shard:
    """Return the arrays that all the shards `names` have, concatenated in that order.

    Raises:
        InputError: A shard is missing or corrupt.
    """
    shards = []
    for path in (get_shard_path(directory, name) for name in names):
        try:
            with np.load(path) as arrays:
                shards.append(dict(arrays))
        except (OSError, ValueError, EOFError, BadZipFile) as error:
            raise InputError(
                f"{path} is corrupt ({error}): delete it, and the same command generates it again"
            ) from error
    keys = [key for key in shards[0] if all(key in shard for shard in shards)]
    return {key: np.concatenate([shard.pop(key) for shard in shards]) for key in keys}
