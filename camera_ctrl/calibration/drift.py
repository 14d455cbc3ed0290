"""The change of the incident field since calibration, estimated from the readings themselves.

Readings divided by their empty-tank values are g (1 + s): the drift g is common to all elements, and s is the
scattered field. Neither the mean of s nor its border is zero, and the direct signal crosses the object too,
so none of them gives g. But s spreads from a bounded object and reaches the edge of the retina as oblique
waves, while the incident field is constant. With C the covariance of such fields plus noise, the best linear
unbiased estimate of g has the weights C^-1 1 / (1^H C^-1 1).

C is the Kronecker product of one covariance for each axis, which makes its inverse cheap. A fixed C, for any
object near the axis, serves a full-size retina. Where that estimate is poor, C is fitted to the frame. Both
fail on a retina that fits inside an object's shadow, where the shadow and the drift are indistinguishable.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from recon.geometry import Geometry

MAX_USABLE_ERROR = 0.02
#: Above this relative error of the fixed weights, fitting C is worth its few milliseconds.
_MAX_FIXED_ERROR = 0.01
_TOLERATED_FIXED_ERROR = 0.003

#: The interval that the object occupies along one axis: its centre and half-width in metres.
type _Support = tuple[float, float]
#: Eigenvalues and eigenvectors of the field's covariance along one axis.
type _Modes = tuple[np.ndarray, np.ndarray]

_DEFAULT_SUPPORT, _WIDE_SUPPORT = (0.0, 0.07), (0.0, 0.085)
_CANDIDATE_SUPPORTS = (
    *((0.01 * step, 0.015) for step in range(-5, 6)),
    *((0.015 * step, 0.04) for step in range(-2, 3)),
    _DEFAULT_SUPPORT,
)
#: Objects scatter mostly forwards: their spectrum falls off like that of features of this size.
_FEATURE_SIZE_M = 0.01
#: Noise power over scattered power on 64 x 64 elements. A lower value rejects objects better and noise worse.
_NOISE_RATIO = 0.02
#: The fraction of an object's field that may leak through the fixed weights: for those weights to be used,
#: and for any estimate to be made.
_MAX_FIXED_LEAKAGE, _MAX_LEAKAGE = 0.06, 0.2
#: The RMS error of the covariance model, relative to the incident field.
_MODEL_ERROR = 0.002
#: A fitted covariance is rejected above this reduced chi-square.
_MAX_CHI_SQUARE = 4.0
#: Selecting the support from the same data makes the formal error too small by about this factor.
_SELECTION_FACTOR = 2.0
_MAX_PROFILE_COUNT = 32


@dataclass(frozen=True)
class Drift:
    """The drift g as `factor`, and the relative `error` that the object may have caused in it.

    Fixed weights have the same small bias in every frame, which cancels in the difference of two frames if
    they are always applied in full. `tolerated_error` is the part of `error` that is accepted for that.
    """

    factor: complex = 1
    error: float = math.inf
    tolerated_error: float = 0.0

    @property
    def is_usable(self) -> bool:
        """Whether the estimate is accurate enough to correct a frame."""
        return self.error <= MAX_USABLE_ERROR


def estimate_drift(ratio: np.ndarray, geometry: Geometry) -> Drift:
    """Estimate the factor common to all elements.

    Args:
        ratio: Readings divided by the calibration, complex [z, x], with no element missing.
        geometry: The elements of `ratio`.

    Returns:
        The estimate, whose error is infinite if the retina is too small or the object too wide.
    """
    weights, leakages = _build_fixed_weights(geometry)
    drift = _apply_fixed_weights(ratio, weights, leakages) if leakages[0] <= _MAX_FIXED_LEAKAGE else Drift()
    if drift.error <= _MAX_FIXED_ERROR or leakages[0] > _MAX_LEAKAGE:
        return drift
    return min(drift, _estimate_with_fitted_support(ratio, geometry), key=lambda estimate: estimate.error)


def _apply_fixed_weights(ratio: np.ndarray, weights: np.ndarray, leakages: list[float]) -> Drift:
    # The operator @ would wake the BLAS threads and leave them spinning on the other cores.
    factor, wide_factor, *quadrant_factors = np.einsum("ij,j->i", weights, ratio.ravel()).tolist()
    field_rms = float(np.sqrt(np.mean(np.abs(ratio - factor) ** 2)))
    # An object outside the support biases some quadrants and not others. If it is symmetric, it still biases
    # the estimate for the wide support less.
    error = max(leakages[0] * field_rms, math.hypot(*(abs(other - factor) for other in quadrant_factors)) / 4)
    if abs(wide_factor - factor) > 2 * leakages[1] * field_rms:
        error = max(error, abs(wide_factor - factor))
    return Drift(factor, error / abs(factor), _TOLERATED_FIXED_ERROR) if factor else Drift()


@lru_cache(maxsize=8)
def _build_fixed_weights(geometry: Geometry) -> tuple[np.ndarray, list[float]]:
    """Return conjugated weights [6, z x], and the fraction of an object's field that leaks through each.

    They are for the default support, for the wide support, and for each quadrant alone.
    """
    rows, columns = geometry.shape
    default, wide = (
        [_compute_covariance(axis_m, geometry, support) for axis_m in (geometry.z_m, geometry.x_m)]
        for support in (_DEFAULT_SUPPORT, _WIDE_SUPPORT)
    )
    whole = slice(None)
    cases = [(default, whole, whole), (wide, whole, whole)]
    cases += [(default, z, x) for z in _split_in_half(rows) for x in _split_in_half(columns)]
    noise_power = _NOISE_RATIO * rows * columns / 64**2
    weights = np.zeros((len(cases), rows, columns), np.complex64)
    leakages = []
    for index, ((covariance_z, covariance_x), z, x) in enumerate(cases):
        modes_z, modes_x = _compute_modes(covariance_z[z, z]), _compute_modes(covariance_x[x, x])
        power, constant = _combine_modes(modes_z, modes_x)
        modal_weights = constant / (power + noise_power)
        modal_weights /= np.vdot(constant, modal_weights)
        weights[index, z, x] = (modes_z[1] @ modal_weights @ modes_x[1].T).conj()
        leakages.append(float(np.sqrt(np.sum(np.abs(modal_weights) ** 2 * power))))
    return weights.reshape(len(cases), -1), leakages


def _estimate_with_fitted_support(ratio: np.ndarray, geometry: Geometry) -> Drift:
    """Estimate the drift with the object's support, its power and the noise power taken from the frame."""
    candidates_z, candidates_x = _build_candidate_modes(geometry)
    # The weakest quarter of the modes of the widest support contains noise only.
    power, _ = _combine_modes(candidates_z[-1], candidates_x[-1])
    energy = np.abs(_project(ratio - ratio.mean(), candidates_z[-1], candidates_x[-1])) ** 2
    noise_power = np.median(energy[power <= np.quantile(power, 0.25)]) / math.log(2) + _MODEL_ERROR**2

    modes_z = _select_modes(ratio, candidates_z, noise_power)
    modes_x = _select_modes(ratio.T, candidates_x, noise_power)
    power, constant = _combine_modes(modes_z, modes_x)
    coefficients = _project(ratio, modes_z, modes_x)
    variance = max(ratio.var() - noise_power, 0) * power / power.mean() + noise_power
    precision = np.sum(np.abs(constant) ** 2 / variance)
    factor = complex(np.sum(constant.conj() * coefficients / variance) / precision)
    chi_square = np.mean(np.abs(coefficients - factor * constant) ** 2 / variance)
    if chi_square > _MAX_CHI_SQUARE or not factor:
        return Drift()
    return Drift(factor, _SELECTION_FACTOR * math.sqrt(max(chi_square, 1) / precision) / abs(factor))


def _select_modes(ratio: np.ndarray, candidates: list[_Modes], noise_power: float) -> _Modes:
    """Return the candidate that maximises the likelihood of the columns of `ratio`, each with a free mean."""
    profiles = ratio[:, :: math.ceil(ratio.shape[1] / _MAX_PROFILE_COUNT)]
    profiles = profiles - profiles.mean(axis=0)
    field_power = max(profiles.var() - noise_power, 0)

    def compute_cost(modes: _Modes) -> float:
        power, vectors = modes
        variance = field_power * power / power.mean() + noise_power
        coefficients, constant = vectors.conj().T @ profiles, vectors.sum(axis=0).conj()
        precision = np.sum(np.abs(constant) ** 2 / variance)
        misfit = np.sum(np.mean(np.abs(coefficients) ** 2, axis=1) / variance)
        explained = np.mean(np.abs((constant.conj() / variance) @ coefficients) ** 2) / precision
        return float(np.log(variance).sum() + np.log(precision) + misfit - explained)

    return min(candidates, key=compute_cost)


@lru_cache(maxsize=4)
def _build_candidate_modes(geometry: Geometry) -> list[list[_Modes]]:
    return [
        [_compute_modes(_compute_covariance(axis_m, geometry, support)) for support in _CANDIDATE_SUPPORTS]
        for axis_m in (geometry.z_m, geometry.x_m)
    ]


def _compute_modes(covariance: np.ndarray) -> _Modes:
    power, vectors = np.linalg.eigh(covariance)
    return power.clip(0), vectors


def _combine_modes(modes_z: _Modes, modes_x: _Modes) -> tuple[np.ndarray, np.ndarray]:
    """Return the power of each two-dimensional mode, and its coefficient in a constant field of 1."""
    return np.outer(modes_z[0], modes_x[0]), np.outer(modes_z[1].sum(axis=0), modes_x[1].sum(axis=0)).conj()


def _project(field: np.ndarray, modes_z: _Modes, modes_x: _Modes) -> np.ndarray:
    return modes_z[1].conj().T @ field @ modes_x[1].conj()


def _split_in_half(count: int) -> tuple[slice, slice]:
    return slice(count // 2), slice(count // 2, None)


def _compute_covariance(axis_m: np.ndarray, geometry: Geometry, support: _Support) -> np.ndarray:
    """Return the covariance along one axis of the field of random currents in `support`, at three depths."""
    centre_m, half_width_m = support
    k = geometry.wavenumber
    sources_m = np.linspace(-1.4, 1.4, 85) * half_width_m
    source_power = 1 / (1 + (sources_m / half_width_m) ** 16)
    transverse = np.linspace(-k.real, k.real, 257)
    spectra = (
        np.exp(1j * np.outer(transverse, sources_m)) / np.hypot(1, transverse * _FEATURE_SIZE_M)[:, None]
    )
    plane_waves = np.exp(-1j * np.outer(axis_m - centre_m, transverse))
    covariance = np.zeros((len(axis_m), len(axis_m)), complex)
    for fraction in (0.7, 1.0, 1.3):
        propagator = np.exp(-1j * (np.sqrt(k**2 - transverse**2) - k) * fraction * geometry.distance_m)
        fields = (plane_waves * propagator) @ spectra
        covariance += (fields * source_power) @ fields.conj().T
    return covariance / covariance.diagonal().real.max()
