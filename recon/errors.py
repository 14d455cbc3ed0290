"""The errors that a user's input causes."""


class InputError(ValueError):
    """A setting, array or file is invalid. The message names it, the cause, and what to try."""


class ConvergenceError(InputError):
    """An iterative solver did not reach its tolerance, so there is no result."""


class MethodError(InputError):
    """A user's own method cannot be loaded, raised, or returned invalid maps. The message quotes its line."""


def format_missing_extra(feature: str, extra: str) -> str:
    """Return the message for a `feature` whose optional dependencies, the extra `extra`, are missing."""
    return f'For {feature}, install the "{extra}" extra: run pip install ".[{extra}]" in the mwcam directory'
