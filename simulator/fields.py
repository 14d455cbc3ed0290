"""The fields that phantoms scatter onto the retina."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import batched

import numpy as np
import torch
from torch import Tensor

from recon.errors import InputError
from recon.geometry import Geometry
from recon.media import LIGHT_SPEED
from recon.operators.planar import PlanarOperator
from recon.runtime import select_device
from recon.waves.cell_grid import CellGrid
from recon.waves.integral_equation import apply_contrast
from recon.waves.radiation import Beam
from simulator.phantoms.phantom import Phantom

MAX_CONDUCTIVITY = 30.0
_RETINA_GAP_M = 2e-3
_GPU_BATCH_CELLS = 1_000_000
_MAX_SCAN_CELLS = 8_000_000  # summed over the views that are in memory at once
_STEP_RATIO_IN_BATCH = 1.08


@dataclass(frozen=True)
class Resolution:
    """The solver's cell size, and the relative residual at which it stops."""

    cells_per_wavelength: float
    tolerance: float


COARSE, DEFAULT, FINE = Resolution(4, 1e-3), Resolution(5, 5e-4), Resolution(8, 2e-4)


@dataclass(frozen=True)
class View:
    """A phantom on the turntable, in a beam."""

    phantom: Phantom
    angle_deg: float = 0.0
    beam: Beam = field(default_factory=Beam)


@dataclass(frozen=True)
class _Problem:
    """The views at `indices`, which share one contrast: that of `view`, rotated further by `angles_deg`."""

    view: View
    indices: list[int]
    angles_deg: list[float]
    bounds_m: tuple[np.ndarray, np.ndarray]
    step_m: float


def scattered_field(
    phantom: Phantom, geometry: Geometry, angle_deg: float = 0.0, fine: bool = False
) -> np.ndarray:
    """Compute the noise-free Es/Ei on the retina, as complex64 [z, x].

    Args:
        phantom: The object in the tank.
        geometry: The frequency, the coupling medium and the retina.
        angle_deg: The turntable angle.
        fine: Use 8 cells per wavelength instead of 5.

    Raises:
        InputError: The phantom reaches the retina, needs too many cells, or contains a metal.
    """
    views = [View(phantom, angle_deg)]
    return compute_scattered_fields(views, [geometry], FINE if fine else DEFAULT)[0][0]


def compute_scattered_fields(
    views: Sequence[View], retinas: Sequence[Geometry], resolution: Resolution = DEFAULT
) -> list[np.ndarray]:
    """Compute Es/Ei [view, z, x] for each of `retinas`, which share a frequency and a medium.

    Each view costs one solve. Views of the same phantom object and beam share one sampling of it.
    Raises the errors of `scattered_field`.
    """
    fields = [np.zeros((len(views), *retina.shape), np.complex64) for retina in retinas]
    nearest = min(retinas, key=lambda retina: retina.distance_m)
    for batch in _group_into_batches(list(_list_problems(views, nearest, resolution))):
        indices = [index for problem in batch for index in problem.indices]
        for output, solved in zip(fields, _solve_batch(batch, retinas, resolution.tolerance), strict=True):
            output[indices] = solved.cpu().numpy()
    return fields


def sample_contrast(phantom: Phantom, operator: PlanarOperator, angle_deg: float = 0.0) -> Tensor:
    """Return the contrast [3, 3, z, y, x] of `phantom`, rotated by `angle_deg`, in the operator's cells."""
    geometry, (x, y, z) = operator.geometry, operator.axes_m
    indices, values, _ = phantom.sample_palette(x, y, z, geometry.frequency_hz, geometry.medium, angle_deg)
    lookup = torch.from_numpy(indices).to(operator.device, non_blocking=True).int().flatten()
    palette = torch.from_numpy(np.ascontiguousarray(values.T, np.float32)).to(
        operator.device, non_blocking=True
    )
    permittivity, conductivity = (table.index_select(0, lookup).view(indices.shape) for table in palette[:2])
    return operator.compute_contrast(permittivity, conductivity)


def _choose_step_m(phantom: Phantom, geometry: Geometry, resolution: Resolution) -> float:
    media = [medium.evaluate(geometry.frequency_hz) for medium in (geometry.medium, *phantom.media)]
    if (conductivity := max(medium.conductivity for medium in media[1:])) > MAX_CONDUCTIVITY:
        raise InputError(
            f"the phantom {phantom.name} has a part of conductivity {conductivity:g} S/m, and the solver is "
            f"inaccurate for metals: use at most {MAX_CONDUCTIVITY:g} S/m, at which 1 cm is opaque"
        )
    densest = max(abs(medium.compute_complex_permittivity(geometry.frequency_hz)) for medium in media)
    return LIGHT_SPEED / geometry.frequency_hz / math.sqrt(densest) / resolution.cells_per_wavelength


def _list_problems(views: Sequence[View], geometry: Geometry, resolution: Resolution) -> Iterator[_Problem]:
    groups = defaultdict(list)
    for index, view in enumerate(views):
        if view.phantom.parts:
            groups[view.phantom, view.beam].append(index)
    for (phantom, beam), indices in groups.items():
        for index in indices:
            bounds_m = phantom.compute_bounds(views[index].angle_deg)
            if (front_m := bounds_m[1][1]) > geometry.distance_m - _RETINA_GAP_M:
                raise InputError(
                    f"the phantom {phantom.name} is too large for the tank: it reaches y = "
                    f"{front_m * 1e3:.0f} mm, and distance_mm is {geometry.distance_m * 1e3:.0f}"
                )
        step_m = _choose_step_m(phantom, geometry, resolution)
        if len(indices) == 1:
            yield _Problem(views[indices[0]], indices, [0.0], bounds_m, step_m)
            continue
        bounds_m = phantom.compute_bounds()
        size = _MAX_SCAN_CELLS // math.prod(CellGrid.from_bounds(*bounds_m, step_m).shape)
        for chunk in batched(indices, size):  # noqa: B911
            yield _Problem(
                View(phantom, 0.0, beam), list(chunk), [views[n].angle_deg for n in chunk], bounds_m, step_m
            )


def _build_common_grids(batch: list[_Problem]) -> list[CellGrid]:
    """Return a grid around each problem, all of one shape and step."""
    step_m = min(problem.step_m for problem in batch)
    grids = [CellGrid.from_bounds(*problem.bounds_m, step_m) for problem in batch]
    shape = tuple(max(sides) for sides in zip(*(grid.shape for grid in grids), strict=True))
    return [replace(grid, shape=shape) for grid in grids]


def _get_batch_cell_limit() -> int:
    """Only a GPU gains by solving different phantoms together."""
    return _GPU_BATCH_CELLS if select_device().type == "cuda" else 0


def _group_into_batches(problems: list[_Problem]) -> list[list[_Problem]]:
    """Group single views of similar cell size and height, up to the limit on a batch's cells."""
    batches: list[list[_Problem]] = []

    def get_sort_key(problem: _Problem) -> tuple[int, float]:
        return round(math.log(problem.step_m, _STEP_RATIO_IN_BATCH)), float(np.ptp(problem.bounds_m, 0)[2])

    for problem in sorted(problems, key=get_sort_key):
        grown = [*batches[-1], problem] if batches else []
        if (
            grown
            and all(len(member.indices) == 1 for member in grown)
            and get_sort_key(grown[0])[0] == get_sort_key(problem)[0]
            and len(grown) * math.prod(_build_common_grids(grown)[0].shape) <= _get_batch_cell_limit()
        ):
            batches[-1] = grown
        else:
            batches.append([problem])
    return batches


def _solve_batch(batch: list[_Problem], retinas: Sequence[Geometry], tolerance: float) -> list[Tensor]:
    operators = [
        [PlanarOperator(retina, grid, problem.angles_deg, beam=problem.view.beam) for retina in retinas]
        for problem, grid in zip(batch, _build_common_grids(batch), strict=True)
    ]
    contrast = torch.stack(
        [
            sample_contrast(p.view.phantom, row[0], p.view.angle_deg)
            for p, row in zip(batch, operators, strict=True)
        ]
    )
    fields = operators[0][0].solve_fields(
        contrast, torch.cat([row[0].incident for row in operators]), tolerance
    )
    sources = apply_contrast(contrast, fields).chunk(len(batch))
    return [
        torch.cat([operator.radiate(source) for operator, source in zip(column, sources, strict=True)])
        for column in zip(*operators, strict=True)
    ]
