from dataclasses import replace

import numpy as np
import pytest
import torch

from camera_ctrl.evaluation.ring import evaluate_ring, is_ring_source, tabulate_detections
from camera_ctrl.training.ring import make_database
from recon.errors import InputError
from recon.networks.weights import read_weights
from recon.ring import born_methods, unet_method
from recon.ring.cross_section import PAPER_GRID
from recon.ring.network import INPUT_SOLVER_CONFIGS, RingNetwork, deserialise_configs
from recon.training import ring as training
from simulator.database.builder import build_database
from simulator.database.ring import RingShardGenerator
from simulator.ring.shapes import add_tumours, create_empty_slice

SHORT_CONFIGS = tuple(replace(config, iterations=1) for config in INPUT_SOLVER_CONFIGS)


def create_peak(x, y):
    return 0.9 * np.exp(-PAPER_GRID.compute_distances_m((x, y + 0.001)) / 0.008)


def test_database_training_and_evaluation_work_together(tmp_path, monkeypatch):
    """Runs the real solvers for one iteration each."""
    monkeypatch.setattr(training, "NARROW_WIDTHS", (4, 8))
    monkeypatch.setattr(born_methods, "QP_BIM", SHORT_CONFIGS[0])
    monkeypatch.setattr(born_methods, "DBIM", SHORT_CONFIGS[1])
    monkeypatch.setattr(unet_method, "REFINEMENT_CONFIG", SHORT_CONFIGS[1])
    directory, weights_path = tmp_path / "database", tmp_path / "lab.safetensors"
    build_database(directory, RingShardGenerator(1, 0, SHORT_CONFIGS), workers=1)
    make_database(directory, phantoms=2, workers=1, command="first")
    history = training.train(directory, weights_path, steps=12, command="second")
    assert history.curves[-1][1] < history.curves[0][1]
    weights = read_weights(weights_path)
    assert weights.card["commands"] == ["first", "second"]
    assert deserialise_configs(weights.card) == SHORT_CONFIGS, "a resumed database keeps its solver settings"
    assert not weights.has_useful_tumour_score

    method_path = tmp_path / "blank.py"
    method_path.write_text("def estimate(scan, grid):\n    return [[10] * 64] * 64, [[0] * 64] * 64\n")
    (table,) = evaluate_ring(directory, weights=weights_path, method=f"{method_path}:estimate").tables
    scores = dict(zip(table.header, table.rows[-1], strict=True))
    assert scores["slices"] == "1", "the training slice is not scored"
    assert scores["blank.py:estimate"] == pytest.approx(scores["all background"])
    assert scores["qp-bim-unet"] == pytest.approx(weights.card["validation"]["error"], abs=0.02)
    assert is_ring_source(directory)
    assert not is_ring_source(tmp_path)
    with pytest.raises(InputError, match="neither a ring database"):
        evaluate_ring(tmp_path, weights=weights_path)


def test_rotation_keeps_labels_on_tumours():
    tumour = (0.03, 0.01, 0.01)
    section = add_tumours(create_empty_slice(), [tumour])
    maps = torch.tensor(np.array([[[section.permittivity, section.conductivity]]] * 12), dtype=torch.float32)
    torch.manual_seed(0)
    rotations = training._sample_rotations(12, torch.device("cpu"), is_random=True)
    rotated = training._rotate_maps(maps, torch.tensor([10.0, 0])[:, None, None], rotations, 64, "bilinear")
    labels = training._draw_tumour_labels(torch.tensor([[tumour, [np.nan] * 3]] * 12), rotations)
    assert ((rotated[:, 0, 0] * labels).sum((1, 2)) / labels.sum((1, 2)) > 45).all()


def test_detection_counts_only_at_tumour_position():
    tumours_m = np.full((4, 1, 3), np.nan)
    tumours_m[:2, 0] = (0.02, 0, 0.008), (0.02, 0, 0.005)
    scores = np.array([create_peak(*position) for position in [(0.023, 0), (0.04, 0), (-0.03, 0), (1, 1)]])
    assert tabulate_detections("", tumours_m, scores).rows[1] == ["0.5", None, 0, 1, None, 0.5, 0.5]


def test_calibration_sets_threshold_at_permitted_false_positive_rate():
    """Of 20 slices, 12 have a peak at their tumour and all have a false one, each of a different height."""
    heights = np.linspace(0.1, 0.9, 20)[:, None, None]
    scores = heights * (
        create_peak(-0.04, 0) + 1.01 * create_peak(0.04, 0) * (np.arange(20) >= 8)[:, None, None]
    )
    examples = {
        "is_breast": np.full(20, True),
        "truth": np.full((20, 2, 8, 8), 5.0),
        "tumours": np.tile([0.04, 0, 0.008], (20, 1, 1)),
    }
    network = RingNetwork(1, [4])
    bias = network.unet.head.bias[2].item()
    logits = torch.tensor(scores).logit()
    result = training._calibrate_tumour_score(network, examples, logits)["tumour_test"]
    assert (result["false_positives"], result["sensitivity"]) == (4 / 20, 5 / 20)
    shifted = logits + network.unet.head.bias[2].item() - bias
    assert (shifted[:, :, :32].amax((1, 2)) > 1e-4).sum() == 4
