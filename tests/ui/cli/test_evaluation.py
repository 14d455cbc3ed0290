import csv
import json

import numpy as np
import pytest

from camera_ctrl import evaluate, open_file
from recon import Geometry
from simulator import load_phantom, section
from simulator.phantoms.voxels import TISSUES
from tests.camera_ctrl.jobs.runs import make_random_fields, write_run
from tests.mie import compute_mie_field

GEOMETRY = Geometry().apply_stride(2)
BALL_TOML = "[[sphere]]\nradius_mm = 25\npermittivity = 5\nconductivity = 0.1\n"
MEDIUM_METHOD = """
import numpy as np

def estimate_maps(scattered, geometry):
    return np.full(scattered.shape, geometry.medium.permittivity), np.full(scattered.shape, 1.0)
"""


def test_study_scores_custom_method_beside_networks(mwcam, tmp_path):
    (tmp_path / "mine.py").write_text(MEDIUM_METHOD)
    output = mwcam("evaluate", "fat-ball", "--method", "mine.py:estimate_maps", "--output", "scores.json").out
    assert "SSIM" in output and (tmp_path / "evaluation-fat-ball.png").exists()
    samples = json.loads((tmp_path / "scores.json").read_text())
    errors = {sample["method"]: sample["permittivity_contrast_error"] for sample in samples}
    assert errors["mine.py:estimate_maps"] == pytest.approx(1)
    assert errors["field-unet"] < errors["spectral-unet"] < 1 < errors["mean breast (no measurement)"]
    assert all(0 < sample["ssim_real"] <= 1 for sample in samples[1:])


def test_lab_and_volume_studies_beat_their_baselines():
    rows = evaluate("tumour", study="lab", quick=True).tables[0].rows
    assert max(row[1] for row in rows[:-1]) < rows[-1][1]
    # The tumour's contrast is barely above that at which an outline is taken, so fat tests the Dice score.
    (_, dice, *_), *_ = evaluate("fat-ball", study="volume", method="field-unet", quick=True).tables[0].rows
    assert dice > 0.9


def test_files_of_each_kind_share_one_table(mwcam, tmp_path):
    (tmp_path / "ball.toml").write_text(BALL_TOML)
    field = compute_mie_field([(0.025, TISSUES[1])], (0, 0, 0), GEOMETRY)
    header = {"simulated": True, "phantom": str(tmp_path / "ball.toml")}
    write_run(tmp_path / "=run.h5", [field, make_random_fields(1, GEOMETRY)[0]], GEOMETRY, **header)
    write_run(tmp_path / "scan.h5", [field] * 16, GEOMETRY, angles=22.5 * np.arange(16), **header)
    mwcam("reconstruct", "=run.h5", "images.h5")
    mwcam("reconstruct", "scan.h5", "volume.h5", "--volume")
    mwcam("tomo", "simulate", "circular", "ring.h5")
    mwcam("tomo", "invert", "ring.h5", "tomogram.h5", "--method", "qp-bim", "--iterations", 1, "--pixels", 24)

    result = mwcam("evaluate", "=run.h5", "images.h5", "volume.h5", "tomogram.h5", "--output", "scores.csv")
    assert "1 of 2 frames were rejected" in result.err
    with open(tmp_path / "scores.csv", newline="") as file:
        run, _, image, rejected, volume, tomogram = csv.DictReader(file)
    truth, _ = section(load_phantom(tmp_path / "ball.toml"), GEOMETRY)
    with open_file(tmp_path / "images.h5") as images:
        expected = np.linalg.norm(images.image(0).permittivity - truth) / np.linalg.norm(truth - 73)
    errors = [float(row["permittivity_contrast_error"]) for row in (run, image, rejected)]
    assert errors == pytest.approx([expected, expected, 1], abs=1e-3)
    assert (run["file"], rejected["rejected"]) == ("'=run.h5", "True")
    assert float(volume["dice"]) > 0.85 and float(volume["baseline_core_error"]) == pytest.approx(68, abs=1)
    assert float(tomogram["baseline_relative_error"]) == pytest.approx(0.56, abs=0.05)

    assert "kind 'ring-scan'" in mwcam("evaluate", "ring.h5", status=1).err
    assert "already reconstructed" in mwcam("evaluate", "images.h5", "--method", "field-unet", status=1).err
    assert "already exists" in mwcam("evaluate", "images.h5", "--output", "scores.csv", status=1).err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("cavity", "--study", "all"), "no study"),
        (("cavity", "--figure", "cases.txt"), ".png"),
        (("cavity", "--output", "scores.txt"), ".csv"),
        (("cavity", "--tissues", "real"), "nominal or varied"),
        (("cavity", "--method", "backprop"), "not backprop"),
        (("fat-ball", "--study", "change"), "its own tumours"),
        (("fat-ball", "--seed", "3"), "not generated"),
        (("cavity", "--liquid", "triton-40"), "pass weights for that liquid"),
        (("cavity", "--study", "tumours", "--method", "field-unet"), "scores volume-unet"),
        (("cavities",), "no phantom"),
        (("run.h5", "--count", 3), "count does not apply"),
    ],
)
def test_invalid_arguments_name_their_cause(mwcam, arguments, cause):
    assert cause in mwcam("evaluate", *arguments, status=1).err
