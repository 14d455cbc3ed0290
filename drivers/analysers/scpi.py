"""A SCPI network analyser. A model is a table of its commands."""

import contextlib
import re
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from drivers.analysers.base import Analyser, Sweep, TriggerMode
from drivers.cancellation import interruptible, wait_until
from drivers.errors import BadReply, CommandRefused, Overload, TriggerMismatch
from drivers.instrument import Settings
from drivers.scpi import Alarm, Replies, ScpiEmitter, any_bit, differs_from, join_commands, split_replies

OVERLOAD_MEANING = "has a receiver overload. Lower the power, or attenuate its input."
ERROR_QUEUE_ALARM = Alarm("SYST:ERR?", differs_from("0"), "reports an error.", CommandRefused)

#: SCPI sends infinity as +/-9.9e37 and "not measured" as 9.91e37; 32-bit floats round both.
_MIN_SENTINEL = 9e37
_MIN_TRANSFER_BYTES_PER_S = 200e3
_MAX_RETUNING_S = 2e-3


class ScpiAnalyser(ScpiEmitter, Analyser):
    """An analyser that is never preset, since a preset switches its source on at the default power.

    The end of an externally triggered sweep is polled. `*OPC?` would block the analyser, an abort included,
    for as long as a trigger is missing.
    """

    idle: ClassVar[Sequence[str]]
    start: ClassVar[str]
    #: Replaces `start` with the "software" trigger, if not empty.
    software_start: ClassVar[str] = ""
    #: Defines the trace and a CW sweep, with the fields {measurement} and {frequency_hz}.
    trace: ClassVar[Sequence[str]]
    #: Commands that reset inherited settings, and that some models reject.
    optional_commands: ClassVar[Sequence[str]] = ()
    hardware_trigger: ClassVar[Sequence[str]]
    sweep_trigger: ClassVar[Sequence[str]]
    software_trigger: ClassVar[Sequence[str]]
    power_header: ClassVar[str]
    bandwidth_header: ClassVar[str] = "SENS1:BAND"
    #: Each must return the CW frequency.
    frequency_queries: ClassVar[Sequence[str]] = ("SENS1:FREQ:CW?",)
    min_points: ClassVar[int] = 1
    default_ratio: ClassVar[str]
    #: With the field {ratio}.
    ratio_measurement: ClassVar[str] = "{ratio}"
    #: Whether data are transferred as 32-bit floats, or else as ASCII.
    is_binary: ClassVar[bool] = True
    data_query: ClassVar[str]
    #: Queries for settings that must not change, besides those that every model has.
    watched: ClassVar[Sequence[str]]
    #: Predicates by query. An armed sweep has ended once each has been true.
    completion: ClassVar[Mapping[str, Callable[[str], object]]] = {"*ESR?": any_bit(0)}

    #: The completion queries that the armed sweep has not yet satisfied; None if no sweep is armed.
    _pending_queries: list[str] | None = None

    @abstractmethod
    def _choose_reference(self, external: bool) -> Sequence[Alarm]:
        """Select the 10 MHz reference, and return the alarms for lock and overload."""

    def configure(self, sweep: Sweep) -> None:
        self.settings = {}
        self.make_safe()
        if sweep.trigger not in self.trigger_modes:
            raise CommandRefused(
                f"{self.link.name} does not support trigger = {sweep.trigger!r}. "
                f"Choose from {', '.join(self.trigger_modes)}."
            )
        if not re.fullmatch(r"[\w/]+", ratio := sweep.ratio or self.default_ratio, re.ASCII):
            raise CommandRefused(f"ratio must have the form {self.default_ratio!r}, got {ratio!r}.")
        measurement = self.ratio_measurement.format(ratio=ratio) if sweep.power_dbm is None else "S21"
        is_single_reading = sweep.trigger == "software" and sweep.stop_frequency_hz is None
        point_count = self.min_points if is_single_reading else sweep.points

        self._send(self.trace, measurement=measurement, frequency_hz=f"{sweep.frequency_hz:.3f}")
        for command in self.optional_commands:
            with contextlib.suppress(CommandRefused):
                self._send([command])
        self._send([f"SENS1:SWE:POIN {point_count}", f"{self.bandwidth_header} {sweep.bandwidth_hz:.3f}"])
        self._send(["SENS1:AVER OFF", "SENS1:CORR OFF"])
        self._send(["FORM REAL,32", "FORM:BORD SWAP"] if self.is_binary else ["FORM:DATA ASC"])
        queries = ["SENS1:SWE:TYPE?", "SENS1:AVER?", "FORM:DATA?", "FORM:BORD?", *self.watched]
        queries += self._configure_trigger(sweep.trigger)

        # Each is a key of `settings`, its query, the requested value and the tolerance.
        checks = [("points", "SENS1:SWE:POIN?", point_count, 0), *self._configure_frequencies(sweep)]
        if sweep.power_dbm is not None:
            self._send([f"{self.power_header} {sweep.power_dbm:.2f}"])
            checks.append(("power_dbm", f"{self.power_header}?", sweep.power_dbm, 0.05))
        queries += [f"{self.bandwidth_header}?", *(query for _, query, _, _ in checks)]
        # A new channel starts in continuous sweep.
        self.make_safe()
        alarms = [*self._choose_reference(sweep.external_reference), ERROR_QUEUE_ALARM]
        replies = self._start_monitoring(queries, alarms)

        # Rounding to a listed bandwidth changes it by less than a factor of two.
        bandwidth = replies[f"{self.bandwidth_header}?"]
        rounding_hz = min(sweep.bandwidth_hz, self._parse_number(bandwidth))
        checks.append(("bandwidth_hz", f"{self.bandwidth_header}?", sweep.bandwidth_hz, rounding_hz))
        settings: Settings = {
            name: self._verify_setting(name, requested, replies[query], tolerance)
            for name, query, requested, tolerance in checks
        }
        if sweep.trigger == "sweep":
            settings["sample_interval_s"] = (
                self._parse_number(self.link.query("SENS1:SWE:TIME?")) / point_count
            )
        self.settings = settings | {
            "points": point_count,
            "measurement": measurement,
            "external_reference": sweep.external_reference,
            "trigger": sweep.trigger,
        }

    def rf_on(self) -> None:
        if self.settings and "power_dbm" not in self.settings:
            raise CommandRefused(f"{self.link.name} is configured for an external source: its own stays off.")
        super().rf_on()

    def arm(self) -> None:
        self._require_trigger("hardware", "sweep")
        with self.link.lock:
            if self._pending_queries is not None:
                self.abort()
            # *CLS comes first, since it cancels a pending *OPC.
            self.link.write(f"*CLS;:{self.start};*OPC")
            self._pending_queries = list(self.completion)

    def fetch(
        self, timeout_s: float = 0.25, *, then: Callable[[], object] | None = None
    ) -> NDArray[np.complex64]:
        if self._pending_queries is None:
            raise CommandRefused(f"{self.link.name} has no new sweep to fetch: it was not armed.")
        # A free-running sweep outlasts the scan. A point-triggered one has nearly always ended, so its
        # completion, status and data are requested together: each round trip costs frame rate. The replies
        # come in order, so the data are current if the first replies show that the sweep had ended.
        if self.settings["trigger"] == "sweep":
            self._wait_for_completion(timeout_s)
        replies, data = self._query_data([*self._pending_queries, *self._status_queries])
        if not self._update_completion(replies):
            self._check_status_replies(replies)
            self._wait_for_completion(timeout_s)
            replies, data = self._query_data(self._status_queries)
        self._pending_queries = None
        if then is not None:
            then()
        self._check_status_replies(replies)
        return self._decode_data(data)

    def measure_point(self) -> complex:
        with self.link.lock:
            self._run_software_sweep()
            return complex(self._decode_data(self._query_data([])[1]).mean())

    def measure_sweep(self) -> NDArray[np.complex64]:
        with self.link.lock:
            self._run_software_sweep()
            replies, data = self._query_data(self._status_queries)
            self._check_status_replies(replies)
            return self._decode_data(data)

    def abort(self) -> None:
        self._pending_queries = None
        with interruptible(None), self.link.lock:
            for command in ("ABOR", *self.idle, "*CLS"):
                self.link.write(command)
            self.link.query("*ESR?")

    def make_safe(self) -> None:
        self.rf_off()
        self.abort()

    def _configure_trigger(self, trigger: TriggerMode) -> Sequence[str]:
        """Send the trigger settings, and return any further setting queries to monitor."""
        self._send(getattr(self, f"{trigger}_trigger"))
        return ()

    def _configure_frequencies(self, sweep: Sweep) -> list[tuple[str, str, float, float]]:
        """Change `trace`'s CW sweep to a frequency sweep if required, and return the read-back checks."""
        start_hz, stop_hz = sweep.frequency_hz, sweep.stop_frequency_hz
        if stop_hz is None:
            return [("frequency_hz", query, start_hz, 1.0) for query in self.frequency_queries]
        self._send(
            ["SENS1:SWE:TYPE LIN", f"SENS1:FREQ:STAR {start_hz:.3f}", f"SENS1:FREQ:STOP {stop_hz:.3f}"]
        )
        return [
            ("frequency_hz", "SENS1:FREQ:STAR?", start_hz, 1.0),
            ("stop_frequency_hz", "SENS1:FREQ:STOP?", stop_hz, 1.0),
        ]

    def _require_trigger(self, *triggers: TriggerMode) -> None:
        self._require_configured()
        if (actual := self.settings["trigger"]) not in triggers:
            raise CommandRefused(
                f"{self.link.name} is configured with trigger = {actual!r}, not {' or '.join(triggers)}."
            )

    def _estimate_measurement_time_s(self) -> float:
        """Return an upper bound of the time from the last trigger to the end of the sweep."""
        point_s = 2 * float(self.settings.get("sample_interval_s", 1 / float(self.settings["bandwidth_hz"])))
        if "stop_frequency_hz" in self.settings:
            point_s += _MAX_RETUNING_S
        return point_s * (1 if self.settings["trigger"] == "hardware" else int(self.settings["points"]))

    def _run_software_sweep(self) -> None:
        self._require_trigger("software")
        timeout_s = self.link.timeout_s + self._estimate_measurement_time_s()
        self.link.query(f"{self.software_start or self.start};*OPC?", timeout_s)

    def _update_completion(self, replies: Replies) -> bool:
        """Remove the satisfied queries from `_pending_queries`, and return whether none remains."""
        pending = self._pending_queries or []
        try:
            self._pending_queries = [query for query in pending if not self.completion[query](replies[query])]
        except ValueError:
            received = [replies[query][:60] for query in pending]
            raise BadReply(f"{self.link.name} answered {pending} with {received}.") from None
        return not self._pending_queries

    def _wait_for_completion(self, timeout_s: float) -> None:
        def is_complete() -> bool:
            return self._update_completion(self._query_all(self._pending_queries or []))

        if not wait_until(is_complete, timeout_s + self._estimate_measurement_time_s()):
            self.check()  # a changed setting explains a missing trigger better than the cable does
            self.abort()
            raise TriggerMismatch(
                f"{self.link.name} still waits for triggers after the scan, so at least one was lost. "
                "Check the trigger cable and its ground."
            )

    def _query_data(self, queries: Sequence[str]) -> tuple[Replies, bytes | str]:
        """Return the replies to `queries`, and the data as a block's payload or as text (empty if absent)."""
        byte_count = (8 if self.is_binary else 40) * int(self.settings["points"])
        timeout_s = self.link.timeout_s + byte_count / _MIN_TRANSFER_BYTES_PER_S
        message, payload = self.link.query_block(join_commands([*queries, self.data_query]), timeout_s)
        text = ""
        if payload is None and len(split_replies(message)) > len(queries):
            message, _, text = message.rpartition(";")
        return self._match_replies(queries, message) if queries else {}, text if payload is None else payload

    def _decode_data(self, data: bytes | str) -> NDArray[np.complex64]:
        value_count = 2 * int(self.settings["points"])
        try:
            values = (
                np.frombuffer(data, "<f4") if isinstance(data, bytes) else np.array(data.split(","), float)
            )
            values = values.reshape(value_count)
        except ValueError:
            error = BadReply(f"{self.link.name} sent {len(data)} bytes that are not {value_count} numbers.")
            raise self._add_queued_errors(error) from None
        is_valid = np.abs(values) < _MIN_SENTINEL
        if not is_valid.all():
            indices = np.unique(np.flatnonzero(~is_valid) // 2)
            raise Overload(
                f"{self.link.name} marked {len(indices)} of its points as overloaded or not measured, "
                f"from point {indices[0]} on. Lower the power, or attenuate its input."
            )
        return values.astype(np.float32).view(np.complex64)
