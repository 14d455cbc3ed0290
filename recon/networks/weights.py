"""Weights files: safetensors, with metadata on the network, its valid range, its training and its scores."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from recon.errors import InputError

FORMAT_VERSION = 1
MAX_FILE_BYTES = 1 << 30
MIN_TUMOUR_SENSITIVITY = 0.5
MAX_FALSE_POSITIVE_RATE = 0.2
_BUNDLED_DIRECTORY = Path(__file__).parents[1] / "weights"


def shipped(method: str) -> Path:
    """Return the path of the bundled weights of `method`."""
    return _BUNDLED_DIRECTORY / f"{method}.safetensors"


@dataclass(frozen=True)
class Weights:
    """A weights file's path, metadata and SHA-256.

    `card` always has "method", "network" (the constructor's arguments) and "commands". It may have
    "validation" ("error", "baseline_error") and "tumour_test" ("sensitivity", "false_positives" per image).
    """

    path: Path
    card: dict[str, Any] = field(compare=False)
    hash: str

    @property
    def method(self) -> str:
        """The name of the reconstruction method."""
        return str(self.card["method"])

    @property
    def has_useful_tumour_score(self) -> bool:
        """Whether the metadata shows that the tumour score finds tumours in phantoms not trained on."""
        scores = self.card.get("tumour_test")
        return (
            scores is not None
            and scores["sensitivity"] >= MIN_TUMOUR_SENSITIVITY
            and scores["false_positives"] <= MAX_FALSE_POSITIVE_RATE
        )

    def find_validation_failure(self) -> str | None:
        """Return a message if the recorded validation error does not beat the no-measurement baseline."""
        scores = self.card.get("validation")
        if scores is None or scores["error"] < scores["baseline_error"]:
            return None
        return (
            f"{self.path.name} has a validation error of {scores['error']:.3f}, and the baseline that uses "
            f"no measurement has {scores['baseline_error']:.3f}: train it for longer, or on more phantoms"
        )


def read_weights(path: str | Path) -> Weights:
    """Read the metadata of the weights file at `path`, without importing torch.

    Raises:
        InputError: The file is unreadable, over MAX_FILE_BYTES, or not from `mwcam train`.
    """
    path = Path(path)
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ValueError(f"it is larger than {MAX_FILE_BYTES >> 20} MiB")
        with safe_open(path, "numpy") as file:
            metadata = json.loads((file.metadata() or {})["mwcam"])
    except KeyError as error:
        raise InputError(f"{path} holds weights that `mwcam train` did not write") from error
    except (OSError, ValueError, SafetensorError) as error:
        raise InputError(f"cannot read the weights {path}: {error}") from error
    if metadata["version"] > FORMAT_VERSION:
        raise InputError(f"{path} was written by a newer mwcam: upgrade to read it")
    return Weights(path, metadata, hashlib.sha256(path.read_bytes()).hexdigest())


@lru_cache(maxsize=8)
def _read_cached_weights(path: Path, modified_ns: int) -> Weights:
    return read_weights(path)


def choose_weights(methods: Sequence[str], path: str | Path | None = None) -> Weights:
    """Return the weights at `path`, or by default the bundled weights of the first of `methods`.

    Raises:
        InputError: The file is missing or invalid, or holds none of `methods`.
    """
    path = Path(path or shipped(methods[0]))
    if not path.is_file():
        raise InputError(f"there is no weights file {path}")
    weights = _read_cached_weights(path, path.stat().st_mtime_ns)
    if weights.method not in methods:
        raise InputError(f"{path} holds a {weights.method} network, and this needs {' or '.join(methods)}")
    return weights
