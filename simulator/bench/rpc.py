"""Remote procedure calls to a child process, over its standard input and output.

No port is opened, so no other process can send these pickles, and the child ends when its parent does.
"""

import contextlib
import functools
import itertools
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from simulator.bench.state import BenchError

#: Takes a result, or the exception to raise in the parent.
type ReplyCallback = Callable[[Any], None]


class RpcClient:
    """A Python module that runs as a child process out of reach of Ctrl-C. Calls may overlap.

    Args:
        name: The child's name in error messages.
        module: The import path of a module that calls `serve_calls`.
    """

    def __init__(self, name: str, module: str) -> None:
        self._end_message = f"{name} has stopped."
        paths = [os.environ.get("PYTHONPATH"), str(Path(__file__).parents[2])]
        # Without padding, glibc returns each sweep's arrays to the system, and page faults take a third
        # of the bench's time.
        environment = {"MALLOC_TOP_PAD_": str(8 << 20), **os.environ}
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", module],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**environment, "PYTHONPATH": os.pathsep.join(filter(None, paths))},
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        assert self._process.stdin and self._process.stdout
        self._requests, self._replies = self._process.stdin, self._process.stdout
        self.pid = self._process.pid
        self.has_ended = False
        self._lock = threading.RLock()
        self._call_ids = itertools.count()
        self._pending: dict[int, Future[Any]] = {}
        threading.Thread(target=self._read_replies, name="bench replies", daemon=True).start()

    def call(self, name: str, *arguments: Any, **options: Any) -> Future[Any]:
        """Call the procedure `name`, from any thread. It fails with `BenchError` if the child ends."""
        future: Future[Any] = Future()
        with self._lock:
            if self.has_ended:
                raise BenchError(self._end_message)
            call_id = next(self._call_ids)
            request = pickle.dumps((call_id, name, arguments, options))
            self._pending[call_id] = future
            # If the child has ended, _read_replies fails the future.
            with contextlib.suppress(OSError):
                self._requests.write(request)
                self._requests.flush()
        return future

    def close(self) -> None:
        """Kill the child."""
        self._process.kill()
        self._process.wait()
        self._fail_pending_calls()

    def _read_replies(self) -> None:
        with self._replies, contextlib.suppress(EOFError, OSError, pickle.UnpicklingError):
            while True:
                call_id, result = pickle.load(self._replies)
                if future := self._pending.pop(call_id, None):
                    (future.set_exception if isinstance(result, Exception) else future.set_result)(result)
        self._fail_pending_calls()

    def _fail_pending_calls(self) -> None:
        with self._lock:
            self.has_ended = True
            with contextlib.suppress(OSError):
                self._requests.close()
            while self._pending:
                self._pending.popitem()[1].set_exception(BenchError(self._end_message))


def serve_calls(handler: Callable[[str, tuple[Any, ...], dict[str, Any], ReplyCallback], object]) -> None:
    """In the child, start a thread that receives calls, and that exits the process when the parent ends.

    Args:
        handler: Called with each call's name, positional arguments, keyword arguments and reply callback.
    """
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # Printed text must not corrupt the stream of pickles.
    os.dup2(2, 1)
    # On Windows, loading a library can hang while another thread waits on standard input.
    with open(os.devnull) as null_device:
        os.dup2(null_device.fileno(), 0)

    def send_reply(call_id: int, result: Any) -> None:
        with contextlib.suppress(OSError):
            replies.write(pickle.dumps((call_id, result)))
            replies.flush()

    def read_requests() -> None:
        try:
            while True:
                call_id, name, arguments, options = pickle.load(requests)
                handler(name, arguments, options, functools.partial(send_reply, call_id))
        finally:
            os._exit(0)

    threading.Thread(target=read_requests, daemon=True).start()
