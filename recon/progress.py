"""The progress callback of long-running jobs."""

from collections.abc import Callable

Progress = Callable[[int, int], None]
"""Called with the number of completed steps and the total number of steps."""
