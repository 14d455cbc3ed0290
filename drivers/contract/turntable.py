"""The contract of a turntable. It is homed if its angle is unknown, and rotates by 10 degrees each way."""

from contextlib import suppress

from drivers.contract.harness import NotApplicable, Subject, assert_true
from drivers.errors import AngleUnknown
from drivers.turntables.base import Turntable

_TOLERANCE_DEG = 0.2


def _find_angle(turntable: Turntable) -> float:
    with suppress(AngleUnknown):
        return turntable.angle_deg()
    try:
        turntable.home()
    except AngleUnknown as error:
        raise NotApplicable(f"requires a known angle. {error}") from error
    return turntable.angle_deg()


def _assert_angle(turntable: Turntable, expected_deg: float) -> None:
    actual_deg = turntable.angle_deg()
    assert_true(
        abs(actual_deg - expected_deg) <= _TOLERANCE_DEG,
        f"angle_deg is {actual_deg:.2f}, expected {expected_deg:.2f}",
    )


def check_absolute_moves(subject: Subject) -> None:
    with subject.connect() as turntable:
        start_deg = _find_angle(turntable)
        for step_deg in (10, 10, -10, 0):
            turntable.move_to(start_deg + step_deg)
            _assert_angle(turntable, start_deg + step_deg)


def check_angle_after_stop_and_reconnection(subject: Subject) -> None:
    """Verify that the angle is either correct or reported as unknown, also in a new driver."""
    with subject.connect() as turntable:
        start_deg = _find_angle(turntable)
        turntable.move_to(start_deg + 10)
        turntable.stop()
        _assert_angle(turntable, start_deg + 10)
        turntable.connect()
        with suppress(AngleUnknown):
            _assert_angle(turntable, start_deg + 10)
    with subject.connect() as turntable:
        with suppress(AngleUnknown):
            _assert_angle(turntable, start_deg + 10)
        turntable.move_to(start_deg)


CHECKS = (check_absolute_moves, check_angle_after_stop_and_reconnection)
