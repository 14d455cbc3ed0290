"""The loss of each of the camera's networks on a random batch of `count` examples."""

import math
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from recon.networks.features import FeatureExtractor, GeometryBatch
from recon.networks.field_unet import FieldUNet
from recon.networks.spectral_unet import SpectralUNet
from recon.networks.valid_range import DISTANCE_FACTORS, VIEW_COUNT
from recon.networks.volume_unet import VolumeUNet
from recon.training.augmentation import (
    MIN_DETECTABLE_RMS,
    add_measurement_noise,
    compute_rms,
    generate_invalid_frames,
    sample_bernoulli,
    sample_uniform,
)
from recon.training.planar_dataset import PlanarDataset

INTERVAL_COVERAGE = 0.9
_EMPTY_PROBABILITY = 0.03
_INVALID_FRACTION = 0.07
_WRONG_DISTANCE_PROBABILITY = 0.05
_BASE_MISS_COST = 6.0
# A missed gland pixel costs an extra 4 at a permittivity of 38, 16 at 45, and 70 from 54.
_GLAND_COST_PERMITTIVITY, _GLAND_COST_EXPONENT, _MAX_GLAND_COST = 31.8, 8, 70.0


def _compute_contrast_loss(estimate: Tensor, ground_truth: Tensor) -> Tensor:
    """Return [batch]: the RMS error, plus the absolute error outside the object, which keeps that clean.

    Inside the object an absolute error would draw uncertain pixels towards fat, and so widen the intervals.
    """
    error, is_outside = (estimate - ground_truth).flatten(2), ground_truth[:, :1].flatten(2) == 0
    losses = (error.square().mean(-1) + 1e-8).sqrt() + 0.4 * (error.abs() * is_outside).mean(-1)
    return losses[:, 0] + 0.3 * losses[:, 1]


def _compute_interval_loss(error: Tensor, half_width: Tensor, gland_permittivity: Tensor) -> Tensor:
    """Return the pinball loss [batch], minimal where the expected miss cost of a pixel is 1.

    A uniform cost of 10 makes a half-width the 90 % quantile of the error. That leaves out glandular tissue
    wherever it is unlikely, so the third half-width has a higher cost in gland. That cost rises with the
    gland's permittivity, since an uncertain estimate lies between gland and fat.
    """
    plain = half_width[:, :2]
    loss = (plain + (error - plain).relu() / (1 - INTERVAL_COVERAGE)).mean((1, 2, 3))
    if half_width.shape[1] > 2:
        relative_permittivity = gland_permittivity / _GLAND_COST_PERMITTIVITY
        miss_cost = _BASE_MISS_COST + (relative_permittivity**_GLAND_COST_EXPONENT).clamp(max=_MAX_GLAND_COST)
        loss = (
            loss + (half_width[:, 2] + miss_cost * (error[:, 0] - half_width[:, 2]).relu()).mean((1, 2)) / 2
        )
    return loss


def _remove_some_objects(scattered: Tensor, ground_truth: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Replace random examples by an empty tank, and also return the mask [batch] of the others."""
    has_object = ~sample_bernoulli(_EMPTY_PROBABILITY, scattered).flatten()
    return (
        scattered * has_object.view(-1, *[1] * (scattered.ndim - 1)),
        ground_truth * has_object.view(-1, *[1] * (ground_truth.ndim - 1)),
        has_object,
    )


def compute_field_loss(network: FieldUNet, dataset: PlanarDataset, count: int, is_validation: bool) -> Tensor:
    """Return the loss of the section, its intervals, the rejection of invalid frames, and the depth."""
    scattered, geometry, ground_truth, indices = dataset.sample_views(count, is_validation)
    scattered, ground_truth, has_object = _remove_some_objects(scattered, ground_truth)
    is_detectable = compute_rms(scattered).flatten() > MIN_DETECTABLE_RMS
    is_invalid, is_wrong_medium = dataset.is_invalid[indices] & has_object, dataset.is_wrong_medium[indices]

    first = math.ceil(_INVALID_FRACTION * count)
    invalid, is_corrupted = generate_invalid_frames(
        scattered[:first], geometry.take_first(first), network.grid.frequency_hz
    )
    scattered[:first] = torch.where(is_corrupted[:, None, None], invalid, scattered[:first])
    is_invalid[:first] |= is_corrupted
    is_wrong_medium[:first] &= ~is_corrupted

    # A wrong distance moves the object along y, and the database has no section at that depth.
    is_displaced = sample_bernoulli(_WRONG_DISTANCE_PROBABILITY * network.has_diagnostics, indices)
    distance_m = sample_uniform(*DISTANCE_FACTORS, indices) * network.grid.distance_m
    distance_m = distance_m.where(is_displaced, geometry.distance_m)
    depth_m = dataset.depth_m[indices] + distance_m - geometry.distance_m
    extractor = FeatureExtractor(replace(geometry, distance_m=distance_m), network.grid)

    output = network.predict_uncalibrated(add_measurement_noise(scattered), extractor)
    assert output.half_width is not None and output.ood_logit is not None
    error = output.contrast - ground_truth[:, :2]
    interval_loss = _compute_interval_loss(error.detach().abs(), output.half_width, ground_truth[:, 2])
    contrast_loss = _compute_contrast_loss(output.contrast, ground_truth[:, :2])
    loss = ((12 * contrast_loss + 1.5 * interval_loss) * ~(is_invalid | is_displaced)).mean()
    is_labelled = (is_detectable | ~(is_wrong_medium & has_object)).float()
    loss = loss + 0.3 * binary_cross_entropy_with_logits(output.ood_logit, is_invalid.float(), is_labelled)
    if output.medium_logit is not None and output.depth_m is not None:
        target = (is_wrong_medium & has_object).float()
        loss = loss + 0.2 * binary_cross_entropy_with_logits(output.medium_logit, target, is_labelled)
        depth_error = (output.depth_m - depth_m).abs() / network.grid.distance_m
        loss = loss + 1.5 * (depth_error * (has_object & ~is_invalid)).mean()
    return loss


def compute_spectral_loss(
    network: SpectralUNet, dataset: PlanarDataset, count: int, is_validation: bool
) -> Tensor:
    """Return the paper's weighted mean absolute percentage error, of the real plus the imaginary part."""
    scattered, geometry, ground_truth, indices = dataset.sample_views(count, is_validation)
    scattered, ground_truth, _ = _remove_some_objects(scattered, ground_truth)
    extractor = FeatureExtractor(geometry, network.grid)
    spectra = (
        network.predict_spectrum(add_measurement_noise(scattered), extractor),
        network.to_spectrum(ground_truth),
    )
    is_valid = ~dataset.is_invalid[indices, None, None]
    estimate, target = (torch.view_as_real(spectrum * is_valid) for spectrum in spectra)
    return ((estimate - target).abs().sum((0, 1, 2)) / target.abs().sum((0, 1, 2)).clamp(min=1e-3)).sum()


def predict_volumes(network: VolumeUNet, scattered: Tensor, geometry: GeometryBatch) -> tuple[Tensor, Tensor]:
    """Return the result of `refine_volume` for scans [batch, VIEW_COUNT, z, x] at equal angular steps."""
    angles_deg = torch.arange(VIEW_COUNT, device=scattered.device) * (360 / VIEW_COUNT)
    extractor = FeatureExtractor(geometry.repeat_each(VIEW_COUNT), network.grid)
    view_weights = torch.full_like(angles_deg, 1 / VIEW_COUNT)
    return network.refine_volume(network.lift_views(scattered, extractor, angles_deg, view_weights))


def compute_volume_loss(
    network: VolumeUNet, dataset: PlanarDataset, count: int, is_validation: bool
) -> Tensor:
    """Return the loss of the volume and of the tumour score."""
    scattered, geometry, ground_truth, _ = dataset.sample_scans(count, is_validation)
    scattered, ground_truth, _ = _remove_some_objects(scattered, ground_truth)
    scattered = add_measurement_noise(scattered.flatten(0, 1)).view_as(scattered)
    contrast, tumour_logit = predict_volumes(network, scattered, geometry)
    tumour_loss = binary_cross_entropy_with_logits(
        tumour_logit, ground_truth[:, 2], 1 + 9 * ground_truth[:, 2]
    )
    return 12 * _compute_contrast_loss(contrast, ground_truth[:, :2]).mean() + 10 * tumour_loss
