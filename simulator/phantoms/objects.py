"""Seeded objects other than breasts, which keep a network from drawing a breast in every frame."""

from numpy.random import Generator

from recon.media import Medium
from simulator.phantoms.phantom import Part
from simulator.phantoms.shapes import Box, Cylinder, Sphere
from simulator.phantoms.voxels import PLASTIC, TISSUES


def _draw_medium(rng: Generator) -> Medium:
    """Return a tissue or a plastic, or in a quarter of the draws any phantom liquid."""
    if rng.random() < 0.25:
        return Medium(rng.uniform(2, 68), rng.uniform(0, 2.2))
    nominal = (*TISSUES, TISSUES[1], TISSUES[1], PLASTIC)[rng.integers(7)]
    return Medium(nominal.permittivity * rng.uniform(0.9, 1.1), nominal.conductivity * rng.uniform(0.9, 1.1))


def _draw_solid(rng: Generator, medium: Medium, centre: tuple[float, ...], radius: float) -> Part:
    choice = rng.random()
    if choice < 0.45:
        return Sphere(medium, centre, radius)
    if choice < 0.7:
        axis = int(rng.choice([0, 2, 2]))
        return Cylinder(medium, centre, 0.8 * radius, rng.uniform(0.01, 0.13 if axis else 0.08), axis)
    return Box(medium, centre, tuple(rng.uniform(0.008, max(1.6 * radius, 0.05), 3)))


def _draw_position(rng: Generator, extent_m: float) -> tuple[float, ...]:
    return tuple(rng.uniform(-extent_m, extent_m, 3) * (1, 0.4, 1))


def generate_objects(rng: Generator) -> tuple[Part, ...]:
    """Return a sphere of two or three layers, one solid, or two to four small solids."""
    choice = rng.random()
    if choice < 0.3:
        radius = rng.uniform(0.02, 0.06)
        centre = _draw_position(rng, 0.065 - radius)
        radii = radius, radius - rng.uniform(1e-3, 5e-3), radius * rng.uniform(0.2, 0.7)
        media = (_draw_medium(rng) for _ in radii) if rng.random() < 0.4 else TISSUES[:3]
        layers = tuple(Sphere(m, centre, r) for m, r in zip(media, radii, strict=True))
        return layers[: rng.choice([2, 3, 3, 3])]
    if choice < 0.65:
        radius = rng.uniform(0.005, 0.05)
        return (_draw_solid(rng, _draw_medium(rng), _draw_position(rng, min(0.065 - radius, 0.04)), radius),)
    count = rng.integers(2, 5)
    return tuple(
        _draw_solid(rng, _draw_medium(rng), _draw_position(rng, 0.035), rng.uniform(0.004, 0.02))
        for _ in range(count)
    )


def generate_conductor(rng: Generator) -> tuple[Part, ...]:
    """Return an opaque plate or solid of 12 to 30 S/m, which a network must reject."""
    medium = Medium(rng.uniform(1, 10), rng.uniform(12, 30))
    if rng.random() < 0.3:
        return (_draw_solid(rng, medium, _draw_position(rng, 0.02), rng.uniform(0.015, 0.03)),)
    return (
        Box(
            medium, _draw_position(rng, 0.02), tuple(rng.uniform((0.025, 0.004, 0.025), (0.12, 0.012, 0.12)))
        ),
    )
