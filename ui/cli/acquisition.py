"""Commands that use the instruments: gui, acquire, calibrate, check and bench."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import camera_ctrl
from camera_ctrl.jobs.result import JobResult, format_count
from ui.cli.options import ConfigOption, OverwriteOption, PhantomOption, SeedOption
from ui.cli.terminal import print_result, print_warning, show_progress

if TYPE_CHECKING:
    from camera_ctrl import Camera, CheckResult, Event

app = typer.Typer()
HELP_PANEL = "Measuring"
SIMULATED_WARNING = "SIMULATED: this is the virtual bench, not physical hardware."


@app.command(rich_help_panel=HELP_PANEL)
def gui(
    file: Annotated[Path | None, typer.Argument(metavar="[FILE.h5]", help="A file to review.")] = None,
    config: ConfigOption = None,
    phantom: PhantomOption = None,
) -> None:
    """Open the window: live, or on a file."""
    try:
        from ui.window import run_window
    except ImportError as error:
        if not (error.name or "").startswith(("PyQt6", "Qt")):
            raise
        raise camera_ctrl.InputError(
            f"the window cannot start, because Qt does not load: {error}. `make run` names what is missing."
        ) from error
    raise typer.Exit(run_window(file=file, config=config, phantom=phantom))


@app.command(rich_help_panel=HELP_PANEL)
def acquire(
    run: Annotated[Path, typer.Argument(metavar="RUN.h5", help="The new run file.")],
    config: ConfigOption = None,
    phantom: PhantomOption = None,
    frames: Annotated[int, typer.Option(min=1, metavar="N", help="Frames at each view.")] = 1,
    average: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Scans averaged into each frame.")
    ] = None,
    views: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Turntable angles, evenly spaced over 360 degrees.")
    ] = None,
    calibration: Annotated[
        Path | None, typer.Option(metavar="CAL.h5", help="From `mwcam calibrate`, or an earlier run.")
    ] = None,
    stride: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Read every n-th row and column.")
    ] = None,
    interval: Annotated[
        float, typer.Option(min=0, metavar="S", help="Seconds from one frame to the next.")
    ] = 0.0,
    settle: Annotated[
        float | None, typer.Option(min=0, metavar="S", help="Seconds to wait after each rotation.")
    ] = None,
    until_stopped: Annotated[bool, typer.Option("--until-stopped", help="Record until Ctrl-C.")] = False,
    sample: Annotated[str, typer.Option(metavar="TEXT", help="The object in the tank.")] = "",
    operator: Annotated[str, typer.Option(metavar="TEXT", help="The person who measures.")] = "",
    notes: Annotated[str, typer.Option(metavar="TEXT", help="Free text to store with the run.")] = "",
    seed: SeedOption = 0,
    overwrite: OverwriteOption = False,
) -> None:
    """Record frames: a single shot, a time series or a turntable scan."""
    if until_stopped and (frames != 1 or views):
        raise typer.BadParameter(
            "it cannot be combined with --frames or --views", param_hint="--until-stopped"
        )
    from camera_ctrl.config import list_input_files

    inputs = list_input_files(config, phantom, calibration)
    camera_ctrl.validate_output_path(run, overwrite, kind="run", inputs=inputs)
    has_frames = threading.Event()

    try:
        with (
            _open_camera(config, phantom, seed, calibration) as camera,
            show_progress("Recording") as progress,
        ):
            if stride is not None:
                camera.configure(stride=stride)
            recording = camera.record(
                run,
                None if until_stopped else frames,
                average=average,
                views=views,
                interval_s=interval,
                settle_s=settle,
                sample=sample,
                operator=operator,
                notes=notes,
                overwrite=overwrite,
                progress=progress,
                on_frame=lambda _: has_frames.set(),
            )
    except BaseException as error:
        if has_frames.is_set():
            error.add_note(f"The frames recorded so far are safe in {run}.")
        elif isinstance(error, camera_ctrl.CalibrationError):
            error.add_note("`mwcam calibrate CAL.h5 --config FILE` makes one, for `--calibration CAL.h5`.")
        raise
    discarded = f", after discarding {recording.discarded}" if recording.discarded else ""
    contents = format_count(recording.frames, "frame") + discarded
    print_result(JobResult(run, "run", contents, camera.simulated).summary)


@app.command(rich_help_panel=HELP_PANEL)
def calibrate(
    calibration: Annotated[Path, typer.Argument(metavar="CAL.h5", help="The new calibration file.")],
    config: ConfigOption = None,
    average: Annotated[int | None, typer.Option(min=1, metavar="N", help="Scans to average.")] = None,
    warm_up: Annotated[
        float, typer.Option(min=0, metavar="S", help="Seconds with RF on beforehand; reports the drift.")
    ] = 0.0,
    seed: SeedOption = 0,
    overwrite: OverwriteOption = False,
) -> None:
    """Measure the empty tank. Remove the object first."""
    from camera_ctrl.config import list_input_files

    camera_ctrl.validate_output_path(
        calibration, overwrite, kind="calibration", inputs=list_input_files(config)
    )
    with _open_camera(config, None, seed, None) as camera:
        if warm_up:
            with show_progress("Warming up") as progress:
                drift = camera.warm_up(warm_up, progress=progress)
            if drift:
                print_result(
                    f"Drifted by {drift[-1].amplitude_db:+.3f} dB and {drift[-1].phase_deg:+.2f} deg."
                )
        with show_progress("Calibrating") as progress:
            result = camera.calibrate(average, progress=progress)
        camera_ctrl.save_calibration(calibration, result, overwrite=overwrite)
    description = camera_ctrl.describe(calibration)
    dead_count, snr_db = description["dead_elements"], description["median_snr_db"]
    contents = f"{dead_count} dead elements, signal-to-noise {snr_db:.1f} dB a scan"
    print_result(JobResult(calibration, "calibration", contents, result.simulated).summary)


@app.command(rich_help_panel=HELP_PANEL)
def check(
    config: ConfigOption = None,
    target: Annotated[
        str | None,
        typer.Option(
            metavar="PHANTOM", help="A known off-centre object, to test wiring, distance and turntable."
        ),
    ] = None,
    phantom: PhantomOption = None,
    log: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A new file for all instrument traffic.")
    ] = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Test the bench step by step, from cables to first frame."""

    def print_check_result(result: CheckResult) -> None:
        print_result(f"{result.status.upper():<8}{result.name}: {result.detail}")
        if result.advice:
            print_result(f"{'':<8}{result.advice}")

    results = camera_ctrl.check(
        config,
        target=target,
        phantom=phantom,
        traffic_log=log,
        overwrite=overwrite,
        ask=_prompt_rotation,
        on_result=print_check_result,
        confirm=prompt_user,
    )
    if failed := [result.name for result in results if result.status == "failed"]:
        raise camera_ctrl.InstrumentError(f"the check failed at: {', '.join(failed)}")


@app.command(rich_help_panel=HELP_PANEL)
def bench(
    phantom: PhantomOption = None,
    write_config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a configuration that connects to this bench.")
    ] = None,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Take the geometry and settings from this file.")
    ] = None,
    seed: SeedOption = 0,
    overwrite: OverwriteOption = False,
) -> None:
    """Serve the virtual instruments until interrupted."""
    with camera_ctrl.serve_bench(
        phantom or "demo", seed=seed, config=config, write_config=write_config, overwrite=overwrite
    ) as served:
        print_warning(SIMULATED_WARNING)
        for kind, instrument in served.instruments.items():
            print_result(f"{kind:<10}{instrument.address}")
        if write_config:
            print_result(f"Connect with: mwcam gui --config {write_config}")
        print_result("Serving until Ctrl-C.")
        while True:
            time.sleep(1)


@contextmanager
def _open_camera(
    config: Path | None, phantom: str | None, seed: int, calibration: Path | None
) -> Iterator[Camera]:
    with camera_ctrl.Camera.open(
        config,
        phantom=phantom,
        seed=seed,
        calibration=calibration,
        ask=_prompt_rotation,
        on_event=print_event,
    ) as camera:
        if camera.simulated:
            print_warning(SIMULATED_WARNING)
        yield camera


def print_event(event: Event) -> None:
    """Print a discarded scan, a gap or a pause as a warning."""
    print_warning(f"{event.kind.capitalize()}: {event.detail}")


def _prompt_rotation(angle_deg: float) -> None:
    prompt_user(f"Rotate the turntable to {angle_deg:g} degrees")


def prompt_user(instruction: str) -> None:
    """Print `instruction`, and wait for Enter. Raises `InputError` if standard input has ended."""
    print_warning(f"{instruction.rstrip('.')}, then press Enter.")
    if not sys.stdin.readline():
        raise camera_ctrl.InputError(
            "this step needs a confirmation from the keyboard, but standard input has ended"
        )
