import numpy as np
import pytest

from recon import metrics


def test_errors_of_a_square_match_the_closed_form():
    truth = np.full((12, 12), 73.0)
    truth[2:10, 2:10] = 5
    estimate = truth.copy()
    estimate[4:8, 4:8] += 17  # exactly the core
    estimate[2, 2] += 68
    assert metrics.compute_core_error(estimate, truth, 73) == 17
    assert metrics.compute_contrast_error(estimate, truth, 73) == pytest.approx(np.sqrt(2) / 8)
    assert metrics.compute_contrast_error(np.full_like(truth, 73), truth, 73) == 1


def test_noise_has_the_stated_level():
    field = np.full((2, 200, 200), 1j) * [[[1]], [[5]]]
    noise = metrics.add_noise(field, 20, np.random.default_rng(0)) - field
    assert noise.std(axis=(1, 2)) == pytest.approx([0.1, 0.5], rel=0.02)


def test_paper_spectrum_has_197_bins():
    rng = np.random.default_rng(0)
    assert (
        np.count_nonzero(metrics.compute_paper_spectrum(rng.random((64, 64)) + 1j * rng.random((64, 64))))
        == 197
    )


def test_core_of_a_volume_is_eroded_along_all_three_axes():
    truth = np.full((1, 12, 12, 12), 73.0)
    truth[:, 2:10, 2:10, 2:10] = 5
    estimate = truth.copy()
    estimate[:, 4:8, 4:8, 4:8] += 17
    assert metrics.compute_core_error(estimate, truth, 73, dimensions=3) == 17
