"""The server side of the control interface. `simulator.remote.VirtualBench` documents each procedure."""

import os
import selectors
from typing import Any

import numpy as np

from recon.errors import InputError
from simulator.bench.clock import Process
from simulator.bench.faults import CABLES, INSTRUMENT_KINDS, FaultOptions, resolve_fault
from simulator.bench.model import Bench
from simulator.bench.planar.model import PlanarBench
from simulator.bench.planar.signal_path import ALL_OFF
from simulator.bench.ports import Port, PtyPort
from simulator.bench.state import BenchState, ScanRecord

#: The method of the port or of the instrument that injects each fault that acts at once.
_PORT_FAULTS = {
    "dropped-connection": "drop_connections",
    "reboot": "reboot_device",
    "boot-noise": "reboot_on_next_input",
}
_DEVICE_FAULTS = {
    "strange-state": "scramble_settings",
    "deleted-trace": "delete_traces",
    "lost-lock": "lose_lock",
    "stall": "stall_next_move",
    "hard-limit": "trip_limit_in_next_move",
    "loose-cable": "loosen_cable",
    "broken-cable": "break_cable",
    "bad-port": "damage_port",
}


class BenchControlService:
    """Opens a port for each instrument of a bench. A procedure that takes time returns a simpy process."""

    def __init__(self, bench: Bench, selector: selectors.BaseSelector) -> None:
        if (uses_pty := bench.equipment.serial == "pty") and not hasattr(os, "openpty"):
            raise InputError('serial = "pty" requires pseudo-terminals, which this system lacks')
        self.bench = bench
        self.ports = {
            kind: (PtyPort if uses_pty and device.is_serial else Port)(
                device, bench.clock, selector, bench.fault_rng
            )
            for kind, device in bench.instruments.items()
        }

    def close(self) -> None:
        for port in self.ports.values():
            port.close()

    def change_tank(self, **changes: Any) -> Process:
        return self.bench.tank.apply_changes(**changes)

    def advance_drift(self, seconds: float) -> None:
        if not 0 <= seconds < 1e9:
            raise InputError(f"seconds must be from 0 to 1e9, got {seconds}")
        self.bench.age_s += seconds

    def set_paced(self, paced: bool) -> None:
        self.bench.clock.set_paced(paced)

    def set_cable(self, cable: str, is_plugged: bool) -> None:
        if cable not in CABLES:
            raise InputError(f"cable must be one of {', '.join(CABLES)}, got {cable!r}")
        if cable in INSTRUMENT_KINDS:
            self._get_port(cable).set_plugged(is_plugged)
        (self.bench.unplugged.discard if is_plugged else self.bench.unplugged.add)(cable)
        self.bench.update_rf_state()

    def inject_fault(self, fault: str, instrument: str | None, options: FaultOptions) -> None:
        if instrument is None and fault == "lost-lock" and "source" not in self.ports:
            instrument = "analyser"
        kind, options = resolve_fault(fault, instrument, options)
        port = self._get_port(kind)
        if "at" in options:
            self.bench.pending_faults.append((fault, options))
        elif "skip" in options:
            port.queue_reply_fault(fault, options)
        elif fault in _PORT_FAULTS:
            getattr(port, _PORT_FAULTS[fault])(**options)
        else:
            getattr(port.device, _DEVICE_FAULTS[fault])(**options)
        self.bench.update_rf_state()

    def get_state(self) -> BenchState:
        bench, tank = self.bench, self.bench.tank.state
        selected = bench.retina.selected if isinstance(bench, PlanarBench) else ALL_OFF
        return BenchState(
            geometry=tank.geometry,
            temperature_c=tank.conditions.temperature_c,
            offset_m=tank.conditions.offset_m,
            angle_deg=tank.conditions.angle_deg,
            turntable_deg=tank.conditions.turntable_deg,
            rf_on=bench.rf_on,
            rf_changed_at=bench.rf_changed_at,
            peak_power_dbm=bench.peak_power_dbm,
            selected=None if selected == ALL_OFF else selected,
            scan_count=bench.scan_log.count,
            paced=bench.clock.paced,
            time_s=bench.time_s,
        )

    def is_tank_empty(self) -> bool:
        return self.bench.tank.state.conditions.is_empty

    def get_field(self, scan: int | None) -> np.ndarray:
        return self.bench.tank.state.field if scan is None else self.bench.scan_log.get_field(scan)

    def list_scans(self, since: int) -> list[ScanRecord]:
        return self.bench.scan_log.list_records(since)

    def get_dead_mask(self) -> np.ndarray:
        if not isinstance(self.bench, PlanarBench):
            raise InputError("a ring bench has no retina")
        return self.bench.signal_path.dead_mask

    def get_received_bytes(self, instrument: str) -> bytes:
        return bytes(self._get_port(instrument).received)

    def _get_port(self, kind: str) -> Port:
        if kind not in self.ports:
            raise InputError(f"this bench has no {kind}: it has {', '.join(self.ports)}")
        return self.ports[kind]
