"""The virtual bench's instruments and their imperfections."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from recon.errors import InputError
from recon.geometry import WARM_WATER, Geometry
from recon.media import LiquidModel

if TYPE_CHECKING:
    from recon.ring.scan import Ring

CHOICES = {
    "source": ("mxg", "smb", "sgs", "synthhd", None),
    "analyser": ("pna", "pna-l", "e836x", "znb", "zva", "cmt", "librevna"),
    "retina": ("standard", "basic", "latch"),
    "switch": ("minicircuits", "scpi", "scpi-matrix"),
    "serial": ("socket", "pty"),
}
_RANGES = {
    "seed": (0, float("inf")),
    "trigger_overhead_s": (0, 0.1),
    "point_overhead_s": (0, 0.1),
    "clock_offset_ppm": (-10_000, 10_000),
    "jitter_s": (0, 1e-3),
    "switch_settling_s": (0, 10),
    "leakage_db": (-300, 0),
}

#: The settings at which one frame has the noise `Equipment.noise_db`.
NOMINAL_POWER_DBM = 0.0
NOMINAL_BANDWIDTH_HZ = 200e3


@dataclass(frozen=True)
class Equipment:
    """The true properties of a bench. A camera's configuration may differ from them, as with hardware."""

    #: The retina, distance and design frequency, and the medium at `temperature_c`.
    geometry: Geometry = Geometry()  # noqa: RUF009 - frozen
    seed: int = 0
    #: Real time, or as fast as possible.
    paced: bool = True
    #: None: the analyser's own source feeds the horn.
    source: str | None = "mxg"
    analyser: str = "pna"
    #: "basic" lacks the protocol's optional commands. "latch" can only select an element.
    retina: str = "standard"
    #: Serial instruments are served on `socket://` URLs or, on POSIX, on pseudo-terminals.
    serial: str = "socket"
    #: The medium follows this liquid's dependence on temperature and frequency. A liquid other than water
    #: also replaces the default medium of `geometry`.
    liquid: str = "water"
    temperature_c: float = 37.0
    thermometer: bool = True
    #: One frame's noise relative to the incident field, at the nominal settings.
    noise_db: float = -35.0
    #: Scales the electronics' slow drift; 0 for none.
    drift: float = 1.0
    #: None: one in 700.
    dead_elements: int | None = None
    #: For each controller channel, the index of its element in the flattened [z, x] array. None: in order.
    wiring: tuple[int, ...] | None = None
    turntable_reversed: bool = False
    #: Whether the turntable has a homing switch at 0 degrees, and homing is enabled.
    homing: bool = False
    #: The analyser's delay for each external trigger.
    trigger_overhead_s: float = 170e-6
    #: The analyser's dead time between the points of a free-running CW sweep.
    point_overhead_s: float = 0.5e-6
    #: How much slower the controller's clock is than the analyser's. None: drawn from -200 to 200.
    clock_offset_ppm: float | None = None
    #: The rms timing error of each switching of a diode in a timed scan.
    jitter_s: float = 50e-9
    #: If given, the bench has this ring of antennas and a switch matrix, and no source, retina or turntable.
    ring: Ring | None = None
    #: "scpi" has RF multiplexers. "scpi-matrix" leaves a channel closed until it is opened.
    switch: str = "minicircuits"
    switch_settling_s: float = 0.02
    #: S21 through the switch matrix itself.
    leakage_db: float = -90.0

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) not in choices:
                raise InputError(f"{name} must be one of {', '.join(map(str, choices))}, got {value!r}")
        for name, (minimum, maximum) in _RANGES.items():
            if (value := getattr(self, name)) is not None and not minimum <= value <= maximum:
                raise InputError(f"{name} must be from {minimum:g} to {maximum:g}, got {value}")
        liquid = LiquidModel.from_name(self.liquid)
        medium = liquid.compute_medium(self.temperature_c, self.geometry.frequency_hz)
        if liquid != LiquidModel() and self.geometry.medium == WARM_WATER:
            object.__setattr__(self, "geometry", replace(self.geometry, medium=medium))
        element_count = self.geometry.shape[0] * self.geometry.shape[1]
        if not 0 <= (self.dead_elements or 0) < element_count:
            raise InputError(f"dead_elements must be from 0 to {element_count - 1}, got {self.dead_elements}")
        if self.wiring is not None:
            object.__setattr__(self, "wiring", tuple(int(element) for element in self.wiring))
            if sorted(self.wiring) != list(range(element_count)):
                raise InputError(f"wiring must contain each of the {element_count} element indices once")
        if self.ring and (self.ring.sources_m != self.ring.receivers_m or len(self.ring.sources_m) < 3):
            raise InputError(
                f"ring must have 3 or more antennas that transmit and receive, got {self.ring.shape}"
            )
