import io

import numpy as np
import pytest

from camera_ctrl import CalibrationError, Config, InputError, InstrumentError, Interrupted, tomography
from camera_ctrl.acquisition import scanner as recovery
from camera_ctrl.acquisition.ring.scanner import load_ring
from camera_ctrl.jobs.ring_acquisition import RingScanner
from tests.camera_ctrl.benches import compute_relative_error
from ui.cli import main

ANTENNAS_MM = [
    [round(100 * np.cos(angle), 3), round(100 * np.sin(angle), 3)] for angle in np.arange(8) * 0.785
]
RING_TEXT = (
    f"permittivity = 10\nantennas_mm = {np.array(ANTENNAS_MM).tolist()}\nfrequencies_ghz = [0.4, 0.7, 1]\n"
)
OFF_DIAGONAL = ~np.eye(8, dtype=bool)


@pytest.fixture
def ring_config(tmp_path):
    (tmp_path / "ring.toml").write_text(RING_TEXT)
    return Config().merged({"ring": {"file": str(tmp_path / "ring.toml")}})


@pytest.fixture
def make_scanner(make_bench, ring_config, request):
    """Return a function that builds a calibrated scanner of eight antennas, with a reciprocal field."""

    def build_scanner(**equipment):
        bench = make_bench(ring=load_ring(ring_config.ring), **equipment)
        sections = {kind: {"address": address, "timeout_s": 0.4} for kind, address in bench.addresses.items()}
        sections["switch"]["options"] = {"settle_s": 0}
        scanner = RingScanner(ring_config.merged(sections), bench=bench)
        request.addfinalizer(scanner.close)
        scanner.calibrate()
        field = 0.01 * np.random.default_rng(0).standard_normal((3, 8, 16)).view(complex)
        bench.place(field + field.mT)
        return scanner

    return build_scanner


def assert_scan_matches(data, bench):
    measured = data.scan.scattered
    assert np.isnan(measured[:, ~OFF_DIAGONAL]).all() and not bench.rf_on
    assert compute_relative_error(measured[:, OFF_DIAGONAL], bench.field()[:, OFF_DIAGONAL]) < 0.03


@pytest.mark.parametrize(
    "equipment", [{}, {"analyser": "librevna", "switch": "scpi"}, {"analyser": "cmt"}], ids=str
)
def test_scan_measures_scattered_field(make_scanner, equipment):
    scanner, steps = make_scanner(**equipment), []
    data = scanner.acquire(progress=lambda *step: steps.append(step))
    assert_scan_matches(data, scanner.bench)
    assert steps[-1] == (56, 56) and data.simulated and data.truth is None
    assert data.metadata["reciprocity_error"] < 0.02


@pytest.mark.parametrize("instrument", ["analyser", "switch"])
@pytest.mark.parametrize("fault", ["reboot", "dropped-connection", "strange-state", "cut-reply"])
def test_fault_repeats_only_one_pair(make_scanner, monkeypatch, fault, instrument):
    monkeypatch.setattr(recovery, "FIRST_RETRY_DELAY_S", 0.1)
    scanner = make_scanner()
    data = scanner.acquire(progress=lambda done, _: done == 9 and scanner.bench.inject(fault, instrument))
    assert_scan_matches(data, scanner.bench)
    assert data.metadata["discarded"] <= 2


@pytest.mark.parametrize(
    ("fault", "part"), [("loose-cable", "cable"), ("broken-cable", "cable"), ("bad-port", "switch port")]
)
@pytest.mark.parametrize("is_before_calibration", [False, True])
def test_bad_cable_or_port_is_named(make_scanner, fault, part, is_before_calibration):
    scanner = make_scanner()
    scanner.bench.inject(fault, antenna=4)
    with pytest.raises(InstrumentError, match=f"{part} of antenna 5"):
        if is_before_calibration:
            scanner.calibrate()
        scanner.acquire()
    assert not scanner.bench.rf_on


def test_stop_switches_rf_off_and_next_scan_starts(make_scanner):
    scanner = make_scanner()
    with pytest.raises(Interrupted):
        scanner.acquire(progress=lambda done, _: done == 3 and scanner.stop())
    assert not scanner.bench.rf_on
    assert_scan_matches(scanner.acquire(), scanner.bench)
    scanner.calibration = None
    with pytest.raises(CalibrationError):
        scanner.acquire()


def test_ring_that_cannot_be_swept_is_rejected(ring_config, tmp_path):
    (tmp_path / "ring.toml").write_text(RING_TEXT.replace("0.7,", "0.5,"))
    with pytest.raises(InputError, match="evenly spaced"):
        RingScanner.open(ring_config)


def test_command_prompts_on_hardware_and_saves_scan(make_scanner, tmp_path, monkeypatch):
    scanner = make_scanner()
    scanner.close()
    bench = scanner.bench
    (tmp_path / "scanner.toml").write_text(scanner.config.merged({"ring": {"file": "ring.toml"}}).to_toml())
    actions = [bench.remove, bench.put_back]

    class Keyboard(io.StringIO):
        def readline(self):
            assert not bench.rf_on
            actions.pop(0)()
            return "\n"

    monkeypatch.setattr("sys.stdin", Keyboard())
    with pytest.raises(SystemExit) as exit_info:
        main(["tomo", "acquire", str(tmp_path / "scan.h5"), "--config", str(tmp_path / "scanner.toml")])
    data = tomography.read_scan(tmp_path / "scan.h5")
    assert not exit_info.value.code and data.simulated
    assert_scan_matches(data, bench)


def test_virtual_scanner_measures_simulated_slice(ring_config):
    with RingScanner.virtual(config=ring_config, paced=False) as scanner:
        data = scanner.acquire()
        assert_scan_matches(data, scanner.bench)
    assert data.name == "circular" and data.truth.permittivity.max() == pytest.approx(57, abs=1)
