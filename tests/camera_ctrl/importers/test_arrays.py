from pathlib import Path

import h5py
import numpy as np
import pytest
from scipy.io import matlab, savemat

from camera_ctrl import InputError
from camera_ctrl.importers.arrays import read_fields
from camera_ctrl.importers.quantities import is_conjugate_convention
from tests.camera_ctrl.importers.mat_files import save_mat_73

FIELDS = np.random.default_rng(0).normal(size=(3, 8, 12, 2)) @ [1, 1j]
X_MM, Z_MM = 4.0 * np.arange(12), 4.0 * np.arange(8)


@pytest.fixture(params=[savemat, save_mat_73], ids=["v5", "v7.3"])
def read_mat(request, tmp_path):
    def write_and_read(variables, **options):
        request.param(tmp_path / "a.mat", variables)
        return read_fields(tmp_path / "a.mat", **options)

    return write_and_read


def test_text_variables_are_decoded(read_mat):
    fields = read_mat({"E": FIELDS[:, :3], "time_convention": "exp(−iωt)", "dimensions": "frame, z, x"})
    assert fields.convention == "exp(−iωt)" and fields.values.shape == (3, 3, 12)


@pytest.mark.parametrize("text", ["-iwt", "exp(-jwt)", "e^{-i \\omega t}", "exp(−iωt)", "exp(-1i*w*t)"])
def test_sign_of_the_convention_decides(text):
    assert is_conjugate_convention(text)
    assert not is_conjugate_convention(text.replace("-", "+").replace("−", ""))


def test_matlab_string_object_is_not_taken_for_the_default_convention(tmp_path):
    save_mat_73(tmp_path / "a.mat", {"E": FIELDS, "time_convention": np.arange(6, dtype="u4")})
    with h5py.File(tmp_path / "a.mat", "r+") as file:
        file["time_convention"].attrs["MATLAB_object_decode"] = 3
    with pytest.raises(InputError, match="single quotes"):
        is_conjugate_convention(read_fields(tmp_path / "a.mat").convention)


def test_matlab_string_object_does_not_hide_the_field(tmp_path):
    strings = Path(matlab.__file__).parent / "tests" / "data" / "testmatlabstring_7_WIN64.mat"
    savemat(tmp_path / "a.mat", {"E": FIELDS})
    with (tmp_path / "a.mat").open("ab") as file:
        file.write(strings.read_bytes()[128:])  # its variables, without the header
    np.testing.assert_array_equal(read_fields(tmp_path / "a.mat").values, FIELDS)


@pytest.mark.parametrize("variable", [None, "scan.field", "field"])
def test_struct_gives_its_field_and_settings(read_mat, variable):
    scan = {"field": FIELDS, "x_mm": X_MM, "z_mm": Z_MM, "time_convention": "-iwt", "freq_GHz": 3.0}
    fields = read_mat({"scan": scan, "freq_GHz": 1.0, "medium": {"permittivity": 30.0}}, variable=variable)
    np.testing.assert_array_equal(fields.values, FIELDS)
    assert fields.settings == {"frequency_hz": 3e9, "pitch_m": 0.004, "medium_permittivity": 30}
    assert fields.convention == "-iwt"


def test_struct_array_is_indexed_as_in_matlab(tmp_path):
    savemat(tmp_path / "a.mat", {"scan": np.array([(FIELDS[0],), (FIELDS[1],)], [("field", object)])})
    np.testing.assert_array_equal(
        read_fields(tmp_path / "a.mat", variable="scan(2).field").values, FIELDS[1:2]
    )
    with pytest.raises(InputError, match=r"one of scan\(1\).field, scan\(2\).field"):
        read_fields(tmp_path / "a.mat")


@pytest.mark.parametrize("axes", [(0, 1, 2), (1, 2, 0), (0, 2, 1), (2, 1, 0)])
def test_coordinates_determine_the_order(read_mat, axes):
    fields = read_mat({"E": FIELDS.transpose(axes), "x_mm": X_MM, "y_mm": Z_MM})
    np.testing.assert_array_equal(fields.values, FIELDS)


@pytest.mark.parametrize("indexing", ["xy", "ij"])
def test_coordinate_grids_determine_the_order_of_a_square_field(read_mat, indexing):
    x, z = np.meshgrid(X_MM[:8], Z_MM, indexing=indexing)
    fields = read_mat({"E": x + 1j * z, "X_mm": x, "Z_mm": z})
    np.testing.assert_array_equal(fields.values[0], X_MM[:8] + 1j * Z_MM[:, None])


@pytest.mark.parametrize("shape", [(8, 12, 3), (8, 12, 11), (8, 12, 201), (12, 8, 5), (8, 8, 3), (8, 8, 8)])
def test_ambiguous_shape_needs_the_order(tmp_path, shape):
    np.save(tmp_path / "a.npy", np.ones(shape, complex))
    with pytest.raises(InputError, match="--order zxf"):
        read_fields(tmp_path / "a.npy")
    assert read_fields(tmp_path / "a.npy", order="zxf").values.shape == (shape[2], *shape[:2])


@pytest.mark.parametrize("axis", [0, 2])
@pytest.mark.parametrize("frequencies", [{"frequency_hz": [2e9, 3e9, 4e9]}, {"freq": [2.0, 3, 4]}])
def test_frequency_selects_one_of_a_sweep(read_mat, axis, frequencies):
    variables = {"E": np.moveaxis(FIELDS, 0, axis), **frequencies}
    fields = read_mat(variables, frequency_hz=3e9)
    np.testing.assert_array_equal(fields.values, FIELDS[1:2])
    with pytest.raises(InputError, match="3 frequencies, from 2 to 4 GHz"):
        read_mat(variables)
