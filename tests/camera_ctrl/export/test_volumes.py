"""Volumes are read back by ITK, which 3D Slicer uses, and by VTK, which ParaView uses."""

import numpy as np
import pytest
import SimpleITK
from scipy.io import loadmat
from vtkmodules.vtkIOXML import vtkXMLImageDataReader

from camera_ctrl import InputError, export_file
from recon import Volume
from recon.volume.result import Detection
from tests.camera_ctrl.export.test_figures import read_svg_texts
from tests.camera_ctrl.files.sample_files import SPOT, SPOT_M, make_volume, write_result

# An F in the plane y = -6 mm, with its arms towards +x. No axis is centred, and the voxels are not cubes.
X_MM, Y_MM, Z_MM = 2.0 * np.arange(12) - 4, 3.0 * np.arange(5) - 9, 4.0 * np.arange(9) - 8
LETTER_POINTS_MM = {(6, -6, z) for z in (4, 8, 12, 16, 20)} | {(8, -6, 20), (10, -6, 20), (8, -6, 12)}


@pytest.fixture(scope="module")
def letter_path(tmp_path_factory):
    is_letter = np.array([[[(x, y, z) in LETTER_POINTS_MM for x in X_MM] for y in Y_MM] for z in Z_MM])
    volume = Volume(73.0 - 68 * is_letter, 1 - 0.75 * is_letter, X_MM / 1e3, Y_MM / 1e3, Z_MM / 1e3, "test")
    return write_result(tmp_path_factory.mktemp("letter") / "letter.h5", volume)


@pytest.mark.parametrize(
    ("name", "quantities", "value"), [("a.nii", None, 5), ("a.NII.GZ", ["conductivity"], 0.25)]
)
def test_itk_reads_letter_from_nifti(letter_path, tmp_path, name, quantities, value):
    export_file(letter_path, tmp_path / name, quantities=quantities)
    image = SimpleITK.ReadImage((tmp_path / name).rename(tmp_path / name.lower()))
    assert (image.GetSize(), image.GetSpacing()) == ((12, 5, 9), (2, 3, 4))
    assert image.GetPixelID() == SimpleITK.sitkFloat32 and "SIMULATED" in image.GetMetaData("descrip")
    assert np.linalg.det(np.reshape(image.GetDirection(), (3, 3))) == pytest.approx(1)
    indices = np.argwhere(SimpleITK.GetArrayFromImage(image) == value)[:, ::-1].tolist()
    # ITK's coordinates are LPS, and NIfTI's are RAS.
    assert {(-x, -y, z) for x, y, z in map(image.TransformIndexToPhysicalPoint, indices)} == LETTER_POINTS_MM


def test_vtk_reads_letter(letter_path, tmp_path):
    export_file(letter_path, tmp_path / "a.vti")
    reader = vtkXMLImageDataReader(file_name=str(tmp_path / "a.vti"))
    reader.Update()
    image = reader.GetOutput()
    assert (image.GetDimensions(), image.GetSpacing()) == ((12, 5, 9), pytest.approx((2, 3, 4)))
    assert image.GetPointData().GetArray("simulated").GetValue(0) == 1
    for name, value in {"permittivity": 5, "conductivity": 0.25}.items():
        array = image.GetPointData().GetArray(name)
        indices = [index for index in range(array.GetNumberOfValues()) if array.GetValue(index) == value]
        assert {tuple(np.round(image.GetPoint(index), 6)) for index in indices} == LETTER_POINTS_MM
        assert array.GetDataTypeAsString() == "float"


def test_tables_put_each_voxel_at_its_coordinates(tmp_path):
    volume = make_volume(detections=(Detection(SPOT_M, 0.012, 11.5),))
    export_file(write_result(tmp_path / "volume.h5", volume), tmp_path / "a.csv")
    table = np.genfromtxt(tmp_path / "a.csv", delimiter=",", names=True)
    (row,) = table[table["permittivity"] == 13]
    assert (row["x_mm"], row["y_mm"], row["z_mm"]) == (20, -10, 5)

    export_file(tmp_path / "volume.h5", tmp_path / "a.mat")
    saved = loadmat(tmp_path / "a.mat", simplify_cells=True)
    np.testing.assert_array_equal(saved["conductivity"], 1 + SPOT)
    assert saved["dimensions"] == "z, y, x" and tuple(saved["detections"]["position_m"]) == SPOT_M


def test_figure_shows_findings_and_validated_score(tmp_path):
    volume = make_volume(detections=(Detection(SPOT_M, 0.012, 11.5),), tumour=SPOT, tumour_validated=True)
    export_file(write_result(tmp_path / "volume.h5", volume), tmp_path / "a.svg", quantities=["tumour"])
    assert {"Tumour score", "11.5 σ", "(a) y = -10.0 mm"} <= read_svg_texts(tmp_path / "a.svg")


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("a.png", {"frame": 0}, "no frames"),
        ("a.png", {"point_mm": (0, 99, 0)}, "y = 99 mm, outside"),
        ("a.nii", {"quantities": ["permittivity", "conductivity"]}, "one array"),
        ("a.mp4", {}, "no MP4 movie"),
    ],
)
def test_invalid_request_is_rejected(letter_path, tmp_path, name, options, cause):
    with pytest.raises(InputError, match=cause):
        export_file(letter_path, tmp_path / name, **options)
