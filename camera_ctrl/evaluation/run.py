"""Scores of a run's frames against the phantom that was measured."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import recon
from camera_ctrl.evaluation.ground_truth import GroundTruth, get_method_name, load_ground_truth, require_maps
from camera_ctrl.evaluation.report import Sample
from camera_ctrl.files.frame_batches import reconstruct_batches
from camera_ctrl.files.run_reader import Run, load_run
from recon.methods.registry import AUTO
from recon.metrics import MEASURES, compute_finite_mean
from recon.progress import Progress


@dataclass(frozen=True)
class Score:
    """The mean of each error measure over a run, beside that of answering with the coupling medium.

    A rejected frame scores as that baseline. A measure that the phantom leaves undefined is NaN.
    """

    method: str
    phantom: str
    simulated: bool
    frames: int
    rejected_count: int
    reason: str
    errors: dict[str, float]
    baseline: dict[str, float]


def score_run(
    run: str | Path,
    phantom: str | Path | None = None,
    *,
    method: str = AUTO,
    weights: str | Path | None = None,
    offset_m: Sequence[float] | None = None,
    progress: Progress | None = None,
    cancel: threading.Event | None = None,
) -> Score:
    """Reconstruct a run, and compare each frame with the phantom's cross-section at that frame's angle.

    Args:
        run: The run file.
        phantom: The name or file of the phantom. A simulated run records its own.
        method, weights: As for `recon.reconstruct`.
        offset_m: The phantom's (x, y, z) relative to the origin, instead of the recorded one.
        progress: Called with the completed and total frames.
        cancel: Set it to stop, which raises `Interrupted`.

    Raises:
        InputError: The phantom is unknown, or no frame has a permittivity map.
    """
    with load_run(run) as source:
        truth = load_ground_truth(source, phantom, offset_m)
        samples = score_frames(source, truth, method, weights, progress, cancel)
        simulated = source.simulated
    errors, baseline = (
        {
            name.replace("_", " "): compute_finite_mean([each[prefix + name] for each in samples])
            for name in MEASURES
        }
        for prefix in ("", "baseline_")
    )
    reasons = [str(sample["reason"]) for sample in samples if sample["rejected"]]
    return Score(
        get_method_name(samples),
        truth.name,
        simulated,
        len(samples),
        len(reasons),
        next(iter(reasons), ""),
        errors,
        baseline,
    )


def score_frames(
    run: Run,
    truth: GroundTruth,
    method: str,
    weights: str | Path | None,
    progress: Progress | None = None,
    cancel: threading.Event | None = None,
) -> list[Sample]:
    """Reconstruct each frame of an open `run`, and return its row of `GroundTruth.score_sections`."""
    samples: list[Sample] = []
    angles_deg, function = run.angle_deg, partial(recon.reconstruct, method=method, weights=weights)
    for indices, geometry, image in reconstruct_batches(run, function, progress, cancel):
        samples += truth.score_sections(image, geometry, indices, angles_deg[indices])
    require_maps(samples, run.path)
    return sorted(samples, key=lambda sample: sample["sample"] or 0)
