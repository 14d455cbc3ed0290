"""Reading of a configuration file."""

import tomllib
from pathlib import Path

from camera_ctrl.config.schema import Config, parse_config
from recon.errors import InputError

MAX_FILE_BYTES = 2_000_000


def load_config(path: str | Path) -> Config:
    """Read the TOML file at `path`. The files that it names are relative to its directory.

    Raises:
        InputError: If the file cannot be read, or a setting is invalid.
    """
    path = Path(path)
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} is over {MAX_FILE_BYTES // 10**6} MB: too large for a configuration")
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read the configuration {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(
            f"{path} is not UTF-8 text. A configuration is a TOML file saved as UTF-8."
        ) from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
    config = parse_config(values, str(path))
    directory = path.resolve().parent
    absolute_paths = {
        kind: {"model": str(directory / section.model)}
        for kind, section in config.instruments.items()
        if section.model.rpartition(":")[0].endswith(".py")
    }
    for name, section in config:
        if file := getattr(section, "file", None):
            absolute_paths[name] = {"file": str(directory / file)}
    return config.merged(absolute_paths)


def resolve_config(config: Config | str | Path | None) -> Config:
    """Return `config`, loaded first if it is a path. None stands for the default virtual instruments."""
    return load_config(config) if isinstance(config, str | Path) else config or Config()


def list_input_files(config: Config | str | Path | None, *sources: object) -> list[str | Path]:
    """Return the files that an output must never replace: `config`, its text files, and `sources`."""
    settings = resolve_config(config)
    drivers = [section.model.rpartition(":")[0] for section in settings.instruments.values()]
    sources += (settings.ring.file if settings.ring else None,)
    return [path for path in (config, *drivers, *sources) if isinstance(path, str | Path) and path]
