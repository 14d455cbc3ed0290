import numpy as np
import pytest

from camera_ctrl.acquisition.planar.scan_validation import NoSignal, subtract_off_readings
from camera_ctrl.acquisition.scanner import BadScan

ELEMENT_COUNT = 1024


def generate_points(rng, snr_db, steps=None, direct=100.0):
    """Return points with unit signals. `steps` is the retina's step at each point that the analyser took."""
    levels = np.full(2 * ELEMENT_COUNT, direct, complex)
    levels[1::2] += np.exp(1j * rng.normal(0, 0.5, ELEMENT_COUNT))
    noise = rng.standard_normal(4 * ELEMENT_COUNT).view(complex) * 10 ** (-snr_db / 20) / 2
    return (levels[slice(None) if steps is None else steps] + noise).astype(np.complex64)


def validate_points(points):
    return subtract_off_readings(points[0::2], points[1::2])


def generate_shifted_steps(lost, extra):
    pulses = np.ones(2 * ELEMENT_COUNT, int)
    pulses[lost] -= 1
    pulses[extra] += 1
    return np.arange(2 * ELEMENT_COUNT).repeat(pulses)


@pytest.mark.parametrize("snr_db", [-20, 0, 10, 35, 90])
def test_valid_scan_passes_and_reports_noise(snr_db):
    rng = np.random.default_rng(0)
    noises = [validate_points(generate_points(rng, snr_db)).noise for _ in range(300)]
    assert np.mean(noises) == pytest.approx(10 ** (-snr_db / 20), rel=0.1)


@pytest.mark.parametrize(("snr_db", "minimum_length"), [(35, 3), (20, 10), (10, 300)])
def test_shifted_scan_is_rejected(snr_db, minimum_length):
    rng = np.random.default_rng(1)
    pairs = [(0, 2 * ELEMENT_COUNT - 1), *rng.integers(0, 2 * ELEMENT_COUNT, (300, 2))]
    for lost, extra in pairs:
        if abs(lost - extra) >= minimum_length:
            with pytest.raises(BadScan):
                validate_points(generate_points(rng, snr_db, generate_shifted_steps(lost, extra)))


def test_drifting_direct_signal_is_accepted():
    points = generate_points(np.random.default_rng(2), 35) * np.exp(
        0.05j * np.linspace(0, 1, 2 * ELEMENT_COUNT)
    )
    assert np.abs(validate_points(points).differences) == pytest.approx(1, abs=0.1)


def test_noise_burst_is_rejected():
    rng = np.random.default_rng(3)
    points = generate_points(rng, 35)
    points[:1800] = generate_points(rng, -10)[:1800]
    with pytest.raises(BadScan):
        validate_points(points)


def test_noise_only_scan_raises_no_signal():
    rng = np.random.default_rng(4)
    for points in (
        rng.standard_normal(4 * ELEMENT_COUNT).view(complex),
        np.zeros(2 * ELEMENT_COUNT, complex),
    ):
        with pytest.raises(NoSignal):
            validate_points(points)
    assert abs(validate_points(generate_points(rng, 30, direct=0)).direct) < 0.01
