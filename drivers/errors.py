"""Instrument errors. Each message names the instrument, the cause and a remedy."""


class InstrumentError(Exception):
    """The base class of every instrument fault."""


class UnknownModel(InstrumentError):
    """No driver has this name or matches this identity, or the driver's options are invalid."""


class ConnectionLost(InstrumentError):
    """The instrument is unreachable, or the connection to it has closed."""


class ReplyTimeout(InstrumentError):
    """No complete reply arrived within the timeout."""


class BadReply(InstrumentError):
    """A reply violates the protocol."""


class CommandRefused(InstrumentError):
    """The instrument reported an error, or did not apply a setting."""


class SettingsLost(InstrumentError):
    """The settings differ from the configured ones, after a restart or a change by another client."""


class LockLost(InstrumentError):
    """A synthesiser is not locked to its reference, or its output is unlevelled."""


class Overload(InstrumentError):
    """An analyser's receiver was overloaded, or points are marked as not measured."""


class TriggerMismatch(InstrumentError):
    """The analyser received more or fewer triggers than the scan requires."""


class Stalled(InstrumentError):
    """The turntable did not reach its target angle."""


class AngleUnknown(InstrumentError):
    """The turntable's angle is unknown until `Turntable.home` or `Turntable.set_angle` succeeds."""


class RfStateUnknown(InstrumentError):
    """RF could not be confirmed off, so it may be on."""


class Interrupted(Exception):
    """The user cancelled a wait (see `drivers.interruptible`). This is not an instrument fault."""
