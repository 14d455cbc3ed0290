"""The layout of a run file, shared by its writer and its reader."""

from dataclasses import dataclass, field
from typing import Any

import h5py
import numpy as np

from camera_ctrl.calibration.reference import Calibration
from camera_ctrl.files import nexus
from camera_ctrl.files.calibration import read_calibration, write_calibration
from camera_ctrl.files.phantom import read_phantom_content, write_phantom_content
from camera_ctrl.frame import Event
from recon.geometry import Geometry

# The datasets of /entry/frames, with dtype and units. Other than "medium_*", each is a field of `Frame`.
COLUMNS = {
    "time": ("f8", "s"),
    "angle_deg": ("f8", "degree"),
    "water_temperature_c": ("f8", "degC"),
    "average": ("i4", "1"),
    "direct": ("c16", "1"),
    "drift": ("c16", "1"),
    "medium_permittivity": ("f8", "1"),
    "medium_conductivity": ("f8", "S/m"),
}
# Text that changes during the run has a fixed width, since SWMR does not protect variable-length data.
TEXT_DTYPE = np.dtype("S400")
EVENT_DTYPE = np.dtype([("time", "f8"), ("kind", "S16"), ("detail", TEXT_DTYPE), ("frame", "i8")])
# Stored keys of /entry/description, which are also the names of the fields of `RunHeader`.
_DESCRIPTION_KEYS = (
    "simulated",
    "sample",
    "operator",
    "notes",
    "phantom",
    "source",
    "configuration",
    "correct_drift",
    "phantom_offset_m",
    "phantom_angle_deg",
)


@dataclass(frozen=True)
class RunHeader:
    """The metadata of a run that are known before its first frame.

    Attributes:
        source: The origin of imported fields.
        configuration: The camera's configuration, as TOML.
        instruments: Each instrument's identity and read-back settings.
        calibration: If given, the run stores raw readings too.
        phantom_offset_m: The simulated phantom's translation (x, y, z), applied before its rotation.
        phantom_angle_deg: Its rotation, to which each frame's angle is added.
        phantom_content: The phantom itself, from `simulator.serialise_phantom`.
    """

    geometry: Geometry
    simulated: bool = False
    sample: str = ""
    operator: str = ""
    notes: str = ""
    phantom: str = ""
    source: str = ""
    configuration: str = ""
    instruments: dict[str, dict[str, Any]] = field(default_factory=dict)
    calibration: Calibration | None = None
    correct_drift: bool = True
    phantom_offset_m: tuple[float, ...] = (0.0, 0.0, 0.0)
    phantom_angle_deg: float = 0.0
    phantom_content: bytes | None = field(default=None, repr=False)


def create_layout(entry: h5py.Group, header: RunHeader, start_time: str) -> None:
    """Create every object that the run will hold, since none may be added in SWMR mode."""
    geometry = header.geometry
    entry.file.attrs["simulated"] = header.simulated
    entry["title"] = title = "SIMULATED run" if header.simulated else "Run"
    entry["start_time"] = start_time
    nexus.write_geometry(entry, geometry)
    nexus.write_record(entry, "description", {key: getattr(header, key) for key in _DESCRIPTION_KEYS})
    nexus.write_record(entry, "instrument", header.instruments, "NXinstrument")
    write_phantom_content(entry, header.phantom_content)

    signals = {"data": "scattered"}
    if header.calibration is not None:
        write_calibration(nexus.add_group(entry, "calibration"), header.calibration)
        signals["raw"] = "readings"
    for group_name, signal in signals.items():
        data = nexus.add_data(entry, {"z": geometry.z_m, "x": geometry.x_m}, group_name)
        data["title"] = title
        nexus.add_series(data, signal, "c8", geometry.shape)
        nexus.set_default_plot(data, [signal], [".", "z", "x"])

    frames = nexus.add_group(entry, "frames")
    for name, (dtype, units) in COLUMNS.items():
        nexus.add_series(frames, name, dtype, units=units)
    nexus.add_series(entry, "events", EVENT_DTYPE)
    nexus.add_array(entry, "frame_count", np.int64(0))
    nexus.add_array(entry, "event_count", np.int64(0))
    for name, text in {"status": "recording", "status_detail": "", "end_time": ""}.items():
        entry.create_dataset(name, data=encode_fixed_text(text))


def read_header(entry: h5py.Group) -> RunHeader:
    """Read the header that `create_layout` wrote."""
    description = nexus.read_record(entry["description"])
    description["phantom_offset_m"] = tuple(description["phantom_offset_m"])
    return RunHeader(
        geometry=nexus.read_geometry(entry),
        instruments=nexus.read_record(entry["instrument"]),
        calibration=read_calibration(entry["calibration"]) if "calibration" in entry else None,
        phantom_content=read_phantom_content(entry),
        **{key: description[key] for key in _DESCRIPTION_KEYS},
    )


def encode_event(event: Event) -> tuple[float, str, bytes, int]:
    """Encode `event` as a row of `EVENT_DTYPE`."""
    return event.time, event.kind, encode_fixed_text(event.detail)[()], event.frame


def encode_fixed_text(text: str) -> np.ndarray:
    """Encode `text` as a scalar of `TEXT_DTYPE`, truncating it if necessary."""
    return np.array(text.encode(errors="replace"), TEXT_DTYPE)


def decode_fixed_text(stored: bytes) -> str:
    """Decode fixed-width text, dropping a last character that the truncation split."""
    return stored.decode(errors="ignore")
