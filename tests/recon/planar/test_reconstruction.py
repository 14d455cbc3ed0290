"""Planar reconstruction with the bundled networks, on exact fields and on test phantoms."""

import json
from dataclasses import replace

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from scipy import ndimage

from recon import Geometry, InputError, Medium, reconstruct, water
from recon.metrics import add_noise, compute_contrast_error, compute_object_mask
from recon.networks.weights import read_weights, shipped
from recon.waves.angular_spectrum import compute_axial_wavenumber, compute_transverse_wavenumber
from simulator import compose_phantom, load_phantom, scattered_field, section
from simulator.phantoms.voxels import TISSUES
from tests.mie import compute_mie_field

SKIN, FAT, GLAND, _ = TISSUES
GEOMETRY = Geometry()
BALLS = {
    "layered-sphere": ([(0.025, GLAND), (0.048, FAT), (0.05, SKIN)], (0, 0, 0)),
    "fat-ball": ([(0.02, FAT)], (-0.02, 0.01, -0.012)),
}


def measure(field, snr_db=30, level=None):
    return add_noise(field, snr_db, np.random.default_rng(0), level)


@pytest.fixture(scope="module")
def breast():
    phantom = load_phantom("cavity-3")
    return scattered_field(phantom, GEOMETRY), section(phantom, GEOMETRY)


@pytest.mark.parametrize(("method", "limit"), [("auto", 0.2), ("spectral-unet", 0.35)])
def test_error_on_a_test_breast_is_bounded(breast, method, limit):
    field, (permittivity, conductivity) = breast
    image = reconstruct(measure(field), GEOMETRY, method=method)
    assert (image.method, image.reason) == (method.replace("auto", "field-unet"), None)
    assert compute_contrast_error(image.permittivity, permittivity, 73) < limit
    assert compute_contrast_error(image.conductivity, conductivity, 1) < 0.7


@pytest.mark.parametrize("permittivity", [25, 35, 44, 56])
def test_interval_covers_the_gland_whatever_its_permittivity(permittivity):
    phantom = compose_phantom(load_phantom("demo"), tissues={"gland": (permittivity, permittivity / 30)})
    image = reconstruct(measure(scattered_field(phantom, GEOMETRY)), GEOMETRY)
    truth, _ = section(phantom, GEOMETRY)
    is_covered = abs(image.permittivity - truth) <= image.permittivity_uncertainty
    assert is_covered[abs(truth - permittivity) < 0.01].mean() > 0.75


@pytest.mark.parametrize("method", ["auto", "spectral-unet"])
def test_frame_from_another_liquid_is_rejected(method):
    field = scattered_field(load_phantom("cavity-3"), Geometry(medium=Medium(30, 0.7)))
    image = reconstruct(measure(field), GEOMETRY, method=method)
    assert image.permittivity is None and "liquid" in image.reason


@pytest.mark.parametrize("error_m", [-0.015, 0, 0.03])
def test_object_depth_shows_an_error_of_the_distance(breast, error_m):
    image = reconstruct(measure(breast[0]), Geometry(distance_m=GEOMETRY.distance_m + error_m))
    assert image.object_depth_m == pytest.approx(error_m, abs=0.008)


def test_interval_covers_most_of_an_mri_breast(test_data):
    phantom = load_phantom(test_data / "mri" / "exam07_left.npz")
    image, (truth, _) = (
        reconstruct(measure(scattered_field(phantom, GEOMETRY)), GEOMETRY),
        section(phantom, GEOMETRY),
    )
    assert compute_contrast_error(image.permittivity, truth, 73) < 0.3
    assert (
        0.75
        < np.mean(
            (abs(image.permittivity - truth) <= image.permittivity_uncertainty)[
                compute_object_mask(truth, 73)
            ]
        )
        < 1
    )


@pytest.mark.parametrize("name", BALLS)
@pytest.mark.parametrize(
    "geometry",
    [
        GEOMETRY,
        GEOMETRY.apply_stride(2),
        Geometry(medium=water(18, extra_conductivity=0.3), distance_m=0.08),
        Geometry(medium=water(40), distance_m=0.15, pitch_m=3.9e-3),
        Geometry(pitch_m=1.79e-3, shape=(128, 128)),
    ],
    ids=["default", "stride 2", "cold and near", "warm and far", "128 x 128"],
)
def test_exact_spheres_match_their_sections_near_the_edges(name, geometry):
    image = reconstruct(measure(compute_mie_field(*BALLS[name], geometry)), geometry)
    truth, _ = section(load_phantom(name), geometry)
    is_lossiest = name == "layered-sphere" and geometry.distance_m == 0.08
    pixels = round((3 if is_lossiest else 2) * max(1, GEOMETRY.pitch_m / geometry.pitch_m))
    for level in (25, 58):  # fat from the rest, and water from the rest
        inside = truth < level
        edge = ndimage.binary_dilation(inside, iterations=pixels) & ~ndimage.binary_erosion(
            inside, iterations=pixels
        )
        assert np.array_equal((image.permittivity < level)[~edge], inside[~edge])


@pytest.mark.parametrize("noise_db", [200, 35, 25])
@pytest.mark.parametrize("geometry", [GEOMETRY, Geometry(medium=water(20)).apply_stride(2)])
def test_empty_tank_is_water(noise_db, geometry):
    image = reconstruct(measure(np.zeros((8, *geometry.shape)), noise_db, level=1), geometry)
    assert abs(image.permittivity - geometry.medium.permittivity).max() < 1


def compute_plate_shadow(half_width_m, half_height_m):
    """Return the shadow of an opaque screen in the plane y = 0, after Kirchhoff."""
    plate = (abs(GEOMETRY.x_m - 0.01) < half_width_m) & (abs(GEOMETRY.z_m[:, None]) < half_height_m)
    lag = (
        compute_axial_wavenumber(GEOMETRY.wavenumber, compute_transverse_wavenumber(GEOMETRY))
        - GEOMETRY.wavenumber
    )
    return -np.fft.ifft2(np.fft.fft2(plate) * np.exp(-1j * lag * GEOMETRY.distance_m))


FAULTS = {
    "noise as strong as the field": lambda field: measure(field, 0),
    "the total field": lambda field: 1 + field,
    "uncalibrated gains": lambda field: (
        (1 + field) * np.exp(1j * np.random.default_rng(0).normal(size=field.shape))
    ),
    "the other time convention": np.conj,
    "volts": lambda field: 1e30 * field,
    "a large plate": lambda _: measure(compute_plate_shadow(0.05, 0.04)),
    "a small plate": lambda _: measure(compute_plate_shadow(0.02, 0.025)),
    "a simulated conductor": lambda _: measure(
        compute_mie_field([(0.03, Medium(1, 1e4))], (0, 0, 0), GEOMETRY)
    ),
}


@pytest.mark.parametrize("method", ["auto", "spectral-unet"])
@pytest.mark.parametrize("fault", FAULTS)
def test_invalid_frame_gives_currents_and_a_reason(breast, fault, method):
    image = reconstruct(FAULTS[fault](breast[0]), GEOMETRY, method=method)
    assert (image.method, image.permittivity, image.conductivity) == ("backprop", None, None)
    assert image.reason
    assert image.currents.any()


def test_frames_are_rejected_independently(breast):
    frames = np.array([[breast[0], 1 + breast[0]]] * 9)
    image, forced = reconstruct(frames, GEOMETRY), reconstruct(frames, GEOMETRY, force=True)
    assert image.permittivity[8, 0] == pytest.approx(reconstruct(breast[0], GEOMETRY).permittivity, abs=0.01)
    assert np.isnan(image.permittivity[:, 1]).all()
    assert np.isfinite(forced.permittivity).all()
    assert (image.rejection_reasons != "").tolist() == forced.forced.tolist() == [[False, True]] * 9
    assert not image.forced.any()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"frequency_hz": 2.3e9}, "frequency"),
        ({"medium": Medium(50, 1)}, "permittivity"),
        ({"medium": Medium(75, 2.5)}, "conductivity"),
        ({"distance_m": 0.2}, "distance"),
        ({"shape": (32, 32)}, "extent"),
        ({"shape": (16, 16), "pitch_m": 0.0143}, "pitch"),
    ],
)
def test_no_network_runs_outside_its_valid_range(change, cause):
    geometry = replace(GEOMETRY, **change)
    image = reconstruct(np.zeros(geometry.shape), geometry, force=True)
    assert (image.method, image.permittivity) == ("backprop", None)
    assert cause in image.reason and "mwcam adapt" in image.reason
    with pytest.raises(InputError, match=cause):
        reconstruct(np.zeros(geometry.shape), geometry, method="field-unet")


def test_outline_sets_the_outside_to_water_and_lowers_the_error(breast):
    field, (truth, _) = breast
    inside = compute_object_mask(truth, 73)
    unconstrained, constrained = (
        reconstruct(field, GEOMETRY, method="spectral-unet", outline=mask) for mask in (None, inside)
    )
    assert (constrained.permittivity[~inside] == 73).all()
    assert compute_contrast_error(constrained.permittivity, truth, 73) < compute_contrast_error(
        unconstrained.permittivity, truth, 73
    )


def test_spectral_unet_gives_no_object_in_an_empty_tank():
    image = reconstruct(measure(np.zeros((4, 64, 64)), 35, level=1), GEOMETRY, method="spectral-unet")
    assert abs(image.permittivity - 73).max() < 5


def test_weights_that_fail_validation_run_only_if_forced(breast, tmp_path):
    weights, metadata = tmp_path / "lab.safetensors", read_weights(shipped("field-unet")).card
    metadata["validation"] = {"error": 1.2, "baseline_error": 0.6}
    save_file(load_file(shipped("field-unet")), weights, {"mwcam": json.dumps(metadata)})
    image = reconstruct(breast[0], GEOMETRY, weights=weights)
    assert image.permittivity is None and "validation error of 1.200" in image.reason
    with pytest.raises(InputError, match="validation error"):
        reconstruct(breast[0], GEOMETRY, method="field-unet", weights=weights)
    forced = reconstruct(breast[0], GEOMETRY, weights=weights, force=True)
    assert forced.forced and np.isfinite(forced.permittivity).all()
