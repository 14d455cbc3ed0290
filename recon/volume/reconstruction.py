"""Volume reconstruction: select a method that is valid for a rotation scan, and run it."""

import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from recon.errors import InputError
from recon.geometry import Geometry
from recon.methods.custom import run_custom_method
from recon.methods.registry import AUTO, list_methods
from recon.networks.valid_range import ValidRange, make_volume_axes
from recon.planar.method_selection import Selection, select_method
from recon.progress import Progress
from recon.volume.result import Volume, normalise_angles


def reconstruct_volume(
    scattered: ArrayLike,
    angles_deg: ArrayLike,
    geometry: Geometry,
    *,
    method: str = AUTO,
    weights: str | Path | None = None,
    force: bool = False,
    progress: Progress | None = None,
    on_iteration: Callable[[Volume], None] | None = None,
    cancel: threading.Event | None = None,
) -> Volume:
    """Reconstruct permittivity and conductivity in 3D from a rotation scan.

    Args:
        scattered: Es/Ei [view, z, x], in any order. Views at one angle are averaged.
        angles_deg: The turntable angle of each view. A network needs 16 or more, spread over 360 degrees.
        geometry: The geometry of the measurement.
        method: A volume method of `list_methods`, or a user's function as "file.py:function" or
            "package.module:function". "auto" is the network in `weights`; without `weights`, it is the
            preferred network where that is valid for `geometry`, and otherwise a method that needs none.
        weights: A weights file to use instead of the bundled one.
        force: Use weights that failed validation. The result's `reason` then says so.
        progress: Called by an iterative method with its completed and total steps.
        on_iteration: Called by an iterative method with each intermediate volume, which is marked as stopped.
        cancel: Once it is set, an iterative method returns its best volume so far, marked as stopped.

    Raises:
        InputError: An argument is invalid, or the method is not valid for this scan.
        MethodError: The user's function failed.
    """
    selection = select_method(method, "volume", weights, geometry)
    if selection.range_violation and method == AUTO and weights is None:
        selection = next((Selection(spec) for spec in list_methods("volume") if not spec.network), selection)
    spec, network_weights, violation, failure = selection
    spec.validate_options({"weights": weights, "force": force})
    if limitation := violation or (None if force else failure):
        raise InputError(f"{spec.name} does not apply: {limitation}")
    fields, angles = average_views(scattered, angles_deg, geometry)

    if spec.is_custom:
        x_m, y_m, z_m = axes_m = make_volume_axes(ValidRange.from_geometry(geometry).grid)
        shape = (len(z_m), len(y_m), len(x_m))
        permittivity, conductivity = run_custom_method(
            spec, shape, fields, angles, geometry, tuple(axis.copy() for axis in axes_m)
        )
        return Volume(permittivity, conductivity, x_m, y_m, z_m, spec.name, source_hash=spec.source_hash)
    options = {
        "weights": network_weights or weights,
        "progress": progress,
        "on_iteration": on_iteration,
        "cancel": cancel,
    }
    volume = spec.load_implementation()(fields, angles, geometry, **spec.select_options(options))
    return replace(volume, reason=f"FORCED: {failure}") if failure else volume


def average_views(
    scattered: ArrayLike, angles_deg: ArrayLike, geometry: Geometry
) -> tuple[np.ndarray, np.ndarray]:
    """Average the frames of Es/Ei [frame, z, x] that share a turntable angle.

    Returns:
        The mean fields [view, z, x], and their distinct angles in degrees, ascending from 0.

    Raises:
        InputError: `scattered` does not fit `geometry`, or `angles_deg` lacks a finite angle for each frame.
    """
    fields, angles = geometry.validate_field(scattered), np.asarray(angles_deg, float)
    if fields.ndim != 3 or angles.shape != fields.shape[:1] or not angles.size:
        raise InputError(
            "expected fields [view, z, x] and an angle for each, "
            f"got shapes {fields.shape} and {angles.shape}"
        )
    if not np.isfinite(angles).all():
        raise InputError(f"angles_deg must be finite, got {angles[~np.isfinite(angles)][0]}")
    distinct, view_indices, counts = np.unique(
        normalise_angles(angles), return_inverse=True, return_counts=True
    )
    sums = np.zeros((len(distinct), *geometry.shape), np.complex64)
    np.add.at(sums, view_indices, fields)
    return sums / counts[:, None, None].astype(np.float32), distinct
