"""Durations and remaining time as text, for the window and the terminal."""


def format_duration(seconds: float) -> str:
    """Format a duration in s, min, h or days, according to its magnitude."""
    if seconds < 90:
        return f"{seconds:.0f} s"
    if seconds < 90 * 60:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h" if seconds < 48 * 3600 else f"{seconds / 86400:.0f} days"


class RemainingTimeEstimator:
    """Extrapolates the rate since the first report, which may follow start-up or resume earlier work."""

    def __init__(self) -> None:
        self._first_report: tuple[float, float] | None = None

    def format_remaining(self, done: float, total: float | None, time_s: float) -> str:
        """Record that `done` of `total` units were complete at `time_s`, and return text like "3 min left".

        The result is empty while the rate or `total` is unknown, and once the work is complete.
        """
        if self._first_report is None or done < self._first_report[0]:
            self._first_report = done, time_s
        first_done, first_time_s = self._first_report
        if not total or not first_done < done < total:
            return ""
        return f"{format_duration((time_s - first_time_s) * (total - done) / (done - first_done))} left"
