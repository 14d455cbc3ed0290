"""Ends a failed or interrupted command with one message and a non-zero exit status."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from ui.cli.terminal import print_error, print_warning

# Windows has SIGBREAK (Ctrl-Break, a closed console) where POSIX has SIGHUP.
STOP_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]


class SignalInterrupt(KeyboardInterrupt):
    """A termination signal. It unwinds the stack as Ctrl-C does, so RF goes off and files are closed."""

    def __init__(self, signal_number: int) -> None:
        super().__init__()
        self.signal_number = signal_number


def _raise_interrupt(signal_number: int, _frame: FrameType | None) -> None:
    raise SignalInterrupt(signal_number)


def _resume_discarded_interrupt(unraisable: sys.UnraisableHookArgs) -> None:
    """Raise an interrupt again at the next call. Python discards one that arrives inside a finaliser."""
    interrupt = unraisable.exc_value
    if not isinstance(interrupt, KeyboardInterrupt):
        sys.__unraisablehook__(unraisable)
        return

    def raise_at_call(_frame: FrameType, event: str, _argument: object) -> None:
        if event in ("call", "c_call"):
            raise interrupt  # which also removes this profile function

    sys.setprofile(raise_at_call)


@contextmanager
def exit_on_signal() -> Iterator[None]:
    """Unwind the stack on Ctrl-C or a termination signal, then exit with status 128 + the signal number."""
    # A signal that is already ignored stays ignored, so that a run under `nohup` outlives its terminal.
    caught = [
        signal_number for signal_number in STOP_SIGNALS if signal.getsignal(signal_number) is signal.SIG_DFL
    ]
    for signal_number in caught:
        signal.signal(signal_number, _raise_interrupt)
    previous_hook, sys.unraisablehook = sys.unraisablehook, _resume_discarded_interrupt
    try:
        yield
    except KeyboardInterrupt as stop:
        print_warning(_append_notes("Stopped.", stop))
        sys.exit(128 + (stop.signal_number if isinstance(stop, SignalInterrupt) else signal.SIGINT))
    finally:
        sys.unraisablehook = previous_hook
        for signal_number in caught:
            signal.signal(signal_number, signal.SIG_DFL)


@contextmanager
def exit_on_error() -> Iterator[None]:
    """Exit with status 1 and one message on an input, instrument or OS error. Others keep their traceback."""
    try:
        yield
    except OSError as error:
        prefix = f"{error.filename}: " if error.filename else ""
        print_error(_append_notes(f"{prefix}{error.strerror or error}", error))
        sys.exit(1)
    except Exception as error:
        if not _is_expected(error):
            raise
        print_error(_append_notes(str(error), error))
        sys.exit(1)


def _is_expected(error: Exception) -> bool:
    from recon.errors import InputError

    if isinstance(error, InputError):
        return True
    from camera_ctrl import InstrumentError

    return isinstance(error, InstrumentError)


def _append_notes(text: str, error: BaseException) -> str:
    return "\n".join([text, *getattr(error, "__notes__", ())])
