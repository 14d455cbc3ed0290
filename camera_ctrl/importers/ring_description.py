"""The TOML file that describes a ring of antennas, and names its Touchstone scans if it has any."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from camera_ctrl.importers.quantities import FREQUENCY_TOLERANCE, spread_frequencies
from camera_ctrl.importers.ring_calibration import calibrate_scan
from camera_ctrl.importers.touchstone import read_sweep
from recon.errors import InputError
from recon.media import Medium
from recon.ring.scan import MAX_RECEIVERS, MAX_SOURCES, Ring, Scan, as_points

MAX_BYTES = 1 << 20


class _Description(BaseModel):
    """The TOML file. File names are relative to it."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    object: str | None = None
    empty: str | None = None
    permittivity: Annotated[float, Field(ge=1)]
    conductivity: Annotated[float, Field(ge=0)] = 0.0
    antennas_mm: Annotated[list[tuple[float, float]], Field(min_length=3, max_length=MAX_SOURCES)]
    receivers_mm: (
        Annotated[list[tuple[float, float]], Field(min_length=1, max_length=MAX_RECEIVERS)] | None
    ) = None
    frequencies_ghz: Annotated[list[float], Field(min_length=1)] | None = None


def read_ring(path: str | Path) -> Ring:
    """Read the ring of a TOML file. Without `frequencies_ghz`, it has those that `read_touchstone` selects.

    Raises:
        InputError: The file is unreadable or invalid, or gives no frequencies.
    """
    path = Path(path)
    description = _read_description(path)
    if description.frequencies_ghz:
        return _build_ring(path, description, np.unique(description.frequencies_ghz) * 1e9)
    if not (name := description.empty or description.object):
        raise InputError(f"{path} needs frequencies_ghz, because it names no Touchstone scans")
    sweep_hz, _ = read_sweep(path.parent / name)
    return _build_ring(path, description, sweep_hz[spread_frequencies(sweep_hz)])


def list_touchstone_files(path: Path) -> list[Path]:
    """Return the paths of the scans that the TOML file `path` names."""
    description = _read_description(path)
    return [path.parent / name for name in (description.object, description.empty) if name]


def read_touchstone(path: Path) -> Scan:
    """Read the two N-port scans that the TOML file `path` names, and calibrate one by the other.

    Raises:
        InputError: A file is unreadable or invalid, or the files do not match.
    """
    description = _read_description(path)
    if not (description.object and description.empty) or description.receivers_mm:
        raise InputError(
            f"{path} must set object and empty, the Touchstone scans with and without the object, "
            "and list every port under antennas_mm, without receivers_mm"
        )
    total_path, empty_path = path.parent / description.object, path.parent / description.empty
    (sweep_hz, total), (empty_sweep_hz, empty) = read_sweep(total_path), read_sweep(empty_path)
    if total.shape[1] != empty.shape[1]:
        raise InputError(f"{total_path} has {total.shape[1]} ports, but {empty_path} has {empty.shape[1]}")
    if total.shape[1] != len(description.antennas_mm):
        raise InputError(
            f"{path} lists {len(description.antennas_mm)} antennas for scans of {total.shape[1]} ports"
        )
    if len(sweep_hz) != len(empty_sweep_hz) or not np.allclose(sweep_hz, empty_sweep_hz, rtol=1e-6):
        raise InputError(
            f"the scans' frequencies differ: {total_path} has {_format_sweep(sweep_hz)}, "
            f"and {empty_path} has {_format_sweep(empty_sweep_hz)}"
        )
    if np.array_equal(total, empty):
        raise InputError(f"{total_path} and {empty_path} hold the same readings")
    indices = _select_frequencies(path, sweep_hz, description.frequencies_ghz)
    # S[i, j] is received at port i from port j.
    return calibrate_scan(
        _build_ring(path, description, sweep_hz[indices]), total[indices].mT, empty[indices].mT
    )


def _read_description(path: Path) -> _Description:
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than {MAX_BYTES >> 20} MiB, the limit of a ring's description")
    try:
        values = tomllib.loads(path.read_text("utf-8-sig"))
        return _Description.model_validate(values)
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()[:3])
        raise InputError(f"{path}: {'; '.join(faults)}") from error
    except ValueError as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}") from error


def _build_ring(path: Path, description: _Description, frequencies_hz: np.ndarray) -> Ring:
    antennas_mm = description.antennas_mm
    for index, position in enumerate(antennas_mm):
        if (first_index := antennas_mm.index(position)) < index:
            raise InputError(
                f"{path}: antennas {first_index + 1} and {index + 1} are both at {list(position)} mm"
            )
    sources_m, receivers_m = (
        as_points(np.array(points) / 1e3) for points in (antennas_mm, description.receivers_mm or antennas_mm)
    )
    medium = Medium(description.permittivity, description.conductivity)
    try:
        return Ring(sources_m, receivers_m, tuple(frequencies_hz.tolist()), medium)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _format_sweep(sweep_hz: np.ndarray) -> str:
    return f"{len(sweep_hz)} from {sweep_hz[0] / 1e9:g} to {sweep_hz[-1] / 1e9:g} GHz"


def _select_frequencies(
    path: Path, sweep_hz: np.ndarray, requested_ghz: Sequence[float] | None
) -> np.ndarray:
    """Return the indices of the swept frequencies nearest to the requested ones."""
    if requested_ghz is None:
        return spread_frequencies(sweep_hz)
    for frequency_ghz in requested_ghz:
        if (
            not sweep_hz[0] * (1 - FREQUENCY_TOLERANCE)
            <= frequency_ghz * 1e9
            <= sweep_hz[-1] * (1 + FREQUENCY_TOLERANCE)
        ):
            raise InputError(
                f"{path}: frequencies_ghz has {frequency_ghz:g} GHz, "
                f"but the scans' frequencies are {_format_sweep(sweep_hz)}"
            )
    return np.unique([abs(sweep_hz - frequency_ghz * 1e9).argmin() for frequency_ghz in requested_ghz])
