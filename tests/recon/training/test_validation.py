from pathlib import Path

import numpy as np
import pytest

from recon.networks.weights import Weights
from recon.training.validation import fit_interval_weights

PIXEL_COUNT = 40_000
NORMAL_90_PERCENT = 1.645


def test_interval_weights_equal_the_quantile_of_normal_errors():
    errors = abs(np.random.default_rng(0).normal(0, [[2], [0.5]], (2, PIXEL_COUNT)))
    weights = fit_interval_weights(errors, np.ones((3, PIXEL_COUNT)), np.arange(PIXEL_COUNT) % 3)
    assert weights == pytest.approx([2 * NORMAL_90_PERCENT, 0.5 * NORMAL_90_PERCENT, 0], rel=0.02)


def test_interval_weights_cover_a_rare_group_with_large_errors():
    is_gland = np.arange(PIXEL_COUNT) % 20 == 0
    deviations = np.where(is_gland, 6.0, 1.0)
    errors = abs(np.random.default_rng(0).normal(0, deviations, (2, PIXEL_COUNT)))
    half_widths = np.stack([np.ones(PIXEL_COUNT), deviations, deviations])
    plain_weight, _, gland_weight = fit_interval_weights(errors, half_widths, is_gland * 4)
    is_covered = errors[0] <= plain_weight + gland_weight * deviations
    assert is_covered.mean() == pytest.approx(0.9, abs=0.001)
    assert 0.8 <= is_covered[is_gland].mean() < 0.88


@pytest.mark.parametrize(("gland_deviation", "expected"), [(1.5, 0.931), (6.0, 0.94)])
def test_intervals_grow_up_to_a_limit_for_gland_that_no_half_width_locates(gland_deviation, expected):
    is_gland = np.arange(PIXEL_COUNT) % 10 == 0
    errors = abs(np.random.default_rng(0).normal(0, np.where(is_gland, gland_deviation, 1), (2, PIXEL_COUNT)))
    plain_weight, _, gland_weight = fit_interval_weights(errors, np.ones((3, PIXEL_COUNT)), is_gland * 4)
    # 80 % of a normal error of 1.5 lies within 1.92, which covers 93 % of this mixture.
    assert np.mean(errors[0] <= plain_weight + gland_weight) == pytest.approx(expected, abs=0.006)


@pytest.mark.parametrize(
    ("scores", "is_useful"),
    [
        (None, False),
        ({"sensitivity": 0.03, "false_positives": 0.2}, False),
        ({"sensitivity": 0.9, "false_positives": 0.6}, False),
        ({"sensitivity": 0.7, "false_positives": 0.2}, True),
    ],
)
def test_tumour_score_needs_evidence(scores, is_useful):
    assert Weights(Path(), {"tumour_test": scores}, "").has_useful_tumour_score == is_useful


@pytest.mark.parametrize(("error", "is_rejected"), [(0.2, False), (0.5, True), (1.3, True), (np.nan, True)])
def test_weights_must_beat_the_baseline(error, is_rejected):
    weights = Weights(Path("lab.safetensors"), {"validation": {"error": error, "baseline_error": 0.5}}, "")
    assert bool(weights.find_validation_failure()) == is_rejected
