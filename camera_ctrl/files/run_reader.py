"""Read a run slice by slice, whether it is finished, still being written, or was killed."""

import bisect
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

import simulator
from camera_ctrl.calibration.correction import correct
from camera_ctrl.calibration.reference import Calibration
from camera_ctrl.files.calibration import load_calibration
from camera_ctrl.files.description import summarise_run
from camera_ctrl.files.frame_stack import FrameStack, normalise_frame_index
from camera_ctrl.files.hdf5 import translate_read_errors
from camera_ctrl.files.phantom import build_phantom
from camera_ctrl.files.run_layout import COLUMNS, decode_fixed_text, read_header
from camera_ctrl.files.stored_file import StoredFile
from camera_ctrl.frame import Event, Frame
from recon.errors import InputError
from recon.geometry import Geometry
from recon.media import Medium

# In the order of refreshing: the status, then the counters, so that neither is ever ahead of the data.
_GROWING_DATASETS = (
    "status",
    "status_detail",
    "end_time",
    "frame_count",
    "event_count",
    "events",
    "data/scattered",
    *(f"frames/{name}" for name in COLUMNS),
)


class Run(StoredFile):
    """An open run file; see `load_run`. It holds the frames that were complete at the last `refresh`."""

    kind = "run"

    def __init__(self, path: str | Path, calibration: Calibration | None = None) -> None:
        self._other_calibration = calibration
        super().__init__(path)

    def _read_metadata(self) -> None:
        entry, calibration = self._entry, self._other_calibration
        self.header = read_header(entry)
        self.geometry = self.header.geometry
        self.simulated = self.header.simulated
        self.phantom_angle_deg = self.header.phantom_angle_deg
        self.calibration = calibration or self.header.calibration
        self.recalibrated = calibration is not None
        self.start_time = entry["start_time"].asstr()[()]
        if calibration is not None:
            if self.header.calibration is None:
                raise InputError(f"{self.path} holds imported fields and no readings to calibrate")
            calibration.validate_setup(self.geometry, self.header.calibration.setup)
        names = [*_GROWING_DATASETS, *["raw/readings"] * ("raw" in entry)]
        self._datasets = {name.rpartition("/")[2]: entry[name] for name in names}
        self.refresh()

    def refresh(self) -> int:
        """Read the writer's latest state, and return the number of complete frames."""
        with translate_read_errors(self.path):
            scalars = {}
            for name, dataset in self._get_datasets().items():
                if self._file.id.get_intent() & h5py.h5f.ACC_SWMR_READ:
                    dataset.refresh()
                if dataset.ndim == 0:
                    scalars[name] = dataset[()]
        self.status = decode_fixed_text(scalars["status"])
        self.status_detail = decode_fixed_text(scalars["status_detail"])
        self.end_time = decode_fixed_text(scalars["end_time"])
        self._frame_count, self._event_count = int(scalars["frame_count"]), int(scalars["event_count"])
        if self.status == "recording" and "readings" in self._datasets and self._is_lost(len(self) - 1):
            self._frame_count = bisect.bisect(range(len(self)), False, key=self._is_lost)
        return self._frame_count

    def __len__(self) -> int:
        return self._frame_count

    @property
    def scattered(self) -> FrameStack:
        """Es/Ei [frame, z, x]."""
        return self._build_stack(
            self._read_recalibrated if self.recalibrated else partial(self._read_rows, "scattered")
        )

    @property
    def readings(self) -> FrameStack | None:
        """Diode on minus diode off [frame, z, x], before calibration. None for an imported run."""
        has_readings = "readings" in self._datasets
        return self._build_stack(partial(self._read_rows, "readings")) if has_readings else None

    @property
    def time(self) -> np.ndarray:
        """Unix time [frame], in seconds."""
        return self.read_column("time")

    @property
    def angle_deg(self) -> np.ndarray:
        return self.read_column("angle_deg")

    @property
    def water_temperature_c(self) -> np.ndarray:
        return self.read_column("water_temperature_c")

    @property
    def events(self) -> list[Event]:
        return [
            Event(time, decode_fixed_text(kind), decode_fixed_text(detail), frame)
            for time, kind, detail, frame in self._read_rows("events", 0, self._event_count).tolist()
        ]

    def read_column(self, name: str, frames: int | slice = slice(None)) -> Any:
        """Read a key of `COLUMNS`, such as "average" or "drift": for the given `frames`, or for all."""
        if isinstance(frames, slice):
            return self._read_rows(name, 0, len(self))[frames]
        index = normalise_frame_index(frames, len(self))
        return self._read_rows(name, index, index + 1).item()

    def read_phantom(self) -> simulator.Phantom | None:
        """Read the simulated phantom at its offset, or return None. `phantom_angle_deg` is its rotation."""
        return build_phantom(self.header.phantom_content, self.header.phantom, self.header.phantom_offset_m)

    def read_summary(self) -> dict[str, Any]:
        return summarise_run(self)

    def geometry_at(self, index: int) -> Geometry:
        """Return the geometry with the coupling medium of frame `index`. `geometry` has that of the start."""
        medium = Medium(
            *(self.read_column(f"medium_{name}", index) for name in ("permittivity", "conductivity"))
        )
        return replace(self.geometry, medium=medium)

    def frame(self, index: int) -> Frame:
        """Read frame `index`, with its geometry and conditions. Raises `IndexError` if there is none."""
        values = {name: self.read_column(name, index) for name in COLUMNS if not name.startswith("medium_")}
        geometry = self.geometry_at(index)
        readings = None if self.readings is None else self.readings[index]
        if self.recalibrated and self.calibration and readings is not None:
            scattered, values["drift"] = correct(
                readings,
                self.calibration,
                geometry,
                water_temperature_c=values["water_temperature_c"],
                correct_drift=self.header.correct_drift,
            )
        else:
            scattered = self.scattered[index]
        return Frame(scattered, geometry, readings, simulated=self.simulated, **values)

    def __iter__(self) -> Iterator[Frame]:
        return (self.frame(index) for index in range(len(self)))

    def _is_lost(self, index: int) -> bool:
        """Return whether a counted frame never reached the disk, as after a power failure."""
        try:
            return index >= 0 and not self._datasets["readings"][index, -1, -2:].any()
        except OSError:
            return True

    def _build_stack(self, read_frames: Callable[[int, int], np.ndarray]) -> FrameStack:
        return FrameStack((len(self), *self.geometry.shape), read_frames)

    def _read_rows(self, name: str, start: int, stop: int) -> np.ndarray:
        dataset = self._get_datasets()[name]
        with translate_read_errors(self.path):
            return dataset[start:stop]

    def _read_recalibrated(self, start: int, stop: int) -> np.ndarray:
        fields = [self.frame(index).scattered for index in range(start, stop)]
        return np.array(fields, np.complex64).reshape(-1, *self.geometry.shape)

    def _get_datasets(self) -> dict[str, h5py.Dataset]:
        self._require_open()
        return self._datasets


def load_run(path: str | Path, *, calibration: Calibration | str | Path | None = None) -> Run:
    """Open a run read-only, without loading its frames.

    Args:
        path: The run file. It may still be written, or its writer may have been killed.
        calibration: A calibration, or a file that holds one, with which to recompute the fields from the raw
            readings.

    Raises:
        InputError: `path` is missing, corrupt or not a run.
        CalibrationError: `calibration` is for another geometry or other instruments.
    """
    if isinstance(calibration, str | Path):
        calibration = load_calibration(calibration)
    return Run(path, calibration)
