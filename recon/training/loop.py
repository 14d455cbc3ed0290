"""The training loop of every network. It resumes after an interruption and saves its loss curves."""

import json
import math
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from recon.atomic_write import write_atomically
from recon.errors import InputError
from recon.networks.serialisation import convert_to_channels_last, save_network
from recon.progress import Progress
from recon.training.checkpoint import TrainingHistory, load_checkpoint, save_checkpoint
from recon.training.muon import Muon

_CURVE_POINT_COUNT = 20
_VALIDATION_BATCH_COUNT = 4
_WARM_UP_FRACTION = 0.03
_CHECKPOINT_INTERVAL_S = 30.0


@dataclass(frozen=True)
class Schedule:
    """Training ends after `steps` or `minutes`, whichever is first. Files store the field names."""

    steps: int
    minutes: float | None = None
    learning_rate: float = 1e-3
    weight_decay: float = 0.0
    seed: int = 0

    def compute_progress(self, history: TrainingHistory) -> float:
        """Return the completed fraction of the training, from 0 to 1."""
        time_fraction = history.seconds / 60 / self.minutes if self.minutes else 0
        return min(max(history.steps / self.steps, time_fraction), 1)

    def compute_learning_rate(self, fraction: float) -> float:
        """Return the learning rate at `fraction` of the training: a linear warm-up and a cosine decay."""
        warm_up = min(0.01 + fraction / _WARM_UP_FRACTION, 1)
        return self.learning_rate * warm_up * (1 + math.cos(math.pi * fraction)) / 2


def get_curve_paths(weights_path: Path) -> tuple[Path, Path]:
    """Return the paths of the table and of the plot of the loss curves that accompany `weights_path`."""
    return weights_path.with_suffix(".loss.csv"), weights_path.with_suffix(".loss.png")


def fit_network(
    network: nn.Module,
    compute_loss: Callable[[bool], Tensor],
    schedule: Schedule,
    output_path: Path,
    metadata: dict[str, Any],
    progress: Progress | None = None,
    validate_network: Callable[[], dict[str, Any]] = dict,
) -> TrainingHistory:
    """Train `network`, and write its weights and loss curves, replacing any files.

    Until the end, `output_path` + ".checkpoint" holds the state from which the same call resumes.

    Args:
        network: The network, on the training device.
        compute_loss: Returns the loss of a batch drawn with torch's global generator, from the validation
            set if its argument is true.
        schedule: The duration and learning rate.
        output_path: The weights file. See also `get_curve_paths`.
        metadata: JSON values for the weights file, including "method" and "network".
        progress: Called after each step.
        validate_network: Called once after training, in evaluation mode. Returns further metadata.

    Raises:
        InputError: The checkpoint belongs to another training, or the loss diverged.
    """
    device = next(convert_to_channels_last(network).parameters()).device
    optimisers = _build_optimisers(network, schedule.weight_decay)
    checkpoint_path = output_path.with_name(output_path.name + ".checkpoint")
    settings = json.dumps([metadata["method"], metadata["network"], asdict(schedule)])
    history = TrainingHistory()
    if checkpoint_path.exists():
        history = load_checkpoint(checkpoint_path, settings, network, optimisers)
    start_s, checkpoint_s, losses = time.monotonic() - history.seconds, history.seconds, []

    def compute_seeded_loss(is_validation: bool, batch_index: int) -> Tensor:
        torch.manual_seed(schedule.seed << 32 | 2 * batch_index + is_validation)
        with torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda"):
            return compute_loss(is_validation)

    while (fraction := schedule.compute_progress(history)) < 1:
        network.zero_grad()
        loss = compute_seeded_loss(False, history.steps)
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = schedule.compute_learning_rate(fraction)
            optimiser.step()
        losses.append(loss.detach())
        history.steps, history.seconds = history.steps + 1, time.monotonic() - start_s
        next_fraction = schedule.compute_progress(history)
        if int(next_fraction * _CURVE_POINT_COUNT) > int(fraction * _CURVE_POINT_COUNT):
            network.eval()
            with torch.no_grad():
                validation = [compute_seeded_loss(True, index) for index in range(_VALIDATION_BATCH_COUNT)]
            network.train()
            means = [torch.stack(values).mean().item() for values in (losses, validation)]
            if not math.isfinite(means[0]):
                raise InputError(
                    f"training diverged by step {history.steps}: lower --rate from {schedule.learning_rate:g}"
                )
            history.curves.append([history.steps, *means])
            losses.clear()
        if history.seconds - checkpoint_s >= _CHECKPOINT_INTERVAL_S:
            save_checkpoint(checkpoint_path, settings, network, optimisers, history)
            checkpoint_s = history.seconds
        if progress:
            progress(int(next_fraction * 1000), 1000)
    network.eval()
    metadata = {**metadata, **validate_network(), "schedule": asdict(schedule), "history": asdict(history)}
    save_network(output_path, network, metadata)
    _save_curves(output_path, history)
    checkpoint_path.unlink(missing_ok=True)
    return history


def _build_optimisers(network: nn.Module, weight_decay: float) -> list[torch.optim.Optimizer]:
    """Return Muon for the inner kernels, where it converges faster, and AdamW for the other parameters."""
    trainable = [p for p in network.parameters() if p.requires_grad]
    is_inner = {p: p.ndim > 2 and p.shape[2:].numel() > 1 and len(p) > 1 for p in trainable}
    return [
        Muon((p for p in trainable if is_inner[p]), weight_decay),
        torch.optim.AdamW([p for p in trainable if not is_inner[p]], weight_decay=weight_decay),
    ]


def _save_curves(weights_path: Path, history: TrainingHistory) -> None:
    from matplotlib.figure import Figure

    table_path, plot_path = get_curve_paths(weights_path)
    with write_atomically(table_path, overwrite=True) as file:
        np.savetxt(
            file, history.curves, ("%d", "%s", "%s"), ",", header="step,training,validation", comments=""
        )
    steps, training, validation = zip(*history.curves, strict=True)
    figure = Figure(figsize=(5, 3.2), layout="constrained")
    axes = figure.subplots()
    axes.plot(steps, training, label="training")
    axes.plot(steps, validation, label="validation")
    axes.set(xlabel="step", ylabel="loss", yscale="log")
    axes.legend()
    with write_atomically(plot_path, overwrite=True) as file:
        figure.savefig(file, format="png", dpi=150)
