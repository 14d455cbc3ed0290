"""Files of 3D maps: a volume from a turntable scan, and the change between two scans."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import h5py

import recon
from camera_ctrl.files import nexus
from camera_ctrl.files.result_file import (
    TISSUE_MAPS,
    ResultFile,
    get_metadata_fields,
    select_stored_fields,
    write_maps,
    write_method,
)
from recon.media import Medium
from recon.volume.result import Detection

_DETECTION_COLUMNS = ("position_m", "diameter_m", "significance")


def write_volume(entry: h5py.Group, volume: recon.Volume, options: Mapping[str, Any]) -> None:
    """Write `volume`, and the `options` that it was made with, into the /entry group of a new result."""
    write_maps(entry, volume, (*TISSUE_MAPS, "tumour"), "zyx")
    if volume.detections:
        columns = {key: [getattr(row, key) for row in volume.detections] for key in _DETECTION_COLUMNS}
        nexus.write_record(entry, "detections", columns)
    tissues = {name: asdict(medium) for name, medium in volume.tissues.items()}
    record = {**get_metadata_fields(volume, excluded=["detections"]), "tissues": tissues or None, **options}
    write_method(entry, f"volume by {volume.method}", record)


def write_change(entry: h5py.Group, change: recon.Change, options: Mapping[str, Any]) -> None:
    """Write `change`, and the `options` that it was made with, into the /entry group of a new result."""
    write_maps(entry, change, ["strength"], "zyx")
    record = {"method": "matched filter", **get_metadata_fields(change), **options}
    write_method(entry, "change between two scans", record)


class VolumeFile(ResultFile):
    """An open volume file."""

    kind = "volume"

    def read_volume(self) -> recon.Volume:
        """Read the whole volume."""
        fields: dict[str, Any] = select_stored_fields(recon.Volume, self.reconstruction)
        fields |= self.axes
        fields |= {name: self.read(name) for name in self.arrays}
        fields["tissues"] = {name: Medium(**values) for name, values in fields.get("tissues", {}).items()}
        columns = self.read_record("detections")
        rows = zip(*(columns.get(key, ()) for key in _DETECTION_COLUMNS), strict=True)
        fields["detections"] = tuple(Detection(tuple(position_m), *values) for position_m, *values in rows)
        return recon.Volume(**fields)


class ChangeFile(ResultFile):
    """An open change file."""

    kind = "change"

    def read_change(self) -> recon.Change:
        """Read the whole change."""
        fields: dict[str, Any] = select_stored_fields(recon.Change, {"peak_m": None} | self.reconstruction)
        fields |= self.axes
        return recon.Change(self.read("strength"), **fields)
