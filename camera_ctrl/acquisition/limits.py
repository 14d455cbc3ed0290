"""Range checks for the counts and durations that a caller passes."""

from recon.errors import InputError


def validate_count(name: str, value: int | None, maximum: int) -> None:
    """Raise `InputError` unless the parameter `name` is None or an integer from 1 to `maximum`."""
    if value is not None and (
        isinstance(value, bool) or not hasattr(value, "__index__") or not 1 <= value <= maximum
    ):
        raise InputError(f"{name} must be an integer from 1 to {maximum:,}, not {value!r}")


def validate_duration(name: str, value_s: float, maximum_s: float) -> None:
    """Raise `InputError` unless the parameter `name` is from 0 to `maximum_s` seconds."""
    if not 0 <= value_s <= maximum_s:
        raise InputError(f"{name} must be from 0 to {maximum_s:,} s, not {value_s}")
