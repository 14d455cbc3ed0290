"""The readings follow the physics, as measured through the real drivers."""

import numpy as np
import pytest

from recon import Geometry
from recon.media import water
from tests.drivers.conftest import FREQUENCY_HZ, NOISELESS, generate_random_field

MEDIUM_GEOMETRY = Geometry(shape=(24, 24))


def measure_noise_db(lab):
    readings = lab.measure_readings(20)[:, ~lab.bench.dead_elements().ravel()]
    return 10 * np.log10(np.var(readings / readings.mean(0), axis=0, ddof=1).mean())


@pytest.mark.parametrize("source", ["mxg", None])
def test_noise_follows_power_and_bandwidth(lab, source):
    lab.start_camera(geometry=MEDIUM_GEOMETRY, source=source)
    assert measure_noise_db(lab) == pytest.approx(-35, abs=0.2)
    lab.configure(power_dbm=-10)
    assert measure_noise_db(lab) == pytest.approx(-25, abs=0.2)
    lab.configure(bandwidth_hz=2e3)
    assert measure_noise_db(lab) == pytest.approx(-55, abs=0.2)


def test_retina_has_uneven_gains_dead_elements_and_direct_signal(lab):
    points = lab.start_camera(geometry=Geometry()).measure_points()
    levels = abs(lab.measure_readings(4).mean(0)).reshape(64, 64)
    dead = lab.bench.dead_elements()
    assert dead.sum() == 5
    np.testing.assert_array_equal(levels < 0.1 * np.median(levels), dead)
    assert 20 * np.log10(abs(points[::2].mean()) / np.median(levels)) == pytest.approx(40, abs=2)
    assert np.median(levels[:4, :4]) < 0.85 * np.median(levels[28:36, 28:36])


def test_seed_determines_readings(lab):
    first, again, other = (lab.start_camera(seed=seed).measure_points() for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert not (first == other).any()


def test_missing_carrier_gives_incoherent_readings(lab):
    def measure_coherence():
        first, second = lab.measure_readings(2)
        return abs(np.mean(np.exp(1j * np.angle(first / second))))

    lab.start_camera(geometry=MEDIUM_GEOMETRY)
    assert measure_coherence() > 0.99
    lab.source.rf_off()
    assert measure_coherence() < 0.15
    lab.source.configure(FREQUENCY_HZ + 10e6, 0, external_reference=True)
    lab.source.rf_on()
    assert measure_coherence() < 0.15
    lab.configure()
    lab.bench.unplug("rf")
    assert measure_coherence() < 0.15


def test_unshared_reference_misses_narrow_filter(lab):
    lab.start_camera(geometry=MEDIUM_GEOMETRY).configure(bandwidth_hz=3e3)
    locked = measure_noise_db(lab)
    lab.source.link.write("ROSC:SOUR:AUTO 0")
    assert measure_noise_db(lab) > locked + 30


def test_triton_bench_has_medium_of_mixture(lab):
    # Boettcher's law for 40 % Triton X-100 at 25 C and 2.45 GHz.
    medium = lab.build_bench(liquid="triton-40", temperature_c=25).bench.truth().geometry.medium
    assert (medium.permittivity, medium.conductivity) == pytest.approx((37.0, 0.74), rel=0.01)
    lab.bench.warm(10)
    change = lab.bench.truth().geometry.medium.permittivity - medium.permittivity
    assert 0.3 < change / (water(35).permittivity - water(25).permittivity) < 0.6


def test_warming_shifts_incident_field(lab):
    before = lab.start_camera(drift=0, **NOISELESS).measure_readings()[0]
    lab.bench.warm(1)
    ratio = (lab.measure_readings()[0] / before).mean()
    change = water(38).compute_wavenumber(FREQUENCY_HZ) - water(37).compute_wavenumber(FREQUENCY_HZ)
    path_m = np.log(ratio) / (-1j * change)
    assert abs(ratio - 1) > 0.1
    assert 0.195 < path_m.real < 0.265 and abs(path_m.imag) < 0.01
    assert lab.bench.truth().geometry.medium.permittivity == pytest.approx(72.7, abs=0.05)


def test_thermometer_error_is_bounded(lab):
    errors = [
        lab.build_bench(seed=seed, temperature_c=25.3).open_driver("retina").temperature_c() - 25.3
        for seed in range(20)
    ]
    assert 0.08 < np.max(np.abs(errors)) <= 0.2


def test_electronics_drift_over_one_hour(lab):
    before = lab.start_camera(**NOISELESS).measure_readings()[0]
    lab.bench.age(3600)
    assert 1 < np.degrees(np.angle((lab.measure_readings()[0] / before).mean())) < 3


def test_diode_requires_settling_time(lab):
    settled = lab.start_camera(**NOISELESS).measure_readings()[0]
    lab.configure(settle_s=0)
    assert abs(lab.measure_readings()[0] / settled - 1).mean() > 0.5


def test_wiring_maps_channels_to_elements(lab):
    field, wiring = generate_random_field((6, 8)), np.random.default_rng(0).permutation(48)
    np.testing.assert_allclose(
        lab.start_camera(wiring=wiring, **NOISELESS).measure_scattered(field),
        field.ravel()[wiring],
        atol=0.01,
    )


def test_lost_and_extra_trigger_shift_points(lab):
    good = lab.start_camera(**NOISELESS).measure_points()
    lab.bench.inject("lost-and-extra-trigger", at=0.25, until=0.75)
    np.testing.assert_allclose(lab.measure_points(), [*good[:24], *good[25:73], *good[72:]], rtol=1e-4)
    assert [scan.faults for scan in lab.bench.scans()] == [(), ("lost-and-extra-trigger",)]


@pytest.mark.parametrize("overhead_s", [2e-6, 170e-6, 2e-3])
def test_point_time_includes_trigger_overhead(lab, overhead_s):
    lab.start_camera(geometry=Geometry(), trigger_overhead_s=overhead_s)
    start_s = lab.bench.truth().time_s
    lab.measure_points()
    assert lab.bench.truth().time_s - start_s == pytest.approx(8192 * (8e-6 + overhead_s))
    assert lab.retina.get_scan_duration_s() == pytest.approx(8192 * (8e-6 + overhead_s), rel=3e-4)


def test_paced_scan_shows_cable_disconnected_during_it(lab):
    lab.start_camera(paced=True, **NOISELESS).configure(settle_s=0.5, stride=8)
    lab.analyser.arm()
    lab.retina.start_scan()
    lab.bench.unplug("rf")
    lab.retina.finish_scan(1)
    assert abs(lab.analyser.fetch()[-1]) < 1e-6
    scan = lab.bench.scans()[-1]
    assert scan.ended - scan.started > 0.5
