"""The driver under test, and the assertions of a contract check."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any


class ContractViolation(AssertionError):
    """The driver violates its contract."""


class NotApplicable(Exception):
    """The check requires a capability or a partner that the subject lacks."""


@dataclass(frozen=True)
class Subject:
    """The driver under test.

    Attributes:
        connect: Returns a newly connected driver at each call.
        partner: Likewise for the instrument at the other end of the trigger cable: an analyser for a
            scanning retina, and a scanning retina for an analyser.
        frequency_hz: The frequency at which RF is switched on briefly.
        power_dbm: The power at which RF is switched on briefly.
    """

    connect: Callable[[], Any]
    partner: Callable[[], Any] | None = None
    frequency_hz: float = 2.45e9
    power_dbm: float = -20.0

    def connect_partner(self) -> Any:
        """Return the connected partner, or raise `NotApplicable` if there is none."""
        if self.partner is None:
            raise NotApplicable("requires the instrument at the other end of the trigger cable")
        return self.partner()


type ContractCheck = Callable[[Subject], None]


def assert_true(condition: object, message: str) -> None:
    """Raise `ContractViolation(message)` unless `condition` is true."""
    if not condition:
        raise ContractViolation(message)


@contextmanager
def assert_raises(error_type: type[Exception], message: str) -> Iterator[None]:
    """Raise `ContractViolation(message)` unless the block raises `error_type`."""
    try:
        yield
    except error_type:
        return
    raise ContractViolation(message)
