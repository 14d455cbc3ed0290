"""Terminal output. Results go to standard output; progress, warnings and errors to standard error."""

import io
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from time import monotonic
from typing import TYPE_CHECKING

from ui.durations import RemainingTimeEstimator

if TYPE_CHECKING:
    from rich.console import Console

    from camera_ctrl.jobs.result import JobResult
    from recon.progress import Progress

LOG_LINE_COUNT = 10  # of progress in a log file, where a bar cannot be redrawn
LOG_MIN_INTERVAL_S = 5.0


def configure_streams() -> None:
    """Make standard output escape a character that its encoding lacks, as standard error does."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def _create_console(*, stderr: bool = False) -> Console:
    from rich.console import Console

    # File names and notes are the user's text, never markup.
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def print_result(text: str) -> None:
    """Print `text` to standard output."""
    print(text, flush=True)


def print_warning(text: str) -> None:
    """Print `text` to standard error, in yellow on a terminal."""
    _create_console(stderr=True).print(text, style="yellow", soft_wrap=True)


def print_error(text: str) -> None:
    """Print `text` to standard error, as the cause of a failure."""
    _create_console(stderr=True).print(f"Error: {text}", style="red", soft_wrap=True)


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], *, title: str | None = None) -> None:
    """Print `rows` of formatted cells to standard output. The first column labels each row."""
    from rich import box
    from rich.table import Table

    table = Table(title=title, title_justify="left", box=box.SIMPLE_HEAD)
    for index, name in enumerate(header):
        table.add_column(name, justify="right" if index else "left", overflow="fold")
    for row in rows:
        table.add_row(*row)
    _create_console().print(table)


@contextmanager
def show_progress(label: str) -> Iterator[Progress]:
    """Yield a progress callback that draws a bar on a terminal, or else logs a few lines."""
    if not sys.stderr.isatty():
        yield _create_progress_logger(label)
        return

    from rich import progress as bars

    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeRemainingColumn(elapsed_when_finished=True),
    )
    with bars.Progress(*columns, console=_create_console(stderr=True), transient=True) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total or None)


def _create_progress_logger(label: str) -> Progress:
    last_time, last_step = monotonic(), 0
    estimator = RemainingTimeEstimator()

    def log_progress(done: int, total: int) -> None:
        nonlocal last_time, last_step
        now, step = monotonic(), LOG_LINE_COUNT * done // total if total else done
        remaining = estimator.format_remaining(done, total, now)
        if step != last_step and now - last_time >= LOG_MIN_INTERVAL_S:
            last_time, last_step = now, step
            parts = f"{label}: {done}/{total or '?'}", remaining
            print(", ".join(filter(None, parts)), file=sys.stderr, flush=True)

    return log_progress


def print_job_result(result: JobResult) -> None:
    """Print the summary of `result` to standard output, and its warnings to standard error."""
    print_result(result.summary)
    for warning in result.warnings:
        print_warning(warning)
