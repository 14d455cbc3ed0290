"""Studies of planar methods: accuracy, uncertainty, noise, and robustness to a laboratory's conditions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from camera_ctrl.evaluation.candidates import Candidate
from camera_ctrl.evaluation.report import Report, Rows, Sample, Table, list_samples, select_best_median_worst
from recon import metrics
from recon.errors import format_missing_extra
from recon.geometry import Geometry
from recon.networks.weights import Weights
from recon.planar.inference import add_background, get_cached_network, resample_to_retina
from recon.planar.interpolation import interpolate_missing_elements
from recon.planar.reconstruction import reconstruct
from recon.training.shards import Shard
from simulator.database.test_sets import NOMINAL, list_lab_conditions

SNR_DB = 30
SNR_SWEEP_DB = (40, 30, 20, 10)
BASELINE = "mean breast (no measurement)"
GLAND_QUARTERS = (20, 30, 40, 50, 60)
_MEASURE_HEADER = ("contrast error", "of conductivity", "core error")
_SPECTRUM_MEASURES = {
    "ssim_real": "SSIM real",
    "ssim_imaginary": "imaginary",
    "psnr_real_db": "PSNR real (dB)",
    "psnr_imaginary_db": "imaginary",
}
_GAIN_ERROR = 0.03, np.radians(3)
_DEAD_FRACTION = 0.02
_GLAND_FRACTION = 0.5  # of a pixel that counts as gland
_PURE_GLAND_FRACTION = 0.9  # of one whose estimate should equal the gland's value


@dataclass(frozen=True)
class EvaluationResult:
    """A method's maps [phantom, (permittivity, conductivity), z, x]. A rejected frame holds the baseline."""

    estimate: np.ndarray
    truth: np.ndarray
    geometry: Geometry
    is_rejected: np.ndarray
    half_width: np.ndarray | None = None

    def compute_errors(self) -> dict[str, np.ndarray]:
        """Return each measure of `metrics.compute_map_errors`, with a value for each phantom."""
        return metrics.compute_map_errors(self.estimate, self.truth, self.geometry.medium)

    def compute_means(self) -> list[float]:
        """Return the mean of each of those measures over the phantoms."""
        return [metrics.compute_finite_mean(values) for values in self.compute_errors().values()]

    def format_rejections(self) -> str:
        return f"{self.is_rejected.sum()} of {len(self.is_rejected)}"


def run_baseline(weights: Weights, truth: np.ndarray, geometry: Geometry) -> EvaluationResult:
    """Return the result of answering with the mean training image of `weights`, whatever the `truth`."""
    network = get_cached_network(weights)
    contrast = resample_to_retina(network.prior[None], geometry, network.grid)
    estimate = np.broadcast_to(add_background(contrast, geometry).swapaxes(0, 1), truth.shape)
    return EvaluationResult(estimate, truth, geometry, np.zeros(len(truth), bool))


def run_candidate(
    candidate: Candidate, fields: np.ndarray, truth: np.ndarray, geometry: Geometry, snr_db: float = SNR_DB
) -> EvaluationResult:
    """Reconstruct Es/Ei [phantom, z, x] after adding noise `snr_db` below it, the same for every method."""
    image = reconstruct(
        metrics.add_noise(fields, snr_db, np.random.default_rng(0)), geometry, **candidate.options
    )
    # Weights that failed validation mark every frame, and are scored all the same.
    failure = candidate.weights.find_validation_failure() or ""
    is_rejected = (image.rejection_reasons != "") & (image.rejection_reasons != failure)
    estimate = run_baseline(candidate.weights, truth, geometry).estimate.copy()
    if image.permittivity is not None and image.conductivity is not None:
        estimate[~is_rejected] = np.stack([image.permittivity, image.conductivity], 1)[~is_rejected]
    half_width = None
    if image.permittivity_uncertainty is not None and image.conductivity_uncertainty is not None:
        half_width = np.stack([image.permittivity_uncertainty, image.conductivity_uncertainty], 1)
    return EvaluationResult(estimate, truth, geometry, is_rejected, half_width)


def evaluate_images(
    test_set: Shard, names: Sequence[str], geometry: Geometry, candidates: Sequence[Candidate]
) -> Report:
    """Score `candidates` on the "image" study's `test_set`, whose phantoms are called `names`."""
    fields, truth = test_set[NOMINAL], test_set[f"truth {NOMINAL}"]
    sweeps = {
        each.spec.name: {
            snr_db: run_candidate(each, fields, truth, geometry, snr_db) for snr_db in SNR_SWEEP_DB
        }
        for each in candidates
    }
    results = {name: sweep[SNR_DB] for name, sweep in sweeps.items()}
    results[BASELINE] = run_baseline(candidates[0].weights, truth, geometry)
    spectrum_scores = {name: _compute_spectrum_scores(result) for name, result in results.items()}
    tables = [
        Table(
            f"Phantoms: {len(names)}, at {SNR_DB} dB",
            ("", *_MEASURE_HEADER, "rejected"),
            [[name, *result.compute_means(), result.format_rejections()] for name, result in results.items()],
        ),
        Table(
            "Contrast error against noise",
            ("", *(f"{snr_db} dB" for snr_db in SNR_SWEEP_DB)),
            [[name, *(each.compute_means()[0] for each in sweep.values())] for name, sweep in sweeps.items()],
        ),
        _tabulate_spectrum_scores(spectrum_scores),
        _tabulate_intervals(results),
        _tabulate_gland(results, test_set["gland_fraction"], test_set["gland_permittivity"]),
    ]
    samples: list[Sample] = []
    for method, result in results.items():
        labels = {"sample": names, "method": method, "rejected": result.is_rejected}
        samples += list_samples({**labels, **result.compute_errors(), **spectrum_scores[method]})
    first = results[candidates[0].spec.name]
    cases = select_best_median_worst(
        names, first.compute_errors()[metrics.MEASURES[0]], truth, first.estimate
    )
    return Report(
        [table for table in tables if table.rows], cases, (geometry.x_m, geometry.z_m), samples=samples
    )


def _tabulate_intervals(results: Mapping[str, EvaluationResult]) -> Table:
    rows: Rows = []
    for method, result in results.items():
        is_scored = metrics.compute_object_mask(result.truth[:, 0], result.geometry.medium.permittivity)
        is_scored[result.is_rejected] = False
        if result.half_width is None or not is_scored.any():
            continue
        for index, quantity in enumerate(("permittivity", "conductivity (S/m)")):
            error, half_width = (
                a[:, index][is_scored] for a in (result.estimate - result.truth, result.half_width)
            )
            coverage, constant = metrics.compute_interval_coverage(error, half_width)
            rows.append([f"{method}, {quantity}", f"{coverage:.1%}", float(half_width.mean()), constant])
    header = "", "coverage", "mean half-width", "constant half-width of equal coverage"
    return Table("The 90 % interval, inside the object", header, rows)


def _tabulate_gland(
    results: Mapping[str, EvaluationResult], fraction: np.ndarray, permittivity: np.ndarray
) -> Table:
    """Tabulate by `fraction` [phantom, z, x] of gland, and each phantom's true gland `permittivity`."""
    rows: Rows = []
    for method, result in results.items():
        accepted_fraction = fraction * ~result.is_rejected[:, None, None]
        if not (is_gland := accepted_fraction >= _GLAND_FRACTION).any():
            continue
        estimate, coverages = result.estimate[:, 0], [np.nan] * (len(GLAND_QUARTERS) - 1)
        if result.half_width is not None:
            is_covered = abs(estimate - result.truth[:, 0]) <= result.half_width[:, 0]
            keys = permittivity[np.nonzero(is_gland)[0]]
            coverages = metrics.compute_binned_means(is_covered[is_gland], keys, GLAND_QUARTERS)
        is_pure = accepted_fraction >= _PURE_GLAND_FRACTION
        indices = np.flatnonzero(is_pure.any(axis=(1, 2)))
        means = np.array([estimate[index][is_pure[index]].mean() for index in indices])
        slope = metrics.compute_slope(means, permittivity[indices])
        rows.append([method, slope, *(None if np.isnan(each) else f"{each:.1%}" for each in coverages)])
    title = (
        "Gland permittivity: the slope of estimated against true, and the interval's coverage by true value"
    )
    return Table(title, ("", "slope", *(f"{low} to {high}" for low, high in pairwise(GLAND_QUARTERS))), rows)


def _compute_spectrum_scores(result: EvaluationResult) -> dict[str, np.ndarray]:
    """Return each phantom's SSIM and PSNR on the half-disc spectrum; nothing if torchmetrics is missing."""
    try:
        import torch
        from torchmetrics.functional.image import peak_signal_noise_ratio, structural_similarity_index_measure
    except ImportError:
        return {}
    spectra = (
        metrics.compute_paper_spectrum(m[:, :1] - 1j * m[:, 1:]) for m in (result.estimate, result.truth)
    )
    pairs = list(zip(*(torch.view_as_real(torch.from_numpy(s)).unbind(-1) for s in spectra), strict=True))
    scores = [structural_similarity_index_measure(a, b, reduction="none") for a, b in pairs]
    scores += [
        peak_signal_noise_ratio(a, b, float(b.max() - b.min()), reduction="none", dim=(1, 2, 3))
        for a, b in pairs
    ]
    return {name: np.asarray(each).reshape(-1) for name, each in zip(_SPECTRUM_MEASURES, scores, strict=True)}


def _tabulate_spectrum_scores(scores: Mapping[str, Mapping[str, np.ndarray]]) -> Table:
    title = "The camera paper's scores, on the half-disc spectrum"
    if not scores[BASELINE]:
        return Table(title, ("",), [[format_missing_extra("SSIM and PSNR", "train")]])
    rows: Rows = [[name, *map(metrics.compute_finite_mean, each.values())] for name, each in scores.items()]
    return Table(title, ("", *_SPECTRUM_MEASURES.values()), rows)


def evaluate_lab_conditions(
    test_set: Shard, names: Sequence[str], geometry: Geometry, candidates: Sequence[Candidate]
) -> Report:
    """Score each of `candidates` on the "lab" study's `test_set`, with a table row for each condition."""
    fields, truth, rng = test_set[NOMINAL], test_set[f"truth {NOMINAL}"], np.random.default_rng(1)
    inputs = {
        name: (test_set[name], test_set[f"truth {name}"], condition.geometry, SNR_DB)
        for name, condition in list_lab_conditions(geometry).items()
    }
    inputs["10 dB SNR"] = fields, truth, geometry, 10
    common, separate = rng.choice([-1, 1], (2, len(fields), 1, 1)), rng.normal(size=(2, *fields.shape))
    for name, (magnitude, phase) in {"common": common, "per element": separate}.items():
        gain = (1 + _GAIN_ERROR[0] * magnitude) * np.exp(1j * _GAIN_ERROR[1] * phase)
        inputs[f"gain 3 %, 3 degrees, {name}"] = (1 + fields) * gain - 1, truth, geometry, SNR_DB
    interpolated = [
        interpolate_missing_elements(field, rng.random(geometry.shape) < _DEAD_FRACTION, geometry)
        for field in fields
    ]
    inputs["2 % dead elements"] = np.array(interpolated), truth, geometry, SNR_DB

    tables = []
    for candidate in candidates:
        results = {name: run_candidate(candidate, *arguments) for name, arguments in inputs.items()}
        means = {name: result.compute_means() for name, result in results.items()}
        rows: Rows = [
            [name, *means[name], f"{means[name][0] / means[NOMINAL][0] - 1:+.0%}", result.format_rejections()]
            for name, result in results.items()
        ]
        rows.append([BASELINE, *run_baseline(candidate.weights, truth, geometry).compute_means(), None, None])
        title = f"{candidate.spec.name} on {len(names)} phantoms at {SNR_DB} dB"
        tables.append(Table(title, ("", *_MEASURE_HEADER, "growth", "rejected"), rows))
    return Report(tables)
