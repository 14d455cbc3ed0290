"""The desktop window."""

from ui.window.application import run_window

__all__ = ["run_window"]
