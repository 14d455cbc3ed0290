"""The `import` command."""

from pathlib import Path
from typing import Annotated

import typer

import camera_ctrl
from ui.cli.options import OverwriteOption
from ui.cli.terminal import print_job_result, show_progress

app = typer.Typer()
PANEL = "Files"
GEOMETRY_PANEL = "Geometry: an omitted value comes from the file, or else from the default camera"


@app.command("import", rich_help_panel=PANEL)
def import_fields(
    fields: Annotated[
        Path,
        typer.Argument(
            metavar="FIELDS", help="Complex Es/Ei as MAT, NPY, NPZ, CSV, or a CST, FEKO or HFSS export."
        ),
    ],
    run: Annotated[Path, typer.Argument(metavar="RUN.h5", help="The new run file.")],
    convention: Annotated[
        str | None, typer.Option(metavar="+jwt|-iwt", help="Time dependence; by default the file's, or +jwt.")
    ] = None,
    empty: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The empty tank's field. FIELDS is then the total field."),
    ] = None,
    variable: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The field to read from FIELDS, such as Ez or scan.field."),
    ] = None,
    empty_variable: Annotated[
        str | None, typer.Option(metavar="NAME", help="The empty tank's array, in --empty or else in FIELDS.")
    ] = None,
    incident: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The incident field. FIELDS is then the scattered field, in V/m."),
    ] = None,
    incident_variable: Annotated[
        str | None, typer.Option(metavar="NAME", help="The incident array, in --incident or else in FIELDS.")
    ] = None,
    order: Annotated[
        str | None,
        typer.Option(metavar="AXES", help="The array's axes, with f for the frame: fzx, zxf, xz..."),
    ] = None,
    top_first: Annotated[bool, typer.Option("--top-first", help="The first row is the highest z.")] = False,
    angles: Annotated[
        str | None, typer.Option(metavar="DEG,DEG,...", help="Each frame's turntable angle.")
    ] = None,
    simulated: Annotated[bool, typer.Option("--simulated", help="Mark the run SIMULATED.")] = False,
    frequency: Annotated[
        float | None,
        typer.Option(metavar="GHZ", help="Also selects one of a sweep.", rich_help_panel=GEOMETRY_PANEL),
    ] = None,
    distance: Annotated[
        float | None,
        typer.Option(metavar="MM", help="From object plane to retina.", rich_help_panel=GEOMETRY_PANEL),
    ] = None,
    pitch: Annotated[
        float | None,
        typer.Option(metavar="MM", help="From one element to the next.", rich_help_panel=GEOMETRY_PANEL),
    ] = None,
    permittivity: Annotated[
        float | None, typer.Option(help="Of the coupling medium.", rich_help_panel=GEOMETRY_PANEL)
    ] = None,
    conductivity: Annotated[
        float | None,
        typer.Option(metavar="S/M", help="Of the coupling medium.", rich_help_panel=GEOMETRY_PANEL),
    ] = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Create a run from fields measured or simulated elsewhere."""
    geometry = {
        "frequency_hz": frequency and frequency * 1e9,
        "distance_m": distance and distance / 1e3,
        "pitch_m": pitch and pitch / 1e3,
        "medium_permittivity": permittivity,
        "medium_conductivity": conductivity,
    }
    with show_progress("Importing") as progress:
        result = camera_ctrl.import_fields(
            fields,
            run,
            geometry,
            convention=convention,
            empty=empty,
            variable=variable,
            empty_variable=empty_variable,
            incident=incident,
            incident_variable=incident_variable,
            order=order,
            top_first=top_first,
            angles_deg=_parse_angles(angles),
            simulated=simulated,
            overwrite=overwrite,
            progress=progress,
        )
    print_job_result(result)


def _parse_angles(text: str | None) -> list[float] | None:
    try:
        return None if text is None else [float(angle) for angle in text.split(",")]
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not a list like 0,22.5,45", param_hint="--angles") from None
