"""Phantoms written as TOML: a base, changes to it, and shapes. Lengths are in millimetres."""

import re
import tomllib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from recon.errors import InputError
from recon.media import Medium, get_material
from simulator.phantoms.composition import compose_phantom
from simulator.phantoms.meshes import read_mesh
from simulator.phantoms.phantom import MAX_MEDIA, Part, Phantom
from simulator.phantoms.shapes import Box, Cylinder, Sphere
from simulator.phantoms.volume_files import UP_DIRECTIONS, VOLUME_SUFFIXES, VolumeOptions, read_volume

MAX_FILE_BYTES = 1 << 20
BACKGROUND = "background"
_ARRAY_HEADER = re.compile(r"""^[ \t]*\[\[[ \t]*["']?(\w+)["']?[ \t]*\]\]""", re.MULTILINE)

type Length = Annotated[float, Field(gt=0, le=1000)]
type Coordinate = Annotated[float, Field(ge=-1000, le=1000)]
type Point = tuple[Coordinate, Coordinate, Coordinate]
type Interval = tuple[float, float]


def _convert_to_metres(millimetres: tuple[float, ...]) -> tuple[float, ...]:
    return tuple(value / 1e3 for value in millimetres)


def _convert_keys_to_lower_case(table: Any) -> Any:
    if not isinstance(table, dict):
        return table
    lowered = {key.lower(): value for key, value in table.items()}
    if len(lowered) < len(table):
        raise ValueError("a key is given twice, in different letter case")
    return lowered


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _normalise_keys(cls, values: Any) -> Any:
        return _convert_keys_to_lower_case(values)


class _Material(_Table):
    material: str | None = None
    permittivity: float | None = Field(default=None, ge=1)
    conductivity: float | None = Field(default=None, ge=0)

    @model_validator(mode="after")
    def _validate_choice(self) -> Self:
        self.get_medium()
        return self

    def get_medium(self) -> Medium:
        if self.material is None and self.permittivity is not None and self.conductivity is not None:
            return Medium(self.permittivity, self.conductivity)
        if self.material is not None and self.permittivity is None and self.conductivity is None:
            return get_material(self.material)
        raise ValueError("give either material, or both permittivity and conductivity")


class _Sphere(_Material):
    centre_mm: Point = (0, 0, 0)
    radius_mm: Length

    def build_part(self, directory: Path) -> Part:
        return Sphere(self.get_medium(), _convert_to_metres(self.centre_mm), self.radius_mm / 1e3)


class _Cylinder(_Sphere):
    length_mm: Length
    axis: Literal["x", "y", "z"] = "z"

    def build_part(self, directory: Path) -> Part:
        size_m = self.radius_mm / 1e3, self.length_mm / 1e3
        return Cylinder(
            self.get_medium(), _convert_to_metres(self.centre_mm), *size_m, "xyz".index(self.axis)
        )


class _Box(_Material):
    centre_mm: Point = (0, 0, 0)
    size_mm: tuple[Length, Length, Length]

    def build_part(self, directory: Path) -> Part:
        return Box(self.get_medium(), _convert_to_metres(self.centre_mm), _convert_to_metres(self.size_mm))


class _Mesh(_Material):
    file: str
    scale: float = Field(default=1, gt=0)
    offset_mm: Point = (0, 0, 0)

    def build_part(self, directory: Path) -> Part:
        return read_mesh(
            directory / self.file, self.get_medium(), self.scale, _convert_to_metres(self.offset_mm)
        )


_SHAPES: dict[str, type[_Sphere | _Box | _Mesh]] = {
    "sphere": _Sphere,
    "cylinder": _Cylinder,
    "box": _Box,
    "mesh": _Mesh,
}


class _Tumour(_Table):
    centre_mm: Point
    diameter_mm: Length


def _expand_material(value: Any) -> Any:
    """Convert the short form of a material, its name, to a table."""
    if not isinstance(value, str):
        return value
    return None if value.lower() == BACKGROUND else {"material": value}


class _Settings(_Table):
    """The file's keys other than its shapes."""

    base: str | None = None
    labels: dict[float, Annotated[_Material | None, BeforeValidator(_expand_material)]] | None = None
    crop_mm: tuple[Interval, Interval, Interval] | None = None
    up: str = "superior"
    remove_tumours: bool = False
    tumour: list[_Tumour] = Field(default=[], max_length=MAX_MEDIA)
    tissues: dict[str, Annotated[_Material, BeforeValidator(_expand_material)]] = {}
    chest_wall_mm: float = Field(default=0, ge=0, strict=True)


def read_toml_phantom(path: Path, load_base: Callable[[str, Path], Phantom]) -> Phantom:
    """Read a TOML phantom.

    Args:
        path: The file.
        load_base: Loads a phantom from the value of `base` and the directory to which it is relative.

    Raises:
        InputError: The file, or a file that it names, is unreadable or invalid.
    """
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ValueError(f"it is larger than {MAX_FILE_BYTES >> 20} MiB")
        settings, shapes = _parse_file(path.read_text(encoding="utf-8-sig"))
        base = compose_phantom(
            _load_base(settings, path.parent, load_base), remove_tumours=settings.remove_tumours
        )
        shape_parts = tuple(shape.build_part(path.parent) for shape in shapes)
        phantom = compose_phantom(
            replace(base, name=settings.base or path.name, parts=base.parts + shape_parts),
            tissues={name: material.get_medium() for name, material in settings.tissues.items()},
            tumours=[
                (_convert_to_metres(each.centre_mm), each.diameter_mm / 1e3) for each in settings.tumour
            ],
            chest_wall_m=settings.chest_wall_mm / 1e3,
        )
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read the phantom {path}: {error}") from error
    return replace(phantom, name=str(path.resolve()))


def _load_base(settings: _Settings, directory: Path, load_base: Callable[[str, Path], Phantom]) -> Phantom:
    if not (volume_keys := settings.model_fields_set & {"labels", "crop_mm", "up"}):
        return Phantom("empty") if settings.base is None else load_base(settings.base, directory)
    if settings.base is None or not settings.base.lower().endswith(VOLUME_SUFFIXES):
        raise ValueError(f"{min(volume_keys)} needs a base that is a volume file, not {settings.base!r}")
    if settings.up not in UP_DIRECTIONS:
        raise ValueError(f"up must be one of {', '.join(UP_DIRECTIONS)}, not {settings.up!r}")
    labels = None
    if settings.labels is not None:
        labels = {
            label: material.get_medium() if material else None for label, material in settings.labels.items()
        }
    return read_volume(directory / settings.base, VolumeOptions(labels, settings.crop_mm, settings.up))


def _parse_file(text: str) -> tuple[_Settings, list[_Sphere | _Box | _Mesh]]:
    """Return the settings, and the shapes in the order of the file, which `tomllib` does not preserve."""
    tables, headers = tomllib.loads(text), _ARRAY_HEADER.findall(text)
    entries = {name: tables.pop(name) for name in list(tables) if name.lower() in _SHAPES}
    for name, values in entries.items():
        if not isinstance(values, list) or len(values) != headers.count(name):
            raise ValueError(f"start each {name} with [[{name}]], in double brackets, on a line of its own")
    for name in headers:
        if name.lower() not in (*_SHAPES, "tumour"):
            raise ValueError(f"there is no shape {name!r}: choose from {', '.join(_SHAPES)}, tumour")
    settings = _validate_table(_Settings, tables, "the file")
    headers = [name for name in headers if name in entries]
    if len(headers) > MAX_MEDIA or not (headers or settings.base or settings.tumour):
        raise ValueError(f"it has {len(headers)} shapes, and a phantom has a base or 1 to {MAX_MEDIA} shapes")
    return settings, [
        _validate_table(_SHAPES[name.lower()], entries[name].pop(0), f"shape {number} ({name.lower()})")
        for number, name in enumerate(headers, 1)
    ]


def _validate_table[T: _Table](model: type[T], values: dict[str, Any], subject: str) -> T:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        faults = []
        for fault in error.errors()[:3]:
            location = ".".join(map(str, fault["loc"]))
            if fault["type"] == "extra_forbidden":
                is_misplaced = fault["loc"][-1] in _Settings.model_fields
                faults.append(
                    f"{location} must precede the first table" if is_misplaced else f"{location} is unknown"
                )
            else:
                value = "" if isinstance(fault["input"], dict) else f" = {fault['input']!r}"
                faults.append(f"{location}{value}: {fault['msg'].removeprefix('Value error, ')}".lstrip(": "))
        raise ValueError(
            f"in {subject}, {'; '.join(faults)}. It takes {', '.join(model.model_fields)}"
        ) from error
