"""The database of the ring's U-Net: generated slices, and the Born iterations' images of their scans."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Self

import numpy as np

from recon.media import Medium
from recon.ring.born import BornSolverConfig
from recon.ring.cross_section import PAPER_GRID, CrossSection
from recon.ring.domain_selection import PAPER_BOUNDS
from recon.ring.network import (
    INPUT_SOLVER_CONFIGS,
    compute_network_inputs,
    deserialise_configs,
    serialise_configs,
)
from recon.ring.operator import RingOperator
from recon.ring.problem import Problem
from recon.ring.scan import PAPER_RING, Scan
from recon.training.ring import DATABASE_KIND
from recon.training.shards import Manifest, Shard
from simulator.ring.breasts import generate_breast_slice, sample_tumour
from simulator.ring.scans import DEFAULT_NOISE, add_relative_noise, apply_operator
from simulator.ring.shapes import (
    SIMULATION_GRID,
    Tumour,
    add_disc,
    add_tumours,
    create_empty_slice,
    estimate_tissue_conductivity,
)

TUMOUR_DIAMETERS_M = (0.003, 0.005, 0.008)
MAX_TUMOURS = 3
_CELL_COUNT = 72
"""Solving on these cells changes the fields of a slice on SIMULATION_GRID by under 0.1 %."""


@dataclass(frozen=True)
class RingSample:
    """A slice to scan. `tumours` are already drawn on `section`, and `rng` draws the noise."""

    section: CrossSection
    rng: np.random.Generator
    tumours: Sequence[Tumour] = ()
    noise: float = DEFAULT_NOISE
    is_breast: bool = True
    has_reflections: bool = True
    """Whether each antenna's reading of itself is measured. A switch matrix measures none."""


@dataclass(frozen=True)
class RingShardGenerator:
    """Generates the shards of a ring database. Slice n depends only on `seed` and n."""

    slice_count: int
    seed: int
    configs: Sequence[BornSolverConfig] = INPUT_SOLVER_CONFIGS
    shard_size: int = 4
    kind: str = DATABASE_KIND

    def resume_manifest(self, manifest: Manifest) -> Self:
        """Return a generator with the solver settings and the shard size of an existing database."""
        shard_size = max(self.shard_size, len(_parse_shard_name(manifest.shards[0])))
        return replace(self, configs=deserialise_configs(manifest.settings), shard_size=shard_size)

    def get_settings(self) -> dict[str, Any]:
        return {"seed": self.seed, **serialise_configs(self.configs)}

    def list_shards(self) -> list[str]:
        starts = range(0, self.slice_count, self.shard_size)
        return [f"slices-{start:06}-{min(start + self.shard_size, self.slice_count):06}" for start in starts]

    def generate_shard(self, name: str) -> Shard:
        numbers = _parse_shard_name(name)
        samples = [generate_sample(np.random.default_rng([self.seed, 2, number])) for number in numbers]
        return {**compute_examples(samples, self.configs), "number": numbers}


def generate_sample(rng: np.random.Generator) -> RingSample:
    """Draw a breast or, so that the network does not see a breast everywhere, plain objects."""
    noise = DEFAULT_NOISE if rng.random() < 0.7 else float(np.exp(rng.uniform(np.log(0.002), np.log(0.06))))
    has_reflections = rng.random() < 0.75
    if rng.random() < 0.15:
        return RingSample(_generate_plain_objects(rng), rng, (), noise, False, has_reflections)
    section = generate_breast_slice(rng)
    diameters_m = [
        float(
            rng.choice(TUMOUR_DIAMETERS_M, p=[0.1, 0.2, 0.7])
            if rng.random() < 0.7
            else rng.uniform(0.008, 0.018)
        )
        for _ in range(rng.choice(MAX_TUMOURS + 1, p=[0.35, 0.3, 0.2, 0.15]))
    ]
    tumours = [sample_tumour(rng, section, diameter_m) for diameter_m in diameters_m]
    return RingSample(
        add_tumours(section, tumours, rng.uniform(50, 64)), rng, tumours, noise, True, has_reflections
    )


def simulate_sample(sample: RingSample) -> Scan:
    """Return the noisy scan of `sample` by the paper's ring."""
    clean = apply_operator(_get_cached_operator(), sample.section)
    scattered = add_relative_noise(clean, sample.noise, sample.rng)
    if not sample.has_reflections:
        scattered[:, np.eye(scattered.shape[1], dtype=bool)] = np.nan
    return Scan(PAPER_RING, scattered)


def compute_examples(
    samples: Sequence[RingSample], configs: Sequence[BornSolverConfig] = INPUT_SOLVER_CONFIGS
) -> Shard:
    """Scan `samples`, invert each scan with each of `configs`, and return the training examples."""
    problems = (Problem(simulate_sample(sample), PAPER_GRID, PAPER_BOUNDS) for sample in samples)
    return {
        "feeds": np.array([compute_network_inputs(p, configs).cpu().numpy() for p in problems], np.float16),
        "truth": np.array([[s.section.permittivity, s.section.conductivity] for s in samples], np.float16),
        "tumours": np.array([pad_tumours(s.tumours) for s in samples]),
        "is_breast": np.array([s.is_breast for s in samples]),
    }


def pad_tumours(tumours: Sequence[Tumour]) -> np.ndarray:
    """Return `tumours` as float32 [MAX_TUMOURS, 3], padded with NaN."""
    return np.array([*tumours, *[(np.nan,) * 3] * (MAX_TUMOURS - len(tumours))], np.float32)


def _parse_shard_name(name: str) -> np.ndarray:
    return np.arange(*map(int, name.split("-")[1:]))


@cache
def _get_cached_operator() -> RingOperator:
    return RingOperator(PAPER_RING, SIMULATION_GRID, cell_count=_CELL_COUNT)


def _generate_plain_objects(rng: np.random.Generator) -> CrossSection:
    """Draw up to four discs and tubes of any permittivity within bounds, lossless or as lossy as tissue."""
    section, is_lossy = create_empty_slice(), rng.random() < 0.5

    def sample_material() -> Medium:
        permittivity = rng.uniform(*PAPER_BOUNDS) if rng.random() < 0.7 else rng.uniform(2.5, 12)
        return Medium(permittivity, is_lossy * estimate_tissue_conductivity(permittivity))

    count = rng.choice(5, p=[0.02, 0.28, 0.3, 0.24, 0.16])
    for diameter_m in sorted(0.006 + 0.11 * rng.beta(1, 1.7, count), reverse=True):
        position = (0.075 - diameter_m / 2) * rng.random() * np.exp(2j * np.pi * rng.random())
        centre_m = position.real, position.imag
        section = add_disc(section, centre_m, diameter_m, sample_material())
        if diameter_m > 0.03 and rng.random() < 0.5:
            section = add_disc(section, centre_m, diameter_m * rng.uniform(0.5, 0.95), sample_material())
    return section
