"""What SCPI instruments share: identity, the error queue, and a status check in one round trip."""

import contextlib
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from drivers.cancellation import wait_until
from drivers.errors import BadReply, CommandRefused, InstrumentError, LockLost, SettingsLost
from drivers.instrument import Emitter, Instrument

#: Maps each query to its reply.
type Replies = Mapping[str, str]

_LOCK_ADVICE = "Check the 10 MHz reference cable, and that only one instrument is set to follow the other."
_MAX_QUEUED_ERRORS = 100
#: A semicolon, and the text up to the next one that is outside double quotes.
_REPLY = re.compile(r';((?:[^;"]+|"[^"]*"?)*+)')


@dataclass(frozen=True)
class Alarm:
    """A status query, a predicate that is true for a reply that indicates a fault, and the error to raise."""

    query: str
    is_raised: Callable[[str], object]
    meaning: str = f"is not locked. {_LOCK_ADVICE}"
    error: type[InstrumentError] = LockLost


def any_bit(*bits: int) -> Callable[[str], object]:
    """Build a predicate that is true if an integer reply has any of `bits` set. Bit 0 has the value 1."""
    mask = sum(1 << bit for bit in bits)
    return lambda reply: int(reply) & mask


def differs_from(prefix: str) -> Callable[[str], object]:
    """Build a predicate that is true unless the unquoted reply starts with `prefix`, in any case."""
    return lambda reply: not reply.strip("\"'+").upper().startswith(prefix)


def join_commands(commands: Iterable[str]) -> str:
    """Join commands into one message, in which each starts from the root of the command tree."""
    return ";".join(command if command.startswith("*") else f":{command}" for command in commands)


def split_replies(message: str) -> list[str]:
    """Split a response message at the semicolons outside quoted strings, and strip each reply."""
    return [reply.strip() for reply in _REPLY.findall(f";{message}")]


class ScpiInstrument(Instrument):
    """An instrument that speaks SCPI. Settings and queries go in separate messages, as R&S requires."""

    #: A regular expression for the model field of `*IDN?`.
    model_pattern: ClassVar[str]

    @classmethod
    def matches_identity(cls, identity: str) -> bool:
        """Return whether this class drives the instrument whose reply to `*IDN?` is `identity`."""
        fields = identity.split(",")
        return len(fields) > 1 and bool(re.match(cls.model_pattern, fields[1].strip(), re.IGNORECASE))

    def identify(self) -> str:
        fields = [field.strip() for field in self.link.query("*IDN?").split(",")]
        if len(fields) < 2:
            raise BadReply(f"{self.link.name} answered *IDN? with {fields[0][:60]!r}. Check the address.")
        return ",".join(fields)

    def _send(self, commands: Iterable[str], **values: object) -> None:
        """Send each command template formatted with `values`, and raise at the first that is rejected."""
        for template in commands:
            command = template.format(**values)
            with self.link.lock:
                self.link.write(command)
                if errors := self._read_errors():
                    raise CommandRefused(f"{self.link.name} rejected {command!r}: {errors}.")

    def _read_errors(self, timeout_s: float | None = None) -> str:
        """Empty the error queue, and return its distinct entries."""
        entries: list[str] = []
        while len(entries) < _MAX_QUEUED_ERRORS:
            entry = self.link.query("SYST:ERR?", timeout_s)
            if not self._parse_number(entry.partition(",")[0]):
                break
            entries.append(entry)
        return "; ".join(dict.fromkeys(entries))

    def _add_queued_errors(self, error: InstrumentError) -> InstrumentError:
        """Append the error queue to the message: a failed query gets no reply, only an entry there."""
        with contextlib.suppress(InstrumentError):
            if errors := self._read_errors(timeout_s=min(0.3, self.link.timeout_s)):
                return type(error)(f"{error} Its error queue contains: {errors}.")
        return error

    def _query_all(self, queries: Iterable[str]) -> Replies:
        """Send each distinct query once, all in one message. Reading an event register clears it."""
        distinct = list(dict.fromkeys(queries))
        return self._match_replies(distinct, self.link.query(join_commands(distinct))) if distinct else {}

    def _match_replies(self, queries: Sequence[str], message: str) -> Replies:
        replies = split_replies(message)
        if len(replies) != len(queries):
            self.link.mark_link_desynchronised()
            error = BadReply(f"{self.link.name} answered {len(replies)} of {len(queries)} queries.")
            raise self._add_queued_errors(error)
        return dict(zip(queries, replies, strict=True))


class ScpiEmitter(ScpiInstrument, Emitter):
    """A SCPI instrument with an RF output, whose settings and alarms are monitored after `configure`."""

    #: Empty for an instrument without an output switch.
    output_header: ClassVar[str] = "OUTP:STAT"

    _configured_replies: Replies = {}  # noqa: RUF012 - replaced, never mutated
    _alarms: Sequence[Alarm] = ()
    _status_queries: Sequence[str] = ()

    def rf_is_on(self) -> bool:
        return bool(self._parse_number(self.link.query(f"{self.output_header}?")))

    def check(self) -> None:
        self._require_configured()
        self._check_status_replies(self._query_all(self._status_queries))

    def _check_settings(self) -> None:
        self._require_configured()
        self._compare_settings(self._query_all(self._configured_replies))

    def _switch_rf(self, on: bool) -> bool:
        with self.link.exchange():
            self.link.write(f"{self.output_header} {int(on)}")
            return self.rf_is_on()

    def _start_monitoring(self, setting_queries: Sequence[str], alarms: Sequence[Alarm]) -> Replies:
        """Wait for `alarms` to clear, then store and return the present replies to `setting_queries`."""
        alarm_queries = [alarm.query for alarm in alarms]
        output_queries = [f"{self.output_header}?"] if self.output_header else []
        self._status_queries = list(dict.fromkeys([*output_queries, *setting_queries, *alarm_queries]))
        self._alarms, self._configured_replies = alarms, self._query_all(setting_queries)

        def find_alarm() -> InstrumentError | None:
            return self._find_alarm(alarms, self._query_all(alarm_queries))

        if not wait_until(lambda: find_alarm() is None, self.link.timeout_s) and (error := find_alarm()):
            raise error
        return self._configured_replies

    def _check_status_replies(self, replies: Replies) -> None:
        """Raise unless the replies to `_status_queries` show no changed setting and no alarm."""
        self._compare_settings(replies)
        output = replies.get(f"{self.output_header}?")
        if output is not None and bool(self._parse_number(output)) != self._rf_requested:
            state = "off" if self._rf_requested else "on"
            raise SettingsLost(f"{self.link.name} has switched its RF {state}.")
        if error := self._find_alarm(self._alarms, replies):
            raise error

    def _compare_settings(self, replies: Replies) -> None:
        for query, expected in self._configured_replies.items():
            if replies[query] != expected:
                raise self._add_queued_errors(
                    SettingsLost(
                        f"{self.link.name} now answers {query} with {replies[query][:60]}, not {expected}. "
                        "It has restarted, or another client has changed it."
                    )
                )

    def _find_alarm(self, alarms: Sequence[Alarm], replies: Replies) -> InstrumentError | None:
        for alarm in alarms:
            reply = replies[alarm.query]
            try:
                if alarm.is_raised(reply):
                    return alarm.error(f"{self.link.name} {alarm.meaning} ({alarm.query} gave {reply[:200]})")
            except ValueError:
                return BadReply(f"{self.link.name} answered {alarm.query} with {reply[:60]!r}.")
        return None
