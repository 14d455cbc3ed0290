"""Phantoms from files of voxels: label maps, and volumes of permittivity and conductivity."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from recon.errors import InputError
from recon.geometry import WARM_WATER, make_centred_axis
from recon.media import Medium, Tissue
from simulator.phantoms.medical_images import IMAGE_SUFFIXES, read_image
from simulator.phantoms.phantom import MAX_MEDIA, Phantom
from simulator.phantoms.serialisation import DESCRIPTION_KEY, Arrays, decode_phantom, read_archive
from simulator.phantoms.voxels import TISSUES, PermittivityVolume, Voxels, get_tissue_name

VOLUME_SUFFIXES = (".npz", *IMAGE_SUFFIXES)
# For each anatomical direction, the rotation that makes it +z: two axes of [z, y, x], and quarter turns.
UP_DIRECTIONS = {
    "superior": ((0, 1), 0),
    "inferior": ((0, 1), 2),
    "posterior": ((0, 1), 1),
    "anterior": ((0, 1), 3),
    "left": ((0, 2), 1),
    "right": ((0, 2), 3),
}
_MINIMUM_VALUES = {"permittivity": 1, "conductivity": 0}
_VALUE_NAMES = tuple(_MINIMUM_VALUES)
_ARRAY_PATTERNS = {
    "labels": "labels",
    "permittivity": "(relative_)?permittivity|eps(ilon)?(_?r)?",
    "conductivity": "conductivity|sigma",
}


@dataclass(frozen=True)
class VolumeOptions:
    """How a file of voxels is interpreted.

    Attributes:
        labels: The medium of each label, or None for the coupling medium, which is the default of label 0.
        crop_mm: The (minimum, maximum) of x, y and z to keep, in the file's coordinates.
        up: The key of `UP_DIRECTIONS` that becomes +z.
    """

    labels: Mapping[float, Medium | None] | None = None
    crop_mm: tuple[tuple[float, float], ...] | None = None
    up: str = "superior"


def read_volume(path: Path, options: VolumeOptions | None = None) -> Phantom:
    """Read a phantom from a file with one of `VOLUME_SUFFIXES`. Its box, after cropping, is centred.

    Raises:
        InputError: The file is unreadable, exceeds a size limit, or has invalid labels or values.
    """
    name = str(path.resolve())
    try:
        if not path.is_file():
            raise InputError("there is no such file")
        if path.suffix.lower() != ".npz":
            labels, spacing_mm, centre_mm = read_image(path)
            arrays = {"labels": labels}
        elif DESCRIPTION_KEY in (archive := read_archive(path)):
            if options:
                raise InputError("labels, crop_mm and up do not apply to a saved phantom")
            return replace(decode_phantom(archive), name=name)
        else:
            arrays, spacing_mm, centre_mm = _select_arrays(archive), _get_spacing(archive), np.zeros(3)
        part = _build_part(arrays, spacing_mm, centre_mm, options or VolumeOptions())
    except InputError as error:
        raise InputError(f"cannot read the phantom {path}: {error}") from error
    return Phantom(name, (part,) if part.volume.any() else ())


def _select_arrays(archive: Arrays) -> Arrays:
    arrays = {
        name: array
        for name, pattern in _ARRAY_PATTERNS.items()
        for key, array in archive.items()
        if re.fullmatch(pattern, key, re.IGNORECASE)
    }
    if not arrays or (_VALUE_NAMES[0] in arrays) != (_VALUE_NAMES[1] in arrays):
        raise InputError(
            f"it must hold labels, or both permittivity and conductivity, but holds: {', '.join(archive)}"
        )
    shape = next(iter(arrays.values())).shape
    for name, array in arrays.items():
        if array.ndim != 3 or array.shape != shape or not array.size or array.dtype.kind not in "biuf":
            raise InputError(
                f"{name} must be real numbers [z, y, x], all arrays of one shape, "
                f"not {array.dtype} of shape {array.shape}"
            )
    return arrays


def _get_spacing(archive: Arrays) -> np.ndarray:
    """Return the voxel's sides (x, y, z) in mm."""
    voxel_mm = archive.get("voxel_mm", np.array([])).ravel()
    is_valid = voxel_mm.dtype.kind in "iuf" and ((voxel_mm > 0) & (voxel_mm < np.inf)).all()
    if not is_valid or voxel_mm.size not in (1, 3):
        raise InputError(f"voxel_mm must be one positive number, or three as [z, y, x], not {voxel_mm}")
    return np.broadcast_to(voxel_mm.astype(float), 3)[::-1]


def _build_part(
    arrays: Arrays, spacing_mm: np.ndarray, centre_mm: np.ndarray, options: VolumeOptions
) -> Voxels:
    box = _find_crop_box(next(iter(arrays.values())).shape, spacing_mm, centre_mm, options.crop_mm)
    axes, quarter_turns = UP_DIRECTIONS[options.up]
    arrays = {name: np.rot90(array[box], quarter_turns, axes) for name, array in arrays.items()}
    sides_m = (spacing_mm[::-1] / 1e3).tolist()
    if quarter_turns % 2:
        sides_m[axes[0]], sides_m[axes[1]] = sides_m[axes[1]], sides_m[axes[0]]
    voxel_m = sides_m[0] if len(set(sides_m)) == 1 else tuple(sides_m[::-1])

    if "labels" not in arrays:
        permittivity, conductivity = (arrays[name] for name in _VALUE_NAMES)
        is_water = (permittivity == WARM_WATER.permittivity) & (conductivity == WARM_WATER.conductivity)
        is_inside = ~(is_water | np.isnan(permittivity) | (permittivity == 0))
        part = Voxels(np.ascontiguousarray(is_inside, np.uint8), voxel_m, (WARM_WATER,))
    else:
        volume, media = _map_labels(arrays["labels"], options.labels)
        part = Voxels(volume, voxel_m, media)
    if options.crop_mm and not part.volume.any():
        raise InputError(f"crop_mm = {np.array(options.crop_mm).tolist()} contains no tissue")
    return _attach_values(part, arrays) if _VALUE_NAMES[0] in arrays else part


def _find_crop_box(
    shape: tuple[int, ...],
    spacing_mm: np.ndarray,
    centre_mm: np.ndarray,
    crop_mm: tuple[tuple[float, float], ...] | None,
) -> tuple[slice, ...]:
    """Return the slices [z, y, x] of the voxels whose centres lie within `crop_mm`."""
    box = []
    for index, limits in enumerate(crop_mm or ()):
        coordinates = centre_mm[index] + make_centred_axis(shape[2 - index], spacing_mm[index])
        indices = np.flatnonzero((coordinates >= min(limits)) & (coordinates <= max(limits)))
        if not len(indices):
            raise InputError(
                f"crop_mm has {'xyz'[index]} = {list(limits)}, but the volume extends from "
                f"{coordinates[0]:g} to {coordinates[-1]:g} mm"
            )
        box.append(slice(indices[0], indices[-1] + 1))
    return tuple(box[::-1])


def _map_labels(
    labels: np.ndarray, table: Mapping[float, Medium | None] | None
) -> tuple[np.ndarray, tuple[Medium, ...]]:
    """Renumber `labels` as uint8, with 0 for the coupling medium and n for the nth of the returned media."""
    label_media: dict[float, Medium | None] = {0: None}
    label_media.update(enumerate(TISSUES, 1) if table is None else table.items())
    keys = np.array(sorted(label_media))
    media = tuple(dict.fromkeys(medium for key in keys if (medium := label_media[key])))
    if len(media) > MAX_MEDIA:
        raise InputError(f"[labels] has {len(media)} materials, and the limit is {MAX_MEDIA}")
    numbers = np.array([(None, *media).index(label_media[key]) for key in keys], np.uint8)
    if labels.dtype.kind == "f":
        keys = keys.astype(labels.dtype)
    volume = np.empty(labels.shape, np.uint8)
    # One slice at a time, because the indices are eight times as large as the volume.
    for level, values in zip(volume, labels, strict=True):
        indices = keys.searchsorted(values).clip(max=len(keys) - 1)
        if (is_unknown := keys[indices] != values).any():
            known = (
                "labels must be 0 (coupling medium), 1 (skin), 2 (fat), 3 (gland) or 4 (tumour)"
                if table is None
                else f"the known labels are {', '.join(f'{key:g}' for key in keys)}"
            )
            raise InputError(
                f"it has the label {values[is_unknown][0]:g}, but {known}. "
                "Assign each label a material under [labels] in a TOML phantom"
            )
        level[:] = numbers[indices]
    return volume, media


def _attach_values(part: Voxels, arrays: Arrays) -> PermittivityVolume:
    is_inside = part.volume > 0
    values = {
        name: np.ascontiguousarray(np.where(is_inside, arrays[name], 0), np.float32) for name in _VALUE_NAMES
    }
    for name, array in values.items():
        minimum = _MINIMUM_VALUES[name]
        if (is_invalid := is_inside & ~((array >= minimum) & (array < np.inf))).any():
            raise InputError(f"{name} must be finite and at least {minimum}, not {array[is_invalid][0]:g}")
    media: list[Medium] = []
    for label, medium in enumerate(part.media, 1):
        permittivity, conductivity = (
            float(array.max(where=part.volume == label, initial=_MINIMUM_VALUES[name]))
            for name, array in values.items()
        )
        tissue_name = get_tissue_name(medium)
        media.append(
            Tissue(permittivity, conductivity, tissue_name)
            if tissue_name
            else Medium(permittivity, conductivity)
        )
    return PermittivityVolume(
        part.volume,
        part.voxel_m,
        tuple(media),
        permittivity=values["permittivity"],
        conductivity=values["conductivity"],
    )
