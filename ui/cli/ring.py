"""The commands of ring tomography."""

from pathlib import Path
from typing import Annotated

import typer

from camera_ctrl import tomography
from recon.errors import InputError
from recon.methods.registry import AUTO, CUSTOM_METHOD_SYNTAX, list_methods
from ui.cli.options import OverwriteOption
from ui.cli.ring_acquisition import acquire
from ui.cli.terminal import print_result, print_warning, show_progress

app = typer.Typer(
    help="Ring tomography: measure or simulate a scan, and reconstruct it.", no_args_is_help=True
)
app.command()(acquire)
_SETTINGS_PANEL = "Settings (by default chosen from the scan)"
_METHOD_HELP = "; ".join(
    ["auto: the first that applies", *(f"{spec.name}: {spec.summary}" for spec in list_methods("ring"))]
)

OutputArgument = Annotated[Path, typer.Argument(metavar="OUT.h5", help="The output file.")]


def _parse_tumour(text: str) -> tuple[float, float, float]:
    try:
        x, y, diameter = (float(part) / 1e3 for part in text.split(","))
    except ValueError:
        raise InputError(f"--tumour must be X,Y,DIAMETER in mm, such as 19,0,5, got '{text}'") from None
    return x, y, diameter


@app.command()
def simulate(
    phantom: Annotated[
        str,
        typer.Argument(
            help="circular, breast (generated from the seed), empty, or a UWCEM slice's .mat file."
        ),
    ],
    output_path: OutputArgument,
    ring: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.toml", help="Antennas, frequencies and medium. Default: the paper's ring."
        ),
    ] = None,
    tumour: Annotated[
        list[str] | None, typer.Option(metavar="X,Y,DIAMETER", help="Add a tumour, in mm. May be repeated.")
    ] = None,
    noise: Annotated[float, typer.Option(help="Noise as a fraction of the rms scattered field.")] = 0.01,
    seed: Annotated[int, typer.Option(min=0, help="Seed of the noise and of a generated breast.")] = 0,
    overwrite: OverwriteOption = False,
) -> None:
    """Simulate the ring scan of a slice."""
    tumours = [_parse_tumour(text) for text in tumour or []]
    with show_progress("Simulating") as progress:
        data = tomography.simulate_file(
            phantom,
            output_path,
            ring=ring,
            tumours=tumours,
            noise=noise,
            seed=seed,
            overwrite=overwrite,
            progress=progress,
        )
    print_result(f"Wrote {output_path}: a SIMULATED scan of {data.name}.")


@app.command()
def invert(
    data: Annotated[
        Path,
        typer.Argument(
            metavar="DATA",
            help="A ring scan: .h5, .mat, .npz, Institut Fresnel text, or the .toml of Touchstone files.",
        ),
    ],
    output_path: OutputArgument,
    method: Annotated[
        str, typer.Option(help=f"{_METHOD_HELP}; or your own function, as {CUSTOM_METHOD_SYNTAX}.")
    ] = AUTO,
    weights: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Network weights from `mwcam train`.")
    ] = None,
    iterations: Annotated[
        int | None, typer.Option(help="Run exactly this many.", rich_help_panel=_SETTINGS_PANEL)
    ] = None,
    regularisation: Annotated[
        float | None,
        typer.Option(metavar="FACTOR", help="Above 1 is smoother.", rich_help_panel=_SETTINGS_PANEL),
    ] = None,
    bounds: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="LOW HIGH", help="The permittivity's range.", rich_help_panel=_SETTINGS_PANEL),
    ] = None,
    start: Annotated[
        str | None, typer.Option(help="background, lower-bound or backprop.", rich_help_panel=_SETTINGS_PANEL)
    ] = None,
    size: Annotated[
        float | None,
        typer.Option(metavar="MM", help="The side of the imaged square.", rich_help_panel=_SETTINGS_PANEL),
    ] = None,
    centre: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="X Y", help="Its centre, in mm.", rich_help_panel=_SETTINGS_PANEL),
    ] = None,
    pixels: Annotated[
        int | None, typer.Option(help="Pixels along each side.", rich_help_panel=_SETTINGS_PANEL)
    ] = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Reconstruct permittivity and conductivity from a ring scan."""
    with show_progress("Inverting") as progress:
        image, source = tomography.invert_file(
            data,
            output_path,
            method=method,
            weights=weights,
            iterations=iterations,
            regularisation=regularisation,
            bounds=bounds,
            start=start,
            size_m=None if size is None else size / 1e3,
            centre_m=None if centre is None else (centre[0] / 1e3, centre[1] / 1e3),
            pixels=pixels,
            overwrite=overwrite,
            progress=progress,
        )
    grid = image.grid
    print_result(
        f"Wrote {output_path}: {'SIMULATED, ' * source.simulated}{image.method}, "
        f"{grid.pixels} x {grid.pixels} pixels on "
        f"{grid.size_m * 1e3:.0f} mm at ({grid.centre_m[0] * 1e3:.0f}, {grid.centre_m[1] * 1e3:.0f}) mm."
    )
    print_result(f"Data residual after {len(image.residuals)} iterations: {image.residual:.1%}")
    if source.truth is not None:
        error = tomography.compute_permittivity_error(image, source.truth)
        print_result(f"Permittivity error against the ground truth: {error:.1%}")
    if image.reason:
        print_warning(image.reason)
