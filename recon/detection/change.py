"""Detection of a local change between two rotation scans."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from recon.detection.global_changes import GlobalChangeModel, GlobalFit
from recon.detection.matched_filter import SOLVE_COUNT, MatchedFilter
from recon.detection.noise import whiten_difference
from recon.detection.result import Change
from recon.geometry import Geometry
from recon.media import Medium
from recon.methods.registry import AUTO
from recon.peaks import get_positions
from recon.progress import Progress
from recon.volume.reconstruction import average_views, reconstruct_volume
from recon.volume.result import Volume

SIGNIFICANCE_THRESHOLD = 5.0
# The error that removing a global change leaves in the filter's response, relative to the norm removed.
_TRANSLATION_ERROR = 0.002
_ROTATION_ERROR = 0.1
_MEDIUM_ERROR = 0.13
# A smaller motion is not reported.
_MIN_TRANSLATION_M = 1e-4
_MIN_ROTATION_DEG = 0.2
_MIN_MOTION_FRACTION = 0.5  # of the signal that the global changes leave
_HALF_WEIGHT_PERMITTIVITY = 45.0


def locate_change(
    before: ArrayLike,
    after: ArrayLike,
    angles_deg: ArrayLike,
    geometry: Geometry,
    *,
    after_medium: Medium | None = None,
    method: str = AUTO,
    weights: str | Path | None = None,
    progress: Progress | None = None,
) -> Change:
    """Test two rotation scans of one object for a local change, such as a new tumour.

    Rigid motion, a gain for each view and a change of the coupling medium are fitted and removed first. Any
    other deformation of the object counts as a change.

    Args:
        before: Es/Ei [view, z, x] of the earlier scan.
        after: That of the later scan, at the same angles.
        angles_deg: The turntable angle of each view.
        geometry: The geometry of the earlier scan.
        after_medium: The coupling medium of the later scan, if it differs from that of `geometry`.
        method, weights: As for `reconstruct_volume`, which estimates the object from `before`.
        progress: Called with the completed and total steps.

    Raises:
        InputError: An argument is invalid, `before` gives no volume, or the tank is empty.
    """
    (earlier, angles), (later, _) = (average_views(scan, angles_deg, geometry) for scan in (before, after))
    volume = reconstruct_volume(earlier, angles, geometry, method=method, weights=weights, progress=progress)
    change = ChangeDetector(earlier, angles, geometry, volume, progress).locate(later, after_medium)
    if progress:
        progress(SOLVE_COUNT, SOLVE_COUNT)
    return change


class ChangeDetector:
    """Compares any number of later scans with one reference scan, whose fields it solves once.

    Args:
        reference: Es/Ei [view, z, x].
        angles_deg: The distinct angles of the views, ascending from 0.
        geometry: The geometry of all scans.
        volume: The estimate of the object in `reference`.
        progress: Called with the completed and total steps.
    """

    def __init__(
        self,
        reference: np.ndarray,
        angles_deg: np.ndarray,
        geometry: Geometry,
        volume: Volume,
        progress: Progress | None = None,
    ) -> None:
        self._geometry, self._axes_m = geometry, (volume.x_m, volume.y_m, volume.z_m)
        self._permittivity = volume.permittivity
        self._filter = MatchedFilter(volume, angles_deg, geometry, progress or (lambda done, total: None))
        self._global_changes = GlobalChangeModel(
            reference, angles_deg, geometry, self._filter.mask, self._axes_m
        )

    def locate(self, scattered: np.ndarray, medium: Medium | None = None) -> Change:
        """Return the change from the reference to the later scan `scattered` [view, z, x] in `medium`."""
        fit = self._global_changes.fit(scattered, medium)
        difference, noise_level = whiten_difference(fit.residual, scattered, self._geometry)
        errors = [
            noise_level,
            _TRANSLATION_ERROR * fit.translation_norm,
            _ROTATION_ERROR * fit.rotation_norm,
            _MEDIUM_ERROR * fit.medium_norm,
        ]
        strength = self._filter.apply(difference) / float(np.linalg.norm(errors))
        return Change(
            strength,
            *self._axes_m,
            peak_m=self._find_peak(strength) if strength.max() > SIGNIFICANCE_THRESHOLD else None,
            significance=float(strength.max()),
            threshold=SIGNIFICANCE_THRESHOLD,
            noise_level=noise_level,
            translation_m=tuple(fit.translation_m.tolist()),
            rotation_deg=tuple(fit.rotation_deg.tolist()),
            has_moved=_is_motion_significant(fit, noise_level),
        )

    def _find_peak(self, strength: np.ndarray) -> tuple[float, ...]:
        """Return the most plausible (x, y, z) among the significant voxels.

        Errors of the estimated object move the response from fat to the nearest edge of the gland, where a
        tumour has little contrast. The weight therefore falls as the permittivity rises.
        """
        weighted = ndimage.gaussian_filter(strength / (1 + self._permittivity / _HALF_WEIGHT_PERMITTIVITY), 1)
        index = np.unravel_index((weighted * (strength > SIGNIFICANCE_THRESHOLD)).argmax(), strength.shape)
        return tuple(get_positions(index, self._axes_m).tolist())


def _is_motion_significant(fit: GlobalFit, noise_level: float) -> bool:
    """Require the motion to exceed the noise, and the part of any local change that resembles a motion."""
    excess_power = np.linalg.norm(fit.residual) ** 2 - np.count_nonzero(fit.residual) * noise_level**2
    min_norm = max(
        2 * SIGNIFICANCE_THRESHOLD * noise_level, _MIN_MOTION_FRACTION * max(excess_power, 0) ** 0.5
    )
    is_large = (
        np.linalg.norm(fit.translation_m) > _MIN_TRANSLATION_M
        or np.linalg.norm(fit.rotation_deg) > _MIN_ROTATION_DEG
    )
    return bool(is_large and np.hypot(fit.translation_norm, fit.rotation_norm) > min_norm)
