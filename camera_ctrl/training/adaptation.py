"""Weights for another frequency, coupling medium or retina, in one call."""

from functools import partial
from pathlib import Path

from camera_ctrl.files.run_reader import load_run
from camera_ctrl.training.database import load_nominal_geometry, make_database
from camera_ctrl.training.train import train_network, validate_weights_path
from recon.geometry import Geometry
from recon.methods.registry import list_network_names
from recon.networks.weights import Weights
from recon.progress import Progress

DEFAULT_PHANTOM_COUNT = 600
STEPS_PER_PHANTOM = 1.25
"""Batches of training for each phantom, so that training takes about as long as simulation."""
_LEARNING_RATE = 2e-3
_STAGE_UNITS = 500


def _read_geometry(path: Path) -> Geometry:
    if path.suffix.lower() == ".toml":
        return load_nominal_geometry(path)
    with load_run(path) as run:
        return run.geometry


def adapt_network(
    source: str | Path,
    output_path: str | Path,
    *,
    phantoms: int | None = None,
    workers: int | None = None,
    overwrite: bool = False,
    command: str = "",
    progress: Progress | None = None,
) -> Weights:
    """Simulate a database for a geometry, and fine-tune the default planar network on it.

    The database is kept as `output_path` with the suffix ".database". The same call resumes.

    Args:
        source: A camera's TOML file, or a run.
        output_path: The weights file to write.
        phantoms: The number of phantoms. The time is proportional to it.
        workers: The number of processes that simulate; by default one per core.
        overwrite: Whether existing weights and loss curves may be replaced.
        command: The command line to record in the metadata.
        progress: Called with the progress of both stages together.

    Raises:
        InputError: `source` or an output path is invalid, or the geometry is too large to simulate.
    """
    geometry, method = _read_geometry(Path(source)), list_network_names("planar")[0]
    validate_weights_path(output_path, overwrite, [source])
    directory = Path(output_path).with_suffix(".database")
    phantoms = DEFAULT_PHANTOM_COUNT if phantoms is None else phantoms

    def report_progress(stage: int, done: int, total: int) -> None:
        if progress:
            progress(int((stage + done / total) * _STAGE_UNITS), 2 * _STAGE_UNITS)

    make_database(
        directory,
        phantoms=phantoms,
        turns=0,
        config=geometry,
        coarse=True,
        workers=workers,
        command=command,
        progress=partial(report_progress, 0),
    )
    return train_network(
        directory,
        output_path,
        method,
        initial_weights=method,
        overwrite=overwrite,
        steps=round(phantoms * STEPS_PER_PHANTOM),
        learning_rate=_LEARNING_RATE,
        command=command,
        progress=partial(report_progress, 1),
    )
