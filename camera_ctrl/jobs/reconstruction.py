"""The job behind `mwcam reconstruct`: from a run to images, a volume, or the change since another run."""

import threading
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

import recon
from camera_ctrl.calibration.reference import Calibration
from camera_ctrl.files.frame_batches import (
    ReconstructFunction,
    average_views,
    raise_if_cancelled,
    reconstruct_batches,
    require_frames,
)
from camera_ctrl.files.images import ImageWriter
from camera_ctrl.files.result_file import create_result_file
from camera_ctrl.files.run_reader import Run, load_run
from camera_ctrl.files.volumes import write_change, write_volume
from camera_ctrl.jobs.result import JobResult, format_count, format_validity_warnings
from recon.errors import InputError
from recon.geometry import Geometry
from recon.methods.registry import AUTO, CURRENTS_ONLY, get_method
from recon.methods.spec import reject_options
from recon.planar.result import Image
from recon.progress import Progress
from recon.volume.result import Volume, normalise_angles

ANGLE_TOLERANCE_DEG = 0.1
DIFFERENCE_REASON = "a difference between two scans has currents only"


def reconstruct_file(
    run: str | Path,
    output_path: str | Path,
    *,
    method: str = AUTO,
    weights: str | Path | None = None,
    depth_m: float = 0.0,
    disc: str | None = None,
    outline: str | Path | None = None,
    force: bool = False,
    calibration: Calibration | str | Path | None = None,
    volume: bool = False,
    reference: str | Path | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
    on_iteration: Callable[[Volume], None] | None = None,
    cancel: threading.Event | None = None,
) -> JobResult:
    """Reconstruct a run into a new file, in memory that does not grow with its length. The run is only read.

    Args:
        run: The run file.
        output_path: The image, volume or change file to write.
        method, weights, depth_m, disc, force: As for `recon.reconstruct` or `recon.reconstruct_volume`.
        outline: An NPY file of the object's mask [z, x].
        calibration: A calibration to apply to the raw readings instead of the recorded one.
        volume: Reconstruct one volume from the views of a rotation scan.
        reference: An earlier run. The result is then the change since it: in 3D for rotation scans, and
            otherwise the difference of the currents.
        overwrite: Whether an existing result file may be replaced.
        progress: Called with the completed and total steps.
        on_iteration: Called by an iterative volume method with each intermediate volume.
        cancel: Once it is set, an iterative volume method writes its best volume, and any other job stops.

    Raises:
        InputError: An argument is invalid or does not apply, or `output_path` cannot be written.
        Interrupted: `cancel` was set, and nothing was written.
    """
    inputs = [weights, outline, method.rpartition(":")[0]]
    inputs += [] if isinstance(calibration, Calibration) else [calibration]
    currents_options = {"depth": depth_m or None, "disc": disc}
    network_options: dict[str, Any] = {"weights": weights, "force": force}
    with load_run(run, calibration=calibration) as source:
        require_frames(source)
        job = _Job(source, Path(output_path), inputs, overwrite, progress, cancel)
        if reference is None and volume:
            reject_options(currents_options | {"outline": outline}, "a volume")
            return job.write_volume(on_iteration, method=method, **network_options)
        options: dict[str, Any] = {"depth_m": depth_m, "disc": disc}
        if reference is None:
            if method != AUTO:
                get_method(method, "planar").validate_options({"weights": weights})
            mask = None if outline is None else _read_outline(outline, source.geometry)
            function = partial(recon.reconstruct, method=method, outline=mask, **network_options, **options)
            return job.write_images(function, options | _get_file_names(weights=weights, outline=outline))
        with load_run(reference) as before:
            if volume or len(np.unique(normalise_angles(source.angle_deg))) > 1:
                unused = currents_options | {"outline": outline, "force": force}
                reject_options(unused, "the change between rotation scans")
                return job.write_change(before, method=method, weights=weights)
            other_method = None if method in (AUTO, CURRENTS_ONLY) else method
            reject_options({"method": other_method, "outline": outline, **network_options}, "a difference")
            return job.write_difference(before, options)


@dataclass(frozen=True)
class _Job:
    run: Run
    output_path: Path
    inputs: list[str | Path | None]
    overwrite: bool
    progress: Progress | None
    cancel: threading.Event | None

    def write_images(
        self, function: ReconstructFunction, options: Mapping[str, Any], before: Run | None = None
    ) -> JobResult:
        with self._create_file("images", before) as entry:
            writer = ImageWriter(entry, self.run)
            for indices, _, image in reconstruct_batches(self.run, function, self.progress, self.cancel):
                writer.write(indices, image)
            record = writer.finish(options)
            contents = f"{format_count(len(self.run), 'image')} by {record['method']}"
            if before is not None:
                return self._make_result(
                    entry, f"the change in the currents since {before.path}, in {contents}"
                )
            return self._make_result(entry, contents, *format_validity_warnings(record))

    def write_difference(self, before: Run, options: Mapping[str, Any]) -> JobResult:
        earlier, _ = self._read_matching_views(before, normalise_angles(self.run.angle_deg[:1]))

        def reconstruct_difference(fields: np.ndarray, geometry: Geometry) -> Image:
            image = recon.reconstruct(fields - earlier, geometry, method=CURRENTS_ONLY, **options)
            return replace(
                image, reason=DIFFERENCE_REASON, rejection_reasons=np.array(DIFFERENCE_REASON, object)
            )

        return self.write_images(reconstruct_difference, options, before)

    def write_volume(self, on_iteration: Callable[[Volume], None] | None, **options: Any) -> JobResult:
        latest: Volume | None = None
        interrupt: KeyboardInterrupt | None = None

        def keep_volume(volume: Volume) -> None:
            nonlocal latest
            latest = volume
            if on_iteration:
                on_iteration(volume)

        with self._create_file("volume") as entry:
            fields, angles, geometry = self._read_views()
            callbacks: dict[str, Any] = {
                "progress": self.progress,
                "on_iteration": keep_volume,
                "cancel": self.cancel,
            }
            try:
                volume = recon.reconstruct_volume(fields, angles, geometry, **options, **callbacks)
            except KeyboardInterrupt as error:
                if latest is None:
                    raise
                volume, interrupt = latest, error
            if not volume.stopped:
                raise_if_cancelled(self.cancel)
            write_volume(entry, volume, {"views": len(angles)} | _get_file_names(weights=options["weights"]))
            contents = f"a volume from {len(angles)} views by {volume.method}"
            if volume.summary:
                contents += f", with {volume.summary}"
            warnings = ["Stopped early: this is the best volume so far."] * volume.stopped
            result = self._make_result(entry, contents, *warnings, *filter(None, [volume.reason]))
        if interrupt:
            interrupt.add_note(f"{result.summary} It is the best volume so far.")
            raise interrupt
        return result

    def write_change(self, before: Run, **options: Any) -> JobResult:
        def report_progress(done: int, total: int) -> None:
            raise_if_cancelled(self.cancel)
            if self.progress:
                self.progress(done, total)

        with self._create_file("change", before) as entry:
            fields, angles, geometry = self._read_views()
            earlier, earlier_geometry = self._read_matching_views(before, angles)
            change = recon.locate_change(
                earlier,
                fields,
                angles,
                earlier_geometry,
                after_medium=geometry.medium,
                progress=report_progress,
                **options,
            )
            write_change(entry, change, {"views": len(angles)} | _get_file_names(weights=options["weights"]))
            return self._make_result(entry, f"since {before.path}, {change.summary}")

    def _create_file(self, kind: str, reference: Run | None = None) -> AbstractContextManager[h5py.Group]:
        return create_result_file(
            self.output_path,
            kind,
            self.run,
            reference=reference,
            overwrite=self.overwrite,
            inputs=self.inputs,
        )

    def _read_views(self) -> tuple[np.ndarray, np.ndarray, Geometry]:
        fields, angles, geometry = average_views(self.run, self.cancel)
        if len(angles) < 2:
            raise InputError(
                f"{self.run.path} has one view, and 3D needs a rotation scan: record one with --views 16"
            )
        return fields, angles, geometry

    def _read_matching_views(self, before: Run, angles_deg: np.ndarray) -> tuple[np.ndarray, Geometry]:
        """Return the mean field of the reference `before` at each of `angles_deg`, and its geometry."""
        prefix = f"{before.path} cannot be the reference of {self.run.path}"
        if mismatch := self.run.geometry.find_mismatch(before.geometry):
            raise InputError(f"{prefix}: its {mismatch}")
        fields, reference_angles_deg, geometry = average_views(before, self.cancel)
        separations_deg = np.abs((angles_deg[:, None] - reference_angles_deg + 180) % 360 - 180)
        if (missing := angles_deg[separations_deg.min(axis=1) > ANGLE_TOLERANCE_DEG]).size:
            raise InputError(f"{prefix}: it has no view at {missing[0]:g} degrees")
        return fields[separations_deg.argmin(axis=1)], geometry

    def _make_result(self, entry: h5py.Group, contents: str, *warnings: str) -> JobResult:
        attributes = entry.file.attrs
        return JobResult(
            self.output_path, attributes["kind"], contents, bool(attributes["simulated"]), warnings
        )


def _get_file_names(**paths: str | Path | None) -> dict[str, str | None]:
    return {key: None if path is None else Path(path).name for key, path in paths.items()}


def _read_outline(path: str | Path, geometry: Geometry) -> np.ndarray:
    try:
        mask = np.lib.format.open_memmap(path, mode="r")
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"cannot read the outline {path}, which must be an NPY file: {error}") from error
    if mask.shape != geometry.shape or mask.dtype.kind not in "biuf" or not np.isin(mask, (0, 1)).all():
        raise InputError(
            f"the outline {path} must hold 1 inside and 0 outside, in the shape {geometry.shape}; "
            f"it has shape {mask.shape} and dtype {mask.dtype}"
        )
    return np.array(mask, bool)
