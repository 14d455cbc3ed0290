"""Create a run from fields that were measured or simulated elsewhere."""

import math
import threading
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from camera_ctrl.calibration.gain_map import MAX_DEAD_FRACTION
from camera_ctrl.files.frame_batches import iterate_frame_indices
from camera_ctrl.files.output_paths import validate_output_path
from camera_ctrl.files.run_appender import create_run
from camera_ctrl.files.run_layout import RunHeader
from camera_ctrl.frame import Frame
from camera_ctrl.importers.arrays import ImportedFields, read_fields
from camera_ctrl.importers.quantities import FREQUENCY_TOLERANCE, is_conjugate_convention
from camera_ctrl.importers.table_grid import POSITION_TOLERANCE
from camera_ctrl.jobs.result import JobResult, format_count
from recon.errors import InputError
from recon.geometry import Geometry
from recon.media import Medium
from recon.planar.interpolation import interpolate_missing_elements
from recon.progress import Progress

# For each setting of a geometry, its description and the factor to the unit in it.
_SETTING_FORMATS = {
    "frequency_hz": ("{:g} GHz", 1e-9),
    "distance_m": ("a distance of {:g} mm", 1e3),
    "pitch_m": ("a pitch of {:g} mm", 1e3),
    "medium_permittivity": ("a medium of permittivity {:g}", 1),
    "medium_conductivity": ("a medium of {:g} S/m", 1),
}
_MAX_PITCH_MISMATCH = 0.02


def import_fields(
    fields: str | Path,
    output_path: str | Path,
    geometry: Geometry | Mapping[str, float | None] | None = None,
    *,
    convention: str | None = None,
    variable: str | None = None,
    empty: str | Path | None = None,
    empty_variable: str | None = None,
    incident: str | Path | None = None,
    incident_variable: str | None = None,
    order: str | None = None,
    top_first: bool = False,
    angles_deg: Sequence[float] | None = None,
    simulated: bool = False,
    overwrite: bool = False,
    progress: Progress | None = None,
    cancel: threading.Event | None = None,
) -> JobResult:
    """Write a run from a file of fields on a plane.

    Args:
        fields: A file with one of `FIELD_SUFFIXES`. It holds Es/Ei, unless `empty` or `incident` is given.
        output_path: The new run file.
        geometry: A geometry, or any of frequency_hz, distance_m, pitch_m, medium_permittivity and
            medium_conductivity. The others come from the file, or else from the default camera. The shape
            is always the file's. The frequency also selects one of a sweep.
        convention: The time dependence, "+jwt" or "-iwt". By default it is the file's, or else "+jwt".
        variable: The name of the field in `fields`.
        empty: A file with the field of the empty tank; `fields` then holds the total field.
        empty_variable: The name of that field, in `empty` or else in `fields`.
        incident: A file with the incident field; `fields` then holds the scattered field in the same unit.
        incident_variable: The name of that field, in `incident` or else in `fields`.
        order: The axes of an array, such as "zxf", with f for the frame.
        top_first: Whether the first row is the highest.
        angles_deg: The turntable angle of each frame.
        simulated: Whether to mark the run as simulated.
        overwrite: Whether an existing run may be replaced.
        progress: Called with the numbers of written and of all frames.
        cancel: Stops the job when set, leaving no file.

    Returns:
        The result, whose warnings list every setting that was assumed.

    Raises:
        InputError: A file is unreadable or ambiguous, the files do not match, or an option is invalid.
    """
    validate_output_path(output_path, overwrite, kind="run", inputs=[fields, empty, incident])
    is_total = bool(empty or empty_variable)
    if is_total and (incident or incident_variable):
        raise InputError("give --empty for a total field or --incident for a scattered field, not both")
    given = _get_settings(geometry)
    read = partial(read_fields, order=order, top_first=top_first, frequency_hz=given.get("frequency_hz"))
    source, reference = read(fields, variable=variable), None
    origin, reference_path = Path(fields).name, empty or incident or fields
    if is_total or incident or incident_variable:
        reference = read(
            reference_path, variable=empty_variable or incident_variable, default_variable=variable
        )
        _validate_reference(source, reference, f"{fields} and {reference_path}")
    if empty or incident:
        origin += f" over the {'empty tank' if empty else 'incident field'} of {Path(reference_path).name}"

    centre_m = source.centre_m or (geometry.centre_m if isinstance(geometry, Geometry) else (0.0, 0.0))
    retina, assumptions = _build_geometry(source, given, centre_m)
    if not (source_convention := convention or source.convention):
        assumptions.append("the time convention exp(+jwt)")
    is_conjugate = is_conjugate_convention(source_convention or "+jwt")
    reference_convention = convention or (reference and reference.convention) or source_convention
    is_reference_conjugate = is_conjugate_convention(reference_convention or "+jwt")
    frame_count = len(source.values)
    angles = _validate_angles(
        source.angles_deg if angles_deg is None else np.asarray(angles_deg, float), frame_count
    )

    header = RunHeader(retina, simulated or source.is_simulated, source=origin)
    with create_run(output_path, header, overwrite=overwrite) as run:
        for index in iterate_frame_indices(frame_count, progress, cancel):
            field = retina.validate_field(source.values[index], f"frame {index} of {fields}")
            field = field.conj() if is_conjugate else field
            if reference:
                divisor = retina.validate_field(
                    reference.values[index % len(reference.values)], f"the incident field of {reference_path}"
                )
                if is_reference_conjugate:
                    divisor = divisor.conj()
                field = _normalise_field(field - divisor if is_total else field, divisor, retina)
            run.append(Frame(field, retina, angle_deg=float(angles[index])))

    warnings = [f"Not given, so assumed: {'; '.join(assumptions)}."] if assumptions else []
    stated_hz = source.settings.get("frequency_hz", retina.frequency_hz)
    if not math.isclose(stated_hz, retina.frequency_hz, rel_tol=FREQUENCY_TOLERANCE):
        warnings.append(
            f"The file states {stated_hz / 1e9:g} GHz, "
            f"but the given {retina.frequency_hz / 1e9:g} GHz is used."
        )
    if source.is_in_volts_per_metre and not reference:
        warnings.append(
            "The field is in V/m, and was stored as if it were Es/Ei. "
            "Give --empty for a total field, or --incident for a scattered one."
        )
    rows, columns = retina.shape
    contents = (
        f"{format_count(frame_count, 'frame')} of {rows} x {columns} elements, "
        f"{retina.pitch_m * 1e3:g} mm apart"
    )
    return JobResult(Path(output_path), "run", contents, header.simulated, tuple(warnings))


def _get_settings(geometry: Geometry | Mapping[str, float | None] | None) -> dict[str, float]:
    """Return the settings that `geometry` gives, under the keys of `_SETTING_FORMATS`."""
    if isinstance(geometry, Geometry):
        values = vars(geometry) | {f"medium_{name}": value for name, value in vars(geometry.medium).items()}
        return {name: values[name] for name in _SETTING_FORMATS}
    settings = {name: value for name, value in (geometry or {}).items() if value is not None}
    if unknown := settings.keys() - _SETTING_FORMATS.keys():
        raise InputError(
            f"geometry has no setting {min(unknown)!r}: choose from {', '.join(_SETTING_FORMATS)}"
        )
    return settings


def _build_geometry(
    source: ImportedFields, given: Mapping[str, float], centre_m: tuple[float, float]
) -> tuple[Geometry, list[str]]:
    """Return the geometry, and a description of each setting that neither the user nor the file gave."""
    known = source.settings | dict(given)
    if source.is_sweep:
        known["frequency_hz"] = source.settings["frequency_hz"]
    if (pitch_m := source.settings.get("pitch_m")) and abs(
        known["pitch_m"] / pitch_m - 1
    ) > _MAX_PITCH_MISMATCH:
        raise InputError(
            f"the file's pitch is {pitch_m * 1e3:g} mm, but --pitch is {known['pitch_m'] * 1e3:g} mm"
        )
    defaults = _get_settings(Geometry())
    # The object is probably, but not necessarily, at the origin of a table's coordinates.
    if source.plane_position_m and source.plane_position_m > source.settings["pitch_m"]:
        defaults["distance_m"] = round(source.plane_position_m, 6)
    assumptions = [
        text.format(defaults[name] * scale)
        for name, (text, scale) in _SETTING_FORMATS.items()
        if name not in known
    ]
    settings = defaults | known
    medium = Medium(settings.pop("medium_permittivity"), settings.pop("medium_conductivity"))
    _, rows, columns = source.values.shape
    return Geometry(medium=medium, shape=(rows, columns), centre_m=centre_m, **settings), assumptions


def _validate_reference(source: ImportedFields, reference: ImportedFields, paths: str) -> None:
    """Check that the empty or incident field belongs to the same elements and frequency as `source`."""
    shape, reference_shape = source.values.shape, reference.values.shape
    if shape[1:] != reference_shape[1:] or reference_shape[0] not in (1, shape[0]):
        raise InputError(f"the fields of {paths} differ in shape: {shape} and {reference_shape}")
    if all(np.array_equal(source.values[index], reference.values[index]) for index in (0, -1)):
        raise InputError(f"the fields of {paths} are the same array: name each variable")
    frequencies_hz = [
        each.settings["frequency_hz"] for each in (source, reference) if "frequency_hz" in each.settings
    ]
    if frequencies_hz and not math.isclose(
        frequencies_hz[0], frequencies_hz[-1], rel_tol=FREQUENCY_TOLERANCE
    ):
        raise InputError(
            f"the fields of {paths} are at {frequencies_hz[0] / 1e9:g} and {frequencies_hz[-1] / 1e9:g} GHz"
        )
    grids = [(*each.centre_m, each.settings["pitch_m"]) for each in (source, reference) if each.centre_m]
    if grids and not np.allclose(grids[0], grids[-1], rtol=0, atol=POSITION_TOLERANCE * grids[0][2]):
        raise InputError(f"the fields of {paths} have different coordinates")


def _normalise_field(scattered: np.ndarray, incident: np.ndarray, geometry: Geometry) -> np.ndarray:
    """Return Es/Ei [z, x], interpolated at the dead elements, whose incident field is zero."""
    is_dead = incident == 0
    if is_dead.mean() > MAX_DEAD_FRACTION:
        raise InputError(f"the empty or incident field is zero at {is_dead.sum()} of {is_dead.size} elements")
    return interpolate_missing_elements(scattered / np.where(is_dead, 1, incident), is_dead, geometry)


def _validate_angles(angles_deg: np.ndarray | None, frame_count: int) -> np.ndarray:
    if angles_deg is None:
        return np.zeros(frame_count)
    if angles_deg.shape != (frame_count,) or not np.isfinite(angles_deg).all():
        raise InputError(
            f"--angles must give one finite angle for each of the {frame_count} frames, "
            f"not {angles_deg.size} angles"
        )
    return angles_deg
