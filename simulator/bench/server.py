"""The event loop of the bench's process: one thread serves every port and runs the clocks."""

import contextlib
import queue
import selectors
import socket
import sys
import time
from collections.abc import Callable, Generator
from typing import Any, NoReturn

from simulator.bench.clock import Process
from simulator.bench.control_service import BenchControlService
from simulator.bench.equipment import Equipment
from simulator.bench.field_cache import FieldCache
from simulator.bench.model import Bench
from simulator.bench.planar.model import PlanarBench
from simulator.bench.rpc import ReplyCallback, serve_calls
from simulator.bench.state import BenchError

#: select returns about this late, so the last interval before an event is polled.
_SELECT_LATENCY_S = 0.016 if sys.platform == "win32" else 2e-4
_POLL_INTERVAL_S = 5e-4
_MAX_IDLE_S = 60.0


class BenchServer:
    """The server of one bench at a time, which `build_bench` replaces."""

    def __init__(self) -> None:
        # epoll and poll round timeouts up to a millisecond, which is 5 % of a frame at stride 2.
        self._selector = selectors.SelectSelector()
        self._field_cache = FieldCache()
        self._service: BenchControlService | None = None
        self._callbacks: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()
        self._pending_replies: set[ReplyCallback] = set()
        self._wakeup_reader, self._wakeup_writer = socket.socketpair()
        self._wakeup_writer.setblocking(False)
        self._selector.register(self._wakeup_reader, selectors.EVENT_READ, self._run_callbacks)

    def serve_forever(self) -> NoReturn:
        """Serve the ports and the parent's calls until the parent ends."""
        serve_calls(lambda *call: self._schedule_callback(lambda: self._handle_call(*call)))
        while True:
            idle_s = self._service.bench.clock.get_idle_time_s() if self._service else _MAX_IDLE_S
            if 2 * _POLL_INTERVAL_S < idle_s < _SELECT_LATENCY_S:
                time.sleep(_POLL_INTERVAL_S)
            ready = self._selector.select(min(max(idle_s - _SELECT_LATENCY_S, 0.0), _MAX_IDLE_S))
            if self._service:
                self._service.bench.clock.advance_time()
            # Instruments work in parallel, so no time passes between their inputs.
            # Commands already sent to them are processed before a call that queries their effect.
            for key, _ in sorted(ready, key=lambda entry: entry[0].fileobj is self._wakeup_reader):
                key.data()
                if self._service:
                    self._service.bench.clock.process_due_events()

    def build_bench(self, equipment: Equipment) -> dict[str, str]:
        """Replace the bench, and return the address of each kind of instrument."""
        bench_class: type[Bench] = PlanarBench
        if equipment.ring is not None:
            # Imported here because it loads SciPy.
            from simulator.bench.ring.model import RingBench

            bench_class = RingBench
        bench = bench_class(equipment, self._field_cache, self._schedule_callback)
        service = BenchControlService(bench, self._selector)
        if self._service:
            self._service.close()
        while self._pending_replies:
            self._pending_replies.pop()(BenchError("The virtual bench was rebuilt."))
        self._service = service
        return {kind: port.address for kind, port in service.ports.items()}

    def _schedule_callback(self, callback: Callable[[], object]) -> None:
        self._callbacks.put(callback)
        with contextlib.suppress(BlockingIOError):
            self._wakeup_writer.send(b"!")

    def _run_callbacks(self) -> None:
        self._wakeup_reader.recv(4096)
        while not self._callbacks.empty():
            self._callbacks.get()()

    def _handle_call(
        self, name: str, arguments: tuple[Any, ...], options: dict[str, Any], send_reply: ReplyCallback
    ) -> None:
        try:
            result = getattr(self if name == "build_bench" else self._service, name)(*arguments, **options)
        except Exception as error:
            result = error
        if isinstance(result, Generator) and self._service:
            self._pending_replies.add(send_reply)
            self._service.bench.clock.model.process(self._reply_when_done(result, send_reply))
        else:
            send_reply(result)

    def _reply_when_done(self, process: Process, send_reply: ReplyCallback) -> Process:
        try:
            result = yield from process
        except Exception as error:
            result = error
        self._pending_replies.discard(send_reply)
        send_reply(result)


if __name__ == "__main__":
    BenchServer().serve_forever()
