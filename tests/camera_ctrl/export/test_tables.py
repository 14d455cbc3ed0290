import json

import numpy as np
import pytest
from scipy.io import loadmat

from camera_ctrl import InputError, export_file, export_frame, export_plots, open_file
from camera_ctrl.display import Scene
from camera_ctrl.export import table_writers
from tests.camera_ctrl.files.sample_files import LETTER
from tests.camera_ctrl.jobs.runs import SMALL, make_random_fields


def read_csv(path):
    return np.genfromtxt(path, delimiter=",", names=True)


def test_mat_file_has_complex_arrays_axes_and_flags(images, tmp_path):
    result = export_file(images, tmp_path / "a.mat")
    saved = loadmat(tmp_path / "a.mat", squeeze_me=True)

    np.testing.assert_array_equal(saved["currents"], make_random_fields(4))
    np.testing.assert_array_equal(saved["permittivity"][1], LETTER)
    np.testing.assert_array_equal(saved["permittivity_uncertainty"][1], LETTER / 10)
    np.testing.assert_array_equal(saved["z_m"], SMALL.z_m)
    assert saved["forced"].tolist() == [0, 0, 1, 0] and saved["reason"][3] == "metal"
    assert saved["object_depth_m"][1] == 0.012
    assert (saved["simulated"], saved["method"], saved["weights_hash"]) == (1, "field-unet", "abc123")
    assert (saved["frequency_hz"], saved["dimensions"]) == (2.45e9, "frame, z, x")
    assert json.loads(saved["description"])["source"]["sample"] == "=1+1 $x$"
    assert any("FORCED" in warning for warning in result.warnings)


@pytest.mark.parametrize(
    ("frame", "expected_frames"), [(1, 1), (-1, 3), (slice(1, 3), [1, 2]), (slice(None, None, 2), [0, 2])]
)
def test_selected_frames_are_exported(images, tmp_path, frame, expected_frames):
    export_file(images.with_name("run.h5"), tmp_path / "a.mat", frame=frame)
    np.testing.assert_array_equal(
        loadmat(tmp_path / "a.mat")["scattered"], make_random_fields(4)[expected_frames]
    )


def test_csv_rows_have_coordinates_values_and_flags(images, tmp_path):
    export_file(images, tmp_path / "a.csv")
    table = read_csv(tmp_path / "a.csv")
    frames = table["frame"].astype(int)
    rows = np.rint(table["z_mm"] / 3.58 + 11.5).astype(int)
    columns = np.rint(table["x_mm"] / 3.58 + 15.5).astype(int)

    currents = (table["currents_real"] + 1j * table["currents_imag"]).astype(np.complex64)
    np.testing.assert_array_equal(currents, make_random_fields(4)[frames, rows, columns])
    np.testing.assert_array_equal(table["permittivity"][frames == 1], LETTER[rows, columns][frames == 1])
    np.testing.assert_array_equal(table["forced"], frames == 2)
    np.testing.assert_array_equal(np.isnan(table["conductivity_S_per_m"]), np.isin(frames, (0, 3)))
    assert len(table) == 4 * LETTER.size and table["simulated"].all()


def test_frame_in_memory_is_exported_with_flags(images, tmp_path):
    with open_file(images) as file:
        image = file.image(2)
    field = make_random_fields(1)[0]
    export_frame(tmp_path / "a.mat", SMALL, scattered=field, image=image, simulated=False)
    saved = loadmat(tmp_path / "a.mat", squeeze_me=True)
    np.testing.assert_array_equal(saved["scattered"], field)
    assert (saved["forced"], saved["simulated"], saved["dimensions"]) == (1, 0, "z, x")

    scene = Scene(SMALL, field, image)
    export_plots(tmp_path / "a.csv", [scene.picture("permittivity")], simulated=True)
    table = read_csv(tmp_path / "a.csv")
    np.testing.assert_array_equal(table["relative_permittivity"], (LETTER + 1).ravel())
    assert table["forced"].all()
    with pytest.raises(InputError, match="same millimetre axes"):
        export_plots(tmp_path / "b.csv", [scene.picture("spectrum")], simulated=True)


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("a.xlsx", {}, "must end in"),
        ("a.mat", {"frame": 4}, "numbered 0 to 3"),
        ("a.mat", {"frame": -5}, "numbered 0 to 3"),
        ("a.csv", {"frame": slice(2, 2)}, "numbered 0 to 3"),
        ("a.csv", {"quantities": ["colour"]}, "choose from permittivity"),
        ("a.png", {"frame": slice(0, 2)}, "one frame"),
        ("a.png", {"frame": 3, "quantities": ["permittivity"]}, "metal"),
        ("a.png", {"limits": (5, 5)}, "ascending, got 5,5"),
        ("a.png", {"limits": {"phase": (0, 1)}}, "'phase', which is not drawn"),
        ("a.png", {"point_mm": (0, 0, 0)}, "only to a volume"),
        ("a.mat", {"limits": (0, 1)}, "--limits does not apply"),
        ("a.png", {"region_mm": (0, 0, 5)}, "--region does not apply"),
        ("a.csv", {"region_mm": (0, 500, 5)}, "z = 500, outside"),
        ("a.csv", {"region_mm": (0, 0, 1)}, "no pixel"),
        ("a.csv", {"profile_mm": (0, 0, 500, 0)}, "x = 500, outside"),
        ("a.nii", {}, "kind 'images', which has no NIfTI"),
        ("a.tif", {"quantities": ["currents", "spectrum"]}, "own axes"),
        ("a.mp4", {"frame_rate_hz": 0}, "--fps"),
        ("missing/a.png", {}, "no directory"),
    ],
)
def test_invalid_request_writes_nothing(images, tmp_path, name, options, cause):
    with pytest.raises(InputError, match=cause):
        export_file(images, tmp_path / name, **options)
    assert not list(tmp_path.iterdir())


def test_too_many_frames_are_rejected(images, tmp_path, monkeypatch):
    monkeypatch.setattr(table_writers, "MAX_MAT_BYTES", 3 * 24 * LETTER.size)
    monkeypatch.setattr(table_writers, "MAX_CSV_ROWS", 3 * LETTER.size)
    for name in ("a.mat", "a.csv"):
        with pytest.raises(InputError, match="at most 3"):
            export_file(images, tmp_path / name)


def test_existing_file_is_not_replaced(images, tmp_path):
    (tmp_path / "a.csv").write_text("old")
    with pytest.raises(InputError, match="already exists"):
        export_file(images, tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text() == "old"
