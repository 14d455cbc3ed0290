import struct

import numpy as np
import pytest
import SimpleITK as sitk

from recon import Geometry, InputError
from recon.media import Medium
from simulator import compose_phantom, load_phantom, sample_volume, scattered_field, section
from simulator.phantoms import medical_images
from tests.simulator.phantoms.probes import load_toml, sample_point, sample_points

# Fiducials at the positive end of x, y and z, in voxels of 1 x 2 x 3 mm (x, y, z).
LABELS = np.zeros((5, 7, 9), np.uint8)
LABELS[2, 3, 8], LABELS[2, 6, 4], LABELS[4, 3, 4] = 1, 2, 3
FIDUCIALS_MM = (4, 0, 0), (0, 6, 0), (0, 0, 6)
FIDUCIAL_VALUES = [42, 5, 44]


def write_nifti(path, labels, affine):
    """Write NIfTI-1 from its specification: `labels` is [k, j, i], and `affine` maps (i, j, k) to RAS."""
    header = bytearray(352)
    struct.pack_into("<i", header, 0, 348)
    struct.pack_into("<8h", header, 40, 3, *labels.shape[::-1], 1, 1, 1, 1)
    struct.pack_into("<2h", header, 70, 2, 8)
    struct.pack_into("<9f", header, 76, 1, *np.linalg.norm(affine[:, :3], axis=0), 0, 0, 0, 0, 352)
    struct.pack_into("<h", header, 254, 1)
    struct.pack_into("<12f", header, 280, *affine.ravel())
    header[123], header[344:348] = 2, b"n+1\0"
    path.write_bytes(header + labels.astype(np.uint8).tobytes())
    return path


def write_fiducials(path, labels=LABELS):
    return write_nifti(path, labels, np.array([[1, 0, 0, 100], [0, 2, 0, 200], [0, 0, 3, 300]], float))


def load_npz(directory, **arrays):
    np.savez(directory / "volume.npz", **arrays)
    return load_phantom(directory / "volume.npz")


def test_label_volume_is_centred_and_rotates_from_x_towards_y(tmp_path):
    labels = np.zeros((10, 20, 30), int)
    labels[5:, :, 25:] = 2
    phantom = load_npz(tmp_path, labels=labels, voxel_mm=2, notes={"pickled": "and ignored"})
    assert np.concatenate(phantom.compute_bounds()) * 1e3 == pytest.approx([20, -20, 0, 30, 20, 10])
    assert sample_points(phantom, (25, 0, 5), (25, 0, -5), (35, 0, 5)) == [5, None, None]
    assert sample_point(phantom, 0, 25, 5, angle_deg=90) == 5


def test_voxel_sides_are_in_the_order_of_the_labels(tmp_path):
    phantom = load_npz(tmp_path, labels=LABELS, voxel_mm=[3, 2, 1])
    assert sample_points(phantom, *FIDUCIALS_MM) == FIDUCIAL_VALUES
    assert phantom.compute_bounds()[1] * 1e3 == pytest.approx([4.5, 7, 7.5])


@pytest.mark.parametrize(
    ("labels", "axes"),
    [
        (LABELS, [[1, 0, 0], [0, 2, 0], [0, 0, 3]]),
        (LABELS[:, :, ::-1], [[-1, 0, 0], [0, 2, 0], [0, 0, 3]]),
        (LABELS.transpose(2, 0, 1)[:, ::-1], [[0, 0, 1], [2, 0, 0], [0, -3, 0]]),
    ],
)
@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd", ".mha", ".mhd"])
def test_image_orientation_and_spacing_are_applied(tmp_path, labels, axes, suffix):
    source = write_nifti(tmp_path / "source.nii", labels, np.column_stack([axes, [10.0, -20, 30]]))
    sitk.WriteImage(sitk.ReadImage(source), tmp_path / f"labels{suffix}")
    phantom = load_phantom(tmp_path / f"labels{suffix}")
    np.testing.assert_array_equal(phantom.parts[0].volume, LABELS)
    assert sample_points(phantom, *FIDUCIALS_MM) == FIDUCIAL_VALUES


def test_oblique_image_is_straightened(tmp_path):
    rod = np.zeros((5, 5, 41))
    rod[:, :] = 2
    cos, sin = np.cos(np.pi / 6), np.sin(np.pi / 6)
    path = write_nifti(tmp_path / "a.nii", rod, np.array([[cos, -sin, 0, 0], [sin, cos, 0, 0], [0, 0, 1, 0]]))
    assert sample_points(load_phantom(path), (18 * cos, 18 * sin, 0), (18, 0, 0)) == [5, None]


@pytest.mark.parametrize(
    ("up", "direction"),
    [
        ("right", (1, 0, 0)),
        ("left", (-1, 0, 0)),
        ("anterior", (0, 1, 0)),
        ("posterior", (0, -1, 0)),
        ("superior", (0, 0, 1)),
        ("inferior", (0, 0, -1)),
    ],
)
def test_up_rotates_without_mirroring(tmp_path, up, direction):
    write_fiducials(tmp_path / "a.nii")
    part = load_toml(tmp_path, f'base = "a.nii"\nup = "{up}"').parts[0]
    indices = np.array([np.argwhere(part.volume == label)[0] for label in (1, 2, 3)])
    positions_mm = (indices - (np.array(part.volume.shape) - 1) / 2)[:, ::-1] * part.spacing_m * 1e3
    rotation = positions_mm.T / [4, 6, 6]
    assert rotation @ direction == pytest.approx([0, 0, 1])
    assert np.linalg.det(rotation) == pytest.approx(1)


def test_label_table_and_crop_box(tmp_path):
    write_fiducials(tmp_path / "a.nii", np.where(LABELS, LABELS * 10, 99))
    table = """
        base = "a.nii"
        crop_mm = [[104, 108], [206, 212], [306, 306]]
        [labels]
        99 = "background"
        10 = "muscle"
        20 = { permittivity = 7, conductivity = 0.2 }
    """
    phantom = load_toml(tmp_path, table)
    assert phantom.parts[0].volume.shape == (1, 4, 5)
    assert sample_points(phantom, (2, -3, 0), (-2, 3, 0), (0, 0, 0)) == pytest.approx(
        [52.73, 7, None], abs=0.01
    )
    with pytest.raises(InputError, match="label 30, but the known labels are 0, 10, 20, 99"):
        load_toml(tmp_path, table.replace("306]", "400]"))
    with pytest.raises(InputError, match=r"x = \[4.0, 8.0\], but the volume extends from 100 to 108 mm"):
        load_toml(tmp_path, table.replace("[104, 108]", "[4, 8]"))


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd", ".mha"])
def test_truncated_image_is_rejected(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    sitk.WriteImage(
        sitk.GetImageFromArray(np.random.default_rng(0).integers(0, 5, (20, 20, 20), np.uint8)), path
    )
    content = path.read_bytes()
    for size in (0, 100, len(content) * 3 // 4):
        path.write_bytes(content[:size])
        with pytest.raises(InputError, match=r"not a readable image|truncated"):
            load_phantom(path)


def test_oversized_or_layered_image_is_rejected(tmp_path, monkeypatch):
    sitk.WriteImage(sitk.Image((4, 4, 4), sitk.sitkVectorUInt8, 2), tmp_path / "a.nrrd")
    with pytest.raises(InputError, match="2 values in each voxel"):
        load_phantom(tmp_path / "a.nrrd")
    monkeypatch.setattr(medical_images, "MAX_VOXELS", 100)
    with pytest.raises(InputError, match="315 voxels"):
        load_phantom(write_fiducials(tmp_path / "a.nii"))


@pytest.mark.parametrize("background", [(73, 1), (0, 0), (np.nan, np.nan)])
def test_permittivity_volume_scatters_as_the_label_volume_in_any_medium(tmp_path, background):
    labels = np.pad(np.random.default_rng(0).integers(1, 5, (4, 5, 6)), 1)
    permittivity, conductivity = np.array([background, (42, 1.6), (5, 0.1), (44, 1.5), (53, 1.8)]).T[
        :, labels
    ]
    geometry = Geometry(medium=Medium(78, 1.4), shape=(8, 8))
    expected = scattered_field(load_npz(tmp_path, labels=labels, voxel_mm=2), geometry, 30)
    phantom = load_npz(tmp_path, permittivity=permittivity, conductivity=conductivity, voxel_mm=2)
    np.testing.assert_allclose(scattered_field(phantom, geometry, 30), expected, atol=1e-5)


def test_values_override_the_labels_which_still_mark_tumours(tmp_path):
    labels = np.full((8, 8, 8), 2)
    labels[2:6, 2:6, 2:6] = 4
    permittivity = np.where(labels == 4, 60, 10 + np.arange(8))
    phantom = load_npz(tmp_path, labels=labels, eps_r=permittivity, sigma=permittivity / 40, voxel_mm=4)
    geometry = Geometry(pitch_m=0.004, shape=(8, 8))
    np.testing.assert_allclose(
        section(phantom, geometry), [permittivity[:, 3], permittivity[:, 3] / 40], 1e-6
    )
    axes = (geometry.x_m,) * 3
    np.testing.assert_array_equal(sample_volume(phantom, geometry, axes)[2], labels == 4)
    healthy = sample_volume(compose_phantom(phantom, remove_tumours=True), geometry, axes)
    assert healthy[0].max() == 17 and not healthy[2].any()


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"labels": np.ones((4, 4)), "voxel_mm": 1}, "z, y, x"),
        ({"labels": np.full((4, 4, 4), 7), "voxel_mm": 1}, r"label 7.*must be 0.*\[labels\]"),
        ({"labels": np.full((4, 4, 4), np.nan), "voxel_mm": 1}, "label nan"),
        ({"labels": LABELS, "voxel_mm": [1, 2]}, "one positive number, or three"),
        ({"labels": LABELS}, "voxel_mm"),
        ({"labels": LABELS, "permittivity": LABELS + 1, "voxel_mm": 1}, "both permittivity and conductivity"),
        ({"permittivity": LABELS / 2, "conductivity": LABELS, "voxel_mm": 1}, "at least 1, not 0.5"),
    ],
)
def test_invalid_volume_names_its_cause(tmp_path, arrays, cause):
    with pytest.raises(InputError, match=cause):
        load_npz(tmp_path, **arrays)
