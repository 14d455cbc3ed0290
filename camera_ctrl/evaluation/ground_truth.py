"""Comparison of the maps in a camera file with the phantom that was measured."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

import simulator
from camera_ctrl.evaluation.report import Sample, list_samples
from camera_ctrl.files.result_file import ResultFile
from camera_ctrl.files.run_reader import Run
from recon.errors import InputError
from recon.geometry import Geometry
from recon.media import Medium
from recon.metrics import MEASURES, compute_map_errors
from recon.planar.result import Image
from recon.volume.result import Volume
from simulator.phantoms.phantom import Phantom


class GroundTruth:
    """A positioned phantom called `name`, which is rotated by `angle_deg` at turntable angle 0."""

    def __init__(self, name: str, phantom: Phantom, angle_deg: float) -> None:
        self.name, self._phantom, self._angle_deg = name, phantom, angle_deg
        self._get_section = lru_cache(maxsize=256)(partial(simulator.section, phantom))

    def score_sections(
        self, image: Image, geometry: Geometry, indices: np.ndarray, angles_deg: np.ndarray
    ) -> list[Sample]:
        """Return a row of scores for each frame of `image`, given their `indices` and `angles_deg`."""
        truth = np.array([self._get_section(geometry, float(a) + self._angle_deg) for a in angles_deg])
        maps = np.full(truth.shape, np.nan)
        if image.permittivity is not None and image.conductivity is not None:
            maps = np.stack([image.permittivity, image.conductivity], axis=-3).reshape(truth.shape)
        labels = {
            "sample": indices,
            "angle_deg": angles_deg,
            "method": image.method,
            "forced": image.forced,
            "reason": image.rejection_reasons,
        }
        return list_samples({**labels, **_compute_scores(maps, truth, geometry.medium, 2)})

    def score_volume(self, volume: Volume, geometry: Geometry) -> list[Sample]:
        """Return the one row of scores of `volume`, which was measured in `geometry`."""
        voxels = replace(geometry, pitch_m=float(volume.x_m[1] - volume.x_m[0]))
        axes = volume.x_m, volume.y_m, volume.z_m
        truth = np.array([simulator.sample_volume(self._phantom, voxels, axes, self._angle_deg, tissues=())])
        maps = np.array([[volume.permittivity, volume.conductivity]])
        labels = {"sample": 0, "method": volume.method, "reason": volume.reason}
        return list_samples({**labels, **_compute_scores(maps, truth, geometry.medium, 3)})


def _compute_scores(
    maps: np.ndarray, truth: np.ndarray, medium: Medium, dimensions: int
) -> dict[str, np.ndarray]:
    """Return the errors of `maps` and of the coupling medium alone, which stands in for a rejected frame."""
    values = np.reshape([medium.permittivity, medium.conductivity], (2,) + (1,) * dimensions)
    background, is_missing = np.broadcast_to(values, truth.shape), np.isnan(maps)
    baseline = compute_map_errors(background, truth, medium, dimensions)
    return {
        "rejected": is_missing.reshape(len(maps), -1).any(axis=1),
        **compute_map_errors(np.where(is_missing, background, maps), truth, medium, dimensions),
        **{f"baseline_{name}": baseline[name] for name in MEASURES},
    }


def load_ground_truth(
    file: Run | ResultFile, phantom: str | Path | None = None, offset_m: Sequence[float] | None = None
) -> GroundTruth:
    """Load the phantom of an open run, image or volume `file`.

    Args:
        file: The file, which records the phantom and its pose if it was simulated.
        phantom: The name or file of a phantom to use instead.
        offset_m: Its (x, y, z) relative to the origin, instead of the recorded one.

    Raises:
        InputError: The file records no phantom, and none is given.
    """
    record = vars(file.header) if isinstance(file, Run) else file.read_record("source")
    recorded_offset_m = record.get("phantom_offset_m", (0, 0, 0))
    model = simulator.load_phantom(phantom).moved(recorded_offset_m) if phantom else file.read_phantom()
    if model is None:
        raise InputError(f"{file.path} does not record its phantom: name it with --phantom")
    if offset_m is not None:
        model = model.moved(np.negative(recorded_offset_m).tolist()).moved(offset_m)
    return GroundTruth(str(phantom or record.get("phantom") or model.name), model, file.phantom_angle_deg)


def require_maps(samples: Sequence[Sample], path: Path) -> None:
    """Raise `InputError` if every one of the `samples` of the file `path` was rejected."""
    if all(sample["rejected"] for sample in samples):
        raise InputError(f"{path} gives no permittivity to score: {samples[0]['reason']}")


def get_method_name(samples: Sequence[Sample]) -> str:
    """Return the name of the method that made the maps of `samples`."""
    return ", ".join(sorted({str(sample["method"]) for sample in samples if not sample.get("rejected")}))
