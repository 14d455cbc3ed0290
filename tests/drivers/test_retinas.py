import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from camera_ctrl import Camera
from drivers import InstrumentError, ScanTiming, open_retina
from drivers.contract.__main__ import main as run_contract
from drivers.errors import CommandRefused, ConnectionLost, TriggerMismatch
from recon import Geometry
from tests.drivers.conftest import NOISELESS, generate_random_field

DOCUMENTATION = (Path(__file__).parents[2] / "docs" / "instruments.md").read_text(encoding="utf-8")


def test_connect_waits_for_board_restart(lab):  # pyserial 156
    lab.bench.inject("boot-noise", "retina", duration_s=2)
    assert read_shape(lab) == (6, 8)


def read_shape(lab):
    with open_retina(lab.bench.addresses["retina"]) as retina:
        return retina.shape


def test_port_is_exclusive_until_closed(lab):  # python-microscope 256
    retina = lab.open_driver("retina")
    with pytest.raises(ConnectionLost, match="no other program"):
        read_shape(lab)
    retina.select(2, 3)
    assert lab.bench.truth().selected == 19
    retina.close()
    assert lab.bench.truth().selected is None
    assert read_shape(lab) == (6, 8)


@pytest.mark.parametrize("fault", ["reboot", "line-noise", "strange-state"])
def test_controller_fault_fails_scan_then_recovers(lab, fault):
    lab.start_camera(**NOISELESS)
    lab.bench.inject(fault, "retina", **({"duration_s": 0} if fault == "reboot" else {}))
    with pytest.raises(InstrumentError):
        lab.measure_points()
    lab.configure()
    lab.assert_field_is_measured()


@pytest.mark.parametrize("cable", ["ready", "trigger"])
def test_disconnected_cable_is_named(lab, cable):
    lab.start_camera().configure(ready_timeout_s=0.1)
    lab.bench.unplug(cable)
    with pytest.raises(TriggerMismatch, match=f"{cable} cable"):
        lab.measure_points()


def test_long_scan_can_be_stopped_twice(lab):  # bluesky 1012
    lab.start_camera(paced=True, **NOISELESS).configure(settle_s=1)
    lab.analyser.arm()
    lab.retina.start_scan()
    with pytest.raises(CommandRefused, match="scanning"):
        lab.retina.select(0, 0)
    lab.retina.stop()
    lab.retina.stop()
    lab.configure()
    lab.assert_field_is_measured()


@pytest.mark.parametrize("settings", [{"stride": 0}, {"first": (6, 0)}, {"settle_s": -1e-3}])
def test_invalid_scan_settings_are_rejected(lab, settings):
    retina = lab.open_driver("retina")
    with pytest.raises(CommandRefused, match="bad argument"):
        retina.configure(**settings)
    with pytest.raises(InstrumentError, match="not been configured"):
        retina.start_scan()


def test_temperature_is_none_without_thermometer(lab):
    assert lab.build_bench(thermometer=False).open_driver("retina").temperature_c() is None


def test_documented_custom_retina_runs(lab, tmp_path):
    blocks = dict(re.findall(r"```\w+\n# (\S+)\n(.*?)```", DOCUMENTATION, re.DOTALL))
    mirrored = np.arange(64).reshape(8, 8)[:, ::-1].ravel()
    geometry = Geometry(shape=(8, 8))
    bench = lab.build_bench(
        geometry=geometry, retina="latch", source=None, wiring=mirrored, **NOISELESS
    ).bench
    (tmp_path / "latch_board.py").write_text(blocks["latch_board.py"])
    config = blocks["camera.toml"].replace("/dev/ttyUSB0", bench.addresses["retina"])
    config += (
        "[calibration]\ncorrect_drift = false\n"  # 8 x 8 elements without a thermometer cannot measure it
    )
    (tmp_path / "camera.toml").write_text(re.sub(r'TCPIP::[^"]+', bench.addresses["analyser"], config))

    model = f"{tmp_path / 'latch_board.py'}:LatchBoard"
    assert run_contract(["retina", bench.addresses["retina"], "--model", model]) == 0

    field = np.zeros((8, 8), complex)
    field[2:5, 3:5] = generate_random_field((3, 2))
    with Camera.open(tmp_path / "camera.toml") as camera:
        camera.calibrate(average=4)
        bench.place(field)
        np.testing.assert_allclose(camera.acquire().scattered, field, atol=0.01)


def test_documented_driver_example_runs(lab, tmp_path, monkeypatch):
    addresses = lab.build_bench(source=None).bench.addresses
    names = {"analyser_address": addresses["analyser"], "retina_address": addresses["retina"]}
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(from drivers import Sweep.*?)```", DOCUMENTATION, re.DOTALL)[1], names)
    assert abs(names["off"] / (names["on"] - names["off"])).mean() == pytest.approx(100, rel=0.5)
    assert "DONE 24" in (tmp_path / "traffic.log").read_text() and not lab.bench.rf_on


def test_basic_firmware_has_no_timed_scan_or_timer(lab):
    lab.start_camera(retina="basic", **NOISELESS).assert_field_is_measured()
    assert not lab.retina.supports_timed_scan and lab.retina.get_scan_duration_s() is None
    with pytest.raises(CommandRefused, match='trigger = "hardware"'):
        lab.retina.configure_timing(ScanTiming(10e-6, 1e-3))


@pytest.mark.parametrize("timing", [ScanTiming(1e-6, 0), ScanTiming(10.5e-6, 0), ScanTiming(1e-5, np.nan)])
def test_invalid_timing_is_rejected(lab, timing):
    retina = lab.open_driver("retina")
    retina.configure()
    with pytest.raises(CommandRefused):
        retina.configure_timing(timing)
    assert "dwell_s" not in retina.settings


@given(st.integers(1, 5000))
def test_slot_indices_match_firmware_loop(element_count):
    expected, slot, run, run_length = [], 0, 0, 1
    for _ in range(element_count):
        expected.append(slot)
        slot, run = slot + 1, run + 1
        if run == run_length:
            slot, run, run_length = slot + 1, 0, run_length + 1
    timing = ScanTiming(10e-6, 2e-3)
    assert timing.get_slot_indices(element_count).tolist() == expected
    assert timing.get_duration_s(element_count) == pytest.approx(2e-3 + 20e-6 * (expected[-1] + 1))
