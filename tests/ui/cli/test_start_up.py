import re
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command

from tests.camera_ctrl.jobs.runs import make_random_fields, write_run
from ui.cli import app

DOCS = Path(__file__).parents[3] / "docs"
HEAVY = {"torch", "PyQt6", "matplotlib", "pyvisa", "simpy"}
SLOW_SCIPY = {"scipy.fft", "scipy.io", "scipy.linalg", "scipy.special"}


@pytest.mark.parametrize(
    ("arguments", "forbidden"),
    [
        (["--help"], HEAVY | {"numpy", "h5py"}),
        (["info", "run.h5"], HEAVY | SLOW_SCIPY),
        (["reconstruct", "run.h5", "images.h5", "--method", "backprop"], HEAVY),
    ],
)
def test_light_commands_import_no_large_library(tmp_path, arguments, forbidden):
    write_run(tmp_path / "run.h5", make_random_fields(1))
    command = [sys.executable, "-X", "importtime", "-m", "ui", *arguments]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    names = re.findall(r"^import time:.*\|\s+(\w+)(\.\w+)?", result.stderr, re.MULTILINE)
    loaded = {name for package, module in names for name in (package, package + module)}
    assert "typer" in loaded and not loaded & forbidden


def test_default_command_opens_window(mwcam, monkeypatch):
    opened = []
    monkeypatch.setattr("ui.window.run_window", lambda **options: opened.append(options) or 0)
    mwcam()
    mwcam("gui", "run.h5", "--phantom", "tumour")
    assert [(options["file"], options["phantom"]) for options in opened] == [
        (None, None),
        (Path("run.h5"), "tumour"),
    ]


def test_docs_list_every_command_and_only_existing_options():
    commands = get_command(app).commands
    assert all(f"mwcam {name}" in (DOCS / "commands.md").read_text("utf-8") for name in commands)
    for page in [*DOCS.glob("*.md"), *DOCS.parent.glob("*.md")]:
        for line in re.findall(r"(?:^|`|\$ )mwcam ([a-z][^`#\n]*)", page.read_text("utf-8"), re.MULTILINE):
            words = line.split()
            if (command := commands.get(words[0])) is None:
                continue
            command = getattr(command, "commands", {}).get("".join(words[1:2]), command)
            known = {"--help"}.union(
                *(parameter.opts + parameter.secondary_opts for parameter in command.params)
            )
            assert set(re.findall(r"--[a-z][a-z-]*", line)) <= known, f"{page.name}: mwcam {line}"
