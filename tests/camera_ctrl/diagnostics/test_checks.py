import tomllib
from dataclasses import replace

import numpy as np
import pytest

import simulator
from camera_ctrl import check
from tests.camera_ctrl.benches import SMALL_GEOMETRY, build_config

ELEMENTS = np.arange(32 * 32).reshape(32, 32)


@pytest.fixture(scope="module")
def target():
    return simulator.load_phantom("tumour")


def run_check(bench, target=None, **sections):
    """Check as on hardware, with the bench's control interface in place of the user."""

    def follow_instruction(instruction):
        bench.remove() if instruction.startswith("Remove") else bench.place(target)

    results = check(build_config(bench, **sections), target=target, confirm=follow_instruction)
    assert not bench.rf_on
    return {result.name: result for result in results}


def list_failures(results):
    return {name for name, result in results.items() if result.status == "failed"}


def test_virtual_camera_passes_and_logs_traffic(tmp_path):
    received = []
    results = check(traffic_log=tmp_path / "traffic.log", on_result=received.append)
    assert results == received and not list_failures({result.name: result for result in results})
    assert results[-1].name == "Frame rate"
    assert "*IDN?" in (tmp_path / "traffic.log").read_text()


@pytest.mark.parametrize(
    ("cable", "name", "cause"),
    [
        ("analyser", "Analyser", "cable"),
        ("reference", "Reference lock", "10 MHz"),
        ("trigger", "Trigger loop", "trigger cable"),
        ("ready", "Trigger loop", "ready cable"),
        ("rf", "Signal", "RF cables"),
    ],
)
def test_unplugged_cable_is_named(make_bench, cable, name, cause):
    bench = make_bench()
    bench.unplug(cable)
    results = run_check(bench, analyser={"timeout_s": 0.5})
    assert list_failures(results) == {name} and cause in results[name].detail


def test_noise_and_dead_elements_are_measured(make_bench):
    results = run_check(make_bench(noise_db=-20, dead_elements=40))
    assert results["Signal-to-noise"].status == results["Dead elements"].status == "warning"
    assert float(results["Signal-to-noise"].detail.split()[0]) == pytest.approx(20, abs=1)
    assert results["Dead elements"].detail.startswith("40 of 1024")


def test_target_reveals_three_errors_and_advice_fixes_them(make_bench, target):
    bench = make_bench(
        geometry=replace(SMALL_GEOMETRY, distance_m=0.115),
        wiring=ELEMENTS[:, ::-1].T.ravel(),
        turntable_reversed=True,
        noise_db=-50,
    )
    results = run_check(bench, target, wiring={"flip_z": True})
    assert list_failures(results) == {"Wiring", "Distance", "Turntable direction"}
    distance_mm = float(results["Distance"].detail.split()[-2])
    assert distance_mm == pytest.approx(115, abs=1.5)

    def parse_advice(name):
        return tomllib.loads(results[name].advice.partition("set ")[2].rstrip(".").replace(", ", "\n"))

    results = run_check(
        bench,
        target,
        wiring=parse_advice("Wiring"),
        turntable=parse_advice("Turntable direction"),
        geometry={"distance_mm": 115},
    )
    assert not list_failures(results)
    assert {results[name].status for name in ("Wiring", "Simulation", "Turntable direction")} == {"ok"}


def test_scrambled_wiring_fails_simulation_check(make_bench, target):
    results = run_check(make_bench(wiring=np.random.default_rng(0).permutation(32 * 32)), target)
    assert list_failures(results) == {"Simulation"}
