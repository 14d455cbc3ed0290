"""The study of change detection: unchanged pairs of scans, moved pairs, and pairs with a new tumour."""

from collections.abc import Sequence

import numpy as np

from camera_ctrl.evaluation.candidates import Candidate
from camera_ctrl.evaluation.report import Report, Rows, Sample, Table
from camera_ctrl.evaluation.tumours import MAX_HIT_DISTANCE_M
from camera_ctrl.evaluation.volume import compute_centroid, compute_mean_breast, get_truth_axes
from recon.detection.change import ChangeDetector
from recon.detection.result import Change
from recon.geometry import Geometry
from recon.metrics import add_noise
from recon.training.shards import Shard
from recon.volume.reconstruction import reconstruct_volume
from simulator.database.test_sets import ANGLES_DEG, MAX_ROTATION_DEG, MAX_TRANSLATION_M

NOISE_DB = 55
_TUMOUR = "new 1 cm tumour"
_LATER_SCANS = {
    "unchanged": "before",
    f"moved by up to {1e3 * MAX_TRANSLATION_M:g} mm and {MAX_ROTATION_DEG:g} degrees": "moved",
    _TUMOUR: "scattered",
}


def evaluate_change_detection(
    test_set: Shard, names: Sequence[str], geometry: Geometry, candidates: Sequence[Candidate]
) -> Report:
    """Count the findings on the "change" study's `test_set`, with the first of `candidates` as the model."""
    axes = get_truth_axes(geometry)
    centres_m = np.array([compute_centroid(fraction, axes) for fraction in test_set["volume"][:, 2]])
    results = [_detect_changes(test_set, index, geometry, candidates[0]) for index in range(len(names))]
    rows: Rows = []
    samples: list[Sample] = []
    for case, changes in zip(_LATER_SCANS, zip(*results, strict=True), strict=True):
        # A tumour that gives no finding counts as infinitely far off.
        peaks_m = np.array([change.peak_m or (np.inf,) * 3 for change in changes])
        distances_m = np.linalg.norm(peaks_m - centres_m, axis=1)
        findings = f"{np.isfinite(distances_m).sum()} of {len(names)}"
        rows.append(
            [case, findings, *(_summarise_distances(distances_m) if case == _TUMOUR else (None, None))]
        )
        samples += [
            {
                "sample": name,
                "case": case,
                "finding": change.peak_m is not None,
                "significance": change.significance,
                "distance_m": float(distance_m) if case == _TUMOUR else None,
            }
            for name, change, distance_m in zip(names, changes, distances_m, strict=True)
        ]
    guess_m = compute_centroid(compute_mean_breast(test_set, geometry), axes)
    baseline = _summarise_distances(np.linalg.norm(centres_m - guess_m, axis=1))
    rows.append(["centre of the mean breast (no measurement)", None, *baseline])
    title = f"Pairs of scans of {len(names)} breasts, with noise {NOISE_DB} dB below the incident field"
    header = "", "findings", "median distance (mm)", "within 10 mm"
    return Report([Table(title, header, rows)], samples=samples)


def _detect_changes(test_set: Shard, index: int, geometry: Geometry, candidate: Candidate) -> list[Change]:
    rng = np.random.default_rng(index)
    reference, *later_scans = (
        add_noise(test_set[key][index], NOISE_DB, rng, level=1) for key in ("before", *_LATER_SCANS.values())
    )
    volume = reconstruct_volume(reference, ANGLES_DEG, geometry, **candidate.options)
    return list(map(ChangeDetector(reference, ANGLES_DEG, geometry, volume).locate, later_scans))


def _summarise_distances(distances_m: np.ndarray) -> tuple[float, str]:
    return 1e3 * float(np.median(distances_m)), f"{np.mean(distances_m <= MAX_HIT_DISTANCE_M):.0%}"
