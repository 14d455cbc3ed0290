"""The bench's process and its control interface."""

import os
import signal
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import psutil
import pytest

import simulator
from drivers import open_analyser
from drivers.cancellation import wait_until
from recon import Geometry
from recon.errors import InputError
from recon.ring.scan import PAPER_RING
from simulator.bench import field_cache
from simulator.bench.field_cache import FieldCache, FieldRequest
from simulator.remote import FAULTS, BenchError, VirtualBench
from tests.drivers.conftest import LONG_TIMEOUT_S, NOISELESS, generate_random_field

COARSE_GEOMETRY = Geometry(shape=(16, 16), pitch_m=7.16e-3)


@pytest.fixture
def sphere_path(tmp_path):
    path = tmp_path / "sphere.toml"
    path.write_text(
        "[[sphere]]\ncentre_mm = [20, 0, 5]\nradius_mm = 6\npermittivity = 40\nconductivity = 1.5\n"
    )
    return path


def assert_same_field(actual, expected):
    assert np.linalg.norm(actual - expected) < 0.01 * np.linalg.norm(expected)


def test_readings_match_solver_after_move_rotation_and_warming(lab, sphere_path):
    bench, phantom = (
        lab.start_camera(geometry=COARSE_GEOMETRY, drift=0, **NOISELESS).bench,
        simulator.load_phantom(sphere_path),
    )
    empty = lab.measure_readings()[0]
    bench.place(sphere_path, offset_m=(0, 0, -0.01), angle_deg=30)
    lab.open_driver("turntable").move_to(60)
    expected = simulator.scattered_field(phantom.moved((0, 0, -0.01)), COARSE_GEOMETRY, angle_deg=90)
    assert_same_field(lab.measure_readings()[0] / empty - 1, expected.ravel())

    bench.move((0, 0, 0))
    bench.turn(120)
    bench.warm(-10)
    truth = bench.truth()
    assert (truth.angle_deg, truth.temperature_c) == (180, 27)
    assert_same_field(bench.field(), simulator.scattered_field(phantom, truth.geometry, angle_deg=180))
    permittivity, _ = bench.section()
    row, column = np.unravel_index(permittivity.argmin(), COARSE_GEOMETRY.shape)
    assert (COARSE_GEOMETRY.x_m[column], COARSE_GEOMETRY.z_m[row]) == pytest.approx(
        (-0.02, 0.005), abs=COARSE_GEOMETRY.pitch_m / 2
    )

    bench.remove()
    assert not bench.field().any() and (bench.section()[0] == truth.geometry.medium.permittivity).all()
    assert_same_field(bench.field(scan=1), expected)


def test_field_follows_carrier_frequency(lab, sphere_path):
    lab.start_camera(geometry=COARSE_GEOMETRY, **NOISELESS).bench.place(sphere_path)
    at_design = lab.bench.field()
    lab.configure(frequency_hz=2.4e9)
    lab.measure_points()
    geometry = lab.bench.truth().geometry
    assert geometry.frequency_hz == 2.4e9
    assert_same_field(
        lab.bench.field(-1), simulator.scattered_field(simulator.load_phantom(sphere_path), geometry)
    )
    assert not np.allclose(lab.bench.field(-1), at_design, rtol=0.01)


def test_invalid_move_leaves_tank_unchanged(lab, sphere_path):
    lab.build_bench(geometry=COARSE_GEOMETRY).bench.place(sphere_path)
    before = lab.bench.field()
    with pytest.raises(InputError):
        lab.bench.move((0, 0.1, 0))
    np.testing.assert_array_equal(lab.bench.field(), before)
    assert lab.bench.truth().offset_m == (0, 0, 0)


def test_second_bench_reads_field_from_disk_cache(lab, sphere_path, monkeypatch):
    lab.build_bench(geometry=COARSE_GEOMETRY).bench.place(sphere_path)
    monkeypatch.setenv("MWCAM_CACHE_DIR", psutil.Process(lab.bench.pid).environ()["MWCAM_CACHE_DIR"])
    with VirtualBench(sphere_path, geometry=COARSE_GEOMETRY) as second:
        np.testing.assert_array_equal(second.field(), lab.bench.field())
        commands = [
            " ".join(child.cmdline()) for child in psutil.Process(second.pid).children(recursive=True)
        ]
        assert not any("solver" in command for command in commands)
    with pytest.raises(BenchError, match="stopped"):
        second.truth()


def test_cache_distinguishes_requests_and_survives_corruption(tmp_path, monkeypatch):
    monkeypatch.setenv("MWCAM_CACHE_DIR", str(tmp_path))
    request, field = (
        FieldRequest(b"phantom", COARSE_GEOMETRY, (0, 0, 0), 0, False),
        generate_random_field(COARSE_GEOMETRY.shape),
    )
    FieldCache().store_field(request, field)
    np.testing.assert_array_equal(FieldCache().find_field(request), field)
    changes = {
        "phantom": b"other",
        "geometry": replace(COARSE_GEOMETRY, distance_m=0.11),
        "offset_m": (1e-3, 0, 0),
        "angle_deg": 0.01,
        "fine": True,
    }
    assert all(
        FieldCache().find_field(replace(request, **{name: value})) is None for name, value in changes.items()
    )
    with monkeypatch.context() as patch:
        patch.setattr(field_cache, "compute_solver_digest", lambda: "a later solver")
        assert FieldCache().find_field(request) is None

    (stored,) = tmp_path.glob("fields/*")
    for corrupt_bytes in (stored.read_bytes()[:200], b"", b"text"):
        stored.write_bytes(corrupt_bytes)
        assert FieldCache().find_field(request) is None

    monkeypatch.setattr(field_cache, "MAX_DISK_BYTES", 10_000)
    cache = FieldCache()
    for angle_deg in range(20):
        cache.store_field(replace(request, angle_deg=angle_deg), field)
    assert 0 < sum(path.stat().st_size for path in tmp_path.glob("fields/*")) <= 10_000


def test_scan_log_keeps_past_fields(lab):
    fields = [generate_random_field((6, 8), seed) for seed in range(3)]
    started = time.time()
    lab.start_camera()
    for field in fields:
        lab.bench.place(field)
        lab.measure_points()
    scans = lab.bench.scans(since=1)
    assert [scan.number for scan in scans] == [1, 2]
    assert started <= scans[0].started <= scans[0].ended <= scans[1].started <= time.time()
    np.testing.assert_array_equal([lab.bench.field(number) for number in (0, 1, -1)], fields)


def test_each_fault_applies_to_its_instruments(lab):
    for name, fault in FAULTS.items():
        for instrument in fault.instruments:
            lab.build_bench(source="synthhd", ring=PAPER_RING if instrument == "switch" else None)
            lab.bench.inject(name, instrument)
    assert lab.bench.truth().scan_count == 0


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda bench: bench.inject("gremlin"), "one of lost-trigger"),
        (lambda bench: bench.inject("stall", "source"), "must be turntable"),
        (lambda bench: bench.inject("reboot", at=0.5), "no option at"),
        (lambda bench: bench.inject("reboot", duration_s=-1), "duration_s of reboot must be"),
        (lambda bench: bench.unplug("mains"), "cable must be"),
        (lambda bench: bench.warm(100), "0 to 60"),
        (lambda bench: bench.turn(float("nan")), "finite"),
        (lambda bench: bench.place(np.zeros((3, 3))), "shape"),
        (lambda bench: bench.place(np.zeros((2, 6, 8))), "one field"),
        (lambda bench: bench.field(5), "no scan 5"),
        (lambda bench: bench.rebuild(source="klystron"), "one of mxg"),
        (lambda bench: bench.rebuild(liquid="milk"), "triton-N"),
        (lambda bench: bench.rebuild(trigger_overhead_s=-1), "trigger_overhead_s must be"),
        (lambda bench: bench.rebuild(wiring=[0, 0]), "once"),
    ],
)
def test_invalid_request_raises_input_error(lab, action, message):
    with pytest.raises(InputError, match=message):
        action(lab.bench)
    assert lab.bench.truth().temperature_c == 37


@pytest.mark.skipif(os.name != "posix", reason="sends signals to a process group")
def test_bench_ignores_sigint_and_ends_with_parent():
    # A signal that arrives just before a sleep, or on another thread, is handled only after that sleep.
    script = (
        "import os, signal, time; from simulator.remote import VirtualBench\n"
        "signal.signal(signal.SIGINT, lambda *_: os.write(1, b'interrupted\\n'))\n"
        "bench = VirtualBench(); os.write(1, f'{bench.pid} {bench.addresses['analyser']}\\n'.encode())\n"
        "while True: time.sleep(0.05)"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, start_new_session=True
    ) as parent:
        try:
            pid, address = parent.stdout.readline().decode().split()
            child = psutil.Process(int(pid))
            os.killpg(parent.pid, signal.SIGINT)
            assert parent.stdout.readline() == b"interrupted\n"
            with open_analyser(address, timeout_s=LONG_TIMEOUT_S) as analyser:
                assert analyser.simulated
        finally:
            parent.kill()

    def has_ended():
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert wait_until(has_ended, LONG_TIMEOUT_S)
