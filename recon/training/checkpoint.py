"""Checkpoints: the state of an unfinished training, as safetensors."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import nn
from torch.optim import Optimizer

from recon.atomic_write import write_atomically
from recon.errors import InputError


@dataclass
class TrainingHistory:
    """`curves` has rows of (step, training loss, validation loss). Files store the field names."""

    steps: int = 0
    seconds: float = 0.0
    curves: list[list[float]] = field(default_factory=list)


def save_checkpoint(
    path: Path, settings: str, network: nn.Module, optimisers: Sequence[Optimizer], history: TrainingHistory
) -> None:
    """Write the training state to `path`. `settings` identifies the training that may resume from it."""
    tensors = dict(network.state_dict())
    for optimiser_index, optimiser in enumerate(optimisers):
        for parameter_index, state in optimiser.state_dict()["state"].items():
            tensors |= {f"{optimiser_index}/{parameter_index}/{name}": value for name, value in state.items()}
    tensors = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
    with write_atomically(path, overwrite=True) as file:
        file.write(save(tensors, {"plan": settings, "history": json.dumps(asdict(history))}))


def load_checkpoint(
    path: Path, settings: str, network: nn.Module, optimisers: Sequence[Optimizer]
) -> TrainingHistory:
    """Restore `network` and `optimisers` from `path`, and return the history so far.

    Raises:
        InputError: The file is not a checkpoint, or was saved with other `settings`.
    """
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
        saved_settings, history = metadata["plan"], TrainingHistory(**json.loads(metadata["history"]))
    except (OSError, KeyError, SafetensorError) as error:
        raise InputError(f"{path} is not a valid checkpoint ({error}): move or delete it") from error
    if saved_settings != settings:
        raise InputError(f"{path} is from a training with other settings: repeat those, or delete it")
    tensors, states = load_file(path), [optimiser.state_dict() for optimiser in optimisers]
    for key in [key for key in tensors if "/" in key]:
        optimiser_index, parameter_index, name = key.split("/")
        states[int(optimiser_index)]["state"].setdefault(int(parameter_index), {})[name] = tensors.pop(key)
    network.load_state_dict(tensors)
    for optimiser, state in zip(optimisers, states, strict=True):
        optimiser.load_state_dict(state)
    return history
