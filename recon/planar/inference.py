"""Inference with a camera network, on frames of any geometry in its valid range."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from recon.geometry import Geometry
from recon.methods.registry import find_network, list_network_names
from recon.networks.base import CameraNetwork, NetworkOutput
from recon.networks.features import CONTRAST_SCALE, FeatureExtractor, GeometryBatch
from recon.networks.serialisation import load_network
from recon.networks.weights import Weights, choose_weights
from recon.planar.frame_validation import (
    OUT_OF_DISTRIBUTION_MESSAGE,
    format_wrong_medium_message,
    validate_frames,
)
from recon.planar.method_selection import find_range_violation
from recon.planar.result import PlanarEstimate
from recon.resampling import compute_overlap_weights

_BATCH_SIZE = 8  # a larger batch costs more in page faults than it saves
_VACUUM = (1.0, 0.0)


@lru_cache(maxsize=4)
def get_cached_network(weights: Weights) -> CameraNetwork:
    """Return the network that `weights` holds, ready for inference."""
    return load_network(find_network(weights.method).load_network_class(), weights)


@lru_cache(maxsize=8)
def get_cached_feature_extractor(geometry: Geometry, grid: Geometry) -> FeatureExtractor:
    """Return the transform from fields on `geometry` to the input of a network on `grid`."""
    return FeatureExtractor(GeometryBatch.from_geometry(geometry), grid)


@lru_cache(maxsize=8)
def _get_overlap_weights(geometry: Geometry, grid: Geometry) -> tuple[Tensor, ...]:
    return tuple(
        torch.from_numpy(compute_overlap_weights(axis_m, geometry.pitch_m, grid.x_m, grid.pitch_m)).float()
        for axis_m in (geometry.z_m, geometry.x_m)
    )


def convert_to_physical_units(maps: Tensor) -> np.ndarray:
    """Return a network's `maps` [batch, 2, ...] as [2, batch, ...]: relative permittivity, and S/m."""
    return torch.stack([maps[:, index] * scale for index, scale in enumerate(CONTRAST_SCALE)]).numpy()


def add_background(contrast: np.ndarray, geometry: Geometry) -> np.ndarray:
    """Return `contrast` [2, ...], in physical units, plus the coupling medium, and at least a vacuum."""
    medium = geometry.medium.permittivity, geometry.medium.conductivity
    return np.stack(
        [np.maximum(c + np.float32(m), low) for c, m, low in zip(contrast, medium, _VACUUM, strict=True)]
    )


def resample_to_retina(maps: Tensor, geometry: Geometry, grid: Geometry) -> np.ndarray:
    """Average `maps` [batch, 2, z, x] on `grid` over the retina's pixels, and convert to physical units."""
    rows, columns = _get_overlap_weights(geometry, grid)
    return convert_to_physical_units(rows @ maps @ columns.T)


def run_network(scattered: np.ndarray, geometry: Geometry, *, weights: Weights) -> PlanarEstimate:
    """Reconstruct and validate each frame of Es/Ei [frame, z, x] with the planar network in `weights`."""
    estimate = _infer(scattered, geometry, weights)
    return _add_validation(estimate, scattered, geometry)


def get_rejection_reasons(scattered: np.ndarray, geometry: Geometry, weights: Weights) -> np.ndarray:
    """Return, for each frame of Es/Ei [frame, z, x], why the network in `weights` must reject it, or ""."""
    is_planar = weights.method in list_network_names("planar")
    estimate = _infer(scattered, geometry, weights) if is_planar else PlanarEstimate(())
    return np.asarray(_add_validation(estimate, scattered, geometry).rejection_reasons)


def _add_validation(estimate: PlanarEstimate, scattered: np.ndarray, geometry: Geometry) -> PlanarEstimate:
    """Add the physical criteria. The preferred bundled network classifies for one that cannot."""
    if estimate.rejection_reasons is None:
        classifier = choose_weights(list_network_names("planar"))
        if not find_range_violation(classifier, geometry):
            estimate = _infer(scattered, geometry, classifier)._replace(maps=estimate.maps)
    reasons = validate_frames(scattered, geometry)
    if estimate.rejection_reasons is not None:
        reasons = np.where(reasons != "", reasons, estimate.rejection_reasons)
    return estimate._replace(rejection_reasons=reasons)


@torch.inference_mode()
def _infer(scattered: np.ndarray, geometry: Geometry, weights: Weights) -> PlanarEstimate:
    network = get_cached_network(weights)
    extractor = get_cached_feature_extractor(geometry, network.grid)
    batches = [
        _convert_output(
            network(torch.tensor(scattered[start : start + _BATCH_SIZE]), extractor), geometry, network.grid
        )
        for start in range(0, len(scattered), _BATCH_SIZE)
    ]
    maps, *per_frame = zip(*batches, strict=True)
    return PlanarEstimate(
        tuple(np.concatenate(parts) for parts in zip(*maps, strict=True)),
        *(None if parts[0] is None else np.concatenate(parts) for parts in per_frame),
    )


def _convert_output(output: NetworkOutput, geometry: Geometry, grid: Geometry) -> PlanarEstimate:
    maps = [*add_background(resample_to_retina(output.contrast, geometry, grid), geometry)]
    if output.half_width is not None:
        maps.extend(resample_to_retina(output.half_width, geometry, grid))
    reasons = None
    if output.ood_logit is not None:
        reasons = np.full(len(output.ood_logit), "", object)
        reasons[~(output.ood_logit.numpy() <= 0)] = OUT_OF_DISTRIBUTION_MESSAGE  # NaN too
        if output.medium_logit is not None:
            reasons[output.medium_logit.numpy() > 0] = format_wrong_medium_message(geometry)
    return PlanarEstimate(tuple(maps), reasons, None if output.depth_m is None else output.depth_m.numpy())
