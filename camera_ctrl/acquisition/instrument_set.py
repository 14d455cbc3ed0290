"""The instruments of one configuration: their connections, identities and RF output."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from camera_ctrl.acquisition.rf_switch import RfState, RfSwitch
from camera_ctrl.acquisition.watchdog import Watchdog
from camera_ctrl.config import Config
from drivers import InstrumentError, open_instrument

log = logging.getLogger(__name__)

#: Asks the user to turn the turntable to an angle in degrees, and returns once that is done.
type RotationPrompt = Callable[[float], object]


def get_instrument_arguments(config: Config, kind: str) -> dict[str, Any]:
    """Return the arguments of `drivers.open_instrument` for the instrument of this `kind`."""
    section = config.instruments[kind]
    named = {"kind": kind, "address": section.address, "model": section.model, "timeout_s": section.timeout_s}
    return section.options | named


class InstrumentSet:
    """Connects on construction, with RF off. If one instrument fails, the others are released.

    Attributes:
        drivers: The connected drivers by kind.
        identities: The maker, model and serial number of each instrument that takes part in a scan.
    """

    def __init__(
        self,
        config: Config,
        *,
        use_watchdog: bool = True,
        ask: RotationPrompt | None = None,
        on_rf: Callable[[RfState], object] | None = None,
    ) -> None:
        self.drivers: dict[str, Any] = {}
        self._emitter_kind = "source" if config.source else "analyser"
        with ExitStack() as stack:
            watchdog = None
            if use_watchdog:
                watchdog = Watchdog(get_instrument_arguments(config, self._emitter_kind))
                stack.callback(watchdog.close)
            for kind in config.instruments:
                arguments = get_instrument_arguments(config, kind)
                if ask and kind == "turntable" and arguments["model"].lower() == "manual":
                    arguments["ask"] = ask
                self.drivers[kind] = stack.enter_context(open_instrument(**arguments))
            self.identities = {
                kind: _strip_firmware(driver.identity)
                for kind, driver in self.drivers.items()
                if kind != "turntable"
            }
            self.simulated = any(driver.simulated for driver in self.drivers.values())
            self.rf = RfSwitch(self.drivers[self._emitter_kind], watchdog, on_rf)
            self._connections = stack.pop_all()

    def reconnect(self) -> None:
        """Open new connections to the instruments of a scan. They are then unconfigured, with RF off.

        Raises:
            InstrumentError: If one cannot be reached, or has another identity.
        """
        for kind, expected in self.identities.items():
            driver = self.drivers[kind]
            driver.connect()
            if kind == self._emitter_kind:
                self.rf.mark_off()
            if (actual := _strip_firmware(driver.identity)) != expected:
                raise InstrumentError(f"{driver.link.name} is now {actual!r}, not {expected!r}.")

    def get_snapshot(self) -> dict[str, dict[str, Any]]:
        """Return each instrument's identity, address and read-back settings, by kind."""
        return {
            kind: {"identity": driver.identity, "address": driver.link.address, **driver.settings}
            for kind, driver in self.drivers.items()
        }

    def close(self) -> None:
        """Make every instrument safe and release it, whichever of them fails.

        Raises:
            RfStateUnknown: If RF cannot be confirmed off.
        """
        try:
            self.rf.close()
        finally:
            try:
                self._connections.close()
            except InstrumentError as error:
                # RF was handled above, and an instrument that is unreachable cannot be made any safer.
                log.warning("%s", error)


def _strip_firmware(identity: str) -> str:
    """Keep maker, model and serial number: a firmware update does not make it another instrument."""
    return ",".join(part.strip() for part in identity.split(",")[:3])
