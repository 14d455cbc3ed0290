"""Generation of the camera's training database."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from camera_ctrl.config import load_config
from camera_ctrl.config.sections import BODY_TEMPERATURE_C
from recon.errors import InputError
from recon.geometry import Geometry
from recon.networks.valid_range import ValidRange
from recon.progress import Progress
from recon.training.shards import MANIFEST, read_manifest, save_manifest
from simulator.phantoms.phantom import Phantom
from simulator.phantoms.registry import PHANTOM_SUFFIXES, load_phantom

DEFAULT_VIEW_COUNT = 3200
PHANTOMS_PER_SCAN = 16
MAX_PHANTOM_COUNT = 1_000_000


def list_phantom_files(source: str | Path) -> list[str]:
    """Return the phantom files in the directory `source`, or `source` itself if it is no directory.

    Raises:
        InputError: The directory holds no phantom.
    """
    if not Path(source).is_dir():
        return [str(source)]
    paths = (path for path in Path(source).iterdir() if not path.name.startswith("."))
    if files := sorted(str(path) for path in paths if path.name.lower().endswith(PHANTOM_SUFFIXES)):
        return files
    raise InputError(f"{source} holds no phantoms ({', '.join(PHANTOM_SUFFIXES)} files)")


def load_nominal_geometry(config_path: str | Path) -> Geometry:
    """Return the geometry of a camera's TOML file, at body temperature unless the file sets one."""
    config = load_config(config_path)
    temperature_c = BODY_TEMPERATURE_C if config.water.temperature_c is None else config.water.temperature_c
    frequency_hz = config.geometry.to_geometry().frequency_hz
    return config.geometry.to_geometry(config.water.compute_medium(temperature_c, frequency_hz))


def make_database(
    directory: str | Path,
    *,
    phantoms: int | None = None,
    turns: int | None = None,
    seed: int = 0,
    config: str | Path | Geometry | None = None,
    custom_phantoms: Sequence[str | Path] = (),
    coarse: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    command: str = "",
    progress: Progress | None = None,
) -> None:
    """Simulate a database for the camera's networks. The same call resumes it, and larger counts extend it.

    Args:
        directory: A new or empty directory, or a database with the same settings.
        phantoms: The number of phantoms with one view each.
        turns: The number of further phantoms with a rotation scan; by default a 16th of `phantoms`.
        seed: The seed of the phantoms and geometries.
        config: A camera's TOML file, or its geometry; by default the paper's camera.
        custom_phantoms: Names, files or directories of phantoms that replace half of the generated ones.
        coarse: Whether to solve on 4 cells per wavelength instead of 5, in half the time.
        workers: The number of processes; by default one per core.
        scheduler: The address of a Dask scheduler to use instead of local processes.
        command: The command line to record in the manifest.
        progress: Called with the numbers of finished and of all shards.

    Raises:
        InputError: A count, a phantom or the configuration is invalid, or `directory` holds other files.
    """
    from simulator.database.builder import build_database
    from simulator.database.planar import PlanarShardGenerator

    phantoms = DEFAULT_VIEW_COUNT if phantoms is None else phantoms
    turns = phantoms // PHANTOMS_PER_SCAN if turns is None else turns
    if min(phantoms, turns) < 0 or not 0 < phantoms + turns <= MAX_PHANTOM_COUNT:
        raise InputError(
            f"a database has 1 to {MAX_PHANTOM_COUNT:,} phantoms, got --phantoms {phantoms} --turns {turns}"
        )
    loaded = tuple(load_phantom(name) for source in custom_phantoms for name in list_phantom_files(source))
    if empty := [phantom.name for phantom in loaded if not phantom.parts]:
        raise InputError(f"the phantom {empty[0]} is empty: omit it, since training adds empty tanks")
    geometry = load_nominal_geometry(config) if isinstance(config, str | Path) else config or Geometry()
    generator = PlanarShardGenerator(
        ValidRange.from_geometry(geometry), phantoms, turns, seed, loaded, coarse
    )
    directory = Path(directory)
    if loaded and (directory / MANIFEST).exists():
        _upgrade_phantom_digests(directory, loaded)
    build_database(
        directory, generator, workers=workers, scheduler=scheduler, command=command, progress=progress
    )


def _upgrade_phantom_digests(directory: Path, phantoms: Sequence[Phantom]) -> None:
    """Rewrite the manifest's digests if release 0.1.0 stored them for exactly these `phantoms`."""
    from simulator.phantoms.legacy_digest import compute_legacy_digests
    from simulator.phantoms.serialisation import compute_digest

    manifest = read_manifest(directory)
    stored = manifest.settings.get("phantoms", [])
    if len(stored) == len(phantoms) and all(
        digest in compute_legacy_digests(phantom) for digest, phantom in zip(stored, phantoms, strict=True)
    ):
        settings = manifest.settings | {"phantoms": [compute_digest(phantom) for phantom in phantoms]}
        save_manifest(directory, replace(manifest, settings=settings))
