"""The faults that can be injected, and the cables that can be disconnected."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from recon.errors import InputError

INSTRUMENT_KINDS = ("analyser", "source", "retina", "turntable", "switch")
#: Each instrument's control cable, then the cables between instruments.
CABLES = (*INSTRUMENT_KINDS, "trigger", "ready", "reference", "rf")

_SERIAL_KINDS = ("retina", "turntable", "source")
_RANDOM = math.nan

type FaultOptions = dict[str, float]


@dataclass(frozen=True)
class Fault:
    """The kinds of instrument that a fault applies to, and its options with their defaults.

    `at` and `until` are fractions of the next scan (NaN: random). `skip` is the number of replies that pass
    first. Durations are real seconds, even on an unpaced bench.
    """

    instruments: tuple[str, ...]
    options: Mapping[str, float] = field(default_factory=dict)


FAULTS = {
    "lost-trigger": Fault(("analyser",), {"at": _RANDOM}),
    "extra-trigger": Fault(("analyser",), {"at": _RANDOM}),
    "lost-and-extra-trigger": Fault(("analyser",), {"at": _RANDOM, "until": _RANDOM}),
    "clock-slip": Fault(("retina",), {"at": _RANDOM, "dwells": 2}),
    # A value other than 0 replaces the point, instead of compressing it.
    "overload": Fault(("analyser",), {"at": _RANDOM, "value": 0}),
    "late-reply": Fault(INSTRUMENT_KINDS, {"skip": 0, "duration_s": 3.0}),
    "split-reply": Fault(INSTRUMENT_KINDS, {"skip": 0}),
    "cut-reply": Fault(INSTRUMENT_KINDS, {"skip": 0}),
    "unterminated-reply": Fault(INSTRUMENT_KINDS, {"skip": 0}),
    "line-noise": Fault(_SERIAL_KINDS, {"skip": 0}),
    "dropped-connection": Fault(INSTRUMENT_KINDS),
    "reboot": Fault(INSTRUMENT_KINDS, {"duration_s": 0.2}),
    "boot-noise": Fault(_SERIAL_KINDS, {"duration_s": 2.0}),
    "strange-state": Fault(INSTRUMENT_KINDS),
    "deleted-trace": Fault(("analyser",)),
    "lost-lock": Fault(("source", "analyser"), {"duration_s": 0.3}),
    "stall": Fault(("turntable",)),
    "hard-limit": Fault(("turntable",)),
    "loose-cable": Fault(("switch",), {"antenna": 0}),
    "broken-cable": Fault(("switch",), {"antenna": 0}),
    "bad-port": Fault(("switch",), {"antenna": 0}),
}


def resolve_fault(name: str, instrument: str | None, options: FaultOptions) -> tuple[str, FaultOptions]:
    """Validate the arguments of `VirtualBench.inject`.

    Returns:
        The kind of instrument, and `options` completed with the defaults.

    Raises:
        InputError: The fault, the instrument or an option is invalid.
    """
    if name not in FAULTS:
        raise InputError(f"fault must be one of {', '.join(FAULTS)}, got {name!r}")
    fault = FAULTS[name]
    if instrument not in (None, *fault.instruments):
        raise InputError(
            f"the instrument of {name} must be {' or '.join(fault.instruments)}, got {instrument!r}"
        )
    if unknown := set(options) - set(fault.options):
        known = ", ".join(fault.options) or "none"
        raise InputError(f"{name} has no option {', '.join(sorted(unknown))}; its options are: {known}")
    for option, value in options.items():
        maximum = {"at": 1, "until": 1, "dwells": 1e6}.get(option, math.inf)
        if option != "value" and not 0 <= value <= maximum:
            raise InputError(f"the option {option} of {name} must be from 0 to {maximum:g}, got {value}")
    return instrument or fault.instruments[0], {**fault.options, **options}


def get_fault_index(fraction: float, count: int, random_index: int) -> int:
    """Return the index at `fraction` of `count` steps, before the last one; `random_index` for NaN."""
    return int(random_index if math.isnan(fraction) else max(min(fraction * count, count - 2), 0))
