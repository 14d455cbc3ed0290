"""Training of the ring's U-Net.

An example has `feeds` [input, 3, y, x] on the paper's grid, `truth` [2, y, x] on a finer grid of the same
square, and `tumours` [tumour, (x, y, diameter)] in metres, padded with NaN.
"""

import math
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.special import logit
from torch import Tensor
from torch.nn import functional

from recon.detection.ring_peaks import match_peaks
from recon.errors import InputError
from recon.metrics import compute_relative_error, compute_threshold
from recon.networks.serialisation import copy_matching_weights
from recon.networks.weights import MAX_FALSE_POSITIVE_RATE, Weights, choose_weights
from recon.progress import Progress
from recon.ring.cross_section import PAPER_GRID, CrossSection, Grid
from recon.ring.network import INPUT_SOLVER_CONFIGS, NETWORK_NAME, RingNetwork
from recon.ring.scan import PAPER_RING
from recon.runtime import select_device
from recon.training.checkpoint import TrainingHistory
from recon.training.loop import Schedule, fit_network
from recon.training.shards import Shard, load_shards, read_manifest

DATABASE_KIND = "ring"
DEFAULT_STEPS = 8000
VALIDATION_INTERVAL = 20
WIDTHS, NARROW_WIDTHS = (32, 64, 128, 160), (16, 32, 48, 64)
MIN_SLICES_FOR_WIDE_NETWORK = 3000
"""Smaller databases get the narrow network, which trains four times as fast."""
ROTATION_COUNT = 36
MIN_LABEL_RADIUS_M = 0.004
"""Even the smallest tumour is labelled this wide, since the scan cannot locate it more finely."""
MIN_TEST_DIAMETER_M, MAX_FATTY_MEDIAN, MIN_TEST_TUMOURS = 0.0075, 10.0, 10
"""The tumour test counts tumours of this size in breasts of this median permittivity, if there are enough."""


def train(
    database_directory: Path,
    output_path: Path,
    method: str = NETWORK_NAME,
    *,
    steps: int | None = None,
    minutes: float | None = None,
    learning_rate: float | None = None,
    seed: int = 0,
    initial_weights: str | Path | None = None,
    command: str = "",
    progress: Progress | None = None,
) -> TrainingHistory:
    """Train the network on the finished shards of a ring database, and write its weights.

    Args:
        database_directory: From `mwcam database --method qp-bim-unet`.
        output_path: The weights file, which is replaced.
        method: The name of the network.
        steps: The number of batches.
        minutes: A time limit.
        learning_rate: The peak learning rate.
        seed: Of the initial weights and the batches.
        initial_weights: A weights file to fine-tune.
        command: The command line to record.
        progress: Called after each step.

    Raises:
        InputError: The database or `initial_weights` is invalid, or the loss diverged.
    """
    manifest, examples = read_manifest(database_directory, DATABASE_KIND), load_shards(database_directory)
    if len(examples["feeds"]) < 2:
        raise InputError(f"{database_directory} holds 1 finished slice, and training needs at least 2")
    initial = choose_weights([method], initial_weights) if initial_weights else None
    inherited = initial.card if initial else {}
    metadata = {
        "commands": [*inherited.get("commands", []), manifest.command, command],
        "ring": asdict(PAPER_RING),
        "grid": asdict(PAPER_GRID),
        "slices": len(examples["feeds"]),
        "database_seeds": [*inherited.get("database_seeds", []), manifest.settings["seed"]],
        "feeds": manifest.settings["feeds"],
    }
    schedule = Schedule(steps or DEFAULT_STEPS, minutes, learning_rate or 2e-3, weight_decay=0.1, seed=seed)
    is_validation = select_validation_examples(examples)
    return fit_examples(
        examples, is_validation, output_path, schedule, metadata, initial_weights=initial, progress=progress
    )


def select_validation_examples(examples: Shard) -> np.ndarray:
    """Return the mask of the examples of a database that `train` leaves out."""
    numbers = examples.get("number", np.arange(len(examples["feeds"])))
    return numbers % VALIDATION_INTERVAL == 0


def get_ground_truth(examples: Shard, index: int) -> CrossSection:
    """Return the slice of example `index`, on its own fine grid."""
    permittivity, conductivity = examples["truth"][index].astype(float)
    grid = Grid(PAPER_GRID.size_m, len(permittivity))
    return CrossSection(permittivity, conductivity, grid, PAPER_RING.medium)


def fit_examples(
    examples: Shard,
    is_validation: np.ndarray,
    output_path: Path,
    schedule: Schedule,
    metadata: dict[str, Any],
    *,
    input_count: int = len(INPUT_SOLVER_CONFIGS),
    augment: bool = True,
    initial_weights: Weights | None = None,
    progress: Progress | None = None,
) -> TrainingHistory:
    """Train on the `examples` outside the mask `is_validation`, and write the weights with `metadata`.

    The network uses the first `input_count` inputs. A ring is round, so `augment` rotates and mirrors them.
    """
    device = select_device()
    torch.manual_seed(schedule.seed)
    widths = WIDTHS if len(is_validation) >= MIN_SLICES_FOR_WIDE_NETWORK else NARROW_WIDTHS
    arguments = {"feeds": input_count, "widths": list(widths)}
    if initial_weights:
        arguments = initial_weights.card["network"]
    network = RingNetwork(**arguments).to(device)  # type: ignore[arg-type]
    if initial_weights:
        copy_matching_weights(network, initial_weights)
    inputs, truths, tumours = (
        torch.from_numpy(examples[key]).to(device) for key in ("feeds", "truth", "tumours")
    )
    pools = [torch.from_numpy(np.flatnonzero(is_validation == flag)).to(device) for flag in (False, True)]
    batch_size = 128 if device.type == "cuda" else 8

    def compute_loss(is_validating: bool) -> Tensor:
        pool, offset, pixels = pools[is_validating], network.offset, PAPER_GRID.pixels
        batch = pool[torch.randint(len(pool), (batch_size,), device=device)]
        with torch.autocast(device.type, enabled=False):
            rotations = _sample_rotations(batch_size, device, augment and not is_validating)
            rotated = _rotate_maps(inputs[batch].float(), offset, rotations, pixels, "bicubic")
            truth = _rotate_maps(truths[batch, None].float(), offset[:2], rotations, 3 * pixels, "bilinear")
            truth = functional.avg_pool2d(truth[:, 0], 3)
            labels = _draw_tumour_labels(tumours[batch], rotations)
        maps, logits = network(rotated)
        errors = torch.linalg.vector_norm(maps - truth, dim=(2, 3)) / truth[:, :1].norm(dim=(2, 3))
        # 1 S/m goes with a permittivity of about 50, so conductivity has 0.3 of the weight of permittivity.
        tumour_loss = functional.binary_cross_entropy_with_logits(logits, labels)
        return errors[:, 0].mean() + 15 * errors[:, 1].mean() + 5 * tumour_loss

    def validate_network() -> dict[str, Any]:
        maps, logits = network.predict(inputs[pools[True]], average_mirrors=augment)
        validation = {key: values[is_validation] for key, values in examples.items()}
        return _score_maps(validation, maps.cpu().numpy()) | _calibrate_tumour_score(
            network, validation, logits
        )

    metadata = {**metadata, "method": NETWORK_NAME, "network": arguments}
    return fit_network(network, compute_loss, schedule, output_path, metadata, progress, validate_network)


def _score_maps(examples: Shard, maps: np.ndarray) -> dict[str, Any]:
    truth = np.array(
        [get_ground_truth(examples, n).resample(PAPER_GRID).permittivity for n in range(len(maps))]
    )
    error, baseline_error = (
        float(compute_relative_error(estimate, truth).mean())
        for estimate in (maps[:, 0], np.full_like(truth, PAPER_RING.medium.permittivity))
    )
    return {"validation": {"error": error, "baseline_error": baseline_error}}


def _calibrate_tumour_score(network: RingNetwork, examples: Shard, logits: Tensor) -> dict[str, Any]:
    """Shift the logit so that a score of 0.5 gives the permitted false positive rate, and test it."""
    is_breast, tumours = examples["is_breast"], examples["tumours"]
    background = PAPER_RING.medium.permittivity
    is_fatty = np.array(
        [
            flag and np.median(maps[0][maps[0] != background]) < MAX_FATTY_MEDIAN
            for flag, maps in zip(is_breast, examples["truth"], strict=True)
        ]
    )
    is_tested = is_fatty[:, None] & (tumours[..., 2] >= MIN_TEST_DIAMETER_M)
    if is_tested.sum() < MIN_TEST_TUMOURS:
        return {}
    tumour_peaks, false_peaks = match_peaks(logits.double().sigmoid().cpu().numpy(), tumours)
    permitted_count = int(MAX_FALSE_POSITIVE_RATE * is_breast.sum())
    threshold = compute_threshold(false_peaks[is_breast], permitted_count)
    network.unet.head.bias.data[2] -= float(logit(np.clip(threshold, 1e-6, 1 - 1e-6)))  # type: ignore[union-attr]
    return {
        "tumour_test": {
            "sensitivity": float((tumour_peaks[is_tested] > threshold).mean()),
            "false_positives": float((false_peaks[is_breast] > threshold).sum() / is_breast.sum()),
            "tumours": int(is_tested.sum()),
            "slices": int(is_breast.sum()),
        }
    }


def _sample_rotations(count: int, device: torch.device, is_random: bool) -> Tensor:
    """Return orthogonal matrices [example, 2, 2] from a position (x, y) in the new map to that in the old."""
    steps = torch.randint(ROTATION_COUNT if is_random else 1, (count,), device=device)
    angle = steps * (2 * math.pi / ROTATION_COUNT)
    sign = 1 - 2 * torch.randint(2 if is_random else 1, (count,), device=device)
    return torch.stack([sign * angle.cos(), -angle.sin(), sign * angle.sin(), angle.cos()], 1).view(-1, 2, 2)


def _rotate_maps(maps: Tensor, background: Tensor, rotations: Tensor, pixels: int, mode: str) -> Tensor:
    """Rotate and resample `maps` [example, group, channel, y, x]. Channels after the second are uniform."""
    size = [len(maps), 1, pixels, pixels]
    positions = functional.affine_grid(functional.pad(rotations, (0, 1)), size, align_corners=False)
    contrast = (maps[:, :, :2] - background[:2]).flatten(1, 2)
    rotated = functional.grid_sample(contrast, positions, mode, align_corners=False).unflatten(1, (-1, 2))
    return torch.cat([rotated + background[:2], maps[:, :, 2:, :1, :1].expand(-1, -1, -1, pixels, pixels)], 2)


def _draw_tumour_labels(tumours: Tensor, rotations: Tensor) -> Tensor:
    """Return maps [example, y, x] that are 1 on each rotated tumour, and 0 elsewhere."""
    indices = torch.arange(PAPER_GRID.pixels, device=tumours.device)
    axis = (indices + 0.5) * PAPER_GRID.pitch_m - PAPER_GRID.size_m / 2
    x, y = (tumours[..., :2] @ rotations)[..., None, None].unbind(2)
    radius = (tumours[..., 2, None, None] / 2).clamp(min=MIN_LABEL_RADIUS_M)
    return (torch.hypot(axis - x, axis[:, None] - y) < radius).any(1).float()
