import json
import os
import subprocess
import sys

import numpy as np
import pytest
from scipy.io import loadmat

from tests.camera_ctrl.export.test_figures import read_svg_texts
from tests.camera_ctrl.jobs.runs import make_random_fields, write_run
from tests.test_format_compatibility import DATA_DIRECTORY


def test_export_options_are_applied(mwcam, tmp_path):
    run, images = DATA_DIRECTORY / "run.h5", DATA_DIRECTORY / "images.h5"
    assert "frame 2" in mwcam("export", run, "last.mat", "--frame", -1).out
    assert loadmat("last.mat")["scattered"].shape == (32, 32)
    options = ("--quantity", "currents_real", "--limits", "-3000,3000")
    assert "FORCED" in mwcam("export", images, DATA_DIRECTORY / "spectral-images.h5", "a.svg", *options).err
    assert {"images.h5", "spectral-images.h5", "−3000"} <= read_svg_texts(tmp_path / "a.svg")
    mwcam("export", run, "region.csv", "--region", "-10,5,8", "--frame", "1:")
    assert np.genfromtxt("region.csv", delimiter=",", names=True)["frame"].tolist() == [1, 2]
    assert json.loads(mwcam("info", run, "--json").out)["geometry"]["distance_m"] == 0.06


def test_info_prints_any_text_under_cp1252():
    command = [sys.executable, "-m", "ui", "info", DATA_DIRECTORY / "run.h5"]
    result = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert (result.returncode, result.stderr) == (0, b"")
    assert rb"gel \u03b5 = 20" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (("info", "[bold]missing.h5"), 1, "no file [bold]missing.h5"),
        (("info", "notes.csv"), 1, "not an HDF5 file"),
        (("info", "truncated.h5"), 1, "truncated"),
        (("export", "run.h5", "notes.csv"), 1, "already exists"),
        (("export", "run.h5", "run.h5", "out.mat"), 1, "at most 1 file"),
        (("export", "run.h5", "out.png", "--quantity", "permittivity"), 1, "mwcam reconstruct"),
        (("export", "run.h5", "out.mat", "--frame", "first"), 2, "--frame"),
        (("export", "run.h5", "out.png", "--limits", "phase=nan,1"), 2, "--limits"),
        (("export", "run.h5", "out.csv", "--region", "1,2"), 2, "--region"),
        (("recover", "notes.csv", "out.h5"), 1, "not an HDF5 file"),
        (("recover", "run.h5", "run.h5", "--overwrite"), 1, "also an input"),
    ],
)
def test_invalid_input_gives_one_message_and_changes_nothing(mwcam, tmp_path, arguments, status, cause):
    run = write_run(tmp_path / "run.h5", make_random_fields(2))
    (tmp_path / "truncated.h5").write_bytes(run.read_bytes()[:5000])
    (tmp_path / "notes.csv").write_text("notes")
    contents = {path: path.read_bytes() for path in tmp_path.iterdir()}

    result = mwcam(*arguments, status=status)
    assert cause in result.err and result.out == ""
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == contents
