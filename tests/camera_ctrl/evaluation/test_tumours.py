import numpy as np
import pytest

from camera_ctrl.evaluation.candidates import select_candidates
from camera_ctrl.evaluation.tumours import compute_sensitivities, evaluate_tumour_detection, find_detections
from camera_ctrl.evaluation.volume import get_truth_axes
from recon import Geometry, Medium
from recon.geometry import make_centred_axis
from recon.volume.full_wave import method
from recon.volume.result import Detection, Volume

AXES = [make_centred_axis(count, 0.004) for count in (30, 26, 22)]
TUMOUR_M, OTHER_POSITION_M = np.array([0.03, -0.018, 0.01]), np.array([-0.03, 0.018, -0.022])


def make_blob(centre_m):
    z, y, x = np.meshgrid(*(a - c for a, c in zip(AXES[::-1], centre_m[::-1], strict=True)), indexing="ij")
    return np.maximum(1 - np.sqrt(x**2 + y**2 + z**2) / 0.008, 0)


def test_sensitivity_counts_hits_above_the_threshold_of_each_false_positive_rate():
    true_scores, false_scores = (0.9, 0.7, 0.45, 0.25, 0), (0.8, 0.6, 0.5, 0.3, 0.2)
    detections = [
        find_detections(a * make_blob(TUMOUR_M) + b * make_blob(OTHER_POSITION_M), AXES)
        for a, b in zip(true_scores, false_scores, strict=True)
    ]
    # 1, 2 and 5 false positives in five breasts give thresholds of 0.6, 0.5 and 0.
    assert compute_sensitivities(detections, [TUMOUR_M] * 5) == [0.4, 0.4, 0.8, 0.8]


def test_every_detection_in_a_healthy_breast_is_a_false_positive():
    detections = [(TUMOUR_M[None], np.array([score])) for score in (0.5, 0.9)]
    # One false positive is permitted from a rate of 0.5 in two breasts.
    assert compute_sensitivities(detections, [TUMOUR_M, None]) == [0, 1, 1, 1]


def test_study_scores_fits_and_resumes_from_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("MWCAM_CACHE_DIR", str(tmp_path))
    axes, calls = get_truth_axes(Geometry()), []
    truth = np.zeros((2, 3, *map(len, axes[::-1])))
    truth[:, 0], truth[:, 0, 10:30, 10:30, 10:30], truth[0, 2, 20, 21, 22] = 73, 5, 1
    detection = Detection((axes[0][22], axes[1][21], axes[2][20]), 0.01, 50.0)

    def run_fit(*arguments, **options):
        calls.append(options)
        results = {"tissues": {"gland": Medium(42, 1.5)}, "detections": (detection,) * (len(calls) == 1)}
        return Volume(truth[0, 0] + 1, truth[0, 1], *axes, "full-wave", **results)

    monkeypatch.setattr(method, "run_full_wave", run_fit)
    test_set = {
        "volume": truth,
        "scattered": np.zeros((2, 16, 64, 64)),
        "gland_permittivity": np.array([40, 30]),
    }
    for _ in range(2):
        candidates = select_candidates("volume", "full-wave", None)[:1]
        sensitivity, errors = evaluate_tumour_detection(test_set, "ab", Geometry(), candidates).tables
        assert sensitivity.rows[0] == ["full-wave", *["100%"] * 4]
        assert errors.rows[0] == ["full-wave", pytest.approx(1), "50%"]
    assert len(calls) == 2
