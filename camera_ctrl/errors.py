"""The two base classes of expected errors, and the subclasses that callers distinguish."""

from drivers.errors import InstrumentError, Interrupted, RfStateUnknown
from recon.errors import InputError

__all__ = ["CalibrationError", "InputError", "InstrumentError", "Interrupted", "RfStateUnknown"]


class CalibrationError(InputError):
    """The calibration is missing, or is not valid for the present state of the instruments."""
