import shutil
import subprocess
import sys
from contextlib import nullcontext, suppress
from dataclasses import replace

import h5py
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import basic_indices, integer_array_indices

from camera_ctrl import (
    Calibration,
    CalibrationError,
    Event,
    Frame,
    InputError,
    RunHeader,
    RunWriter,
    load_calibration,
    load_run,
    recover_run,
    save_calibration,
)
from camera_ctrl.export.selection import Selection
from camera_ctrl.files.frame_stack import FrameStack
from recon import Geometry, Medium

GEOMETRY = Geometry(shape=(6, 4), centre_m=(0.001, -0.002))
FIELDS = np.random.default_rng(0).standard_normal((5, 6, 8)).astype(np.float32).view(np.complex64)
CALIBRATION = Calibration(
    np.full((6, 4), 2j, np.complex64),
    0.1,
    np.zeros((6, 4), bool),
    GEOMETRY,
    1j,
    1e9,
    37.0,
    4,
    {"retina": "one"},
)

MIXED_KEYS = st.lists(
    st.integers(-4, 3) | st.slices(4) | st.lists(st.integers(-4, 3), min_size=2, max_size=2), max_size=3
).map(tuple)


@pytest.fixture
def path(tmp_path):
    header = RunHeader(GEOMETRY, calibration=CALIBRATION, correct_drift=False, notes="a\0b \udcff")
    with RunWriter(tmp_path / "run é.h5", header) as writer:
        for index, field in enumerate(FIELDS):
            geometry = replace(GEOMETRY, medium=Medium(70 + index, 1))
            writer.append(Frame(field, geometry, 2j * (1 + field), time=index))
        writer.log_event(Event(9.0, "gap", "é" * 999))
    return writer.path


@pytest.mark.parametrize(
    "key",
    [
        *np.s_[0, -1, :, 1:3, 3:1, 2:99, ::-2, ..., (), [3, 0], np.arange(5) > 2],
        np.s_[1, 2],
        np.s_[:, 1, 2],
        np.s_[..., 1],
        np.s_[1:, ..., ::2],
        np.s_[..., 1, 2, 3],
        np.s_[1:3, :, :],
        np.int64(2),
    ],
    ids=str,
)
def test_indexing_matches_numpy(path, key):
    with load_run(path) as run:
        assert np.array_equal(run.scattered[key], FIELDS[key])


@settings(max_examples=150)
@given(key=basic_indices(FIELDS.shape, allow_newaxis=True) | integer_array_indices(FIELDS.shape) | MIXED_KEYS)
def test_any_index_matches_numpy(key):
    stack = FrameStack(FIELDS.shape, lambda start, stop: FIELDS[start:stop])
    np.testing.assert_array_equal(stack[key], FIELDS[key], strict=True)


def test_element_history_reads_one_frame_at_a_time():
    read_sizes = []
    stack = FrameStack(
        FIELDS.shape, lambda start, stop: read_sizes.append(stop - start) or FIELDS[start:stop]
    )
    np.testing.assert_array_equal(stack[:, 1, 2], FIELDS[:, 1, 2])
    assert read_sizes == [1] * 5


@given(
    frame=st.none()
    | st.integers(-7, 7)
    | st.builds(slice, *[st.none() | st.integers(-7, 7)] * 2, st.none() | st.integers(1, 3))
)
@settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_frame_option_selects_as_python_does(path, frame):
    expected = []
    with suppress(IndexError):
        expected = np.atleast_1d(np.arange(5)[... if frame is None else frame]).tolist()
    with load_run(path) as run, nullcontext() if expected else pytest.raises(InputError, match="0 to 4"):
        assert list(Selection(frame).select_frames(run)) == expected


def test_overwrite_keeps_old_run_until_first_frame(path):
    old_content = path.read_bytes()
    with (
        pytest.raises(InputError, match="shape"),
        RunWriter(path, RunHeader(GEOMETRY), overwrite=True) as writer,
    ):
        writer.log_event(Event(1.0, "gap"))
        writer.append(Frame(FIELDS, GEOMETRY))
    assert (path.read_bytes(), list(path.parent.iterdir())) == (old_content, [path])

    with RunWriter(path, RunHeader(GEOMETRY, phantom_content=b"\0phantom"), overwrite=True) as writer:
        writer.log_event(Event(1.0, "gap"))
        for index in range(2):
            writer.append(Frame(FIELDS[index], GEOMETRY, time=7 + index))
    with load_run(path) as run:
        assert (run.time.tolist(), run.events) == ([7, 8], [Event(1.0, "gap", "", 0)])
        assert np.array_equal(run.scattered[:], FIELDS[:2]) and run.header.phantom_content == b"\0phantom"


def test_run_reads_back(path):
    path.chmod(0o444)
    with load_run(path) as run:
        assert (run.geometry, run.status, run.time.tolist()) == (GEOMETRY, "finished", [0, 1, 2, 3, 4])
        assert run.frame(-1).geometry.medium == Medium(74, 1)
        assert run.events == [Event(9.0, "gap", "é" * 200, 5)]
        assert np.array_equal(np.asarray(run.scattered), FIELDS)
        with pytest.raises(IndexError):
            run.scattered[5]
    with pytest.raises(InputError, match="closed"):
        run.scattered[0]


def test_nexus_attributes_are_complete(path):
    with h5py.File(path) as file:
        entry = file[file.attrs["default"]]
        data = entry[entry.attrs["default"]]
        signal = data[data.attrs["signal"]]
        assert (signal.name, signal.dtype, list(data.attrs["axes"])) == (
            "/entry/data/scattered",
            "c8",
            [".", "z", "x"],
        )
        assert np.array_equal(signal.dims[2][0], GEOMETRY.x_m)
        items = []
        file.visititems(lambda _, item: items.append(item))
        assert all(
            "units" in item.attrs for item in items if getattr(item, "dtype", np.dtype("S")).kind in "iufc"
        )
        assert all("NX_class" in item.attrs for item in items if isinstance(item, h5py.Group))


def test_recalibration_recomputes_fields_without_changing_file(path, tmp_path):
    before = path.read_bytes()
    save_calibration(tmp_path / "other.h5", replace(CALIBRATION, gain=2 * CALIBRATION.gain))
    with load_run(path, calibration=tmp_path / "other.h5") as run:
        recomputed, expected = run.scattered[1:4], (1 + FIELDS[1:4]) / 2 - 1
        assert (
            np.isclose(recomputed, expected, atol=1e-6).mean() > 0.95
        )  # white noise looks like dead elements
    with pytest.raises(CalibrationError, match="another retina"):
        load_run(path, calibration=replace(CALIBRATION, setup={"retina": "two"}))
    assert path.read_bytes() == before


def test_imported_run_is_readable_while_written(tmp_path):
    path = tmp_path / "run.h5"
    with RunWriter(path, RunHeader(GEOMETRY, source="fields.mat")) as writer, load_run(path) as run:
        assert (len(run), run.status, run.readings) == (0, "recording", None)
        writer.append(Frame(FIELDS[0], GEOMETRY))
        for invalid in (FIELDS[0].T, FIELDS, FIELDS[0] * np.nan):
            with pytest.raises(InputError):
                writer.append(Frame(invalid, GEOMETRY))
        assert run.refresh() == 1 and np.array_equal(run.scattered[0], FIELDS[0])
        with pytest.raises(InputError, match="already exists"):
            RunWriter(path, RunHeader(GEOMETRY))
    with pytest.raises(InputError, match="imported"):
        load_calibration(path)


def test_invalid_files_are_rejected_with_cause(path, tmp_path):
    (tmp_path / "text.h5").write_text("hello")
    (tmp_path / "truncated.h5").write_bytes(path.read_bytes()[:20_000])
    h5py.File(tmp_path / "foreign.h5", "w").close()
    save_calibration(tmp_path / "calibration.h5", CALIBRATION)
    with h5py.File(shutil.copy(path, tmp_path / "future.h5"), "r+") as file:
        file.attrs["format_version"] = 2
    with h5py.File(shutil.copy(path, tmp_path / "incomplete.h5"), "r+") as file:
        del file["entry/frames"]
    for name, message in {
        "absent": "no file",
        "text": "not an HDF5",
        "truncated": "truncated|corrupt",
        "foreign": "not written by mwcam",
        "calibration": "kind 'calibration'",
        "future": "Upgrade",
        "incomplete": "corrupt",
    }.items():
        with pytest.raises(InputError, match=message):
            load_run(tmp_path / f"{name}.h5")


def test_copy_taken_while_writing_recovers(tmp_path):
    with RunWriter(tmp_path / "run.h5", RunHeader(GEOMETRY, sample="gel")) as writer:
        for field in FIELDS:
            writer.append(Frame(field, GEOMETRY))
        writer.log_event(Event(1.0, "gap"))
        killed = shutil.copy(writer.path, tmp_path / "killed.h5")
    with pytest.raises(OSError, match="open"):
        h5py.File(killed)
    with pytest.raises(InputError, match="also an input"):
        recover_run(killed, killed, overwrite=True)
    assert recover_run(killed, tmp_path / "copy.h5") == 5
    with h5py.File(tmp_path / "copy.h5") as file:
        assert np.array_equal(file["entry/data/scattered"], FIELDS)
    with load_run(tmp_path / "copy.h5") as run:
        assert (run.status, run.header.sample, run.events) == (
            "interrupted",
            "gel",
            [Event(1.0, "gap", "", 5)],
        )


def test_truncated_run_yields_complete_frames(tmp_path):
    with RunWriter(tmp_path / "run.h5", RunHeader(GEOMETRY, calibration=CALIBRATION)) as writer:
        for index in range(300):
            writer.append(Frame(FIELDS[0] + index, GEOMETRY, FIELDS[1], time=index))
        content = writer.path.read_bytes()
    counts = []
    for lost_bytes in (100, 50_000, len(content) - 2500, len(content) - 100):
        (tmp_path / "truncated.h5").write_bytes(content[:-lost_bytes])
        with suppress(InputError), load_run(tmp_path / "truncated.h5") as run:
            assert np.array_equal(run.scattered[:], [FIELDS[0] + index for index in range(len(run))])
            counts.append(len(run))
            assert run.time.tolist() == list(range(len(run)))
    assert len(counts) == 2 and 300 > counts[0] > counts[1] > 100


@pytest.mark.parametrize("is_counted", [False, True])
def test_interrupt_during_append_leaves_equal_lengths(tmp_path, is_counted):
    with suppress(KeyboardInterrupt), RunWriter(tmp_path / "run.h5", RunHeader(GEOMETRY)) as writer:
        writer.append(Frame(FIELDS[0], GEOMETRY))
        commit = writer._appender._commit_count

        def interrupt_commit(*arguments):
            if is_counted:
                commit(*arguments)
            raise KeyboardInterrupt

        writer._appender._commit_count = interrupt_commit
        writer.append(Frame(FIELDS[1], GEOMETRY))
    with h5py.File(tmp_path / "run.h5") as file:
        assert np.array_equal(file["entry/data/scattered"], FIELDS[: 1 + is_counted])
        assert len(file["entry/frames/time"]) == file["entry/frame_count"][()] == 1 + is_counted


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
@pytest.mark.parametrize("is_predicted", [True, False])
def test_full_disk_stops_run_cleanly(tmp_path, is_predicted):
    script = f"""
import resource, sys
from camera_ctrl import Camera, InputError, RunWriter
if not {is_predicted}:  # as with a quota, or another program filling the disk
    RunWriter._require_disk_space = lambda *_: None
with Camera.virtual("empty", paced=False) as camera:
    resource.setrlimit(resource.RLIMIT_FSIZE, (1_500_000, resource.RLIM_INFINITY))
    frames = []
    try:
        camera.record(sys.argv[1], 1000, on_frame=frames.append)
    except InputError as error:
        print(len(frames), camera.bench.rf_on, error)
"""
    result = subprocess.run(
        [sys.executable, "-c", script, tmp_path / "run.h5"], capture_output=True, text=True
    )
    assert (result.returncode, result.stderr) == (0, "")
    reported, rf_on, message = result.stdout.split(maxsplit=2)
    assert rf_on == "False" and "full" in message
    with load_run(tmp_path / "run.h5") as run:
        assert len(run) == int(reported) > 5 and np.abs(run.scattered[:]).max() < 0.2
        assert run.status == "failed"
