"""The layout that all files other than runs share: maps in /entry/data, and records of their provenance."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import h5py
import numpy as np

import simulator
from camera_ctrl.files import nexus
from camera_ctrl.files.hdf5 import translate_read_errors
from camera_ctrl.files.output_paths import validate_output_path
from camera_ctrl.files.phantom import build_phantom, read_phantom_content, write_phantom_content
from camera_ctrl.files.stored_file import StoredFile
from recon.geometry import Geometry

if TYPE_CHECKING:
    from camera_ctrl.files.run_reader import Run

TISSUE_MAPS = ("permittivity", "conductivity")
_AXIS_SUFFIXES = {"m": "_m", "Hz": "_hz"}


@contextmanager
def create_result_file(
    path: str | Path,
    kind: str,
    run: Run,
    *,
    reference: Run | None = None,
    overwrite: bool = False,
    inputs: Iterable[str | Path | None] = (),
) -> Iterator[h5py.Group]:
    """Yield the /entry group of a new result, which appears at `path` once the block has succeeded.

    Args:
        path: The output file.
        kind: "images", "volume" or "change".
        run: The run that the result is computed from. The file gets its whole description.
        reference: The earlier run, for a change.
        overwrite: Whether an existing file may be replaced.
        inputs: Other files that the job reads, such as weights.

    Raises:
        InputError: See `validate_output_path` and `write_atomically`.
    """
    sources = {"source": run} | ({} if reference is None else {"reference": reference})
    validate_output_path(path, overwrite, inputs=[*inputs, *(source.path for source in sources.values())])
    with nexus.create_file(path, kind, overwrite) as entry:
        entry.file.attrs["simulated"] = any(source.simulated for source in sources.values())
        nexus.write_geometry(entry, run.geometry)
        write_phantom_content(entry, run.header.phantom_content)
        for name, source in sources.items():
            nexus.write_record(entry, name, {"file": source.path.name, **source.read_summary()})
        yield entry


def write_maps(
    entry: h5py.Group, result: Any, names: Sequence[str], axes: str, group_name: str = "data"
) -> None:
    """Write the attributes `names` of `result` that are not None, as float32 on `axes`, such as "zyx"."""
    data = nexus.add_data(entry, {axis: getattr(result, f"{axis}_m") for axis in axes}, group_name)
    present = [name for name in names if getattr(result, name) is not None]
    for name in present:
        nexus.add_array(data, name, np.asarray(getattr(result, name), np.float32))
    nexus.set_default_plot(data, present, list(axes))


def write_method(entry: h5py.Group, title: str, record: Mapping[str, Any]) -> None:
    """Write /entry/reconstruction, and the title. Viewers show the title, so it carries the warnings."""
    flags = {"SIMULATED": entry.file.attrs["simulated"], "FORCED": record.get("forced_frames")}
    entry["title"] = entry["data/title"] = ", ".join([*filter(flags.get, flags), title])
    nexus.write_record(entry, "reconstruction", record, "NXprocess")


def get_metadata_fields(result: Any, excluded: Iterable[str] = ()) -> dict[str, Any]:
    """Return the fields of a result's dataclass other than arrays, by name, which is their stored key."""
    values = {field.name: getattr(result, field.name) for field in dataclasses.fields(result)}
    if values.get("tumour") is None:
        values.pop("tumour_validated", None)
    return {
        name: value
        for name, value in values.items()
        if name not in excluded and not isinstance(value, np.ndarray)
    }


def select_stored_fields(result_class: Any, record: Mapping[str, Any]) -> dict[str, Any]:
    """Return the values of `record` that are fields of a dataclass, with lists as tuples."""
    names = {field.name for field in dataclasses.fields(result_class)} & record.keys()
    return {name: tuple(record[name]) if isinstance(record[name], list) else record[name] for name in names}


class ResultFile(StoredFile):
    """An open file other than a run. Arrays are read on demand.

    Attributes:
        shape: The shape of each array.
        axes: The coordinates in the arrays' order, without a frame axis, named with their units: "x_m".
        arrays: The datasets of /entry/data that have this shape, by name.
        reconstruction: The method, its options and its figures of merit.
    """

    def _read_metadata(self) -> None:
        self._source = self.read_record("source")
        self.phantom_angle_deg: float = self._source.get("phantom_angle_deg", 0.0)
        records = (self._file.attrs, self.read_record("conditions"), self._source)
        self.simulated = any(bool(record.get("simulated")) for record in records)
        self.created = str(self._file.attrs["file_time"])
        self.reconstruction = self.read_record("reconstruction")
        data = self._entry["data"]
        self.shape: tuple[int, ...] = data[data.attrs["signal"]].shape
        self.axes: dict[str, np.ndarray] = {
            name + _AXIS_SUFFIXES.get(data[name].attrs["units"], ""): data[name][()]
            for name in data.attrs["axes"]
            if name != "."
        }
        names = [data.attrs["signal"], *data.attrs.get("auxiliary_signals", ()), *data]
        self.arrays: dict[str, h5py.Dataset] = {
            name: data[name] for name in names if getattr(data[name], "shape", None) == self.shape
        }

    @property
    def axes_m(self) -> dict[str, np.ndarray]:
        """The axes that are lengths, keyed "x", "y" or "z"."""
        return {name.removesuffix("_m"): values for name, values in self.axes.items() if name.endswith("_m")}

    @cached_property
    def geometry(self) -> Geometry | None:
        """The camera's geometry. None for ring tomography."""
        with translate_read_errors(self.path):
            return nexus.read_geometry(self._entry) if "geometry/pitch_m" in self._entry else None

    @property
    def has_unvalidated_tumour_score(self) -> bool:
        """Whether the array "tumour" comes from weights that were not shown to beat chance."""
        return "tumour" in self.arrays and not self.reconstruction.get("tumour_validated")

    def read_record(self, name: str) -> dict[str, Any]:
        """Read the group `name` of /entry as plain values. The result is empty if there is no such group."""
        with translate_read_errors(self.path):
            return nexus.read_record(self._entry[name]) if name in self._entry else {}

    def read_phantom(self) -> simulator.Phantom | None:
        """Read the source's phantom at its offset, or return None. `phantom_angle_deg` is its rotation."""
        with translate_read_errors(self.path):
            content = read_phantom_content(self._entry)
        return build_phantom(
            content, self._source.get("phantom", ""), self._source.get("phantom_offset_m", (0, 0, 0))
        )

    def read_summary(self) -> dict[str, Any]:
        summary = {"simulated": self.simulated, "software": self.software, "created": self.created}
        summary |= {"arrays": list(self.arrays), "shape": self.shape}
        names = ("reconstruction", "detections", "ring", "source", "reference")
        return summary | {name: record for name in names if (record := self.read_record(name))}

    def read(self, name: str, index: Any = ()) -> np.ndarray:
        """Read the array `name`, a key of `arrays`: all of it, or the part that `index` selects."""
        self._require_open()
        with translate_read_errors(self.path):
            return self.arrays[name][index]
