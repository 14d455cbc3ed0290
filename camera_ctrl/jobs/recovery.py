"""Copy a run whose writer was killed into an ordinary HDF5 file."""

from pathlib import Path

import h5py
import numpy as np

from camera_ctrl.files import nexus
from camera_ctrl.files.frame_batches import iterate_frame_blocks
from camera_ctrl.files.output_paths import validate_output_path
from camera_ctrl.files.run_layout import COLUMNS, create_layout, encode_event, encode_fixed_text
from camera_ctrl.files.run_reader import load_run
from recon.progress import Progress


def recover_run(
    path: str | Path, output_path: str | Path, *, overwrite: bool = False, progress: Progress | None = None
) -> int:
    """Copy every complete frame and event of a run. A run that had not ended gets the status "interrupted".

    Args:
        path: The run, which is only read.
        output_path: The copy.
        overwrite: Whether an existing file may be replaced.
        progress: Called with the frames copied and their total.

    Returns:
        The number of frames.

    Raises:
        InputError: `path` is not a readable run, or `output_path` cannot be written.
    """
    validate_output_path(output_path, overwrite, kind="run", inputs=[path])
    with load_run(path) as run, nexus.create_file(output_path, "run", overwrite) as entry:
        create_layout(entry, run.header, run.start_time)
        entry.file.attrs["creator"] = run.software
        for name in COLUMNS:
            _append_rows(entry["frames"][name], run.read_column(name))
        events = np.array([encode_event(event) for event in run.events], entry["events"].dtype)
        _append_rows(entry["events"], events)
        for block in iterate_frame_blocks(len(run), int(np.prod(run.geometry.shape)), progress):
            _append_rows(entry["data/scattered"], run.scattered[block])
            if run.readings is not None:
                _append_rows(entry["raw/readings"], run.readings[block])
        entry["frame_count"][()], entry["event_count"][()] = len(run), len(events)
        entry["status"][()] = encode_fixed_text("interrupted" if run.status == "recording" else run.status)
        entry["status_detail"][()] = encode_fixed_text(run.status_detail)
        entry["end_time"][()] = encode_fixed_text(run.end_time)
        return len(run)


def _append_rows(dataset: h5py.Dataset, rows: np.ndarray) -> None:
    start = len(dataset)
    dataset.resize(start + len(rows), axis=0)
    dataset[start:] = rows
