"""Seeded breasts, as label volumes of 1 mm in which z ascends from the nipple. Lengths are in mm.

Named phantoms such as "cavity-3" depend on the order in which this module draws random numbers.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.random import Generator

from recon.geometry import make_centred_axis
from simulator.phantoms.phantom import Part
from simulator.phantoms.shapes import Cylinder
from simulator.phantoms.voxels import FAT, GLAND, PLASTIC, SKIN, TISSUES, TUMOUR, WATER, Voxels

type BreastKind = Literal["cavity", "anatomy", "printed"]
TUMOUR_CASES = ((), (FAT,), (GLAND,), (FAT, GLAND))
_WALL = TUMOUR + 1
_TISSUE_TOLERANCE = 0.05


@dataclass(frozen=True)
class _Body:
    """Arrays over [z, y, x]. `u` and `v` are +/- 1 on the rim; `t` is 0 at the chest and 1 at the tip."""

    u: np.ndarray
    v: np.ndarray
    t: np.ndarray
    depth: np.ndarray


def draw_random_field(rng: Generator, shape: tuple[int, ...], lengths: tuple[float, ...]) -> np.ndarray:
    """Return a float32 Gaussian field of `shape` and unit variance, correlated over `lengths` samples."""
    kernels = []
    for side, length in zip(shape, lengths, strict=True):
        knots = make_centred_axis(int(side / length) + 5, length) + rng.uniform(0, length)
        kernel = np.exp(-(((make_centred_axis(side, 1)[:, None] - knots) / length) ** 2))
        kernel[kernel < 1e-6] = 0  # subnormal floats are slow
        kernels.append((kernel / np.linalg.norm(kernel, axis=1, keepdims=True)).astype(np.float32))
    z, y, x = kernels
    knot_values = rng.standard_normal([kernel.shape[1] for kernel in kernels], np.float32)
    return y @ np.tensordot(z, knot_values, 1) @ x.T


def _estimate_depth(level_set: np.ndarray) -> np.ndarray:
    """Return the approximate distance inside the surface `level_set` = 0; `level_set` is negative inside."""
    # Twice the norm of np.gradient, computed in place, since this dominates the time to generate a breast.
    squared_norm, slope = np.zeros_like(level_set), np.empty_like(level_set)
    for axis in range(3):
        values, differences = level_set.swapaxes(0, axis), slope.swapaxes(0, axis)
        np.subtract(values[2:], values[:-2], out=differences[1:-1])
        differences[0], differences[-1] = 2 * (values[1] - values[0]), 2 * (values[-1] - values[-2])
        squared_norm += np.square(slope, out=slope)
    squared_norm += np.float32(4e-12)
    return np.divide(level_set, np.sqrt(squared_norm, out=squared_norm), out=slope) * -2


def _draw_body(rng: Generator, irregularity: float) -> _Body:
    """Return an oval dome that sags to one side and ends at the chest."""
    major = 70 - (30 if irregularity else 20) * rng.random() ** (1 + irregularity)
    minor = major * rng.uniform(0.85 - 0.38 * irregularity, 1)
    height = rng.uniform(40, 100) if irregularity else major * rng.uniform(0.9, 1.45)
    sag = rng.normal(size=2) * (0.04 + 0.16 * irregularity) * np.array([minor, major])
    shape = (int(height) + 4, 2 * int(1.1 * major) + 4, 2 * int(1.15 * minor) + 4)
    t = (np.arange(shape[0], 0, -1, dtype=np.float32)[:, None, None] - 0.5) / height
    v = (make_centred_axis(shape[1], 1).astype(np.float32)[:, None] - float(sag[1]) * t**1.5) / major
    u = (make_centred_axis(shape[2], 1).astype(np.float32) - float(sag[0]) * t**1.5) / minor
    squareness = 2 + 0.8 * irregularity * rng.random()
    fullness, bluntness = rng.uniform(1.7, 2.8), rng.uniform(1.8, 3)
    wedge, skew = (rng.normal(size=2) * (0.02 + 0.08 * irregularity)).tolist()
    superellipse = abs(u * (1 + wedge * v) + skew * v * v) ** squareness + abs(v) ** squareness
    cut = rng.uniform(0, 0.1 + 0.5 * irregularity)
    profile = ((cut + (1 - cut) * t) ** bluntness - cut**bluntness) / (1 - cut**bluntness)
    roughness = (0.015 + 0.04 * irregularity * rng.random()) * draw_random_field(rng, shape, (22, 22, 22))
    return _Body(u, v, t, _estimate_depth(superellipse ** (fullness / squareness) + profile - 1 + roughness))


def _draw_cavity(rng: Generator, body: _Body) -> np.ndarray:
    """Return a level set that is negative inside one smooth, irregular gland."""
    u, v, t = rng.normal((0, 0, 0.3), (0.1, 0.1, 0.12)).tolist()
    size = rng.uniform(0.22, 0.68)
    a, b, c = (size * rng.uniform(0.8, 1.2, 3)).tolist()
    roughness = rng.uniform(0.03, 0.2) * draw_random_field(rng, body.depth.shape, (12, 12, 12))
    return ((body.u - u) / a) ** 2 + ((body.v - v) / b) ** 2 + ((body.t - t) / c) ** 2 - 1 + roughness


def _draw_strands(rng: Generator, body: _Body, interior: np.ndarray) -> np.ndarray:
    """Return a mask of sparse to dense patches and sheets that converge on the axis and the nipple."""
    elongation = rng.uniform(1, 3)
    strand_length, sheet_length, patch_length = rng.uniform((1.3, 4, 6), (3, 9, 14)).tolist()
    u, v = rng.normal(0, 0.15, 2).tolist()
    extent = 1.1 - 0.5 * body.t
    axis_distance = np.minimum(((body.u - u) / extent) ** 2 + ((body.v - v) / extent) ** 2, 0.9)

    def draw_texture(length: float) -> np.ndarray:
        return draw_random_field(rng, interior.shape, (length * elongation, length, length))

    score = rng.uniform(0.3, 1) * draw_texture(strand_length)
    score -= rng.uniform(0, 2.5) * np.minimum(abs(draw_texture(sheet_length)), 0.7)
    score += rng.uniform(0.1, 0.8) * draw_texture(patch_length)
    score += rng.uniform(-0.5, 1.5) * body.t - rng.uniform(0, 4.5) * axis_distance
    score -= rng.uniform(0, 2) * np.clip(1 - body.depth / rng.uniform(6, 16), 0, 1)
    density = float(np.clip(rng.lognormal(np.log(0.2), 0.65), 0.02, 0.8))
    return interior & (score > np.quantile(score[::2, ::2, ::2][interior[::2, ::2, ::2]], 1 - density))


def _add_tumour(rng: Generator, labels: np.ndarray, depth: np.ndarray, host: int, diameter: float) -> None:
    """Write an irregular ball into `labels`, at the candidate position that overlaps `host` most."""
    extent = int(0.7 * diameter) + 1
    z, y, x = np.ogrid[(slice(-extent, extent + 1),) * 3]
    radius = diameter / 2 * (1 + 0.08 * draw_random_field(rng, (2 * extent + 1,) * 3, (5, 5, 5)))
    ball = np.sqrt(x * x + y * y + z * z) < radius
    centres = rng.integers(extent, np.array(labels.shape) - extent, (2000, 3))
    centres = centres[(labels[tuple(centres.T)] == host) & (depth[tuple(centres.T)] > diameter / 2 + 4)][:8]
    boxes = [labels[tuple(slice(n - extent, n + extent + 1) for n in centre)] for centre in centres]
    if boxes:
        box = max(boxes, key=lambda box: np.count_nonzero(box[ball] == host))
        box[ball & (box != WATER) & (box != SKIN)] = TUMOUR


def _crop_labels(labels: np.ndarray) -> np.ndarray:
    occupied = [np.flatnonzero(labels.any(axis=axes)) for axes in ((1, 2), (0, 2), (0, 1))]
    return np.ascontiguousarray(labels[tuple(slice(indices[0], indices[-1] + 1) for indices in occupied)])


def generate_breast(
    rng: Generator, kind: BreastKind, tumours: list[tuple[int, float]] | None = None
) -> tuple[Part, ...]:
    """Return a breast whose box is centred on the origin, with each tissue within 5 % of its nominal values.

    Args:
        rng: The source of randomness. The same seed gives the same breast whatever the tumours.
        kind: "cavity" has the smooth skin, fat and gland of the camera paper's phantoms; "printed" adds
            plastic walls and a support rod; "anatomy" is irregular, with strands of gland.
        tumours: (host label, diameter in mm) for each tumour. By default one of the paper's four cases, with
            diameters of 5 to 20 mm. A tumour that fits nowhere is omitted.
    """
    factors = rng.uniform(1 - _TISSUE_TOLERANCE, 1 + _TISSUE_TOLERANCE, (len(TISSUES), 2)).tolist()
    media = [
        replace(tissue, permittivity=tissue.permittivity * a, conductivity=tissue.conductivity * b)
        for tissue, (a, b) in zip(TISSUES, factors, strict=True)
    ]
    body = _draw_body(rng, irregularity=rng.uniform(0.3, 1) if kind == "anatomy" else 0.0)
    labels = (body.depth > 0) * np.uint8(SKIN)
    wall_thickness = rng.uniform(1, 2)
    if kind == "anatomy":
        skin_map = rng.uniform(1.2, 5) * (1 + 0.12 * draw_random_field(rng, labels.shape, (10, 10, 10)))
        interior = body.depth > skin_map
        labels[interior] = FAT
        labels[_draw_strands(rng, body, interior)] = GLAND
    else:
        skin_thickness = wall_thickness if kind == "printed" else rng.uniform(1.5, 3)
        labels[body.depth > skin_thickness] = FAT
        gland_depth = np.minimum(
            _estimate_depth(_draw_cavity(rng, body)), body.depth - skin_thickness - rng.uniform(3, 8)
        )
        if kind == "printed":
            labels[(labels == SKIN) | (gland_depth > -wall_thickness)] = _WALL
        labels[gland_depth > 0] = GLAND
    rod_radius_m, rod_top_m = rng.uniform((2e-3, 0.07), (6e-3, 0.09)).tolist()
    default_tumours = [(host, rng.uniform(5, 20)) for host in TUMOUR_CASES[rng.integers(len(TUMOUR_CASES))]]
    for host, diameter in default_tumours if tumours is None else tumours:
        _add_tumour(rng, labels, body.depth, host, diameter)
    voxels = Voxels(_crop_labels(labels), 1e-3, (*media, PLASTIC))
    if kind != "printed":
        return (voxels,)
    chest_m = len(voxels.volume) / 2e3
    return voxels, Cylinder(PLASTIC, (0, 0, (chest_m + rod_top_m) / 2), rod_radius_m, rod_top_m - chest_m)
