"""The sockets and serial lines on which instruments are served, and the faults of those connections."""

import math
import os
import selectors
import socket
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from simulator.bench.clock import Clock, Process
from simulator.bench.faults import FaultOptions

if TYPE_CHECKING:
    from simulator.bench.instruments.base import SimulatedInstrument

_HOST = "127.0.0.1"
_CHUNK_BYTES = _HISTORY_BYTES = 1 << 16
_MAX_INPUT_BYTES = 1 << 20
_RETRY_INTERVAL_S = 1e-3


class Connection:
    """One stream of commands, and the replies to them in order."""

    def __init__(self, port: Port) -> None:
        self.port = port
        #: The input that the device has not yet processed, and whether it is processing it.
        self.input = bytearray()
        self.is_busy = False
        self.write: Callable[[bytes], int] | None = None
        #: Each fragment that has not been sent, with the delay before it.
        self._fragments: deque[tuple[float, bytes]] = deque()

    def pop_line(self) -> str | None:
        """Remove the next complete line from `input` and return it stripped, or return None."""
        if (end := self.input.find(b"\n")) < 0:
            return None
        line = self.input[:end].decode("ascii", "replace")
        del self.input[: end + 1]
        return line.strip()

    def send_reply(self, data: bytes) -> None:
        """Send `data` after all earlier replies, subject to the port's faults."""
        fragments = self.port.corrupt_reply(data)
        if not self._fragments and len(fragments) == 1 and not fragments[0][0]:
            if not (remainder := self._transmit_bytes(fragments[0][1])):
                return
            fragments = [(_RETRY_INTERVAL_S, remainder)]
        if not self._fragments:
            self.port.clock.wall.process(self._send_fragments())
        self._fragments.extend(fragments)

    def _send_fragments(self) -> Process:
        while self._fragments:
            delay_s, data = self._fragments[0]
            yield self.port.clock.wall.timeout(delay_s)
            if remainder := self._transmit_bytes(data):
                self._fragments[0] = (_RETRY_INTERVAL_S, remainder)
            else:
                self._fragments.popleft()

    def _transmit_bytes(self, data: bytes) -> bytes:
        """Return the bytes that could not be sent yet. Without a client, bytes are lost."""
        try:
            return data[self.write(data) :] if self.write and self.port.is_plugged else b""
        except BlockingIOError:
            return data
        except OSError:
            return b""


class Port:
    """A loopback TCP port. Successive clients of a serial device share one stream."""

    def __init__(
        self,
        device: SimulatedInstrument,
        clock: Clock,
        selector: selectors.BaseSelector,
        rng: np.random.Generator,
    ) -> None:
        self.device, self.clock, self.selector, self.rng = device, clock, selector, rng
        self.is_plugged = True
        self.received = bytearray()
        self._serial_line = Connection(self)
        self._clients: dict[socket.socket, Connection] = {}
        self._reply_faults: deque[tuple[str, FaultOptions]] = deque()
        self._unresponsive_until = 0.0
        self._pending_reboot_s: float | None = None
        self.address = self._start_listening()

    def set_plugged(self, is_plugged: bool) -> None:
        """Connect or disconnect the cable. A network cable fails silently; a USB serial port disappears."""
        if is_plugged != self.is_plugged and (is_plugged or self.device.is_serial):
            self.drop_connections()
        self.is_plugged = is_plugged

    def drop_connections(self) -> None:
        """Close every client's connection."""
        for client in list(self._clients):
            self._close_client(client)

    def reboot_device(self, duration_s: float) -> None:
        """Restart the device, which is then unresponsive for `duration_s` seconds."""
        self.device.cycle_power()
        self._unresponsive_until = self.clock.wall.now + duration_s
        if self.device.is_serial:
            self._serial_line.input.clear()
            self._serial_line.send_reply(self._generate_noise())
            self.clock.wall.process(self._send_banner(duration_s))
        else:
            self.drop_connections()

    def reboot_on_next_input(self, duration_s: float) -> None:
        """Restart the device at its next input, as a board restarts when its port is opened."""
        self._pending_reboot_s = duration_s

    def queue_reply_fault(self, fault: str, options: FaultOptions) -> None:
        """Apply `fault` to a future reply."""
        self._reply_faults.append((fault, options))

    def corrupt_reply(self, data: bytes) -> list[tuple[float, bytes]]:
        """Apply the next reply fault, if any, and return the fragments with the delay before each."""
        if not self._reply_faults:
            return [(0.0, data)]
        fault, options = self._reply_faults[0]
        if options["skip"] >= 1:
            options["skip"] -= 1
            return [(0.0, data)]
        self._reply_faults.popleft()
        if fault == "split-reply":
            starts = sorted({0, 1, 3, *self.rng.integers(len(data), size=24).tolist()})
            return [(1e-3, data[start:end]) for start, end in zip(starts, [*starts[1:], None], strict=True)]
        corrupted = {
            "cut-reply": data[: len(data) // 2],
            "unterminated-reply": data[:-1],
            "line-noise": self._generate_noise() + data,
        }
        return [(options.get("duration_s", 0.0), corrupted.get(fault, data))]

    def close(self) -> None:
        self.drop_connections()
        self.selector.unregister(self._listener)
        self._listener.close()

    def _start_listening(self) -> str:
        self._listener = socket.create_server((_HOST, 0))
        self._listener.setblocking(False)
        self.selector.register(self._listener, selectors.EVENT_READ, self._accept_client)
        return self.device.address_format.format(host=_HOST, port=self._listener.getsockname()[1])

    def _accept_client(self) -> None:
        try:
            client, _ = self._listener.accept()
        except OSError:
            return
        device = self.device
        if device.second_client != "accept":
            # The previous client may have disconnected, with input still to be processed.
            for previous in list(self._clients):
                while self._read_client(previous):
                    pass
        is_down = not self.is_plugged if device.is_serial else self.clock.wall.now < self._unresponsive_until
        if is_down or (self._clients and device.second_client == "refuse"):
            client.close()
            return
        if device.second_client == "replace":
            self.drop_connections()
        client.setblocking(False)
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection = self._clients[client] = self._serial_line if device.is_serial else Connection(self)
        connection.write = client.send
        self.selector.register(client, selectors.EVENT_READ, lambda: self._read_client(client))
        if device.greeting:
            connection.send_reply(device.greeting)

    def _read_client(self, client: socket.socket) -> bool:
        if client not in self._clients:
            return False
        try:
            data = client.recv(_CHUNK_BYTES)
        except BlockingIOError:
            return False
        except OSError:
            data = b""
        if data:
            self._deliver_bytes(self._clients[client], data)
        else:
            self._close_client(client)
        return bool(data)

    def _close_client(self, client: socket.socket) -> None:
        self._clients.pop(client).write = None
        self.selector.unregister(client)
        client.close()

    def _deliver_bytes(self, connection: Connection, data: bytes) -> None:
        if not self.is_plugged:
            return
        self.received += data
        del self.received[:-_HISTORY_BYTES]
        if self._pending_reboot_s is not None:
            duration_s, self._pending_reboot_s = self._pending_reboot_s, None
            self.reboot_device(duration_s)
        elif self.clock.wall.now >= self._unresponsive_until and len(connection.input) < _MAX_INPUT_BYTES:
            self.device.receive_bytes(connection, data)

    def _send_banner(self, delay_s: float) -> Process:
        if delay_s < math.inf:
            yield self.clock.wall.timeout(delay_s)
            self._serial_line.send_reply(self._generate_noise() + self.device.banner)

    def _generate_noise(self) -> bytes:
        return b"\xfe\x00" + self.rng.bytes(12) + b"\n\xf8"


class PtyPort(Port):
    """A pseudo-terminal, for clients that require a device name. It cannot drop its connection."""

    def close(self) -> None:
        self._serial_line.write = None
        self.selector.unregister(self._master)
        os.close(self._master)
        os.close(self._slave)

    def _start_listening(self) -> str:
        import tty

        self._master, self._slave = os.openpty()
        tty.setraw(self._slave)
        os.set_blocking(self._master, False)
        self._serial_line.write = lambda data: os.write(self._master, data)
        self.selector.register(self._master, selectors.EVENT_READ, self._read_terminal)
        return os.ttyname(self._slave)

    def _read_terminal(self) -> None:
        self._deliver_bytes(self._serial_line, os.read(self._master, _CHUNK_BYTES))
