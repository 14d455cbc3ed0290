"""A connection that keeps commands and replies synchronised."""

import re
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from drivers.cancellation import raise_if_cancelled
from drivers.errors import BadReply, ConnectionLost, InstrumentError, ReplyTimeout
from drivers.transport import traffic

#: Five times the longest sweep of any analyser, in ASCII.
MAX_REPLY_BYTES = 40_000_000

_BLOCK_OR_END = re.compile(rb"^#|;#|\n")


class Link(ABC):
    """A connection that opens on first use and never lets a late reply answer a later query.

    An exchange that fails or is interrupted leaves the link desynchronised. The next one first recovers:
    a network link by a new connection, a serial link by `handshake`. Exchanges are thread-safe; hold
    `lock` to keep several together. A `timeout_s` of None means the link's `timeout_s`.

    Every method can raise `ConnectionLost` and `Interrupted`, and every read `ReplyTimeout`.
    """

    def __init__(self, kind: str, address: str, timeout_s: float) -> None:
        self.kind = kind
        self.address = address
        self.timeout_s = timeout_s
        self.name = f"The {kind} at {address}"
        self.terminator = "\n"
        #: Called on a new link and on a desynchronised one. It must leave no reply outstanding.
        self.handshake: Callable[[], object] = self._run_default_handshake
        self.lock = threading.RLock()
        self._buffer = bytearray()
        self._is_open = False
        self._is_synchronised = False
        self._is_in_exchange = False
        self._was_overdue = False

    def write(self, command: str) -> None:
        """Send `command` and `terminator` in ASCII."""
        self.send((command + self.terminator).encode("ascii", "replace"))

    def send(self, data: bytes) -> None:
        """Send raw bytes."""
        with self.exchange():
            traffic.log_bytes(self.kind, ">", data)
            self._send_bytes(data)

    def read_line(self, timeout_s: float | None = None) -> str:
        """Read one complete line within `timeout_s` seconds in total, and return it stripped."""
        with self.exchange():
            deadline = self._start_deadline(timeout_s)
            search_start = 0
            while (end := self._buffer.find(b"\n", search_start)) < 0:
                search_start = len(self._buffer)
                self._extend_buffer(deadline)
            return self._consume_bytes(end + 1).decode("ascii", "replace").strip()

    def read_bytes(self, count: int, timeout_s: float | None = None) -> bytes:
        """Read exactly `count` bytes within `timeout_s` seconds in total."""
        with self.exchange():
            self._buffer_bytes(count, self._start_deadline(timeout_s))
            return self._consume_bytes(count)

    def query(self, command: str, timeout_s: float | None = None) -> str:
        """Send `command`, and return the line that is read within `timeout_s` seconds."""
        with self.exchange():
            self.write(command)
            return self.read_line(timeout_s)

    def query_block(self, command: str, timeout_s: float | None = None) -> tuple[str, bytes | None]:
        """Send `command`, and read a reply that may end in an IEEE 488.2 definite-length block.

        Returns:
            The text before the block, and the block's payload, or None if there is no block.

        Raises:
            BadReply: The block is malformed.
        """
        with self.exchange():
            self.write(command)
            deadline = self._start_deadline(timeout_s)
            search_start = 0
            while not (match := _BLOCK_OR_END.search(self._buffer, search_start)):
                search_start = max(len(self._buffer) - 1, 0)
                self._extend_buffer(deadline)
            text_end, is_block = match.end() - 1, match[0] != b"\n"
            if not is_block:
                return self.read_line(), None
            text = (
                self._consume_bytes(text_end).decode("ascii", "replace").removesuffix(";") if text_end else ""
            )
            self._buffer_bytes(2, deadline)
            start = 2 + (self._buffer[1] - ord("0")) % 10
            self._buffer_bytes(start, deadline)
            if start == 2 or not self._buffer[1:start].isdigit():
                raise BadReply(f"{self.name} sent a data block that starts {bytes(self._buffer[:12])!r}.")
            end = start + int(self._buffer[2:start])
            self._buffer_bytes(end + 1, deadline)
            payload = self._consume_bytes(end)[start:]
            if self.read_line():
                raise BadReply(f"{self.name} sent a data block that is longer than its header states.")
            return text, payload

    @contextmanager
    def exchange(self) -> Iterator[None]:
        """Hold the link, open and synchronised. If the block raises, the link is desynchronised."""
        with self.lock:
            if self._is_in_exchange:
                yield
                return
            raise_if_cancelled()
            self._is_in_exchange = True
            try:
                if not self._is_synchronised:
                    self._resynchronise()
                self._is_synchronised = False
                yield
                self._is_synchronised = True
            except InstrumentError as error:
                traffic.log_bytes(self.kind, "!", str(error).encode())
                if isinstance(error, ConnectionLost):
                    self.close()
                raise
            finally:
                self._is_in_exchange = False

    def mark_link_desynchronised(self) -> None:
        """Declare that an outstanding reply will not be read, so that the next exchange recovers first."""
        with self.lock:
            self._is_synchronised = False

    def close(self) -> None:
        """Close the connection. The next exchange reopens it."""
        with self.lock:
            self._is_synchronised = False
            if self._is_open:
                self._is_open = False
                self._close_connection()

    def _resynchronise(self) -> None:
        self._buffer.clear()
        if not self._is_open:
            self._open_connection()
            self._is_open = True
        self.handshake()

    def _run_default_handshake(self) -> None:  # noqa: B027 - a new connection needs none
        pass

    def _start_deadline(self, timeout_s: float | None) -> float:
        self._was_overdue = False
        return time.monotonic() + (self.timeout_s if timeout_s is None else timeout_s)

    def _buffer_bytes(self, count: int, deadline: float) -> None:
        while len(self._buffer) < count:
            self._extend_buffer(deadline)

    def _extend_buffer(self, deadline: float) -> None:
        raise_if_cancelled()
        remaining_s = deadline - time.monotonic()
        data = self._receive_bytes(max(remaining_s, 0.0))
        self._buffer += data
        if len(self._buffer) > MAX_REPLY_BYTES:
            raise BadReply(f"{self.name} sent over {MAX_REPLY_BYTES} bytes in one reply.")
        # What had arrived by the deadline counts, even if this process was not scheduled to read it.
        if remaining_s <= 0 and (not data or self._was_overdue):
            problem = "sent an incomplete reply" if self._buffer else "did not answer in time"
            raise ReplyTimeout(f"{self.name} {problem}. Check its cable, its power and the address.")
        self._was_overdue = remaining_s <= 0

    def _consume_bytes(self, count: int) -> bytes:
        data = bytes(self._buffer[:count])
        del self._buffer[:count]
        traffic.log_bytes(self.kind, "<", data)
        return data

    def _build_connection_error(self, cause: object) -> ConnectionLost:
        return ConnectionLost(
            f"{self.name} cannot be reached ({cause}). "
            "Check its cable, its power and the address, and that no other program holds it."
        )

    @abstractmethod
    def _open_connection(self) -> None: ...

    @abstractmethod
    def _close_connection(self) -> None: ...

    @abstractmethod
    def _send_bytes(self, data: bytes) -> None: ...

    @abstractmethod
    def _receive_bytes(self, timeout_s: float) -> bytes:
        """Return the first bytes to arrive, within `CANCEL_POLL_INTERVAL_S` if the library allows."""
