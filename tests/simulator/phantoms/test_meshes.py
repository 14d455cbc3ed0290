import pytest
import trimesh

from recon import InputError
from tests.simulator.phantoms.probes import load_toml, sample_point, sample_points

MESH = '[[mesh]]\nfile = "part.stl"\npermittivity = 5\nconductivity = 0.1\n'


def create_cube(side_mm, centre_mm=(0, 0, 0), inverted=False, flipped_faces=0):
    cube = trimesh.creation.box((side_mm,) * 3).apply_translation(centre_mm)
    faces = cube.faces[:, ::-1].copy() if inverted else cube.faces.copy()
    faces[:flipped_faces] = faces[:flipped_faces, ::-1].copy()
    return trimesh.Trimesh(cube.vertices, faces)


def measure_volume_mm3(directory, bodies):
    trimesh.util.concatenate(bodies).export(directory / "part.stl")
    return load_toml(directory, MESH).parts[0].volume.sum() * 0.5**3


@pytest.mark.parametrize("file_type", ["stl", "stl_ascii"])
def test_mesh_keeps_its_volume_and_position(tmp_path, file_type):
    ring = trimesh.creation.annulus(10, 20, 16).apply_translation((5, -3, 20))
    ring.export(tmp_path / "part.stl", file_type)
    phantom = load_toml(tmp_path, MESH)
    assert phantom.parts[0].volume.sum() * 0.5**3 == pytest.approx(ring.volume, rel=0.01)
    assert sample_points(phantom, (20, -3, 20), (5, -3, 20), (20, -3, 5)) == [5, None, None]


@pytest.mark.parametrize(
    ("bodies", "expected_mm3"),
    [
        pytest.param([(10,), (10, (6, 0, 0))], 1600, id="overlap"),
        pytest.param([(10,), (10, (6, 0, 0)), (10, (3, 0, 0))], 1600, id="triple overlap"),
        pytest.param([(10, (0, 0, 0), True), (10, (6, 0, 0), True)], 1600, id="mirrored overlap"),
        pytest.param([(10,), (8, (6, 0, 0), True)], 1320, id="overlap with an inverted body"),
        pytest.param([(10,), (4,)], 1000, id="nested solid"),
        pytest.param([(10,), (4, (0, 0, 0), True)], 936, id="cavity"),
        pytest.param([(10, (0, 0, 0), True), (4,)], 936, id="mirrored cavity"),
        pytest.param([(10,), (6, (0, 0, 0), True), (2,)], 792, id="solid in a cavity"),
        pytest.param([(10,), (10, (10, 10, 0))], 2000, id="shared edge"),
        pytest.param([(10,), (10, (0, 0, 10))], 2000, id="shared face"),
        pytest.param([(10, (0, 0, 0), False, 5)], 1000, id="inconsistent normals"),
    ],
)
def test_bodies_form_a_union_and_cavities_stay_empty(tmp_path, bodies, expected_mm3):
    assert measure_volume_mm3(tmp_path, [create_cube(*body) for body in bodies]) == expected_mm3


def test_ambiguous_open_or_missing_mesh_is_rejected(tmp_path):
    with pytest.raises(InputError, match=r"part\.stl"):
        load_toml(tmp_path, MESH)
    cube = create_cube(10)
    with pytest.raises(InputError, match=r"not a closed.*3 edges"):
        measure_volume_mm3(tmp_path, [trimesh.Trimesh(cube.vertices, cube.faces[1:])])
    with pytest.raises(InputError, match="inconsistent normals"):
        measure_volume_mm3(tmp_path, [create_cube(10, flipped_faces=1), create_cube(4)])


def test_mesh_in_metres_needs_a_scale(tmp_path):
    create_cube(0.02).export(tmp_path / "part.stl")
    with pytest.raises(InputError, match="scale"):
        load_toml(tmp_path, MESH)
    assert sample_point(load_toml(tmp_path, MESH + "scale = 1000"), 9, 9, 9) == 5
