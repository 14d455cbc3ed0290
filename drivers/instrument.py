"""The base classes of all instruments, and of those that emit RF."""

import math
from abc import ABC, abstractmethod
from typing import ClassVar, Self

from drivers.cancellation import interruptible
from drivers.errors import (
    BadReply,
    CommandRefused,
    InstrumentError,
    RfStateUnknown,
    SettingsLost,
    UnknownModel,
)
from drivers.transport import Link

#: Every identity on the virtual bench contains this text.
SIMULATED_MARKER = "SIMULATED"

type Settings = dict[str, float | int | bool | str]


class Instrument(ABC):
    """One instrument on a link. The constructor sends nothing; `connect` opens the link."""

    kind: ClassVar[str]
    #: Applies when the address is a serial port.
    baud_rate: ClassVar[int] = 115_200
    #: Whether a second connection closes the first.
    is_single_client: ClassVar[bool] = False

    def __init__(self, link: Link) -> None:
        self.link = link
        self.identity = ""
        #: The values read back by the last `configure`; empty until then.
        self.settings: Settings = {}

    @property
    def simulated(self) -> bool:
        """Whether the instrument is part of the virtual bench."""
        return SIMULATED_MARKER in self.identity

    def connect(self) -> None:
        """Open or reopen the link, identify the instrument and make it safe. `settings` is cleared.

        Raises:
            InstrumentError: Any step failed. The link is closed.
        """
        self.link.close()
        self.identity, self.settings = "", {}
        try:
            self.identity = self.identify()
            self.make_safe()
        except BaseException:
            self.link.close()
            raise

    def close(self) -> None:
        """Make the instrument safe, and close the link even if that fails. This is idempotent."""
        try:
            if self.identity:
                with interruptible(None):
                    self.make_safe()
        finally:
            self.identity, self.settings = "", {}
            self.link.close()

    def identify(self) -> str:
        """Return manufacturer, model, serial number and firmware, as far as the instrument reports them."""
        return type(self).__name__

    @abstractmethod
    def make_safe(self) -> None:
        """Switch RF and diodes off, and stop any motion."""

    def _parse_number(self, reply: str) -> float:
        try:
            return float(reply)
        except ValueError:
            raise BadReply(f"{self.link.name} sent {reply[:60]!r} where a number was expected.") from None

    def _verify_setting(self, name: str, requested: float, reply: str, tolerance: float) -> float:
        """Return the value read back. Instruments round values, and some clip them, without an error."""
        actual = self._parse_number(reply)
        if not abs(actual - requested) <= tolerance:
            raise CommandRefused(
                f"{self.link.name} was sent {name} = {requested:.12g} but set {actual:.12g}. "
                "Choose a value within its range."
            )
        return actual

    def _validate_option(self, name: str, value: object, minimum: float = -math.inf) -> float:
        """Return a constructor option that must be a finite number of at least `minimum`."""
        if isinstance(value, int | float) and math.isfinite(value) and value >= minimum:
            return value
        bound = f" of at least {minimum:g}" if math.isfinite(minimum) else ""
        raise UnknownModel(f"The {self.kind} option {name} must be a finite number{bound}, got {value!r}.")

    def _require_configured(self) -> None:
        if not self.settings:
            raise SettingsLost(f"{self.link.name} has not been configured since it was connected.")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Emitter(Instrument):
    """An instrument with an RF output, which is off after `connect`, `configure` and `close`."""

    _rf_requested = False
    _rf_may_be_on = False

    def rf_on(self) -> None:
        """Switch RF on, at the configured frequency and power only.

        Raises:
            SettingsLost: The instrument is not configured, or its settings have changed.
            CommandRefused: The output stayed off.
        """
        self._require_configured()
        self._check_settings()
        self._rf_requested = self._rf_may_be_on = True
        if not self._switch_rf(True):
            raise CommandRefused(f"{self.link.name} did not switch RF on. Check for a tripped protection.")

    def rf_off(self) -> None:
        """Switch RF off and read the state back. This cannot be interrupted.

        Raises:
            RfStateUnknown: The read-back failed, or reports RF on.
        """
        self._rf_requested = False
        cause = f"{self.link.name} still reports RF on."
        with interruptible(None):
            # A connection that closed undetected fails once; the second attempt uses a new one.
            for _ in range(2):
                try:
                    if not self._switch_rf(False):
                        self._rf_may_be_on = False
                        return
                except InstrumentError as error:
                    cause = str(error)
        raise RfStateUnknown(f"RF MAY STILL BE ON. Switch the {self.kind} off by hand. {cause}")

    def make_safe(self) -> None:
        self.rf_off()

    def close(self) -> None:
        try:
            # A failed reconnection clears the identity, but RF must still be switched off.
            if self._rf_may_be_on and not self.identity:
                self.rf_off()
        finally:
            super().close()

    @abstractmethod
    def rf_is_on(self) -> bool:
        """Query the state of the output."""

    @abstractmethod
    def check(self) -> None:
        """Verify the settings, the RF state and the synthesiser's lock.

        Raises:
            SettingsLost: A setting or the RF state differs from the commanded one.
            LockLost: The synthesiser is unlocked or unlevelled.
        """

    @abstractmethod
    def _check_settings(self) -> None:
        """Raise `SettingsLost` unless the settings equal those that `configure` read back."""

    @abstractmethod
    def _switch_rf(self, on: bool) -> bool:
        """Command the output, and return the state read back."""
