"""The image file: each frame's currents, permittivity and conductivity, and their validity."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import h5py
import numpy as np

from camera_ctrl.files import nexus
from camera_ctrl.files.description import summarise_range
from camera_ctrl.files.frame_stack import normalise_frame_index
from camera_ctrl.files.hdf5 import translate_read_errors
from camera_ctrl.files.result_file import TISSUE_MAPS, ResultFile, write_method
from camera_ctrl.files.run_layout import COLUMNS
from camera_ctrl.files.run_reader import Run
from recon.geometry import Geometry
from recon.media import Medium
from recon.methods.registry import CURRENTS_ONLY
from recon.planar.result import Image

UNCERTAINTY_MAPS = ("permittivity_uncertainty", "conductivity_uncertainty")
IMAGE_MAPS = ("currents", *TISSUE_MAPS, *UNCERTAINTY_MAPS)
_RUN_COLUMNS = ("time", "angle_deg", "water_temperature_c", "medium_permittivity", "medium_conductivity")
_HASH_KEYS = ("weights_hash", "source_hash")
_AXES = (".", "z", "x")


class ImageWriter:
    """Fills the /entry group of a new image file, in any order of frames. Unwritten maps read as NaN."""

    def __init__(self, entry: h5py.Group, run: Run) -> None:
        self._entry = entry
        self._shape = (len(run), *run.geometry.shape)
        self._data = nexus.add_data(entry, {"z": run.geometry.z_m, "x": run.geometry.x_m})
        self._maps: dict[str, h5py.Dataset] = {}
        for name in ("currents", *TISSUE_MAPS):
            self._require_map(name)
        self._frames = nexus.add_group(entry, "frames")
        for name in _RUN_COLUMNS:
            nexus.add_array(self._frames, name, run.read_column(name), COLUMNS[name][1])
        self._methods = np.full(len(run), CURRENTS_ONLY, object)
        self._reasons = np.full(len(run), "", object)
        self._is_forced = np.zeros(len(run), bool)
        self._is_quantitative = np.zeros(len(run), bool)
        self._object_depths_m = np.full(len(run), np.nan)
        self._hashes: dict[str, set[str | None]] = {key: set() for key in _HASH_KEYS}

    def write(self, indices: np.ndarray, image: Image) -> None:
        """Store a batch of images [frame, z, x] at the ascending frame `indices`."""
        is_contiguous = indices[-1] - indices[0] < len(indices)
        selection = slice(indices[0], indices[-1] + 1) if is_contiguous else indices
        for name in IMAGE_MAPS:
            if (values := getattr(image, name)) is not None:
                self._require_map(name)[selection] = values
        is_quantitative = np.zeros(len(indices), bool)
        if image.permittivity is not None:
            is_quantitative = np.isfinite(image.permittivity[:, 0, 0])
            for key, hashes in self._hashes.items():
                hashes.add(getattr(image, key))
        reasons = np.broadcast_to(image.rejection_reasons, len(indices)).astype(object)
        reasons[(image.forced | ~is_quantitative) & (reasons == "")] = image.reason or ""
        self._reasons[selection] = reasons
        self._methods[indices[is_quantitative]] = image.method
        self._is_forced[selection] = image.forced
        self._is_quantitative[selection] = is_quantitative
        if image.object_depth_m is not None:
            self._object_depths_m[selection] = image.object_depth_m

    def finish(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """Complete the file, and return its record /entry/reconstruction, which includes `options`."""
        nexus.add_array(self._frames, "forced", self._is_forced.astype("u1"))
        for name, texts in (("method", self._methods), ("reason", self._reasons)):
            self._frames.create_dataset(name, data=texts, dtype=h5py.string_dtype())
        if (object_depth_m := summarise_range(self._object_depths_m)) is not None:
            nexus.add_array(self._frames, "object_depth_m", self._object_depths_m)

        # Viewers cannot show complex and real signals together, so the second call selects one set.
        signal_sets = [["currents"], [name for name in self._maps if name != "currents"]]
        for signals in signal_sets if self._is_quantitative.any() else reversed(signal_sets):
            nexus.set_default_plot(self._data, signals, _AXES)
        record = {
            "method": ", ".join(Counter(self._methods[self._is_quantitative])) or CURRENTS_ONLY,
            **{key: ", ".join(sorted(filter(None, hashes))) or None for key, hashes in self._hashes.items()},
            **_summarise_validity(self._reasons, self._is_quantitative, self._is_forced),
            "object_depth_m": object_depth_m,
            **options,
        }
        subject = "change in the currents" if "reference" in self._entry else "images"
        write_method(self._entry, f"{subject} by {record['method']}", record)
        return record

    def _require_map(self, name: str) -> h5py.Dataset:
        if name not in self._maps:
            options: dict[str, Any] = (
                {"dtype": "c8"} if name == "currents" else {"dtype": "f4", "fillvalue": np.nan}
            )
            self._maps[name] = nexus.add_array(
                self._data, name, shape=self._shape, chunks=(1, *self._shape[1:]), **options
            )
        return self._maps[name]


class ImageFile(ResultFile):
    """An open image file. If `is_difference`, the currents are the run's minus the reference's."""

    kind = "images"
    geometry: Geometry

    def _read_metadata(self) -> None:
        super()._read_metadata()
        self.is_difference = "reference" in self._entry
        self._columns = dict(self._entry["frames"])

    def __len__(self) -> int:
        return self.shape[0]

    def read_column(self, name: str, frames: int | slice = slice(None)) -> Any:
        """Read a dataset of /entry/frames, such as "time" or "reason": all of it, or the given `frames`."""
        with translate_read_errors(self.path):
            dataset = self._columns[name]
            return (dataset.asstr() if dataset.dtype == object else dataset)[frames]

    def read_quantitative_flags(self, frames: slice) -> np.ndarray:
        """Read whether each of `frames` has permittivity and conductivity."""
        return np.isfinite(self.read("permittivity", (frames, 0, 0)))

    def summarise_validity(self, frames: slice) -> dict[str, Any]:
        """Count the quantitative and the forced ones of `frames`, with the keys of /entry/reconstruction."""
        reasons, is_forced = (
            self.read_column("reason", frames),
            self.read_column("forced", frames).astype(bool),
        )
        return _summarise_validity(reasons, self.read_quantitative_flags(frames), is_forced)

    def geometry_at(self, index: int) -> Geometry:
        """Return the geometry with the coupling medium of frame `index`."""
        medium = Medium(*(float(self.read_column(f"medium_{name}", index)) for name in TISSUE_MAPS))
        return replace(self.geometry, medium=medium)

    def image(self, index: int) -> Image:
        """Read frame `index` as `reconstruct` returned it. Raises `IndexError` if there is none."""
        index = normalise_frame_index(index, len(self))
        fields: dict[str, Any] = {name: self.read(name, index) for name in IMAGE_MAPS if name in self.arrays}
        if np.isfinite(fields["permittivity"][0, 0]):
            fields |= {key: self.reconstruction.get(key) for key in _HASH_KEYS}
        else:
            fields = {"currents": fields["currents"]}
        if "object_depth_m" in self._columns:
            fields["object_depth_m"] = np.array(self.read_column("object_depth_m", index))
        reason = self.read_column("reason", index)
        return Image(
            method=self.read_column("method", index),
            reason=reason or None,
            rejection_reasons=np.array(reason, object),
            forced=np.array(bool(self.read_column("forced", index))),
            **fields,
        )


def _summarise_validity(
    reasons: np.ndarray, is_quantitative: np.ndarray, is_forced: np.ndarray
) -> dict[str, Any]:
    """Return the frame counts, and the rejection reasons of the first rejected and the first forced frame."""
    groups = {"reason": reasons[~is_quantitative], "forced_reason": reasons[is_forced]}
    return {
        "frames": len(reasons),
        "quantitative_frames": int(is_quantitative.sum()),
        "forced_frames": int(is_forced.sum()),
        **{key: group[0] for key, group in groups.items() if len(group)},
    }
