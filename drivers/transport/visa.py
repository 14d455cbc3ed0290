"""A link through PyVISA."""

import contextlib
import select
import socket
from typing import Any

from drivers.cancellation import CANCEL_POLL_INTERVAL_S
from drivers.transport.link import Link

_CHUNK_BYTES = 1 << 17


class VisaLink(Link):
    """Any VISA resource. Raw sockets always go through PyVISA-py; the rest use a vendor's VISA if installed.

    PyVISA-py spins on a socket whose peer has closed, cannot be interrupted, and cannot set no-delay.
    So the link waits on the session's socket itself, and reads only bytes that have arrived.
    """

    _resource: Any = None
    _session: Any = None
    _socket: socket.socket | None = None

    def _resynchronise(self) -> None:
        # A late reply is discarded with the old connection.
        self.close()
        super()._resynchronise()

    def _open_connection(self) -> None:
        import pyvisa

        is_socket = self.address.upper().endswith("::SOCKET")
        try:
            manager = pyvisa.ResourceManager("@py" if is_socket else "")
            self._resource = manager.open_resource(self.address, open_timeout=round(1000 * self.timeout_s))
            self._resource.timeout = 1000 * self.timeout_s
            session = getattr(self._resource.visalib, "sessions", {}).get(self._resource.session)
            interface = getattr(session, "interface", None)
            if session is not None and is_socket and isinstance(interface, socket.socket):
                self._session, self._socket = session, interface
                # Windows reports a refused connection only here, and a write would block indefinitely.
                if not select.select([], [interface], [interface], 0)[1]:
                    raise ConnectionError("it refused the connection")
                interface.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                session.max_recv_size = _CHUNK_BYTES
            elif is_socket:
                self._resource.read_termination = "\n"
            else:
                # A device clear drops any reply still queued, on the buses that have one.
                with contextlib.suppress(pyvisa.VisaIOError):
                    self._resource.clear()
        except Exception as error:  # PyVISA-py raises a bare Exception when a connection times out
            self._close_connection()
            raise self._build_connection_error(error) from error

    def _close_connection(self) -> None:
        resource, self._resource, self._socket = self._resource, None, None
        if resource is not None:
            with contextlib.suppress(Exception):
                resource.close()

    def _send_bytes(self, data: bytes) -> None:
        try:
            if self._socket is None:
                self._resource.write_raw(data)
            elif self._session.write(data)[0] != len(data):
                raise ConnectionError("it accepts no more data")
        except Exception as error:
            raise self._build_connection_error(error) from error

    def _receive_bytes(self, timeout_s: float) -> bytes:
        try:
            if self._socket is None:
                return self._read_message(timeout_s)
            if not select.select([self._socket], [], [], min(timeout_s, CANCEL_POLL_INTERVAL_S))[0]:
                return b""
            pending_count = len(self._socket.recv(_CHUNK_BYTES, socket.MSG_PEEK))
            if not pending_count:
                raise ConnectionError("it closed the connection")
            return bytes(self._session.read(pending_count)[0])
        except Exception as error:
            raise self._build_connection_error(error) from error

    def _read_message(self, timeout_s: float) -> bytes:
        from pyvisa import VisaIOError, constants

        self._resource.timeout = max(1000 * timeout_s, 1)
        try:
            return bytes(self._resource.read_raw())
        except VisaIOError as error:
            if error.error_code != constants.StatusCode.error_timeout:
                raise
            return b""
        finally:
            self._resource.timeout = 1000 * self.timeout_s
