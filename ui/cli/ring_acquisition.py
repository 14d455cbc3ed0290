"""The command that measures a ring scan."""

from pathlib import Path
from typing import Annotated

import typer

import camera_ctrl
from camera_ctrl import tomography
from camera_ctrl.jobs.result import JobResult
from ui.cli.acquisition import SIMULATED_WARNING, print_event, prompt_user
from ui.cli.options import OverwriteOption, SeedOption
from ui.cli.terminal import print_job_result, print_warning, show_progress


def acquire(
    output_path: Annotated[Path, typer.Argument(metavar="SCAN.h5", help="The new scan file.")],
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The scanner's TOML file. Default: the virtual bench.")
    ] = None,
    phantom: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help="On the virtual bench, as for `tomo simulate`.")
    ] = None,
    seed: SeedOption = 0,
    overwrite: OverwriteOption = False,
) -> None:
    """Measure the empty tank and then the object, with an analyser and a switch matrix."""
    from camera_ctrl.config import list_input_files

    inputs = list_input_files(config, phantom)
    camera_ctrl.validate_output_path(output_path, overwrite, kind="ring-scan", inputs=inputs)
    with tomography.RingScanner.open(config, phantom=phantom, seed=seed, on_event=print_event) as scanner:
        if scanner.simulated:
            print_warning(SIMULATED_WARNING)
        if scanner.calibration is None:
            prompt_user("Remove the object from the tank")
            with show_progress("Calibrating") as progress:
                scanner.calibrate(progress=progress)
            prompt_user("Place the object")
        with show_progress("Scanning") as progress:
            data = scanner.acquire(progress=progress)
        tomography.save_scan(data, output_path, overwrite)
    frequency_count, antenna_count, _ = data.scan.ring.shape
    contents = (
        f"{antenna_count} antennas at {frequency_count} frequencies, "
        f"reciprocity error {data.metadata['reciprocity_error']:.1%}"
    )
    print_job_result(JobResult(output_path, "ring-scan", contents, data.simulated))
