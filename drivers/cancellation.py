"""Waits that have a deadline, can be cancelled, and report that the waiting thread is alive."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from drivers.errors import Interrupted

#: The maximum time for which a driver blocks without calling `raise_if_cancelled`.
CANCEL_POLL_INTERVAL_S = 0.05

_cancel_event: ContextVar[threading.Event | None] = ContextVar("cancel_event", default=None)
_wait_callback: ContextVar[Callable[[], object] | None] = ContextVar("wait_callback", default=None)


@contextmanager
def interruptible(cancel: threading.Event | None) -> Iterator[None]:
    """Make this thread's driver calls raise `Interrupted` once `cancel` is set.

    Args:
        cancel: The event to watch inside the block. None shields the block from an enclosing one, as
            switching RF off and stopping motion do.
    """
    with _cancel_event.set(cancel):
        yield


@contextmanager
def report_waits(callback: Callable[[], object]) -> Iterator[None]:
    """Call `callback` at each exchange of this thread, and every `CANCEL_POLL_INTERVAL_S` of its waits.

    Args:
        callback: A heartbeat that distinguishes a long wait from a deadlock. `interruptible(None)` does not
            suppress it.
    """
    with _wait_callback.set(callback):
        yield


def raise_if_cancelled() -> None:
    """Call the `report_waits` callback, then raise `Interrupted` if the `interruptible` event is set."""
    if callback := _wait_callback.get():
        callback()
    if (cancel := _cancel_event.get()) and cancel.is_set():
        raise Interrupted("Stopped.")


def sleep_interruptibly(duration_s: float) -> None:
    """Sleep for `duration_s` seconds, or raise `Interrupted` on cancellation."""
    deadline = time.monotonic() + duration_s
    while (remaining_s := deadline - time.monotonic()) > 0:
        raise_if_cancelled()
        time.sleep(min(remaining_s, CANCEL_POLL_INTERVAL_S))


def wait_until(condition: Callable[[], bool], timeout_s: float) -> bool:
    """Poll `condition` at intervals that grow from 0.1 ms to 20 ms.

    Returns:
        True as soon as `condition` holds; False if it is still false after `timeout_s` seconds.

    Raises:
        Interrupted: The wait was cancelled.
    """
    deadline = time.monotonic() + timeout_s
    interval_s = 1e-4
    while True:
        has_expired = time.monotonic() >= deadline
        if condition():
            return True
        if has_expired:
            return False
        sleep_interruptibly(interval_s)
        interval_s = min(2 * interval_s, 0.02)
