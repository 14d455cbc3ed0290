import io
import json
from dataclasses import replace

import numpy as np
import pytest

from recon import Geometry, InputError
from recon.media import Medium, Tissue
from simulator import (
    PHANTOMS,
    Phantom,
    compose_phantom,
    deserialise_phantom,
    get_tissues,
    load_phantom,
    sample_volume,
    section,
    serialise_phantom,
)
from simulator.phantoms.legacy_digest import compute_legacy_digests
from simulator.phantoms.serialisation import compute_digest
from simulator.phantoms.shapes import Box, Cylinder, Sphere
from simulator.phantoms.voxels import FAT, TUMOUR, PermittivityVolume, Voxels
from tests.simulator.phantoms.probes import sample_point, sample_points

GEOMETRY = Geometry()


@pytest.mark.parametrize("name", [*PHANTOMS, "objects-3", "conductor-1"])
def test_built_in_phantom_lies_within_its_bounds(name):
    phantom, axis = load_phantom(name).moved((0.004, -0.002, 0.003)), np.arange(-0.12, 0.12, 0.002)
    points = axis[np.argwhere(phantom.sample_labels(axis, axis, axis, 40))[:, ::-1]]
    if name == "empty":
        assert not len(points)
    else:
        low, high = phantom.compute_bounds(40)
        assert (low <= points.min(0) + 1e-6).all()
        assert (high >= points.max(0) - 1e-6).all()


@pytest.mark.parametrize(("offset_m", "depth_m"), [((0, 0, 0), 0.01), ((0, -0.01, 0), 0)])
def test_section_has_the_area_of_the_sphere(offset_m, depth_m):
    permittivity, _ = section(load_phantom("fat-ball"), GEOMETRY, offset_m=offset_m)
    area = ((73 - permittivity) / 68).sum() * GEOMETRY.pitch_m**2
    assert area == pytest.approx(np.pi * (0.02**2 - depth_m**2), rel=0.02)


def test_section_of_an_empty_tank_is_the_coupling_medium():
    permittivity, conductivity = section(None, GEOMETRY)
    assert permittivity.shape == GEOMETRY.shape and (permittivity == 73).all() and (conductivity == 1).all()


def test_named_tissues_follow_the_frequency_and_numbers_do_not():
    geometry, sphere = replace(GEOMETRY, frequency_hz=1e9), load_phantom("layered-sphere")
    for material, expected in [("gland-median", (48.8, 0.89)), ((30, 1.2), (30, 1.2))]:
        maps = section(compose_phantom(sphere, tissues={"gland": material}), geometry)
        assert [values[32, 32] for values in maps] == pytest.approx(expected, rel=0.01)


def test_removing_the_tumour_changes_only_its_voxels():
    demo = load_phantom("demo")
    before, after = demo.parts[0].volume, compose_phantom(demo, remove_tumours=True).parts[0].volume
    np.testing.assert_array_equal(before != after, before == TUMOUR)
    assert np.mean(after[before == TUMOUR] == FAT) > 0.9
    assert (load_phantom("demo").parts[0].volume == before).all()


def test_added_tumour_has_its_volume_and_position():
    base = load_phantom("layered-sphere").moved((0.01, 0, 0))
    phantom = compose_phantom(base, tumours=[((0.04, 0, 0.01), 0.012)], tissues={"tumour": (60, 2)})
    assert sample_points(phantom, (45, 0, 10), (47, 0, 10)) == [60, 5]
    axis = GEOMETRY.x_m[24:48]
    tumour = sample_volume(phantom, GEOMETRY, (axis, axis, axis))[2]
    assert tumour.sum() * GEOMETRY.pitch_m**3 == pytest.approx(np.pi / 6 * 0.012**3, rel=0.02)
    assert "tumour" not in get_tissues(compose_phantom(phantom, remove_tumours=True))


def test_chest_wall_rests_on_the_breast_and_fits_the_tank():
    demo = load_phantom("demo")
    top_mm = demo.compute_bounds()[1][2] * 1e3
    phantom = compose_phantom(demo, chest_wall_m=0.02)
    assert sample_point(phantom, 0, 0, top_mm - 0.5) == sample_point(demo, 0, 0, top_mm - 0.5)
    assert sample_points(phantom, (60, 0, top_mm + 0.5), (0, 0, top_mm + 21)) == pytest.approx(
        [52.7, None], abs=0.1
    )
    assert phantom.compute_bounds(45)[1][1] < GEOMETRY.distance_m - 0.002


def test_stored_format_is_read_and_written_without_loss(tmp_path):
    """The description is spelt out, because it is stored in users' runs."""
    medium = {"type": "medium", "permittivity": 7, "conductivity": 0.5}
    tissue = {**medium, "type": "tissue", "name": "fat", "model": "fat-low"}
    shape = {"medium": medium, "centre_m": [0, 0, 0.01]}
    voxels = {"volume": {"array": "a"}, "voxel_m": [1, 2, 3], "media": [tissue], "centre_m": [0, 0, 0]}
    parts = [
        {"type": "sphere", **shape, "radius_m": 0.01},
        {"type": "cylinder", **shape, "radius_m": 0.01, "length_m": 0.02, "axis": 1},
        {"type": "box", **shape, "size_m": [1, 2, 3]},
        {"type": "voxels", **voxels},
        {
            "type": "permittivity-volume",
            **voxels,
            "permittivity": {"array": "b"},
            "conductivity": {"array": "b"},
        },
    ]
    description = {"version": 1, "name": "ε", "parts": parts, "offset_m": [0, 0.1, 0]}
    labels, values, buffer = np.ones((1, 2, 3), np.uint8), np.full((1, 2, 3), 4, np.float32), io.BytesIO()
    np.savez(buffer, phantom=json.dumps(description), a=labels, b=values)

    base, media = (Medium(7, 0.5), (0, 0, 0.01)), (Tissue(7, 0.5, "fat", "fat-low"),)
    volume = labels, (1, 2, 3), media, (0, 0, 0)
    shapes = Sphere(*base, 0.01), Cylinder(*base, 0.01, 0.02, 1), Box(*base, (1, 2, 3))
    volumes = Voxels(*volume), PermittivityVolume(*volume, permittivity=values, conductivity=values)
    expected = Phantom("ε", shapes + volumes, (0, 0.1, 0))
    for content in (buffer.getvalue(), serialise_phantom(expected)):
        phantom = deserialise_phantom(content)
        assert (phantom.name, phantom.parts[:3], compute_digest(phantom)) == (
            "ε",
            shapes,
            compute_digest(expected),
        )
    (tmp_path / "saved.npz").write_bytes(content)
    assert (
        compute_digest(load_phantom(tmp_path / "saved.npz"))
        == compute_digest(expected)
        != compute_digest(expected.moved((0, 0, 1)))
    )
    with pytest.raises(InputError, match="corrupt"):
        deserialise_phantom(content[:-40])


def test_digests_of_release_0_1_0_are_reproduced(tmp_path):
    labels = np.zeros((4, 5, 6), int)
    labels[1:3, 1:4, 2:5], labels[2, 2, 3] = 2, 4
    np.savez(tmp_path / "volume.npz", labels=labels, voxel_mm=2)
    for source, expected in [
        ("demo", {"2db8e5091dbee01c54ea3ff7ea603e7e", "b8af1211e6ef34e8b5eab24ec8771084"}),
        ("printed-1", {"0d1005768ae2d1f2b20707479c44cdaf", "e5eff171da01ca93a43e672e0b237d70"}),
        ("layered-sphere", {"2cbf0904f03e745c1f4b4e4dd04123b4"}),
        ("letter-f", {"aa820563ec2f5e27c0d5034780424f96"}),
        (tmp_path / "volume.npz", {"1acb371018757f6f0a944a7e4566764d", "ffe58bd3fce5c5184f3166f661e60df4"}),
    ]:
        assert compute_legacy_digests(load_phantom(source)) == expected
