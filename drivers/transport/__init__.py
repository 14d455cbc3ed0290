"""Byte transport to an instrument, over VISA or a serial port."""

import os
import re

from drivers.transport.link import Link
from drivers.transport.serial_port import SerialLink
from drivers.transport.traffic import log_traffic
from drivers.transport.visa import VisaLink

__all__ = ["Link", "SerialLink", "VisaLink", "is_visa_address", "log_traffic", "make_link"]

_VISA_SERIAL_ADDRESS = re.compile(r"ASRL(.+?)(?:::INSTR)?", re.IGNORECASE)


def is_visa_address(address: str) -> bool:
    """Return whether `address` is a VISA resource other than a serial port."""
    return "::" in address and "://" not in address and not _VISA_SERIAL_ADDRESS.fullmatch(address)


def make_link(
    kind: str, address: str, *, timeout_s: float = 2.0, baud_rate: int = 115_200, exclusive: bool = True
) -> Link:
    """Create a link, which opens on first use.

    Args:
        kind: The kind of instrument, for messages.
        address: A VISA resource, a serial device or a pyserial URL. An `ASRL` resource is opened as a serial
            device, so that `baud_rate` applies and recovery does not reopen the port.
        timeout_s: The timeout for one reply.
        baud_rate: The speed of a serial device.
        exclusive: Whether to lock a serial device.
    """
    if is_visa_address(address):
        return VisaLink(kind, address, timeout_s)
    if match := _VISA_SERIAL_ADDRESS.fullmatch(address):
        address = match[1]
        if address.isdecimal():
            address = f"COM{address}" if os.name == "nt" else f"/dev/ttyS{int(address) - 1}"
    return SerialLink(kind, address, timeout_s, baud_rate, exclusive)
