"""The domain, the pixel count and the bounds of an inversion, chosen from the scan alone."""

import math
from dataclasses import replace

import numpy as np
import torch

from recon.errors import InputError
from recon.ring.born import DBIM, run_born_iterations
from recon.ring.cross_section import Grid, Map
from recon.ring.operator import compute_antenna_fields
from recon.ring.problem import Problem
from recon.ring.scan import PAPER_RING, Ring, Scan

DEFAULT_PIXELS = 64
MAX_DEFAULT_PIXELS = 96
PAPER_BOUNDS = (2.5, 67.0)
# Pixels per background wavelength: to image the whole ring, to aim for, and to use a frequency at all.
WHOLE_RING_SAMPLING, TARGET_SAMPLING, MIN_SAMPLING = 16, 8, 6
_LOCATING_CONFIG = replace(DBIM, iterations=6, steps=40, smoothing=1e-3)


def select_bounds(ring: Ring) -> tuple[float, float]:
    """Return the permittivity range of breast tissue for the paper's `ring`, else from air to cold water."""
    return (1.0, max(90.0, ring.medium.permittivity)) if ring.find_mismatch(PAPER_RING) else PAPER_BOUNDS


def select_grid(
    scan: Scan,
    size_m: float | None = None,
    centre_m: tuple[float, float] | None = None,
    pixels: int | None = None,
) -> Grid:
    """Return the grid on which to invert `scan`, choosing each of the other arguments that is None.

    The domain is the whole ring if that spans few wavelengths, and otherwise a square around the scatterers.
    """
    ring_centre_m, radius_m = scan.ring.fit_interior_circle()
    grid = Grid(round(1.8 * radius_m, 9), DEFAULT_PIXELS, ring_centre_m)
    if None in (size_m, centre_m) and _compute_sampling(scan.ring, grid)[-1] < WHOLE_RING_SAMPLING:
        grid = _locate_scatterers(scan, grid)
    grid = Grid(grid.size_m if size_m is None else size_m, DEFAULT_PIXELS, centre_m or grid.centre_m)
    if pixels is None:
        target = DEFAULT_PIXELS * TARGET_SAMPLING / _compute_sampling(scan.ring, grid)[-1]
        pixels = min(max(DEFAULT_PIXELS, 8 * math.ceil(target / 8)), MAX_DEFAULT_PIXELS)
    return replace(grid, pixels=pixels)


def select_resolved_frequencies(scan: Scan, grid: Grid) -> Scan:
    """Return `scan` without the frequencies whose wavelength spans too few pixels of `grid`.

    Raises:
        InputError: No frequency remains.
    """
    sampling = _compute_sampling(scan.ring, grid)
    count = int((sampling >= MIN_SAMPLING).sum())
    if not count:
        raise InputError(
            f"the longest wavelength spans {sampling[0]:.1f} pixels of {grid.pitch_m * 1e3:.3g} mm, and the "
            f"minimum is {MIN_SAMPLING}: set a smaller size or more pixels"
        )
    return _truncate_frequencies(scan, count)


def _truncate_frequencies(scan: Scan, count: int) -> Scan:
    return Scan(replace(scan.ring, frequencies_hz=scan.ring.frequencies_hz[:count]), scan.scattered[:count])


def _compute_sampling(ring: Ring, grid: Grid) -> Map:
    """Return the pixels per background wavelength at each frequency."""
    return 2 * np.pi / np.abs(ring.wavenumbers) / grid.pitch_m


def _locate_scatterers(scan: Scan, grid: Grid) -> Grid:
    """Shrink `grid` to where the back-propagated power is high, then to what a coarse inversion finds there.

    Back-propagation is cheap on any domain, but its streaks extend far beyond the object.
    """
    for _ in range(6):
        count = max(1, int((_compute_sampling(scan.ring, grid) >= 3).sum()))
        wavelength_m = 2 * math.pi / abs(scan.ring.wavenumbers[count - 1])
        previous, grid = grid, _fit_square(_compute_focused_power(scan, grid, count), 0.1, grid, wavelength_m)
        if grid.size_m > 0.7 * previous.size_m:
            break
    coarse = replace(grid, pixels=40)
    if count := int((_compute_sampling(scan.ring, coarse) >= MIN_SAMPLING).sum()):
        problem = Problem(_truncate_frequencies(scan, count), coarse, select_bounds(scan.ring))
        *_, state = run_born_iterations(problem, _LOCATING_CONFIG)
        if state.residual < 0.5:
            return _fit_square(state.unknowns.norm(dim=0).cpu().numpy(), 0.07, coarse, 4 * coarse.pitch_m)
    return grid


def _fit_square(values: Map, threshold: float, grid: Grid, margin_m: float) -> Grid:
    """Return a square, no larger than `grid`, around the `values` above `threshold` of their maximum."""
    rows, columns = np.nonzero(values >= threshold * values.max())
    x, y = grid.x_m[columns], grid.y_m[rows]
    size_m = min(1.2 * (max(np.ptp(x), np.ptp(y)) + grid.pitch_m) + margin_m, grid.size_m)
    centre_m = round(float(x.min() + x.max()) / 2, 4), round(float(y.min() + y.max()) / 2, 4)
    return Grid(round(float(size_m), 4), DEFAULT_PIXELS, centre_m)


def _compute_focused_power(scan: Scan, grid: Grid, count: int) -> Map:
    """Focus the data on each pixel, and sum the power over a few of the lowest `count` frequencies."""
    ring, device = scan.ring, torch.device("cpu")
    indices = np.unique(np.linspace(count // 3, count - 1, 5).round().astype(int))
    wavenumbers = [ring.wavenumbers[index] for index in indices]
    # A few dozen receivers would alias, and more than a few hundred add nothing.
    stride = math.ceil(len(ring.receivers_m) / 180)
    sending = compute_antenna_fields(wavenumbers, ring.sources_m, grid, device).flatten(2).sgn()
    receiving = compute_antenna_fields(wavenumbers, ring.receivers_m[::stride], grid, device).flatten(2).sgn()
    data = torch.from_numpy(np.nan_to_num(scan.scattered[indices, :, ::stride])).to(sending.dtype)
    power = ((data.conj() @ receiving) * sending).sum(1).abs().square()
    power *= torch.from_numpy(ring.compute_support_mask(grid)).flatten()
    return (power / power.amax(1, keepdim=True)).nan_to_num(0).sum(0).reshape(grid.pixels, -1).numpy()
