"""However a batch is mirrored, rotated and shifted, its fields must match its ground truth."""

import numpy as np
import pytest
import torch

from recon import Geometry, Medium
from recon.geometry import make_centred_axis
from recon.networks.features import FOCAL_PLANES, FeatureExtractor
from recon.networks.valid_range import ValidRange
from recon.training.planar_dataset import PlanarDataset
from simulator.database import planar
from simulator.database.builder import build_database
from simulator.phantoms.shapes import Sphere

BALL = Sphere(Medium(55, 1), (0.028, 0, 0.02), 0.009)


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("database")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(planar, "GENERATORS", dict.fromkeys(planar.GENERATORS, lambda rng: (BALL,)))
        patch.setattr(planar, "randomise_phantom", lambda rng, phantom: phantom)
        generator = planar.PlanarShardGenerator(ValidRange.from_geometry(Geometry()), 0, 2)
        build_database(directory, generator, workers=1)
    return directory


def compute_centroids_mm(maps, step_m):
    maps = maps.numpy()
    axes = np.meshgrid(*(make_centred_axis(n, 1e3 * step_m) for n in maps.shape[1:]), indexing="ij")
    return np.array([[np.average(axis, weights=each) for axis in axes] for each in maps])


def locate_in_field_mm(scattered, geometry, grid):
    features, plane = FeatureExtractor(geometry, grid).compute_features(scattered), FOCAL_PLANES.index(0)
    power = features[:, plane] ** 2 + features[:, plane + len(FOCAL_PLANES)] ** 2
    return compute_centroids_mm(power**2, 2 * grid.pitch_m)


def test_augmented_views_match_their_sections(directory):
    torch.manual_seed(0)
    dataset = PlanarDataset(directory, torch.device("cpu"))
    scattered, geometry, ground_truth, indices = dataset.sample_views(200, False)
    grid, is_in_plane = dataset.valid_range.grid, ground_truth[:, 0].abs().sum((1, 2)) > 0.5
    assert is_in_plane.sum() > 10
    assert locate_in_field_mm(scattered, geometry, grid)[is_in_plane] == pytest.approx(
        compute_centroids_mm(ground_truth[is_in_plane, 0].abs(), grid.pitch_m), abs=1.5
    )
    assert dataset.depth_m[indices][is_in_plane].abs().max() < BALL.radius_m < dataset.depth_m.abs().max()


@pytest.mark.parametrize("seed", range(8))
def test_augmented_scans_match_their_volumes(directory, seed):
    torch.manual_seed(seed)
    dataset = PlanarDataset(directory, torch.device("cpu"), use_scans=True)
    scattered, geometry, ground_truth, _ = dataset.sample_scans(1, False)
    grid = dataset.valid_range.grid
    ((z, y, x),) = compute_centroids_mm(ground_truth[:, 0].abs(), grid.pitch_m)
    rotated_x = ((x + 1j * y) * np.exp(2j * np.pi * np.arange(16) / 16)).real
    assert locate_in_field_mm(scattered[0], geometry, grid) == pytest.approx(
        np.stack([np.full(16, z), rotated_x], 1), abs=2.5
    )
