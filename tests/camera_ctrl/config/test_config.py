import re
from pathlib import Path

import numpy as np
import pytest

from camera_ctrl import Config, InputError, load_config
from camera_ctrl.config import parse_config
from recon import Geometry, Medium, water

DOCS = Path(__file__).parents[3] / "docs"
HARDWARE = '[analyser]\naddress = "TCPIP::127.0.0.1::1::SOCKET"\n[retina]\naddress = "COM3"\n'


def load_text(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "camera.toml"
    path.write_bytes(text.encode(encoding))
    return load_config(path)


def test_default_config_is_virtual_with_default_geometry():
    assert Config().geometry.to_geometry() == Geometry()
    assert not Config().instruments


def test_frame_time_follows_settings():
    config = Config().merged({"measurement": {"trigger": "hardware"}})
    assert config.frame_time_s == pytest.approx(8192 * 178e-6)
    assert config.replace_settings(stride=2, average=3).frame_time_s == pytest.approx(3 * 2048 * 178e-6)
    # The default selects the faster mode: free-running, except at a narrow bandwidth.
    assert Config().frame_time_s == pytest.approx(8192 * 10e-6, rel=0.06)
    assert Config().replace_settings(bandwidth_hz=1000).frame_time_s == pytest.approx(8192 * 1173e-6)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[measurement]\nbandwith_hz = 10", "measurement.bandwith_hz.*did you mean bandwidth_hz"),
        ("power_dbm = -10", r"did you mean power_dbm under \[measurement\]"),
        ("[Analyzer]\naddress = 'x'", r"did you mean \[analyser\]"),
        ("[measurement]\nstride = 9", "measurement.stride is 9, but it must be from 1 to 4"),
        ("[geometry]\nfrequency_ghz = 2.45e9", "from 0.01 to 110 GHz"),
        ("[measurement]\npower_dbm = nan", "power_dbm is nan"),
        ("[measurement]\naverage = true", "must be a number"),
        ("[measurement]\naverage = 1.5", "average is 1.5"),
        ("[measurement]\npower_dbm = 3", "above the ceiling of 0 dBm"),
        ("[measurement]\npower_dbm = -10\n[safety]\namplifier_gain_db = 20", "20 dB of amplifier gain"),
        ("[geometry]\npitch_mm = 3,58", "not valid TOML.*line 2"),
        ("[retina]\naddress = 'COM3'", r"\[analyser\] is missing"),
        ("[analyser]\nmodel = 'pna'", "analyser.address is missing"),
        ("measurement = 3", "must be a section"),
        ("[water]\nliquid = 'triton-140'", "water.liquid is 'triton-140'.*0 to 100"),
        ("[water]\npermittivity = 70", "both permittivity and conductivity"),
        (HARDWARE + "[source]\naddress = 'x'\nexternal_reference = false", "share 10 MHz"),
        (HARDWARE + "[switch]\naddress = 'x'", r"\[retina\] cannot be combined"),
        ("[wiring]\ndead = [[64, 0]]", "outside 64 x 64"),
        ("[wiring]\nchannels = [[0, 1]]", "64 rows of 64"),
        (f"[geometry]\nrows = 4\ncolumns = 4\n[wiring]\nchannels = {[[0, 1, 2, 3]] * 4}", "lacks 4"),
        ("#" * 2_000_001, "too large"),
    ],
    ids=lambda value: value[:30],
)
def test_invalid_file_is_rejected_with_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=f"camera.toml.*{message}"):
        load_text(tmp_path, text)


def test_bom_and_crlf_are_accepted(tmp_path):
    text = "# 37 °C\n[measurement]\nstride = 2\n"
    assert load_text(tmp_path, text.replace("\n", "\r\n"), "utf-8-sig") == Config().replace_settings(stride=2)
    with pytest.raises(InputError, match="UTF-8"):
        load_text(tmp_path, text, "utf-16")


def test_referenced_files_are_relative_to_config(tmp_path):
    config = load_text(tmp_path, HARDWARE + 'model = "board.py:Board"\n[calibration]\nfile = "empty.h5"')
    assert config.retina.model == f"{tmp_path.resolve() / 'board.py'}:Board"
    assert Path(config.calibration.file) == tmp_path.resolve() / "empty.h5"


def test_runtime_settings_round_trip_within_limits(tmp_path):
    rng = np.random.default_rng(0)
    config = Config().merged({"safety": {"amplifier_gain_db": 20}, "measurement": {"power_dbm": -30}})
    assert config.adjustable()[0].maximum == -20
    for setting in config.adjustable():
        for value in (setting.minimum, setting.maximum, rng.uniform(setting.minimum, setting.maximum)):
            changed = config.replace_settings(**{setting.name: np.int64(value) if setting.integer else value})
            assert load_text(tmp_path, changed.to_toml()) == changed
        for value in (setting.minimum - 1, setting.maximum + 1):
            with pytest.raises(InputError):
                config.replace_settings(**{setting.name: value})


def test_arbitrary_value_is_accepted_or_raises_input_error():
    values = [None, True, -1, 1e300, 10**400, "x", [], [[1]], {"a": 1}, float("inf")]
    full = Config().merged({kind: {"address": "x"} for kind in ("source", "analyser", "retina", "turntable")})
    rejected_count = 0
    for section, keys in full.model_dump().items():
        for key in keys or ():
            for value in values:
                try:
                    full.merged({section: {key: value}})
                except InputError:
                    rejected_count += 1
    assert rejected_count > 300


def test_medium_follows_model_or_measured_values():
    def compute_medium(temperature_c, **keys):
        return parse_config({"water": keys}).water.compute_medium(temperature_c, 2.45e9)

    assert compute_medium(20).permittivity == pytest.approx(78.65, abs=0.01)
    assert compute_medium(20, extra_conductivity=0.2).conductivity == pytest.approx(1.658, abs=0.001)
    assert compute_medium(20, permittivity=10, conductivity=0.1) == Medium(10, 0.1)
    assert compute_medium(25, liquid="triton-40").permittivity == pytest.approx(37.0, abs=0.05)
    cooled = compute_medium(20, permittivity=73, conductivity=1, measured_at_c=37)
    assert cooled.permittivity == pytest.approx(73 + 78.65 - water(37).permittivity, abs=0.01)
    with pytest.raises(InputError, match="no thermometer"):
        compute_medium(None)


def test_example_loads_and_docs_list_every_setting():
    config = load_config(DOCS / "camera.toml")
    assert list(config.instruments) == ["source", "analyser", "retina", "turntable"]
    documented = set(re.findall(r"`\[?(\w+)\]?`", (DOCS / "configuration.md").read_text("utf-8")))
    values = config.merged({"ring": {}}).model_dump()
    assert {key for section, keys in values.items() for key in (section, *(keys or ()))} <= documented
