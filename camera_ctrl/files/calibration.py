"""A calibration in HDF5: a file of its own, or a group inside a run."""

from pathlib import Path
from typing import Any

import h5py

from camera_ctrl.calibration.reference import Calibration
from camera_ctrl.files import nexus
from camera_ctrl.files.description import summarise_calibration
from camera_ctrl.files.hdf5 import translate_read_errors
from camera_ctrl.files.registry import open_validated
from camera_ctrl.files.result_file import ResultFile
from recon.errors import InputError

# Stored keys, which are also the names of the fields of `Calibration`.
_CONDITIONS = ("noise", "direct", "time", "water_temperature_c", "average", "setup", "settings", "simulated")


class CalibrationFile(ResultFile):
    """An open calibration file."""

    kind = "calibration"

    def read_calibration(self) -> Calibration:
        """Read the whole calibration."""
        with translate_read_errors(self.path):
            return read_calibration(self._entry)

    def read_summary(self) -> dict[str, Any]:
        calibration = self.read_calibration()
        return {
            "software": self.software,
            **summarise_calibration(calibration),
            "setup": calibration.setup,
            "settings": calibration.settings,
            "geometry": calibration.geometry.to_dict(),
        }


def write_calibration(group: h5py.Group, calibration: Calibration) -> None:
    """Write `calibration` into an empty group."""
    data = nexus.add_data(group, {"z": calibration.geometry.z_m, "x": calibration.geometry.x_m})
    nexus.add_array(data, "gain", calibration.gain)
    nexus.add_array(data, "dead", calibration.dead.astype("u1"))
    nexus.set_default_plot(data, ["gain", "dead"], ["z", "x"])
    nexus.write_geometry(group, calibration.geometry)
    conditions = {key: getattr(calibration, key) for key in _CONDITIONS}
    nexus.write_record(group, "conditions", conditions)["time"].attrs["units"] = "s"


def read_calibration(group: h5py.Group) -> Calibration:
    """Read a group that `write_calibration` wrote."""
    conditions = nexus.read_record(group["conditions"])
    return Calibration(
        gain=group["data/gain"][()],
        dead=group["data/dead"][()].astype(bool),
        geometry=nexus.read_geometry(group),
        **{key: conditions[key] for key in _CONDITIONS},
    )


def save_calibration(path: str | Path, calibration: Calibration, *, overwrite: bool = False) -> None:
    """Write a calibration file atomically.

    Args:
        path: The output file.
        calibration: The result of `Camera.calibrate`.
        overwrite: Whether an existing file may be replaced. A run or a ring scan never is.

    Raises:
        InputError: `path` cannot be written.
    """
    with nexus.create_file(path, "calibration", overwrite) as entry:
        write_calibration(entry, calibration)


def load_calibration(path: str | Path) -> Calibration:
    """Read the calibration in a calibration file, or the one that a run was recorded with.

    Raises:
        InputError: `path` is unreadable, of another kind, or an imported run.
    """
    with open_validated(path, "calibration", "run") as file, translate_read_errors(path):
        if file.attrs["kind"] == "calibration":
            return read_calibration(file["entry"])
        if "calibration" not in file["entry"]:
            raise InputError(f"{path} holds imported fields, and no calibration")
        return read_calibration(file["entry/calibration"])
