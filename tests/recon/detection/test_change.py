from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recon import InputError, Medium, locate_change, reconstruct_volume
from recon.detection.change import ChangeDetector
from recon.detection.global_changes import GlobalChangeModel
from recon.detection.noise import whiten_difference
from recon.detection.translation import TranslationModel
from recon.metrics import add_noise
from recon.resampling import make_rotation
from tests.recon.ball_scans import ANGLES_DEG, CENTRE_M, GEOMETRY, HEALTHY, TUMOUR, WITH_TUMOUR, compute_scan

NOISE_DB = 55
TRANSLATION_M = np.array([1.2e-3, -1.4e-3, 0.8e-3])


def measure(scan, seed=1, noise_db=NOISE_DB):
    return add_noise(scan, noise_db, np.random.default_rng(seed), level=1)


@pytest.fixture(scope="module")
def healthy():
    return compute_scan(HEALTHY)


@pytest.fixture(scope="module")
def detector(healthy):
    reference = measure(healthy, seed=0)
    return ChangeDetector(
        reference, ANGLES_DEG, GEOMETRY, reconstruct_volume(reference, ANGLES_DEG, GEOMETRY)
    )


def test_new_calibration_and_gain_give_no_finding(detector, healthy):
    gain = 1.01 * (1 + measure(np.zeros(GEOMETRY.shape), seed=2, noise_db=45))
    change = detector.locate(measure((1 + healthy) * gain - 1))
    assert change.peak_m is None and not change.has_moved
    assert change.summary.startswith("no significant change")


def test_translation_is_reported_and_gives_no_finding(detector):
    change = detector.locate(measure(compute_scan(HEALTHY, CENTRE_M + TRANSLATION_M)))
    assert change.peak_m is None and change.has_moved
    # A ball's rotation about the origin is itself a translation, so only their sum is determined.
    displacement_m = change.translation_m + np.cross(np.radians(change.rotation_deg), CENTRE_M)
    assert displacement_m == pytest.approx(TRANSLATION_M, abs=3e-5)
    assert "after removing a translation of x = 1.2" in change.summary


def test_new_tumour_is_located_despite_a_translation(detector):
    change = detector.locate(measure(compute_scan(WITH_TUMOUR, CENTRE_M + TRANSLATION_M)))
    assert change.significance > change.threshold
    assert np.linalg.norm(change.peak_m - CENTRE_M) < 0.01


def test_peak_in_fat_is_preferred_to_a_slightly_higher_one_in_gland(detector, monkeypatch):
    x, y, z = np.ix_(*detector._axes_m[::-1])[::-1]
    in_fat, in_gland = (np.exp(-((x - centre) ** 2 + y**2 + z**2) / 0.008**2) for centre in (-0.015, 0.015))
    monkeypatch.setattr(detector, "_permittivity", np.where(x > 0, 44, 5))
    assert detector._find_peak(20 * in_fat + 25 * in_gland) == pytest.approx((-0.015, 0, 0), abs=0.003)
    assert detector._find_peak(20 * in_fat + 50 * in_gland) == pytest.approx((0.015, 0, 0), abs=0.003)


def test_recorded_change_of_the_medium_gives_no_finding(detector):
    warmer = Medium(72.7, 0.98)
    scan = compute_scan(HEALTHY, geometry=replace(GEOMETRY, medium=warmer))
    assert detector.locate(measure(scan), warmer).peak_m is None


def test_empty_tank_is_rejected(healthy):
    with pytest.raises(InputError, match="empty tank"):
        locate_change(0 * healthy, 0 * healthy, ANGLES_DEG, GEOMETRY)


@settings(max_examples=4)
@given(st.tuples(*[st.floats(-4e-3, 4e-3)] * 3))
def test_translation_fit_matches_exact_fields(healthy, translation_m):
    mask = np.pad(np.ones((28, 28), bool), 2)
    fitted_m = TranslationModel(healthy, ANGLES_DEG, GEOMETRY).fit(
        compute_scan(HEALTHY, CENTRE_M + translation_m), mask
    )
    assert fitted_m == pytest.approx(translation_m, abs=3e-5)


@pytest.mark.parametrize("noise_db", [35, 55])
def test_noise_estimate_ignores_the_signal(healthy, noise_db):
    difference = measure(compute_scan(WITH_TUMOUR) - healthy, noise_db=noise_db)
    assert whiten_difference(difference, healthy, GEOMETRY).noise_level == pytest.approx(
        10 ** (-noise_db / 20), rel=0.05
    )


@pytest.mark.parametrize("axis", range(3))
def test_rotation_fit_finds_the_axis_and_direction(axis):
    # Three weak scatterers, whose exact fields add up. No translation can imitate their rotation.
    centres_m = np.array([[0.012, 0.004, 0.03], [-0.01, 0.008, -0.03], [0.002, -0.012, 0.0]])
    geometry, rotation = replace(GEOMETRY, shape=(24, 24)), make_rotation(axis, 1.5)
    before, after = (
        sum(compute_scan([(0.005, TUMOUR)], centre_m, geometry) for centre_m in points_m)
        for points_m in (centres_m, centres_m @ rotation.T)
    )
    axis_m = np.linspace(-0.01, 0.01, 4)
    fit = GlobalChangeModel(before, ANGLES_DEG, geometry, np.ones((4, 4, 4), bool), [axis_m] * 3).fit(after)
    # The signature of a tilt ignores depth, and gives about two thirds of the angle.
    assert 0.9 < fit.rotation_deg[axis] < 1.7 and abs(fit.rotation_deg).argmax() == axis
