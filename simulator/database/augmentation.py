"""Random variants of generated phantoms, which make a training database as varied as real objects."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from recon.media import Medium, Tissue
from simulator.phantoms.breasts import draw_random_field
from simulator.phantoms.composition import MUSCLE, compose_phantom, create_chest_wall, get_tissues
from simulator.phantoms.phantom import Part, Phantom
from simulator.phantoms.shapes import Shape, Sphere
from simulator.phantoms.variation import draw_tissues
from simulator.phantoms.voxels import PermittivityVolume, Voxels, get_tissue_name

_MEASURED_PROBABILITY = 0.5
_HETEROGENEITY_PROBABILITY = 0.6
_CHEST_WALL_PROBABILITY = 0.15
_SALINE_PROBABILITY = 0.08
_SHRINK_PROBABILITY = 0.25
_MAX_RELATIVE_DEVIATIONS = {"skin": 0.05, "fat": 0.2, "gland": 0.09}
_LEVEL_COUNT = 8


def randomise_tissues(rng: Generator, phantom: Phantom) -> Phantom:
    """Return `phantom` with random values for its skin, fat, gland and tumour, unless it has voxel values."""
    if any(isinstance(part, PermittivityVolume) for part in phantom.parts):
        return phantom
    names = get_tissues(phantom)
    tissues = {each.name: each for each in draw_tissues(rng, _MEASURED_PROBABILITY) if each.name in names}
    return replace(compose_phantom(phantom, tissues=tissues), name=phantom.name)


def randomise_phantom(rng: Generator, phantom: Phantom) -> Phantom:
    """Return a variant of a generated `phantom`, with random tissue values.

    A breast may also be smaller, vary inside each tissue, and have a saline inclusion and a chest wall.
    """
    phantom = randomise_tissues(rng, phantom)
    breast, *parts = phantom.parts
    if not isinstance(breast, Voxels):
        return replace(phantom, parts=tuple(_randomise_solid(rng, part) for part in phantom.parts))
    is_printed = bool(parts)
    if rng.random() < _SALINE_PROBABILITY:
        size_m = np.multiply(breast.volume.shape[::-1], breast.spacing_m)
        centre_m = rng.uniform((-0.2, -0.2, -0.15), 0.2) * size_m
        parts.append(Sphere(_draw_saline(rng), tuple(centre_m.tolist()), rng.uniform(3e-3, 0.014)))
    if not is_printed:
        if rng.random() < _SHRINK_PROBABILITY:
            breast = replace(breast, voxel_m=breast.spacing_m[0] * rng.uniform(0.72, 1))
        if rng.random() < _HETEROGENEITY_PROBABILITY:
            breast = _add_heterogeneity(rng, breast)
        if rng.random() < _CHEST_WALL_PROBABILITY:
            muscle = _scale_medium(MUSCLE, rng.uniform(0.85, 1.1))
            parts.append(create_chest_wall(breast, rng.uniform(0.008, 0.03), rng.uniform(0, 0.015), muscle))
    return replace(phantom, parts=(breast, *parts))


def _draw_saline(rng: Generator) -> Tissue:
    return Tissue(rng.uniform(55, 78), rng.uniform(1.2, 3), "saline")


def _randomise_solid(rng: Generator, part: Part) -> Part:
    """Return `part`, or for some dielectric solids that are no tissue, the same solid of another material."""
    if not isinstance(part, Shape) or get_tissue_name(part.medium) or part.medium.conductivity > 3:
        return part
    media = part.medium, _draw_saline(rng), draw_tissues(rng)[rng.integers(3)]
    return replace(part, medium=media[rng.choice(3, p=(0.55, 0.15, 0.3))])


def _scale_medium(medium: Medium, factor: float) -> Medium:
    return replace(
        medium, permittivity=medium.permittivity * factor, conductivity=medium.conductivity * factor
    )


def _add_heterogeneity(rng: Generator, breast: Voxels) -> Voxels:
    """Split each label into _LEVEL_COUNT labels that follow a smooth random field of water content."""
    field = draw_random_field(rng, breast.volume.shape, (rng.uniform(5, 25),) * 3)
    levels = (field * 2 + _LEVEL_COUNT / 2).clip(0, _LEVEL_COUNT - 1).astype(np.uint8)
    labels = (breast.volume * np.uint8(_LEVEL_COUNT) - levels) * (breast.volume > 0)
    standard_scores = ((np.arange(_LEVEL_COUNT) - (_LEVEL_COUNT - 1) / 2) / 2).tolist()
    media: list[Medium] = []
    for medium in breast.media:
        deviation = rng.uniform(0, _MAX_RELATIVE_DEVIATIONS.get(get_tissue_name(medium) or "", 0))
        media += [_scale_medium(medium, 1 + deviation * score) for score in standard_scores]
    return replace(breast, volume=labels, media=tuple(media))
