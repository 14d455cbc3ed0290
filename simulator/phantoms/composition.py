"""Variants of a phantom: other tissue values, tumours added or removed, and a chest wall."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import scipy

from recon.errors import InputError
from recon.media import Medium, Tissue, get_material
from simulator.phantoms.phantom import Part, Phantom
from simulator.phantoms.shapes import Cylinder, Shape, Sphere
from simulator.phantoms.voxels import PermittivityVolume, Voxels, get_tissue_name

MUSCLE = get_material("muscle")
MAX_TUMOUR_DIAMETER_M = 0.1
MAX_CHEST_WALL_M = 0.1
_MODIFIED_SUFFIX = " (modified)"

type Material = str | Medium | tuple[float, float]
"""The name of a material, a medium, or (permittivity, conductivity in S/m)."""


def compose_phantom(
    phantom: Phantom,
    *,
    tissues: Mapping[str, Material] | None = None,
    remove_tumours: bool = False,
    tumours: Iterable[tuple[Sequence[float], float]] = (),
    chest_wall_m: float = 0.0,
) -> Phantom:
    """Return a variant of `phantom`.

    Args:
        phantom: The base, from `load_phantom`.
        tissues: A new material for each tissue name, as in {"gland": (30, 1.0), "fat": "fat-high"}. A named
            material follows the frequency, and numbers are used at any frequency.
        remove_tumours: Whether to replace the base's tumours with the tissue that surrounds them.
        tumours: Spherical tumours to add, each as ((x, y, z), diameter) in metres, at turntable angle 0.
        chest_wall_m: The thickness of a muscle disc above the base, in metres; 0 for none.

    Raises:
        InputError: The phantom lacks a tissue, a tumour lies outside it, or a length is out of range.
    """
    parts = _remove_tumours(phantom) if remove_tumours else list(phantom.parts)
    parts += [_create_tumour(phantom, centre_m, diameter_m) for centre_m, diameter_m in tumours]
    if chest_wall_m:
        if not parts:
            raise InputError(f"the phantom {phantom.name} is empty, so it cannot have a chest wall")
        parts.append(create_chest_wall(parts[0], chest_wall_m))
    for name, material in (tissues or {}).items():
        parts = _replace_tissue(replace(phantom, parts=tuple(parts)), name.lower(), material)
    if tuple(parts) == phantom.parts:
        return phantom
    return Phantom(
        phantom.name.removesuffix(_MODIFIED_SUFFIX) + _MODIFIED_SUFFIX, tuple(parts), phantom.offset_m
    )


def get_tissues(phantom: Phantom) -> dict[str, Tissue]:
    """Return the phantom's tissues by name. Of several with one name, it returns the last."""
    return {medium.name: medium for medium in phantom.media if isinstance(medium, Tissue)}


def resolve_material(material: Material) -> Medium:
    """Convert the name of a material, or (permittivity, conductivity in S/m), to a medium.

    Raises:
        InputError: The name is unknown, or a value is out of range.
    """
    if isinstance(material, str):
        return get_material(material)
    if isinstance(material, Medium):
        return material
    if np.shape(material) != (2,):
        raise InputError(f"a material is a name or (permittivity, conductivity), not {material!r}")
    return Medium(*material)


def create_chest_wall(
    part: Part, thickness_m: float = 0.02, margin_m: float = 0.01, tissue: Medium = MUSCLE
) -> Cylinder:
    """Create a horizontal disc that rests on the top of `part`.

    Args:
        part: The breast.
        thickness_m: The disc's thickness, in metres.
        margin_m: The distance by which its radius exceeds that of `part`, in metres.
        tissue: Its material.

    Raises:
        InputError: `thickness_m` is out of range.
    """
    if not 0 < thickness_m <= MAX_CHEST_WALL_M:
        raise InputError(
            f"the chest wall's thickness must be 0 to {MAX_CHEST_WALL_M * 1e3:g} mm, "
            f"not {thickness_m * 1e3:g} mm"
        )
    hull = part.compute_hull()
    centre = (hull.min(axis=0) + hull.max(axis=0))[:2] / 2
    radius_m = float(np.linalg.norm(hull[:, :2] - centre, axis=1).max()) + margin_m
    return Cylinder(
        tissue, (*centre.tolist(), float(hull[:, 2].max()) + thickness_m / 2), radius_m, thickness_m
    )


def _create_tumour(phantom: Phantom, centre_m: Sequence[float], diameter_m: float) -> Sphere:
    if np.shape(centre_m) != (3,) or not np.isfinite(centre_m).all():
        raise InputError(f"a tumour's centre must be three finite numbers, x, y and z, not {centre_m}")
    if not 0 < diameter_m <= MAX_TUMOUR_DIAMETER_M:
        raise InputError(
            f"a tumour's diameter must be 0 to {MAX_TUMOUR_DIAMETER_M * 1e3:g} mm, "
            f"not {diameter_m * 1e3:g} mm"
        )
    x, y, z = centre = np.array(centre_m, float)[:, None]
    if phantom.parts and not phantom.sample_labels(x, y, z).item():
        low, high = np.round(np.array(phantom.compute_bounds()) * 1e3).astype(int).tolist()
        raise InputError(
            f"the tumour's centre, {(centre.ravel() * 1e3).round(1).tolist()} mm, is outside the phantom "
            f"{phantom.name}, whose box extends from {low} to {high} mm"
        )
    has_voxel_values = any(isinstance(part, PermittivityVolume) for part in phantom.parts)
    tissue = None if has_voxel_values else get_tissues(phantom).get("tumour")
    local_centre_m = tuple((centre.ravel() - phantom.offset_m).tolist())
    return Sphere(tissue or get_material("tumour"), local_centre_m, diameter_m / 2)


def _replace_tissue(phantom: Phantom, name: str, material: Material) -> list[Part]:
    if name not in (names := get_tissues(phantom)):
        raise InputError(
            f"the phantom {phantom.name} has no tissue {name!r}: it has {', '.join(names) or 'none'}"
        )
    medium = resolve_material(material)
    tissue = Tissue(medium.permittivity, medium.conductivity, name, getattr(medium, "model", None))
    parts: list[Part] = []
    for part in phantom.parts:
        media = tuple(tissue if get_tissue_name(each) == name else each for each in part.media)
        if isinstance(part, PermittivityVolume) and tissue in media:
            raise InputError(
                f"the phantom {phantom.name} has values for each voxel: change {name} in its arrays"
            )
        if isinstance(part, Shape):
            part = replace(part, medium=media[0])
        elif isinstance(part, Voxels):
            part = replace(part, media=media)
        parts.append(part)
    return parts


def _remove_tumours(phantom: Phantom) -> list[Part]:
    parts: list[Part] = []
    for part in phantom.parts:
        names = [get_tissue_name(medium) for medium in part.media]
        if set(names) != {"tumour"}:
            parts.append(_fill_tumours(part, names) if isinstance(part, Voxels) else part)
    return parts


def _fill_tumours(part: Voxels, names: list[str | None]) -> Voxels:
    """Give each tumour voxel the label and values of the nearest voxel of interior tissue."""
    is_tumour = np.array([False, *(name == "tumour" for name in names)])[part.volume]
    if not is_tumour.any():
        return part
    (box,) = scipy.ndimage.find_objects(is_tumour.view(np.uint8))
    box = tuple(slice(max(side.start - 1, 0), side.stop + 1) for side in box)
    is_host = np.array([False, *(name not in ("tumour", "skin", "plastic") for name in names)])[
        part.volume[box]
    ]
    if not is_host.any():
        is_host = ~is_tumour[box]
    nearest = scipy.ndimage.distance_transform_edt(
        ~is_host, part.spacing_m[::-1], return_distances=False, return_indices=True
    )
    arrays: dict[str, Any] = {
        name: value.copy() for name, value in vars(part).items() if isinstance(value, np.ndarray)
    }
    for array in arrays.values():
        np.copyto(array[box], array[box][tuple(nearest)], where=is_tumour[box])
    return replace(part, **arrays)
