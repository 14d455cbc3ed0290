"""Error measures. Maps are [..., row, column], and a measure of maps has one value for each map."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from recon.media import Medium

MEASURES = ("permittivity_contrast_error", "conductivity_contrast_error", "core_error")
CORE_DEPTH_PIXELS = 2
OUTLINE_CONTRAST = 0.2
"""The relative contrast at which a volume's outline is taken: half-way from water to skin."""
_BACKGROUND_TOLERANCE = 0.02


def compute_contrast_error(estimate: np.ndarray, truth: np.ndarray, background: ArrayLike) -> np.ndarray:
    """Return |estimate - truth| / |truth - background| in Frobenius norms, or NaN if there is no object.

    An estimate that equals `background`, the coupling medium's value, scores 1.
    """
    error, contrast = (np.linalg.norm(a, axis=(-2, -1)) for a in (estimate - truth, truth - background))
    return error / np.where(contrast > 0, contrast, np.nan)


def compute_relative_error(estimate: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Return |estimate - truth| / |truth| in Frobenius norms, which is the ring paper's measure."""
    return compute_contrast_error(estimate, truth, 0)


def compute_object_mask(permittivity: np.ndarray, background: ArrayLike) -> np.ndarray:
    """Return the mask of the pixels whose `permittivity` differs from `background` by over 2 %."""
    return np.abs(permittivity - background) > _BACKGROUND_TOLERANCE * np.asarray(background)


def compute_core_error(
    estimate: np.ndarray, truth: np.ndarray, background: ArrayLike, dimensions: int = 2
) -> np.ndarray:
    """Return the mean absolute error two or more pixels inside the object, or NaN if there is no such pixel.

    Args:
        estimate: Permittivity maps.
        truth: The ground truth, of the same shape.
        background: The coupling medium's permittivity.
        dimensions: The number of trailing axes that form one map: 3 for volumes.
    """
    from scipy import ndimage

    axes = tuple(range(-dimensions, 0))
    cross = ndimage.generate_binary_structure(dimensions, 1)[(None,) * (truth.ndim - dimensions)]
    core = ndimage.binary_erosion(compute_object_mask(truth, background), cross, CORE_DEPTH_PIXELS)
    pixel_count = core.sum(axes)
    return (np.abs(estimate - truth) * core).sum(axes) / np.where(pixel_count > 0, pixel_count, np.nan)


def compute_map_errors(
    estimate: np.ndarray, truth: np.ndarray, medium: Medium, dimensions: int = 2
) -> dict[str, np.ndarray]:
    """Return each of `MEASURES` for each sample, and for volumes also the "dice" score of the outline.

    Args:
        estimate: Maps [sample, (permittivity, conductivity), ...].
        truth: The ground truth, of the same shape.
        medium: The coupling medium.
        dimensions: The number of axes of one map: 3 for volumes.
    """
    flat_estimate, flat_truth = (maps.reshape(*maps.shape[:2], 1, -1) for maps in (estimate, truth))
    backgrounds = np.reshape([medium.permittivity, medium.conductivity], (2, 1, 1))
    values = [*compute_contrast_error(flat_estimate, flat_truth, backgrounds).T]
    values.append(compute_core_error(estimate[:, 0], truth[:, 0], medium.permittivity, dimensions))
    errors = dict(zip(MEASURES, values, strict=True))
    if dimensions == 3:
        outlines = (
            abs(maps[:, 0] / medium.permittivity - 1) > OUTLINE_CONTRAST for maps in (estimate, truth)
        )
        errors["dice"] = np.array([compute_dice_score(*pair) for pair in zip(*outlines, strict=True)])
    return errors


def compute_finite_mean(values: Sequence[Any] | np.ndarray) -> float:
    """Return the mean of the finite `values`, or NaN if there are none."""
    array = np.asarray(values, float)
    return float(array[np.isfinite(array)].mean()) if np.isfinite(array).any() else np.nan


def add_noise(
    field: np.ndarray, snr_db: float, rng: np.random.Generator, level: float | None = None
) -> np.ndarray:
    """Return `field` [..., z, x] plus complex white noise `snr_db` below `level`, or below each map's RMS."""
    rms = np.sqrt(np.mean(abs(field) ** 2, axis=(-2, -1), keepdims=True)) if level is None else level
    noise = rng.standard_normal((*field.shape, 2)).view(complex)[..., 0] / np.sqrt(2)
    return (field + noise * rms * 10 ** (-snr_db / 20)).astype(np.complex64)


def compute_interval_coverage(error: np.ndarray, half_width: np.ndarray) -> tuple[float, float]:
    """Return the fraction of `error` within `half_width`, and the constant half-width of equal coverage."""
    coverage = float(np.mean(abs(error) <= half_width))
    return coverage, float(np.quantile(abs(error), coverage))


def compute_threshold(false_scores: ArrayLike, false_positive_count: int) -> float:
    """Return the lowest threshold that at most `false_positive_count` of `false_scores` exceed."""
    return float(np.sort(false_scores, axis=None)[::-1][false_positive_count:].max(initial=0))


def compute_sensitivity(
    hit_scores: Sequence[float], false_scores: Sequence[float], false_positive_count: int
) -> float:
    """Return the fraction of `hit_scores` above the lowest threshold that permits `false_positive_count`.

    Scores are positive, and a target that was missed has a hit score of 0.
    """
    threshold = compute_threshold(false_scores, false_positive_count)
    return float(np.mean(np.array(hit_scores) > threshold))


def compute_binned_means(values: np.ndarray, keys: np.ndarray, edges: Sequence[float]) -> list[float]:
    """Return the mean of `values` in each bin of `keys` between consecutive `edges`; NaN if empty."""
    members = [(low <= keys) & (keys < high) for low, high in pairwise(edges)]
    return [float(values[mask].mean()) if mask.any() else np.nan for mask in members]


def compute_slope(estimate: np.ndarray, truth: np.ndarray) -> float:
    """Return the least-squares slope of `estimate` against `truth`, or NaN if `truth` is constant."""
    return float(np.polyfit(truth, estimate, 1)[0]) if len(np.unique(truth)) > 1 else np.nan


def compute_dice_score(first: np.ndarray, second: np.ndarray) -> float:
    """Return the Dice coefficient of two masks of one shape."""
    return float(2 * (first & second).sum() / max(first.sum() + second.sum(), 1))


def compute_paper_spectrum(contrast: np.ndarray) -> np.ndarray:
    """Return the half-disc spectrum of a complex `contrast` on a quarter-wavelength grid.

    As in the camera paper, each part of the image is scaled to 0..1, and the spectrum to a peak of 1.
    """
    shifted = [part - part.min(axis=(-2, -1), keepdims=True) for part in (contrast.real, contrast.imag)]
    real, imaginary = (part / np.maximum(part.max(axis=(-2, -1), keepdims=True), 1e-12) for part in shifted)
    radius = min(contrast.shape[-2:]) // 8
    index = np.arange(-radius, radius + 1)
    spectrum = np.fft.fft2(real + 1j * imaginary)[..., index[:, None], index] * (
        index**2 + index[:, None] ** 2 <= radius**2
    )
    return spectrum / np.maximum(abs(spectrum).max(axis=(-2, -1), keepdims=True), 1e-12)
