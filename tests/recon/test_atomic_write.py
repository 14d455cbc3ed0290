import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from recon import atomic_write
from recon.atomic_write import WriteError, validate_destination, write_atomically
from recon.errors import InputError


@pytest.fixture(params=["O_TMPFILE", "named temporary file"])
def path(request, tmp_path, monkeypatch):
    if request.param != "O_TMPFILE":
        monkeypatch.setattr(atomic_write, "_open_anonymous", lambda directory: None)
    return tmp_path / "result é.bin"


def read_directory(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def test_file_appears_only_when_complete(path):
    with write_atomically(path) as file:
        file.write(b"new")
        assert not path.exists()
    assert read_directory(path.parent) == {path.name: b"new"}


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX file modes")
def test_replacement_keeps_file_mode(path):
    path.write_bytes(b"old")
    path.chmod(0o600)
    with write_atomically(path, overwrite=True) as file:
        file.write(b"new")
    assert (read_directory(path.parent), path.stat().st_mode & 0o777) == ({path.name: b"new"}, 0o600)


@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt, InputError])
def test_failed_block_keeps_old_file(path, error):
    path.write_bytes(b"old")
    with pytest.raises(error), write_atomically(path, overwrite=True) as file:
        file.write(b"new")
        raise error
    assert read_directory(path.parent) == {path.name: b"old"}


@pytest.mark.parametrize(("overwrite", "take_name"), [(False, Path.touch), (True, Path.mkdir)])
def test_failed_rename_keeps_complete_file(path, overwrite, take_name):
    with pytest.raises(WriteError) as error_info, write_atomically(path, overwrite) as file:
        file.write(b"new")
        take_name(path)
    (kept,) = set(path.parent.iterdir()) - {path}
    assert (kept.read_bytes(), kept.suffix) == (b"new", ".bin")
    assert str(kept) in str(error_info.value)


@pytest.mark.skipif(sys.platform != "linux", reason="needs O_TMPFILE")
def test_sigkill_leaves_no_file(tmp_path):
    script = """
import os, sys
from recon.atomic_write import write_atomically
with write_atomically(sys.argv[1]) as file:
    file.write(bytes(100_000))
    os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "a.bin"]).returncode == -signal.SIGKILL
    assert read_directory(tmp_path) == {}


@pytest.mark.skipif(sys.platform == "win32", reason="needs symbolic links and named pipes")
@pytest.mark.parametrize(
    ("name", "overwrite", "message"),
    [
        ("other", False, "already exists"),
        ("dangling", False, "already exists"),
        ("input", True, "also an input"),
        ("symbolic-link", True, "also an input"),
        ("hard-link", True, "also an input"),
        ("pipe", True, "device or pipe"),
        (".", True, "is a directory"),
        ("missing/a", True, "no directory"),
    ],
)
def test_invalid_destination_is_rejected(tmp_path, name, overwrite, message):
    source = tmp_path / "input"
    source.touch()
    (tmp_path / "other").touch()
    (tmp_path / "dangling").symlink_to("nothing")
    (tmp_path / "symbolic-link").symlink_to(source)
    (tmp_path / "hard-link").hardlink_to(source)
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match=message):
        validate_destination(tmp_path / name, overwrite, inputs=[None, "demo", source])
