"""UWCEM breast slices as MAT files: `epsilon_r` and `sigma` [x, y], on pixels of `dx` by `dy` metres."""

from pathlib import Path

import numpy as np

from camera_ctrl.importers.array_files import read_arrays
from recon.errors import InputError
from recon.geometry import make_centred_axis
from recon.media import Medium
from recon.ring.cross_section import CrossSection, resample_onto_grid
from recon.ring.scan import PAPER_RING
from simulator.ring.shapes import SIMULATION_GRID

MAX_BYTES = 64 << 20
_NAMES = ("epsilon_r", "sigma", "dx", "dy")


def read_uwcem(path: Path, medium: Medium = PAPER_RING.medium) -> CrossSection:
    """Read a slice, centred on the origin and averaged onto the simulation grid.

    Args:
        path: The MAT file, whose background has permittivity 10 and 0 S/m.
        medium: The background that replaces the file's.

    Raises:
        InputError: The file is unreadable or invalid, or the slice does not fit the grid.
    """
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES >> 20} MiB")
        content = read_arrays(path)
        permittivity, conductivity = (np.asarray(content[name], float).T for name in _NAMES[:2])
        dx, dy = (float(content[name].item()) for name in _NAMES[2:])
    except KeyError as error:
        raise InputError(f"{path} lacks {error}: a slice holds {', '.join(_NAMES)}") from error
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"cannot read the slice {path}: {error}") from error
    if permittivity.ndim != 2 or permittivity.shape != conductivity.shape or min(permittivity.shape) < 2:
        raise InputError(f"{path}: epsilon_r and sigma must be 2D arrays of one shape")
    if not (
        np.isfinite(permittivity + conductivity).all() and permittivity.min() >= 1 and conductivity.min() >= 0
    ):
        raise InputError(f"{path}: epsilon_r must be at least 1 and sigma at least 0 everywhere")
    if not (dx > 0 and dy > 0):
        raise InputError(f"{path}: dx and dy must be positive lengths in metres, not {dx:g} and {dy:g}")

    grid, background = SIMULATION_GRID, PAPER_RING.medium
    x, y = make_centred_axis(permittivity.shape[1], dx), make_centred_axis(permittivity.shape[0], dy)
    has_background_permittivity = np.isclose(permittivity, background.permittivity)
    rows, columns = np.nonzero(~has_background_permittivity)
    # A slice that was cropped to this square may exceed it by a pixel.
    if (np.maximum(abs(x[columns]), abs(y[rows])) > 0.51 * grid.size_m).any():
        raise InputError(
            f"{path} does not fit a square of {grid.size_m * 1e3:g} mm: outside it, epsilon_r must be "
            f"the background's {background.permittivity:g}. Are dx and dy in metres?"
        )
    is_background = has_background_permittivity & np.isclose(conductivity, background.conductivity)
    permittivity_map, conductivity_map = (
        resample_onto_grid(grid, np.where(is_background, value, values), x, y, value)
        for values, value in ((permittivity, medium.permittivity), (conductivity, medium.conductivity))
    )
    return CrossSection(permittivity_map, conductivity_map, grid, medium)
