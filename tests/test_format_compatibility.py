"""Files written by release 0.1.0 open with all their values. Plain h5py is the independent reader."""

import csv
import gzip
import json
import shlex
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from safetensors import safe_open

import camera_ctrl
from camera_ctrl import load_calibration, load_run, open_file, save_calibration, tomography
from recon import Geometry, water
from recon.networks.weights import read_weights
from recon.training.shards import load_shards
from ui.cli import main

DATA_DIRECTORY = Path(__file__).parent / "data" / "format_v1"
GEOMETRY = Geometry(medium=water(25), distance_m=0.06, shape=(32, 32))


@pytest.fixture(autouse=True)
def working_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(DATA_DIRECTORY, tmp_path / "format_v1"))


def run_command(command_line):
    with pytest.raises(SystemExit) as exit_info:
        main(shlex.split(command_line))
    assert not exit_info.value.code


def read_datasets(path):
    """Return every dataset of an HDF5 file by its path below /entry."""
    with h5py.File(path) as file:
        entry, names = file["entry"], []
        entry.visit(names.append)
        return {name: entry[name][()] for name in names if isinstance(entry[name], h5py.Dataset)}


def assert_datasets_preserved(original_path, copy_path, ignored=()):
    copy = read_datasets(copy_path)
    for name, expected in read_datasets(original_path).items():
        if name not in ignored:
            assert_array_equal(copy[name], expected, err_msg=name)


def test_run_opens_with_its_frames_header_and_events():
    stored = read_datasets("run.h5")
    with load_run("run.h5") as run:
        assert (len(run), run.status, run.simulated, run.geometry) == (3, "finished", True, GEOMETRY)
        assert_array_equal(run.scattered[:], stored["data/scattered"])
        assert [(event.kind, event.frame) for event in run.events] == [("paused", 1), ("resumed", 1)]
        header, frame = run.header, run.frame(1)
    assert (header.sample, header.operator, header.notes) == ("gel ε = 20", "operator 1", "line 1\nline 2")
    assert (header.phantom, header.phantom_offset_m) == ("fat-ball", (0.002, 0, -0.001))
    assert header.phantom_angle_deg == 10
    assert header.instruments["analyser"]["bandwidth_hz"] == 200e3
    assert "distance_mm = 60.0" in header.configuration
    assert frame.scattered[18, 20] == pytest.approx(0.19317615 + 0.14915365j)
    assert_array_equal(frame.readings, stored["raw/readings"][1])
    for name in ("time", "angle_deg", "water_temperature_c", "average", "direct", "drift"):
        assert getattr(frame, name) == stored[f"frames/{name}"][1]


@pytest.mark.parametrize("name", ["run.h5", "turn.h5", "imported-run.h5"])
def test_run_copy_preserves_every_dataset(name):
    run_command(f"recover {name} copy.h5")
    assert_datasets_preserved(name, "copy.h5")


def test_run_recalibrates_to_its_stored_fields():
    with load_run("run.h5", calibration="calibration.h5") as run:
        assert_allclose(run.scattered[:], read_datasets("run.h5")["data/scattered"], atol=1e-5)


def test_killed_run_opens_and_recovers():
    expected = read_datasets("run.h5")["data/scattered"][:2]
    run_command("recover killed-run.h5 copy.h5")
    for name, status in (("killed-run.h5", "recording"), ("copy.h5", "interrupted")):
        with load_run(name) as run:
            assert run.status == status
            assert_array_equal(run.scattered[:], expected)


def test_calibration_opens_with_every_dataset():
    stored, calibration = read_datasets("calibration.h5"), load_calibration("calibration.h5")
    assert_array_equal(calibration.gain, stored["data/gain"])
    assert_array_equal(calibration.dead, stored["data/dead"])
    assert (calibration.average, calibration.water_temperature_c, calibration.geometry) == (64, 25, GEOMETRY)
    assert np.median(calibration.snr_db[~calibration.dead]) == pytest.approx(35.12133)
    save_calibration("copy.h5", calibration)
    assert_datasets_preserved("calibration.h5", "copy.h5")


def test_images_open_with_their_maps_and_forced_flag():
    stored = read_datasets("images.h5")
    with open_file("images.h5") as file:
        image = file.image(2)
        assert (len(file), file.geometry_at(2)) == (3, GEOMETRY)
    for name in ("permittivity", "conductivity", "permittivity_uncertainty", "conductivity_uncertainty"):
        assert_array_equal(getattr(image, name), stored[f"data/{name}"][2])
    assert_array_equal(image.currents, stored["data/currents"][2])
    assert (image.method, image.forced) == ("field-unet", True)
    assert image.weights_hash == read_weights("field-unet.safetensors").hash
    assert "check for metal" in image.reason


def test_difference_opens_with_currents_only():
    with open_file("difference.h5") as file:
        image = file.image(0)
    assert_array_equal(image.currents, read_datasets("difference.h5")["data/currents"][0])
    assert (image.method, image.permittivity) == ("backprop", None)


def test_volume_opens_with_its_maps_and_axes():
    stored = read_datasets("volume.h5")
    with open_file("volume.h5") as file:
        volume = file.read_volume()
    for name in ("permittivity", "conductivity", "tumour", "x_m", "y_m", "z_m"):
        assert_array_equal(getattr(volume, name), stored[f"data/{name.removesuffix('_m')}"])
    assert (volume.method, volume.weights_hash) == (
        "volume-unet",
        read_weights("volume-unet.safetensors").hash,
    )


def test_change_opens_with_its_map_and_peak():
    with open_file("change.h5") as file:
        change = file.read_change()
    assert_array_equal(change.strength, read_datasets("change.h5")["data/strength"])
    assert change.peak_m == pytest.approx((-0.01253, -0.00537, -0.02327))


def test_ring_scan_opens_with_every_dataset():
    stored, data_set = read_datasets("ring-scan.h5"), tomography.read_scan("ring-scan.h5")
    assert_array_equal(data_set.scan.scattered, stored["data/scattered"])
    assert_array_equal(data_set.scan.ring.sources_m, stored["ring/sources_m"])
    assert_array_equal(data_set.truth.permittivity, stored["truth/permittivity"])
    tomography.save_scan(data_set, "copy.h5")
    assert_datasets_preserved("ring-scan.h5", "copy.h5", ignored=["source/name", "truth/x", "truth/y"])


def test_tomogram_opens_with_every_dataset():
    stored, tomogram = read_datasets("tomogram.h5"), tomography.load_tomogram("tomogram.h5")
    for name in ("permittivity", "conductivity", "tumour"):
        assert_array_equal(getattr(tomogram, name), stored[f"data/{name}"])
    assert (tomogram.method, tomogram.residual) == ("qp-bim-unet", pytest.approx(0.61763245))
    tomography.save_tomogram(tomogram, tomography.read_scan("ring-scan.h5"), "copy.h5")
    assert_datasets_preserved("tomogram.h5", "copy.h5")


@pytest.mark.parametrize("name", sorted(path.name for path in DATA_DIRECTORY.glob("*.h5")))
def test_file_is_described_and_exported(name):
    assert camera_ctrl.describe(name)["software"] == "mwcam 0.1.0"
    assert name in camera_ctrl.format_description(name)
    assert camera_ctrl.export_file(name, "table.mat").path.stat().st_size > 1000


@pytest.mark.parametrize(
    ("arguments", "expected_name"),
    [
        ("run.h5 --force --weights field-unet.safetensors", "images.h5"),
        ("run.h5 --force --weights spectral-unet.safetensors", "spectral-images.h5"),
        ("turn.h5 --volume --weights volume-unet.safetensors", "volume.h5"),
    ],
)
def test_weights_reproduce_their_stored_result(arguments, expected_name):
    compressed = Path("spectral-unet.safetensors.gz")
    compressed.with_suffix("").write_bytes(gzip.decompress(compressed.read_bytes()))
    run_command(f"reconstruct {arguments} new.h5")
    actual, expected = read_datasets("new.h5"), read_datasets(expected_name)
    for name in ("data/permittivity", "data/conductivity"):
        assert_allclose(actual[name], expected[name], atol=0.01 * np.ptp(expected[name]))


@pytest.mark.parametrize(
    "arguments",
    [
        "database --config camera.toml --phantom shapes.toml --phantom labels.npz --phantoms 4 --turns 2",
        "ring-database --method qp-bim-unet --phantoms 2",
    ],
)
def test_database_resumes_and_keeps_its_shards(arguments):
    directory = Path(arguments.split()[0])
    shard_names = json.loads((directory / "database.json").read_text())["shards"]
    run_command(f"database {arguments} --workers 1")
    assert sorted(path.stem for path in directory.glob("*.npz")) == sorted(shard_names)
    for name in shard_names:
        loaded = load_shards(directory, name)
        with np.load(DATA_DIRECTORY / directory / f"{name}.npz") as stored:
            for key, expected in stored.items():
                assert_array_equal(loaded[key], expected)


@pytest.mark.parametrize(
    "arguments",
    [
        "database resumed.safetensors --weights field-unet.safetensors",
        "ring-database resumed-ring.safetensors --method qp-bim-unet --weights qp-bim-unet.safetensors",
    ],
)
def test_training_resumes_from_checkpoint(arguments):
    weights_path = Path(arguments.split()[1])
    with safe_open(f"{weights_path}.checkpoint", "numpy") as checkpoint:
        stored_curves = json.loads(checkpoint.metadata()["history"])["curves"]
    run_command(f"train {arguments} --steps 3")
    _, *rows = csv.reader(weights_path.with_suffix(".loss.csv").read_text().splitlines())
    curves = np.array(rows, float)
    assert curves[:, 0].tolist() == [1, 2, 3]
    assert curves[:2].tolist() == stored_curves
    assert read_weights(weights_path).card["network"]["widths"] == [4, 4, 8, 8]
