"""The base classes of the simulated instruments."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Literal

from simulator.bench.clock import Process
from simulator.bench.ports import Connection
from simulator.bench.receiver import Carrier

if TYPE_CHECKING:
    from simulator.bench.model import Bench

#: Every identity contains this, so that no file from the bench can be mistaken for a measurement.
SERIAL_NUMBER = "SIMULATED"

#: What happens to a second connection. "replace" closes the first.
type SecondClientPolicy = Literal["accept", "refuse", "replace"]


class SimulatedInstrument(ABC):
    """An instrument on a network port."""

    is_serial = False
    address_format = "TCPIP::{host}::{port}::SOCKET"
    second_client: SecondClientPolicy = "accept"
    #: Sent to each new client.
    greeting = b""
    #: Sent on a serial line after a restart.
    banner = b""

    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.env = bench.clock.model

    @abstractmethod
    def receive_bytes(self, connection: Connection, data: bytes) -> None:
        """Process input, in which commands may be merged or split."""

    @abstractmethod
    def cycle_power(self) -> None:
        """Return to the state at power-on."""

    @abstractmethod
    def scramble_settings(self) -> None:
        """Change the settings, as another user might leave them."""


class SimulatedSerialInstrument(SimulatedInstrument):
    """An instrument on a serial line."""

    is_serial = True
    address_format = "socket://{host}:{port}"
    second_client: SecondClientPolicy = "refuse"


class SimulatedEmitter(SimulatedInstrument):
    """An instrument with a synthesiser."""

    _unlock_count = 0

    @property
    @abstractmethod
    def carrier(self) -> Carrier | None:
        """The emitted signal, or None with RF off."""

    @property
    @abstractmethod
    def follows_reference(self) -> bool:
        """Whether it uses the shared 10 MHz reference."""

    @property
    def is_locked(self) -> bool:
        return not self._unlock_count

    def lose_lock(self, duration_s: float) -> None:
        """Unlock the synthesiser for `duration_s` real seconds."""

        def regain_lock() -> Process:
            yield self.bench.clock.wall.timeout(duration_s)
            self._unlock_count -= 1
            self.bench.update_rf_state()

        self._unlock_count += 1
        self.bench.clock.wall.process(regain_lock())

    def update_status(self) -> None:
        """Update the status registers, if it has any, from the state of the bench."""
