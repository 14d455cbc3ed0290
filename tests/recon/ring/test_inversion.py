import hashlib
import threading
from dataclasses import replace

import numpy as np
import pytest

from recon.errors import InputError
from recon.media import Medium
from recon.ring.cross_section import Grid, compute_permittivity_error, create_uniform_section
from recon.ring.domain_selection import select_grid
from recon.ring.inversion import invert
from recon.ring.scan import PAPER_RING, Ring, Scan, create_circle_points
from simulator.ring.scans import scan_section
from simulator.ring.shapes import add_disc, create_circular_model
from tests.recon.ring.series import compute_cylinder_scan

CENTRE_M = (0.02, -0.01)


def compute_disc_scan(ring, medium, radius_m=0.025):
    return Scan(ring, compute_cylinder_scan(ring, [(radius_m, medium)], CENTRE_M))


def compute_centroid(image):
    excess = (image.permittivity - image.medium.permittivity).clip(0) ** 2
    return excess.sum(0) @ image.x_m / excess.sum(), excess.sum(1) @ image.y_m / excess.sum()


def test_default_method_meets_error_target_on_circular_model_without_reflections():
    scan = scan_section(create_circular_model().resample(Grid(0.09, 75)))
    scan.scattered[:, np.eye(18, dtype=bool)] = np.nan
    image = invert(scan)
    assert (image.method, image.grid) == ("unet-dbim", Grid(0.18, 64))
    assert compute_permittivity_error(image, create_circular_model()) <= 0.14
    assert image.residual < 0.012
    assert image.permittivity.min() >= 2.5 - 1e-5
    assert image.conductivity.min() >= 0


@pytest.mark.parametrize("medium", [Medium(10.05, 0.05), Medium(30, 0.5)], ids=["faint", "strong"])
def test_default_settings_suit_any_contrast(small_ring, medium):
    image = invert(compute_disc_scan(small_ring, medium), pixels=24, iterations=6)
    inside = image.grid.compute_distances_m(CENTRE_M) < 0.018
    assert image.method == "dbim"
    assert "dbim was used, because" in image.reason
    assert image.permittivity[inside].mean() - 10 == pytest.approx(medium.permittivity - 10, rel=0.2)
    assert image.conductivity[inside].mean() == pytest.approx(medium.conductivity, rel=0.25)
    assert compute_centroid(image) == pytest.approx(CENTRE_M, abs=0.002)


@pytest.mark.parametrize("start", ["background", "lower-bound", "backprop"])
def test_each_start_finds_disc_within_bounds(small_ring, start):
    image = invert(
        compute_disc_scan(small_ring, Medium(15, 0.1)),
        method="qp-bim",
        pixels=24,
        start=start,
        bounds=(9.9, 16),
    )
    assert compute_centroid(image) == pytest.approx(CENTRE_M, abs=0.003)
    assert image.permittivity.min() == pytest.approx(9.9)
    assert 14 < image.permittivity.max() <= 16 + 1e-5


def test_residual_matches_simulated_scan_of_image(small_ring):
    scan = compute_disc_scan(small_ring, Medium(25, 0.3))
    image = invert(scan, method="qp-bim", pixels=24, iterations=2)
    misfit = scan_section(image, small_ring, noise=0).scattered - scan.scattered
    ratios = np.linalg.norm(misfit, axis=(1, 2)) / np.linalg.norm(scan.scattered, axis=(1, 2))
    assert image.residual == pytest.approx(np.sqrt(np.mean(ratios**2)), rel=0.02)


def test_line_search_prevents_divergence_without_regularisation(small_ring, monkeypatch):
    # Cross-validation would omit readings from the line search's cost that the residual includes.
    monkeypatch.setattr("recon.ring.born.is_underdetermined", lambda _: False)
    ring = replace(small_ring, frequencies_hz=(1e9,))
    image = invert(
        compute_disc_scan(ring, Medium(60, 0.1), 0.055), pixels=24, iterations=6, regularisation=1e-6
    )
    assert all(np.diff([1, *image.residuals]) <= 1e-4)


def test_empty_scan_gives_background_and_pure_noise_gives_warning(small_ring):
    image = invert(Scan(small_ring, np.zeros(small_ring.shape, complex)), pixels=24)
    assert compute_permittivity_error(image, create_uniform_section(image.grid, small_ring.medium)) < 1e-6
    noise = np.random.default_rng(0).normal(0, 1e-5, small_ring.shape).astype(complex)
    assert "do not trust it" in invert(Scan(small_ring, noise), pixels=24, iterations=2).reason


def test_cancel_returns_last_reported_image(small_ring):
    cancel, images = threading.Event(), []

    def record_image(image):
        images.append(image)
        if len(images) == 2:
            cancel.set()

    image = invert(
        compute_disc_scan(small_ring, Medium(15, 0.1)), pixels=24, on_iteration=record_image, cancel=cancel
    )
    assert image.stopped
    assert [len(each.residuals) for each in images] == [1, 2]
    np.testing.assert_array_equal(image.permittivity, images[-1].permittivity)


def test_selected_grid_covers_strong_and_weak_objects():
    ring = Ring(create_circle_points(8, 1.0), create_circle_points(60, 1.1), (2e9, 4e9), Medium(1, 0))
    section = add_disc(
        create_uniform_section(Grid(0.14, 48, (0.1, 0)), ring.medium), (0.06, -0.03), 0.03, Medium(3, 0)
    )
    grid = select_grid(scan_section(add_disc(section, (0.14, 0.03), 0.04, Medium(1.4, 0)), ring))
    assert grid.x_m[0] < 0.045 < 0.16 < grid.x_m[-1]
    assert grid.y_m[0] < -0.045 < 0.05 < grid.y_m[-1]
    assert grid.size_m < 0.22


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "csi"}, "no method 'csi'"),
        ({"method": "qp-bim-unet", "pixels": 32}, "pixels does not apply to qp-bim-unet"),
        ({"method": "dbim", "weights": "lab.safetensors"}, "weights does not apply to dbim"),
        ({"iterations": 0}, "iterations must be"),
        ({"regularisation": float("nan")}, "positive factor"),
        ({"bounds": (20, 60)}, "must include the background"),
        ({"bounds": (5, 2)}, "ascending"),
        ({"start": "zero"}, "start must be one of"),
        ({"pixels": 8}, "more pixels"),
        ({"pixels": 512}, "fewer pixels"),
        ({"size_m": -1}, "size_m must be positive"),
        ({"centre_m": (1, 1)}, "outside the ring"),
    ],
)
def test_invalid_setting_is_named(options, message):
    ring = replace(PAPER_RING, frequencies_hz=(1e9,)) if options == {"pixels": 8} else PAPER_RING
    with pytest.raises(InputError, match=message):
        invert(Scan(ring, np.ones(ring.shape, complex)), **options)


def test_network_rejects_other_ring():
    ring = replace(PAPER_RING, medium=Medium(12, 0))
    with pytest.raises(InputError, match="differs in background"):
        invert(Scan(ring, np.ones(ring.shape, complex)), method="qp-bim-unet")


@pytest.mark.parametrize(("frequencies_hz", "seed"), [((0.8e9, 1.2e9), 0), ((1e9,), 2)])
def test_few_readings_with_model_error_are_not_overfitted(frequencies_hz, seed):
    antennas_m = create_circle_points(12, 0.08)
    ring, centre_m = Ring(antennas_m, antennas_m, frequencies_hz, Medium(45, 0.3)), (-0.02, 0.025)
    errors = np.triu(np.random.default_rng(seed).normal(0, 0.3 / 2**0.5, (*ring.shape, 2)) @ [1, 1j])
    fields = compute_cylinder_scan(ring, [(0.012, Medium(3, 0))], centre_m) * (1 + errors + errors.mT)
    fields[:, np.eye(12, dtype=bool)] = np.nan
    image = invert(Scan(ring, fields))
    distances_m = image.grid.compute_distances_m(centre_m)
    assert 0.15 < image.residual < 0.4
    assert abs(image.permittivity[distances_m > 0.03] - 45).max() < 3
    assert image.permittivity[distances_m < 0.008].mean() < 25
    assert f"only {66 * len(frequencies_hz)} independent readings" in image.reason


def test_custom_method_gets_scan_and_grid_and_is_scored_against_data(small_ring, tmp_path):
    path = tmp_path / "disc.py"
    path.write_text(
        "def estimate_maps(scan, grid):\n"
        f"    inside = grid.compute_distances_m({CENTRE_M}) < 0.025\n"
        "    scan.scattered[:] = 0\n"
        "    return 10 + 5 * inside, 0.05 + 0.05 * inside\n"
        "def fail(scan, grid):\n"
        "    return scan.missing_attribute\n"
    )
    scan = compute_disc_scan(small_ring, Medium(15, 0.1))
    image = invert(scan, method=f"{path}:estimate_maps", pixels=48)
    assert (image.method, image.permittivity.shape) == ("disc.py:estimate_maps", (48, 48))
    assert image.source_hash == hashlib.sha256(path.read_bytes()).hexdigest()
    assert 0 < image.residual < 0.05
    with pytest.raises(InputError, match=r"return scan\.missing_attribute"):
        invert(scan, method=f"{path}:fail")
    with pytest.raises(InputError, match="iterations does not apply"):
        invert(scan, method=f"{path}:estimate_maps", iterations=3)
