"""A controller that implements the retina protocol (docs/retina-protocol.md)."""

import secrets

from drivers.cancellation import interruptible
from drivers.errors import BadReply, CommandRefused, InstrumentError, SettingsLost, TriggerMismatch
from drivers.retinas.base import ScanningRetina, ScanTiming
from drivers.transport import Link
from drivers.transport.serial_port import hail

PROTOCOL = "RETINA/1"

_UNKNOWN_COMMAND, _NO_THERMOMETER = "1", "4"
#: The exception and the advice for each error code that is not a plain `CommandRefused`.
_ERRORS: dict[str, tuple[type[InstrumentError], str]] = {
    "5": (SettingsLost, "It has probably restarted."),
    "6": (TriggerMismatch, "If that repeats, check the ready cable, and the trigger cable for interference."),
}


class StandardRetina(ScanningRetina):
    def __init__(self, link: Link) -> None:
        super().__init__(link)
        self._is_scanning = False
        self._state_count = 0
        self._temperature_c: float | None = None
        self._capabilities: list[str] = []
        link.handshake = self._synchronise_link

    def identify(self) -> str:
        self._is_scanning = False
        reply = self._send_query("ID?")
        fields = [field.strip() for field in reply.split(",")]
        if len(fields) != 7 or fields[0] != PROTOCOL or not (fields[5].isdigit() and fields[6].isdigit()):
            raise BadReply(f"{self.link.name} answered ID? with {reply[:80]!r}, which is not {PROTOCOL}.")
        self.shape = int(fields[5]), int(fields[6])
        self._capabilities = self._send_query("CAPS?", ignored_code=_UNKNOWN_COMMAND).split()
        self.supports_timed_scan = "SWEEP" in self._capabilities
        return ",".join(fields[1:5])

    def select(self, row: int, column: int) -> None:
        self._send_command(f"SEL {row} {column}")

    def all_off(self) -> None:
        self._send_command("OFF")

    def temperature_c(self) -> float | None:
        """Return the temperature. The controller cannot answer during a scan, so then it is the last one."""
        with self.link.lock:
            if not self._is_scanning:
                with self.link.exchange():
                    reply = self._send_query("TEMP?", ignored_code=_NO_THERMOMETER)
                    self._temperature_c = self._parse_number(reply) if reply else None
            return self._temperature_c

    def configure(
        self,
        *,
        stride: int = 1,
        first: tuple[int, int] = (0, 0),
        settle_s: float = 3e-6,
        ready_timeout_s: float = 0.25,
    ) -> None:
        self.settings = {}
        self.stop()
        settle_us, ready_ms = round(1e6 * settle_s), round(1e3 * ready_timeout_s)
        self._send_command(f"SETTLE {settle_us}")
        self._send_command(f"READY {ready_ms}")
        self._send_command(f"STRIDE {stride} {first[0]} {first[1]}")
        self.settings = {
            "stride": stride,
            "first_row": first[0],
            "first_column": first[1],
            "settle_s": settle_us / 1e6,
            "ready_timeout_s": ready_ms / 1e3,
        }
        self._state_count = 2 * len(self.channels)

    def configure_timing(self, timing: ScanTiming) -> None:
        self._require_configured()
        if not self.supports_timed_scan:
            super().configure_timing(timing)
        times_s = {"dwell_s": timing.dwell_s, "lead_s": timing.lead_s}
        for name, value in times_s.items():
            if not abs((1e6 * value + 0.5) % 1 - 0.5) < 1e-6:
                raise CommandRefused(f"{name} must be a multiple of 1 microsecond, got {value}.")
        self._send_command(f"TIMING {1e6 * timing.dwell_s:.0f} {1e6 * timing.lead_s:.0f}")
        self.settings |= times_s

    def start_scan(self) -> None:
        self._require_configured()
        with self.link.lock:
            self._require_idle()
            self.link.write(self._scan_command)
            self._is_scanning = True

    def finish_scan(self, duration_s: float) -> int:
        if not self._is_scanning:
            raise CommandRefused(f"{self.link.name} is not scanning.")
        timeout_s = 2 * duration_s + float(self.settings["ready_timeout_s"]) + self.link.timeout_s
        with self.link.exchange():
            self._is_scanning = False
            reply = self._validate_reply(self._scan_command, self.link.read_line(timeout_s))
            if not reply.startswith("DONE "):
                raise BadReply(f"{self.link.name} ended a scan with {reply[:60]!r}.")
            if (count := self._parse_number(reply[5:])) != self._state_count:
                raise TriggerMismatch(f"{self.link.name} scanned {count:g} states, not {self._state_count}.")
        return self._state_count

    def get_scan_duration_s(self) -> float | None:
        if "TIME?" not in self._capabilities:
            return None
        return self._parse_number(self._send_query("TIME?")) / 1e6

    def stop(self) -> None:
        with interruptible(None), self.link.lock:
            if self._is_scanning:
                self._is_scanning = False
                self.link.mark_link_desynchronised()
            self._send_command("STOP")

    @property
    def _scan_command(self) -> str:
        return "SWEEP" if "dwell_s" in self.settings else "SCAN"

    def _synchronise_link(self) -> None:
        """Terminate any partial line and any scan, then discard input up to the echo of a new token."""
        token = ""

        def build_query() -> str:
            nonlocal token
            token = secrets.token_hex(4)
            return f"\nSTOP\nECHO {token}"

        hail(self.link, build_query, lambda line: line == token)

    def _require_idle(self) -> None:
        if self._is_scanning:
            raise CommandRefused(f"{self.link.name} is scanning: finish or stop the scan first.")

    def _send_query(self, command: str, ignored_code: str | None = None) -> str:
        """Return the reply, or an empty string if it is the error `ignored_code`."""
        with self.link.lock:
            self._require_idle()
            with self.link.exchange():
                reply = self.link.query(command)
                is_ignored = reply.split()[:2] == ["ERR", ignored_code]
                return "" if is_ignored else self._validate_reply(command, reply)

    def _send_command(self, command: str) -> None:
        with self.link.lock:
            if (reply := self._send_query(command)) != "OK":
                self.link.mark_link_desynchronised()
                raise BadReply(f"{self.link.name} answered {command} with {reply[:60]!r}.")

    def _validate_reply(self, command: str, reply: str) -> str:
        if reply.startswith("ERR "):
            code, _, text = reply[4:].partition(" ")
            error, advice = _ERRORS.get(code, (CommandRefused, ""))
            raise error(
                f"{self.link.name} answered {command} with error {code}: {text[:80]}. {advice}".strip()
            )
        return reply
