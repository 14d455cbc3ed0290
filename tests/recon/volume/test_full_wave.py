import math
import threading
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from recon import Geometry, InputError, Medium, reconstruct_volume
from recon.metrics import add_noise, compute_dice_score
from recon.volume.full_wave.candidates import insert_spheres, replace_bulb, search_residual
from recon.volume.full_wave.fit import Fit
from recon.volume.full_wave.identifiability import compute_gland_signal
from recon.volume.full_wave.inclusions import (
    is_inclusion_in_fat,
    measure_inclusions,
    merge_detections,
    remove_weak_inclusions,
)
from recon.volume.full_wave.initial_estimate import estimate_volume
from recon.volume.full_wave.initial_model import build_initial_model
from recon.volume.full_wave.inversion import Inversion
from recon.volume.full_wave.misfit import Misfit
from recon.volume.full_wave.model import ModelSampler
from recon.volume.full_wave.sphere_response import compute_polarisabilities, sample_with_curl
from recon.volume.full_wave.start_search import StartSearch
from recon.volume.result import Detection, Volume
from simulator import Phantom, sample_volume
from simulator.fields import View, compute_scattered_fields
from simulator.phantoms.shapes import Cylinder, Sphere
from tests.mie import compute_mie_field

SKIN, FAT, GLAND, TUMOUR = Medium(41, 1.6), Medium(5.4, 0.1), Medium(42, 1.5), Medium(53, 1.8)
ANGLES_DEG = np.arange(8) * 45.0
TUMOUR_CENTRE_M = (-0.013, 0.004, 0.003)
AXES_M, CPU = [Geometry().x_m[20:-20]] * 3, torch.device("cpu")


def compute_sphere_scan(axis_offset_m=(0, 0)):
    centres = 0.01 * np.exp(1j * np.radians(ANGLES_DEG)) + complex(*axis_offset_m)
    layers = [(0.018, FAT), (0.02, SKIN)]
    return np.array(
        [compute_mie_field(layers, (c.real, c.imag, 0), Geometry()) for c in centres], np.complex64
    )


def test_misfit_recovers_gains_axis_offset_and_noise():
    rng = np.random.default_rng(0)
    gains = 1 + 0.015 * rng.normal(size=(8, 1, 1, 2)).view(complex)[..., 0]
    measured = add_noise((1 + compute_sphere_scan((1e-3, -2e-3))) * gains - 1, 45, rng, level=1.0)
    misfit = Misfit(torch.from_numpy(measured), Geometry())
    noise_power, excess_power = misfit.split_power(
        misfit.compute_residual(torch.from_numpy(compute_sphere_scan()))
    )
    assert misfit.offset_m.tolist() == pytest.approx([1e-3, -2e-3], abs=1e-4)
    assert misfit.gains.numpy() == pytest.approx(gains, abs=1e-3)
    assert noise_power == pytest.approx(10**-4.5, rel=0.05)
    assert excess_power < 0.1 * noise_power


@torch.no_grad()
def test_residual_search_and_fit_locate_tumour(monkeypatch):
    parts = [(SKIN, (0, 0, 0), 0.026), (FAT, (0, 0, 0), 0.0237)]
    healthy = Phantom("healthy", tuple(Sphere(*part) for part in parts))
    phantom = Phantom("tumour", (*healthy.parts, Sphere(TUMOUR, TUMOUR_CENTRE_M, 0.005)))
    model = build_initial_model(sample_volume(healthy, Geometry(), AXES_M)[0], AXES_M, Geometry(), CPU)
    # The shapes count as converged: the data are their fields plus the simulator's signal of the tumour.
    views = [View(each, angle) for each in (phantom, healthy) for angle in ANGLES_DEG]
    with_tumour, without = np.split(compute_scattered_fields(views, [Geometry()])[0], 2)
    modelled = Fit(without, ANGLES_DEG, Geometry(), model, lambda: None).solution.modelled.numpy()
    measured = add_noise(modelled + with_tumour - without, 45, np.random.default_rng(0), level=1.0)
    fit = Fit(measured, ANGLES_DEG, Geometry(), model, lambda: None)
    fit.update_sensitivity(100)
    fit.run_steps(0, lambda: None)

    insert_spheres(fit, search_residual(fit)[0])
    fit.run_steps(3, lambda: None)

    strongest = max(measure_inclusions(fit), key=lambda inclusion: inclusion.significance)
    assert math.dist(strongest.position_m, TUMOUR_CENTRE_M) < 0.01

    insert_spheres(fit, [[0.012, -0.005, 0, 0.0031]])
    fit.run_steps(0, lambda: None)
    monkeypatch.setattr("recon.volume.full_wave.inclusions._MIN_SIGNIFICANCE", strongest.significance)
    remove_weak_inclusions(fit)
    (kept_m,) = fit.solution.model.start.inclusions_m.tolist()
    assert math.dist(kept_m[:3], TUMOUR_CENTRE_M) < 0.01


@torch.no_grad()
def test_inclusion_that_overlaps_gland_or_skin_is_not_in_fat():
    parts = [(SKIN, (0, 0, 0), 0.035), (FAT, (0, 0, 0), 0.033), (GLAND, (0.012, 0, 0), 0.014)]
    start = sample_volume(Phantom("healthy", tuple(Sphere(*part) for part in parts)), Geometry(), AXES_M)[0]
    model = build_initial_model(start, AXES_M, Geometry(), CPU)
    results = []
    for x_m in (-0.033, -0.018, -0.004):
        variant, parameters = model.replace_inclusions(
            torch.zeros(sum(model.block_sizes)), torch.tensor([[x_m, 0, 0, 0.006]])
        )
        results.append(
            is_inclusion_in_fat(SimpleNamespace(model=variant, parameters=parameters), (x_m, 0, 0), 0.006)
        )
    assert results == [False, True, False]

    x, y, z = model.axes_m
    island_m = 0.008 - np.sqrt((x + 0.018) ** 2 + y[:, None] ** 2 + z[:, None, None] ** 2)
    model.depths_m["gland"].clamp_(min=torch.tensor(island_m, dtype=torch.float32))
    variant, parameters = model.replace_inclusions(
        torch.zeros(sum(model.block_sizes)), torch.tensor([[-0.018, 0, 0, 0.005]])
    )
    assert is_inclusion_in_fat(SimpleNamespace(model=variant, parameters=parameters), (-0.018, 0, 0), 0.005)


@pytest.mark.parametrize("has_bulb", [False, True])
def test_bulb_on_gland_is_replaced_by_sphere(has_bulb):
    parts = [(SKIN, (0, 0, 0), 0.04), (FAT, (0, 0, 0), 0.038), (GLAND, (0.01, 0, 0), 0.018)]
    parts += [(GLAND, (-0.014, 0, 0), 0.009)] * has_bulb
    start = sample_volume(Phantom("breast", tuple(Sphere(*part) for part in parts)), Geometry(), AXES_M)[0]
    model, restarts = build_initial_model(start, AXES_M, Geometry(), CPU), []
    solution = SimpleNamespace(model=model, parameters=torch.zeros(sum(model.block_sizes)), fields=None)
    assert replace_bulb(SimpleNamespace(solution=solution, restart=lambda *a: restarts.append(a))) == has_bulb
    centres_m = [restart[0].start.inclusions_m[0, :3].tolist() for restart in restarts]
    assert centres_m == [pytest.approx((-0.014, 0, 0), abs=0.003)] * has_bulb


def test_polarisabilities_match_static_limit_and_conserve_energy():
    radius_m, host, ratio = 1e-4, 115, 10
    electric, magnetic = compute_polarisabilities(radius_m, host * ratio**0.5, host) / (
        4 * np.pi * radius_m**3
    )
    assert electric == pytest.approx((ratio - 1) / (ratio + 2), rel=1e-3)
    assert magnetic == pytest.approx((ratio - 1) * (host * radius_m) ** 2 / 30, rel=1e-2)
    # A lossless dipole radiates all that it takes from the wave, at its resonance too.
    resonant = compute_polarisabilities(8e-3, host * ratio**0.5, host)
    assert (1 / resonant).imag == pytest.approx([host**3 / (6 * np.pi)] * 2)


def test_curl_of_rotation_is_constant():
    z, y, x = torch.meshgrid(*[torch.arange(4.0) * 0.5] * 3, indexing="ij")
    mask = torch.nn.functional.pad(torch.ones(2, 2, 2, dtype=torch.bool), (1,) * 6)
    _, curl = sample_with_curl(torch.stack([0 * z, x, -y])[None], mask, 0.5)[0]
    assert curl.abs().T.tolist() == [[2, 0, 0]] * 8


@torch.no_grad()
def test_start_search_finds_fat_far_from_typical(monkeypatch):
    monkeypatch.setattr("recon.volume.full_wave.start_search._INTERIOR_SAMPLE_COUNT", 24)
    layers = [(0.03, Medium(11, 0.24)), (0.0323, SKIN)]
    scan = np.array([compute_mie_field(layers, (0, 0, 0), Geometry())] * 3, np.complex64)
    phantom = Phantom("ball", tuple(Sphere(medium, (0, 0, 0), radius) for radius, medium in layers[::-1]))
    model = build_initial_model(sample_volume(phantom, Geometry(), AXES_M)[0], AXES_M, Geometry(), CPU)
    model.depths_m["gland"].fill_(-0.1)
    fit = Fit(scan, np.arange(3) * 120.0, Geometry(), model, lambda: None)
    assert StartSearch(fit).search_interior()[0][0].start.tissues[1, 0] == pytest.approx(11, rel=0.1)


@pytest.mark.parametrize(
    ("frequency_hz", "medium", "method"),
    [(2.45e9, Medium(37, 0.74), "scaled network"), (1.1e9, Medium(73, 0.5), "shadows")],
)
def test_estimate_outside_valid_range_has_outline(frequency_hz, medium, method):
    geometry, radius_m = Geometry(frequency_hz, medium), 0.045
    scan = np.array([compute_mie_field([(radius_m, FAT)], (0, 0, 0), geometry)] * 8, np.complex64)
    volume = estimate_volume(scan, ANGLES_DEG, geometry, None)
    distances_m = np.sqrt(sum(axis**2 for axis in np.ix_(volume.z_m, volume.y_m, volume.x_m)))
    assert volume.method == method
    assert compute_dice_score(volume.permittivity < 0.6 * medium.permittivity, distances_m < radius_m) > 0.85


def skip_fit(self, model, parameters=None):
    self._fit = Fit(self.scattered, self.angles_deg, self.geometry, model, lambda: None)
    return ["detection"]


def test_unexplained_data_give_reason_and_no_detection(monkeypatch):
    monkeypatch.setattr(Inversion, "_fit_model", skip_fit)
    maps = sample_volume(Phantom("too small", (Sphere(FAT, (0.01, 0, 0), 0.012),)), Geometry(), AXES_M)[:2]
    estimate = Volume(*maps, *AXES_M, "field-unet", weights_hash="0")
    volume = Inversion(compute_sphere_scan(), ANGLES_DEG, Geometry(), estimate, id, threading.Event()).run()
    assert volume.permittivity is estimate.permittivity and volume.residual > 0.1
    assert "do not explain the data" in volume.reason
    assert (volume.detections, volume.stopped) == ((), False)


def test_cancelled_inversion_returns_best_volume(monkeypatch):
    monkeypatch.setattr("recon.volume.full_wave.start_search._INTERIOR_SAMPLE_COUNT", 8)
    cancel, steps = threading.Event(), []

    def cancel_at_third_step(volume):
        steps.append(volume)
        if len(steps) == 3:
            cancel.set()

    options = {"method": "full-wave", "on_iteration": cancel_at_third_step, "cancel": cancel}
    volume = reconstruct_volume(compute_sphere_scan(), ANGLES_DEG, Geometry(), **options)
    assert (volume.stopped, volume.detections) == (True, ())
    assert volume.residual == steps[-1].residual < steps[0].residual
    distances_m = np.sqrt(
        (volume.x_m - 0.01) ** 2 + volume.y_m[:, None] ** 2 + volume.z_m[:, None, None] ** 2
    )
    assert compute_dice_score(volume.permittivity < 57, distances_m < 0.02) > 0.85


@pytest.mark.parametrize(
    ("angles_deg", "message"),
    [(np.arange(4) * 90, "gap of 90 degrees"), (np.arange(90) * 4, "at most 72"), (ANGLES_DEG, "no object")],
)
def test_unusable_scan_is_rejected(angles_deg, message):
    with pytest.raises(InputError, match=message):
        reconstruct_volume(np.zeros((len(angles_deg), 64, 64)), angles_deg, Geometry(), method="full-wave")


@pytest.mark.parametrize(
    ("excess", "gland_signal", "expected"),
    [(0.01, 0.1, ["skin", "fat", "gland"]), (0.01, 0.02, []), (0.014, 0.1, [])],
)
def test_doubtful_fit_keeps_detections_and_withholds_tissues(monkeypatch, excess, gland_signal, expected):
    monkeypatch.setattr("recon.volume.full_wave.inversion.compute_gland_signal", lambda fit: gland_signal)
    monkeypatch.setattr(Inversion, "_fit_model", skip_fit)
    monkeypatch.setattr(Inversion, "_compute_excess", lambda self: excess)
    maps = sample_volume(Phantom("ball", (Sphere(FAT, (0.01, 0, 0), 0.012),)), Geometry(), AXES_M)[:2]
    estimate = Volume(*maps, *AXES_M, "shadows")
    volume = Inversion(compute_sphere_scan(), ANGLES_DEG, Geometry(), estimate, id, threading.Event()).run()
    assert volume.detections == ("detection",)
    assert (list(volume.tissues), not volume.reason) == (expected, "gland" in expected)


def test_tissue_values_stay_physical():
    phantom = Phantom("ball", (Sphere(FAT, (0, 0, 0), 0.02),))
    model = build_initial_model(sample_volume(phantom, Geometry(), AXES_M)[0], AXES_M, Geometry(), CPU)
    tissues = model.compute_scalars(torch.full((sum(model.block_sizes),), 30.0)).tissues
    assert tissues.tolist() == [[90, 5]] * 4


def test_overlapping_detections_are_one():
    lump, tumour, other = (
        Detection((x_m, 0, 0), diameter_m, significance)
        for x_m, diameter_m, significance in ((0.009, 0.008, 80), (0, 0.016, 300), (-0.013, 0.008, 50))
    )
    assert merge_detections([lump, tumour, other]) == [tumour, other]


@torch.no_grad()
def test_gland_signal_matches_mie_series():
    layers = [(0.014, GLAND), (0.0257, Medium(4.7, 0.09)), (0.028, SKIN)]
    phantom = Phantom("ball", tuple(Sphere(medium, (0, 0, 0), radius) for radius, medium in layers[::-1]))
    model = build_initial_model(sample_volume(phantom, Geometry(), AXES_M)[0], AXES_M, Geometry(), CPU)
    field, *others = (
        compute_mie_field([(0.014, Medium(42 * factor, 1.5)), *layers[1:]], (0, 0, 0), Geometry())
        for factor in (1, 0.6, 1.6)
    )
    expected = min(np.linalg.norm(other - field) for other in others) / np.linalg.norm(field)
    fit = Fit(field[None].astype(np.complex64), np.zeros(1), Geometry(), model, lambda: None)
    assert compute_gland_signal(fit) == pytest.approx(expected, rel=0.3)


@pytest.mark.parametrize("has_rod", [False, True])
def test_rod_is_modelled_apart_from_its_phantom(has_rod):
    rod = Cylinder(Medium(3, 0.01), (0.004, -0.002, 0.018), 0.004, 0.04)
    phantom = Phantom("ball", (*[rod] * has_rod, Sphere(FAT, (0, 0, -0.018), 0.022)))
    model = build_initial_model(sample_volume(phantom, Geometry(), AXES_M)[0], AXES_M, Geometry(), CPU)
    assert model.start.rods_m.tolist() == [pytest.approx((0.004, -0.002, 0.038, 0.004), rel=0.15)] * has_rod
    axes_m = [np.arange(-20, 20) * 5e-4] * 2 + [np.array([0.025])]
    fractions, _ = ModelSampler(model, axes_m).sample_tissues(torch.zeros(sum(model.block_sizes)))
    assert float(fractions.sum()) * 5e-4**2 == pytest.approx(np.pi * 0.004**2 * has_rod, rel=0.25)
