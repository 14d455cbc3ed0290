"""Maps of permittivity and conductivity on a square grid."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from recon.errors import InputError
from recon.geometry import make_centred_axis
from recon.media import Medium
from recon.metrics import compute_relative_error
from recon.resampling import compute_overlap_weights

Map = NDArray[np.floating]
MAX_PIXELS = 512


@dataclass(frozen=True)
class Grid:
    """A square of side `size_m`, divided into `pixels` x `pixels` cells. Arrays on it are [y, x]."""

    size_m: float
    pixels: int
    centre_m: tuple[float, float] = (0.0, 0.0)

    def __post_init__(self) -> None:
        if not 0 < self.size_m < math.inf:
            raise InputError(f"size_m must be positive, got {self.size_m}")
        if not np.isfinite(self.centre_m).all():
            raise InputError(f"centre_m must be finite, got {self.centre_m}")
        if not 8 <= self.pixels <= MAX_PIXELS:
            raise InputError(f"pixels must be from 8 to {MAX_PIXELS}, got {self.pixels}")

    @property
    def pitch_m(self) -> float:
        return self.size_m / self.pixels

    @property
    def x_m(self) -> Map:
        return self.centre_m[0] + make_centred_axis(self.pixels, self.pitch_m)

    @property
    def y_m(self) -> Map:
        return self.centre_m[1] + make_centred_axis(self.pixels, self.pitch_m)

    def compute_distances_m(self, point_m: tuple[float, float]) -> Map:
        """Return the distances [y, x] from `point_m` (x, y) to the centres of the pixels."""
        return np.hypot(self.x_m - point_m[0], self.y_m[:, None] - point_m[1])


PAPER_GRID = Grid(0.18, 64)


def resample_onto_grid(grid: Grid, values: Map, x_m: Map, y_m: Map, outside: float) -> Map:
    """Average `values` [y, x] over each pixel of `grid`. Beyond their even axes they equal `outside`."""
    along_x, along_y = (
        compute_overlap_weights(target_m, grid.pitch_m, source_m, source_m[1] - source_m[0])
        for target_m, source_m in ((grid.x_m, x_m), (grid.y_m, y_m))
    )
    return outside + along_y @ (values - outside) @ along_x.T


@dataclass(frozen=True, eq=False)
class CrossSection:
    """Relative permittivity and conductivity in S/m, [y, x], with `medium` around the grid."""

    permittivity: Map
    conductivity: Map
    grid: Grid
    medium: Medium

    @property
    def x_m(self) -> Map:
        return self.grid.x_m

    @property
    def y_m(self) -> Map:
        return self.grid.y_m

    def resample(self, grid: Grid) -> CrossSection:
        """Return the maps averaged over each pixel of `grid`."""
        return CrossSection(
            resample_onto_grid(grid, self.permittivity, self.x_m, self.y_m, self.medium.permittivity),
            resample_onto_grid(grid, self.conductivity, self.x_m, self.y_m, self.medium.conductivity),
            grid,
            self.medium,
        )


def create_uniform_section(grid: Grid, medium: Medium) -> CrossSection:
    """Return maps on `grid` that hold only `medium`."""
    shape = (grid.pixels, grid.pixels)
    return CrossSection(
        np.full(shape, float(medium.permittivity)), np.full(shape, float(medium.conductivity)), grid, medium
    )


def compute_permittivity_error(estimate: CrossSection, truth: CrossSection) -> float:
    """Return |estimate - truth| / |truth| in Frobenius norms, with `truth` averaged onto the same grid."""
    return float(compute_relative_error(estimate.permittivity, truth.resample(estimate.grid).permittivity))
