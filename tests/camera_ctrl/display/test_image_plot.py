import numpy as np
import pytest

from camera_ctrl.display import (
    QUANTITIES,
    Axis,
    DecimatingBuffer,
    ImagePlot,
    VolumePlot,
    line_profile,
    region_statistics,
)

X, Z = Axis("x", "mm", -10, 2, 11), Axis("z", "mm", 0, 2, 6)


def make_ramp(name="real"):
    return ImagePlot(X.centres + 100 * Z.centres[:, None], X, Z, QUANTITIES[name])


def test_get_value_returns_covering_pixel():
    assert make_ramp().get_value(-4.9, 2.9) == -4 + 200
    assert make_ramp().get_value(-10.9, -0.9) == -10
    assert make_ramp().get_value(11.1, 0) is None
    assert make_ramp().get_value(0, -1.1) is None


@pytest.mark.parametrize("name", QUANTITIES)
def test_limits_are_finite_and_distinct_for_any_values(name):
    rng = np.random.default_rng(0)
    cases = [np.full((6, 11), value) for value in (0, np.nan, -np.inf, np.inf, 3.0, -3.0, 1e-40, 1e12)]
    cases += [rng.normal(size=(6, 11)) * 10.0 ** rng.integers(-12, 12) for _ in range(30)]
    for values in cases:
        low, high = QUANTITIES[name].compute_limits(values)
        assert np.isfinite([low, high]).all()
        assert low < high


def test_signed_limits_are_symmetric_and_contain_data():
    rng = np.random.default_rng(1)
    for scale in 10.0 ** rng.uniform(-9, 9, 50):
        values = rng.normal(size=20) * scale
        low, high = QUANTITIES["real"].compute_limits(values)
        assert low == -high
        assert np.abs(values).max() <= high <= 1.34 * np.abs(values).max()


def test_limits_ignore_noise_and_follow_large_changes():
    def make_constant_plot(peak):
        return ImagePlot(np.full((6, 11), peak), X, Z, QUANTITIES["amplitude"])

    limits = make_constant_plot(1.01).compute_limits()
    assert [make_constant_plot(peak).compute_limits(limits) for peak in (0.99, 1.01, 0.9)] == [(0, 1.2)] * 3
    assert make_constant_plot(0.1).compute_limits(limits) == pytest.approx((0, 0.1))
    assert make_constant_plot(2.9).compute_limits(limits) == (0, 3)


def test_profile_is_nan_outside_plot():
    distance, values = line_profile(make_ramp(), (6, 4), (14, 4))
    np.testing.assert_array_equal(distance, [0, 2, 4, 6, 8])
    np.testing.assert_array_equal(values, [406, 408, 410, np.nan, np.nan])


def test_region_statistics_match_listed_pixels():
    pixel_values = [402, 404, 406, 204, 604]
    assert region_statistics(make_ramp(), (4, 4), 2.1) == pytest.approx(
        (np.mean(pixel_values), np.std(pixel_values), 5)
    )
    assert region_statistics(make_ramp(), (50, 50), 2).pixel_count == 0


def test_phase_is_averaged_across_wrap():
    values = np.where(np.arange(6)[:, None] % 2, 178.0, -178.0) * np.ones(11)
    mean, deviation, _ = region_statistics(ImagePlot(values, X, Z, QUANTITIES["phase"]), (0, 5), 100)
    assert (abs(mean), deviation) == pytest.approx((180, 2))


def test_decimating_buffer_spans_series_in_bounded_memory():
    buffer = DecimatingBuffer(columns=1, capacity=64)
    for second in range(10_000):
        buffer.append(second, 3 * second + 1)
    time_s, values = buffer.columns
    assert 32 <= len(time_s) <= 64
    assert time_s[0] < 200 < 9800 < time_s[-1]
    np.testing.assert_allclose(values, 3 * time_s + 1)


def test_volume_slices_show_voxel_at_its_coordinates():
    x, y, z = np.arange(4) * 1e-3, np.arange(5) * 2e-3, np.arange(6) * 3e-3
    values = np.zeros((6, 5, 4))
    values[5, 1, 3] = 7
    volume, point = VolumePlot.from_axes(values, QUANTITIES["amplitude"], x, y, z), {"x": 3, "y": 2, "z": 15}
    for horizontal, vertical in ("xz", "yz", "xy"):
        assert (
            volume.get_slice(horizontal, vertical, point).get_value(point[horizontal], point[vertical]) == 7
        )
    empty = volume.get_slice("x", "y", {"x": 0, "y": 0, "z": 0.4})
    assert (empty.compute_limits(), empty.title) == ((0, 8), "Amplitude, z = 0.0 mm")
