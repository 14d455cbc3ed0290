import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from camera_ctrl.acquisition.planar.scan_validation import NoSignal
from camera_ctrl.acquisition.planar.sweep_decoder import SweepDecoder, TimingError
from camera_ctrl.config.timing import SweepPlan

PLAN = SweepPlan.from_settings(2e5, 3e-6)


def generate_signals(rng, count, phase_spread=0.5):
    return np.exp(rng.normal(0, 0.1, count) + 1j * rng.normal(0, phase_spread, count))


def generate_sweep(rng, signals, plan=PLAN, *, snr_db=35, delay_s=170e-6, offset_ppm=0, stall=(0, 0)):
    """Sample the protocol's schedule with a boxcar filter. `stall` is (state index, extra dwells)."""
    levels, run, run_length = [], 0, 1
    for signal in signals:
        levels += [0, signal]
        if (run := run + 1) == run_length:
            levels, run, run_length = [*levels, 0, 0], 0, run_length + 1
    durations_s = np.full(len(levels), plan.scan_timing.dwell_s)
    durations_s[stall[0]] *= 1 + stall[1]
    edges_s = (plan.scan_timing.lead_s + np.r_[0, durations_s.cumsum()]) * (1 + offset_ppm * 1e-6)
    edges_s += rng.normal(0.3e-6, 0.05e-6, len(edges_s))
    integral = np.r_[0, (levels * np.diff(edges_s)).cumsum()]
    count = int(np.ceil(plan.get_sweep_duration_s(len(signals)) / plan.sample_interval_s))
    starts_s = delay_s + plan.sample_interval_s * np.arange(count)
    before, after = (np.interp(starts_s + time_s, edges_s, integral) for time_s in (0, plan.integration_s))
    noise = rng.standard_normal(2 * count).view(complex) * 10 ** (-snr_db / 20) * (2 / 3) ** 0.5
    return (100 + (after - before) / plan.integration_s + noise).astype(np.complex64)


def decode_sweep(samples, element_count, plan=PLAN):
    return SweepDecoder(plan, element_count, len(samples)).decode_sweep(samples)


@given(
    seed=st.integers(0, 999),
    count=st.integers(4, 1100),
    phase_spread=st.sampled_from([0, 0.5, 10]),
    delay_s=st.floats(0, 2e-3),
    offset_ppm=st.floats(-900, 900),
    bandwidth_hz=st.sampled_from([4e5, 2e5, 7e4, 1e3]),
    settle_s=st.sampled_from([2e-6, 3e-6, 4e-5]),
)
def test_readings_are_recovered_at_any_timing(
    seed, count, phase_spread, delay_s, offset_ppm, bandwidth_hz, settle_s
):
    rng, plan = np.random.default_rng(seed), SweepPlan.from_settings(bandwidth_hz, settle_s)
    signals = generate_signals(rng, count, phase_spread)
    samples = generate_sweep(rng, signals, plan, snr_db=50, delay_s=delay_s, offset_ppm=offset_ppm)
    assert np.abs(decode_sweep(samples, count, plan).differences - signals).max() < 0.02


@pytest.mark.parametrize("snr_db", [10, 35])
def test_reported_noise_is_actual_noise(snr_db):
    rng = np.random.default_rng(0)
    signals = generate_signals(rng, 4096)
    readings = decode_sweep(generate_sweep(rng, signals, snr_db=snr_db, offset_ppm=200), 4096)
    assert np.std(readings.differences - signals) == pytest.approx(10 ** (-snr_db / 20), rel=0.05)
    assert readings.noise == pytest.approx(10 ** (-snr_db / 20), rel=0.1)


@pytest.mark.parametrize("dead", [np.s_[:64], np.s_[-64:], np.s_[::32], np.s_[31::32]], ids=str)
def test_dead_rows_and_columns_keep_alignment(dead):
    rng = np.random.default_rng(1)
    signals = generate_signals(rng, 1024)
    signals[dead] = 0
    assert np.abs(decode_sweep(generate_sweep(rng, signals), 1024).differences - signals).max() < 0.1


@pytest.mark.parametrize("snr_db", [20, 35])
@pytest.mark.parametrize("extra_dwells", [0.5, 1, 2, 4, 64])
def test_clock_slip_is_rejected(snr_db, extra_dwells):
    rng = np.random.default_rng(2)
    for index in (3, 20, 501, 1000, 2000):
        signals = generate_signals(rng, 1024)
        samples = generate_sweep(rng, signals, snr_db=snr_db, stall=(index, extra_dwells))
        try:
            readings = decode_sweep(samples, 1024)
        except TimingError:
            continue
        # Only a fraction of a dwell, in a few elements, may hide in the noise.
        assert extra_dwells < 1 and np.std(readings.differences - signals) < 1.2 * 10 ** (-snr_db / 20), index


@pytest.mark.parametrize("options", [{"delay_s": 5e-3}, {"offset_ppm": 3000}, {"snr_db": -15}], ids=str)
def test_unprovable_timing_is_rejected(options):
    rng = np.random.default_rng(3)
    for _ in range(10):
        with pytest.raises(TimingError):
            decode_sweep(generate_sweep(rng, generate_signals(rng, 1024), **options), 1024)


def test_noise_only_sweep_raises_no_signal():
    with pytest.raises(NoSignal):
        decode_sweep(generate_sweep(np.random.default_rng(4), np.zeros(1024)) - 100, 1024)
