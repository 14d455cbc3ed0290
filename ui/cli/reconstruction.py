"""The `reconstruct` command."""

from pathlib import Path
from typing import Annotated

import typer

import camera_ctrl
from recon.methods.registry import AUTO, CUSTOM_METHOD_SYNTAX, list_methods
from recon.methods.spec import Modality
from ui.cli.options import OverwriteOption
from ui.cli.terminal import print_job_result, show_progress

app = typer.Typer()


def _describe_methods(modality: Modality) -> str:
    return "; ".join(f"{spec.name} ({spec.summary})" for spec in list_methods(modality))


_METHOD_HELP = (
    f"{AUTO} selects the best valid one. For images: {_describe_methods('planar')}. "
    f"With --volume: {_describe_methods('volume')}. Or your own: {CUSTOM_METHOD_SYNTAX}."
)


@app.command(rich_help_panel="Files")
def reconstruct(
    run: Annotated[Path, typer.Argument(metavar="RUN.h5", help="The run, which is only read.")],
    output_path: Annotated[Path, typer.Argument(metavar="OUT.h5", help="The new file.")],
    method: Annotated[str, typer.Option(metavar="NAME", help=_METHOD_HELP)] = AUTO,
    weights: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Weights from `mwcam train`, instead of the bundled ones."),
    ] = None,
    depth: Annotated[float, typer.Option(metavar="MM", help="Focus the currents on this plane y.")] = 0.0,
    disc: Annotated[
        str | None, typer.Option(metavar="half|visible", help="The band limit of the currents.")
    ] = None,
    outline: Annotated[
        Path | None, typer.Option(metavar="MASK.npy", help="The object's known outline: 1 inside, 0 outside.")
    ] = None,
    force: Annotated[
        bool,
        typer.Option(
            "--force", help="Keep rejected frames, and use weights that failed validation. Marked FORCED."
        ),
    ] = False,
    calibration: Annotated[
        Path | None,
        typer.Option(metavar="CAL.h5", help="Correct the raw readings with this calibration instead."),
    ] = None,
    volume: Annotated[bool, typer.Option("--volume", help="Reconstruct a rotation scan in 3D.")] = False,
    reference: Annotated[
        Path | None, typer.Option(metavar="BEFORE.h5", help="Reconstruct the change since this run.")
    ] = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Reconstruct a run as images, as a volume, or as the change since another run."""
    with show_progress("Reconstructing") as progress:
        result = camera_ctrl.reconstruct_file(
            run,
            output_path,
            method=method,
            weights=weights,
            depth_m=depth / 1e3,
            disc=disc,
            outline=outline,
            force=force,
            calibration=calibration,
            volume=volume,
            reference=reference,
            overwrite=overwrite,
            progress=progress,
        )
    print_job_result(result)
