"""The study of tumour detection in rotation scans of breasts with one tumour in their fat, or with none."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from camera_ctrl.evaluation.candidates import Candidate
from camera_ctrl.evaluation.report import (
    Case,
    Report,
    Rows,
    Sample,
    Table,
    list_samples,
    select_best_median_worst,
)
from camera_ctrl.evaluation.volume import (
    BASELINE,
    compute_centroid,
    compute_mean_breast,
    describe_fits,
    get_truth_axes,
    reconstruct_test_scan,
    resample_volume,
)
from recon import metrics
from recon.geometry import Geometry
from recon.peaks import find_peaks, get_positions
from recon.resampling import Axes
from recon.training.shards import Shard
from recon.volume.result import Volume
from recon.volume.unet_method import infer_volume
from simulator.database.test_sets import ANGLES_DEG

NOISE_DB = 45
FALSE_POSITIVE_RATES = (0.2, 0.5, 1.0, 2.0)
MAX_HIT_DISTANCE_M = 0.01
_MAX_GLAND_ERROR = 0.1

type Detections = tuple[np.ndarray, np.ndarray]
"""Positions [detection, (x, y, z)] and their scores."""


def find_detections(score: np.ndarray, axes: Axes) -> Detections:
    """Return the peaks of a smoothed `score` [z, y, x] on `axes`."""
    smooth = ndimage.gaussian_filter(score, 1)
    indices = np.nonzero(find_peaks(smooth, 7))
    return get_positions(indices, axes), smooth[indices]


def compute_sensitivities(
    detections: Sequence[Detections], centres_m: Sequence[np.ndarray | None]
) -> list[float]:
    """Return the fraction of tumours detected within 1 cm, at each of `FALSE_POSITIVE_RATES` per breast.

    Args:
        detections: Those of each breast, with positive scores.
        centres_m: The (x, y, z) of each breast's tumour, or None for a healthy breast.
    """
    hit_scores, false_scores = [], []
    for (positions_m, scores), centre_m in zip(detections, centres_m, strict=True):
        is_hit = np.zeros(len(scores), bool)
        if centre_m is not None:
            is_hit = np.linalg.norm(positions_m - centre_m, axis=1) <= MAX_HIT_DISTANCE_M
            hit_scores.append(scores[is_hit].max(initial=0))
        false_scores += scores[~is_hit].tolist()
    return [
        metrics.compute_sensitivity(hit_scores, false_scores, int(rate * len(detections)))
        for rate in FALSE_POSITIVE_RATES
    ]


def _list_detections(
    candidate: Candidate, volume: Volume, scan: np.ndarray, geometry: Geometry
) -> Detections:
    if "tumour" in candidate.spec.outputs:  # a volume omits a score that has not been validated
        _, score = infer_volume(scan, ANGLES_DEG, geometry, candidate.weights)
        return find_detections(score, get_truth_axes(geometry))
    positions_m = np.reshape([each.position_m for each in volume.detections], (-1, 3))
    return positions_m, np.array([each.significance for each in volume.detections])


def _compute_gland_errors(volumes: Sequence[Volume], expected: np.ndarray) -> np.ndarray:
    """Return the relative error of each fitted gland permittivity, or NaN for a method that fits none."""
    fitted = [each.tissues["gland"].permittivity if "gland" in each.tissues else np.nan for each in volumes]
    return fitted / expected - 1


def evaluate_tumour_detection(
    test_set: Shard, names: Sequence[str], geometry: Geometry, candidates: Sequence[Candidate]
) -> Report:
    """Score the detections and the volumes of `candidates` on the "tumours" study's `test_set`."""
    axes, truth, fractions = get_truth_axes(geometry), test_set["volume"][:, :2], test_set["volume"][:, 2]
    scans = [
        metrics.add_noise(scan, NOISE_DB, np.random.default_rng(index), level=1)
        for index, scan in enumerate(test_set["scattered"])
    ]
    centres_m = [compute_centroid(fraction, axes) if fraction.any() else None for fraction in fractions]
    sensitivity_rows: Rows = []
    error_rows: Rows = []
    samples: list[Sample] = []
    cases: list[Case] = []
    for candidate in candidates:
        method, volumes = candidate.spec.name, [reconstruct_test_scan(candidate, s, geometry) for s in scans]
        found = [_list_detections(candidate, *pair, geometry) for pair in zip(volumes, scans, strict=True)]
        maps = np.array([resample_volume(volume, axes, geometry) for volume in volumes])
        errors = metrics.compute_map_errors(maps, truth, geometry.medium, dimensions=3)
        gland_errors = _compute_gland_errors(volumes, test_set["gland_permittivity"])
        gland = f"{np.mean(abs(gland_errors) <= _MAX_GLAND_ERROR):.0%}"
        sensitivity_rows.append([method, *(f"{s:.0%}" for s in compute_sensitivities(found, centres_m))])
        core_error = metrics.compute_finite_mean(errors["core_error"])
        error_rows.append([method, core_error, gland if np.isfinite(gland_errors).any() else None])
        distances_m = [
            np.nan if centre_m is None else np.linalg.norm(positions_m - centre_m, axis=1).min(initial=np.inf)
            for (positions_m, _), centre_m in zip(found, centres_m, strict=True)
        ]
        samples += list_samples({
            "sample": names,
            "method": method,
            "has_tumour": fractions.any(axis=(1, 2, 3)),
            "distance_m": distances_m,
            "gland_permittivity": test_set["gland_permittivity"],
            "gland_error": gland_errors,
            **errors,
            **describe_fits(volumes),
        })  # fmt: skip
        cases = cases or select_best_median_worst(
            names, errors["core_error"], *_extract_slices(fractions, truth, maps)
        )

    guesses = np.random.default_rng(0).random(fractions.shape) * compute_mean_breast(test_set, geometry)
    sensitivities = compute_sensitivities([find_detections(guess, axes) for guess in guesses], centres_m)
    sensitivity_rows.append(["random positions (no measurement)", *(f"{s:.0%}" for s in sensitivities)])
    mean_errors = metrics.compute_core_error(
        truth[:, 0].mean(0), truth[:, 0], geometry.medium.permittivity, 3
    )
    error_rows.append([BASELINE, metrics.compute_finite_mean(mean_errors), None])
    title = (
        f"Sensitivity by false positives per breast: {sum(c is not None for c in centres_m)} tumours of 1 to "
        f"2 cm in {len(names)} breasts, with noise {NOISE_DB} dB below the incident field"
    )
    tables = [
        Table(title, ("", *(f"{rate:g}" for rate in FALSE_POSITIVE_RATES)), sensitivity_rows),
        Table("Their volumes", ("", "3D core error", f"gland within {_MAX_GLAND_ERROR:.0%}"), error_rows),
    ]
    return Report(tables, cases, axes[:2], "xy", samples)


def _extract_slices(tumour_fractions: np.ndarray, *volumes: np.ndarray) -> list[np.ndarray]:
    """Return the horizontal slice of each of `volumes` through the tumour, or else through the centre."""
    areas = tumour_fractions.sum(axis=(2, 3))
    heights = np.where(areas.any(axis=1), areas.argmax(axis=1), areas.shape[1] // 2)
    return [each[np.arange(len(each)), :, heights] for each in volumes]
