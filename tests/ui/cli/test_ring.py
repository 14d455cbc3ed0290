import json
import threading

import h5py
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from camera_ctrl import Interrupted, tomography
from recon.networks.weights import choose_weights
from recon.ring.cross_section import create_uniform_section
from recon.ring.scan import create_circle_points
from ui.cli import main

QUICK_OPTIONS = ("--method", "qp-bim", "--iterations", 1, "--pixels", 24)


@pytest.fixture(scope="module")
def scan_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("ring") / "scan.h5"
    with pytest.raises(SystemExit) as exit_info:
        main(["tomo", "simulate", "breast", str(path), "--seed", "9", "--tumour", "19,-19,8"])
    assert not exit_info.value.code
    return path


def write_ring(path, radius_m=0.07, frequencies_ghz=(0.4, 0.6, 0.8)):
    antennas_mm = (1e3 * np.array(create_circle_points(12, radius_m))).tolist()
    path.write_text(
        f"permittivity = 25.0\nconductivity = 0.2\nantennas_mm = {antennas_mm}\n"
        f"frequencies_ghz = {list(frequencies_ghz)}\n"
    )
    return path


def test_default_method_fits_data_and_beats_its_stages(scan_path):
    data, stages = tomography.read_scan(scan_path), {}
    image = tomography.invert_scan(data, on_iteration=lambda stage: stages.update({stage.method: stage}))
    errors = {
        name: tomography.compute_permittivity_error(stage, data.truth) for name, stage in stages.items()
    }
    baseline = tomography.compute_permittivity_error(
        create_uniform_section(image.grid, image.medium), data.truth
    )
    weights = choose_weights(["qp-bim-unet"])
    assert (image.method, image.weights_hash) == ("unet-dbim", weights.hash)
    assert image.residual < 0.012
    assert errors["unet-dbim"] < min(0.5 * baseline, min(errors.values()) + 0.01)
    assert image.tumour_validated
    assert image.tumour[image.grid.compute_distances_m((0.019, -0.019)) < 0.008].max() > 0.5


def test_released_weights_run_and_give_no_untested_tumour_score(mwcam, scan_path):
    weights = choose_weights(["qp-bim-unet"])
    metadata = {
        key: value for key, value in weights.card.items() if key not in ("feeds", "tumour_test", "validation")
    }
    save_file(load_file(weights.path), "old.safetensors", {"mwcam": json.dumps(metadata)})
    options = "--method", "qp-bim-unet", "--weights", "old.safetensors"
    assert "SIMULATED, qp-bim-unet" in mwcam("tomo", "invert", scan_path, "image.h5", *options).out
    image = tomography.load_tomogram("image.h5")
    assert (image.tumour, len(image.residuals)) == (None, 5 + 10 + 1)
    assert (
        "input"
        in mwcam("tomo", "invert", scan_path, "old.safetensors", *options, "--overwrite", status=1).err
    )


def test_tomogram_file_has_documented_layout(mwcam, scan_path):
    options = "--size", 120, "--centre", 10, -20, "--bounds", 4, 50
    mwcam("tomo", "invert", scan_path, "image.h5", *QUICK_OPTIONS, *options)
    with h5py.File("image.h5") as file:
        data = file["entry/data"]
        assert [file.attrs[name] for name in ("kind", "format_version", "simulated")] == ["tomogram", 1, True]
        assert list(data.attrs["axes"]) == ["y", "x"]
        assert data["permittivity"].shape == data["conductivity"].shape == (24, 24)
        np.testing.assert_allclose([data["x"][0], data["y"][0]], [-0.0475, -0.0775])
        assert 0 < file["entry/reconstruction/residual"][()] < 1
    assert tomography.load_tomogram("image.h5").bounds == (4, 50)
    assert "qp-bim" in mwcam("info", "image.h5").out
    mwcam("export", "image.h5", "image.mat")
    assert "tomogram" in mwcam("tomo", "invert", "image.h5", "other.h5", status=1).err


def test_simulate_takes_ring_from_toml(mwcam, tmp_path):
    mwcam("tomo", "simulate", "circular", "scan.h5", "--ring", write_ring(tmp_path / "ring.toml"))
    data = tomography.read_scan("scan.h5")
    assert data.scan.ring.shape == (3, 12, 12)
    assert data.truth.permittivity[0, 0] == data.scan.ring.medium.permittivity == 25
    assert (
        "input"
        in mwcam("tomo", "simulate", "empty", "ring.toml", "--ring", "ring.toml", "--overwrite", status=1).err
    )
    for options, message in [
        ({"radius_m": 0.035}, "nearest antenna is at 35 mm"),
        ({"frequencies_ghz": [9]}, "at most 5.5"),
    ]:
        path = write_ring(tmp_path / "ring.toml", **options)
        assert message in mwcam("tomo", "simulate", "circular", "other.h5", "--ring", path, status=1).err


def test_simulation_stops_at_next_frequency_when_cancelled():
    cancel, completed = threading.Event(), []

    def record_progress(done, total):
        completed.append(done)
        if done:
            cancel.set()

    with pytest.raises(Interrupted):
        tomography.simulate_scan("circular", progress=record_progress, cancel=cancel)
    assert completed == [0, 1]


def test_inputs_and_measurements_are_never_overwritten(mwcam, scan_path, tmp_path):
    expected = scan_path.read_bytes()
    (tmp_path / "copy.h5").write_bytes(expected)
    assert "already exists" in mwcam("tomo", "simulate", "circular", scan_path, status=1).err
    assert "input" in mwcam("tomo", "invert", scan_path, scan_path, "--overwrite", status=1).err
    assert "never replaces" in mwcam("tomo", "invert", "copy.h5", scan_path, "--overwrite", status=1).err
    assert scan_path.read_bytes() == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("simulate", "brest", "out.h5"), "no phantom 'brest'"),
        (("simulate", "circular", "out.h5", "--tumour", "1,2"), "X,Y,DIAMETER"),
        (("simulate", "circular", "out.h5", "--noise", "-1"), "noise must be"),
        (("simulate", "circular", "out.h5", "--ring", "absent.toml"), "absent.toml"),
        (("invert", "absent.exp", "out.h5"), "no file absent.exp"),
    ],
)
def test_invalid_input_gives_message_and_no_file(mwcam, tmp_path, arguments, message):
    assert message in mwcam("tomo", *arguments, status=1).err
    assert not list(tmp_path.iterdir())
