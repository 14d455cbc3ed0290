"""Start a virtual bench in its own process, and control it from outside the instruments' protocols."""

import pickle
from concurrent.futures import wait
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

import simulator
from recon.errors import InputError
from simulator.bench.equipment import Equipment
from simulator.bench.faults import CABLES, FAULTS
from simulator.bench.rpc import RpcClient
from simulator.bench.state import BenchError, BenchState, ScanRecord

if TYPE_CHECKING:
    from recon.ring.cross_section import CrossSection
    from recon.ring.scan import Ring
    from simulator import Phantom

__all__ = ["CABLES", "FAULTS", "BenchError", "BenchState", "Equipment", "ScanRecord", "VirtualBench"]

type Offset = tuple[float, float, float]
type TankContent = str | Path | Phantom | CrossSection | np.ndarray


class VirtualBench:
    """A running bench. Drivers reach its instruments at `addresses`; this object is its control interface.

    The bench ends on `close`, or with the process that started it. All methods are thread-safe, and raise
    `InputError` for an invalid argument and `BenchError` once the bench has ended. A change to the tank
    returns when its field is known, which may take a solve. Until then the instruments measure the previous
    field, and no scan mixes the two.

    Args:
        phantom: The argument of `place`, or None for an empty tank.
        **equipment: The fields of `Equipment`.
    """

    def __init__(self, phantom: TankContent | None = None, **equipment: Any):
        self.equipment = Equipment(**equipment)
        #: By kind: "source" (unless the analyser's own is used), "analyser", "retina" and "turntable".
        #: A ring bench has "analyser" and "switch".
        self.addresses: dict[str, str] = {}
        #: The placed phantom, before any move; None for an empty tank, a given field or a ring bench.
        self.phantom: Phantom | None = None
        self._client = RpcClient("The virtual bench", "simulator.bench.server")
        self.pid = self._client.pid
        try:
            self.addresses = self._call("build_bench", self.equipment)
            if phantom is not None:
                self.place(phantom)
        except BaseException:
            self.close()
            raise

    def rebuild(self, **equipment: Any) -> None:
        """Replace the bench by an empty one with new addresses, which is faster than a new process."""
        self.equipment = Equipment(**equipment)
        self.addresses = self._call("build_bench", self.equipment)
        self.phantom = None

    def place(
        self,
        phantom: TankContent,
        *,
        offset_m: Offset = (0.0, 0.0, 0.0),
        angle_deg: float = 0.0,
        fine: bool = False,
    ) -> None:
        """Put a phantom in the tank.

        Args:
            phantom: A name, a file or a `Phantom`; or Es/Ei [z, x], which then holds at every angle and
                temperature. A ring bench takes a `CrossSection`, or its scattered field [frequency, source,
                receiver].
            offset_m: The translation (x, y, z) from the turntable's axis.
            angle_deg: The rotation on the turntable, applied after `offset_m`.
            fine: Whether to solve on the fine grid.
        """
        content: bytes | np.ndarray | None
        loaded: Any = None
        if self.equipment.ring is not None:
            content = _compute_ring_field(phantom, self.equipment.ring)
        elif isinstance(phantom, np.ndarray):
            content = self.equipment.geometry.validate_field(phantom)
            if content.ndim != 2:
                raise InputError(f"phantom must be one field [z, x], got an array of shape {content.shape}")
        else:
            loaded = simulator.load_phantom(phantom) if isinstance(phantom, str | Path) else phantom
            content = None if phantom == "empty" else pickle.dumps(loaded)
        pose = {"offset_m": offset_m, "mounting_deg": angle_deg, "is_removed": False}
        self._call("change_tank", content=content, fine=fine, **pose)
        self.phantom = loaded

    def move(self, offset_m: Offset) -> None:
        """Set the phantom's translation (x, y, z), in metres from where it was defined."""
        self._call("change_tank", offset_m=offset_m)

    def turn(self, angle_deg: float) -> None:
        """Set the phantom's rotation relative to the turntable, in degrees."""
        self._call("change_tank", mounting_deg=angle_deg)

    def remove(self) -> None:
        """Remove the phantom from the tank."""
        self._call("change_tank", is_removed=True)

    def put_back(self) -> None:
        """Return the removed phantom to its position."""
        self._call("change_tank", is_removed=False)

    def warm(self, kelvin: float) -> None:
        """Change the temperature of the coupling medium by `kelvin`, which may be negative."""
        self._call("change_tank", warming_k=kelvin)

    def age(self, seconds: float) -> None:
        """Advance the electronics' drift by `seconds`."""
        self._call("advance_drift", seconds)

    def set_paced(self, paced: bool) -> None:
        """Run in real time if `paced`, or else as fast as possible."""
        self._call("set_paced", paced)
        self.equipment = replace(self.equipment, paced=paced)

    def unplug(self, cable: str) -> None:
        """Disconnect one of `CABLES`. The instrument keeps its state, RF included."""
        self._call("set_cable", cable, False)

    def plug(self, cable: str) -> None:
        """Reconnect one of `CABLES`."""
        self._call("set_cable", cable, True)

    def inject(self, fault: str, instrument: str | None = None, **options: float) -> None:
        """Inject one of `FAULTS` with its `options`, by default into the first instrument that it lists."""
        self._call("inject_fault", fault, instrument, options)

    def truth(self) -> BenchState:
        """Return the bench's true state."""
        return self._call("get_state")

    @property
    def rf_on(self) -> bool:
        """Whether any source emits."""
        return self.truth().rf_on

    def field(self, scan: int | None = None) -> np.ndarray:
        """Return the noise-free field in the tank, now or during the scan numbered `scan` (-1 is the latest).

        Returns:
            Es/Ei [z, x]; on a ring bench, the scattered field [frequency, source, receiver].
        """
        return self._call("get_field", scan)

    def scans(self, since: int = 0) -> list[ScanRecord]:
        """Return the scans numbered `since` and higher, of the last 20,000."""
        return self._call("list_scans", since)

    def section(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the true permittivity and conductivity in S/m, each [z, x], in the plane y = 0."""
        state = self.truth()
        phantom = None if self._call("is_tank_empty") else self.phantom
        return simulator.section(phantom, state.geometry, state.angle_deg, offset_m=state.offset_m)

    def dead_elements(self) -> np.ndarray:
        """Return a mask [z, x] of the elements that do not respond."""
        return self._call("get_dead_mask")

    def received(self, instrument: str) -> bytes:
        """Return the last 64 KiB that the instrument of this kind received."""
        return self._call("get_received_bytes", instrument)

    def close(self) -> None:
        """End the bench's process."""
        self._client.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _call(self, name: str, *arguments: Any, **options: Any) -> Any:
        future = self._client.call(name, *arguments, **options)
        # On Windows, Ctrl-C cannot interrupt a wait that has no timeout.
        while not future.done():
            wait([future], timeout=0.2)
        return future.result()


def _compute_ring_field(content: TankContent, ring: Ring) -> np.ndarray:
    from recon.ring.cross_section import CrossSection
    from recon.ring.scan import Scan

    if isinstance(content, CrossSection):
        from simulator.ring.scans import scan_section

        return scan_section(content, ring, noise=0).scattered
    if not isinstance(content, np.ndarray):
        raise InputError(f"on a ring bench, phantom must be a CrossSection or an array, got {content!r}")
    return np.nan_to_num(Scan(ring, content).scattered)
