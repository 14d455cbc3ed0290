"""The training configuration of each of the camera's networks, and the entry point that trains them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from recon.errors import InputError
from recon.methods.registry import find_network
from recon.networks.field_unet import FieldUNet
from recon.networks.serialisation import copy_matching_weights
from recon.networks.volume_unet import VolumeUNet
from recon.networks.weights import read_weights
from recon.progress import Progress
from recon.runtime import select_device
from recon.training.checkpoint import TrainingHistory
from recon.training.loop import Schedule, fit_network
from recon.training.losses import compute_field_loss, compute_spectral_loss, compute_volume_loss
from recon.training.planar_dataset import PlanarDataset
from recon.training.validation import calibrate_network, score_network, score_tumour_detection

_WIDTHS = (32, 48, 64, 96)
_FINE_TUNING_DIVISOR = 4
_WEIGHT_DECAY = 0.1
_MIN_SCANS_TO_TRAIN_BODY = 500


@dataclass(frozen=True)
class TrainingConfig:
    """The defaults for one network. `batch_sizes` is keyed by the type of the device."""

    loss_function: Callable[[Any, PlanarDataset, int, bool], Tensor]
    network_arguments: dict[str, Any]
    batch_sizes: dict[str, int]
    step_count: int
    learning_rate: float


TRAINING_CONFIGS = {
    "field-unet": TrainingConfig(
        compute_field_loss, {"widths": _WIDTHS}, {"cpu": 32, "cuda": 1024}, 20_000, 3e-3
    ),
    "spectral-unet": TrainingConfig(
        compute_spectral_loss, {"disc": "half"}, {"cpu": 32, "cuda": 512}, 20_000, 2e-3
    ),
    "volume-unet": TrainingConfig(
        compute_volume_loss,
        {"widths": _WIDTHS, "solid_widths": (32, 48, 64)},
        {"cpu": 2, "cuda": 24},
        6_000,
        2e-3,
    ),
}


def train_network(
    database_directory: Path,
    output_path: Path,
    method: str,
    *,
    steps: int | None = None,
    minutes: float | None = None,
    learning_rate: float | None = None,
    seed: int = 0,
    initial_weights: str | Path | None = None,
    disc: str | None = None,
    command: str = "",
    progress: Progress | None = None,
) -> TrainingHistory:
    """Train a camera network, calibrate and score it on the validation set, and write its weights.

    Args:
        database_directory: A camera database. Only its finished shards are read.
        output_path: The weights file to write. The same call resumes an interrupted training.
        method: A key of TRAINING_CONFIGS.
        steps: The maximum number of batches.
        minutes: The maximum training time.
        learning_rate: The peak learning rate.
        seed: The seed of the initial weights and of the batches.
        initial_weights: A weights file to fine-tune.
        disc: For `spectral-unet`, "half" or "visible".
        command: The command line to record in the metadata.
        progress: Called after each step.

    Raises:
        InputError: An argument, the database or a checkpoint is invalid, or training diverged.
    """
    network_class = find_network(method).load_network_class()
    config, device = TRAINING_CONFIGS[method], select_device()
    if disc and "disc" not in config.network_arguments:
        raise InputError(f"only spectral-unet takes a disc; got disc={disc!r} for {method}")
    initial = read_weights(initial_weights) if initial_weights else None
    is_fine_tuning = initial is not None and initial.method == method
    dataset = PlanarDataset(database_directory, device, use_scans=network_class is VolumeUNet)
    inherited = initial.card["network"] if initial else {}
    arguments = {name: inherited.get(name, value) for name, value in config.network_arguments.items()}
    arguments |= {"coverage": dataset.valid_range.to_dict()} | ({"disc": disc} if disc else {})
    if network_class is FieldUNet and dataset.has_diagnostics:
        arguments["has_diagnostics"] = True
    torch.manual_seed(seed)
    network = network_class(**arguments).to(device)
    commands = [dataset.manifest.command, command]
    if initial:
        copy_matching_weights(network, initial)
        commands = list(dict.fromkeys(initial.card["commands"] + commands))
        is_small = dataset.phantom_count < _MIN_SCANS_TO_TRAIN_BODY
        if isinstance(network, VolumeUNet) and is_small and not is_fine_tuning:
            network.freeze_inherited_layers()
    network.prior = dataset.mean_section
    learning_rate = learning_rate or config.learning_rate / (_FINE_TUNING_DIVISOR if is_fine_tuning else 1)
    schedule = Schedule(steps or config.step_count, minutes, learning_rate, _WEIGHT_DECAY, seed)
    batch_size = config.batch_sizes[device.type]
    metadata = {
        "method": method,
        "network": arguments,
        "commands": commands,
        "phantoms": dataset.phantom_count,
        "views": dataset.view_count,
        "batch": batch_size,
    }

    def validate_network() -> dict[str, Any]:
        if "has_diagnostics" in arguments:
            calibrate_network(network, dataset)
        scores: dict[str, Any] = {"validation": score_network(network, dataset)}
        if isinstance(network, VolumeUNet):
            scores["tumour_test"] = score_tumour_detection(network, dataset)
        return scores

    compute_loss = partial(config.loss_function, network, dataset, batch_size)
    return fit_network(network, compute_loss, schedule, output_path, metadata, progress, validate_network)
