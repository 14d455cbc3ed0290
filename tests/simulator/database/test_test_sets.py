import numpy as np

from recon import Geometry
from simulator import get_tissues, load_phantom
from simulator.database import test_sets
from simulator.fields import DEFAULT
from simulator.phantoms.voxels import TISSUES
from tests.mie import compute_mie_field

GEOMETRY = Geometry().apply_stride(4)


def load_fields(*sources):
    generator = test_sets.TestSetGenerator("image", sources, GEOMETRY, DEFAULT)
    return test_sets.load_test_set(generator)[test_sets.NOMINAL]


def test_larger_study_solves_only_new_phantoms(monkeypatch):
    solved, solve = [], test_sets.compute_scattered_fields
    monkeypatch.setattr(
        test_sets,
        "compute_scattered_fields",
        lambda views, *rest: solved.append(views[0].phantom.name) or solve(views, *rest),
    )
    load_fields("tumour")
    tumour, ball = load_fields("tumour", "fat-ball")
    (ball_alone,) = load_fields("fat-ball")
    assert solved == ["tumour", "fat-ball", "fat-ball"]
    expected = compute_mie_field([(0.01, TISSUES[3])], (0.025, -0.01, 0.015), GEOMETRY)
    assert np.linalg.norm(tumour - expected) < 0.01 * np.linalg.norm(expected)
    assert np.array_equal(ball, ball_alone)


def test_varied_tissues_fill_each_quarter_of_the_gland_range():
    phantom = load_phantom("layered-sphere")
    glands = [get_tissues(test_sets.vary_tissues(phantom, seed))["gland"].permittivity for seed in range(100)]
    counts, _ = np.histogram(glands, (20, 30, 40, 50, 60))
    assert counts.sum() == 100 and counts.min() >= 15
