"""The switch matrix drivers, and the ring bench as measured through them."""

import re
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
from scipy.special import hankel2

from drivers import Sweep
from drivers.errors import CommandRefused, SettingsLost, UnknownModel
from recon.errors import InputError
from recon.media import Medium
from recon.ring.cross_section import Grid, create_uniform_section
from recon.ring.scan import PAPER_RING, Ring
from simulator.ring.scans import scan_section
from tests.drivers.conftest import generate_random_field

POSITIONS_M = ((0.1, 0.0), (0.0, 0.1), (-0.1, 0.0), (0.0, -0.1))
RING = Ring(POSITIONS_M, POSITIONS_M, (0.5e9, 0.75e9, 1e9), Medium(10, 0))
PAIRS = list(permutations(range(4), 2))
MATRIX_OPTIONS = {
    "port1_channels": [1001, 1002, 1003, 1004],
    "port2_channels": [2001, 2002, 2003, 2004],
    "open": "ROUT:OPEN (@{channel})",
}
IDEAL = {"noise_db": -120, "leakage_db": -200, "drift": 0}


def start_ring(lab, options=None, **equipment):
    lab.build_bench(ring=RING, **equipment)
    lab.analyser = lab.open_driver("analyser")
    lab.switch = lab.open_driver("switch", **{"settle_s": 0, **(options or {})})
    lab.analyser.configure(Sweep(0.5e9, 3, 10e3, 0, trigger="software", stop_frequency_hz=1e9))
    lab.analyser.rf_on()


def measure_pairs(lab, pairs=PAIRS):
    """Return S21 [pair, frequency]."""
    readings = []
    for pair in pairs:
        lab.switch.connect_ports(*pair)
        readings.append(lab.analyser.measure_sweep())
        lab.switch.check()
    return np.array(readings)


@pytest.mark.parametrize(
    ("switch", "options", "analyser"),
    [
        ("minicircuits", {}, "znb"),
        ("scpi", {}, "cmt"),
        ("scpi", {"query": ""}, "librevna"),
        ("scpi-matrix", MATRIX_OPTIONS, "pna"),
    ],
)
def test_calibrated_readings_equal_scattered_field(lab, switch, options, analyser):
    start_ring(lab, options, switch=switch, analyser=analyser, **IDEAL)
    empty, scattered = measure_pairs(lab), 0.1 * generate_random_field(RING.shape)
    lab.bench.place(scattered)
    transmitters, receivers = np.transpose(PAIRS)
    distances_m = np.linalg.norm(
        np.take(POSITIONS_M, transmitters, 0) - np.take(POSITIONS_M, receivers, 0), axis=1
    )
    wavenumbers = 2 * np.pi * np.array(RING.frequencies_hz) * np.sqrt(10) / 299_792_458
    incident = -0.25j * hankel2(0, np.outer(distances_m, wavenumbers))
    actual = (measure_pairs(lab) / empty - 1) * incident
    np.testing.assert_allclose(actual, scattered[:, transmitters, receivers].T, atol=1e-5)
    # The cables' gains differ, so the readings need that calibration.
    assert np.std(abs(empty / incident)) > 0.03 * np.mean(abs(empty / incident))


@pytest.mark.parametrize("switch", ["minicircuits", "scpi"])
def test_antenna_is_never_connected_to_both_ports(lab, switch):
    # The ZNB latches the overload that this would cause, however briefly.
    start_ring(lab, switch=switch, analyser="znb")
    lab.bench.inject("strange-state", "switch")
    pairs = [(0, 2), (2, 0), (0, 1), (1, 0), (0, 3), (3, 2), (1, 3)]
    assert np.isfinite(measure_pairs(lab, pairs)).all()
    assert lab.analyser.link.query("STAT:QUES:INT:HARD?") == "0"


def test_only_the_port_that_changes_is_switched(lab):
    start_ring(lab)
    measure_pairs(lab, [(0, 1), (0, 2), (0, 3)])
    assert lab.bench.received("switch").count(b":PATH:A1:") == 1


@pytest.mark.parametrize("switch", ["minicircuits", "scpi"])
@pytest.mark.parametrize("fault", ["reboot", "strange-state"])
def test_changed_path_raises_settings_lost(lab, switch, fault):
    start_ring(lab, switch=switch, **IDEAL)
    expected = measure_pairs(lab, [(1, 3)])
    lab.bench.inject(fault, "switch", **({"duration_s": 0} if fault == "reboot" else {}))
    lab.switch.link.close()
    with pytest.raises(SettingsLost, match="transmitter 1 and receiver 3"):
        lab.switch.check()
    np.testing.assert_allclose(measure_pairs(lab, [(1, 3)]), expected, rtol=1e-4)


def test_matrix_module_without_open_template_is_rejected(lab):
    start_ring(lab, switch="scpi-matrix")
    with pytest.raises(CommandRefused, match="option open"):
        measure_pairs(lab)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"close": "ROUT:CLOS"}, "close must contain"),
        ({"port1_channels": [1, 1], "port2_channels": [2, 3]}, "distinct"),
        ({"port1_channels": [1, 2]}, "got 2 and 0"),
        ({"open": "ROUT:OPEN (@{channel})"}, "got 0 and 0"),
        ({"settle_s": -1}, "settle_s"),
    ],
)
def test_invalid_options_are_rejected(lab, options, message):
    with pytest.raises(UnknownModel, match=message):
        lab.build_bench(ring=RING, switch="scpi").open_driver("switch", **options)


def test_sweep_before_relays_settle_is_wrong(lab):
    start_ring(lab, switch_settling_s=10, **IDEAL)
    settled = measure_pairs(lab, [(0, 1), (0, 2)])
    lab.bench.set_paced(True)
    assert (abs(measure_pairs(lab, [(0, 1)]) / settled[0]) < 0.5).all()


@pytest.mark.parametrize("fault", ["loose-cable", "bad-port"])
def test_path_fault_breaks_reciprocity_of_its_antenna(lab, fault):
    start_ring(lab, **IDEAL)
    empty = measure_pairs(lab)
    lab.bench.inject(fault, antenna=2)
    ratios = dict(zip(PAIRS, (measure_pairs(lab) / empty)[:, 0], strict=True))
    for pair in PAIRS:
        assert (abs(ratios[pair] - ratios[pair[::-1]]) > 1e-3) == (2 in pair)


def test_broken_cable_leaves_leakage(lab):
    start_ring(lab, noise_db=-120, leakage_db=-80)
    lab.bench.inject("broken-cable", antenna=1)
    np.testing.assert_allclose(abs(measure_pairs(lab, [(1, 0), (3, 1)])), 1e-4, rtol=0.05)
    with pytest.raises(InputError, match="antenna must be"):
        lab.bench.inject("broken-cable", antenna=4)


def test_documented_ring_example_runs(lab):
    page = (Path(__file__).parents[2] / "docs" / "instruments.md").read_text(encoding="utf-8")
    addresses = lab.build_bench(ring=PAPER_RING).bench.addresses
    names = {f"{kind}_address": address for kind, address in addresses.items()}
    exec(re.search(r"```python\n(from drivers import Sweep, open_analyser.*?)```", page, re.DOTALL)[1], names)
    assert names["s21"].shape == (15,) and (abs(names["s21"]) > 1e-3).all() and not lab.bench.rf_on


def test_cross_section_gives_its_simulated_field(lab):
    section = create_uniform_section(Grid(0.04, 16), RING.medium)
    section.permittivity[4:8, 6:12] = 30
    lab.build_bench(ring=RING).bench.place(section)
    np.testing.assert_allclose(lab.bench.field(), scan_section(section, RING, noise=0).scattered, rtol=1e-4)
    with pytest.raises(InputError, match="CrossSection"):
        lab.bench.place("demo")
