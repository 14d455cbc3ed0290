"""The instruments' wire protocols: one interface for each kind, and one module for each model."""

from drivers.analysers.base import Analyser, Sweep
from drivers.cancellation import interruptible, report_waits, sleep_interruptibly
from drivers.errors import AngleUnknown, InstrumentError, Interrupted
from drivers.instrument import Emitter, Instrument
from drivers.registry import (
    MODELS,
    get_driver_class,
    open_analyser,
    open_instrument,
    open_retina,
    open_source,
    open_switch,
    open_turntable,
)
from drivers.retinas.base import Retina, ScanningRetina, ScanTiming
from drivers.sources.base import Source
from drivers.switch_matrices.base import SwitchMatrix
from drivers.transport import Link, log_traffic
from drivers.turntables.base import Turntable

__all__ = [
    "MODELS",
    "Analyser",
    "AngleUnknown",
    "Emitter",
    "Instrument",
    "InstrumentError",
    "Interrupted",
    "Link",
    "Retina",
    "ScanTiming",
    "ScanningRetina",
    "Source",
    "Sweep",
    "SwitchMatrix",
    "Turntable",
    "get_driver_class",
    "interruptible",
    "log_traffic",
    "open_analyser",
    "open_instrument",
    "open_retina",
    "open_source",
    "open_switch",
    "open_turntable",
    "report_waits",
    "sleep_interruptibly",
]
