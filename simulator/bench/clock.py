"""The bench's two clocks."""

import math
import time
from collections.abc import Generator
from typing import Any

import simpy

Process = Generator[simpy.Event, Any, Any]


class Clock:
    """Two simpy environments.

    `model` times the instruments' work, and jumps from event to event when it is not paced. `wall` always
    runs in real time. It times faults, which must outlast a driver's real timeouts.
    """

    def __init__(self, paced: bool) -> None:
        self.model = simpy.Environment()
        self.wall = simpy.Environment()
        self.paced = paced
        self._start_time = time.perf_counter()
        self._model_lead_s = 0.0

    def set_paced(self, paced: bool) -> None:
        """Make `model` run in real time from now on, or as fast as possible."""
        self.paced = paced
        self._model_lead_s = self.model.now - self._get_elapsed_s()

    def advance_time(self) -> None:
        """Advance both clocks to the present, processing all events on the way."""
        now = self._get_elapsed_s()
        _run_until(self.wall, now)
        _run_until(self.model, now + self._model_lead_s if self.paced else math.inf)

    def process_due_events(self) -> None:
        """Process the events that are due, without advancing real time."""
        _run_until(self.wall, self.wall.now)
        _run_until(self.model, self.model.now if self.paced else math.inf)

    def get_idle_time_s(self) -> float:
        """Return the real time in seconds until the next event."""
        due_time = min(self.wall.peek(), self.model.peek() - self._model_lead_s)
        return max(due_time - self._get_elapsed_s(), 0.0)

    def _get_elapsed_s(self) -> float:
        return time.perf_counter() - self._start_time


def _run_until(env: simpy.Environment, end_time: float) -> None:
    if env.now < end_time < math.inf:
        end = env.timeout(end_time - env.now)
        while not end.processed:
            env.step()
    while env.peek() <= env.now or (end_time == math.inf and env.peek() < math.inf):
        env.step()
