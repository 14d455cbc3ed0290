"""The `export`, `info` and `recover` commands."""

import json
import math
import re
from pathlib import Path
from typing import Annotated

import typer

import camera_ctrl
from camera_ctrl.export.formats import format_suffixes
from camera_ctrl.jobs.result import JobResult, format_count
from ui.cli.options import OverwriteOption
from ui.cli.terminal import print_job_result, print_result, show_progress

app = typer.Typer()
PANEL = "Files"


@app.command(rich_help_panel=PANEL)
def export(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE.h5...", help="Any file that mwcam wrote. A figure compares several."),
    ],
    output_path: Annotated[Path, typer.Argument(metavar="OUT", help=f"Ends in one of {format_suffixes()}.")],
    frame: Annotated[
        str | None,
        typer.Option(
            metavar="N|A:B", help="Counted from 0; -1 is the last. Default: 0 in a figure, else all."
        ),
    ] = None,
    quantity: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A panel or an array to include; may be repeated."),
    ] = None,
    limits: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[NAME=]LOW,HIGH",
            help="Colour limits of a quantity, by default the first; may be repeated.",
        ),
    ] = None,
    truth: Annotated[
        bool | None,
        typer.Option(
            "--truth/--no-truth", help="Draw the ground truth, if known. Default: for several files."
        ),
    ] = None,
    point: Annotated[
        str | None, typer.Option(metavar="X,Y,Z", help="Slice a volume through this point, in mm.")
    ] = None,
    profile: Annotated[
        str | None,
        typer.Option(metavar="X0,Z0,X1,Z1", help="Write the values along this line to CSV, in mm."),
    ] = None,
    region: Annotated[
        str | None,
        typer.Option(metavar="X,Z,RADIUS", help="Write this disc's mean in each frame to CSV, in mm."),
    ] = None,
    fps: Annotated[float | None, typer.Option(help="Frames a second of a movie. Default: 10.")] = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Write a figure, a table, a volume, a TIFF stack, a movie or a curve."""
    with show_progress("Exporting") as progress:
        result = camera_ctrl.export_file(
            files,
            output_path,
            frame=_parse_frames(frame),
            quantities=quantity,
            limits=dict(map(_parse_limits, limits)) if limits else None,
            truth=truth,
            point_mm=None if point is None else _parse_numbers(point, "--point", "X,Y,Z"),
            profile_mm=None if profile is None else _parse_numbers(profile, "--profile", "X0,Z0,X1,Z1"),
            region_mm=None if region is None else _parse_numbers(region, "--region", "X,Z,RADIUS"),
            frame_rate_hz=fps,
            overwrite=overwrite,
            progress=progress,
        )
    print_job_result(result)


@app.command(rich_help_panel=PANEL)
def info(
    file: Annotated[Path, typer.Argument(metavar="FILE.h5", help="Any file that mwcam wrote.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, in SI units.")] = False,
) -> None:
    """Print a file's contents and provenance."""
    print_result(
        json.dumps(camera_ctrl.describe(file), indent=2) if as_json else camera_ctrl.format_description(file)
    )


@app.command(rich_help_panel=PANEL)
def recover(
    run: Annotated[Path, typer.Argument(metavar="RUN.h5", help="A run whose program was killed.")],
    output_path: Annotated[Path, typer.Argument(metavar="OUT.h5", help="The new file.")],
    overwrite: OverwriteOption = False,
) -> None:
    """Copy a killed run's frames into an ordinary HDF5 file, for other tools."""
    with show_progress("Recovering") as progress:
        frame_count = camera_ctrl.recover_run(run, output_path, overwrite=overwrite, progress=progress)
    simulated = camera_ctrl.describe(output_path)["simulated"]
    print_job_result(JobResult(output_path, "run", format_count(frame_count, "frame"), simulated))


def _parse_frames(text: str | None) -> int | slice | None:
    if text is None:
        return None
    try:
        return slice(*(int(end) if end else None for end in text.split(":", 2))) if ":" in text else int(text)
    except ValueError:
        raise typer.BadParameter(
            f"{text!r} is not a number or a range like 10:20", param_hint="--frame"
        ) from None


def _parse_limits(text: str) -> tuple[str | None, tuple[float, float]]:
    name, _, numbers = text.rpartition("=")
    low, high = _parse_numbers(numbers, "--limits", "LOW,HIGH")
    return name or None, (low, high)


def _parse_numbers(text: str, option: str, pattern: str) -> list[float]:
    try:
        numbers = [float(number) for number in re.split("[,:]", text)]
    except ValueError:
        numbers = []
    if len(numbers) != len(pattern.split(",")) or not all(map(math.isfinite, numbers)):
        raise typer.BadParameter(f"{text!r} is not numbers like {pattern}", param_hint=option)
    return numbers
