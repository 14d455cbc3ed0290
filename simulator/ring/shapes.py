"""The paper's circular model, and discs drawn on any slice."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from recon.errors import InputError
from recon.media import Medium
from recon.ring.cross_section import CrossSection, Grid, Map, create_uniform_section
from recon.ring.scan import PAPER_RING

SIMULATION_GRID = Grid(0.18, 150)
MAX_RADIUS_M = 0.094
"""From the origin, which leaves 6 mm to the antennas of the paper's ring."""
TUMOUR_PERMITTIVITY = 57.0
Tumour = tuple[float, float, float]
"""x, y and diameter, in metres."""
_SUBSAMPLES = 8


def estimate_tissue_conductivity[Values: (float, Map)](permittivity: Values) -> Values:
    """Return the conductivity in S/m of breast tissue near 1 GHz, by the paper's regression."""
    return 0.019 * permittivity - 0.047


def add_disc(
    section: CrossSection, centre_m: tuple[float, float], diameter_m: float, medium: Medium
) -> CrossSection:
    """Return a copy of `section` with a disc of `medium`. Pixels on its boundary are mixed by area."""
    grid, radius_m = section.grid, diameter_m / 2
    distances_m = grid.compute_distances_m(centre_m)
    fraction = (distances_m < radius_m).astype(float)
    rows, columns = np.nonzero(abs(distances_m - radius_m) < grid.pitch_m)
    offsets_m = ((np.arange(_SUBSAMPLES) + 0.5) / _SUBSAMPLES - 0.5) * grid.pitch_m
    x = grid.x_m[columns, None, None] - centre_m[0] + offsets_m
    y = grid.y_m[rows, None, None] - centre_m[1] + offsets_m[:, None]
    fraction[rows, columns] = (np.hypot(x, y) < radius_m).mean((1, 2))
    return replace(
        section,
        permittivity=section.permittivity + fraction * (medium.permittivity - section.permittivity),
        conductivity=section.conductivity + fraction * (medium.conductivity - section.conductivity),
    )


def add_tumours(
    section: CrossSection, tumours: Iterable[Tumour], permittivity: float = TUMOUR_PERMITTIVITY
) -> CrossSection:
    """Return a copy of `section` with a disc of tumour tissue for each of `tumours`.

    Raises:
        InputError: A tumour has no positive diameter, or extends beyond MAX_RADIUS_M.
    """
    tissue = Medium(permittivity, estimate_tissue_conductivity(permittivity))
    for x, y, diameter_m in tumours:
        if not (diameter_m > 0 and np.hypot(x, y) + diameter_m / 2 <= MAX_RADIUS_M):
            raise InputError(
                f"a tumour needs a positive diameter within {MAX_RADIUS_M * 1e3:g} mm of the centre, "
                f"got {diameter_m * 1e3:g} mm at ({x * 1e3:g}, {y * 1e3:g}) mm"
            )
        section = add_disc(section, (x, y), diameter_m, tissue)
    return section


def create_empty_slice(medium: Medium = PAPER_RING.medium) -> CrossSection:
    """Return `medium` alone, on the simulation grid."""
    return create_uniform_section(SIMULATION_GRID, medium)


def create_circular_model(medium: Medium = PAPER_RING.medium) -> CrossSection:
    """Return, in `medium`, an 8 cm disc of permittivity 40 around a 6 cm disc of 4.5, with a tumour of 57."""
    section = create_empty_slice(medium)
    discs = [((0, 0), 0.08, 40), ((0, 0), 0.06, 4.5), ((0.01, 0.01), 0.01, TUMOUR_PERMITTIVITY)]
    for centre_m, diameter_m, permittivity in discs:
        section = add_disc(section, centre_m, diameter_m, Medium(permittivity, 0))
    return section
