"""The `database`, `train` and `adapt` commands."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import camera_ctrl
from recon.errors import InputError
from recon.methods.registry import find_network, list_methods
from recon.methods.spec import reject_options
from ui.cli.options import ConfigOption, OverwriteOption
from ui.cli.terminal import print_result, print_table, print_warning, show_progress

if TYPE_CHECKING:
    from recon.networks.weights import Weights

app = typer.Typer()

_PANEL = "Learning"
_NETWORK_NAMES = [spec.name for spec in list_methods(trainable=True)]
_ADAPTATION_TEST_COUNT = 20

DirectoryArgument = Annotated[Path, typer.Argument(metavar="DIR", help="The database's directory.")]
OutputArgument = Annotated[
    Path, typer.Argument(metavar="OUT", help="The weights file to write, such as lab.safetensors.")
]
MethodOption = Annotated[str, typer.Option(help=f"The network: {', '.join(_NETWORK_NAMES)}.")]
SeedOption = Annotated[int, typer.Option(min=0, max=2**31, help="The same seed gives the same result.")]
WorkersOption = Annotated[int | None, typer.Option(min=1, help="Processes. Default: one per core.")]


def _get_command_line() -> str:
    return shlex.join(["mwcam", *sys.argv[1:]])


def _print_training_summary(weights: Weights) -> None:
    step_count, training_loss, validation_loss = weights.card["history"]["curves"][-1]
    print_result(
        f"After {step_count} steps the training loss is {training_loss:.4f}, and the validation loss is "
        f"{validation_loss:.4f}."
    )
    if scores := weights.card.get("validation"):
        print_result(
            f"The validation error is {scores['error']:.3f}, against {scores['baseline_error']:.3f} with no "
            "measurement."
        )
    print_result(
        f"Wrote {weights.path}, and its loss curves as {weights.path.with_suffix('.loss.png')} and .csv"
    )


@app.command("database", rich_help_panel=_PANEL)
def build_database(
    directory: DirectoryArgument,
    method: MethodOption = _NETWORK_NAMES[0],
    phantoms: Annotated[
        int | None, typer.Option(min=0, help="The number of phantoms with one view each. Default: 3,200.")
    ] = None,
    turns: Annotated[
        int | None, typer.Option(min=0, help="The number of rotation scans. Default: a 16th of --phantoms.")
    ] = None,
    seed: SeedOption = 0,
    config: ConfigOption = None,
    phantom: Annotated[
        list[str] | None, typer.Option(metavar="FILE|DIR", help="Your own phantoms, as half of the examples.")
    ] = None,
    coarse: Annotated[bool, typer.Option("--coarse", help="Use a coarser grid, in half the time.")] = False,
    workers: WorkersOption = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
) -> None:
    """Simulate a training database; the camera's networks share one. Run it again to resume or extend it."""
    options: dict[str, Any] = {"phantoms": phantoms, "seed": seed, "workers": workers, "scheduler": scheduler}
    with show_progress("Simulating shards") as progress:
        options |= {"command": _get_command_line(), "progress": progress}
        if find_network(method).modality == "ring":
            from camera_ctrl.training import ring

            reject_options({"turns": turns, "config": config, "phantom": phantom, "coarse": coarse}, method)
            ring.make_database(directory, **options)
        else:
            camera_ctrl.make_database(
                directory, turns=turns, config=config, custom_phantoms=phantom or (), coarse=coarse, **options
            )
    print_result(f"The database in {directory} is complete.")


@app.command("train", rich_help_panel=_PANEL)
def train_network(
    directory: DirectoryArgument,
    output_path: OutputArgument,
    method: MethodOption = _NETWORK_NAMES[0],
    steps: Annotated[int | None, typer.Option(min=1, help="The maximum number of batches.")] = None,
    minutes: Annotated[float | None, typer.Option(min=0.01, help="The maximum training time.")] = None,
    learning_rate: Annotated[
        float | None,
        typer.Option("--rate", min=1e-6, max=0.1, help="The peak learning rate. Default: the network's."),
    ] = None,
    weights: Annotated[
        str | None, typer.Option(metavar="FILE|METHOD", help="Fine-tune this file, or the bundled weights.")
    ] = None,
    disc: Annotated[
        str | None, typer.Option(help="For the paper's networks: half (default) or visible.")
    ] = None,
    seed: SeedOption = 0,
    overwrite: OverwriteOption = False,
) -> None:
    """Train a network on a database. Run it again to resume."""
    from camera_ctrl.training import train

    if find_network(method).modality == "ring":
        reject_options({"disc": disc}, method)
    with show_progress("Training") as progress:
        result = train.train_network(
            directory,
            output_path,
            method,
            initial_weights=weights,
            overwrite=overwrite,
            steps=steps,
            minutes=minutes,
            learning_rate=learning_rate,
            seed=seed,
            command=_get_command_line(),
            progress=progress,
            **({"disc": disc} if disc else {}),
        )
    _print_training_summary(result)
    if failure := result.find_validation_failure():
        print_warning(f"{failure}. These weights are used only with --force.")


@app.command("adapt", rich_help_panel=_PANEL)
def adapt_network(
    source: Annotated[Path, typer.Argument(metavar="FILE", help="A run, or the camera's TOML file.")],
    output_path: OutputArgument,
    phantoms: Annotated[
        int | None, typer.Option(min=2, help="The number of phantoms, which sets the time. Default: 600.")
    ] = None,
    workers: WorkersOption = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Simulate, fine-tune and evaluate for another frequency, liquid or retina. Run it again to resume."""
    from camera_ctrl.training import adaptation

    with show_progress("Simulating and training") as progress:
        weights = adaptation.adapt_network(
            source,
            output_path,
            phantoms=phantoms,
            workers=workers,
            overwrite=overwrite,
            command=_get_command_line(),
            progress=progress,
        )
    _print_training_summary(weights)
    if failure := weights.find_validation_failure():
        raise InputError(f"{failure}. Repeat with a larger --phantoms and --overwrite.")
    with show_progress("Simulating test fields") as progress:
        report = camera_ctrl.evaluate(
            "breasts", weights=weights.path, count=_ADAPTATION_TEST_COUNT, quick=True, progress=progress
        )
    for table in report.tables:
        print_table(table.header, table.format_cells(), title=table.title)
    print_result(f"To use these weights, pass --weights {shlex.quote(str(weights.path))}")
