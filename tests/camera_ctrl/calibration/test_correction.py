import cmath
from dataclasses import replace

import numpy as np
import pytest

from camera_ctrl import Calibration, CalibrationError, correct
from recon import Geometry
from tests.camera_ctrl.benches import compute_point_source_field, compute_relative_error


def make_calibration(geometry, seed=0):
    rng = np.random.default_rng(seed)
    gain = 1e-4 * np.exp(rng.normal(0, 0.2, geometry.shape) + 2j * np.pi * rng.random(geometry.shape))
    return Calibration(gain, 0.0, np.zeros(geometry.shape, bool), geometry, 1, 0.0, 37.0, 1)


def generate_random_field(rng, geometry):
    positions = rng.uniform(-0.04, 0.04, (6, 3))
    return compute_point_source_field(
        geometry, [(*position, 0.02 * cmath.exp(6.3j * rng.random())) for position in positions]
    )


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("distance_m", [0.08, 0.1, 0.15])
def test_gain_and_drift_are_removed_for_any_object(stride, distance_m):
    rng, geometry = np.random.default_rng(0), Geometry(distance_m=distance_m)
    calibration = make_calibration(geometry)
    for _ in range(10):
        expected, drift = generate_random_field(rng, geometry), cmath.exp(complex(*rng.uniform(-0.3, 0.3, 2)))
        readings = (calibration.gain * drift * (1 + expected))[::stride, ::stride]
        scattered, estimated = correct(readings, calibration, geometry.apply_stride(stride))
        assert estimated == pytest.approx(drift, abs=0.005)
        assert compute_relative_error(scattered, expected[::stride, ::stride]) < 0.02


@pytest.mark.parametrize(
    ("geometry", "sources"),
    [
        (Geometry(), [(0.09, 0, 0.09, 0.05)]),
        (Geometry(), [(0.1, 0, 0, 0.05), (-0.1, 0, 0, 0.05)]),
        (Geometry(), [(x, 0, z, 0.03) for x in (-0.09, 0.09) for z in (-0.09, 0.09)]),
        (Geometry(shape=(4, 4)), [(0, 0, 0, 0.005)]),
        (Geometry(shape=(16, 16)), [(0, 0, 0, 0.05)]),
    ],
)
def test_object_at_edge_is_not_mistaken_for_drift(geometry, sources):
    expected, calibration = compute_point_source_field(geometry, sources), make_calibration(geometry)
    assert (
        compute_relative_error(correct(calibration.gain * (1 + expected), calibration, geometry)[0], expected)
        < 0.01
    )


def test_unmeasurable_warming_is_rejected():
    geometry = Geometry(shape=(16, 16))
    calibration = make_calibration(geometry)
    readings = calibration.gain * (1 + compute_point_source_field(geometry))
    with pytest.raises(CalibrationError, match=r"1\.0 K warmer"):
        correct(readings, calibration, geometry, water_temperature_c=38)


def test_large_drift_is_rejected_unless_correction_is_disabled():
    calibration = make_calibration(Geometry())
    with pytest.raises(CalibrationError, match=r"\+90 degrees"):
        correct(1j * calibration.gain, calibration, Geometry())
    assert np.allclose(
        correct(1j * calibration.gain, calibration, Geometry(), correct_drift=False)[0], 1j - 1
    )


def test_dead_elements_and_dropouts_are_interpolated():
    geometry = Geometry()
    expected, calibration = compute_point_source_field(geometry), make_calibration(geometry)
    readings = calibration.gain * (1 + expected)
    calibration.gain[10, 20], calibration.dead[10, 20] = 0, True
    readings[10, 20] = readings[40, 41] = readings[5, 6] = 0
    assert np.abs(correct(readings, calibration, geometry)[0] - expected).max() < 0.02


def test_strided_geometry_must_match_exactly():
    calibration = make_calibration(Geometry())
    assert calibration.get_stride(Geometry().apply_stride(2)) == 2
    with pytest.raises(CalibrationError):
        calibration.get_stride(replace(Geometry().apply_stride(2), centre_m=(0, 0)))


@pytest.mark.parametrize("drift", [0, 0.03j, 0.07j, 0.25j])
def test_drift_behind_large_object_on_small_retina_is_bounded(test_data, drift):
    geometry, rng = Geometry(shape=(32, 32)), np.random.default_rng(0)
    calibration = make_calibration(geometry)
    expected = np.load(test_data / "spheres" / "layered.npz")["scattered"][16:48, 16:48]
    noise = 0.002 * rng.standard_normal((32, 64)).view(complex)
    scattered, _ = correct(
        calibration.gain * cmath.exp(drift) * (1 + expected + noise), calibration, geometry
    )
    assert compute_relative_error(scattered, expected) < 0.05
