"""The interface of a continuous-wave source."""

from abc import abstractmethod

from drivers.instrument import Emitter


class Source(Emitter):
    """A CW generator: `configure`, then `rf_on`, any number of `check` calls, and `rf_off`."""

    kind = "source"

    @abstractmethod
    def configure(self, frequency_hz: float, power_dbm: float, *, external_reference: bool = False) -> None:
        """Set an unmodulated carrier from any previous state, with RF off.

        Fills `settings` with `frequency_hz`, `power_dbm` and `external_reference` as read back.

        Args:
            frequency_hz: The carrier frequency.
            power_dbm: The power at the output connector.
            external_reference: Whether to lock to the 10 MHz reference input.

        Raises:
            CommandRefused: The instrument rejected or clipped a value.
            LockLost: The reference is missing. Some models detect that only in `rf_on` or `check`.
        """
