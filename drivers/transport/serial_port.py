"""A link through pyserial."""

import contextlib
import socket
import time
from collections.abc import Callable
from typing import Any

from drivers.cancellation import CANCEL_POLL_INTERVAL_S
from drivers.errors import ReplyTimeout
from drivers.transport.link import Link

#: Opening a port restarts many boards, which then take up to 3 s to accept input.
MAX_BOOT_TIME_S = 3.0

_CHUNK_BYTES = 4096


class SerialLink(Link):
    """A serial device (`COM3`, `/dev/ttyUSB0`) or a pyserial URL (`socket://host:port`)."""

    def __init__(self, kind: str, address: str, timeout_s: float, baud_rate: int, exclusive: bool) -> None:
        super().__init__(kind, address, timeout_s)
        self.baud_rate = baud_rate
        self.exclusive = exclusive
        self._port: Any = None

    def _run_default_handshake(self) -> None:
        """Discard input until the line is idle."""
        deadline = time.monotonic() + self.timeout_s
        while self._receive_bytes(CANCEL_POLL_INTERVAL_S) and time.monotonic() < deadline:
            pass

    def _open_connection(self) -> None:
        import serial

        try:
            self._port = serial.serial_for_url(
                self.address,
                self.baud_rate,
                timeout=CANCEL_POLL_INTERVAL_S,
                write_timeout=self.timeout_s,
                exclusive=self.exclusive or None,
            )
        except (OSError, ValueError) as error:
            raise self._build_connection_error(error) from error
        if connection := getattr(self._port, "_socket", None):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def _close_connection(self) -> None:
        with contextlib.suppress(OSError):
            if self.address.startswith("socket://") and getattr(self._port, "_socket", None):
                # pyserial's own close sleeps for 0.3 s.
                self._port.is_open = False
                self._port._socket.close()
            self._port.close()

    def _send_bytes(self, data: bytes) -> None:
        try:
            self._port.write(data)
        except OSError as error:
            raise self._build_connection_error(error) from error

    def _receive_bytes(self, timeout_s: float) -> bytes:
        try:
            first_byte = self._port.read(1)
            pending_count = self._port.in_waiting if first_byte else 0
            # On a socket:// port, in_waiting is 0 or 1 and not a count.
            if pending_count and (connection := getattr(self._port, "_socket", None)):
                pending_count = len(connection.recv(_CHUNK_BYTES, socket.MSG_PEEK))
            return bytes(first_byte + self._port.read(pending_count))
        except OSError as error:
            raise self._build_connection_error(error) from error


def hail(link: Link, question: Callable[[], str], is_answer: Callable[[str], bool]) -> str:
    """Repeat a query until its reply arrives, discarding boot noise and stale lines. Use it in a handshake.

    Args:
        link: The link to synchronise.
        question: Returns the text to send at each attempt.
        is_answer: Returns whether a line is the expected reply.

    Returns:
        The first_byte line for which `is_answer` is true.

    Raises:
        ReplyTimeout: No such line arrived within `MAX_BOOT_TIME_S` plus the link's timeout.
    """
    deadline = time.monotonic() + MAX_BOOT_TIME_S + link.timeout_s
    retry_interval_s = 0.25
    while time.monotonic() < deadline:
        link.write(question())
        retry_time = min(time.monotonic() + retry_interval_s, deadline)
        retry_interval_s *= 1.3
        with contextlib.suppress(ReplyTimeout):
            while (remaining_s := retry_time - time.monotonic()) > 0:
                if is_answer(line := link.read_line(remaining_s)):
                    return line
    raise ReplyTimeout(f"{link.name} did not answer. Check its cable, its power, the port and the model.")
