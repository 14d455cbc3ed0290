"""A lab with its own small camera goes from a database to its own weights."""

import shutil

import numpy as np
import pytest

from recon import Geometry, reconstruct, water
from recon.networks.weights import read_weights, shipped
from recon.training.shards import load_shards
from simulator.database import planar
from simulator.phantoms.shapes import Sphere
from simulator.phantoms.voxels import TISSUES
from tests.camera_ctrl.jobs.runs import make_random_fields, write_run
from ui.cli import training

CAMERA_TOML = "[geometry]\nrows = 32\ncolumns = 32\ndistance_mm = 60\n[water]\ntemperature_c = 25\n"
BALL_TOML = "[[sphere]]\nradius_mm = 7\npermittivity = 20\nconductivity = 0.5\n"
GEOMETRY = Geometry(medium=water(25), distance_m=0.06, shape=(32, 32))
DATABASE_COMMAND = "database db --config camera.toml --phantom ball.toml --workers 1"


@pytest.fixture
def run_command(mwcam, tmp_path, monkeypatch):
    """Return a runner of command lines, for which small balls replace the generated phantoms."""

    def generate_ball(rng):
        return (Sphere(TISSUES[2], (0, 0, 0), rng.uniform(4e-3, 8e-3)),)

    monkeypatch.setattr(planar, "GENERATORS", dict.fromkeys(planar.GENERATORS, generate_ball))
    (tmp_path / "camera.toml").write_text(CAMERA_TOML)
    (tmp_path / "ball.toml").write_text(BALL_TOML)
    return lambda line, status=0: mwcam(*line.split(), status=status)


def test_database_extends_and_trains_each_network(run_command, tmp_path):
    run_command(f"{DATABASE_COMMAND} --phantoms 3 --turns 0")
    original = load_shards(tmp_path / "db")
    run_command(f"{DATABASE_COMMAND} --phantoms 8 --turns 2")
    extended = load_shards(tmp_path / "db", "view")
    assert np.array_equal(extended["scattered"][:3], original["scattered"])
    assert "own" in extended["kind"][~extended["held_out"]]

    run_command("train db lab.safetensors --weights field-unet --steps 2")
    run_command("train db pair.safetensors --method spectral-unet --steps 1")
    run_command("train db volume.safetensors --method volume-unet --weights lab.safetensors --steps 1")
    assert (tmp_path / "lab.loss.png").exists()
    metadata = read_weights("lab.safetensors").card
    assert (metadata["phantoms"], metadata["views"]) == (8 + 2, 8 + 2 * 16)
    assert not read_weights("volume.safetensors").has_useful_tumour_score

    field = extended["scattered"][0]
    assert reconstruct(field, GEOMETRY, force=True).permittivity is None
    for name in ("lab.safetensors", "pair.safetensors"):
        assert reconstruct(field, GEOMETRY, weights=name, force=True).permittivity.shape == (32, 32)
    assert "distance" in reconstruct(np.zeros((64, 64)), Geometry(), weights="lab.safetensors").reason


def test_untrained_weights_are_reported_and_not_used(run_command, tmp_path):
    run_command(f"{DATABASE_COMMAND} --phantoms 8 --turns 0")
    assert "only with --force" in run_command("train db lab.safetensors --steps 1 --rate 1e-6").err
    image = reconstruct(load_shards(tmp_path / "db")["scattered"][0], GEOMETRY, weights="lab.safetensors")
    assert image.permittivity is None
    assert "validation error" in image.reason


def test_adapt_trains_for_the_geometry_of_a_run(run_command, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "_ADAPTATION_TEST_COUNT", 1)
    monkeypatch.setattr("recon.networks.weights.Weights.find_validation_failure", lambda self: None)
    geometry = Geometry(frequency_hz=1.2e9, pitch_m=7.2e-3, shape=(32, 32))
    write_run(tmp_path / "run.h5", make_random_fields(1, geometry), geometry)
    assert "mwcam adapt" in reconstruct(np.zeros(geometry.shape), geometry).reason
    assert "no measurement" in run_command("adapt run.h5 lab.safetensors --phantoms 3 --workers 1").out
    image = reconstruct(np.zeros(geometry.shape), geometry, weights="lab.safetensors", force=True)
    assert image.method == "field-unet"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train db run.h5 --overwrite", "measurement"),
        ("train db notes.safetensors", "notes.loss.csv already exists"),
        ("train db old.safetensors", "already exists"),
        ("train db old.safetensors --weights old.safetensors --overwrite", "also an input"),
        ("train db db/view-0.npz --overwrite", "also an input"),
        ("adapt camera.toml camera.toml --overwrite", "also an input"),
    ],
)
def test_training_never_loses_a_file(run_command, tmp_path, line, cause):
    write_run(tmp_path / "run.h5", make_random_fields(1, GEOMETRY), GEOMETRY)
    shutil.copy(shipped("field-unet"), "old.safetensors")
    (tmp_path / "db").mkdir()
    for name in ("notes.loss.csv", "db/view-0.npz"):
        (tmp_path / name).write_text("data")
    contents = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    assert cause in run_command(line, status=1).err
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == contents


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("database db --method backprop", "no network"),
        ("database db --phantoms 0 --turns 0", "1 to 1,000,000"),
        ("database db --phantom missing.npz", "missing.npz"),
        ("database db --method qp-bim-unet --turns 2", "turns"),
        ("train missing out.safetensors", "not a database"),
        ("train missing out.safetensors --disc half", "only spectral-unet"),
        ("adapt missing.h5 out.safetensors", "missing.h5"),
    ],
)
def test_invalid_input_names_its_cause(run_command, line, cause):
    assert cause in run_command(line, status=1).err
