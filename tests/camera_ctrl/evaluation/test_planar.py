"""The scores of the image study, on maps whose errors are known by construction."""

import numpy as np
import pytest

from camera_ctrl.evaluation.planar import EvaluationResult, _tabulate_gland, _tabulate_intervals
from recon import Geometry

GLAND = np.array([25.0, 35.0, 45.0, 55.0])


@pytest.fixture
def results():
    """A breast of 10 x 10 pixels with a gland of 5 x 5, whose estimate is 44 + (truth - 44) / 2, +/- 5."""
    truth = np.empty((4, 2, 16, 16))
    truth[:, 0], truth[:, 1] = 73, 1
    truth[:, 0, 3:13, 3:13] = 5
    truth[:, 0, 5:10, 5:10] = GLAND[:, None, None]
    estimate = truth.copy()
    estimate[:, 0, 5:10, 5:10] = 44 + (GLAND[:, None, None] - 44) / 2
    return {
        "half": EvaluationResult(estimate, truth, Geometry(), np.zeros(4, bool), np.full(truth.shape, 5.0))
    }


def test_gland_table_gives_slope_and_coverage_of_each_quarter(results):
    fraction = np.zeros((4, 16, 16))
    fraction[:, 5:10, 5:10] = 1
    ((_, slope, *coverages),) = _tabulate_gland(results, fraction, GLAND).rows
    assert slope == pytest.approx(0.5)
    assert coverages == ["0.0%", "100.0%", "100.0%", "0.0%"]  # errors of 9.5, 4.5, 0.5 and 5.5


def test_interval_table_counts_only_pixels_of_the_object(results):
    _, coverage, mean_half_width, constant = _tabulate_intervals(results).rows[0]
    assert (coverage, mean_half_width) == ("87.5%", 5)
    assert 4.5 <= constant < 5.5
