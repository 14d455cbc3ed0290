import hashlib

import numpy as np
import pytest

from camera_ctrl import open_file
from recon import list_methods
from tests.camera_ctrl.jobs.runs import make_random_fields, write_run

# It leaves a file whenever it is loaded.
METHOD_SOURCE = """
open("loaded", "w").close()

def estimate_maps(scattered, geometry):
    return abs(scattered), scattered.real

def fail(scattered, geometry):
    return scattered.missing
"""


@pytest.fixture
def fields(tmp_path):
    (tmp_path / "mine.py").write_text(METHOD_SOURCE)
    write_run(tmp_path / "run.h5", make_random_fields(3))
    return make_random_fields(3)


def test_help_lists_the_registry(mwcam):
    text = mwcam("reconstruct", "--help").out
    assert all(spec.name in text for spec in list_methods() if spec.modality != "ring")


def test_file_records_custom_method_and_never_runs_it(mwcam, tmp_path, fields):
    assert (
        "mine.py:estimate_maps"
        in mwcam("reconstruct", "run.h5", "out.h5", "--method", "mine.py:estimate_maps").out
    )
    (tmp_path / "loaded").unlink()
    (tmp_path / "mine.py").write_text(METHOD_SOURCE + "\n")
    with open_file(tmp_path / "out.h5") as images:
        np.testing.assert_allclose(images.image(2).permittivity, abs(fields[2]), rtol=1e-6)
    assert hashlib.sha256(METHOD_SOURCE.encode()).hexdigest() in mwcam("info", "out.h5", "--json").out
    mwcam("export", "out.h5", "out.csv")
    assert not (tmp_path / "loaded").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("out.h5", "--method", "mine.py:fail"), "return scattered.missing"),
        (("mine.py", "--method", "mine.py:estimate_maps", "--overwrite"), "also an input"),
        (("out.h5", "--method", "mine.py:estimate_maps", "--weights", "x"), "weights does not apply"),
        (("out.h5", "--method", "field-unet"), "mwcam adapt"),
        (("out.h5", "--calibration", "run.h5"), "no calibration"),
        (("mine.py",), "already exists"),
    ],
)
def test_failure_names_its_cause_and_writes_nothing(mwcam, tmp_path, fields, arguments, cause):
    assert cause in mwcam("reconstruct", "run.h5", *arguments, status=1).err
    assert not (tmp_path / "out.h5").exists() and (tmp_path / "mine.py").read_text() == METHOD_SOURCE
