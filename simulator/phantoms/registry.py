"""Built-in phantoms, and the loading of a phantom by name or path."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from recon.errors import InputError
from simulator.phantoms.breasts import generate_breast
from simulator.phantoms.objects import generate_conductor, generate_objects
from simulator.phantoms.phantom import Part, Phantom
from simulator.phantoms.shapes import Box, Sphere
from simulator.phantoms.volume_files import VOLUME_SUFFIXES, read_volume
from simulator.phantoms.voxels import FAT, TISSUES

_SKIN, _FAT, _GLAND, _TUMOUR = TISSUES
_ORIGIN = (0.0, 0.0, 0.0)

GENERATORS: dict[str, Callable[[np.random.Generator], tuple[Part, ...]]] = {
    "cavity": lambda rng: generate_breast(rng, "cavity"),
    "anatomy": lambda rng: generate_breast(rng, "anatomy"),
    "printed": lambda rng: generate_breast(rng, "printed"),
    "objects": generate_objects,
    "conductor": generate_conductor,
}

_BUILT_IN: dict[str, Callable[[], tuple[Part, ...]]] = {
    "demo": lambda: generate_breast(np.random.default_rng(28), "cavity", [(FAT, 16)]),
    "empty": lambda: (),
    "layered-sphere": lambda: (
        Sphere(_SKIN, _ORIGIN, 0.05),
        Sphere(_FAT, _ORIGIN, 0.048),
        Sphere(_GLAND, _ORIGIN, 0.025),
    ),
    "fat-ball": lambda: (Sphere(_FAT, (-0.02, 0.01, -0.012), 0.02),),
    "tumour": lambda: (Sphere(_TUMOUR, (0.025, -0.01, 0.015), 0.01),),
    "letter-f": lambda: (
        Box(_FAT, (-0.01, 0, 0.01), (0.016, 0.012, 0.09)),
        Box(_FAT, (0.012, 0, 0.047), (0.06, 0.012, 0.016)),
        Box(_FAT, (0.004, 0, 0.012), (0.044, 0.012, 0.016)),
    ),
}

PHANTOMS = (*_BUILT_IN, "cavity-1", "anatomy-1", "printed-1")
"""Built-in names. A generator's name takes any seed, as in "anatomy-42"; training uses none of them."""


PHANTOM_SUFFIXES = (".toml", *VOLUME_SUFFIXES)
_MAX_BASE_DEPTH = 8


def load_phantom(source: str | Path) -> Phantom:
    """Load a phantom.

    Args:
        source: One of `PHANTOMS`, or the path of a file with one of `PHANTOM_SUFFIXES`.

    Raises:
        InputError: The name is unknown, or the file is unreadable or invalid.
    """
    return _load_source(str(source), Path(), depth=0)


def _load_source(source: str, directory: Path, depth: int) -> Phantom:
    """Load a name, or a path relative to `directory`. `depth` counts the TOML files that led to it."""
    name = source.lower()
    if name in _BUILT_IN:
        return Phantom(name, _BUILT_IN[name]())
    if seeded := re.fullmatch(rf"({'|'.join(GENERATORS)})-(\d{{1,9}})", name):
        rng = np.random.default_rng([int(seeded[2]), *seeded[1].encode()])
        return Phantom(name, GENERATORS[seeded[1]](rng))
    if name.endswith(VOLUME_SUFFIXES):
        return read_volume(directory / source)
    if name.endswith(".toml"):
        from simulator.phantoms.toml_file import read_toml_phantom

        if depth == _MAX_BASE_DEPTH:
            raise InputError(f"base = {source!r} is circular, or more than {_MAX_BASE_DEPTH} files deep")
        return read_toml_phantom(directory / source, partial(_load_source, depth=depth + 1))
    raise InputError(
        f"there is no phantom {source!r}: give one of {', '.join(PHANTOMS)}, "
        f"or a file that ends in {', '.join(PHANTOM_SUFFIXES)}"
    )
