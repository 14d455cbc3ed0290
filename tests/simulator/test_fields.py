import numpy as np
import pytest

from recon import Geometry, InputError, Medium, water
from recon.waves.radiation import Beam
from simulator import Phantom, cache, fields, load_phantom, scattered_field
from simulator.fields import View, compute_scattered_fields
from simulator.phantoms.shapes import Box, Sphere
from tests.mie import compute_mie_field

FAT, SKIN, GLAND, PLASTIC = Medium(5, 0.1), Medium(42, 1.6), Medium(44, 1.5), Medium(3, 0)


def compute_error(field, expected):
    return np.linalg.norm(field - expected) / np.linalg.norm(expected)


def make_sphere(layers, centre):
    return Phantom("ball", tuple(Sphere(medium, centre, radius) for radius, medium in reversed(layers)))


@pytest.mark.parametrize(
    ("name", "fine", "limit"),
    [
        ("tumour", False, 0.03),
        ("tumour", True, 0.015),
        ("fat-ball", False, 0.03),
        ("fat-ball", True, 0.015),
        ("layered-sphere", False, 0.015),
    ],
)
def test_field_matches_reference_spheres(test_data, name, fine, limit):
    expected = np.load(test_data / "spheres" / f"{name.removesuffix('-sphere').replace('-', '_')}.npz")[
        "scattered"
    ]
    assert compute_error(scattered_field(load_phantom(name), Geometry(), fine=fine), expected) < limit


@pytest.mark.parametrize(
    ("layers", "geometry"),
    [
        ([(0.017, FAT), (0.02, SKIN)], Geometry()),
        (
            [(0.016, FAT)],
            Geometry(medium=water(18), distance_m=0.073, pitch_m=5e-3, shape=(21, 40), centre_m=(0.01, 0)),
        ),
        ([(0.008, GLAND), (0.0095, PLASTIC), (0.02, FAT)], Geometry(distance_m=0.15)),
        ([(0.015, Medium(3, 0.02))], Geometry(10e9, Medium(1, 0), 0.2, 0.01, (24, 24))),
    ],
    ids=["skin", "cold water, other retina", "plastic wall", "in air"],
)
def test_field_matches_mie_series(layers, geometry):
    centre = (0.012, -0.007, 0.005)
    assert (
        compute_error(
            scattered_field(make_sphere(layers, centre), geometry),
            compute_mie_field(layers, centre, geometry),
        )
        < 0.03
    )


def test_positive_angle_rotates_x_towards_y():
    layers = [(0.01, GLAND)]
    rotated = scattered_field(make_sphere(layers, (0, 0, 0)).moved((0.02, 0, 0.01)), Geometry(), angle_deg=90)
    assert compute_error(rotated, compute_mie_field(layers, (0, 0.02, 0.01), Geometry())) < 0.03


def test_field_near_retina_matches_mie_series():
    layers, centre = [(0.012, FAT)], (0.01, 0.08, 0)
    field = scattered_field(make_sphere(layers, centre), Geometry())
    assert compute_error(field, compute_mie_field(layers, centre, Geometry())) < 0.03


def test_rotation_scan_matches_mie_series():
    layers, angles_deg = [(0.012, FAT)], [0, 50, 200]
    phantom = make_sphere(layers, (0.02, 0, 0.01))
    (scan,) = compute_scattered_fields([View(phantom, angle) for angle in angles_deg], [Geometry()])
    for field, angle in zip(scan, np.radians(angles_deg), strict=True):
        centre = (0.02 * np.cos(angle), 0.02 * np.sin(angle), 0.01)
        assert compute_error(field, compute_mie_field(layers, centre, Geometry())) < 0.03


def test_solver_digest_raises_if_source_is_missing(monkeypatch):
    monkeypatch.setattr(cache, "_SOLVER_SOURCES", ("recon/moved/*.py",))
    with pytest.raises(FileNotFoundError, match="recon/moved"):
        cache.compute_solver_digest.__wrapped__()


def test_tilted_beam_shifts_shadow():
    geometry, layers = Geometry(), [(0.01, GLAND)]
    ((field,),) = compute_scattered_fields(
        [View(make_sphere(layers, (0, 0, 0)), beam=Beam(tilt_deg=2))], [geometry]
    )
    assert (
        compute_error(field, compute_mie_field(layers, (0.1 * np.tan(np.radians(2)), 0, 0), geometry)) < 0.1
    )
    assert compute_error(field, compute_mie_field(layers, (0, 0, 0), geometry)) > 0.3


def test_batched_views_match_single_views(monkeypatch):
    views = [View(load_phantom(name), 30) for name in ("tumour", "empty", "fat-ball")]
    (alone,) = compute_scattered_fields(views, [Geometry()])
    monkeypatch.setattr(fields, "_get_batch_cell_limit", lambda: 10**6)
    (together,) = compute_scattered_fields(views, [Geometry()])
    assert 0 < compute_error(together, alone) < 0.01
    assert not together[1].any()


@pytest.mark.parametrize(
    ("part", "cause"),
    [
        (Sphere(FAT, (0, 0, 0), 0.11), "too large for the tank"),
        (Box(FAT, (0, 0, 0), (0.9, 0.1, 0.9)), "too large"),
        (Box(Medium(1, 1e7), (0, 0, 0), (0.05, 0.002, 0.05)), "metals"),
    ],
)
def test_unsupported_phantom_is_rejected(part, cause):
    with pytest.raises(InputError, match=cause):
        scattered_field(Phantom("part", (part,)), Geometry())


@pytest.mark.parametrize(
    "medium", [Medium(6.2, 1), Medium(2, 0.6), Medium(10, 2.2), Medium(73, 3), Medium(80, 0)]
)
def test_lossy_liquids_converge_to_mie_series(medium):
    layers, centre = [(0.022, medium)], (0, 0, 0)
    assert (
        compute_error(
            scattered_field(make_sphere(layers, centre), Geometry()),
            compute_mie_field(layers, centre, Geometry()),
        )
        < 0.03
    )
