"""Training of any registered network, with validated output paths."""

from pathlib import Path
from typing import Any

from camera_ctrl.files.output_paths import validate_output_path
from recon.methods.registry import find_network
from recon.networks.weights import Weights, read_weights, shipped
from recon.training.loop import get_curve_paths
from recon.training.shards import MANIFEST


def validate_weights_path(output_path: str | Path, overwrite: bool, inputs: list[str | Path | None]) -> None:
    """Raise `InputError` unless the weights file and its loss curves can be written without losing a file."""
    for path in (output_path, *get_curve_paths(Path(output_path))):
        validate_output_path(path, overwrite, inputs=inputs)


def train_network(
    database_directory: str | Path,
    output_path: str | Path,
    method: str,
    *,
    initial_weights: str | Path | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Weights:
    """Train a network on a database, and return the weights written. The same call resumes.

    Args:
        database_directory: A database of the kind that `method` needs.
        output_path: The weights file to write. The loss curves go in the same directory.
        method: The name of a trainable method.
        initial_weights: A weights file, or the name of a method for its bundled weights, to fine-tune.
        overwrite: Whether existing outputs may be replaced. Inputs and measurements never are.
        **options: `steps`, `minutes`, `learning_rate`, `seed`, `command`, `progress`, and those that only
            the method's trainer takes.

    Raises:
        InputError: An output path, the database or an option is invalid, or training diverged.
    """
    trainer, directory = find_network(method).load_trainer(), Path(database_directory)
    if isinstance(initial_weights, str) and shipped(initial_weights).is_file():
        initial_weights = shipped(initial_weights)
    inputs = [initial_weights, directory / MANIFEST, *directory.glob("*.npz")]
    validate_weights_path(output_path, overwrite, inputs)
    trainer(directory, Path(output_path), method, initial_weights=initial_weights, **options)
    return read_weights(output_path)
