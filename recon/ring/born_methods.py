"""The methods `qp-bim` and `dbim`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from recon.errors import InputError
from recon.ring.born import DBIM, QP_BIM, BornSolverConfig, run_born_iterations
from recon.ring.cross_validation import count_readings, is_underdetermined
from recon.ring.domain_selection import select_bounds, select_grid, select_resolved_frequencies
from recon.ring.problem import IterationState, Problem
from recon.ring.result import InversionSettings, Tomogram
from recon.ring.scan import Scan


def run_qp_bim(scan: Scan, settings: InversionSettings) -> Iterator[Tomogram]:
    """Yield the image after each iteration of the Born iterative method."""
    return _run_born_method(scan, settings, "qp-bim", QP_BIM)


def run_dbim(scan: Scan, settings: InversionSettings) -> Iterator[Tomogram]:
    """Yield the image after each iteration of the distorted Born iterative method."""
    return _run_born_method(scan, settings, "dbim", DBIM)


def create_tomogram(
    problem: Problem, state: IterationState, previous: Tomogram | None, **fields: Any
) -> Tomogram:
    """Return the image of `state`, whose residuals continue those of `previous`. `fields` are Tomogram's."""
    permittivity, conductivity = problem.to_maps(state.unknowns).cpu().numpy()
    return Tomogram(
        permittivity,
        conductivity,
        problem.grid,
        problem.ring.medium,
        residuals=(*(previous.residuals if previous else ()), state.residual),
        bounds=problem.bounds,
        frequencies_hz=tuple(problem.ring.frequencies_hz[index] for index in state.frequency_indices),
        **fields,
    )


def _run_born_method(
    scan: Scan, settings: InversionSettings, method: str, config: BornSolverConfig
) -> Iterator[Tomogram]:
    bounds, background = settings.bounds or select_bounds(scan.ring), scan.ring.medium.permittivity
    if not bounds[0] <= background <= bounds[1]:
        raise InputError(f"bounds must include the background's permittivity {background:g}, got {bounds}")
    grid = select_grid(scan, settings.size_m, settings.centre_m, settings.pixels)
    problem = Problem(select_resolved_frequencies(scan, grid), grid, bounds)
    warnings = []
    if problem.ring != scan.ring:
        highest_ghz = problem.ring.frequencies_hz[-1] / 1e9
        warnings.append(f"Frequencies above {highest_ghz:g} GHz need more pixels, and were left out.")
    if is_underdetermined(problem):
        warnings.append(
            f"The scan has only {count_readings(problem)} independent readings, too few for this domain, so "
            "the image may be overfitted and its residual may understate the error of the data."
        )
    factor = settings.regularisation or 1.0
    config = replace(
        config,
        iterations=settings.iterations or config.iterations,
        smoothing=factor * config.smoothing,
        start=settings.start or config.start,
        stop_early=not settings.iterations,
    )
    fields = {"planned": config.iterations, "regularisation": factor, "start": config.start}
    image = None
    for state in run_born_iterations(problem, config):
        image = create_tomogram(problem, state, image, method=method, reason=" ".join(warnings), **fields)
        yield image
