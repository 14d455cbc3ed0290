"""The `evaluate` command."""

from pathlib import Path
from typing import Annotated

import typer

import camera_ctrl
from recon.methods.registry import CUSTOM_METHOD_SYNTAX, list_methods
from recon.methods.spec import reject_options
from ui.cli.options import OverwriteOption
from ui.cli.terminal import print_result, print_table, print_warning, show_progress

app = typer.Typer()

_HDF5_SUFFIXES = (".h5", ".hdf5", ".nxs")
_METHOD_NAMES = dict.fromkeys(spec.name for spec in list_methods() if "permittivity" in spec.outputs)
_METHOD_HELP = (
    f"One of {', '.join(_METHOD_NAMES)}. Or your own, which is scored beside the networks: "
    f"{CUSTOM_METHOD_SYNTAX}."
)


@app.command(rich_help_panel="Learning")
def evaluate(
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="SOURCE...",
            help="One test set: cavity, anatomy, breasts, printed, objects, a phantom, or a directory of "
            "phantoms or of ring slices. Or any number of run, image, volume and tomogram files.",
        ),
    ],
    study: Annotated[
        str | None, typer.Option(metavar="NAME", help="image (the default), lab, volume, tumours or change.")
    ] = None,
    method: Annotated[str | None, typer.Option(metavar="NAME", help=_METHOD_HELP)] = None,
    weights: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Score these weights instead of the bundled ones.")
    ] = None,
    count: Annotated[int | None, typer.Option(min=1, max=10_000, help="The number of phantoms.")] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="The seed of the first generated phantom.")] = None,
    tissues: Annotated[
        str | None,
        typer.Option(
            metavar="varied|nominal",
            help="Draw tissue values from the ranges of real tissue (the default for generated phantoms), "
            "or keep each phantom's own.",
        ),
    ] = None,
    liquid: Annotated[
        str | None, typer.Option(metavar="NAME", help="Simulate in this coupling medium, such as triton-40.")
    ] = None,
    quick: Annotated[
        bool,
        typer.Option("--quick", help="Simulate on the default grid, for weights from a --coarse database."),
    ] = False,
    phantom: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help="For files: the phantom that was measured.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write a row for each sample to this .csv or .json file."),
    ] = None,
    figure: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the best, median and worst case in this file.")
    ] = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Score methods on a test set, or score files against their ground truth."""
    inputs = [*sources, weights, phantom, (method or "").rpartition(":")[0]]
    camera_ctrl.validate_report_paths(output, figure, overwrite, inputs)
    study_options = {
        "study": study,
        "count": count,
        "seed": seed,
        "tissues": tissues,
        "liquid": liquid,
        "quick": quick,
    }
    if len(sources) > 1 or sources[0].lower().endswith(_HDF5_SUFFIXES):
        reject_options({**study_options, "figure": figure}, "files")
        with show_progress("Scoring") as progress:
            report = camera_ctrl.evaluate_files(
                sources, phantom, method=method, weights=weights, progress=progress
            )
    else:
        reject_options({"phantom": phantom}, "a test set")
        with show_progress("Evaluating") as progress:
            report = camera_ctrl.evaluate(
                sources[0],
                study=study,
                method=method,
                weights=weights,
                count=count,
                seed=seed,
                tissues=tissues,
                liquid=liquid,
                quick=quick,
                progress=progress,
            )
    for table in report.tables:
        print_table(table.header, table.format_cells(), title=table.title)
    for warning in report.warnings:
        print_warning(warning)
    if report.cases:
        figure = figure or camera_ctrl.find_unused_figure_path(sources[0])
        camera_ctrl.save_cases(report, figure, overwrite)
        print_result(f"Wrote {figure}: the best, median and worst case.")
    if output:
        camera_ctrl.save_samples(report, output, overwrite)
        print_result(f"Wrote {output}: {len(report.samples)} rows.")
