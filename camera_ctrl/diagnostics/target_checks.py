"""Checks with a known, off-centre object: wiring, distance, turntable, and agreement with simulation."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

import simulator
from camera_ctrl.acquisition.planar.wiring import build_channel_map
from camera_ctrl.camera import Camera
from camera_ctrl.config import Config
from camera_ctrl.diagnostics.registration import Mirroring, list_mirrorings, register_fields
from camera_ctrl.diagnostics.result import CheckResult
from drivers import sleep_interruptibly
from recon.geometry import Geometry
from recon.metrics import compute_relative_error

if TYPE_CHECKING:
    from simulator import Phantom

#: Fields with a smaller relative difference are indistinguishable on a real bench.
MIN_DISTINCT_MISFIT = 0.3
WARNING_MISFIT, FAILURE_MISFIT = 0.25, 0.7
DISTANCE_TOLERANCE_M = 0.003
TEST_ANGLE_DEG = 90.0


def run_target_checks(camera: Camera, target: Phantom, average: int) -> Iterator[CheckResult]:
    """Measure `target` with `average` scans in a frame, and compare it with its simulated field."""
    frame = camera.acquire(average)
    geometry = frame.geometry
    simulated = simulator.scattered_field(target, geometry)
    if not simulated.any():
        yield CheckResult("Target", "failed", "The target is empty.", "Use an object, placed off the axis.")
        return
    mirror, distance_m = register_fields(frame.scattered, simulated, geometry)
    symmetries = [
        candidate
        for candidate in list_mirrorings(geometry.shape)
        if compute_relative_error(candidate(simulated), simulated) < MIN_DISTINCT_MISFIT
    ]
    if mirror in symmetries:
        mirror = Mirroring()
    is_distance_wrong = abs(distance_m - geometry.distance_m) > DISTANCE_TOLERANCE_M
    fitted_geometry, fitted = geometry, simulated
    if is_distance_wrong:
        fitted_geometry = replace(geometry, distance_m=distance_m)
        fitted = simulator.scattered_field(target, fitted_geometry)
    misfit = compute_relative_error(mirror(frame.scattered), fitted)

    initial_misfit = compute_relative_error(frame.scattered, simulated)
    detail = f"The measured field differs from the simulated one by {initial_misfit:.1%}"
    if misfit > FAILURE_MISFIT:
        advice = "Check the target's size, material and position, the temperature, the pitch and the wiring."
        yield CheckResult(
            "Simulation", "failed", f"{detail}; no mirroring or distance explains that.", advice
        )
        return
    yield _check_wiring(camera.config, mirror, is_symmetric=len(symmetries) > 1)
    yield _check_distance(geometry.distance_m, distance_m, is_distance_wrong)
    if is_distance_wrong or mirror != Mirroring():
        detail += f", and by {misfit:.1%} with those changes"
    if misfit < WARNING_MISFIT:
        yield CheckResult("Simulation", "ok", f"{detail}.")
    else:
        advice = "Check the target's material and position, the liquid's conductivity, and for air bubbles."
        yield CheckResult("Simulation", "warning", f"{detail}.", advice)
    if camera.config.turntable:
        yield _check_direction(camera, target, fitted_geometry, mirror, average)


def _check_wiring(config: Config, mirror: Mirroring, is_symmetric: bool) -> CheckResult:
    if mirror == Mirroring():
        if is_symmetric:
            advice = "Place it off the centre, by different amounts in x and z."
            return CheckResult("Wiring", "warning", "The target is too symmetric to show mirroring.", advice)
        return CheckResult("Wiring", "ok", "The target appears at its true position.")
    faults = {"transpose": "has x and z swapped", "flip_x": "is mirrored in x", "flip_z": "is mirrored in z"}
    detail = f"The image {' and '.join(text for name, text in faults.items() if getattr(mirror, name))}."
    shape = config.geometry.shape
    expected = mirror(build_channel_map(config.wiring, shape))
    for flags in map(vars, list_mirrorings(shape)):
        if np.array_equal(build_channel_map(config.wiring.model_copy(update=flags), shape), expected):
            settings = ", ".join(f"{name} = {str(value).lower()}" for name, value in flags.items())
            return CheckResult("Wiring", "failed", detail, f"Under [wiring], set {settings}.")
    return CheckResult("Wiring", "failed", detail, "Swap the rows and columns of wiring.channels.")


def _check_distance(configured_m: float, fitted_m: float, is_wrong: bool) -> CheckResult:
    detail = f"The target is in focus for a distance of {fitted_m * 1e3:.1f} mm."
    if not is_wrong:
        return CheckResult("Distance", "ok", detail)
    advice = (
        f"Measure from the turntable's axis to the retina: geometry.distance_mm is {configured_m * 1e3:g}. "
        "If that is correct, check the target's y and the pitch."
    )
    return CheckResult("Distance", "failed", detail, advice)


def _check_direction(
    camera: Camera, target: Phantom, geometry: Geometry, mirror: Mirroring, average: int
) -> CheckResult:
    name, section = "Turntable direction", camera.config.turntable
    assert section is not None
    forward, backward = (
        simulator.scattered_field(target, geometry, angle_deg=sign * TEST_ANGLE_DEG) for sign in (1, -1)
    )
    if compute_relative_error(backward, forward) < MIN_DISTINCT_MISFIT:
        return CheckResult(name, "warning", "Both directions give the same field.", "Place it off the axis.")
    camera.turn_to(TEST_ANGLE_DEG)
    sleep_interruptibly(section.settle_s)
    measured = mirror(camera.acquire(average).scattered)
    camera.turn_to(0)
    forward_misfit, backward_misfit = (compute_relative_error(measured, each) for each in (forward, backward))
    if min(forward_misfit, backward_misfit) > FAILURE_MISFIT:
        detail = f"After {TEST_ANGLE_DEG:g} degrees the target's position matches neither direction."
        return CheckResult(
            name, "failed", detail, "Check units_per_degree, and that the turntable does not slip."
        )
    if backward_misfit < forward_misfit:
        advice = f"Under [turntable], set reverse = {str(not section.reverse).lower()}."
        return CheckResult(name, "failed", "A positive angle rotates the object from +x towards -y.", advice)
    return CheckResult(name, "ok", "A positive angle rotates the object from +x towards +y.")
