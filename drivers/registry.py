"""The instrument kinds and built-in models, and the functions that open a driver by name."""

import importlib
import importlib.util
import inspect
import sys
from annotationlib import Format
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from drivers.analysers.base import Analyser
from drivers.errors import UnknownModel
from drivers.instrument import Instrument
from drivers.retinas.base import Retina
from drivers.scpi import ScpiInstrument
from drivers.sources.base import Source
from drivers.switch_matrices.base import SwitchMatrix
from drivers.transport import is_visa_address, make_link
from drivers.turntables.base import Turntable

KINDS: dict[str, type[Instrument]] = {
    base.kind: base for base in (Source, Analyser, Retina, Turntable, SwitchMatrix)
}
#: The import paths of the built-in models of each kind.
MODELS = {
    "source": {
        "mxg": "drivers.sources.keysight_mxg:KeysightMxg",
        "smb": "drivers.sources.rohde_schwarz:RohdeSchwarzSmb",
        "sgs": "drivers.sources.rohde_schwarz:RohdeSchwarzSgs",
        "synthhd": "drivers.sources.windfreak_synthhd:WindfreakSynthHd",
    },
    "analyser": {
        "pna": "drivers.analysers.keysight_pna:KeysightPna",
        "znb": "drivers.analysers.rohde_schwarz:RohdeSchwarzAnalyser",
        "zva": "drivers.analysers.rohde_schwarz:RohdeSchwarzAnalyser",
        "cmt": "drivers.analysers.copper_mountain:CopperMountainAnalyser",
        "librevna": "drivers.analysers.librevna:LibreVna",
    },
    "retina": {"standard": "drivers.retinas.standard:StandardRetina"},
    "turntable": {
        "manual": "drivers.turntables.manual:ManualTurntable",
        "grbl": "drivers.turntables.grbl:GrblTurntable",
    },
    "switch": {
        "minicircuits": "drivers.switch_matrices.mini_circuits:MiniCircuitsMatrix",
        "scpi": "drivers.switch_matrices.scpi:ScpiSwitchMatrix",
    },
}
#: What "auto" selects at a serial address and at a VISA address. For the others it queries `*IDN?`.
_DEFAULT_SERIAL_MODELS = {
    "source": "synthhd",
    "retina": "standard",
    "turntable": "grbl",
    "switch": "minicircuits",
}
_DEFAULT_VISA_MODELS = {"retina": "standard", "turntable": "grbl", "switch": "scpi"}


def open_instrument(
    kind: str,
    address: str,
    model: str = "auto",
    *,
    timeout_s: float = 2.0,
    exclusive: bool = True,
    **options: Any,
) -> Any:
    """Connect to an instrument and make it safe: RF off, diodes off, no motion.

    Args:
        kind: A key of `KINDS`.
        address: A VISA resource ("TCPIP::10.0.0.5::5025::SOCKET"), a serial device or a pyserial URL.
        model: "auto", a name in `MODELS`, or a custom class as "package.module:Class" or "file.py:Class".
        timeout_s: The timeout for one reply.
        exclusive: False opens a POSIX serial device even while another program holds it.
        **options: Keyword arguments of the driver's constructor.

    Returns:
        The connected driver, an instance of `KINDS[kind]`.

    Raises:
        UnknownModel: `kind`, `model` or `options` is invalid, or no model matches the identity.
        InstrumentError: The instrument is unreachable or cannot be made safe.
    """
    if kind not in KINDS:
        raise UnknownModel(f"Unknown instrument kind {kind!r}. Choose from {', '.join(KINDS)}.")
    if model.lower() == "auto":
        model = _detect_model(kind, address, timeout_s)
    driver_class = get_driver_class(kind, model)
    link = make_link(
        kind, address, timeout_s=timeout_s, baud_rate=driver_class.baud_rate, exclusive=exclusive
    )
    try:
        inspect.signature(driver_class, annotation_format=Format.STRING).bind(link, **options)
    except TypeError as error:
        raise UnknownModel(f"Invalid options for the {kind} model {model!r}: {error}.") from None
    instrument = driver_class(link, **options)
    instrument.connect()
    return instrument


def open_source(address: str, model: str = "auto", **options: Any) -> Source:
    """Connect to a CW source. See `open_instrument`."""
    return open_instrument("source", address, model, **options)


def open_analyser(address: str, model: str = "auto", **options: Any) -> Analyser:
    """Connect to a vector network analyser. See `open_instrument`."""
    return open_instrument("analyser", address, model, **options)


def open_retina(address: str, model: str = "auto", **options: Any) -> Retina:
    """Connect to a retina controller. See `open_instrument`."""
    return open_instrument("retina", address, model, **options)


def open_turntable(address: str = "", model: str = "auto", **options: Any) -> Turntable:
    """Connect to a turntable. See `open_instrument`."""
    return open_instrument("turntable", address, model, **options)


def open_switch(address: str, model: str = "auto", **options: Any) -> SwitchMatrix:
    """Connect to an RF switch matrix. See `open_instrument`."""
    return open_instrument("switch", address, model, **options)


def get_driver_class(kind: str, model: str) -> type[Instrument]:
    """Import the class that `model` names, without connecting.

    Args:
        kind: A key of `KINDS`.
        model: A name in `MODELS[kind]`, "package.module:Class" or "file.py:Class".

    Raises:
        UnknownModel: The class cannot be imported, or does not implement the interface of `kind`.
    """
    location, _, class_name = MODELS[kind].get(model.lower(), model).rpartition(":")
    if not location:
        raise UnknownModel(
            f"Unknown {kind} model {model!r}. Choose from auto, {', '.join(MODELS[kind])}, "
            'or name a custom class as "file.py:Class".'
        )
    try:
        is_file = location.endswith(".py")
        module = _import_file(Path(location).resolve()) if is_file else importlib.import_module(location)
        driver_class = getattr(module, class_name)
    except Exception as error:  # a custom module may raise anything
        raise UnknownModel(f"The {kind} model {model!r} cannot be loaded: {error}") from error
    base = KINDS[kind]
    if not (isinstance(driver_class, type) and issubclass(driver_class, base)):
        raise UnknownModel(f"The {kind} model {model!r} must be a subclass of drivers.{base.__name__}.")
    if inspect.isabstract(driver_class):
        missing = ", ".join(sorted(driver_class.__abstractmethods__))
        raise UnknownModel(f"The {kind} model {model!r} does not implement {missing}.")
    return driver_class


@cache
def _import_file(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(f"mwcam_model_{path.stem}", path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _detect_model(kind: str, address: str, timeout_s: float) -> str:
    if default := (_DEFAULT_VISA_MODELS if is_visa_address(address) else _DEFAULT_SERIAL_MODELS).get(kind):
        return default
    link = make_link(kind, address, timeout_s=timeout_s)
    try:
        identity = link.query("*IDN?")
    finally:
        link.close()
    for model in MODELS[kind]:
        driver_class = get_driver_class(kind, model)
        if issubclass(driver_class, ScpiInstrument) and driver_class.matches_identity(identity):
            return model
    raise UnknownModel(
        f"{link.name} has the identity {identity[:100]!r}, which matches no {kind} model. Check that the "
        f"addresses are not swapped, or set model to a compatible one: {', '.join(MODELS[kind])}."
    )
