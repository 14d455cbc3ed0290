import numpy as np
import pytest
from scipy.io import savemat

from camera_ctrl import InputError, export_file, import_fields, load_run, open_file, reconstruct_file
from camera_ctrl.importers import array_files
from tests.camera_ctrl.importers.mat_files import save_mat_73
from tests.camera_ctrl.jobs.runs import (
    SMALL,
    compute_point_field,
    find_peak_index,
    make_random_fields,
    write_run,
)

FIELDS = make_random_fields(3)
AIR = {"medium_permittivity": 1, "medium_conductivity": 0}


@pytest.fixture(autouse=True)
def change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def import_scattered(path, geometry=SMALL, **options):
    import_fields(path, "run.h5", geometry, **options)
    with load_run("run.h5") as run:
        return run.scattered[:]


def reconstruct_currents():
    reconstruct_file("run.h5", "images.h5", method="backprop", overwrite=True)
    with open_file("images.h5") as images:
        return images.image(0).currents


@pytest.mark.parametrize(
    ("name", "save", "options"),
    [
        ("a.npy", lambda path: np.save(path, FIELDS), {}),
        ("a.npy", lambda path: np.save(path, FIELDS.swapaxes(1, 2)), {"order": "fxz"}),
        ("a.npy", lambda path: np.save(path, FIELDS[:, ::-1]), {"top_first": True}),
        ("a.npz", lambda path: np.savez(path, a=2 * FIELDS, b=FIELDS), {"variable": "b"}),
        ("a.npz", lambda path: np.savez(path, a=FIELDS.conj(), time_convention=b"-iwt"), {}),
        ("a.MAT", lambda path: savemat(path, {"Es": FIELDS, "note": "x", "n": 3}, appendmat=False), {}),
        ("a.mat", lambda path: savemat(path, {"Es": np.moveaxis(FIELDS, 0, 2)}), {"order": "zxf"}),
        ("a.mat", lambda path: save_mat_73(path, {"Es": FIELDS.conj(), "time_convention": "-iwt"}), {}),
    ],
)
def test_every_format_and_order_gives_the_same_run(name, save, options):
    save(name)
    np.testing.assert_array_equal(import_scattered(name, **options), FIELDS)


def test_total_and_empty_fields_of_the_other_time_convention_focus():
    scattered = compute_point_field(SMALL, 15, 22)
    empty = make_random_fields(1)[0]
    empty[3, 4] = 0  # a dead element
    savemat("a.mat", {"total": (empty * (1 + scattered)).conj(), "empty": empty.conj()})

    result = import_scattered("a.mat", variable="total", empty_variable="empty", convention="-iwt")
    np.testing.assert_allclose(result[0], scattered, atol=0.02 * np.abs(scattered).max())
    assert find_peak_index(reconstruct_currents()) == (15, 22)


def test_scattered_field_is_divided_by_the_same_component_of_the_incident_field():
    incident = make_random_fields(1, seed=1)[0]
    np.savez("a.npz", Ex=FIELDS, Ez=FIELDS * incident)
    np.savez("b.npz", Ex=2 * incident, Ez=incident.conj(), time_convention="-iwt")
    np.testing.assert_allclose(import_scattered("a.npz", variable="Ez", incident="b.npz"), FIELDS, rtol=1e-5)


@pytest.mark.parametrize("name", ["fields.mat", "fields.csv"])
def test_export_is_imported_as_the_same_run(name):
    geometry = SMALL.apply_stride(2)
    fields = make_random_fields(
        12, geometry
    )  # as many frames as rows, so that only the file determines the order
    export_file(write_run("first.h5", fields, geometry, angles=30.0 * np.arange(12), simulated=True), name)

    result = import_fields(name, "run.h5")
    with load_run("run.h5") as run:
        np.testing.assert_array_equal(run.scattered[:], fields)
        np.testing.assert_allclose(run.geometry.x_m, geometry.x_m, atol=1e-8)
        np.testing.assert_allclose(run.geometry.z_m, geometry.z_m, atol=1e-8)
        assert run.simulated and run.angle_deg[5] == 150
        assert (run.geometry.distance_m == 0.04) == (name == "fields.mat") == (not result.warnings)


def test_assumed_settings_are_reported():
    np.save("a.npy", FIELDS)
    (warning,) = import_fields("a.npy", "run.h5", {"distance_m": 0.08}).warnings
    assert "2.45 GHz" in warning and "3.58 mm" in warning and "+jwt" in warning and "distance" not in warning


def test_solver_export_reports_its_distance_frequency_and_unit(tmp_path):
    rows = "".join(f"{x},80,{z},3,1,2\n" for x in (0, 4) for z in (0, 4))
    (tmp_path / "a.csv").write_text("x_mm,y_mm,z_mm,f_GHz,EzRe [V/m],EzIm [V/m]\n" + rows)
    assumed, frequency, unit = import_fields("a.csv", "run.h5", {"frequency_hz": 2e9}).warnings
    assert "distance of 80 mm" in assumed and "states 3 GHz" in frequency and "--incident" in unit


@pytest.mark.parametrize(
    ("arrays", "options", "cause"),
    [
        ({"a": np.abs(FIELDS)}, {}, "no complex array"),
        ({"a": np.array([{}, []], object)}, {}, "no complex array"),
        ({"a": FIELDS, "b": FIELDS}, {}, "one of a, b"),
        ({"currents": FIELDS}, {}, "no array named scattered"),
        ({"a": FIELDS[0, 0]}, {}, "shape"),
        ({"a": FIELDS}, {"order": "zx"}, "where f"),
        ({"a": FIELDS}, {"order": "abc"}, "order names the axes"),
        ({"a": FIELDS * [[[1]], [[1]], [[np.nan]]]}, {}, "frame 2 .* NaN"),
        ({"a": FIELDS}, {"convention": "mine"}, "time convention"),
        ({"a": FIELDS}, {"angles_deg": [0, 90]}, "each of the 3 frames"),
        ({"a": FIELDS, "pitch_m": 0.005}, {}, "pitch is 5 mm"),
        ({"a": FIELDS, "b": FIELDS[:, 1:]}, {"variable": "a", "empty_variable": "b"}, "differ in shape"),
        ({"a": FIELDS, "b": 0 * FIELDS}, {"variable": "a", "empty_variable": "b"}, "field is zero"),
        ({"a": FIELDS}, {"empty": "a.npz"}, "same array"),
        ({"a": FIELDS}, {"empty_variable": "a", "incident_variable": "a"}, "not both"),
    ],
)
def test_invalid_fields_are_rejected_and_leave_no_run(tmp_path, arrays, options, cause):
    np.savez("a.npz", **arrays)
    with pytest.raises(InputError, match=cause):
        import_scattered("a.npz", **options)
    assert [path.name for path in tmp_path.iterdir()] == ["a.npz"]


@pytest.mark.parametrize("role", ["empty", "incident"])
@pytest.mark.parametrize("name", ["a.npy", "b.npy"])
def test_input_is_never_replaced(role, name):
    np.save("a.npy", FIELDS)
    np.save("b.npy", FIELDS + 1)
    with pytest.raises(InputError, match="also an input"):
        import_fields("a.npy", name, overwrite=True, **{role: "b.npy"})
    np.testing.assert_array_equal([np.load("a.npy"), np.load("b.npy")], [FIELDS, FIELDS + 1])


@pytest.mark.parametrize("name", ["a.mat", "b.mat", "a.npy", "a.npz"])
def test_truncated_file_is_rejected(tmp_path, name):
    savemat("a.mat", {"a": FIELDS}, do_compression=True)
    save_mat_73("b.mat", {"a": FIELDS})
    np.save("a.npy", FIELDS)
    np.savez("a.npz", a=FIELDS)
    content = (tmp_path / name).read_bytes()
    for size in (0, 7, 130, 150, len(content) // 2):
        (tmp_path / name).write_bytes(content[:size])
        with pytest.raises(InputError, match=f"{name}: it is corrupt"):
            import_scattered(name)


def test_oversized_arrays_are_rejected_before_decompression(monkeypatch):
    monkeypatch.setattr(array_files, "MAX_LOADED_BYTES", 5000)
    savemat("a.mat", {"a": 0 * FIELDS}, do_compression=True)
    np.savez_compressed("a.npz", a=0 * FIELDS)
    for name in ("a.mat", "a.npz"):
        with pytest.raises(InputError, match="exceed the limit"):
            import_scattered(name)


def test_measured_hologram_shows_its_letter(test_data):
    import_fields(test_data / "hologram" / "letter_r.npz", "run.h5", AIR)
    amplitude = np.abs(reconstruct_currents())
    rows, columns = np.nonzero(amplitude > 0.8 * amplitude.max())
    assert rows.min() >= 19 and rows.max() <= 52 and columns.min() >= 26 and columns.max() <= 54


def test_measured_horn_refocuses_from_one_plane_to_the_other(test_data):
    """The planes, from github.com/afnboss/nf-color-maps, are 142.1 mm apart."""

    def focus_plane(name, distance_m):
        geometry = {"frequency_hz": 10.02e9, "distance_m": distance_m, **AIR}
        import_fields(test_data / "horn" / f"{name}_10.02GHz.csv", "run.h5", geometry, overwrite=True)
        currents = reconstruct_currents()
        return currents / np.linalg.norm(currents)

    near = focus_plane("plane00", 0.001)
    assert abs(np.vdot(near, focus_plane("plane09", 0.1431))) > 0.97
    assert abs(np.vdot(near, focus_plane("plane09", 0.001))) < 0.85
