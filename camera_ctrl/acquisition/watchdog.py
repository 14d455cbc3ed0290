"""A small process that switches RF off if the program dies or stops making progress while RF is on.

The program writes lines to the watchdog's standard input: a JSON object with the emitter's address before RF
goes on, empty lines as heartbeats, and `null` once RF is confirmed off. The pipe closes however the program
ends. The watchdog connects to the emitter only to switch it off, because some accept a single client.
"""

import contextlib
import json
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from typing import Any

from drivers import InstrumentError, open_instrument

#: Without a heartbeat for this long, RF is switched off. That leaves 0.35 s of the 2 s limit for connecting.
HEARTBEAT_TIMEOUT_S = 1.65
#: An instrument may need some time to notice that its previous connection is dead.
SWITCH_OFF_TIMEOUT_S = 10.0
_HEARTBEAT_INTERVAL_S = 0.05
_POLL_INTERVAL_S = 0.02


class Watchdog:
    """The program's end of the pipe. `emitter` holds the arguments of `drivers.open_instrument`."""

    def __init__(self, emitter: dict[str, Any]) -> None:
        self._emitter = emitter
        self._is_armed = False
        self._next_heartbeat = 0.0
        self._process = _start_process()

    def arm(self) -> None:
        """Start the supervision, and return once the watchdog can act. Call this before RF goes on.

        Raises:
            InstrumentError: If the watchdog process does not run.
        """
        if self._process.poll() is not None:
            self._close_pipes()
            self._process = _start_process()
        assert self._process.stdout is not None
        self._is_armed = True
        try:
            # The watchdog closes its standard output when its imports are complete.
            self._process.stdout.read()
            self._write_line(json.dumps(self._emitter, default=str))
        except OSError as error:
            raise InstrumentError(f"The RF watchdog is not running, so RF stays off: {error}") from error

    def send_heartbeat(self) -> None:
        """Report that the program is making progress. Frequent calls are cheap."""
        if (now := time.monotonic()) >= self._next_heartbeat:
            self._next_heartbeat = now + _HEARTBEAT_INTERVAL_S
            with contextlib.suppress(OSError, ValueError):
                self._write_line("")

    def disarm(self) -> None:
        """End the supervision. Call this once RF is confirmed off."""
        self._is_armed = False
        with contextlib.suppress(OSError, ValueError):
            self._write_line("null")

    def close(self) -> None:
        """End the watchdog process. If it is still armed, it first tries to switch RF off."""
        self._close_pipes()
        if self._is_armed:
            threading.Thread(target=self._process.wait, daemon=True).start()
        else:
            self._process.kill()
            self._process.wait()

    def _close_pipes(self) -> None:
        for pipe in filter(None, (self._process.stdin, self._process.stdout)):
            with contextlib.suppress(OSError):
                pipe.close()

    def _write_line(self, line: str) -> None:
        assert self._process.stdin is not None
        self._process.stdin.write(f"{line}\n".encode())


def _start_process() -> subprocess.Popen[bytes]:
    # A session of its own protects it from Ctrl-C, Ctrl-Z, a closed terminal and a kill of the process group.
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        bufsize=0,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )


def _switch_rf_off(emitter: dict[str, Any], lines: queue.SimpleQueue[bytes]) -> bool:
    """Try until RF is off or the timeout expires. Return False if the program resumed first."""
    deadline = time.monotonic() + SWITCH_OFF_TIMEOUT_S
    while lines.empty():
        try:
            # Connecting switches RF off and confirms it. A suspended program still holds its serial port.
            open_instrument(**emitter, exclusive=False).close()
            return True
        except InstrumentError as error:
            if time.monotonic() > deadline:
                print(f"mwcam: RF MAY STILL BE ON. Switch it off by hand. {error}", file=sys.stderr)
                return True
            time.sleep(_POLL_INTERVAL_S)
    return False


def _read_lines(lines: queue.SimpleQueue[bytes]) -> None:
    with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as pipe:
        for line in pipe:
            if line.endswith(b"\n"):
                lines.put(line)


def supervise_program() -> None:
    """Run the watchdog until the parent process ends or closes the pipe."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    parent_id = os.getppid()
    lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    reader = threading.Thread(target=_read_lines, args=(lines,), daemon=True)
    reader.start()
    import pyvisa_py.tcpip  # noqa: F401 - imported now, so that it costs no time when RF must go off

    with open(os.devnull, "wb") as null_device:
        os.dup2(null_device.fileno(), sys.stdout.fileno())

    emitter, deadline = None, None
    while True:
        # A forked child of the program would hold the pipe open, so test the parent as well.
        has_ended = not reader.is_alive() or os.getppid() != parent_id
        try:
            if line := lines.get(timeout=_POLL_INTERVAL_S).strip():
                emitter = json.loads(line)
            deadline = time.monotonic() + HEARTBEAT_TIMEOUT_S
        except queue.Empty:
            if emitter and (has_ended or (deadline and time.monotonic() > deadline)):
                if not _switch_rf_off(emitter, lines):
                    continue
                deadline = None
            if has_ended:
                return


if __name__ == "__main__":
    supervise_program()
