"""The database on which the ring's U-Net trains."""

from pathlib import Path

from recon.errors import InputError
from recon.progress import Progress
from recon.runtime import select_device
from recon.training.shards import MANIFEST, read_manifest
from simulator.database.builder import build_database
from simulator.database.ring import RingShardGenerator

DEFAULT_SLICES = 3200
_GPU_WORKERS = 2


def make_database(
    directory: str | Path,
    *,
    phantoms: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    command: str = "",
    progress: Progress | None = None,
) -> None:
    """Simulate and invert generated slices in the paper's ring. The same call resumes.

    Args:
        directory: A new or empty directory, or a ring database to resume or extend.
        phantoms: The number of slices.
        seed: Of the slices and their noise.
        workers: The number of processes; by default one for each core.
        scheduler: The address of a Dask scheduler to use instead.
        command: The command line to record.
        progress: Called with the numbers of finished and of all shards.

    Raises:
        InputError: `phantoms` is below 2, or `directory` holds something else.
    """
    directory, slice_count = Path(directory), DEFAULT_SLICES if phantoms is None else phantoms
    if slice_count < 2:
        raise InputError(f"phantoms must be at least 2, one to train on and one to validate, got {phantoms}")
    generator = RingShardGenerator(slice_count, seed)
    if (directory / MANIFEST).exists():
        generator = generator.resume_manifest(read_manifest(directory, generator.kind))
    workers = workers or (_GPU_WORKERS if select_device().type == "cuda" else None)
    build_database(
        directory, generator, workers=workers, scheduler=scheduler, command=command, progress=progress
    )
