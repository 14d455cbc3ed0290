"""Recovery of each element's reading from a free-running sweep.

The analyser samples on its own clock while the controller switches the diodes on another. Three steps align
the two, from the samples alone:

1. The switching edges form a spectral line at one cycle per dwell. Its frequency and phase give the dwell
   boundaries, and the samples clear of them are averaged into one reading per dwell.
2. The controller inserts idle slots at growing intervals. Correlation with that pattern, which has no period,
   gives the dwell in which the first element lies.
3. The alignment is accepted only if it beats every other one by more than noise can explain, the edges
   keep their phase throughout, and no off reading or idle slot contains an element's signal.
"""

import math
from dataclasses import replace

import numpy as np

from camera_ctrl.acquisition.planar.scan_validation import (
    NoSignal,
    ScanReadings,
    compute_power,
    subtract_off_readings,
)
from camera_ctrl.acquisition.scanner import BadScan
from camera_ctrl.config.timing import MAX_CLOCK_OFFSET, SWEEP_NOISE_POWER_RATIO, SweepPlan

#: The edge signal is summed over blocks of this many dwells, within which the clock offset is negligible.
_BLOCK_DWELL_COUNT = 16
_FFT_OVERSAMPLING = 12
#: The edges' phase is checked in each block and, for a weak signal, in runs of this many blocks.
_PHASE_WINDOW_BLOCK_COUNT = 8
#: The diodes' response follows each edge, so this fraction of the guard time comes after it.
_GUARD_FRACTION_AFTER_EDGE = 2 / 3
#: Alignments this many dwells outside the sweep are scored too, as rivals of those just inside.
_PADDING_DWELL_COUNT = 4
#: In standard deviations of the noise.
_MIN_SIGNIFICANCE = 6.0
#: The variance that noise adds to one dwell's score, in units of a reading's noise power squared.
_SCORE_VARIANCE = 2.5
#: A single exponentially distributed power exceeds the Gaussian bound, so this is added to it.
_IDLE_POWER_MARGIN = 15.0


class TimingError(BadScan):
    """The timing of a free-running scan cannot be proved from its samples."""

    def __init__(self, cause: str) -> None:
        super().__init__(
            f"The timing of the free-running scan cannot be proved: {cause}. If that repeats, check the "
            'trigger cable, lower bandwidth_hz for less noise, or set trigger = "hardware".'
        )


class SweepDecoder:
    """Decodes the sweeps of `element_count` elements that follow `plan`.

    Attributes:
        start_delay_s: The time from the trigger pulse to the first sample of the last decoded sweep.
    """

    def __init__(self, plan: SweepPlan, element_count: int, sample_count: int) -> None:
        self.plan = plan
        self.start_delay_s: float | None = None
        self._samples_per_dwell = plan.scan_timing.dwell_s / plan.sample_interval_s
        guard_cycles = (1 - _GUARD_FRACTION_AFTER_EDGE) * plan.guard_s / plan.scan_timing.dwell_s
        self._max_phase_error = 2 * np.pi * guard_cycles
        self._edge_lag = round(self._samples_per_dwell / 2)
        self._block_size = min(round(_BLOCK_DWELL_COUNT * self._samples_per_dwell), sample_count // 2)
        edge_count = (sample_count - self._edge_lag) // self._block_size * self._block_size
        cycles = (np.arange(edge_count) + self._edge_lag / 2) / self._samples_per_dwell
        self._oscillator = np.exp(-2j * np.pi * cycles).astype(np.complex64).reshape(-1, self._block_size)

        self._max_duration_s = plan.scan_timing.get_duration_s(element_count + 1)
        slots = plan.scan_timing.get_slot_indices(element_count)
        self._on_dwells = 2 * slots + 1
        # The slot after the last element counts as idle too, so that a late slip is detected.
        self._idle_dwells = 2 * np.setdiff1d(np.arange(slots[-1] + 2), slots) + 1
        self._pattern = np.zeros(self._idle_dwells[-1] + 2, np.float32)
        self._pattern[self._on_dwells] = 1
        spectrum = np.fft.rfft(self._pattern, 2 * len(self._pattern))
        #: For each shift, the number of dwells in which the pattern differs from its shifted copy.
        self._mismatch_counts = 2 * (element_count - np.fft.irfft(compute_power(spectrum)).round())
        self._mismatch_counts[len(self._pattern) :] = 2 * element_count

    def validate_duration(self, duration_s: float | None) -> None:
        """Check the scan's duration by the controller's clock, if that is known.

        After a long stall near the end, the last elements miss the sweep and look dead in the samples.

        Raises:
            TimingError: If the scan overran its schedule.
        """
        if duration_s is not None and duration_s > self._max_duration_s:
            raise TimingError("the controller overran its schedule")

    def decode_sweep(self, samples: np.ndarray) -> ScanReadings:
        """Return the readings of one sweep, given as complex `samples` [sample].

        Raises:
            NoSignal: If the samples contain only noise.
            TimingError: If the alignment is ambiguous, or does not hold throughout the sweep.
        """
        edge, period, clock_phasors = self._find_clock(samples)
        dwells, first_edge_s = self._average_dwells(samples, edge, period)
        scores = self._score_alignments(dwells)
        best = int(scores.argmax())
        offset = best - _PADDING_DWELL_COUNT
        is_complete = 0 <= offset <= len(dwells) - len(self._pattern)
        aligned = dwells[offset if is_complete else 0 :]
        try:
            readings = subtract_off_readings(aligned[self._on_dwells - 1], aligned[self._on_dwells])
        except NoSignal:
            raise
        except BadScan as error:
            raise TimingError("an all-off reading contains an element's signal") from error
        if not is_complete:
            raise TimingError("the sweep does not cover all elements")

        shifts = np.abs(np.arange(len(scores)) - best).clip(max=len(self._mismatch_counts) - 1)
        deviations = readings.noise**2 / 2 * np.sqrt(_SCORE_VARIANCE * self._mismatch_counts[shifts])
        margins = np.maximum(_MIN_SIGNIFICANCE * deviations, readings.resolution**2)
        if np.any((scores[best] - scores <= margins) & (shifts > 0)):
            raise TimingError("the position of the first element is ambiguous")
        noise = readings.noise * math.sqrt(SWEEP_NOISE_POWER_RATIO)
        noise_floor = max(noise, readings.resolution)
        outside = np.r_[1:offset, offset + len(self._pattern) : len(dwells) - 1]
        if (
            _has_phase_excursion(clock_phasors, self._max_phase_error)
            or _has_signal(_subtract_neighbours(aligned, self._idle_dwells), noise_floor)
            or np.any(np.abs(_subtract_neighbours(dwells, outside)) > _MIN_SIGNIFICANCE * noise_floor)
        ):
            raise TimingError("the controller's clock slipped during the scan")

        timing = self.plan.scan_timing
        self.start_delay_s = max(timing.lead_s - first_edge_s - offset * timing.dwell_s, 0)
        return replace(readings, differences=_subtract_neighbours(aligned, self._on_dwells), noise=noise)

    def _find_clock(self, samples: np.ndarray) -> tuple[float, float, np.ndarray]:
        """Return one edge's position and the dwell time in samples, and the residual phasors [block]."""
        edges = compute_power(samples[self._edge_lag :] - samples[: -self._edge_lag])
        edges = edges[: self._oscillator.size].reshape(self._oscillator.shape)
        blocks = (self._oscillator * (edges - edges.mean())).sum(axis=1)
        # Frequencies are in cycles per block, relative to the nominal dwell rate.
        fft_size = 1 << math.ceil(math.log2(_FFT_OVERSAMPLING * len(blocks)))
        bin_limit = round(MAX_CLOCK_OFFSET * _BLOCK_DWELL_COUNT * fft_size)
        bins = np.arange(-bin_limit, bin_limit + 1)
        spectrum = np.fft.fft(blocks, fft_size)[bins]
        peak = np.abs(spectrum).argmax()
        frequency_offset = bins[peak] / fft_size / self._block_size
        # The transform's origin is the centre of the first block.
        origin = (self._block_size - 1 + self._edge_lag) / 2
        phase_cycles = np.angle(spectrum[peak]) / (2 * np.pi) - frequency_offset * origin
        period = 1 / (1 / self._samples_per_dwell + frequency_offset)
        fitted_phases = np.angle(spectrum[peak]) + 2 * np.pi * bins[peak] / fft_size * np.arange(len(blocks))
        return float(-phase_cycles % 1 * period), float(period), blocks * np.exp(-1j * fitted_phases)

    def _average_dwells(self, samples: np.ndarray, edge: float, period: float) -> tuple[np.ndarray, float]:
        """Return one reading [dwell] for each dwell after `edge`, and that edge's time in the sweep."""
        plan = self.plan
        integration = plan.integration_s / plan.sample_interval_s
        start = edge + integration / 2 + _GUARD_FRACTION_AFTER_EDGE * plan.guard_s / plan.sample_interval_s
        first_indices = np.ceil(np.arange(start, len(samples) - plan.samples_per_reading, period)).astype(int)
        readings = np.mean(
            [samples[first_indices + index] for index in range(plan.samples_per_reading)], axis=0
        )
        return readings, (edge + integration / 2) * plan.sample_interval_s

    def _score_alignments(self, dwells: np.ndarray) -> np.ndarray:
        """Return, for each offset of the pattern, the roughness that its on dwells account for."""
        steps = np.diff(dwells)
        gains = -(steps[:-1] * steps[1:].conj()).real
        return np.correlate(np.pad(gains, _PADDING_DWELL_COUNT + 1), self._pattern)


def _subtract_neighbours(dwells: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Use the off readings on both sides, which lowers the noise and cancels a linear drift."""
    return dwells[indices] - (dwells[indices - 1] + dwells[indices + 1]) / 2


def _has_signal(differences: np.ndarray, noise: float) -> bool:
    """Test the first or last few idle slots, into which a slip by whole slots shifts elements."""
    power = compute_power(differences)
    counts = np.arange(1, len(power) + 1)
    limits = (counts + _MIN_SIGNIFICANCE * np.sqrt(counts) + _IDLE_POWER_MARGIN) * noise**2
    return bool(np.any(np.maximum(power.cumsum(), power[::-1].cumsum()) > limits))


def _has_phase_excursion(phasors: np.ndarray, max_phase_error: float) -> bool:
    """Test whether any block's edges lie significantly further than `max_phase_error` from the clock."""
    deviation = np.std(np.diff(phasors.imag)) / math.sqrt(2) if len(phasors) > 2 else math.inf
    for count in (1, _PHASE_WINDOW_BLOCK_COUNT):
        sums = np.convolve(phasors, np.ones(count))
        distances = np.abs(sums) * np.sin((np.abs(np.angle(sums)) - max_phase_error).clip(0, np.pi / 2))
        if distances.max() > _MIN_SIGNIFICANCE * deviation * math.sqrt(count):
            return True
    return False
