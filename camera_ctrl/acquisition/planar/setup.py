"""Selection of the trigger mode, and configuration of the camera's instruments for it."""

import math
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from camera_ctrl.acquisition.instrument_set import InstrumentSet
from camera_ctrl.acquisition.planar.sweep_decoder import SweepDecoder
from camera_ctrl.acquisition.planar.wiring import (
    ScanOrder,
    build_channel_map,
    get_controller_shape,
    plan_scan_order,
)
from camera_ctrl.config import Config
from camera_ctrl.config.timing import SWEEP_BANDWIDTH_FACTOR, SweepPlan, Trigger, estimate_scan_time_s
from drivers import Analyser, Retina, ScanningRetina, Sweep
from drivers.errors import CommandRefused
from recon.errors import InputError


@dataclass(frozen=True)
class ScanSetup:
    """How the instruments are configured. `decoder` is None unless the scan is free-running."""

    trigger: Trigger
    order: ScanOrder
    controller_shape: tuple[int, int]
    if_bandwidth_hz: float
    decoder: SweepDecoder | None = None


def configure_instruments(instruments: InstrumentSet, config: Config, allow_sweep: bool = True) -> ScanSetup:
    """Send every setting of `config` and read it back. RF is off afterwards.

    Args:
        instruments: The connected instruments.
        config: The settings. With the trigger "auto", the fastest supported mode is selected.
        allow_sweep: Whether "auto" may select a free-running scan.

    Raises:
        InputError: If the retina's size differs, or the instruments do not support the trigger mode.
        InstrumentError: If an instrument rejects a setting.
    """
    measurement, retina = config.measurement, instruments.drivers["retina"]
    supported = _list_supported_triggers(instruments.drivers["analyser"], retina)
    if measurement.trigger not in ("auto", *supported):
        raise InputError(
            f'the analyser and the retina controller do not support trigger = "{measurement.trigger}". '
            f"Under [measurement], set it to one of: auto, {', '.join(supported)}."
        )
    if config.source:
        instruments.drivers["source"].configure(
            config.geometry.frequency_hz,
            measurement.power_dbm,
            external_reference=config.source.external_reference,
        )
    if measurement.trigger != "auto":
        return _configure_scan(instruments, config, measurement.trigger)
    trigger: Trigger = "hardware" if "hardware" in supported else "software"
    scan = math.prod(config.geometry.shape), measurement.bandwidth_hz, measurement.settle_s
    is_sweep_faster = estimate_scan_time_s("sweep", *scan) < estimate_scan_time_s(trigger, *scan)
    if allow_sweep and is_sweep_faster and "sweep" in supported:
        # The sweep may need more points or a wider IF bandwidth than the analyser has.
        with suppress(CommandRefused):
            return _configure_scan(instruments, config, "sweep")
    return _configure_scan(instruments, config, trigger)


def _list_supported_triggers(analyser: Analyser, retina: Retina) -> list[str]:
    triggers = ["software"]
    if isinstance(retina, ScanningRetina):
        triggers += ["hardware", "sweep"] if retina.supports_timed_scan else ["hardware"]
    return [trigger for trigger in triggers if trigger in analyser.trigger_modes]


def _configure_scan(instruments: InstrumentSet, config: Config, trigger: Trigger) -> ScanSetup:
    measurement = config.measurement
    retina, analyser = instruments.drivers["retina"], instruments.drivers["analyser"]
    shape, stride = _resolve_controller_shape(retina, config), measurement.stride
    requested = build_channel_map(config.wiring, config.geometry.shape)[::stride, ::stride]
    if trigger == "software":
        order = ScanOrder(1, (0, 0), requested.ravel(), np.arange(requested.size).reshape(requested.shape))
    else:
        order = plan_scan_order(requested, shape, stride)
        retina.configure(
            stride=order.stride,
            first=order.first,
            settle_s=measurement.settle_s,
            ready_timeout_s=0.25 + 2 / measurement.bandwidth_hz,
        )
    element_count = len(order.channels)
    if_bandwidth_hz = _configure_analyser(analyser, config, trigger, 2 * element_count)
    if trigger != "sweep":
        return ScanSetup(trigger, order, shape, if_bandwidth_hz)

    # The number of samples follows from the sample interval, which the analyser reports once configured.
    interval_s = float(analyser.settings["sample_interval_s"])
    plan = SweepPlan.from_settings(
        measurement.bandwidth_hz, measurement.settle_s, if_bandwidth_hz, interval_s
    )
    sample_count = math.ceil(plan.get_sweep_duration_s(element_count) / interval_s)
    _configure_analyser(analyser, config, trigger, sample_count)
    retina.configure_timing(plan.scan_timing)
    return ScanSetup(trigger, order, shape, if_bandwidth_hz, SweepDecoder(plan, element_count, sample_count))


def _configure_analyser(analyser: Analyser, config: Config, trigger: Trigger, point_count: int) -> float:
    """Return the IF bandwidth that the analyser reads back."""
    assert config.analyser is not None
    bandwidth_hz = config.measurement.bandwidth_hz * (SWEEP_BANDWIDTH_FACTOR if trigger == "sweep" else 1)
    analyser.configure(
        Sweep(
            config.geometry.frequency_hz,
            point_count,
            bandwidth_hz,
            power_dbm=None if config.source else config.measurement.power_dbm,
            ratio=config.analyser.ratio,
            external_reference=config.analyser.external_reference,
            trigger=trigger,
        )
    )
    return float(analyser.settings.get("bandwidth_hz", bandwidth_hz))


def _resolve_controller_shape(retina: Retina, config: Config) -> tuple[int, int]:
    expected, actual = get_controller_shape(config.wiring, config.geometry.shape), retina.shape
    if actual is None:
        return expected
    if actual != expected and (config.wiring.channels is None or math.prod(actual) != math.prod(expected)):
        raise InputError(
            f"the retina controller has {actual[0]} x {actual[1]} elements, but the configuration "
            f"{expected[0]} x {expected[1]}. Set rows and columns under [geometry]."
        )
    return actual
