"""A queue of commands for the one thread that owns the instruments."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, Literal

Activity = Literal[
    "disconnected", "connecting", "idle", "live", "calibrating", "warming up", "recording", "paused"
]
type Task = Callable[[threading.Event], Any]


@dataclass
class Command:
    """A `task`, which is called with `cancel`. Any `activity` is published while it runs."""

    task: Task
    activity: Activity | None = None
    is_stoppable: bool = False
    cancel: threading.Event = field(default_factory=threading.Event)
    future: Future[Any] = field(default_factory=Future)


class CommandQueue:
    """Passes each command to `run`, then to `on_done`. While `is_live`, `live_task` runs between commands."""

    def __init__(
        self, run: Callable[[Command], None], on_done: Callable[[Command], None], live_task: Task
    ) -> None:
        self.is_live = False
        self._run, self._on_done, self._live_task = run, on_done, live_task
        self._condition = threading.Condition()
        self._pending: deque[Command] = deque()
        self._current: Command | None = None
        self._is_closed = self._is_live_suspended = False
        self._thread = threading.Thread(target=self._run_commands, name="mwcam instruments", daemon=True)
        self._thread.start()

    @property
    def has_work(self) -> bool:
        return bool(self._pending) or self.is_live

    def submit(self, command: Command) -> Future[Any]:
        """Queue `command`, ahead of the live task, and return its future."""
        with self._condition:
            if self._is_closed:
                command.future.cancel()
                return command.future
            self._pending.append(command)
            self._cancel_live_task()
            self._condition.notify()
        return command.future

    def start_live_task(self) -> None:
        """Run the live task whenever no command is pending."""
        with self._condition:
            self.is_live = True
            self._condition.notify()

    def set_live_suspended(self, is_suspended: bool) -> None:
        """Suspend or resume the live task, without changing `is_live`."""
        with self._condition:
            self._is_live_suspended = is_suspended
            if is_suspended:
                self._cancel_live_task()
            self._condition.notify()

    def stop(self) -> None:
        """End the live task, and cancel every stoppable command that is running or pending."""
        with self._condition:
            self.is_live = False
            for command in (self._current, *self._pending):
                if command and command.is_stoppable:
                    command.cancel.set()

    def close(self) -> None:
        """Wait for the commands already submitted, and end the thread."""
        with self._condition:
            self._is_closed = True
            self._condition.notify()
        self._thread.join()

    def _cancel_live_task(self) -> None:
        if self._current and self._current.activity == "live":
            self._current.cancel.set()

    def _run_commands(self) -> None:
        while True:
            with self._condition:
                self._condition.wait_for(
                    lambda: self._pending or self._is_closed or (self.is_live and not self._is_live_suspended)
                )
                if self._is_closed and not self._pending:
                    return
                command = self._pending.popleft() if self._pending else Command(self._live_task, "live", True)
                self._current = command
            self._run(command)
            with self._condition:
                self._current = None
            self._on_done(command)
