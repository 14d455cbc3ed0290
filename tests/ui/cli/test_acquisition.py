import io
import json
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
import pytest

from camera_ctrl import Config, load_config, load_run
from camera_ctrl.simulation.bench import start_bench

CONFIG_TEXT = "[geometry]\nrows = 16\ncolumns = 24\n\n[calibration]\naverage = 4\n"
posix_only = pytest.mark.skipif(
    sys.platform == "win32", reason="Windows cannot send these signals to a child"
)


@pytest.fixture
def config_path(tmp_path):
    (tmp_path / "small.toml").write_text(CONFIG_TEXT)
    return tmp_path / "small.toml"


@pytest.fixture
def served_bench(config_path, tmp_path):
    """Yield a bench that commands reach like hardware, through wired.toml."""
    bench, config = start_bench(load_config(config_path))
    (tmp_path / "wired.toml").write_text(config.to_toml())
    with bench:
        yield bench


@contextmanager
def start_command(*arguments):
    command = [sys.executable, "-m", "ui", *map(str, arguments)]
    # A test runner in the background ignores Ctrl-C, and its children would inherit that.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        signal.signal(signal.SIGINT, previous)
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition, process):
    deadline = time.monotonic() + 60
    while not condition():
        assert process.poll() is None, process.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.05)


def count_frames(path):
    try:
        with load_run(path) as run:
            return len(run)
    except ValueError:
        return 0


def test_time_series_stores_metadata_and_reports_simulation(mwcam, config_path):
    options = ("--frames", 3, "--interval", 0.1, "--average", 2, "--stride", 2, "--sample", "[red]ball")
    result = mwcam("acquire", "run.h5", "--config", config_path, "--phantom", "empty", *options)
    assert "3 frames" in result.out and "SIMULATED" in result.out and "SIMULATED" in result.err
    with load_run("run.h5") as run:
        assert run.scattered.shape == (3, 8, 12) and run.header.phantom == "empty"
        assert (run.header.sample, run.frame(0).average, run.status) == ("[red]ball", 2, "finished")


def test_rotation_scan_records_frames_at_each_view(mwcam, served_bench):
    served_bench.set_paced(False)
    mwcam("calibrate", "cal.h5", "--config", "wired.toml")
    mwcam(
        "acquire", "run.h5", "--config", "wired.toml", "--calibration", "cal.h5", "--views", 3, "--frames", 2
    )
    with load_run("run.h5") as run:
        assert run.angle_deg.tolist() == [0, 0, 120, 120, 240, 240]


def test_hardware_needs_calibration_and_prompts_for_rotation(mwcam, served_bench, tmp_path, monkeypatch):
    assert "mwcam calibrate" in mwcam("acquire", "run.h5", "--config", "wired.toml", status=1).err
    assert not (tmp_path / "run.h5").exists()
    assert "Drifted by" in mwcam("calibrate", "cal.h5", "--config", "wired.toml", "--warm-up", 0.05).out

    manual_config = Config.model_validate(
        load_config("wired.toml").model_dump() | {"turntable": {"model": "manual", "settle_s": 0}}
    )
    (tmp_path / "wired.toml").write_text(manual_config.to_toml())
    command = ("--config", "wired.toml", "--calibration", "cal.h5", "--views", 2)
    monkeypatch.setattr("sys.stdin", io.StringIO("\n" * 4))
    assert "180 degrees" in mwcam("acquire", "run.h5", *command).err
    with load_run("run.h5") as run:
        assert len(run) == 2 and np.abs(run.scattered[:]).mean() < 0.05

    unattended = mwcam("acquire", "alone.h5", *command, status=1)
    assert "keyboard" in unattended.err and "safe in alone.h5" in unattended.err and not served_bench.rf_on
    assert (
        "measurement" in mwcam("calibrate", "run.h5", "--config", "wired.toml", "--overwrite", status=1).err
    )


@posix_only
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_signal_leaves_rf_off_and_frames_saved(mwcam, served_bench, name):
    mwcam("calibrate", "cal.h5", "--config", "wired.toml")
    with start_command(
        "acquire", "run.h5", "--config", "wired.toml", "--calibration", "cal.h5", "--until-stopped"
    ) as process:
        wait_until(lambda: count_frames("run.h5") >= 3 and served_bench.rf_on, process)
        process.send_signal(getattr(signal, name))
        _, errors = process.communicate(timeout=60)
    assert process.returncode == 128 + getattr(signal, name) and not served_bench.rf_on
    assert "safe in run.h5" in errors and "Traceback" not in errors
    with load_run("run.h5") as run:
        assert len(run) >= 3 and run.status != "recording"


@posix_only
def test_killed_client_of_served_bench_is_recovered(mwcam, config_path, tmp_path):
    with start_command(
        "bench", "--config", config_path, "--phantom", "empty", "--write-config", "bench.toml"
    ) as bench:
        wait_until((tmp_path / "bench.toml").exists, bench)
        with start_command("acquire", "run.h5", "--config", "bench.toml", "--until-stopped") as client:
            wait_until(lambda: count_frames("run.h5") >= 2, client)
        bench.terminate()
        addresses, _ = bench.communicate(timeout=60)
    assert "127.0.0.1" in addresses and "analyser" in addresses

    assert "mwcam recover" in mwcam("info", "run.h5").out
    assert "SIMULATED" in mwcam("recover", "run.h5", "whole.h5").out
    description = json.loads(mwcam("info", "whole.h5", "--json").out)
    assert description["frames"] >= 2 and description["status"] == "interrupted"


def test_check_passes_and_detects_unplugged_cable(mwcam, served_bench, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("\n"))
    report = mwcam("check", "--config", "wired.toml", "--log", "traffic.log").out
    assert "SIMULATED" in report and "Frame rate" in report and "FAILED" not in report
    served_bench.unplug("trigger")
    failure = mwcam("check", "--config", "wired.toml", status=1)
    assert "FAILED" in failure.out and "Trigger" in failure.err


def test_unreachable_instrument_is_never_simulated(mwcam, tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        port = unused.getsockname()[1]
        (tmp_path / "gone.toml").write_text(
            f'[analyser]\naddress = "TCPIP::127.0.0.1::{port}::SOCKET"\n'
            f'[retina]\naddress = "socket://127.0.0.1:{port}"\n'
        )
        errors = mwcam("acquire", "run.h5", "--config", "gone.toml", status=1).err
    assert str(port) in errors and "SIMULATED" not in errors and not (tmp_path / "run.h5").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("acquire", "small.toml"), "already exists"),
        (("calibrate", "small.toml"), "already exists"),
        (("check", "--log", "small.toml"), "already exists"),
        (("acquire", "small.toml", "--config", "small.toml", "--overwrite"), "input"),
        (("calibrate", "small.toml", "--config", "small.toml", "--overwrite"), "input"),
        (("check", "--config", "small.toml", "--log", "small.toml", "--overwrite"), "input"),
        (("bench", "--config", "small.toml", "--write-config", "small.toml", "--overwrite"), "input"),
        (("acquire", "nowhere/run.h5"), "no directory"),
        (("acquire", "run.h5", "--config", "missing.toml"), "missing.toml"),
        (("acquire", "run.h5", "--config", "small.toml", "--phantom", "unicorn"), "unicorn"),
    ],
)
def test_invalid_input_writes_nothing(mwcam, config_path, arguments, cause):
    errors = mwcam(*arguments, status=1).err
    assert errors.startswith("Error: ") and cause in errors
    assert list(config_path.parent.iterdir()) == [config_path] and config_path.read_text() == CONFIG_TEXT
