"""Scores of run, image, volume and tomogram files against their ground truth."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from camera_ctrl.evaluation.ground_truth import get_method_name, load_ground_truth, require_maps
from camera_ctrl.evaluation.report import Report, Rows, Sample, Table
from camera_ctrl.evaluation.run import score_frames
from camera_ctrl.files.images import ImageFile
from camera_ctrl.files.registry import open_file
from camera_ctrl.files.result_file import ResultFile
from camera_ctrl.files.ring import TomogramFile
from camera_ctrl.files.run_reader import Run
from camera_ctrl.files.volumes import VolumeFile
from recon.errors import InputError
from recon.methods.registry import AUTO
from recon.methods.spec import reject_options
from recon.metrics import compute_finite_mean, compute_map_errors, compute_relative_error
from recon.progress import Progress

_SUMMARY_COLUMNS = {
    "permittivity_contrast_error": "contrast error",
    "conductivity_contrast_error": "of conductivity",
    "core_error": "core error",
    "relative_error": "relative error",
}


def evaluate_files(
    paths: Sequence[str | Path],
    phantom: str | Path | None = None,
    *,
    method: str | None = None,
    weights: str | Path | None = None,
    progress: Progress | None = None,
) -> Report:
    """Score files against their ground truth, beside the baseline of answering with the coupling medium.

    Args:
        paths: Run, image, volume and tomogram files, in any mixture. A run is reconstructed first.
        phantom: The name or file of the phantom in every camera file. A simulated file records its own.
        method, weights: As for `recon.reconstruct`; for runs only.
        progress: Called with the completed and total files, or frames for a single file.

    Returns:
        A table with a row for each file, and a sample for each frame, volume or tomogram.

    Raises:
        InputError: A file is of another kind, has no ground truth, or has no permittivity.
    """
    samples: list[Sample] = []
    summaries: list[tuple[str, list[Sample]]] = []
    warnings = []
    for index, path in enumerate(paths):
        with open_file(path) as file:
            frame_progress = progress if len(paths) == 1 else None
            truth_name, scores = _score_file(file, phantom, method, weights, frame_progress)
            labels: Sample = {
                "file": str(path),
                "kind": file.kind,
                "phantom": truth_name,
                "simulated": file.simulated,
            }
            summaries.append((f"{path}{' (SIMULATED)' * file.simulated}", scores))
        samples += [labels | each for each in scores]
        if reasons := [each["reason"] for each in scores if each.get("rejected")]:
            warnings.append(
                f"{path}: {len(reasons)} of {len(scores)} frames were rejected, "
                f"and score as the baseline: {reasons[0]}"
            )
        if progress and len(paths) > 1:
            progress(index + 1, len(paths))
    return Report([_tabulate_files(summaries)], samples=samples, warnings=warnings)


def _score_file(
    file: Run | ResultFile,
    phantom: str | Path | None,
    method: str | None,
    weights: str | Path | None,
    progress: Progress | None,
) -> tuple[str, list[Sample]]:
    """Return the name of the ground truth, and the samples."""
    if not isinstance(file, Run | ImageFile | VolumeFile | TomogramFile):
        raise InputError(f"{file.path} is of kind '{file.kind}': give run, image, volume or tomogram files")
    if not isinstance(file, Run):
        reject_options({"method": method, "weights": weights}, f"{file.path}, which is already reconstructed")
    if isinstance(file, TomogramFile):
        return str(file.read_record("source").get("name", "")), [_score_tomogram(file)]
    truth = load_ground_truth(file, phantom)
    if isinstance(file, Run):
        return truth.name, score_frames(file, truth, method or AUTO, weights, progress)
    if isinstance(file, VolumeFile):
        assert file.geometry is not None
        return truth.name, truth.score_volume(file.read_volume(), file.geometry)
    samples: list[Sample] = []
    for index, angle_deg in enumerate(file.read_column("angle_deg")):
        samples += truth.score_sections(
            file.image(index), file.geometry_at(index), np.array([index]), np.array([angle_deg])
        )
        if progress:
            progress(index + 1, len(file))
    require_maps(samples, file.path)
    return truth.name, samples


def _score_tomogram(file: TomogramFile) -> Sample:
    tomogram, section = file.read_tomogram(), file.read_truth()
    if section is None:
        raise InputError(f"{file.path} holds no ground truth: only the tomogram of a simulated scan does")
    section, medium = section.resample(tomogram.grid), tomogram.medium
    maps, truth = (np.array([[each.permittivity, each.conductivity]]) for each in (tomogram, section))
    background = np.broadcast_to(
        np.reshape([medium.permittivity, medium.conductivity], (2, 1, 1)), truth.shape
    )
    sample: Sample = {"sample": 0, "method": tomogram.method, "reason": tomogram.reason}
    for prefix, estimate in (("", maps), ("baseline_", background)):
        errors = compute_map_errors(estimate, truth, medium)
        errors["relative_error"] = compute_relative_error(estimate[:, 0], truth[:, 0])
        sample |= {prefix + name: float(values[0]) for name, values in errors.items()}
    return sample | {"residual": tomogram.residual}


def _tabulate_files(summaries: Sequence[tuple[str, Sequence[Sample]]]) -> Table:
    names = [name for name in _SUMMARY_COLUMNS if any(name in samples[0] for _, samples in summaries)]
    rows: Rows = []
    for label, samples in summaries:
        for prefix, cells in (("", [label, get_method_name(samples)]), ("baseline_", ["", "no measurement"])):
            means = [compute_finite_mean([each.get(prefix + name) for each in samples]) for name in names]
            rows.append([*cells, *means])
    return Table(
        "Mean errors against the ground truth",
        ("", "method", *(_SUMMARY_COLUMNS[name] for name in names)),
        rows,
    )
