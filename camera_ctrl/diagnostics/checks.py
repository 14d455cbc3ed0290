"""The steps of `mwcam check`, each of which depends on the previous ones."""

import math
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

import simulator
from camera_ctrl.acquisition.instrument_set import RotationPrompt, get_instrument_arguments
from camera_ctrl.acquisition.planar.scan_validation import NoSignal
from camera_ctrl.calibration.reference import Calibration
from camera_ctrl.camera import Camera
from camera_ctrl.config import Config, list_input_files, resolve_config
from camera_ctrl.diagnostics.result import CheckResult
from camera_ctrl.diagnostics.target_checks import run_target_checks
from camera_ctrl.files.output_paths import validate_output_path
from camera_ctrl.simulation.bench import start_bench
from drivers import InstrumentError, log_traffic, open_instrument
from drivers.errors import LockLost, Overload, RfStateUnknown
from recon.atomic_write import write_atomically
from recon.errors import InputError

if TYPE_CHECKING:
    from camera_ctrl.simulation.bench import PhantomLike, VirtualBench
    from simulator import Phantom

WARNING_SNR_DB, FAILURE_SNR_DB = 25.0, 10.0
WARNING_DEAD_FRACTION = 0.02
#: Each step that averages takes about this long, with at least one scan.
STEP_DURATION_S = 2.0
MAX_SCAN_COUNT = 16

#: Gives the user an instruction, and returns once it has been carried out.
type Prompt = Callable[[str], object]


def check(
    config: Config | str | Path | None = None,
    *,
    target: str | Path | Phantom | None = None,
    phantom: PhantomLike | None = None,
    traffic_log: str | Path | None = None,
    overwrite: bool = False,
    ask: RotationPrompt | None = None,
    confirm: Prompt | None = None,
    on_result: Callable[[CheckResult], object] | None = None,
) -> list[CheckResult]:
    """Test a camera step by step, and stop at a failure on which the later steps depend.

    Args:
        config: A configuration or its TOML file.
        target: A known object, with which wiring, distance and turntable are tested too.
        phantom: The object on the virtual bench; by default `target`.
        traffic_log: A new text file for all instrument traffic. Nothing else is written.
        overwrite: Whether `traffic_log` may be replaced.
        ask: As for `Camera`.
        confirm: Called on hardware with an instruction to remove the object or to place the target. Without
            it, the tank is used as it is.
        on_result: Called with each result as it is known.

    Returns:
        The results, in order.

    Raises:
        InputError: If an argument is invalid.
        RfStateUnknown: If RF cannot be confirmed off.
    """
    if traffic_log is not None:
        validate_output_path(traffic_log, overwrite, inputs=list_input_files(config, target, phantom))
    # Retries would hide the faults that are being looked for.
    config = resolve_config(config).merged({"measurement": {"retries": 0, "average": 1}})
    target_phantom = simulator.load_phantom(target) if isinstance(target, str | Path) else target
    results = []
    with ExitStack() as stack:
        if traffic_log is not None:
            # The log then grows line by line, so that it survives a check that hangs or is killed.
            with write_atomically(traffic_log, overwrite):
                pass
            stack.enter_context(log_traffic(traffic_log))
        bench = None
        if phantom is not None or not config.instruments:
            bench, config = start_bench(config)
            stack.enter_context(bench)
            if (content := target_phantom if phantom is None else phantom) is not None:
                bench.place(content)
        elif target_phantom is not None and confirm is None and not config.calibration.file:
            raise InputError("a target needs calibration.file, or confirm= to ask for an empty tank")
        for result in _run_steps(config, bench, target_phantom, ask, None if bench else confirm, stack):
            results.append(result)
            if on_result:
                on_result(result)
    return results


def _run_steps(
    config: Config,
    bench: VirtualBench | None,
    target: Phantom | None,
    ask: RotationPrompt | None,
    confirm: Prompt | None,
    stack: ExitStack,
) -> Iterator[CheckResult]:
    missing_kinds = yield from _check_identities(config)
    if missing_kinds - {"turntable"}:
        return
    step = "Settings"
    try:
        config = config.merged(dict.fromkeys(missing_kinds))
        camera = stack.enter_context(Camera(config, bench=bench, ask=ask))
        yield _report_settings(camera)
        step = "Trigger loop"
        camera.warm_up(0)
        yield _report_reference_lock(config)
        yield _report_trigger(camera)

        step = "Signal-to-noise"
        average = min(max(1, round(STEP_DURATION_S / camera.frame_time_s)), MAX_SCAN_COUNT)
        # No client can remove the phantom from a bench that another process serves.
        if camera.calibration is None or bench or (confirm and not camera.simulated):
            if confirm:
                confirm("Remove the object from the tank")
            camera.calibrate(average)
        assert camera.calibration is not None
        yield _check_noise(camera.calibration)
        yield _check_dead_elements(camera.calibration)
        step = "Frame rate"
        yield _check_frame_rate(camera, average)
        if target is not None:
            step = "Target"
            if config.turntable:
                camera.turn_to(0)
            if confirm and (not camera.simulated or not config.calibration.file):
                confirm("Place the target")
            camera.configure(stride=1)
            yield from run_target_checks(camera, target, average)
    except RfStateUnknown:
        raise
    except (InstrumentError, InputError) as error:
        names: dict[type, str] = {LockLost: "Reference lock", NoSignal: "Signal", Overload: "Signal"}
        yield CheckResult(names.get(type(error), step), "failed", str(error))


def _check_identities(config: Config) -> Generator[CheckResult, None, set[str]]:
    """Connect to each instrument separately, so that all missing ones are reported. Return their kinds."""
    missing_kinds = set()
    for kind in config.instruments:
        try:
            with open_instrument(**get_instrument_arguments(config, kind)) as instrument:
                result = CheckResult(kind.capitalize(), "ok", instrument.identity)
        except InstrumentError as error:
            result = CheckResult(kind.capitalize(), "failed", str(error))
            missing_kinds.add(kind)
        yield result
    return missing_kinds


def _report_settings(camera: Camera) -> CheckResult:
    config, medium = camera.config, camera.geometry.medium
    bandwidth_hz = camera.instruments["analyser"].get("bandwidth_hz", config.measurement.bandwidth_hz)
    return CheckResult(
        "Settings",
        "ok",
        f"{config.geometry.frequency_ghz:g} GHz, "
        f"{config.measurement.power_dbm + config.safety.amplifier_gain_db:g} dBm at the antenna, "
        f"IF bandwidth {bandwidth_hz / 1e3:g} kHz. "
        f"Coupling medium: permittivity {medium.permittivity:.1f}, {medium.conductivity:.2f} S/m.",
    )


def _report_reference_lock(config: Config) -> CheckResult:
    kinds = [kind for kind, each in config.instruments.items() if getattr(each, "external_reference", False)]
    detail = f"Locked to an external 10 MHz: {' and '.join(kinds)}." if kinds else "None is needed."
    return CheckResult("Reference lock", "ok", detail)


def _report_trigger(camera: Camera) -> CheckResult:
    modes = {
        "sweep": "one trigger starts each free-running scan",
        "hardware": "the controller triggers each point",
        "software": "this computer triggers each point",
    }
    overhead_us = 1e6 * (camera.trigger_overhead_s or 0)
    detail = f'In "{camera.trigger}" mode, {modes[camera.trigger]}. Trigger overhead: {overhead_us:.0f} us.'
    return CheckResult("Trigger loop", "ok", detail)


def _check_noise(calibration: Calibration) -> CheckResult:
    snr_db = calibration.snr_db[~calibration.dead]
    median_db = float(np.median(snr_db))
    detail = (
        f"{median_db:.1f} dB in one scan (median); the weakest working element has {snr_db.min():.1f} dB."
    )
    if median_db >= WARNING_SNR_DB:
        return CheckResult("Signal-to-noise", "ok", detail)
    factor = math.ceil(10 ** ((WARNING_SNR_DB - median_db) / 10))
    advice = (
        f"For {WARNING_SNR_DB:g} dB, average {factor} scans or divide the bandwidth by {factor}. "
        "Also check the horns' alignment, the RF cables and the power."
    )
    return CheckResult(
        "Signal-to-noise", "warning" if median_db >= FAILURE_SNR_DB else "failed", detail, advice
    )


def _check_dead_elements(calibration: Calibration) -> CheckResult:
    dead = calibration.dead
    indices = np.argwhere(dead).tolist()
    detail = f"{len(indices)} of {dead.size}"
    if indices:
        detail += f", at [row, column] {', '.join(map(str, indices[:8]))}{', ...' * (len(indices) > 8)}"
    lines = [f"row {row}" for row in np.flatnonzero(dead.all(1))]
    lines += [f"column {column}" for column in np.flatnonzero(dead.all(0))]
    if lines:
        advice = f"All of {', '.join(lines)} is dead: check that line's driver and its connector."
    elif dead.mean() > WARNING_DEAD_FRACTION:
        advice = "They are interpolated, but so many blur the image. Check the diodes, and for air bubbles."
    else:
        return CheckResult("Dead elements", "ok", f"{detail}.")
    return CheckResult("Dead elements", "warning", f"{detail}.", advice)


def _check_frame_rate(camera: Camera, frame_count: int) -> CheckResult:
    start_time = time.perf_counter()
    end_times = [frame.received for frame in camera.frames(frame_count)]
    frame_s = float(np.median(np.diff(end_times))) if frame_count > 1 else end_times[0] - start_time
    detail = f"{1 / frame_s:.3g} scans a second; the instruments allow {1 / camera.frame_time_s:.3g}."
    if frame_s < 2 * camera.frame_time_s + 0.02:
        return CheckResult("Frame rate", "ok", detail)
    advice = "Switch off the analyser's display, use a direct network cable, and close busy programs."
    return CheckResult("Frame rate", "warning", detail, advice)
