"""Small result files whose contents are known without any reconstruction."""

import numpy as np

from camera_ctrl import load_run
from camera_ctrl.files.images import ImageWriter
from camera_ctrl.files.result_file import create_result_file
from camera_ctrl.files.volumes import write_change, write_volume
from recon import Change, Image, Volume
from tests.camera_ctrl.jobs.runs import SMALL, make_random_fields, write_run

# An F of fat in water, right of and above the centre. Row 0 is the lowest.
LETTER = np.full(SMALL.shape, 73, np.float32)
LETTER[10:21, 18:20] = LETTER[19:21, 18:28] = LETTER[14:16, 18:24] = 5

# Each axis has its own length, and one voxel is set.
VOLUME_AXES = {
    f"{name}_m": 0.005 * np.arange(-half, half + 1) for name, half in zip("xyz", (6, 4, 3), strict=True)
}
SPOT = np.zeros((7, 9, 13), np.float32)
SPOT[4, 2, 10] = 1
SPOT_M = (0.02, -0.01, 0.005)


def write_mixed_validity_images(directory):
    """Write run.h5 and images.h5, whose four frames are rejected, valid, forced and rejected."""
    currents = make_random_fields(4)
    maps = np.array([LETTER, LETTER + 1, LETTER * np.nan])
    batch = Image(
        currents[1:],
        "field-unet",
        maps,
        maps / 50,
        maps / 10,
        maps / 500,
        rejection_reasons=np.array(["", "too noisy", "metal"], object),
        forced=np.array([False, True, False]),
        weights_hash="abc123",
        object_depth_m=np.array([0.012, -0.003, np.nan]),
    )
    path = directory / "images.h5"
    with (
        load_run(write_run(directory / "run.h5", currents, simulated=True, sample="=1+1 $x$")) as run,
        create_result_file(path, "images", run) as entry,
    ):
        writer = ImageWriter(entry, run)
        writer.write(np.array([0]), Image(currents[:1], "backprop", reason="not calibrated"))
        writer.write(np.arange(1, 4), batch)
        writer.finish({"depth_m": 0.0})
    return path


def write_result(path, result, **header):
    """Write a `Volume` or a `Change` as the result of a simulated run."""
    kind, write = ("volume", write_volume) if isinstance(result, Volume) else ("change", write_change)
    run_path = write_run(path.with_suffix(".run.h5"), make_random_fields(1), simulated=True, **header)
    with load_run(run_path) as run, create_result_file(path, kind, run) as entry:
        write(entry, result, {})
    return path


def make_volume(**fields):
    return Volume(73 - 60 * SPOT, 1 + SPOT, **VOLUME_AXES, **{"method": "full-wave"} | fields)


def make_change(**fields):
    return Change(
        9 * SPOT, **VOLUME_AXES, **{"peak_m": SPOT_M, "significance": 9.0, "threshold": 5.0} | fields
    )
