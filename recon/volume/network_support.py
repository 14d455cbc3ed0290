"""The steps before and after a network in a volume method."""

import numpy as np
from torch import Tensor

from recon.errors import InputError
from recon.geometry import Geometry
from recon.networks.valid_range import VIEW_COUNT, make_volume_axes
from recon.networks.weights import Weights
from recon.planar.inference import (
    add_background,
    convert_to_physical_units,
    get_cached_network,
    get_rejection_reasons,
)
from recon.volume.result import Volume

_MAX_GAP_DEG = 1.1 * 360 / VIEW_COUNT
# One valid view in a hundred may be rejected by chance, and that must not cost a whole scan.
_MAX_REJECTED_FRACTION = 1 / 8


def compute_view_weights(
    scattered: np.ndarray, angles_deg: np.ndarray, geometry: Geometry, weights: Weights
) -> np.ndarray:
    """Return each view's fraction of the full rotation, which is 0 for a view that the network rejects.

    Args:
        scattered: Es/Ei [view, z, x].
        angles_deg: The distinct angles of the views, ascending from 0.
        geometry: The geometry of the measurement.
        weights: The network.

    Raises:
        InputError: The angles leave too wide a gap, or too many views are rejected.
    """
    gaps_deg = np.diff(angles_deg, append=angles_deg[0] + 360)
    if gaps_deg.max() > _MAX_GAP_DEG:
        raise InputError(
            f"{weights.method} needs {VIEW_COUNT} or more views over 360 degrees, and these "
            f"{len(angles_deg)} leave a gap of {gaps_deg.max():.0f} degrees: record with --views {VIEW_COUNT}"
        )
    reasons = get_rejection_reasons(scattered, geometry, weights)
    if len(rejected := np.flatnonzero(reasons != "")) > _MAX_REJECTED_FRACTION * len(angles_deg):
        raise InputError(
            f"{len(rejected)} views are rejected. At {angles_deg[rejected[0]]:g} degrees, "
            f"{reasons[rejected[0]]}"
        )
    spans_deg = (gaps_deg + np.roll(gaps_deg, 1)) * (reasons == "")
    return spans_deg / spans_deg.sum()


def build_volume(
    contrast: Tensor, geometry: Geometry, weights: Weights, tumour: np.ndarray | None = None
) -> Volume:
    """Return the volume for the `contrast` [1, 2, z, y, x] that the network in `weights` estimated."""
    permittivity, conductivity = add_background(convert_to_physical_units(contrast), geometry)[:, 0]
    x_m, y_m, z_m = make_volume_axes(get_cached_network(weights).grid)
    maps = permittivity, conductivity, x_m, y_m, z_m
    return Volume(*maps, weights.method, weights.hash, tumour, tumour_validated=tumour is not None)
