"""The interface of an RF switch matrix."""

from abc import abstractmethod
from typing import Literal

from drivers.cancellation import sleep_interruptibly
from drivers.errors import CommandRefused, SettingsLost
from drivers.instrument import Instrument
from drivers.transport import Link

#: The analyser's port 1 transmits, and its port 2 receives.
type AnalyserPort = Literal[1, 2]


class SwitchMatrix(Instrument):
    """A 2 x N matrix that connects each analyser port to one antenna. Antennas are counted from 0.

    A custom class implements `_select_antenna` and `_is_selected`.

    Args:
        settle_s: The delay after switching. Mechanical relays take about 25 ms.
    """

    kind = "switch"
    #: The number of antenna ports, if known.
    port_count: int | None = None

    def __init__(self, link: Link, *, settle_s: float = 0.03) -> None:
        super().__init__(link)
        self.settle_s = self._validate_option("settle_s", settle_s, 0)

    def connect_ports(self, transmitter: int, receiver: int) -> None:
        """Connect analyser port 1 to the antenna `transmitter` and port 2 to `receiver`, and wait `settle_s`.

        No antenna is connected to both ports at any moment, which would feed the source into the receiver.
        Fills `settings` with `transmitter`, `receiver` and `settle_s`.

        Raises:
            CommandRefused: The antennas are equal or out of range, or the read-back differs.
        """
        for name, antenna in (("transmitter", transmitter), ("receiver", receiver)):
            if antenna < 0 or (self.port_count is not None and antenna >= self.port_count):
                count = "" if self.port_count is None else f" to {self.port_count - 1}"
                raise CommandRefused(f"{self.link.name} has antennas from 0{count}, got {name} = {antenna}.")
        if transmitter == receiver:
            raise CommandRefused(f"transmitter and receiver must differ, got {receiver} for both.")
        self.settings = {}
        with self.link.lock:
            if self._is_selected(2, transmitter):
                # Port 2 must leave first. If the ports exchange antennas, it waits on a third one.
                is_exchange = self._is_selected(1, receiver)
                self._switch_port(2, min({0, 1, 2} - {transmitter, receiver}) if is_exchange else receiver)
            self._switch_port(1, transmitter)
            self._switch_port(2, receiver)
        sleep_interruptibly(self.settle_s)
        self.settings = {"transmitter": transmitter, "receiver": receiver, "settle_s": self.settle_s}

    def check(self) -> None:
        """Verify the path that `connect_ports` set.

        Raises:
            SettingsLost: The path has changed.
        """
        self._require_configured()
        transmitter, receiver = int(self.settings["transmitter"]), int(self.settings["receiver"])
        if not (self._is_selected(1, transmitter) and self._is_selected(2, receiver)):
            raise SettingsLost(
                f"{self.link.name} no longer connects transmitter {transmitter} and receiver {receiver}. "
                "It has restarted, or another client has changed it."
            )

    def make_safe(self) -> None:
        """Do nothing: the matrix is passive, and most have no open position."""

    @abstractmethod
    def _select_antenna(self, port: AnalyserPort, antenna: int) -> None:
        """Connect `port` to `antenna` and to no other."""

    @abstractmethod
    def _is_selected(self, port: AnalyserPort, antenna: int) -> bool:
        """Query whether `port` is connected to `antenna`."""

    def _switch_port(self, port: AnalyserPort, antenna: int) -> None:
        # Relays wear, so one that is in position is not operated.
        if not self._is_selected(port, antenna):
            self._select_antenna(port, antenna)
            if not self._is_selected(port, antenna):
                raise CommandRefused(f"{self.link.name} did not connect port {port} to antenna {antenna}.")
