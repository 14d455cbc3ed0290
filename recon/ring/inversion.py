"""The inversion of one ring scan, by the requested method or the best that applies."""

import math
import threading
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from recon.errors import ConvergenceError, InputError
from recon.methods.custom import run_custom_method
from recon.methods.registry import AUTO, get_method, list_methods
from recon.methods.spec import MethodSpec, reject_options
from recon.progress import Progress
from recon.ring.domain_selection import select_grid, select_resolved_frequencies
from recon.ring.problem import Problem
from recon.ring.result import InversionSettings, NotApplicableError, Tomogram
from recon.ring.scan import Scan

MAX_TRUSTED_RESIDUAL = 0.5
_GRID_OPTIONS = ("size_m", "centre_m", "pixels")


def invert(
    scan: Scan,
    *,
    method: str = AUTO,
    on_iteration: Callable[[Tomogram], None] | None = None,
    progress: Progress | None = None,
    cancel: threading.Event | None = None,
    **settings: Any,
) -> Tomogram:
    """Reconstruct permittivity and conductivity from a ring scan.

    Args:
        scan: The scattered fields.
        method: A built-in method; "auto" for the first of them that applies; or "file.py:function", where
            `function(scan, grid)` returns permittivity and conductivity in S/m, each [y, x].
        on_iteration: Called with the image after each iteration.
        progress: Called with the numbers of completed and of planned iterations.
        cancel: Once it is set, the latest image is returned, with `stopped` set.
        settings: The fields of `InversionSettings`, such as `weights` and `pixels`.

    Raises:
        InputError: A setting is invalid, or `method` does not apply to the scan or fails.
    """
    options = InversionSettings(**settings)
    images = _run_best_method(scan, options) if method == AUTO else _run_method(scan, method, options)
    for image in images:
        if on_iteration:
            on_iteration(image)
        if progress:
            progress(len(image.residuals), image.planned)
        if cancel is not None and cancel.is_set() and len(image.residuals) < image.planned:
            return replace(image, stopped=True)
    if not image.residual <= MAX_TRUSTED_RESIDUAL:
        return image.append_reason(
            f"The image leaves {min(1, image.residual):.0%} of the data unexplained, so do not trust it: "
            "check the antenna positions, the background and the domain."
        )
    return image


def _run_method(scan: Scan, method: str, settings: InversionSettings) -> Iterator[Tomogram]:
    spec = get_method(method, "ring")
    if spec.is_custom:
        yield _run_custom_method(scan, spec, settings)
        return
    try:
        spec.validate_options(vars(settings))
    except InputError as error:
        raise NotApplicableError(str(error)) from None
    yield from spec.load_implementation()(scan, settings)


def _run_best_method(scan: Scan, settings: InversionSettings) -> Iterator[Tomogram]:
    """Run the first built-in method that applies, and record why it is not the first of all."""
    errors: list[NotApplicableError] = []
    for spec in list_methods("ring"):
        reason = f"{spec.name} was used, because {errors[0]}." if errors else ""
        try:
            yield from (image.append_reason(reason) for image in _run_method(scan, spec.name, settings))
            return
        except NotApplicableError as error:
            errors.append(error)
    raise errors[0]


def _run_custom_method(scan: Scan, spec: MethodSpec, settings: InversionSettings) -> Tomogram:
    """Call a user's function, and compute the residual of its maps."""
    reject_options({name: v for name, v in vars(settings).items() if name not in _GRID_OPTIONS}, spec.name)
    grid = select_grid(scan, settings.size_m, settings.centre_m, settings.pixels)
    resolved = select_resolved_frequencies(scan, grid)
    maps = run_custom_method(spec, (grid.pixels,) * 2, Scan(scan.ring, scan.scattered.copy()), grid)
    bounds = float(maps[0].min()), float(maps[0].max())
    problem = Problem(resolved, grid, bounds)
    try:
        unknowns = problem.to_unknowns(torch.from_numpy(np.stack(maps)).to(problem.device))
        residual = problem.solve_state(unknowns).residual
    except ConvergenceError:
        residual = math.nan
    return Tomogram(
        maps[0],
        maps[1],
        grid,
        scan.ring.medium,
        method=spec.name,
        residuals=(residual,),
        planned=1,
        bounds=bounds,
        frequencies_hz=resolved.ring.frequencies_hz,
        source_hash=spec.source_hash,
    )
