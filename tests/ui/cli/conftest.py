from dataclasses import dataclass

import pytest

from ui.cli import main


@dataclass
class CommandResult:
    status: int
    out: str
    err: str


@pytest.fixture
def mwcam(capsys, tmp_path, monkeypatch):
    """Return a function that runs a command in this process, in `tmp_path`, and checks its exit status."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit_info:
            main([str(argument) for argument in arguments])
        result = CommandResult(exit_info.value.code or 0, *capsys.readouterr())
        assert result.status == status, result.err
        return result

    return run
