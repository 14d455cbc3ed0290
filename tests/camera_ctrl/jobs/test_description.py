import json

import numpy as np

from camera_ctrl import Calibration, describe, format_description, save_calibration
from tests.camera_ctrl.jobs.runs import SMALL, make_random_fields, write_run


def test_run_is_described_in_si_and_in_display_units(tmp_path):
    analyser = {"identity": "Keysight,N5222B", "bandwidth_hz": 2e5, "power_dbm": -3.0, "gain_db": np.nan}
    run = write_run(
        tmp_path / "run.h5",
        make_random_fields(4),
        angles=[0, 0, 180, 180],
        instruments={"analyser": analyser},
        notes="[bold]two\nlines\x1b[2J",
    )
    description = json.loads(json.dumps(describe(run), allow_nan=False))
    assert (description["frames"], description["views"], description["frame_interval_s"]) == (4, 2, 0.5)
    assert description["geometry"]["distance_m"] == 0.04 and description["status"] == "finished"

    text = " ".join(format_description(run).split())
    for phrase in (
        "frequency 2.45 GHz",
        "pitch 3.58 mm",
        "shape 24 x 32",
        "angle 0 to 180 deg",
        "bandwidth 200 kHz",
        "power -3 dBm",
        "Keysight,N5222B",
        "[bold]two lines",
    ):
        assert phrase in text
    assert "SIMULATED" not in text and "\x1b" not in text


def test_empty_run_is_described(tmp_path):
    assert describe(write_run(tmp_path / "run.h5", []))["frames"] == 0


def test_calibration_is_described(tmp_path):
    dead = np.zeros(SMALL.shape, bool)
    dead[0, :3] = True
    gain = np.where(dead, 0, 1).astype(np.complex64)
    save_calibration(
        tmp_path / "cal.h5", Calibration(gain, 0.01, dead, SMALL, 1, 1e9, 37, 16, simulated=True)
    )
    description = describe(tmp_path / "cal.h5")
    assert (description["dead_elements"], round(description["median_snr_db"])) == (3, 40)
    assert format_description(tmp_path / "cal.h5").startswith("SIMULATED")
