"""Planar reconstruction: select a method that is valid for a geometry, and run it on each frame."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from recon.errors import InputError
from recon.geometry import Geometry
from recon.methods.custom import run_custom_method
from recon.methods.registry import AUTO, CURRENTS_ONLY
from recon.planar.backprop import backpropagate
from recon.planar.method_selection import select_method
from recon.planar.result import Image, PlanarEstimate


def reconstruct(
    scattered: ArrayLike,
    geometry: Geometry,
    *,
    method: str = AUTO,
    depth_m: float = 0.0,
    weights: str | Path | None = None,
    disc: str | None = None,
    outline: ArrayLike | None = None,
    force: bool = False,
) -> Image:
    """Reconstruct the currents of each frame, and its permittivity and conductivity in the plane y = 0.

    Args:
        scattered: Es/Ei [..., z, x]. Leading axes are a batch.
        geometry: The geometry of the measurement.
        method: A planar method of `list_methods`, or a user's function as "file.py:function" or
            "package.module:function". "auto" is the preferred network, or the one in `weights`; where that is
            not valid, the result has only the currents and the reason.
        depth_m: The y of the plane in which the currents are focused.
        weights: A weights file to use instead of the bundled one.
        disc: The band limit of the currents: "visible" (the default) or "half".
        outline: A mask [z, x] of the object. Outside it, the maps are set to the coupling medium.
        force: Keep the maps of rejected frames, and use weights that failed validation. Such frames are
            marked. This never overrides the valid range of the geometry.

    Raises:
        InputError: An argument is invalid, or the named method is not valid for `geometry`.
        MethodError: The user's function failed.
    """
    spec, network_weights, violation, failure = select_method(method, "planar", weights, geometry)
    field = geometry.validate_field(scattered)
    currents = backpropagate(field, geometry, depth_m, disc or "visible")
    batch_shape, frames = field.shape[:-2], field.reshape(-1, *geometry.shape)
    is_outside = None if outline is None else _validate_outline(outline, geometry) == 0

    if limitation := violation or (None if force else failure):
        if method != AUTO:
            raise InputError(f"{method} does not apply: {limitation}")
        return _make_currents_image(currents, limitation)
    if spec.name == CURRENTS_ONLY:
        return _make_currents_image(currents, "back-propagation gives currents only")
    if not len(frames):
        return _make_currents_image(currents, "there are no frames")

    if spec.is_custom:
        estimate = PlanarEstimate(run_custom_method(spec, frames.shape, frames, geometry))
    else:
        estimate = spec.load_implementation()(
            frames, geometry, **spec.select_options({"weights": network_weights})
        )
    reasons = np.full(len(frames), failure or "", object)
    if estimate.rejection_reasons is not None:
        reasons = np.where(estimate.rejection_reasons != "", estimate.rejection_reasons, reasons)
    is_rejected = reasons != ""
    if is_rejected.all() and not force:
        return _make_currents_image(currents, reasons.reshape(batch_shape))

    maps = dict(zip(spec.outputs, estimate.maps, strict=True))
    for name, values in maps.items():
        if is_outside is not None:
            values[:, is_outside] = getattr(geometry.medium, name, 0)
        if not force:
            values[is_rejected] = np.nan
    object_depth_m = estimate.object_depth_m
    if object_depth_m is not None:
        object_depth_m = np.where(is_rejected & (not force), np.nan, object_depth_m).reshape(batch_shape)
    return Image(
        currents,
        spec.name,
        **{name: values.reshape(field.shape) for name, values in maps.items()},
        reason=next(iter(reasons[is_rejected]), None),
        rejection_reasons=reasons.reshape(batch_shape),
        forced=(is_rejected & force).reshape(batch_shape),
        weights_hash=network_weights.hash if network_weights else None,
        source_hash=spec.source_hash,
        object_depth_m=object_depth_m,
    )


def _make_currents_image(currents: np.ndarray, reasons: str | np.ndarray) -> Image:
    batch_shape, reason_array = currents.shape[:-2], np.asarray(reasons, object)
    return Image(
        currents,
        CURRENTS_ONLY,
        reason=reason_array.flat[0],
        rejection_reasons=np.broadcast_to(reason_array, batch_shape),
        forced=np.zeros(batch_shape, bool),
    )


def _validate_outline(outline: ArrayLike, geometry: Geometry) -> np.ndarray:
    mask = geometry.validate_field(np.asarray(outline) * 1, "the outline")
    if mask.ndim != 2:
        raise InputError(f"outline must be one mask [z, x], got shape {mask.shape}")
    return mask
