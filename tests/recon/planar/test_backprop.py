import numpy as np
import pytest

from recon import Geometry, InputError, Medium, reconstruct, water
from recon.planar.backprop import backpropagate, compute_spectral_density_db
from recon.planar.interpolation import interpolate_missing_elements
from tests.mie import compute_mie_field


def find_peak(currents, geometry):
    row, column = np.unravel_index(abs(currents).argmax(), currents.shape)
    return geometry.x_m[column], geometry.z_m[row]


def compute_point_field(geometry, x, y, z):
    """Return Es/Ei of a unit scalar current."""
    r = np.sqrt((geometry.x_m - x) ** 2 + (geometry.distance_m - y) ** 2 + (geometry.z_m[:, None] - z) ** 2)
    return np.exp(-1j * geometry.wavenumber * (r - geometry.distance_m)) / (4 * np.pi * r)


@pytest.mark.parametrize("seed", range(8))
def test_point_source_focuses_at_its_position_with_its_phase(seed):
    rng = np.random.default_rng(seed)
    geometry = Geometry(medium=water(rng.uniform(18, 40)), distance_m=rng.uniform(0.06, 0.14)).apply_stride(
        1 + seed % 2
    )
    row, column = rng.integers(geometry.shape[0] * 3 // 8, geometry.shape[0] * 5 // 8, 2)
    x, y, z = geometry.x_m[column], rng.uniform(-0.02, 0.02), geometry.z_m[row]
    currents = backpropagate(compute_point_field(geometry, x, y, z), geometry, y, "half")
    assert find_peak(currents, geometry) == (x, z)
    # A unit current, cut to the half disc, peaks at the disc's area over (2 pi)^2.
    assert currents[row, column] == pytest.approx(geometry.wavenumber.real**2 / 16 / np.pi, rel=0.12)


def test_reference_tumour_peaks_within_one_pixel(test_data):
    sphere = np.load(test_data / "spheres" / "tumour.npz")
    currents = reconstruct(sphere["scattered"], Geometry(), method="backprop").currents
    assert find_peak(currents, Geometry()) == pytest.approx(
        sphere["centre_m"][[0, 2]], abs=Geometry().pitch_m
    )


def test_measured_hologram_is_sharpest_at_its_distance(test_data):
    scan = np.load(test_data / "hologram" / "letter_r.npz")
    geometry = Geometry(
        scan["frequency_hz"], Medium(1, 0), scan["distance_m"], scan["pitch_m"], scan["scattered"].shape
    )
    image = reconstruct(scan["scattered"], geometry)
    assert image.permittivity is None
    assert "frequency" in image.reason
    power = [abs(backpropagate(scan["scattered"], geometry, depth)) ** 2 for depth in (0, -0.06, 0.06, 0.2)]
    brightest = power[0] > np.quantile(power[0], 0.99)
    assert brightest[19:53, 26:55].sum() > 0.9 * brightest.sum()
    assert np.argmax([(each**2).sum() / each.sum() ** 2 for each in power]) == 0


@pytest.mark.parametrize(("disc", "bins"), [("half", 197), ("visible", 805)])
def test_disc_bin_counts_match_the_paper(disc, bins):
    impulse = np.zeros((64, 64))
    impulse[0, 0] = 1
    assert np.count_nonzero(
        compute_spectral_density_db(backpropagate(impulse, Geometry(), disc=disc)) > -80
    ) == pytest.approx(bins, abs=8 * (disc == "visible"))


def test_noise_is_not_amplified_beyond_the_half_disc():
    noise = np.random.default_rng(0).normal(size=(64, 64))
    assert (
        abs(backpropagate(noise, Geometry())).std()
        < 3 * abs(backpropagate(noise, Geometry(), disc="half")).std()
    )


@pytest.mark.parametrize(
    "option", [{"depth_m": 0.2}, {"depth_m": np.nan}, {"depth_m": -50}, {"disc": "whole"}, {"method": "x"}]
)
def test_invalid_options_are_rejected(option):
    with pytest.raises(InputError):
        reconstruct(np.zeros((64, 64)), Geometry(), **{"method": "backprop", **option})


@pytest.mark.parametrize("stride", [1, 2])
def test_dead_elements_are_interpolated_from_the_band_limit(stride):
    geometry = Geometry().apply_stride(stride)
    field = compute_mie_field([(0.03, Medium(5, 0.1))], (0.06, 0, 0), geometry)
    missing = np.random.default_rng(0).random(geometry.shape) < 0.03
    missing[geometry.shape[0] // 2, -1] = True  # on the rim, beside the ball
    interpolated = interpolate_missing_elements(np.where(missing, np.nan, field), missing, geometry)
    assert np.linalg.norm(interpolated - field) < 0.01 * np.linalg.norm(field)


def test_dead_patch_in_uniform_field_takes_its_value():
    missing = np.zeros((64, 64), bool)
    missing[:14, 20:40] = True
    assert interpolate_missing_elements(np.where(missing, 0, 1 + 1j), missing, Geometry()) == pytest.approx(
        1 + 1j
    )
