"""The camera's training database: single views of many phantoms, and rotation scans of others.

`recon.training.planar_dataset` describes the arrays of a shard.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator

from recon.errors import InputError
from recon.geometry import Geometry
from recon.media import Medium
from recon.networks.valid_range import (
    DISTANCE_FACTORS,
    PITCH_FACTORS,
    VIEW_COUNT,
    ValidRange,
    make_volume_axes,
)
from recon.training.planar_dataset import KIND, WRONG_MEDIUM_KIND
from recon.training.shards import Shard
from recon.waves.radiation import Beam
from simulator.database.augmentation import randomise_phantom, randomise_tissues
from simulator.fields import COARSE, DEFAULT, View, compute_scattered_fields
from simulator.phantoms.ground_truth import sample_volume
from simulator.phantoms.phantom import Phantom
from simulator.phantoms.registry import GENERATORS
from simulator.phantoms.serialisation import compute_digest
from simulator.phantoms.voxels import get_tissue_name

# The keys are the stored prefixes of the names of shards: single views, and rotation scans.
_SHARD_SIZES = {"view": 32, "turn": 2}
_KIND_PROBABILITIES = {
    "view": {"anatomy": 0.44, "cavity": 0.33, "printed": 0.05, "objects": 0.17, "conductor": 0.01},
    "turn": {"anatomy": 0.44, "cavity": 0.42, "printed": 0.05, "objects": 0.09},
}
_CUSTOM_KIND = "own"
# These are coprime, so that the validation set has wrong media too.
_VALIDATION_PERIOD = 25
_WRONG_MEDIUM_PERIOD = 24
_CLEARANCE_M = 4e-3
_MAX_ATTEMPTS = 100


def _subtract_medium(maps: list[np.ndarray], medium: Medium) -> np.ndarray:
    """Stack `maps` as float16, with the medium's values subtracted from the first two."""
    return np.stack(
        [maps[0] - medium.permittivity, maps[1] - medium.conductivity, *maps[2:]], dtype=np.float16
    )


def _sample_section(view: View, grid: Geometry) -> np.ndarray:
    """Return the two contrasts at y = 0, and the gland's permittivity in the pixels that are mostly gland."""
    axes = grid.x_m, np.zeros(1), grid.z_m
    *values, gland_fraction = sample_volume(view.phantom, grid, axes, view.angle_deg, tissues=("gland",))
    glands = [medium.permittivity for medium in view.phantom.media if get_tissue_name(medium) == "gland"]
    gland = (gland_fraction >= 0.5) * np.mean(glands or 0)
    return _subtract_medium([*values, gland], grid.medium)[:, :, 0]


@dataclass(frozen=True)
class PlanarShardGenerator:
    """`view_count` phantoms with one view each, and `scan_count` with VIEW_COUNT views.

    `custom_phantoms`, rotated and moved at random, replace half of the generated training phantoms.
    """

    valid_range: ValidRange
    view_count: int
    scan_count: int = 0
    seed: int = 0
    custom_phantoms: tuple[Phantom, ...] = ()
    coarse: bool = False
    kind: str = KIND

    def get_settings(self) -> dict[str, Any]:
        return {
            "coverage": self.valid_range.to_dict(),
            "seed": self.seed,
            "grid": "coarse" if self.coarse else "default",
            "phantoms": [compute_digest(phantom) for phantom in self.custom_phantoms],
        }

    def list_shards(self) -> list[str]:
        """Return names of the form "group-first-count", interleaved so that a partial database has both."""
        totals = self.view_count, self.scan_count
        positions = {
            f"{group}-{first:07d}-{min(size, total - first)}": first / total
            for (group, size), total in zip(_SHARD_SIZES.items(), totals, strict=True)
            for first in range(0, total, size)
        }
        return sorted(positions, key=positions.__getitem__)

    def generate_shard(self, name: str) -> Shard:
        group, first, count = name.split("-")
        indices, is_scan = np.arange(int(first), int(first) + int(count)), group == "turn"
        rng = np.random.default_rng([self.seed, is_scan, int(first), 1 << 16])
        geometry = self._draw_geometry(rng)
        is_validation = indices % _VALIDATION_PERIOD == 1
        scans = [
            self._draw_views(group, index, flag, geometry)
            for index, flag in zip(indices.tolist(), is_validation.tolist(), strict=True)
        ]
        views = [view for scan in scans for view in scan]
        kinds = np.array([view.phantom.name for view in views], "U16")
        if not is_scan:
            kinds[(indices + 1) % _WRONG_MEDIUM_PERIOD == 0] = WRONG_MEDIUM_KIND
        grid = replace(self.valid_range.grid, medium=geometry.medium)
        sections = np.stack([_sample_section(view, grid) for view in views])
        setup = geometry.pitch_m, geometry.distance_m, grid.medium.permittivity, grid.medium.conductivity
        shard = {
            "scattered": self._solve_views(rng, views, kinds == WRONG_MEDIUM_KIND, geometry),
            "contrast": sections[:, :2],
            "gland": sections[:, 2],
            "depth_m": np.mean([v.phantom.compute_bounds(v.angle_deg) for v in views], 1, np.float32)[:, 1],
            "setup": np.tile(np.array(setup, np.float32), (len(views), 1)),
            "kind": kinds,
            "held_out": np.repeat(is_validation, len(scans[0])),
            "of_turn": np.full(len(views), is_scan),
        }
        if is_scan:
            volumes = (sample_volume(v.phantom, grid, make_volume_axes(grid), v.angle_deg) for v, *_ in scans)
            shard["volume"] = np.stack([_subtract_medium(maps, grid.medium) for maps in volumes])
        return shard

    def _solve_views(
        self, rng: Generator, views: list[View], is_wrong_medium: np.ndarray, geometry: Geometry
    ) -> np.ndarray:
        """Return Es/Ei [view, z, x], for the views of `is_wrong_medium` in another liquid than declared."""
        scattered = np.empty((len(views), *geometry.shape), np.complex64)
        wrong_geometry = replace(geometry, medium=self._draw_wrong_medium(rng))
        for mask, actual in ((~is_wrong_medium, geometry), (is_wrong_medium, wrong_geometry)):
            if selected := [views[index] for index in np.flatnonzero(mask)]:
                (scattered[mask],) = compute_scattered_fields(
                    selected, [actual], COARSE if self.coarse else DEFAULT
                )
        return scattered

    def _draw_wrong_medium(self, rng: Generator) -> Medium:
        """Return a liquid whose permittivity is at least 20 % outside the valid range."""
        low, high = self.valid_range.permittivity
        candidates = np.arange(3.0, 81)
        permittivity = rng.choice(candidates[(candidates < 0.8 * low) | (candidates > 1.25 * high)])
        nominal = self.valid_range.nominal
        loss = rng.uniform(0.05, 0.25) * math.sqrt(permittivity) * nominal.frequency_hz / 2.45e9
        return Medium(float(permittivity), loss)

    def _draw_geometry(self, rng: Generator) -> Geometry:
        """Return a geometry in which each parameter is nominal, or else anywhere in the valid range."""
        limits, geometry = self.valid_range, self.valid_range.nominal
        if rng.random() < 0.65:
            medium = Medium(rng.uniform(*limits.permittivity), rng.uniform(*limits.conductivity))
            geometry = replace(geometry, medium=medium)
        if rng.random() < 0.4:
            factor = float(np.clip(rng.uniform(0.7, 1.6), *DISTANCE_FACTORS))
            geometry = replace(geometry, distance_m=geometry.distance_m * factor)
        x_m, z_m = geometry.centre_m
        factor = rng.uniform(*PITCH_FACTORS) if rng.random() < 0.3 else 1
        return replace(geometry, pitch_m=geometry.pitch_m * factor, centre_m=(x_m * factor, z_m * factor))

    def _draw_phantom(self, rng: Generator, kind: str) -> Phantom:
        if kind != _CUSTOM_KIND:
            return randomise_phantom(rng, Phantom(kind, GENERATORS[kind](rng)))
        phantom = Phantom(kind, self.custom_phantoms[rng.integers(len(self.custom_phantoms))].parts)
        return randomise_tissues(rng, phantom) if rng.random() < 0.5 else phantom

    def _draw_views(self, group: str, index: int, is_validation: bool, geometry: Geometry) -> list[View]:
        # No named phantom, and so no test set, has a seed of this form.
        is_scan, probabilities = group == "turn", _KIND_PROBABILITIES[group]
        rng = np.random.default_rng([self.seed, is_scan, index, 1 << 17])
        kind = str(rng.choice(list(probabilities), p=list(probabilities.values())))
        if self.custom_phantoms and not is_validation and rng.random() < 0.5:
            kind = _CUSTOM_KIND
        for attempt in range(_MAX_ATTEMPTS):
            if attempt == _MAX_ATTEMPTS // 2 and kind != _CUSTOM_KIND:
                kind = "objects"  # no breast fits in front of this retina
            if attempt % 5 == 0:
                centred = self._draw_phantom(rng, kind)
            deviation_m = rng.choice([0.002, 0.007, 0.007 if is_scan else 0.016], p=[0.35, 0.5, 0.15])
            offset_m = rng.normal(size=3).clip(-2.2, 2.2) * deviation_m * (0.5 if kind == "printed" else 1)
            phantom = centred.moved(offset_m.tolist())
            beam = Beam(waist_m=rng.uniform(0.11, 0.3) if rng.random() < 0.15 else math.inf)
            angles_deg = rng.uniform(0, 360) + np.arange(VIEW_COUNT if is_scan else 1) * 360 / VIEW_COUNT
            max_y_m = geometry.distance_m - _CLEARANCE_M
            if all(phantom.compute_bounds(angle)[1][1] < max_y_m for angle in angles_deg):
                return [View(phantom, angle, beam) for angle in angles_deg.tolist()]
        raise InputError(f"the phantoms are too large for a retina at {geometry.distance_m * 1e3:.0f} mm")
