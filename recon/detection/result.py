"""The result of change detection."""

from dataclasses import dataclass

import numpy as np

from recon.volume.result import format_vector


@dataclass(frozen=True)
class Change:
    """The local change between two rotation scans, in the frame of the earlier one at angle 0.

    Files of release 0.1.0 hold only the maps and an untested `peak_m`; the other values are then None.

    Attributes:
        strength: The significance [z, y, x] of a point-like change at each voxel, in standard deviations.
        x_m: The coordinates of the voxels, as are `y_m` and `z_m`.
        peak_m: The most plausible (x, y, z) of the change, or None if none is significant.
        significance: The maximum of `strength`.
        threshold: The significance above which a change is reported.
        noise_level: The RMS noise of one element of the scans' difference, relative to the incident field.
        translation_m: The fitted displacement (x, y, z) of the object.
        rotation_deg: Its fitted rotation about the x, y and z axes, which is approximate.
        has_moved: Whether that rigid motion is significant. It is removed in either case.
    """

    strength: np.ndarray
    x_m: np.ndarray
    y_m: np.ndarray
    z_m: np.ndarray
    peak_m: tuple[float, ...] | None
    significance: float | None = None
    threshold: float | None = None
    noise_level: float | None = None
    translation_m: tuple[float, ...] | None = None
    rotation_deg: tuple[float, ...] | None = None
    has_moved: bool = False

    @property
    def summary(self) -> str:
        """The finding and the motion, as text without a final full stop."""
        finding = "no significant change"
        if self.peak_m is not None:
            finding = f"a change at {format_vector(self.peak_m, 1e3)} mm"
        if self.significance is None:
            return f"{finding} (significance not tested)"
        finding += f" (significance {self.significance:.1f}, threshold {self.threshold:g})"
        if self.has_moved and self.translation_m and self.rotation_deg:
            finding += (
                f", after removing a translation of {format_vector(self.translation_m, 1e3)} mm "
                f"and a rotation of {format_vector(self.rotation_deg)} degrees"
            )
        return finding
