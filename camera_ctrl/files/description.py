"""The provenance of a measurement as plain values, complete enough for a paper's methods section."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from camera_ctrl.calibration.reference import Calibration
from camera_ctrl.files import nexus
from recon.volume.result import normalise_angles

if TYPE_CHECKING:
    from camera_ctrl.files.run_reader import Run
    from camera_ctrl.files.stored_file import StoredFile


def describe_open_file(file: StoredFile) -> dict[str, Any]:
    """Return a file's contents and provenance in SI units, as values that JSON can hold."""
    return _convert_to_json({"file": file.path.name, "kind": file.kind, **file.read_summary()})


def summarise_run(run: Run) -> dict[str, Any]:
    """Return the conditions of a run. Unknown and empty values are omitted."""
    header = run.header
    angles_deg, times = run.angle_deg, run.time
    summary = {
        "simulated": run.simulated,
        "software": run.software,
        "status": run.status,
        "status_detail": run.status_detail,
        "start_time": run.start_time,
        "end_time": run.end_time,
        "sample": header.sample,
        "operator": header.operator,
        "notes": header.notes,
        "phantom": header.phantom,
        "phantom_offset_m": header.phantom_offset_m if any(header.phantom_offset_m) else None,
        "phantom_angle_deg": header.phantom_angle_deg or None,
        "imported_from": header.source,
        "frames": len(run),
        "views": len(np.unique(normalise_angles(angles_deg))),
        "angle_deg": summarise_range(angles_deg),
        "average": summarise_range(run.read_column("average")),
        "frame_interval_s": summarise_range(np.median(np.diff(times))) if len(times) > 1 else None,
        "water_temperature_c": summarise_range(run.water_temperature_c),
        "events": dict(Counter(event.kind for event in run.events)),
        "geometry": run.geometry.to_dict(),
        "instruments": header.instruments,
        "calibration": run.calibration and summarise_calibration(run.calibration),
        "drift_corrected": run.calibration and header.correct_drift,
        "recalibrated": run.recalibrated or None,
    }
    return {name: value for name, value in summary.items() if value not in (None, "", {})}


def summarise_calibration(calibration: Calibration) -> dict[str, Any]:
    """Return the conditions and quality of a calibration. Unknown values are omitted."""
    summary = {
        "simulated": calibration.simulated,
        "time": nexus.format_iso_time(calibration.time),
        "average": calibration.average,
        "water_temperature_c": summarise_range(calibration.water_temperature_c),
        "dead_elements": int(calibration.dead.sum()),
        "median_snr_db": summarise_range(np.median(calibration.snr_db[~calibration.dead])),
    }
    return {name: value for name, value in summary.items() if value is not None}


def summarise_range(values: np.ndarray | float) -> float | dict[str, float] | None:
    """Return {"from": minimum, "to": maximum} of the finite `values`, one number if equal, or None."""
    finite = np.asarray(values)[np.isfinite(values)]
    if finite.size == 0:
        return None
    minimum, maximum = finite.min().item(), finite.max().item()
    return minimum if minimum == maximum else {"from": minimum, "to": maximum}


def _convert_to_json(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: _convert_to_json(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_convert_to_json(item) for item in value]
    if isinstance(value, complex):
        return _convert_to_json([value.real, value.imag])
    return None if isinstance(value, float) and not math.isfinite(value) else value
