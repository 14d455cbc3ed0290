"""The volume method `volume-unet`."""

from typing import cast

import numpy as np
import torch

from recon.geometry import Geometry
from recon.networks.valid_range import VIEW_COUNT
from recon.networks.volume_unet import VolumeUNet
from recon.networks.weights import Weights
from recon.planar.inference import get_cached_feature_extractor, get_cached_network
from recon.volume.network_support import build_volume, compute_view_weights
from recon.volume.result import Volume


def run_volume_unet(
    scattered: np.ndarray, angles_deg: np.ndarray, geometry: Geometry, *, weights: Weights
) -> Volume:
    """Reconstruct Es/Ei [view, z, x], at distinct ascending `angles_deg`, with the network in `weights`.

    The volume has a tumour score only if the weights' metadata shows that it is useful on a test set.
    """
    contrast, tumour = infer_volume(scattered, angles_deg, geometry, weights)
    return build_volume(contrast, geometry, weights, tumour if weights.has_useful_tumour_score else None)


@torch.inference_mode()
def infer_volume(
    scattered: np.ndarray, angles_deg: np.ndarray, geometry: Geometry, weights: Weights
) -> tuple[torch.Tensor, np.ndarray]:
    """Return the network's contrast [1, 2, z, y, x], and its tumour score [z, y, x], validated or not."""
    view_weights = compute_view_weights(scattered, angles_deg, geometry, weights)
    network = cast(VolumeUNet, get_cached_network(weights))
    extractor = get_cached_feature_extractor(geometry, network.grid)
    arrays = scattered, angles_deg.astype("f4"), view_weights.astype("f4")
    batches = zip(*(torch.from_numpy(array).split(VIEW_COUNT) for array in arrays), strict=True)
    features = [network.lift_views(fields[None], extractor, *rest) for fields, *rest in batches]
    contrast, logit = network.refine_volume(torch.stack(features).sum(0))
    return contrast, logit[0].sigmoid().numpy()
