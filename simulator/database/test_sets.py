"""Test sets: fields of phantoms that no network has seen, on a finer grid than its training data."""

import math
from collections import defaultdict
from dataclasses import asdict, dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from recon.geometry import Geometry
from recon.media import water
from recon.networks.valid_range import (
    DISTANCE_FACTORS,
    PITCH_FACTORS,
    VIEW_COUNT,
    WATER_C,
    ValidRange,
    make_volume_axes,
)
from recon.progress import Progress
from recon.training.shards import Shard, join_shards
from recon.waves.radiation import Beam
from simulator.cache import compute_solver_digest, get_cache_directory
from simulator.database.builder import build_database
from simulator.fields import FINE, Resolution, View, compute_scattered_fields
from simulator.phantoms.breasts import generate_breast
from simulator.phantoms.composition import compose_phantom, get_tissues
from simulator.phantoms.ground_truth import sample_volume, section
from simulator.phantoms.phantom import Phantom
from simulator.phantoms.registry import load_phantom
from simulator.phantoms.serialisation import compute_digest
from simulator.phantoms.variation import draw_tissues
from simulator.phantoms.voxels import FAT, TUMOUR, Voxels

NOMINAL, VARIED = TISSUE_CHOICES = "nominal", "varied"
ANGLES_DEG = np.arange(VIEW_COUNT) * 360 / VIEW_COUNT
MAX_TRANSLATION_M = 2e-3
MAX_ROTATION_DEG = 2.0  # which moves the skin by about as much
_HEALTHY_PERIOD = 3  # every third breast of the "tumours" study has no tumour
_TAPERED = Beam(waist_m=0.15)
_TILTED = replace(_TAPERED, tilt_deg=2)


@dataclass(frozen=True)
class Condition:
    """A variant of the measurement.

    Attributes:
        retina: The true geometry.
        beam: The incident wave.
        offset_m: The distance of the phantom from the origin, in a random direction.
        declared: The geometry that the reconstruction is given, if it differs from `retina`.
    """

    retina: Geometry
    beam: Beam = field(default_factory=Beam)
    offset_m: float = 0.0
    declared: Geometry | None = None

    @property
    def geometry(self) -> Geometry:
        return self.declared or self.retina


def list_lab_conditions(nominal: Geometry) -> dict[str, Condition]:
    """Return, by name, the deviations from `nominal` that change the simulated field."""
    rows, columns = nominal.shape
    shift_m = nominal.distance_m * math.tan(math.radians(_TILTED.tilt_deg))
    along_beam = replace(nominal, centre_m=(nominal.centre_m[0] - shift_m, nominal.centre_m[1]))
    sparse = replace(nominal, pitch_m=2 * nominal.pitch_m, shape=(rows // 2, columns // 2))
    distances = (factor * nominal.distance_m for factor in DISTANCE_FACTORS)
    return {
        NOMINAL: Condition(nominal),
        **{
            f"water at {c:g} C": Condition(replace(nominal, medium=water(c, nominal.frequency_hz)))
            for c in WATER_C
        },
        "object 1 cm off": Condition(nominal, offset_m=0.01),
        "tapered beam": Condition(nominal, _TAPERED),
        "tapered, tilted 2 degrees": Condition(nominal, _TILTED),
        "the same, tilt known": Condition(nominal, _TILTED, declared=along_beam),
        "stride 2": Condition(nominal.apply_stride(2)),
        f"{rows // 2} x {columns // 2} retina": Condition(sparse),
        **{f"distance {100 * d:g} cm": Condition(replace(nominal, distance_m=d)) for d in distances},
        **{
            f"pitch {f - 1:+.0%}": Condition(replace(nominal, pitch_m=f * nominal.pitch_m))
            for f in PITCH_FACTORS
        },
    }


def generate_tumour_pair(name: str, diameter_mm: float) -> tuple[Phantom, Phantom]:
    """Return a breast without and with a tumour in its fat. A breast with too little fat is drawn again.

    Args:
        name: The kind of breast and a seed, such as "cavity-3".
        diameter_mm: The diameter of the tumour.
    """
    kind: Any
    kind, seed = name.split("-")
    for attempt in count():
        before, after = (
            generate_breast(np.random.default_rng([int(seed), attempt, *kind.encode()]), kind, tumours)
            for tumours in ([], [(FAT, diameter_mm)])
        )
        if isinstance(after[0], Voxels) and (after[0].volume == TUMOUR).any():
            break
    return Phantom(name, before), Phantom(name, after)


def vary_tissues(phantom: Phantom, seed: int) -> Phantom:
    """Return `phantom` with each tissue's values drawn uniformly from the ranges of real tissue."""
    tissues = draw_tissues(np.random.default_rng([seed, *VARIED.encode()]))
    present = get_tissues(phantom)
    return compose_phantom(phantom, tissues={each.name: each for each in tissues if each.name in present})


@dataclass(frozen=True)
class TestSetGenerator:
    """The shards of one study, one for each phantom.

    Attributes:
        study: "image" and "lab" have single views; "volume", "tumours" and "change" have rotation scans.
        sources: The names or files of the phantoms. "tumours" and "change" take only generated breasts.
        geometry: The nominal geometry.
        resolution: The solver's grid and tolerance.
        tissues: "nominal" keeps each phantom's own values, and "varied" replaces them by `vary_tissues`.
        seed: Of the first phantom's tissue values. The others follow it.
    """

    __test__ = False  # for pytest, which collects by name

    study: str
    sources: tuple[str, ...]
    geometry: Geometry
    resolution: Resolution = FINE
    tissues: str = NOMINAL
    seed: int = 0
    kind: str = "trial"

    def get_settings(self) -> dict[str, Any]:
        return {
            "study": self.study,
            "tissues": self.tissues,
            "seed": self.seed,
            "grid": asdict(self.resolution),
            "geometry": self.geometry.to_dict(),
            "code": compute_solver_digest(),
        }

    def list_shards(self) -> list[str]:
        """Name each shard by index and phantom, so that a larger study reuses those of a smaller one."""
        phantoms = (
            compute_digest(load_phantom(name)) if Path(name).is_file() else name for name in self.sources
        )
        return [f"{index:05d}-{joblib.hash(phantom)}" for index, phantom in enumerate(phantoms)]

    def generate_shard(self, name: str) -> Shard:
        index = int(name.split("-")[0])
        source, rng = self.sources[index], np.random.default_rng(index)
        if self.study in ("tumours", "change"):
            phantoms = [*generate_tumour_pair(source, 10 if self.study == "change" else rng.uniform(10, 20))]
            if self.study == "tumours" and (index + 1) % _HEALTHY_PERIOD == 0:
                phantoms.pop()
        else:
            phantoms = [load_phantom(source)]
        if self.tissues == VARIED:
            phantoms = [vary_tissues(phantom, self.seed + index) for phantom in phantoms]
        if self.study in ("image", "lab"):
            arrays = self._simulate_views(phantoms[0], _draw_direction(rng))
        else:
            arrays = {"scattered": self._simulate_scan(phantoms[-1])} | self._sample_truth(phantoms[-1])
        arrays |= self._describe_gland(phantoms[0])
        if self.study == "change":
            arrays |= self._simulate_controls(phantoms[0], rng)
        return {key: array[None] for key, array in arrays.items()}

    def _simulate_views(self, phantom: Phantom, direction: np.ndarray) -> Shard:
        conditions = (
            list_lab_conditions(self.geometry) if self.study == "lab" else {NOMINAL: Condition(self.geometry)}
        )
        solves = defaultdict(list)
        for name, condition in conditions.items():
            solves[condition.retina.medium, condition.beam, condition.offset_m].append(name)
        arrays: Shard = {}
        for (_, beam, offset_m), names in solves.items():
            positioned = phantom.moved((direction * offset_m).tolist())
            fields = compute_scattered_fields(
                [View(positioned, 0, beam)], [conditions[name].retina for name in names], self.resolution
            )
            for name, (scattered,) in zip(names, fields, strict=True):
                truth = np.stack(section(positioned, conditions[name].geometry))
                arrays |= {name: scattered, f"truth {name}": truth}
        return arrays

    def _describe_gland(self, phantom: Phantom) -> Shard:
        geometry, gland = self.geometry, get_tissues(phantom).get("gland")
        *_, fraction = sample_volume(
            phantom, geometry, (geometry.x_m, np.zeros(1), geometry.z_m), tissues=["gland"]
        )
        permittivity = gland.evaluate(geometry.frequency_hz).permittivity if gland else np.nan
        return {"gland_fraction": fraction[:, 0], "gland_permittivity": np.array(permittivity, float)}

    def _simulate_scan(self, phantom: Phantom, rotation_deg: float = 0.0) -> np.ndarray:
        views = [View(phantom, angle + rotation_deg) for angle in ANGLES_DEG]
        return compute_scattered_fields(views, [self.geometry], self.resolution)[0]

    def _sample_truth(self, phantom: Phantom) -> Shard:
        grid = ValidRange.from_geometry(self.geometry).grid
        return {
            "volume": np.stack(sample_volume(phantom, grid, make_volume_axes(grid))),
            "sections": np.array([section(phantom, self.geometry, angle) for angle in (0, 90)]),
        }

    def _simulate_controls(self, phantom: Phantom, rng: np.random.Generator) -> Shard:
        """Scan the healthy breast, and again after a translation and a rotation about z."""
        translation_m = _draw_direction(rng) * rng.uniform(0.25, 1) * MAX_TRANSLATION_M
        rotation_deg = rng.uniform(-1, 1) * MAX_ROTATION_DEG
        return {
            "before": self._simulate_scan(phantom),
            "moved": self._simulate_scan(phantom.moved(translation_m.tolist()), rotation_deg),
        }


def _draw_direction(rng: np.random.Generator) -> np.ndarray:
    vector = rng.normal(size=3)
    return vector / np.linalg.norm(vector)


def load_test_set(generator: TestSetGenerator, progress: Progress | None = None) -> Shard:
    """Return the study's arrays, a row for each source. They are cached, so a stopped study resumes."""
    name = f"{generator.study}-{joblib.hash(repr(generator.get_settings()))}"
    directory = get_cache_directory() / "test-sets" / name
    build_database(directory, generator, progress=progress)
    return join_shards(directory, generator.list_shards())
