"""Registration of a measured field to a simulated one, over mirrorings and the retina's distance."""

import itertools
from dataclasses import dataclass

import numpy as np

from recon.geometry import Geometry
from recon.waves.angular_spectrum import compute_axial_wavenumber

#: As a fraction of the configured distance.
_DISTANCE_RANGE = 0.6
_DISTANCE_STEP_COUNT = 241
#: As a fraction of the wavenumber. More oblique waves miss the retina or have decayed.
_MAX_TRANSVERSE_WAVENUMBER = 0.7


@dataclass(frozen=True)
class Mirroring:
    """A symmetry of the element grid. Call it on an array [z, x] to apply it."""

    transpose: bool = False
    flip_x: bool = False
    flip_z: bool = False

    def __call__(self, array: np.ndarray) -> np.ndarray:
        array = array.T if self.transpose else array
        return array[:: -1 if self.flip_z else 1, :: -1 if self.flip_x else 1]


def list_mirrorings(shape: tuple[int, int]) -> list[Mirroring]:
    """Return the mirrorings that preserve `shape`, the identity first."""
    transposes = (False, True) if shape[0] == shape[1] else (False,)
    return [Mirroring(*flags) for flags in itertools.product(transposes, (False, True), (False, True))]


def register_fields(
    measured: np.ndarray, simulated: np.ndarray, geometry: Geometry
) -> tuple[Mirroring, float]:
    """Maximise the correlation of two fields Es/Ei [z, x] on `geometry`.

    Moving the retina by d multiplies each plane wave of Es/Ei by exp(-j (gamma - k) d).

    Returns:
        The mirroring to apply to `measured`, and the retina's distance in metres.
    """
    k = geometry.wavenumber
    padded_shape = (2 * geometry.shape[0], 2 * geometry.shape[1])
    kz, kx = (2 * np.pi * np.fft.fftfreq(count, geometry.pitch_m) for count in padded_shape)
    transverse = np.hypot(kz[:, None], kx)
    band = transverse < _MAX_TRANSVERSE_WAVENUMBER * k.real
    shifts_m = np.linspace(-1, 1, _DISTANCE_STEP_COUNT) * _DISTANCE_RANGE * geometry.distance_m
    propagators = np.exp(-1j * np.outer(shifts_m, compute_axial_wavenumber(k, transverse[band]) - k))
    shifted = np.fft.fft2(simulated, padded_shape)[band] * propagators
    shifted /= np.linalg.norm(shifted, axis=1, keepdims=True)
    candidates = list_mirrorings(geometry.shape)
    spectra = np.array([np.fft.fft2(mirror(measured), padded_shape)[band] for mirror in candidates])
    scores = (spectra.conj() @ shifted.T).real
    candidate_index, shift_index = np.unravel_index(scores.argmax(), scores.shape)
    return candidates[candidate_index], geometry.distance_m + float(shifts_m[shift_index])
