"""The results of planar reconstruction."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np


class PlanarEstimate(NamedTuple):
    """What a built-in planar method returns for a batch of frames.

    Attributes:
        maps: Float32 [frame, z, x] arrays, in the order of the method's `MethodSpec.outputs`.
        rejection_reasons: For each frame, why its maps are invalid, or "". None accepts every frame.
        object_depth_m: For each frame, the estimated y of the object's centroid.
    """

    maps: tuple[np.ndarray, ...]
    rejection_reasons: np.ndarray | None = None
    object_depth_m: np.ndarray | None = None


@dataclass(frozen=True)
class Image:
    """Reconstructed frames. Maps are [..., z, x] on the retina's coordinates, with the input's leading axes.

    Attributes:
        currents: The back-propagated currents, in 1/m.
        method: The method that made the other maps, or "backprop" if there are none.
        permittivity: Relative permittivity. It is None if all frames are rejected, and NaN in those that are.
        conductivity: Likewise, in S/m.
        permittivity_uncertainty: The half-width of the 90 % interval, if the method gives one.
        conductivity_uncertainty: Likewise, in S/m.
        reason: Why the first rejected frame has no maps, or would have none if it were not forced.
        rejection_reasons: That reason for each frame, or "".
        forced: For each frame, whether it has maps despite a rejection. Such maps are unreliable.
        weights_hash: The SHA-256 of the weights file.
        source_hash: The SHA-256 of the file that defines a user's own method.
        object_depth_m: For each frame, the estimated y of the object's centroid, or NaN. An object on the
            turntable's axis reads near 0, unless the geometry's `distance_m` is wrong.
    """

    currents: np.ndarray
    method: str
    permittivity: np.ndarray | None = None
    conductivity: np.ndarray | None = None
    permittivity_uncertainty: np.ndarray | None = None
    conductivity_uncertainty: np.ndarray | None = None
    reason: str | None = None
    rejection_reasons: np.ndarray = field(default_factory=lambda: np.array("", object))
    forced: np.ndarray = field(default_factory=lambda: np.array(False))
    weights_hash: str | None = None
    source_hash: str | None = None
    object_depth_m: np.ndarray | None = None
