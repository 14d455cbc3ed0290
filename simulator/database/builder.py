"""Generation of a database's shards, on this machine's cores or on a Dask cluster."""

import json
import os
import threading
import time
from collections.abc import Generator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import joblib

from recon.errors import InputError, format_missing_extra
from recon.progress import Progress
from recon.training.shards import (
    MANIFEST,
    Manifest,
    Shard,
    get_shard_path,
    read_manifest,
    save_manifest,
    save_shard,
)

_CONNECT_TIMEOUT_S = 10
_PARENT_POLL_INTERVAL_S = 0.5


class ShardGenerator(Protocol):
    """A picklable source of shards. Each depends only on the settings and its name, so any worker will do."""

    @property
    def kind(self) -> str: ...

    def get_settings(self) -> dict[str, Any]:
        """Return the JSON values that must not change when a database is resumed or extended."""

    def list_shards(self) -> list[str]:
        """Return the names of all shards, in the order in which to generate them."""

    def generate_shard(self, name: str) -> Shard:
        """Return the arrays of the shard `name`."""


def build_database(
    directory: Path,
    generator: ShardGenerator,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    command: str = "",
    progress: Progress | None = None,
) -> list[str]:
    """Generate the shards that `directory` lacks.

    Args:
        directory: A new or empty directory, or a database with the same settings.
        generator: The source of the shards.
        workers: The number of processes; by default one per core.
        scheduler: The address of a Dask scheduler to use instead of local processes.
        command: The command line to record in the manifest.
        progress: Called with the numbers of finished and of all shards.

    Returns:
        The names of all shards.

    Raises:
        InputError: `directory` holds other files or another database, or `scheduler` is unreachable.
    """
    settings = json.loads(json.dumps(generator.get_settings()))
    manifest = Manifest(generator.kind, settings, generator.list_shards(), command)
    _prepare_directory(directory, manifest)
    missing = [name for name in manifest.shards if not get_shard_path(directory, name).exists()]
    total = len(manifest.shards)
    report_progress = progress or (lambda done, total: None)
    report_progress(total - len(missing), total)
    if scheduler:
        shards = _generate_on_cluster(generator, missing, scheduler)
    else:
        shards = _generate_locally(generator, missing, workers)
    with closing(shards):
        for finished_count, (name, shard) in enumerate(shards, total - len(missing) + 1):
            save_shard(directory, name, shard)
            report_progress(finished_count, total)
    return manifest.shards


def _prepare_directory(directory: Path, manifest: Manifest) -> None:
    if (directory / MANIFEST).exists():
        stored = read_manifest(directory, manifest.kind).settings
        if changed := [key for key, value in manifest.settings.items() if stored.get(key) != value]:
            raise InputError(
                f"{directory} holds a database with another {' and '.join(changed)}: choose a new directory"
            )
    elif directory.is_file() or (directory.exists() and any(directory.iterdir())):
        raise InputError(f"{directory} exists and is not a database: choose a new or empty directory")
    directory.mkdir(parents=True, exist_ok=True)
    save_manifest(directory, manifest)


def _generate_named_shard(generator: ShardGenerator, name: str) -> tuple[str, Shard]:
    import torch

    # One thread fixes the order of summation, so the result does not depend on how the work is split.
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        return name, generator.generate_shard(name)
    finally:
        torch.set_num_threads(thread_count)


def _start_parent_watchdog(parent_pid: int) -> None:
    """Make this worker exit once its parent has, since after SIGKILL nothing else would stop it."""

    def wait_for_parent_exit() -> None:
        while os.getppid() == parent_pid:
            time.sleep(_PARENT_POLL_INTERVAL_S)
        os._exit(1)

    threading.Thread(target=wait_for_parent_exit, daemon=True).start()


def _generate_locally(
    generator: ShardGenerator, names: list[str], workers: int | None
) -> Generator[tuple[str, Shard]]:
    process_count = max(1, min(workers or joblib.cpu_count(), len(names)))
    # On Windows a launcher may stand between the processes, and getppid() never changes.
    watchdog = (
        {"initializer": _start_parent_watchdog, "initargs": (os.getpid(),)} if os.name == "posix" else {}
    )
    with joblib.parallel_config("loky", inner_max_num_threads=1, **watchdog):
        parallel = joblib.Parallel(process_count, return_as="generator_unordered", batch_size=1)
        yield from parallel(joblib.delayed(_generate_named_shard)(generator, name) for name in names)


def _generate_on_cluster(
    generator: ShardGenerator, names: list[str], scheduler: str
) -> Generator[tuple[str, Shard]]:
    try:
        from distributed import Client, as_completed
    except ImportError as error:
        raise InputError(format_missing_extra("Dask", "cluster")) from error
    try:
        client = Client(scheduler, timeout=_CONNECT_TIMEOUT_S)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler responds at {scheduler}: {error}") from error
    with client:
        for future in as_completed(client.map(partial(_generate_named_shard, generator), names, pure=False)):
            yield future.result()
            future.release()
