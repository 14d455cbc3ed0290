import shutil
import subprocess
import sys
import time

import h5py
import pytest

from camera_ctrl import InputError, next_run_path
from camera_ctrl.files.output_paths import validate_output_path
from tests.test_format_compatibility import DATA_DIRECTORY

MEASUREMENTS = {
    "run.h5": "run",
    "killed-run.h5": "run",
    "calibration.h5": "calibration",
    "ring-scan.h5": "ring-scan",
}


@pytest.mark.parametrize("kind", [None, "run", "calibration", "ring-scan"])
@pytest.mark.parametrize("name", [*MEASUREMENTS, "images.h5", "camera.toml"])
def test_only_same_kind_replaces_measurement(tmp_path, name, kind):
    path = shutil.copy(DATA_DIRECTORY / name, tmp_path / "renamed.png")
    if MEASUREMENTS.get(name, kind) == kind:
        assert validate_output_path(path, overwrite=True, kind=kind) == path
    else:
        with pytest.raises(InputError, match="never replaces a measurement"):
            validate_output_path(path, overwrite=True, kind=kind)


def test_unreadable_measurement_is_not_replaced(tmp_path):
    (tmp_path / "truncated.h5").write_bytes((DATA_DIRECTORY / "run.h5").read_bytes()[:50_000])
    with h5py.File(shutil.copy(DATA_DIRECTORY / "run.h5", tmp_path / "future.h5"), "r+") as file:
        file.attrs["format_version"] = 2
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match="measurement"):
            validate_output_path(path, overwrite=True)


def test_next_run_path_follows_highest_number(tmp_path):
    prefix = f"gel-3-{time.strftime('%Y-%m-%d')}"
    (tmp_path / f"{prefix}-007.h5").touch()
    assert next_run_path(tmp_path, "../gel 3") == tmp_path / f"{prefix}-008.h5"


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
@pytest.mark.parametrize("has_tmpfile", [True, False])
def test_full_disk_raises_write_error_and_keeps_old_file(tmp_path, has_tmpfile):
    """Each writer fails at several stages of its file. A subprocess, since the defect was a segfault."""
    script = f"""
import resource, sys
from pathlib import Path
import camera_ctrl as c
from camera_ctrl import tomography
from recon import atomic_write
if not {has_tmpfile}:
    atomic_write._open_anonymous = lambda directory: None
data, directory = map(Path, sys.argv[1:])
calibration, scan = c.load_calibration(data / "run.h5"), tomography.read_scan(data / "ring-scan.h5")
for name, write in [
    ("a.h5", lambda path: c.reconstruct_file(data / "turn.h5", path, method="backprop", overwrite=True)),
    ("a.h5", lambda path: c.recover_run(data / "killed-run.h5", path, overwrite=True)),
    ("a.h5", lambda path: c.save_calibration(path, calibration, overwrite=True)),
    ("a.h5", lambda path: tomography.save_scan(scan, path, overwrite=True)),
    ("a.mat", lambda path: c.export_file(data / "run.h5", path, overwrite=True)),
    ("a.tif", lambda path: c.export_file(data / "run.h5", path, overwrite=True)),
]:
    write(path := directory / name)
    size = path.stat().st_size
    path.write_text("old")
    for limit in (0, 3000, size // 2, size - 5000, size - 100):
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
        try:
            write(path)
        except atomic_write.WriteError as error:
            print(error)
        resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        assert (list(directory.iterdir()), path.read_bytes()) == ([path], b"old"), (name, limit)
    path.unlink()
"""
    result = subprocess.run(
        [sys.executable, "-c", script, DATA_DIRECTORY, tmp_path], capture_output=True, text=True
    )
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.count("insufficient disk space") == 30
