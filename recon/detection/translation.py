"""Translation of an object between two rotation scans, from the measured fields alone.

In a plane wave, a translation multiplies each plane wave of the scattered field by a known phase, so no
model of the object is needed.
"""

import numpy as np
import scipy

from recon.geometry import Geometry
from recon.resampling import make_rotation
from recon.waves.angular_spectrum import compute_axial_wavenumber

_PADDING = 16  # elements, over which the field is extended and falls to zero
_BAND_EDGES = (1.0, 1.3)  # in wavenumbers: where the band limit starts and ends
_MAX_ITERATIONS = 30
_TOLERANCE_M = 1e-7


class TranslationModel:
    """The fields that the object of one scan would give after any translation.

    The result is inexact within a few elements of the retina's border, where unmeasured field moves in.

    Args:
        scattered: Es/Ei [view, z, x].
        angles_deg: The turntable angle of each view.
        geometry: The geometry of the measurement.
    """

    def __init__(self, scattered: np.ndarray, angles_deg: np.ndarray, geometry: Geometry) -> None:
        padded = np.pad(scattered, ((0, 0), (_PADDING, _PADDING), (_PADDING, _PADDING)), "linear_ramp")
        kz, kx = np.meshgrid(
            *(2 * np.pi * np.fft.fftfreq(n, geometry.pitch_m) for n in padded.shape[1:]), indexing="ij"
        )
        k, transverse = geometry.wavenumber, np.hypot(kx, kz)
        # Beyond the visible disc there is only noise, which a move towards the retina must not amplify.
        lag = compute_axial_wavenumber(k, np.minimum(transverse, k.real)) - k
        band = np.interp(transverse / k.real, _BAND_EDGES, (1, 0))
        rotations = np.array([make_rotation(2, angle) for angle in angles_deg])
        rates = np.einsum("czx,vcp->pvzx", 1j * np.stack([-kx, lag, -kz]), rotations)
        self._scattered = scattered
        self._rates = rates.astype(np.complex64)  # d log(spectrum) / d(x, y, z), as [3, view, z, x]
        self._spectrum = (scipy.fft.fft2(padded) * band).astype(np.complex64)

    def translate(self, translation_m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return Es/Ei [view, z, x] after `translation_m` (x, y, z), and its derivatives [3, view, z, x]."""
        spectrum = self._spectrum * np.exp(np.tensordot(translation_m.astype(np.float32), self._rates, 1))
        spectra = np.concatenate([(spectrum - self._spectrum)[None], self._rates * spectrum])
        fields = scipy.fft.ifft2(spectra)[..., _PADDING:-_PADDING, _PADDING:-_PADDING]
        return self._scattered + fields[0], fields[1:]

    def fit(self, scattered: np.ndarray, mask: np.ndarray) -> np.ndarray:
        """Return the translation (x, y, z) that best explains `scattered` [view, z, x] on `mask` [z, x]."""
        translation_m = np.zeros(3)
        for _ in range(_MAX_ITERATIONS):  # Gauss-Newton
            predicted, derivatives = self.translate(translation_m)
            jacobian = derivatives[..., mask].reshape(3, -1)
            gradient = jacobian.conj() @ (scattered - predicted)[:, mask].ravel()
            step_m = np.linalg.lstsq((jacobian.conj() @ jacobian.T).real, gradient.real)[0]
            translation_m += step_m
            if np.linalg.norm(step_m) < _TOLERANCE_M:
                break
        return translation_m
