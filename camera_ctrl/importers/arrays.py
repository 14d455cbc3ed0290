"""Fields on a plane that another program measured or simulated, as [frame, z, x] with their settings."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from camera_ctrl.importers.array_files import (
    ARRAY_SUFFIXES,
    Arrays,
    get_number,
    get_text,
    list_visible_arrays,
    read_arrays,
)
from camera_ctrl.importers.quantities import (
    CONVENTION_NAMES,
    convert_frequencies,
    parse_quantity,
    select_frequency,
)
from camera_ctrl.importers.table_columns import AXES
from camera_ctrl.importers.table_grid import POSITION_TOLERANCE
from camera_ctrl.importers.text_table import TEXT_SUFFIXES, read_text_fields
from recon.errors import InputError

FIELD_SUFFIXES = (*ARRAY_SUFFIXES, *TEXT_SUFFIXES)
_STATED_ORDERS = {"frame, z, x": "fzx", "z, x": "zx"}
_NO_PHASE = "and imaging needs the phase as well as the amplitude"


@dataclass(frozen=True)
class ImportedFields:
    """A file's field, and what the file states about it. What it does not state is None or absent.

    Attributes:
        values: Complex [frame, z, x], possibly memory-mapped.
        settings: Any of frequency_hz, distance_m, pitch_m, medium_permittivity and medium_conductivity.
        centre_m: The (x, z) of the centre of the array.
        plane_position_m: The constant coordinate of a table that has three.
        angles_deg: The turntable angle of each frame.
        convention: The time convention, unparsed.
        is_sweep: Whether `values` is one of several frequencies in the file.
    """

    values: np.ndarray
    settings: dict[str, float]
    centre_m: tuple[float, float] | None
    plane_position_m: float | None
    angles_deg: np.ndarray | None
    convention: str | None
    is_sweep: bool
    is_simulated: bool
    is_in_volts_per_metre: bool


@dataclass
class _Quantities:
    """The vectors of a file, in base units, by the names that `parse_quantity` gives."""

    vectors: Arrays = field(default_factory=dict)
    with_unit: set[str] = field(default_factory=set)
    is_x_first: bool = False


def read_fields(
    path: str | Path,
    *,
    variable: str | None = None,
    default_variable: str | None = None,
    order: str | None = None,
    top_first: bool = False,
    frequency_hz: float | None = None,
) -> ImportedFields:
    """Read one complex array and its settings.

    Args:
        path: A file with one of `FIELD_SUFFIXES`.
        variable: The name of the array or of the table's field.
        default_variable: The name to use if there are several fields and `variable` is None.
        order: The array's axes, such as "zx", "xz" or "zxf", with f for the frame.
        top_first: Whether the first row is the highest. Coordinates in the file take precedence.
        frequency_hz: The frequency to select, if the file has several.

    Raises:
        InputError: The file is unreadable or ambiguous, or holds no complex field on an even grid.
    """
    path = Path(path)
    try:
        if path.suffix.lower() not in FIELD_SUFFIXES:
            raise InputError(f"its name must end in one of {', '.join(FIELD_SUFFIXES)}")
        if not path.is_file():
            raise InputError("there is no such file")
        is_text = path.suffix.lower() in TEXT_SUFFIXES
        arrays = read_text_fields(path, frequency_hz) if is_text else read_arrays(path)
        name = _select_variable(arrays, variable, default_variable or "scattered")
        return _build_fields(arrays[name], list_visible_arrays(arrays, name), order, top_first, frequency_hz)
    except (InputError, OSError) as error:
        raise InputError(f"cannot import {path}: {error}") from error


def _select_variable(arrays: Arrays, variable: str | None, default_variable: str) -> str:
    fields = [name for name, value in arrays.items() if value.dtype.kind == "c" and value.size > 1]
    # An export of images has one complex array too, which is not a field on the retina.
    requested = variable or (fields[0] if len(fields) == 1 and fields != ["currents"] else default_variable)
    matches = [name for name in arrays if f".{name}".lower().endswith(f".{requested}".lower())]
    name = requested if requested in arrays else matches[0] if len(matches) == 1 else None
    if name is None and not fields:
        raise InputError(f"it holds no complex array, {_NO_PHASE}")
    if name is None:
        raise InputError(
            f"it has no array named {requested}: give --variable, one of {', '.join(fields[:20])}"
        )
    if name not in fields:
        raise InputError(f"{name} is not a complex array, {_NO_PHASE}")
    return name


def _build_fields(
    values: np.ndarray, arrays: Arrays, order: str | None, top_first: bool, frequency_hz: float | None
) -> ImportedFields:
    quantities = _collect_quantities(arrays, values.shape)
    vectors = quantities.vectors
    settings = {
        name: number
        for name in ("medium_permittivity", "medium_conductivity")
        if (number := get_number(arrays, name)) is not None
    }
    for name in quantities.with_unit & {"distance", "pitch"}:
        if len(np.unique(vectors[name])) == 1:
            settings[f"{name}_m"] = float(vectors[name][0])
    order = _STATED_ORDERS.get(get_text(arrays, "dimensions") or "") or order
    is_sweep = bool(get_number(arrays, "is_sweep"))
    if (frequencies_hz := vectors.get("frequency")) is not None:
        settings["frequency_hz"] = select_frequency(frequencies_hz, frequency_hz)
        if len(np.unique(frequencies_hz)) > 1:
            axis = _find_frequency_axis(values.shape, len(frequencies_hz), order)
            index = int((frequencies_hz == settings["frequency_hz"]).argmax())
            values, is_sweep = np.moveaxis(values, axis, 0)[index], True

    values = _arrange_axes(values, order, quantities)
    if top_first and "z" not in vectors:
        values = values[:, ::-1]
    fits = []
    for axis, name in ((2, "x"), (1, "z")):
        if name in vectors:
            step, centre, residual = _fit_axis(vectors[name], name, values.shape[axis])
            values = np.flip(values, axis) if step < 0 else values
            fits += [(abs(step), centre, residual)] * (name in quantities.with_unit)
    centre_m = None
    if len(fits) == 2:
        position_error_m = get_number(arrays, "position_error_m") or 0.0
        settings["pitch_m"], centre_m = _combine_axes(np.array(fits), values.shape[1:], position_error_m)
    return ImportedFields(
        values,
        settings,
        centre_m,
        get_number(arrays, "plane_position_m"),
        vectors.get("angle"),
        get_text(arrays, *CONVENTION_NAMES),
        is_sweep,
        bool(get_number(arrays, "simulated")),
        bool(get_number(arrays, "is_in_volts_per_metre")),
    )


def _collect_quantities(arrays: Arrays, shape: tuple[int, ...]) -> _Quantities:
    found = _Quantities()
    for name, array in arrays.items():
        if array.dtype.kind not in "iuf" or not array.size or not (parsed := parse_quantity(name)):
            continue
        (quantity, scale), vector = parsed, array.ravel().astype(float)
        if quantity in AXES and array.ndim == 2 and min(array.shape) > 1:
            # A coordinate for each element, as from meshgrid or ndgrid.
            varies_by_row = bool(np.ptp(array[:, 0]) > np.ptp(array[0]))
            vector = array.mean(axis=int(varies_by_row))
            found.is_x_first |= varies_by_row and quantity == "x"
        # A name without a unit may mean something else, so its values must fit the field.
        is_plausible = len(vector) in shape or (len(vector) == 1 and quantity == "frequency")
        if not scale and (
            quantity in found.with_unit or not is_plausible or (name == "f" and vector.min() < 1e6)
        ):
            continue
        if not np.isfinite(vector).all():
            raise InputError(f"{name} holds NaN or infinity")
        if quantity not in AXES or np.ptp(vector):
            is_frequency = quantity == "frequency"
            found.vectors[quantity] = (
                convert_frequencies(vector, scale) if is_frequency else vector * (scale or 1)
            )
            found.with_unit |= {quantity} if scale else set()
    # In the plane of x and y, y is vertical; in that of y and z, it is horizontal.
    if "y" in found.vectors and len(missing := {"x", "z"} - found.vectors.keys()) == 1:
        found.vectors[axis := missing.pop()] = found.vectors["y"]
        found.with_unit |= {axis} if "y" in found.with_unit else set()
    return found


def _find_frequency_axis(shape: tuple[int, ...], count: int, order: str | None) -> int:
    if len(shape) == 3 and order and len(order) == 3 and "f" in order.lower():
        candidates = [order.lower().index("f")]
    else:
        candidates = [0, 2] if len(shape) == 3 else list(range(len(shape))) if len(shape) == 4 else []
    axes = [axis for axis in candidates if shape[axis] == count]
    if len(axes) != 1:
        raise InputError(
            f"{len(axes)} axes of its field, of shape {shape}, could be its {count} frequencies: "
            "give --order with f for the frequency, such as fzx or zxf"
        )
    return axes[0]


def _arrange_axes(values: np.ndarray, order: str | None, quantities: _Quantities) -> np.ndarray:
    """Transpose `values` to [frame, z, x]."""
    if values.ndim not in (2, 3):
        raise InputError(f"its field has shape {values.shape}, but must be [z, x] or [frame, z, x]")
    order = (order or _infer_order(values.shape, quantities)).lower()
    if sorted(order) not in (["x", "z"], ["f", "x", "z"]):
        raise InputError(f"--order names the axes with z, x and f for the frame, as in zxf, not {order!r}")
    if values.ndim == 2:
        values, order = values[None], "f" + order.replace("f", "")
    if len(order) != 3:
        raise InputError(f"its field has shape {values.shape}, so --order must say where f, the frame, is")
    return values.transpose([order.index(axis) for axis in "fzx"])


def _infer_order(shape: tuple[int, ...], quantities: _Quantities) -> str:
    """Choose the order from the lengths of the coordinates and angles, or else from the shape."""
    names = {"f": "angle", "z": "z", "x": "x"}
    lengths = {
        axis: len(quantities.vectors[name]) for axis, name in names.items() if name in quantities.vectors
    }
    planes = ["xz"] if quantities.is_x_first else ["zx", "xz"]
    candidates = (
        planes if len(shape) == 2 else [order for plane in planes for order in (f"f{plane}", f"{plane}f")]
    )
    orders = [
        order
        for order in candidates
        if all(lengths.get(axis, count) == count for axis, count in zip(order, shape, strict=True))
    ] or candidates[:1]
    if len({order.find("f") for order in orders}) == 1:
        return orders[0]
    frames_first, frames_last = (next(order for order in orders if order[index] == "f") for index in (0, 2))
    if min(shape[0], shape[2]) == 1:
        return frames_first if shape[0] == 1 else frames_last
    # Frames come first if that gives a square array, or if frames last would give a very elongated one.
    aspect_if_last, aspect_if_first = (max(sides) / max(min(sides), 1) for sides in (shape[:2], shape[1:]))
    if aspect_if_last > aspect_if_first and (aspect_if_first == 1 or aspect_if_last > 2):
        return frames_first
    raise InputError(
        f"in the shape {shape} the frames could come first or last: give --order fzx or --order zxf"
    )


def _fit_axis(coordinates: np.ndarray, name: str, count: int) -> tuple[float, float, float]:
    """Return the step, the centre and the largest residual of an even axis through `coordinates`."""
    if len(coordinates) != count or count < 2:
        raise InputError(
            f"it gives {len(coordinates)} {name} coordinates for {count} elements: check --order"
        )
    offsets, centre = np.arange(count) - (count - 1) / 2, coordinates.mean()
    step = offsets @ coordinates / (offsets @ offsets)
    residual = abs(coordinates - centre - step * offsets).max()
    if not residual < POSITION_TOLERANCE * abs(step):
        raise InputError(
            f"its {name} coordinates are not evenly spaced, within {POSITION_TOLERANCE:.0%} of the pitch"
        )
    return step, centre, residual


def _combine_axes(
    fits: np.ndarray, shape: tuple[int, ...], position_error_m: float
) -> tuple[float, tuple[float, float]]:
    """Return the pitch and the centre from `fits` [(x, z), (step, centre, residual)], in metres."""
    steps, centres, residuals = fits.T
    pitch = np.average(steps, weights=np.array(shape[::-1]) ** 3)
    if (abs(steps - pitch) * (np.array(shape[::-1]) - 1) / 2).max() > POSITION_TOLERANCE * pitch:
        raise InputError(
            f"the pitch is {steps[0] * 1e3:g} mm in x but {steps[1] * 1e3:g} mm in z: resample it"
        )
    error = max(residuals.max(), position_error_m)
    centre_x, centre_z = (_round_within(centre, error) for centre in centres)
    return _round_within(pitch, error / (max(shape) - 1)), (centre_x, centre_z)


def _round_within(length_m: float, tolerance_m: float) -> float:
    """Return the shortest decimal within `tolerance_m`, so that a stage's jitter leaves the nominal value."""
    candidates = [round(float(length_m), digits) + 0.0 for digits in range(10)]
    return next((each for each in candidates if abs(each - length_m) <= tolerance_m), candidates[-1])
