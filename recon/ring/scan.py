"""A ring of antennas, and what it measures."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray

from recon.errors import InputError
from recon.media import Medium
from recon.ring.cross_section import Grid, Map

Points = tuple[tuple[float, float], ...]
MAX_SOURCES = 72
MAX_RECEIVERS = 720
MAX_FREQUENCIES = 64


def compute_line_source_field(wavenumber: complex, distances_m: Map) -> NDArray[np.complexfloating]:
    """Return the field -(j/4) H0(k r) of a unit line source at `distances_m`, for `wavenumber` in rad/m."""
    return (
        -0.25j * scipy.special.hankel2e(0, wavenumber * distances_m) * np.exp(-1j * wavenumber * distances_m)
    )


def as_points(positions_m: ArrayLike) -> Points:
    """Convert `positions_m` [point, (x, y)] to hashable tuples."""
    return tuple((x, y) for x, y in np.asarray(positions_m, float).tolist())


def create_circle_points(count: int, radius_m: float) -> Points:
    """Return `count` evenly spaced points at `radius_m`, counter-clockwise from the +x axis."""
    angles = 2 * np.pi * np.arange(count) / count
    return as_points(radius_m * np.stack([np.cos(angles), np.sin(angles)], axis=1))


@dataclass(frozen=True)
class Ring:
    """Line sources and receivers at any (x, y) around the object, in a medium, at ascending frequencies."""

    sources_m: Points
    receivers_m: Points
    frequencies_hz: tuple[float, ...]
    medium: Medium

    def __post_init__(self) -> None:
        for name, count, limit in [
            ("sources", len(self.sources_m), MAX_SOURCES),
            ("receivers", len(self.receivers_m), MAX_RECEIVERS),
            ("frequencies", len(self.frequencies_hz), MAX_FREQUENCIES),
        ]:
            if not 1 <= count <= limit:
                raise InputError(f"a ring has 1 to {limit} {name}, got {count}")
        if not np.isfinite(self.sources_m + self.receivers_m).all():
            raise InputError("sources_m and receivers_m must be finite antenna positions")
        if not all(low < high for low, high in pairwise((0, *self.frequencies_hz, math.inf))):
            raise InputError(f"frequencies_hz must be positive and ascending, got {self.frequencies_hz}")

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.frequencies_hz), len(self.sources_m), len(self.receivers_m)

    @property
    def wavenumbers(self) -> list[complex]:
        return [self.medium.compute_wavenumber(frequency) for frequency in self.frequencies_hz]

    def fit_interior_circle(self) -> tuple[tuple[float, float], float]:
        """Return the centre of the circle that best fits the antennas, and its distance to the nearest."""
        points = np.array(self.sources_m + self.receivers_m)
        terms = np.column_stack([2 * points, np.ones(len(points))])
        centre = np.linalg.lstsq(terms, (points**2).sum(1), rcond=None)[0][:2].round(9) + 0.0
        return as_points([centre])[0], round(float(np.linalg.norm(points - centre, axis=1).min()), 9)

    def compute_support_mask(self, grid: Grid) -> NDArray[np.bool_]:
        """Return the pixels of `grid` where an object may be: inside the ring, clear of the antennas."""
        centre, radius = self.fit_interior_circle()
        return grid.compute_distances_m(centre) < 0.95 * radius

    def find_mismatch(self, other: Ring) -> str:
        """Return the properties in which `other` differs beyond rounding, or an empty string."""
        media = [(ring.medium.permittivity, ring.medium.conductivity) for ring in (self, other)]
        checks: list[tuple[str, ArrayLike, ArrayLike, float]] = [
            ("source positions", self.sources_m, other.sources_m, 1e-4),
            ("receiver positions", self.receivers_m, other.receivers_m, 1e-4),
            ("frequencies", self.frequencies_hz, other.frequencies_hz, 5e5),
            ("background", media[0], media[1], 1e-3),
        ]
        return ", ".join(
            name
            for name, actual, expected, tolerance in checks
            if np.shape(actual) != np.shape(expected)
            or not np.allclose(actual, expected, rtol=0, atol=tolerance)
        )


PAPER_RING = Ring(
    create_circle_points(18, 0.1),
    create_circle_points(18, 0.1),
    tuple(np.linspace(0.3e9, 1.15e9, 15).tolist()),
    Medium(10.0, 0.0),
)


@dataclass(frozen=True, eq=False)
class Scan:
    """Scattered fields [frequency, source, receiver], NaN where nothing was measured.

    The unit is that of a line source whose own field is -(j/4) H0(k r), with H0 of the second kind.
    """

    ring: Ring
    scattered: NDArray[np.complexfloating]

    def __post_init__(self) -> None:
        if self.scattered.shape != self.ring.shape:
            raise InputError(
                f"scattered has shape {self.scattered.shape}, "
                f"but the ring's frequencies, sources and receivers number {self.ring.shape}"
            )
        if np.isinf(self.scattered).any():
            raise InputError("scattered holds infinite values; mark unmeasured readings with NaN")
        for frequency, values in zip(self.ring.frequencies_hz, self.scattered, strict=True):
            if np.isnan(values).all():
                raise InputError(f"nothing was measured at {frequency / 1e9:g} GHz")
