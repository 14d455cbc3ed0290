"""The studies of `mwcam evaluate`, which score methods on phantoms that no network was trained on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from camera_ctrl.evaluation import change, planar, tumours, volume
from camera_ctrl.evaluation.candidates import Candidate, select_candidates
from camera_ctrl.evaluation.report import Report
from camera_ctrl.evaluation.ring import evaluate_ring, is_ring_source
from camera_ctrl.training.database import list_phantom_files
from recon.errors import InputError
from recon.geometry import Geometry
from recon.media import get_material
from recon.methods.registry import list_methods
from recon.methods.spec import Modality, reject_options
from recon.planar.method_selection import find_range_violation, get_valid_range
from recon.progress import Progress
from recon.training.planar_dataset import KIND
from recon.training.shards import MANIFEST, Shard, read_manifest
from simulator.database.test_sets import NOMINAL, TISSUE_CHOICES, VARIED, TestSetGenerator, load_test_set
from simulator.fields import DEFAULT, FINE


@dataclass(frozen=True)
class Study:
    """One kind of evaluation.

    Attributes:
        modality: That of the methods that it scores.
        phantom_count: The default size of its test set.
        scorer: Takes the test set, its phantoms' names, the geometry and the methods.
        outputs: A method must produce one of these.
        compares_networks: Whether it scores every bundled network by default, or only the preferred one.
        adds_tumours: Whether it needs generated breasts, in which to place a tumour.
    """

    modality: Modality
    phantom_count: int
    scorer: Callable[[Shard, Sequence[str], Geometry, Sequence[Candidate]], Report]
    outputs: tuple[str, ...] = ("permittivity",)
    compares_networks: bool = False
    adds_tumours: bool = False


STUDIES = {
    "image": Study("planar", 100, planar.evaluate_images, compares_networks=True),
    "lab": Study("planar", 100, planar.evaluate_lab_conditions),
    "volume": Study("volume", 15, volume.evaluate_volumes, compares_networks=True),
    "tumours": Study(
        "volume", 30, tumours.evaluate_tumour_detection, outputs=("tumour", "detections"), adds_tumours=True
    ),
    "change": Study("volume", 20, change.evaluate_change_detection, adds_tumours=True),
}
GENERATED = {
    "breasts": ("cavity", "anatomy"),
    **{kind: (kind,) for kind in ("cavity", "anatomy", "printed", "objects")},
}


def evaluate(
    source: str | Path,
    *,
    study: str | None = None,
    method: str | None = None,
    weights: str | Path | None = None,
    count: int | None = None,
    seed: int | None = None,
    tissues: str | None = None,
    liquid: str | None = None,
    quick: bool = False,
    progress: Progress | None = None,
) -> Report:
    """Simulate a test set in the geometry of the weights, and score methods on the same fields and noise.

    Args:
        source: A key of `GENERATED`, a phantom, or a directory of phantoms. A database stands for "breasts".
            Ring slices and ring databases go to `evaluate_ring`.
        study: A key of `STUDIES`; "image" by default.
        method: A network to score alone, or another method or a user's function to score beside the networks.
        weights: A weights file to score instead of the bundled ones.
        count: The number of phantoms.
        seed: That of the first generated phantom, 0 by default. The others follow it.
        tissues: "varied" draws each tissue's values from the ranges of real tissue, and "nominal" keeps the
            phantom's own. The default is "varied" for a key of `GENERATED`, and otherwise "nominal".
        liquid: The coupling medium, such as "triton-40", instead of that of the weights. Where no network is
            valid, only the "tumours" study runs.
        quick: Simulate on the default grid instead of the fine one. This is a fair test only of weights
            that were trained on a coarser grid.
        progress: Called with the number of phantoms simulated, and their total.

    Raises:
        InputError: An argument is invalid, or the method does not suit the study.
    """
    if method in [spec.name for spec in list_methods("ring")] or is_ring_source(Path(source)):
        reject_options(
            {"study": study, "seed": seed, "tissues": tissues, "liquid": liquid, "quick": quick},
            "ring slices",
        )
        return evaluate_ring(source, method=method, weights=weights, count=count, progress=progress)
    study = study or "image"
    if study not in STUDIES:
        raise InputError(f"there is no study {study!r}: choose from {', '.join(STUDIES)}")
    if tissues not in (None, *TISSUE_CHOICES):
        raise InputError(f"tissues must be {' or '.join(TISSUE_CHOICES)}, got {tissues!r}")
    config = STUDIES[study]
    candidates = select_candidates(config.modality, method, weights)
    suitable = [each for each in candidates if set(each.spec.outputs) & set(config.outputs)]
    if not suitable or (method and suitable[0] is not candidates[0]):
        names = [s.name for s in list_methods(config.modality) if set(s.outputs) & set(config.outputs)]
        raise InputError(f"the {study} study scores {' or '.join(names)}, not {candidates[0].spec.name}")
    if not config.compares_networks:
        suitable = suitable[:1] if suitable[0].spec.network else candidates[:2]
    sources, is_generated = _list_sources(
        str(source), study, config.phantom_count if count is None else count, seed
    )
    geometry = get_valid_range(suitable[0].weights).nominal
    if liquid:
        geometry = replace(geometry, medium=get_material(liquid).evaluate(geometry.frequency_hz))
        if violation := find_range_violation(suitable[0].weights, geometry):
            if suitable[0].spec.network or study != "tumours":
                raise InputError(f"in {liquid}, {violation}: pass weights for that liquid")
            suitable = suitable[:1]
    tissues = tissues or (VARIED if is_generated else NOMINAL)
    resolution = DEFAULT if quick else FINE
    generator = TestSetGenerator(study, tuple(sources), geometry, resolution, tissues, seed or 0)
    report = config.scorer(
        load_test_set(generator, progress), [Path(s).stem for s in sources], geometry, suitable
    )
    first, *others = report.tables
    return replace(report, tables=[replace(first, title=f"{first.title}; {tissues} tissue values"), *others])


def _list_sources(source: str, study: str, count: int, seed: int | None) -> tuple[list[str], bool]:
    """Return the names or files of the phantoms, and whether they are generated."""
    if count < 1:
        raise InputError(f"count must be at least 1, got {count}")
    if (first := seed or 0) < 0:
        raise InputError(f"seed must not be negative, got {seed}")
    if (Path(source) / MANIFEST).exists():
        read_manifest(Path(source), KIND)
        source = "breasts"
    kinds = GENERATED.get(source.lower())
    if STUDIES[study].adds_tumours and kinds in (None, ("objects",)):
        raise InputError(
            f"the {study} study adds its own tumours, so the source must be cavity, anatomy, printed or "
            f"breasts, got {source!r}"
        )
    if kinds:
        return [f"{kinds[index % len(kinds)]}-{index}" for index in range(first, first + count)], True
    reject_options({"seed": seed}, "phantoms that are not generated")
    files = list_phantom_files(source)
    count = min(count, len(files))
    return [files[index * len(files) // count] for index in range(count)], False
