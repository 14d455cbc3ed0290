"""Loading and calling a user's own reconstruction function."""

import hashlib
import importlib
import inspect
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from recon.errors import MethodError
from recon.methods.spec import TISSUE_MAPS, MethodSpec, Modality

# Batches are reconstructed on several threads, and a user's function need not be thread-safe.
_lock = threading.RLock()


def load_custom_method(name: str, modality: Modality) -> MethodSpec:
    """Load the function that `name` refers to. A file runs again whenever its content has changed.

    Args:
        name: "file.py:function" or "package.module:function".
        modality: The kind of scan that the function takes.

    Raises:
        MethodError: The module cannot be loaded, or lacks the function.
    """
    location, _, function_name = name.rpartition(":")
    if not (location and function_name.isidentifier()):
        raise MethodError(f"the method {name!r} names no function: write it as my_file.py:estimate_maps")
    if location.endswith(".py"):
        path = Path(location).expanduser().resolve()
        with _lock, _translate_errors(f"the method {name} cannot be loaded", str(path)):
            module, source_hash = _execute_file(path, path.read_bytes())
        name = f"{path.name}:{function_name}"
    else:
        with _translate_errors(f"the method {name} cannot be loaded", None):
            module, source_hash = _import_module(location)
    function = getattr(module, function_name, None)
    if not callable(function):
        raise MethodError(f"the method {name} cannot be loaded: {location} has no function {function_name}")
    return MethodSpec(name, modality, "a user's function", function, source_hash=source_hash)


def run_custom_method(spec: MethodSpec, shape: tuple[int, ...], *arguments: Any) -> tuple[np.ndarray, ...]:
    """Call a user's function and validate its result.

    Args:
        spec: The method, from `load_custom_method`.
        shape: The expected shape of each map.
        arguments: The function's arguments. Arrays are copied, so the function may modify them.

    Returns:
        Relative permittivity and conductivity in S/m, as new float32 arrays of `shape`.

    Raises:
        MethodError: The function raised, or returned anything but two finite real arrays of `shape`.
    """
    function = spec.load_implementation()
    code = getattr(inspect.unwrap(function), "__code__", None)
    copies = [value.copy() if isinstance(value, np.ndarray) else value for value in arguments]
    with _lock, _translate_errors(f"the method {spec.name} failed", code.co_filename if code else None):
        result = function(*copies)
    try:
        return _validate_maps(result, shape)
    except (TypeError, ValueError) as error:
        frames = [(code.co_filename, code.co_firstlineno, code.co_name, None)] if code else []
        definition = "".join(traceback.format_list(frames))
        raise MethodError(f"the method {spec.name} returned invalid maps:\n{definition}{error}") from None


def _validate_maps(result: Any, shape: tuple[int, ...]) -> tuple[np.ndarray, ...]:
    # A single array of two frames would unpack like a pair, so the number of its axes decides.
    is_stack = getattr(result, "ndim", None) == len(shape) + 1
    if not (is_stack or isinstance(result, tuple | list)) or len(result) != len(TISSUE_MAPS):
        raise TypeError(f"expected the pair (permittivity, conductivity), got {type(result).__name__}")
    maps = []
    for name, values in zip(TISSUE_MAPS, result, strict=True):
        array = np.asarray(values.detach().cpu() if hasattr(values, "detach") else values)
        if array.shape != shape:
            raise ValueError(f"{name} has shape {array.shape}, expected {shape}")
        if array.dtype.kind not in "iuf":
            raise TypeError(f"{name} has dtype {array.dtype}, expected real numbers")
        maps.append(array.astype(np.float32))
        if invalid_count := np.count_nonzero(~np.isfinite(maps[-1])):
            raise ValueError(f"{name} holds {invalid_count} values that are NaN or infinite")
    return tuple(maps)


@lru_cache(maxsize=16)
def _execute_file(path: Path, source: bytes) -> tuple[ModuleType, str]:
    """Run `source` itself, since cached bytecode could be older than the text that is hashed."""
    module = ModuleType(f"mwcam_method_{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # like a script, the file may import modules in its directory
    exec(compile(source, path, "exec"), vars(module))
    return module, hashlib.sha256(source).hexdigest()


@lru_cache(maxsize=16)
def _import_module(name: str) -> tuple[ModuleType, str]:
    module = importlib.import_module(name)
    filename = getattr(module, "__file__", None)
    return module, hashlib.sha256(Path(filename).read_bytes() if filename else b"").hexdigest()


@contextmanager
def _translate_errors(message: str, filename: str | None) -> Iterator[None]:
    """Turn any exception into a `MethodError` that quotes its traceback's last frames in `filename`.

    Without a `filename`, it quotes the last frames other than those of mwcam and of Python's import system.
    """
    try:
        yield
    except (Exception, SystemExit) as error:
        frames = [
            frame
            for frame in traceback.extract_tb(error.__traceback__)[1:]
            if (
                frame.filename == filename
                if filename
                else frame.filename != __file__ and "importlib" not in frame.filename
            )
        ]
        lines = traceback.format_list(frames[-3:]) + traceback.format_exception_only(error)
        raise MethodError(f"{message}:\n{''.join(lines).rstrip()}") from error
