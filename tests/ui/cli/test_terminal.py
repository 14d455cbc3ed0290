import itertools
import json
import os
import subprocess
import sys

import pytest

from camera_ctrl import RunHeader, RunWriter
from recon import Geometry
from ui.cli import terminal
from ui.cli.error_handling import exit_on_error


def test_logged_progress_has_ten_lines_with_remaining_time(capsys, monkeypatch):
    monkeypatch.setattr(terminal, "monotonic", itertools.count().__next__)
    with terminal.show_progress("Working") as progress:
        for done in range(1, 1001):
            progress(done, 1000)
    lines = capsys.readouterr().err.splitlines()
    assert len(lines) == 10
    assert (lines[0], lines[-1]) == ("Working: 100/1000, 15 min left", "Working: 1000/1000")


def test_os_error_exits_with_message_and_bug_keeps_traceback(capsys):
    with pytest.raises(SystemExit, match="1"), exit_on_error():
        raise OSError(28, "No space left on device", "images.h5")
    assert capsys.readouterr().err == "Error: images.h5: No space left on device\n"
    with pytest.raises(ZeroDivisionError), exit_on_error():
        raise ZeroDivisionError


def test_standard_output_escapes_characters_outside_its_encoding(tmp_path):
    sample = "ε = 5 at 37 °C 🧪"
    RunWriter(tmp_path / "run.h5", RunHeader(Geometry(shape=(8, 8)), sample=sample)).close()

    def run_info(*options):
        command = [sys.executable, "-m", "ui", "info", tmp_path / "run.h5", *options]
        environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
        return subprocess.check_output(command, env=environment, encoding="cp1252")

    assert r"\u03b5 = 5 at 37 °C \U0001f9ea" in run_info()
    assert json.loads(run_info("--json"))["sample"] == sample
