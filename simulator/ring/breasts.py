"""Random coronal slices of a breast near 1 GHz, from almost entirely fatty to very dense."""

import numpy as np
from scipy.fft import irfft2, rfft2
from scipy.ndimage import distance_transform_edt
from scipy.special import ndtr

from recon.media import Medium
from recon.ring.cross_section import CrossSection, Map
from recon.ring.scan import PAPER_RING
from simulator.ring.shapes import MAX_RADIUS_M, SIMULATION_GRID, Tumour, estimate_tissue_conductivity

_GRID = SIMULATION_GRID
# Ranges of a breast's mean permittivity. At 1 GHz the quartiles of Lazebnik et al. (2007) are 4.1 to 7.6 for
# fat and 36 to 54 for gland, with extremes of 2.4 and 67; skin is 41 dry and 46 wet (Gabriel et al., 1996).
_FAT_RANGE, _GLAND_RANGE, _SKIN_RANGE = (3.2, 7.6), (33, 58), (24, 47)


def generate_breast_slice(rng: np.random.Generator, medium: Medium = PAPER_RING.medium) -> CrossSection:
    """Draw skin, a layer of fat, and gland in lobes and strands with graded tissue between, in `medium`."""
    depth_m = _generate_depth_map(rng)
    skin_m = rng.uniform(0.001, 0.0022) if rng.random() < 0.8 else rng.uniform(0.0022, 0.004)
    gland_fraction = _generate_gland_fraction(rng, depth_m - skin_m)
    fat = rng.uniform(*_FAT_RANGE) + rng.uniform(0.2, 1.2) * _generate_texture(rng, rng.uniform(0.001, 0.01))
    gland = rng.uniform(*_GLAND_RANGE) + rng.uniform(2, 8) * _generate_texture(rng, rng.uniform(0.001, 0.006))
    interior = (fat + gland_fraction * (gland - fat)).clip(2.5, 67)
    interior_conductivity = estimate_tissue_conductivity(interior) * rng.uniform(0.8, 1.2)
    skin = rng.uniform(*_SKIN_RANGE)
    skin_conductivity = estimate_tissue_conductivity(skin) * rng.uniform(0.85, 1.4)
    in_breast, in_interior = ((d / _GRID.pitch_m + 0.5).clip(0, 1) for d in (depth_m, depth_m - skin_m))

    def mix_layers(outside: float, in_skin: float, inside: Map) -> Map:
        return outside * (1 - in_breast) + in_skin * (in_breast - in_interior) + inside * in_interior

    return CrossSection(
        mix_layers(medium.permittivity, skin, interior),
        mix_layers(medium.conductivity, skin_conductivity, interior_conductivity),
        _GRID,
        medium,
    )


def sample_tumour(rng: np.random.Generator, section: CrossSection, diameter_m: float) -> Tumour:
    """Draw a position where a tumour fits inside the breast of `section`, or else its deepest point."""
    is_breast = section.permittivity != section.medium.permittivity
    depth_m = distance_transform_edt(is_breast) * section.grid.pitch_m
    rows, columns = np.nonzero(depth_m >= min(diameter_m / 2 + 0.004, depth_m.max()))
    index = rng.integers(len(rows))
    return float(section.x_m[columns[index]]), float(section.y_m[rows[index]]), diameter_m


def _generate_depth_map(rng: np.random.Generator) -> Map:
    """Return the signed distance in metres from the outline, an irregular oval; negative outside."""
    mean_radius, aspect = 0.02 + 0.062 * rng.beta(1.6, 1.1), rng.uniform(1, 1.35)
    tilt = rng.uniform(0, np.pi) if rng.random() < 0.5 else rng.integers(2) * np.pi / 2 + rng.normal(0, 0.2)
    centre = rng.normal(0, 0.007, 2).clip(-0.02, 0.02)
    angles = np.linspace(-np.pi, np.pi, 361)
    radius = mean_radius / np.hypot(np.cos(angles - tilt) / aspect, np.sin(angles - tilt) * aspect**0.5)
    irregularity = rng.uniform(0.02, 0.2)
    for order in range(2, 9):
        amplitude = irregularity * rng.normal() / order**1.5
        radius *= 1 + amplitude * np.cos(order * angles + rng.uniform(0, 2 * np.pi))
    # Shrink an outline that would leave the grid or reach the antennas.
    x, y = centre[0] + radius * np.cos(angles), centre[1] + radius * np.sin(angles)
    scale = min(1, MAX_RADIUS_M / np.hypot(x, y).max(), 0.495 * _GRID.size_m / np.abs([x, y]).max())
    offset_x, offset_y = _GRID.x_m - scale * centre[0], _GRID.y_m[:, None] - scale * centre[1]
    bearing = np.arctan2(offset_y, offset_x)
    radial_depth = scale * np.interp(bearing, angles, radius) - np.hypot(offset_x, offset_y)
    return radial_depth / np.interp(bearing, angles, np.hypot(1, np.gradient(np.log(radius), angles)))


def _generate_gland_fraction(rng: np.random.Generator, depth_m: Map) -> Map:
    """Return the fraction of gland in each pixel, given its `depth_m` under the skin's inner surface."""
    lobes = _generate_texture(rng, rng.uniform(0.005, 0.02))
    grain = _generate_texture(rng, rng.uniform(0.001, 0.004), rng.uniform(1, 2.5))
    strands = 1.33 - 1.66 * abs(_generate_texture(rng, rng.uniform(0.002, 0.007), rng.uniform(1, 2.5)))
    weights = rng.uniform([0.3, 0.2, 0], [1, 1, 0.8])
    score = (weights[0] * lobes + weights[1] * grain + weights[2] * strands) / np.linalg.norm(weights)
    score += rng.uniform(0, 4) * depth_m / depth_m.max()
    score -= 3 * np.exp(-depth_m.clip(0) / rng.uniform(0.0005, 0.006))
    density = 0.01 + 0.8 * rng.beta(0.9, 1.6)
    threshold = np.quantile(score[depth_m > 0], 1 - density)
    return ndtr((score - threshold) / rng.uniform(0.05, 0.6))


def _generate_texture(rng: np.random.Generator, length_m: float, anisotropy: float = 1) -> Map:
    """Return a Gaussian random field of unit variance, with features of `length_m` in a random direction."""
    ky = 2 * np.pi * np.fft.fftfreq(_GRID.pixels, _GRID.pitch_m)[:, None]
    kx = 2 * np.pi * np.fft.rfftfreq(_GRID.pixels, _GRID.pitch_m)
    angle = rng.uniform(0, np.pi)
    parallel, normal = kx * np.cos(angle) + ky * np.sin(angle), ky * np.cos(angle) - kx * np.sin(angle)
    envelope = (1 + length_m**2 * (anisotropy * parallel**2 + normal**2 / anisotropy) / 4) ** -2
    field: Map = irfft2(rfft2(rng.normal(size=(_GRID.pixels, _GRID.pixels))) * envelope)
    return (field - field.mean()) / field.std()
