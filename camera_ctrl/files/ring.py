"""The files of ring tomography: scans and tomograms."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from camera_ctrl.files import nexus
from camera_ctrl.files.hdf5 import translate_read_errors
from camera_ctrl.files.result_file import (
    TISSUE_MAPS,
    ResultFile,
    get_metadata_fields,
    select_stored_fields,
    write_maps,
    write_method,
)
from recon.media import Medium
from recon.ring.cross_section import CrossSection, Grid, Map
from recon.ring.result import Tomogram
from recon.ring.scan import Ring, Scan, as_points


@dataclass(frozen=True)
class DataSet:
    """A ring scan with its provenance.

    Attributes:
        truth: The ground truth of a simulated scan. It is for scoring only, and no inversion reads it.
        metadata: Nested text and numbers for /entry/source, such as the instruments and "simulated".
    """

    name: str
    scan: Scan
    truth: CrossSection | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict)

    @property
    def simulated(self) -> bool:
        return self.truth is not None or bool(self.metadata.get("simulated"))


class _RingFile(ResultFile):
    def read_ring(self) -> Ring:
        """Read the antenna positions, the frequencies and the background medium."""
        with translate_read_errors(self.path):
            record = nexus.read_record(self._entry["ring"])
            return Ring(
                as_points(record["sources_m"]),
                as_points(record["receivers_m"]),
                tuple(record["frequencies_hz"]),
                Medium(**record["medium"]),
            )

    def read_truth(self) -> CrossSection | None:
        """Read the ground truth of a simulated scan, or return None."""
        return CrossSection(*self._read_section("truth")) if "truth" in self._entry else None

    def _read_section(self, group_name: str) -> tuple[Map, Map, Grid, Medium]:
        with translate_read_errors(self.path):
            x_m, y_m, *maps = (self._entry[group_name][name][()] for name in ("x", "y", *TISSUE_MAPS))
        size_m, centre_x_m, centre_y_m = (
            round(float(value), 12) for value in (len(x_m) * (x_m[1] - x_m[0]), x_m.mean(), y_m.mean())
        )
        return maps[0], maps[1], Grid(size_m, len(x_m), (centre_x_m, centre_y_m)), self.read_ring().medium


class RingScanFile(_RingFile):
    """An open ring scan file."""

    kind = "ring-scan"

    def read_data_set(self) -> DataSet:
        """Read the whole scan, named after its file."""
        metadata = {key: value for key, value in self._source.items() if key != "name"}
        return DataSet(
            self.path.name, Scan(self.read_ring(), self.read("scattered")), self.read_truth(), metadata
        )


class TomogramFile(_RingFile):
    """An open tomogram file."""

    kind = "tomogram"

    def read_tomogram(self) -> Tomogram:
        """Read the whole tomogram."""
        tumour = self.read("tumour") if "tumour" in self.arrays else None
        fields = select_stored_fields(Tomogram, self.reconstruction)
        return Tomogram(*self._read_section("data"), tumour=tumour, **fields)


def save_scan(data: DataSet, path: str | Path, overwrite: bool = False) -> None:
    """Write a ring scan file atomically.

    Args:
        data: The scan and its provenance.
        path: The output file.
        overwrite: Whether an existing file may be replaced. A run or a calibration never is.

    Raises:
        InputError: `path` cannot be written.
    """
    ring = data.scan.ring
    with nexus.create_file(path, RingScanFile.kind, overwrite) as entry:
        group = nexus.add_data(entry, {})
        nexus.add_array(group, "frequency", ring.frequencies_hz, "Hz").make_scale("frequency")
        for name, count in zip(("source", "receiver"), ring.shape[1:], strict=True):
            nexus.add_array(group, name, np.arange(1, count + 1)).make_scale(name)
        nexus.add_array(group, "scattered", data.scan.scattered.astype(np.complex64))
        nexus.set_default_plot(group, ["scattered"], ["frequency", "source", "receiver"])
        _write_provenance(entry, data)


def load_scan(path: str | Path) -> DataSet:
    """Read a ring scan file. Raises `InputError` if `path` is missing, corrupt or of another kind."""
    with RingScanFile(path) as file:
        return file.read_data_set()


def save_tomogram(tomogram: Tomogram, data: DataSet, path: str | Path, overwrite: bool = False) -> None:
    """Write a tomogram file atomically.

    Args:
        tomogram: The result of an inversion.
        data: The scan that was inverted. The file gets its provenance and any ground truth.
        path: The output file.
        overwrite: Whether an existing file may be replaced. A measurement never is.

    Raises:
        InputError: `path` cannot be written.
    """
    with nexus.create_file(path, TomogramFile.kind, overwrite) as entry:
        write_maps(entry, tomogram, (*TISSUE_MAPS, "tumour"), "yx")
        _write_provenance(entry, data)
        record = get_metadata_fields(tomogram, excluded=("grid", "medium")) | {"residual": tomogram.residual}
        write_method(entry, f"{tomogram.method} of {data.name}", record)


def load_tomogram(path: str | Path) -> Tomogram:
    """Read a tomogram file. Raises `InputError` if `path` is missing, corrupt or of another kind."""
    with TomogramFile(path) as file:
        return file.read_tomogram()


def _write_provenance(entry: h5py.Group, data: DataSet) -> None:
    entry.file.attrs["simulated"] = data.simulated
    nexus.write_record(entry, "source", {"name": data.name, **data.metadata})
    nexus.write_record(entry, "ring", asdict(data.scan.ring), "NXparameters")
    if data.truth is not None:
        write_maps(entry, data.truth, TISSUE_MAPS, "yx", "truth")
