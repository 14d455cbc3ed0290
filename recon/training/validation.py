"""Calibration and scoring of a trained camera network on the validation set of its database."""

from collections.abc import Iterator

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from recon.metrics import add_noise, compute_sensitivity
from recon.networks.base import CameraNetwork
from recon.networks.features import FeatureExtractor
from recon.networks.field_unet import FieldUNet
from recon.networks.volume_unet import VolumeUNet
from recon.networks.weights import MAX_FALSE_POSITIVE_RATE
from recon.peaks import find_peaks
from recon.training.losses import INTERVAL_COVERAGE, predict_volumes
from recon.training.planar_dataset import Batch, PlanarDataset

SNR_DB = 30
GLAND_COVERAGE = 0.8
MAX_INTERVAL_COVERAGE = 0.94
FALSE_REJECTION_RATE = 0.002
"""The largest fraction of validation breasts that each of the two logits may reject."""
_GLAND_QUARTER_EDGES = (30, 40, 50)
_MIN_GROUP_PIXELS = 1000
_MIN_CONTRAST = 0.02
_MIN_TUMOUR_SCANS = 20
_PEAK_SIZE_VOXELS = 5


def _iterate_noisy_batches(dataset: PlanarDataset) -> Iterator[Batch]:
    rng = np.random.default_rng(0)
    for batch in dataset.iterate_validation_set():
        if len(batch.indices):
            noisy = add_noise(batch.scattered.cpu().numpy(), SNR_DB, rng)
            yield batch._replace(scattered=torch.from_numpy(noisy).to(batch.scattered.device))


@torch.no_grad()
def score_network(network: CameraNetwork, dataset: PlanarDataset) -> dict[str, float]:
    """Return the mean contrast error of permittivity on the validation set, at SNR_DB.

    Returns:
        "error", "example_count", and "baseline_error": that of the mean training breast or of the medium
        alone, whichever is lower. The errors are NaN if no validation example has any contrast.
    """
    norms: list[Tensor] = [torch.empty(3, 0)]
    for scattered, geometry, ground_truth, _ in _iterate_noisy_batches(dataset):
        if isinstance(network, VolumeUNet):
            contrast, _ = predict_volumes(network, scattered, geometry)
        else:
            contrast = network(scattered, FeatureExtractor(geometry, network.grid)).contrast
        estimates = contrast[:, 0], dataset.mean_contrast[0], 0
        norms.append(torch.stack([(ground_truth[:, 0] - e).flatten(1).norm(dim=1) for e in estimates]).cpu())
    errors = torch.cat(norms, 1)
    errors = errors[:, errors[2] > 0]
    error, baseline_error = (errors[:2] / errors[2]).mean(1).tolist()
    return {"error": error, "baseline_error": min(baseline_error, 1.0), "example_count": errors.shape[1]}


@torch.no_grad()
def score_tumour_detection(network: VolumeUNet, dataset: PlanarDataset) -> dict[str, float] | None:
    """Return the fraction of validation breasts with a tumour in which a peak of the score lies on one.

    Returns:
        "sensitivity" at MAX_FALSE_POSITIVE_RATE "false_positives" per breast, or None for too few tumours.
    """
    hit_scores, false_scores, scan_count = [], [], 0
    for scattered, geometry, ground_truth, _ in _iterate_noisy_batches(dataset):
        scores = predict_volumes(network, scattered, geometry)[1].sigmoid().cpu().numpy()
        for score, is_tumour in zip(scores, (ground_truth[:, 2] > 0).cpu().numpy(), strict=True):
            is_peak, is_near = find_peaks(score, _PEAK_SIZE_VOXELS), ndimage.binary_dilation(is_tumour)
            false_scores += score[is_peak & ~is_near].tolist()
            hit_scores += [score[is_peak & is_near].max(initial=0)] * bool(is_tumour.any())
            scan_count += 1
    if len(hit_scores) < _MIN_TUMOUR_SCANS:
        return None
    return {
        "sensitivity": compute_sensitivity(
            hit_scores, false_scores, int(MAX_FALSE_POSITIVE_RATE * scan_count)
        ),
        "false_positives": MAX_FALSE_POSITIVE_RATE,
        "example_count": scan_count,
    }


def fit_interval_weights(errors: np.ndarray, half_widths: np.ndarray, groups: np.ndarray) -> list[float]:
    """Return `FieldUNet.interval_weights` for which the intervals cover INTERVAL_COVERAGE of the pixels.

    The gland half-width gets the smallest weight that covers GLAND_COVERAGE of every group. If its full
    weight does not, the intervals of permittivity grow until they do, or cover MAX_INTERVAL_COVERAGE.

    Args:
        errors: Absolute errors [(permittivity, conductivity), pixel].
        half_widths: Uncalibrated half-widths [(permittivity, conductivity, gland), pixel].
        groups: An integer [pixel] that is positive for gland and equal within a group.
    """
    labels, counts = np.unique(groups, return_counts=True)
    masks = [groups == label for label in labels[(labels > 0) & (counts >= _MIN_GROUP_PIXELS)]]
    settings = [(weight, INTERVAL_COVERAGE) for weight in np.linspace(0, 1, 11).tolist()]
    coverages = np.linspace(INTERVAL_COVERAGE, MAX_INTERVAL_COVERAGE, 9)[1:].tolist()
    settings += [(1.0, coverage) for coverage in coverages]
    for gland_weight, coverage in settings:
        ratios = errors[0] / ((1 - gland_weight) * half_widths[0] + gland_weight * half_widths[2])
        scale = np.quantile(ratios, coverage)
        if all(np.mean(ratios[mask] <= scale) >= GLAND_COVERAGE for mask in masks):
            break
    conductivity_scale = np.quantile(errors[1] / half_widths[1], INTERVAL_COVERAGE)
    return [float(scale * (1 - gland_weight)), float(conductivity_scale), float(scale * gland_weight)]


@torch.no_grad()
def calibrate_network(network: FieldUNet, dataset: PlanarDataset) -> None:
    """Set the interval weights and logit thresholds of `network`, which must have diagnostics.

    The gland groups are the quarters of its permittivity range, for strands and for solid glands separately.
    """
    pixels, logits = [], []
    has_strands = torch.from_numpy(dataset.kinds == "anatomy").to(dataset.is_breast.device)
    for scattered, geometry, ground_truth, indices in _iterate_noisy_batches(dataset):
        output = network.predict_uncalibrated(scattered, FeatureExtractor(geometry, network.grid))
        assert not (output.half_width is None or output.ood_logit is None or output.medium_logit is None)
        gland = ground_truth[:, 2:]
        quarter = sum(gland > edge for edge in (0, *_GLAND_QUARTER_EDGES))
        group = quarter + 4 * (has_strands[indices, None, None, None] & (gland > 0))
        errors = (output.contrast - ground_truth[:, :2]).abs()
        maps = torch.cat([errors, output.half_width.clamp(min=1e-6), group], 1)
        pixels.append(maps.movedim(1, 0)[:, ground_truth[:, 0].abs() > _MIN_CONTRAST].cpu())
        logits.append(torch.stack([output.ood_logit, output.medium_logit]))
    if not sum(part.numel() for part in pixels):
        return
    values = torch.cat(pixels, 1).numpy()
    network.interval_weights.copy_(torch.tensor(fit_interval_weights(values[:2], values[2:5], values[5])))
    thresholds = torch.cat(logits, 1).quantile(1 - FALSE_REJECTION_RATE, dim=1)
    network.logit_thresholds.copy_(thresholds.clamp(min=0))
