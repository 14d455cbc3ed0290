"""One scan of the retina and the analyser's points during it, computed as arrays.

A scan runs in segments, each ended by a change to the RF, so that the change shows from that point on.
"""

import math
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

import numpy as np

from simulator.bench.clock import Process
from simulator.bench.faults import FaultOptions, get_fault_index
from simulator.bench.planar.signal_path import ALL_OFF, DIODE_TIME_CONSTANT_S

if TYPE_CHECKING:
    from simulator.bench.planar.model import PlanarBench


class SimulatedScan(ABC):
    """A scan of `channels` [element], each preceded by a state with all diodes off."""

    def __init__(self, bench: PlanarBench, channels: np.ndarray, ready_timeout_s: float) -> None:
        self._bench, self._env, self._channels = bench, bench.clock.model, channels
        self._ready_timeout_s = ready_timeout_s
        self._fault_names = tuple(name for name, _ in bench.pending_faults)
        self._is_stopped = False
        #: The number of diode states completed.
        self.step_count = 0
        #: The model time of the first trigger.
        self.start_time = math.nan

    def stop(self) -> None:
        self._is_stopped = True
        self._bench.scan_log.end_record()
        self._bench.notify_change()

    def run(self) -> Process:
        """Return whether the scan was completed."""
        tank = yield from self._bench.tune_tank()
        if self._is_stopped:
            return False
        self._bench.scan_log.start_record(tank.field, self._fault_names)
        if (yield from self._wait_until_ready()):
            self.start_time = self._env.now
            yield from self._step_elements(self._bench.signal_path.compute_signals(tank))
        if not self._is_stopped:
            self._bench.scan_log.end_record()
        return self.step_count == 2 * len(self._channels)

    @abstractmethod
    def _step_elements(self, signals: np.ndarray) -> Process:
        """Step through the channels, given the result of `PlanarSignalPath.compute_signals`."""

    def _pop_faults(self) -> list[tuple[str, FaultOptions, int, int]]:
        """Remove the pending faults, and return the name, the options and the steps of `at` and `until`."""
        faults, self._bench.pending_faults = self._bench.pending_faults, []
        count, result = 2 * len(self._channels), []
        for name, options in faults:
            first, second = self._bench.fault_rng.choice(count - 1, 2, replace=count < 3).tolist()
            at = get_fault_index(options["at"], count, first)
            result.append((name, options, at, get_fault_index(options.get("until", math.nan), count, second)))
        return result

    def _is_ready(self) -> bool:
        analyser = self._bench.analyser
        is_in_time = analyser.triggered_point_time_s < self._ready_timeout_s
        return analyser.is_ready_line_high and is_in_time and self._bench.is_plugged("ready")

    def _wait_until_ready(self) -> Process:
        """Return whether the analyser became ready. This uses real time: its arming may be in transit."""
        if not self._is_ready():
            timeout = self._bench.clock.wall.timeout(self._ready_timeout_s)
            timeout.callbacks.append(lambda _: self._bench.notify_change())
            while not (self._is_ready() or timeout.processed or self._is_stopped):
                yield self._bench.get_change_event()
            if not timeout.processed:
                timeout.callbacks.clear()
        return self._is_ready() and not self._is_stopped


class PointTriggeredScan(SimulatedScan):
    """A scan with one trigger for each diode state, `settle_s` after the switching."""

    def __init__(self, bench: PlanarBench, channels: np.ndarray, ready_timeout_s: float, settle_s: float):
        super().__init__(bench, channels, ready_timeout_s)
        self._settle_s = settle_s

    def _step_elements(self, signals: np.ndarray) -> Process:
        bench, env, analyser = self._bench, self._env, self._bench.analyser
        signal = np.full(2 * len(self._channels), signals[ALL_OFF])
        signal[1::2] = signals[self._channels]
        if (lag := math.exp(-self._settle_s / DIODE_TIME_CONSTANT_S)) > 1e-4:
            signal[1:] -= lag * np.diff(signal)
        overloads = bench.pop_overloads(len(signal))
        pulse_steps = self._get_pulse_steps(len(signal))
        while self.step_count < len(signal) and (yield from self._wait_until_ready()):
            step_s, sweep_id, start_time = (
                self._settle_s + analyser.triggered_point_time_s,
                analyser.sweep_id,
                env.now,
            )
            is_triggered = analyser.is_waiting_for_trigger and bench.is_plugged("trigger")
            steps = self._get_point_steps(pulse_steps) if is_triggered else pulse_steps[:0]
            # The retina continues until the analyser has all its points, and so lowers its ready line.
            end = steps[-1] + 1 if is_triggered and len(steps) == analyser.remaining_points else len(signal)
            # The readings are computed first, so that on a paced bench this overlaps with the scan.
            values = bench.measure_signal(signal[steps]) if len(steps) else steps
            timer = env.timeout((end - self.step_count) * step_s)
            yield timer | bench.get_change_event()
            elapsed_steps = math.inf if timer.processed else (env.now - start_time) // step_s
            self.step_count = int(min(self.step_count + elapsed_steps, end))
            pulse_steps = pulse_steps[np.searchsorted(pulse_steps, self.step_count) :]
            if self._is_stopped:
                return
            if sweep_id == analyser.sweep_id and (count := np.searchsorted(steps, self.step_count)):
                bench.apply_overloads(values[:count], steps[:count], overloads)
                analyser.store_points(values[:count])

    def _get_pulse_steps(self, step_count: int) -> np.ndarray:
        """Return the retina's step at each pulse that reaches the analyser."""
        pulse_counts = np.ones(step_count, int)
        for name, _, at, until in self._pop_faults():
            if name == "extra-trigger":
                pulse_counts[at] += 1
            elif name in ("lost-trigger", "lost-and-extra-trigger"):
                pulse_counts[at] = 0
                pulse_counts[until] += name == "lost-and-extra-trigger"
        return np.arange(step_count).repeat(pulse_counts)

    def _get_point_steps(self, pulse_steps: np.ndarray) -> np.ndarray:
        """Return the retina's step at each point that the analyser will measure."""
        per_pulse, remaining = self._bench.analyser.points_per_trigger, self._bench.analyser.remaining_points
        return pulse_steps[: remaining // per_pulse + 1].repeat(per_pulse)[:remaining]


class TimedScan(SimulatedScan):
    """A scan with one trigger, after which the controller and the analyser each run on their own clock."""

    def __init__(
        self, bench: PlanarBench, channels: np.ndarray, ready_timeout_s: float, dwell_s: float, lead_s: float
    ) -> None:
        super().__init__(bench, channels, ready_timeout_s)
        self._dwell_s, self._lead_s = dwell_s, lead_s
        #: The time from the trigger until `stop` switched the diodes off.
        self._stopped_after_s = math.inf

    def stop(self) -> None:
        self._stopped_after_s = self._env.now - self.start_time if self.start_time >= 0 else 0
        super().stop()

    def _step_elements(self, signals: np.ndarray) -> Process:
        bench, analyser = self._bench, self._bench.analyser
        overloads = bench.pop_overloads(max(analyser.remaining_points, 1))
        edges_s = self._compute_edge_times()
        delay_s = analyser.trigger_delay_s + bench.timing_rng.uniform(0, analyser.sample_interval_s)
        is_triggered = analyser.is_waiting_for_trigger and bench.is_plugged("trigger")
        # The analyser is busy after the first pulse, so it ignores an extra one.
        for name, options, at, _ in self._pop_faults():
            if name == "lost-trigger":
                is_triggered = False
            elif name == "lost-and-extra-trigger":
                delay_s += edges_s[at]
            elif name == "clock-slip":
                edges_s[at:] += options["dwells"] * self._dwell_s
        if is_triggered:
            self._env.process(self._sample_signal(signals, edges_s, delay_s, overloads))
        timer = self._env.timeout(edges_s[-1])
        while not (timer.processed or self._is_stopped):
            yield timer | bench.get_change_event()
        self.step_count = 0 if self._is_stopped else len(edges_s)

    def _compute_edge_times(self) -> np.ndarray:
        """Return the times [2 x element] after the trigger at which each diode goes on and off."""
        element_count = len(self._channels)
        run_ends = np.arange(1, math.isqrt(2 * element_count) + 2).cumsum()
        slots = np.arange(element_count) + np.searchsorted(run_ends, np.arange(element_count), "right")
        dwell_counts = (2 * slots[:, None] + [1, 2]).ravel()
        return (self._lead_s + self._dwell_s * dwell_counts) * self._bench.controller_second_s

    def _sample_signal(
        self, signals: np.ndarray, edges_s: np.ndarray, delay_s: float, overloads: list[tuple[int, float]]
    ) -> Process:
        """Measure the analyser's points from `delay_s` after the trigger."""
        bench, env, analyser = self._bench, self._env, self._bench.analyser
        jitter_s = bench.timing_rng.normal(0, bench.equipment.jitter_s, len(edges_s))
        edges_s = np.maximum.accumulate(edges_s + jitter_s + DIODE_TIME_CONSTANT_S)
        levels = np.full(len(edges_s) + 1, signals[ALL_OFF])
        levels[1::2] = signals[self._channels]
        interval_s, window_s = analyser.sample_interval_s, 1 / analyser.state["bandwidth"]
        point_count, sweep_id = min(analyser.points_per_trigger, analyser.remaining_points), analyser.sweep_id
        first = 0
        while first < point_count and sweep_id == analyser.sweep_id:
            start_s, count = delay_s + first * interval_s, point_count - first
            offsets_s = np.minimum(edges_s, self._stopped_after_s) - start_s
            values = bench.measure_signal(_filter_steps(levels, offsets_s, interval_s, window_s, count))
            start_time = self.start_time + start_s
            timer = env.timeout(max(start_time + (count - 1) * interval_s + window_s - env.now, 0))
            yield timer | bench.get_change_event()
            if not timer.processed:
                count = min(max(math.ceil((env.now - start_time) / interval_s), 0), count)
            if count and sweep_id == analyser.sweep_id:
                bench.apply_overloads(values[:count], np.arange(first, first + count), overloads)
                analyser.store_points(values[:count])
            first += count


def _filter_steps(
    levels: np.ndarray, edges_s: np.ndarray, interval_s: float, window_s: float, point_count: int
) -> np.ndarray:
    """Sample a piecewise constant signal through an IF filter, which is a moving average.

    Args:
        levels: The signal [edge + 1] before the first edge and after each.
        edges_s: The ascending times [edge] of the steps.
        interval_s: The time between points. Point 0 starts at time 0.
        window_s: The time over which a point is averaged, at most `interval_s`.
        point_count: The number of points.
    """
    # Each point takes the level at its start, plus part of each step within its window.
    indices = np.floor(edges_s / interval_s).astype(np.intp)
    signal = levels.repeat(np.diff((indices + 1).clip(0, point_count), prepend=0, append=point_count))
    fractions = (1 - (edges_s - indices * interval_s) / window_s).clip(0).astype(np.float32)
    inside = slice(*np.searchsorted(indices, [0, point_count]))
    np.add.at(signal, indices[inside], (np.diff(levels) * fractions)[inside])
    return signal
