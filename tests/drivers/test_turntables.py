import threading

import pytest

from drivers import AngleUnknown, Interrupted, interruptible, open_turntable
from drivers.cancellation import wait_until
from drivers.errors import CommandRefused, Stalled, UnknownModel
from tests.drivers.conftest import LONG_TIMEOUT_S


def restart_controller(lab):
    lab.bench.inject("reboot", "turntable", duration_s=0)


def assert_angle(lab, turntable, expected_deg):
    assert turntable.angle_deg() == pytest.approx(expected_deg, abs=0.01)
    assert lab.bench.truth().turntable_deg == pytest.approx(expected_deg, abs=0.01)


def test_successive_moves_accumulate_no_error(lab):
    turntable = lab.open_driver("turntable")
    lab.bench.inject("strange-state", "turntable")
    for view in range(1, 8):
        turntable.move_to(view * 360 / 7)
        assert_angle(lab, turntable, view * 360 / 7)


def test_negative_scale_corrects_reversed_turntable(lab):
    lab.build_bench(turntable_reversed=True).open_driver("turntable", units_per_degree=-1).move_to(30)
    assert lab.bench.truth().angle_deg == 30


def test_reports_in_inches_are_converted(lab):
    turntable = lab.open_driver("turntable")
    turntable.link.query("$13=1")
    turntable.connect()
    turntable.move_to(40)
    assert_angle(lab, turntable, 40)


def test_stall_reports_angle_and_next_move_arrives(lab):
    turntable = lab.open_driver("turntable")
    turntable.link.timeout_s = 0.5
    lab.bench.inject("stall")
    with pytest.raises(Stalled, match=r"stopped at 36\.00 degrees on its way to 90"):
        turntable.move_to(90)
    turntable.link.timeout_s = LONG_TIMEOUT_S
    turntable.move_to(90)
    assert_angle(lab, turntable, 90)


def test_cancelled_move_keeps_angle_through_restart(lab):
    turntable, cancel = lab.build_bench(paced=True).open_driver("turntable"), threading.Event()
    threading.Timer(0.15, cancel.set).start()
    with interruptible(cancel), pytest.raises(Interrupted):
        turntable.move_to(100_000)
    turntable.close()
    restart_controller(lab)
    assert_angle(lab, lab.open_driver("turntable"), lab.bench.truth().turntable_deg)


def test_angle_survives_restart_at_rest(lab):
    turntable = lab.open_driver("turntable")
    turntable.move_to(45)
    restart_controller(lab)
    assert_angle(lab, turntable, 45)
    turntable.move_to(90)
    lab.bench.inject("boot-noise", "turntable", duration_s=0.1)
    turntable.connect()
    assert_angle(lab, turntable, 90)


@pytest.mark.parametrize("restarts", [False, True])
def test_angle_survives_into_next_program(lab, restarts):
    previous_deg = 0
    for angle_deg in (90, -30, 0):
        with lab.open_driver("turntable") as turntable:
            assert_angle(lab, turntable, previous_deg)
            turntable.move_to(previous_deg := angle_deg)
        if restarts:
            restart_controller(lab)
    assert lab.bench.received("turntable").count(b"G10") <= 9


@pytest.mark.parametrize("restarts", [False, True])
def test_angle_after_killed_program_is_correct_or_unknown(lab, restarts):
    killed = lab.open_driver("turntable")
    killed.move_to(90)
    killed.link.close()
    killed.identity = ""
    if restarts:
        restart_controller(lab)
    turntable = lab.open_driver("turntable")
    if restarts:
        for action in (turntable.angle_deg, turntable.home, lambda: turntable.move_to(0)):
            with pytest.raises(AngleUnknown):
                action()
        turntable.set_angle(90)
    assert_angle(lab, turntable, 90)
    turntable.move_to(0)
    assert_angle(lab, turntable, 0)


def test_restart_during_move_makes_angle_unknown(lab):
    turntable = lab.build_bench(paced=True).open_driver("turntable")
    turntable.link.timeout_s = 0.5

    def restart_during_move():
        wait_until(lambda: b"$J=" in lab.bench.received("turntable"), LONG_TIMEOUT_S)
        restart_controller(lab)

    threading.Thread(target=restart_during_move).start()
    for _ in range(2):
        with pytest.raises(AngleUnknown, match="restarted during a move"):
            turntable.move_to(100_000)


def test_controller_with_homing_connects_in_alarm_state_and_homes(lab):
    turntable = lab.build_bench(homing=True).open_driver("turntable")
    for angle_deg in (90, 45):
        with pytest.raises(AngleUnknown):
            turntable.angle_deg()
        turntable.move_to(angle_deg)
        assert_angle(lab, turntable, angle_deg)
        restart_controller(lab)
    turntable.home()
    assert_angle(lab, turntable, 0)


def test_cancelled_homing_stops_turntable(lab):
    turntable, cancel = lab.build_bench(homing=True).open_driver("turntable"), threading.Event()
    turntable.move_to(100_000)
    lab.bench.set_paced(True)
    threading.Timer(0.15, cancel.set).start()
    with interruptible(cancel), pytest.raises(Interrupted):
        turntable.home()
    with pytest.raises(AngleUnknown):
        turntable.angle_deg()


def test_soft_limit_is_explained(lab):
    turntable = lab.build_bench(homing=True).open_driver("turntable")
    turntable.link.query("$20=1")
    turntable.move_to(-90)
    with pytest.raises(CommandRefused, match="soft limits"):
        turntable.move_to(90)
    assert_angle(lab, turntable, -90)


def test_hard_limit_is_reported_and_next_move_homes(lab):
    turntable = lab.build_bench(homing=True).open_driver("turntable")
    lab.bench.inject("hard-limit")
    with pytest.raises(Stalled, match="hard limit"):
        turntable.move_to(90)
    with pytest.raises(AngleUnknown):
        turntable.angle_deg()
    turntable.move_to(90)
    assert_angle(lab, turntable, 90)


def test_connect_resets_controller_locked_by_earlier_hard_limit(lab):
    turntable = lab.open_driver("turntable")
    lab.bench.inject("hard-limit")
    turntable.link.query("$J=G91 X90 F600")
    turntable.connect()
    with pytest.raises(AngleUnknown, match="alarm"):
        turntable.angle_deg()


def test_invalid_numbers_are_rejected_before_moving(lab):
    for name, value in {
        "axis": "A",
        "units_per_degree": 0,
        "speed_deg_per_s": -1,
        "tolerance_deg": "1",
    }.items():
        with pytest.raises(UnknownModel, match=name):
            lab.open_driver("turntable", **{name: value})
    with pytest.raises(CommandRefused, match="angle_deg"):
        lab.open_driver("turntable").move_to(float("nan"))
    assert b"$J" not in lab.bench.received("turntable")


def test_manual_turntable_angle_is_unknown_until_confirmed(monkeypatch):
    replies = [EOFError(), ""]

    def read_input(_prompt):
        if isinstance(reply := replies.pop(), Exception):
            raise reply
        return reply

    monkeypatch.setattr("builtins.input", read_input)
    turntable = open_turntable(model="manual")
    with pytest.raises(AngleUnknown):
        turntable.angle_deg()
    turntable.move_to(0)
    assert turntable.angle_deg() == 0
    with pytest.raises(Interrupted):
        turntable.move_to(22.5)
    with pytest.raises(AngleUnknown):
        turntable.angle_deg()


def test_restart_hidden_by_another_program_makes_angle_unknown(lab):
    with lab.open_driver("turntable") as turntable:
        turntable.move_to(90)
    restart_controller(lab)
    turntable.link.query("G91")
    turntable.connect()
    with pytest.raises(AngleUnknown, match="another program"):
        turntable.angle_deg()
