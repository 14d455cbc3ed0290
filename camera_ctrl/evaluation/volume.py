"""The study of the accuracy of volumes from rotation scans."""

from collections.abc import Sequence

import joblib
import numpy as np
from scipy import ndimage
from scipy.interpolate import RegularGridInterpolator

from camera_ctrl.evaluation.candidates import Candidate, select_candidates
from camera_ctrl.evaluation.planar import SNR_DB, EvaluationResult, run_candidate
from camera_ctrl.evaluation.report import Report, Rows, Sample, Table, list_samples, select_best_median_worst
from recon import metrics
from recon.geometry import Geometry
from recon.methods.registry import list_network_names
from recon.networks.valid_range import VIEW_COUNT, ValidRange, make_volume_axes
from recon.resampling import Axes
from recon.training.shards import Shard
from recon.volume.reconstruction import reconstruct_volume
from recon.volume.result import Volume
from simulator.cache import compute_solver_digest, get_cache_directory
from simulator.database.test_sets import ANGLES_DEG

BASELINE = "their own mean (no measurement)"


def get_truth_axes(geometry: Geometry) -> Axes:
    """Return the (x, y, z) of a test set's "volume" array."""
    return make_volume_axes(ValidRange.from_geometry(geometry).grid)


def _interpolate_maps(
    maps: np.ndarray, axes: Axes, geometry: Geometry, *points: np.ndarray | int
) -> np.ndarray:
    """Return `maps` [2, z, y, x] at the `points` (z, y, x), with the coupling medium outside `axes`."""
    medium = np.array([geometry.medium.permittivity, geometry.medium.conductivity])
    interpolate = RegularGridInterpolator(
        axes[::-1], np.moveaxis(maps, 0, -1) - medium, bounds_error=False, fill_value=0
    )
    return np.moveaxis(interpolate(points) + medium, -1, 0)


def resample_volume(volume: Volume, axes: Axes, geometry: Geometry) -> np.ndarray:
    """Return the permittivity and conductivity [2, z, y, x] of `volume` on `axes` (x, y, z)."""
    maps, (x, y, z) = np.stack([volume.permittivity, volume.conductivity]), axes
    source_axes = volume.x_m, volume.y_m, volume.z_m
    return _interpolate_maps(maps, source_axes, geometry, z[:, None, None], y[:, None], x)


def _extract_central_slices(maps: np.ndarray, axes: Axes, geometry: Geometry) -> list[np.ndarray]:
    """Return the cross-sections [2, z, x] that the camera faces at 0 and 90 degrees."""
    z, x = geometry.z_m[:, None], geometry.x_m
    return [_interpolate_maps(maps, axes, geometry, *points) for points in ((z, 0, x), (z, -x, 0))]


def reconstruct_test_scan(candidate: Candidate, scan: np.ndarray, geometry: Geometry) -> Volume:
    """Return the volume of `scan` [view, z, x]. An iterative method's is cached, so a study resumes."""
    if "on_iteration" not in candidate.spec.options:
        return reconstruct_volume(scan, ANGLES_DEG, geometry, **candidate.options)
    digest = compute_solver_digest("recon/**/*.py", "recon/weights/*")
    memory = joblib.Memory(get_cache_directory() / "volumes" / digest, verbose=0)
    return memory.cache(reconstruct_volume)(scan, ANGLES_DEG, geometry, **candidate.options)


def evaluate_volumes(
    test_set: Shard, names: Sequence[str], geometry: Geometry, candidates: Sequence[Candidate]
) -> Report:
    """Score `candidates` on the "volume" study's `test_set`, whose phantoms are called `names`."""
    axes = get_truth_axes(geometry)
    scans = metrics.add_noise(test_set["scattered"], SNR_DB, np.random.default_rng(0))
    truth, sections = test_set["volume"][:, :2], np.concatenate(test_set["sections"])
    volumes = {
        each.spec.name: [reconstruct_test_scan(each, scan, geometry) for scan in scans] for each in candidates
    }
    estimates = {
        method: np.array([resample_volume(volume, axes, geometry) for volume in results])
        for method, results in volumes.items()
    }
    estimates[BASELINE] = np.broadcast_to(truth.mean(axis=0), truth.shape)
    rows: Rows = []
    samples: list[Sample] = []
    slices = []
    for method, maps in estimates.items():
        errors = metrics.compute_map_errors(maps, truth, geometry.medium, dimensions=3)
        central = np.concatenate([_extract_central_slices(each, axes, geometry) for each in maps])
        slices.append(EvaluationResult(central, sections, geometry, np.zeros(len(central), bool)))
        contrast, _, core, dice = map(metrics.compute_finite_mean, errors.values())
        rows.append([method, dice, contrast, core, *slices[-1].compute_means()[::2]])
        samples += list_samples(
            {"sample": names, "method": method, **errors, **describe_fits(volumes.get(method))}
        )
    weights = candidates[0].weights
    is_planar = weights.method in list_network_names("planar")
    planar = select_candidates("planar", None, weights.path if is_planar else None)[0]
    facing = np.concatenate(test_set["scattered"][:, [0, VIEW_COUNT // 4]])
    means = run_candidate(planar, facing, sections, geometry).compute_means()
    rows.insert(-1, [f"one view, {planar.spec.name}", None, None, None, *means[::2]])
    header = "", "outline Dice", "3D contrast error", "3D core error", "central slices", "their core error"
    table = Table(f"{len(names)} phantoms, {VIEW_COUNT} views at {SNR_DB} dB", header, rows)
    slice_errors = slices[0].compute_errors()[metrics.MEASURES[0]]
    cases = select_best_median_worst(names, slice_errors[::2], sections[::2], slices[0].estimate[::2])
    return Report([table], cases, (geometry.x_m, geometry.z_m), samples=samples)


def describe_fits(volumes: Sequence[Volume] | None) -> dict[str, object]:
    """Return columns of `list_samples` for the fit of each of `volumes`, which is None for a baseline."""
    names = "residual", "noise_level", "detection_count"
    values = [(each.residual, each.noise_level, len(each.detections)) for each in volumes or ()]
    return dict(zip(names, np.array(values or np.full((1, len(names)), np.nan), float).T, strict=True))


def compute_mean_breast(test_set: Shard, geometry: Geometry) -> np.ndarray:
    """Return the magnitude [z, y, x] of the mean permittivity contrast of a test set's phantoms."""
    return abs(test_set["volume"][:, 0].mean(axis=0) - geometry.medium.permittivity)


def compute_centroid(density: np.ndarray, axes: Axes) -> np.ndarray:
    """Return the (x, y, z) of the centre of mass of `density` [z, y, x] on `axes`."""
    indices = ndimage.center_of_mass(density)[::-1]
    return np.array([np.interp(n, range(len(axis)), axis) for n, axis in zip(indices, axes, strict=True)])
