import threading
import tracemalloc
from dataclasses import replace

import h5py
import numpy as np
import pytest

from camera_ctrl import (
    Calibration,
    Frame,
    InputError,
    Interrupted,
    RunHeader,
    RunWriter,
    open_file,
    reconstruct_file,
)
from camera_ctrl.files import frame_batches as blocks
from recon import reconstruct, water
from tests.camera_ctrl.jobs.runs import (
    SMALL,
    compute_point_field,
    find_peak_index,
    make_random_fields,
    write_run,
)

POSITIONS = [(6, 9), (15, 22), (8, 20)]


@pytest.fixture
def run(tmp_path):
    return write_run(
        tmp_path / "run.h5", [compute_point_field(SMALL, *position) for position in POSITIONS], simulated=True
    )


@pytest.fixture
def output_path(tmp_path):
    return tmp_path / "out.h5"


def read_currents(path):
    with h5py.File(path) as file:
        return file["entry/data/currents"][()]


def test_frames_are_reconstructed_in_order_and_the_run_is_unchanged(run, output_path):
    before = run.read_bytes()
    steps = []
    result = reconstruct_file(run, output_path, method="backprop", progress=lambda *step: steps.append(step))

    assert [find_peak_index(frame) for frame in read_currents(output_path)] == POSITIONS
    with h5py.File(output_path) as file:
        data = file["entry/data"]
        assert np.isnan(data["permittivity"]).all() and np.isnan(data["conductivity"]).all()
        np.testing.assert_allclose(data["x"], (np.arange(32) - 15.5) * 3.58e-3)
        assert file["entry/source/file"].asstr()[()] == "run.h5"
    assert steps[-1] == (3, 3)
    assert "SIMULATED" in result.summary and "No permittivity" in result.warnings[0]
    assert run.read_bytes() == before


def test_depth_brings_another_plane_into_focus(tmp_path):
    run = write_run(tmp_path / "run.h5", [compute_point_field(SMALL, 12, 16, y_m=0.02)])
    sharpness = []
    for depth_m in (0.0, 0.02):
        reconstruct_file(run, tmp_path / f"{depth_m}.h5", method="backprop", depth_m=depth_m)
        image = np.abs(read_currents(tmp_path / f"{depth_m}.h5"))
        sharpness.append(image.max() / np.linalg.norm(image))
    assert sharpness[1] > 1.5 * sharpness[0]


def test_each_frame_keeps_its_medium_across_blocks(tmp_path, output_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_VALUES", 4 * 24 * 32)
    geometries = [replace(SMALL, medium=water(t)) for t in (20, 30, 20, 20, 30, 25, 25, 25, 20)]
    fields = make_random_fields(9)
    reconstruct_file(
        write_run(tmp_path / "run.h5", fields, geometries=geometries), output_path, method="backprop"
    )
    with open_file(output_path) as images:
        for index, geometry in enumerate(geometries):
            expected = reconstruct(fields[index], geometry, method="backprop").currents
            np.testing.assert_allclose(images.image(index).currents, expected, rtol=1e-4, atol=1e-2)
            assert images.geometry_at(index) == geometry


def test_memory_is_independent_of_the_frame_count(tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_VALUES", 16 * 24 * 32)
    monkeypatch.setattr(blocks, "_MAX_WORKERS", 2)
    peaks = []
    for count in (160, 1600):  # both long enough to keep every worker busy
        run = write_run(tmp_path / f"{count}.h5", make_random_fields(count))
        tracemalloc.start()
        reconstruct_file(run, tmp_path / f"{count}-images.h5", method="backprop")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 0.1 * make_random_fields(1600).nbytes


def test_another_calibration_is_applied_to_the_raw_readings(tmp_path, output_path):
    gain = np.exp(1j * np.random.default_rng(0).uniform(0, 6, SMALL.shape)).astype(np.complex64)
    correct = Calibration(gain, 1e-3, np.zeros(SMALL.shape, bool), SMALL, 100, 1e9, 37.0, 16)
    incorrect = replace(correct, gain=np.ones_like(gain))
    readings = gain * (1 + compute_point_field(SMALL, 15, 22))
    with RunWriter(tmp_path / "run.h5", RunHeader(SMALL, calibration=incorrect)) as writer:
        writer.append(Frame(readings - 1, SMALL, readings))

    reconstruct_file(tmp_path / "run.h5", output_path, method="backprop", calibration=correct)
    assert find_peak_index(read_currents(output_path)[0]) == (15, 22)
    with open_file(output_path) as images:
        assert images.read_record("source")["recalibrated"]


def test_difference_shows_only_the_new_object(tmp_path, output_path):
    old, new, noise = (
        20 * compute_point_field(SMALL, 6, 9),
        compute_point_field(SMALL, 15, 22),
        make_random_fields(1)[0],
    )
    before = write_run(tmp_path / "before.h5", [old + noise, old - noise], simulated=True)
    after = write_run(tmp_path / "after.h5", [old + new])

    result = reconstruct_file(after, output_path, reference=before)
    with open_file(output_path) as images:
        assert images.is_difference and images.simulated and result.simulated
        assert find_peak_index(images.image(0).currents) == (15, 22)
        assert images.image(0).permittivity is None


@pytest.mark.parametrize(
    ("geometry", "angle", "cause"),
    [
        (replace(SMALL, distance_m=0.05), 0, "distance"),
        (replace(SMALL, shape=(24, 24)), 0, "shape"),
        (replace(SMALL, frequency_hz=2.4e9), 0, "frequency"),
        (SMALL, 90, "no view at 0 degrees"),
    ],
)
def test_reference_of_another_geometry_is_rejected(run, output_path, tmp_path, geometry, angle, cause):
    before = write_run(tmp_path / "before.h5", make_random_fields(1, geometry), geometry, angles=[angle])
    with pytest.raises(InputError, match=cause):
        reconstruct_file(run, output_path, reference=before)
    assert not output_path.exists()


def test_views_are_averaged_by_angle_whatever_their_order(tmp_path):
    fields = make_random_fields(4)
    with open_file(write_run(tmp_path / "run.h5", fields, angles=[90, 0, -270, 360])) as run:
        views, angles, _ = blocks.average_views(run)
    assert angles.tolist() == [0, 90]
    np.testing.assert_allclose(views, [fields[[1, 3]].mean(0), fields[[0, 2]].mean(0)], atol=1e-6)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "magic"}, "no method"),
        ({"volume": True}, "one view"),
        ({"volume": True, "depth_m": 0.01}, "depth does not apply"),
        ({"outline": "missing.npy"}, "outline"),
        ({"depth_m": 1.0, "method": "backprop"}, "depth"),
    ],
)
def test_invalid_options_create_no_file(run, output_path, options, cause):
    with pytest.raises(InputError, match=cause):
        reconstruct_file(run, output_path, **options)
    assert list(output_path.parent.iterdir()) == [run]


def test_run_without_frames_is_rejected(tmp_path, output_path):
    with pytest.raises(InputError, match="no frames"):
        reconstruct_file(write_run(tmp_path / "run.h5", []), output_path)


def test_overwrite_is_explicit_and_never_replaces_a_run(run, output_path):
    output_path.write_text("mine")
    with pytest.raises(InputError, match="already exists"):
        reconstruct_file(run, output_path, method="backprop")
    assert output_path.read_text() == "mine"
    reconstruct_file(run, output_path, method="backprop", overwrite=True)
    assert len(read_currents(output_path)) == 3
    with pytest.raises(InputError, match="never replaces"):
        reconstruct_file(run, run, method="backprop", overwrite=True)


def test_cancellation_keeps_the_existing_output(run, output_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_VALUES", 1)
    output_path.write_text("mine")
    cancel = threading.Event()
    with pytest.raises(Interrupted):
        reconstruct_file(
            run,
            output_path,
            method="backprop",
            overwrite=True,
            cancel=cancel,
            progress=lambda *_: cancel.set(),
        )
    assert sorted(output_path.parent.iterdir()) == [output_path, run] and output_path.read_text() == "mine"
