"""The result of volume reconstruction."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from recon.media import Medium


@dataclass(frozen=True)
class Detection:
    """A tumour-like inclusion that the measurement supports. It is not a diagnosis.

    Attributes:
        position_m: Its centre (x, y, z).
        diameter_m: Its diameter.
        significance: The evidence for it, in standard deviations.
    """

    position_m: tuple[float, ...]
    diameter_m: float
    significance: float


@dataclass(frozen=True)
class Volume:
    """Maps [z, y, x] of the object as it stands at turntable angle 0.

    Attributes:
        permittivity: Relative permittivity.
        conductivity: In S/m.
        x_m: The coordinates of the voxels, as are `y_m` and `z_m`.
        method: The method that made the maps.
        weights_hash: The SHA-256 of the weights file.
        tumour: A score from 0 to 1, only from weights whose metadata shows that it is useful on a test set.
        tumour_validated: False for the score in a file of release 0.1.0, which is no better than chance.
        source_hash: The SHA-256 of the file that defines a user's own method.
        residual: |measured - modelled| / |measured|, from a method that fits the data.
        noise_level: The residual that noise alone would leave.
        tissues: The fitted values of each tissue.
        detections: The inclusions found.
        reason: Any cause to doubt the maps.
        stopped: Whether the method was cancelled, so that this is its best result so far.
    """

    permittivity: np.ndarray
    conductivity: np.ndarray
    x_m: np.ndarray
    y_m: np.ndarray
    z_m: np.ndarray
    method: str
    weights_hash: str | None = None
    tumour: np.ndarray | None = None
    tumour_validated: bool = False
    source_hash: str | None = None
    residual: float | None = None
    noise_level: float | None = None
    tissues: Mapping[str, Medium] = field(default_factory=dict)
    detections: tuple[Detection, ...] = ()
    reason: str = ""
    stopped: bool = False

    @property
    def summary(self) -> str:
        """The fit and the detections as text, or "" for a method that does not fit the data."""
        if self.residual is None:
            return ""
        noise = "" if self.noise_level is None else f" (noise {self.noise_level:.1%})"
        findings = [
            f"a detection of {1e3 * each.diameter_m:.0f} mm at {format_vector(each.position_m, 1e3)} mm "
            f"(significance {each.significance:.1f})"
            for each in self.detections
        ]
        result = "; ".join(findings) or ("no search for inclusions" if self.stopped else "no detection")
        return f"a residual of {self.residual:.1%}{noise} and {result}"


def format_vector(vector: Sequence[float], scale: float = 1.0) -> str:
    """Return `vector` (x, y, z) times `scale` as text, to one decimal."""
    return ", ".join(f"{axis} = {scale * value:z.1f}" for axis, value in zip("xyz", vector, strict=True))


def normalise_angles(angles_deg: np.ndarray) -> np.ndarray:
    """Return `angles_deg` modulo 360 and rounded to 0.01, so that equal views have equal angles."""
    return np.round(angles_deg % 360, 2) % 360
