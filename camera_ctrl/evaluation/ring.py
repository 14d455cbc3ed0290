"""Scores of the ring methods on slices that the weights were not trained on."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from camera_ctrl.evaluation.report import Report, Sample, Table, select_best_median_worst
from camera_ctrl.importers.uwcem import read_uwcem
from recon.detection.ring_peaks import match_peaks
from recon.errors import InputError
from recon.methods.registry import AUTO, get_method, list_methods
from recon.metrics import compute_relative_error
from recon.networks.weights import choose_weights
from recon.progress import Progress
from recon.ring.cross_section import PAPER_GRID, CrossSection
from recon.ring.inversion import invert
from recon.ring.network import NETWORK_NAME
from recon.ring.result import DETECTION_THRESHOLD, Tomogram
from recon.ring.scan import PAPER_RING, Scan
from recon.training.ring import DATABASE_KIND, get_ground_truth, select_validation_examples
from recon.training.shards import MANIFEST, load_shards, read_manifest
from simulator.database.ring import TUMOUR_DIAMETERS_M, RingSample, pad_tumours, simulate_sample

BASELINE = "all background"


def is_ring_source(source: Path) -> bool:
    """Return whether `source` is a ring database, a UWCEM slice (.mat) or a directory of those slices."""
    if (source / MANIFEST).is_file():
        return read_manifest(source).kind == DATABASE_KIND
    return bool(_list_slice_files(source))


def evaluate_ring(
    source: str | Path,
    *,
    method: str | None = None,
    weights: str | Path | None = None,
    count: int | None = None,
    progress: Progress | None = None,
) -> Report:
    """Scan slices with the paper's ring and 1 % noise, and score every built-in method on the same scans.

    Args:
        source: A UWCEM slice, a directory of them, or a ring database. Of a database that `weights` were
            trained on, only the validation slices are scored.
        method: The method whose images the report shows. A user's own method is scored beside the others.
        weights: The network's weights file; by default the bundled one.
        count: The maximum number of slices.
        progress: Called with the numbers of scored and of all slices.

    Raises:
        InputError: `source` holds no slices, or `method` or `weights` is invalid.
    """
    selected = None if method in (None, AUTO) else get_method(str(method), "ring")
    samples = _load_samples(Path(source), weights, count)
    methods = {spec.name: spec.name for spec in list_methods("ring")}
    if selected:
        methods[selected.name] = str(method)
    images = []
    for sample in samples.values():
        images.append(_invert_by_each(simulate_sample(sample), methods, weights))
        if progress:
            progress(len(images), len(samples))

    names, default = list(samples), next(iter(methods))
    truth = _stack_maps([sample.section for sample in samples.values()])
    estimates = {name: _stack_maps([each[name] for each in images]) for name in reversed(methods)}
    errors = {name: compute_relative_error(maps[:, 0], truth[:, 0]) for name, maps in estimates.items()}
    is_database = (Path(source) / MANIFEST).is_file()
    groups = (
        ["breasts" if s.is_breast else "plain objects" for s in samples.values()] if is_database else names
    )
    tables = [tabulate_errors("Permittivity error", np.array(groups), truth, estimates)]
    breasts = [
        (s, each[NETWORK_NAME].tumour)
        for s, each in zip(samples.values(), images, strict=True)
        if s.is_breast
    ]
    if any(sample.tumours and score is not None for sample, score in breasts):
        tumours_m = np.array([pad_tumours(sample.tumours) for sample, _ in breasts])
        tables.append(tabulate_detections("Tumours", tumours_m, np.array([score for _, score in breasts])))
    shown = selected.name if selected else default
    rows: list[Sample] = [
        {
            "sample": name,
            "method": key,
            "permittivity_error": float(errors[key][n]),
            "residual": images[n][key].residual,
        }
        for n, name in enumerate(names)
        for key in errors
    ]
    cases = select_best_median_worst(names, errors[shown], truth, estimates[shown])
    return Report(tables, cases, (PAPER_GRID.x_m, PAPER_GRID.y_m), "xy", samples=rows)


def tabulate_errors(
    title: str, groups: np.ndarray, truth: np.ndarray, estimates: Mapping[str, np.ndarray]
) -> Table:
    """Return each method's mean permittivity error by group and overall, beside that of no measurement.

    Args:
        title: Of the table.
        groups: The name of each slice's group.
        truth: Maps [slice, 2, y, x].
        estimates: The maps of each method, of the same shape.
    """
    estimates = {BASELINE: np.full_like(truth, PAPER_RING.medium.permittivity), **estimates}
    errors = {name: compute_relative_error(maps[:, 0], truth[:, 0]) for name, maps in estimates.items()}
    masks = {str(name): groups == name for name in np.unique(groups)} | {"all": np.full(len(groups), True)}
    rows: list[list[str | float]] = [
        [name, str(mask.sum()), *(float(column[mask].mean()) for column in errors.values())]
        for name, mask in masks.items()
    ]
    return Table(title, ["", "slices", *errors], rows)


def tabulate_detections(title: str, tumours_m: np.ndarray, scores: np.ndarray) -> Table:
    """Return the sensitivity for each tumour size, and the false positives, at three score thresholds.

    Args:
        title: Of the table.
        tumours_m: [slice, tumour, (x, y, diameter)], padded with NaN.
        scores: Tumour scores [slice, y, x].
    """
    tumour_peaks, false_peaks = match_peaks(scores, tumours_m)
    diameters_m, is_healthy = tumours_m[..., 2], np.isnan(tumours_m).all((1, 2))
    sizes = {f"{size * 1e3:g} mm": np.isclose(diameters_m, size) for size in TUMOUR_DIAMETERS_M}
    sizes["larger"] = diameters_m > 1.001 * TUMOUR_DIAMETERS_M[-1]
    rows = []
    for threshold in (0.25, DETECTION_THRESHOLD, 0.75):
        false_counts = (false_peaks >= threshold).sum((1, 2))
        columns = [
            *(tumour_peaks[mask] >= threshold for mask in sizes.values()),
            false_counts[is_healthy] > 0,
        ]
        rows.append(
            [f"{threshold:g}", *(float(c.mean()) if c.size else None for c in (*columns, false_counts))]
        )
    header = [f"{name} ({mask.sum()})" for name, mask in sizes.items()]
    healthy = f"healthy slices with a detection ({is_healthy.sum()})"
    return Table(title, ["threshold", *header, healthy, "false positives per slice"], rows)


def _list_slice_files(source: Path) -> list[Path]:
    paths = sorted(source.iterdir()) if source.is_dir() else [source]
    return [path for path in paths if path.suffix.lower() == ".mat"]


def _load_samples(source: Path, weights: str | Path | None, count: int | None) -> dict[str, RingSample]:
    """Return up to `count` slices of `source` by name."""
    trained_seeds = choose_weights([NETWORK_NAME], weights).card.get("database_seeds", [])
    if not (source / MANIFEST).is_file():
        if not (paths := _list_slice_files(source)[:count]):
            raise InputError(
                f"{source} is neither a ring database, nor a UWCEM slice (.mat) or their directory"
            )
        return {path.stem: RingSample(read_uwcem(path), np.random.default_rng(0)) for path in paths}
    is_trained_on = read_manifest(source, DATABASE_KIND).settings["seed"] in trained_seeds
    examples = load_shards(source)
    return {
        f"slice {index}": RingSample(
            get_ground_truth(examples, int(index)),
            np.random.default_rng(index),
            [tuple(tumour) for tumour in examples["tumours"][index] if np.isfinite(tumour).all()],
            is_breast=bool(examples["is_breast"][index]),
        )
        for index in np.flatnonzero(select_validation_examples(examples) | (not is_trained_on))[:count]
    }


def _invert_by_each(
    scan: Scan, methods: Mapping[str, str], weights: str | Path | None
) -> dict[str, Tomogram]:
    """Return the image of each of `methods`, by label, reusing those that are stages of an earlier one."""
    images: dict[str, Tomogram] = {}
    for label, name in methods.items():
        if label not in images:
            options = get_method(name, "ring").select_options({"weights": weights})
            images[label] = invert(
                scan, method=name, on_iteration=lambda i: images.update({i.method: i}), **options
            )
    return images


def _stack_maps(sections: Sequence[CrossSection]) -> np.ndarray:
    resampled = [section.resample(PAPER_GRID) for section in sections]
    return np.array([[section.permittivity, section.conductivity] for section in resampled])
