"""Changes that affect a whole scan: rigid motion, each view's gain, and the coupling medium.

Their signatures come from the measured fields, which predict them better than an estimated object does.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy
import torch
from scipy.interpolate import CubicSpline

from recon.detection.translation import TranslationModel
from recon.geometry import Geometry
from recon.media import Medium
from recon.resampling import Axes, make_rotation, resample_rotated
from recon.waves.angular_spectrum import compute_axial_wavenumber, compute_transverse_wavenumber

_BORDER_M = 0.014  # of the retina, where a translation cannot be predicted
_MAX_UNRECORDED_CHANGE = 0.002  # of the wavenumber; about 1 K in water
_REFOCUS_BAND = 0.8  # in wavenumbers


class GlobalFit(NamedTuple):
    """The global changes between two scans. Each norm is that of one part of their difference.

    Attributes:
        residual: The difference [view, z, x] that they leave; 0 on the retina's border.
        translation_m: The displacement (x, y, z).
        rotation_deg: The rotation about the x, y and z axes.
        translation_norm: The part that the translation explains.
        rotation_norm: The further part that the rotation explains.
        medium_norm: The further part that a change of the coupling medium explains, or is expected to.
    """

    residual: np.ndarray
    translation_m: np.ndarray
    rotation_deg: np.ndarray
    translation_norm: float
    rotation_norm: float
    medium_norm: float


class GlobalChangeModel:
    """The global changes of one reference scan. Translation and gain are exact, and the others approximate.

    Args:
        reference: Es/Ei [view, z, x].
        angles_deg: The distinct angles of the views, ascending from 0.
        geometry: The geometry of the measurement.
        object_mask: The voxels [z, y, x] inside the object.
        axes_m: Their (x, y, z).

    Attributes:
        mask: The elements [z, x] that are compared.
    """

    def __init__(
        self,
        reference: np.ndarray,
        angles_deg: np.ndarray,
        geometry: Geometry,
        object_mask: np.ndarray,
        axes_m: Axes,
    ) -> None:
        self._angles_deg, self._geometry = angles_deg, geometry
        border = min(round(_BORDER_M / geometry.pitch_m), min(geometry.shape) // 4)
        self.mask = np.pad(np.ones(np.subtract(geometry.shape, 2 * border), bool), border)
        self._translation = TranslationModel(reference, angles_deg, geometry)
        path_lengths_m = _compute_path_lengths(object_mask, axes_m, angles_deg, geometry)
        self._medium_signature = _compute_medium_signature(reference, path_lengths_m, geometry)

    def fit(self, scattered: np.ndarray, medium: Medium | None = None) -> GlobalFit:
        """Fit the translation to a later scan, and then all changes together to first order.

        Args:
            scattered: Its Es/Ei [view, z, x].
            medium: Its recorded coupling medium, if that differs from the reference's.
        """
        translation_m = self._translation.fit(scattered, self.mask)
        predicted, derivatives = self._translation.translate(translation_m)
        signatures = [
            *derivatives,
            *self._compute_rotation_signatures(predicted, derivatives),
            self._medium_signature,
        ]
        arrays = np.stack([*signatures, scattered - predicted]) * self.mask
        # Each view's gain is projected out of every array, which is the same as fitting it.
        total = (1 + predicted) * self.mask
        total /= np.linalg.norm(total, axis=(1, 2), keepdims=True)
        arrays -= total * (total.conj() * arrays).sum(axis=(2, 3), keepdims=True)
        # The coefficients are complex, since the medium's loss changes too.
        basis, triangle = np.linalg.qr(arrays[:-1].reshape(len(signatures), -1).T)
        projections = basis.conj().T @ arrays[-1].ravel()
        # Without a limit, a change of the medium could explain a tumour in the centre of a small object.
        k, unit_norm = self._geometry.wavenumber, abs(triangle[6, 6])
        recorded_norm = (
            abs(replace(self._geometry, medium=medium or self._geometry.medium).wavenumber - k) * unit_norm
        )
        max_norm = recorded_norm + _MAX_UNRECORDED_CHANGE * k.real * unit_norm
        projections[6] *= max_norm / max(abs(projections[6]), max_norm)
        coefficients = np.linalg.lstsq(triangle, projections)[0].real
        translation_m += coefficients[:3]
        return GlobalFit(
            arrays[-1] - (basis @ projections).reshape(scattered.shape),
            translation_m,
            coefficients[3:6],
            float(np.linalg.norm(np.tensordot(translation_m, arrays[:3], 1))),
            float(np.linalg.norm(projections[3:6])),
            float(max(abs(projections[6]), recorded_norm)),
        )

    def _compute_rotation_signatures(
        self, scattered: np.ndarray, derivatives: np.ndarray
    ) -> list[np.ndarray]:
        """Return d(Es/Ei) per degree about x, y and z, given its `derivatives` for a translation."""
        # A tilt translates each part of the object, which lies near the plane y = 0 in front of its element.
        x_m, z_m = np.meshgrid(self._geometry.x_m, self._geometry.z_m)
        rotations = np.array([make_rotation(2, angle) for angle in self._angles_deg])
        positions_m = np.einsum("czx,vcp->vzxp", np.stack([x_m, 0 * x_m, z_m]), rotations)
        tilts = [
            np.einsum("vzxp,pvzx->vzx", np.cross(axis, positions_m), derivatives)
            for axis in np.radians(np.eye(3)[:2])
        ]
        # A rotation about z moves each view towards the next.
        closed_angles_deg = np.append(self._angles_deg, self._angles_deg[0] + 360)
        spline = CubicSpline(
            closed_angles_deg, np.concatenate([scattered, scattered[:1]]), bc_type="periodic"
        )
        return [*tilts, spline(self._angles_deg, 1)]


def _compute_path_lengths(
    mask: np.ndarray, axes_m: Axes, angles_deg: np.ndarray, geometry: Geometry
) -> np.ndarray:
    """Return the thickness [view, z, x] of the object in front of each element, in metres."""
    voxels, (_, y_m, _) = torch.from_numpy(mask).float()[None], axes_m
    views = (
        resample_rotated(voxels, axes_m, (geometry.x_m, y_m, geometry.z_m), make_rotation(2, -angle))[0]
        for angle in angles_deg
    )
    return np.array([view.sum(1).numpy() for view in views]) * (y_m[1] - y_m[0])


def _compute_medium_signature(
    scattered: np.ndarray, path_lengths_m: np.ndarray, geometry: Geometry
) -> np.ndarray:
    """Return d(Es/Ei) / dk, up to a factor.

    A change of the wavenumber shifts the phase of the incident wave, and of the wave that crosses the object
    by less, in proportion to the path inside it. That is applied in a plane through the object's near half.
    """
    k, transverse = geometry.wavenumber, compute_transverse_wavenumber(geometry)
    lag = compute_axial_wavenumber(k, np.minimum(transverse, _REFOCUS_BAND * k.real)) - k
    transfer = np.exp(-1j * lag * (geometry.distance_m - path_lengths_m.max() / 4))
    band = transverse < _REFOCUS_BAND * k.real
    total = 1 + scipy.fft.ifft2(scipy.fft.fft2(scattered) * band / transfer)
    return scipy.fft.ifft2(scipy.fft.fft2(total * path_lengths_m) * band * transfer)
