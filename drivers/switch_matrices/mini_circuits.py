"""Mini-Circuits ZTVX 2 x N switch matrices, over Telnet."""

import re
import time

from drivers.errors import BadReply, CommandRefused, UnknownModel
from drivers.switch_matrices.base import AnalyserPort, SwitchMatrix
from drivers.transport import Link
from drivers.transport.serial_port import hail


class MiniCircuitsMatrix(SwitchMatrix):
    """A matrix with the analyser on A1 and A2, and antenna 0 on N1. Every command has a reply."""

    def __init__(self, link: Link, *, settle_s: float = 0.03) -> None:
        super().__init__(link, settle_s=settle_s)
        link.terminator = "\r\n"
        link.handshake = self._synchronise_link

    def identify(self) -> str:
        model, serial_number = (self._send_query(query).partition("=")[2] for query in ("MN?", "SN?"))
        if not (match := re.match(r"ZTVX-(\d+)", model)):
            raise UnknownModel(f"{self.link.name} has the model name {model[:60]!r}, which is not a ZTVX.")
        self.port_count = int(match[1])
        return f"Mini-Circuits,{model},{serial_number}"

    def _select_antenna(self, port: AnalyserPort, antenna: int) -> None:
        command = f":PATH:A{port}:N{antenna + 1}"
        with self.link.exchange():
            if not (reply := self._send_query(command)).startswith("1"):
                raise CommandRefused(f"{self.link.name} answered {command} with {reply[:60]!r}.")

    def _is_selected(self, port: AnalyserPort, antenna: int) -> bool:
        query = f":PATH:A{port}?"
        with self.link.exchange():
            reply = self._send_query(query)
            if not (match := re.fullmatch(r"(?:A\d:)?N?(\d{1,3})", reply)):
                raise BadReply(f"{self.link.name} answered {query} with {reply[:60]!r}.")
        return int(match[1]) == antenna + 1

    def _send_query(self, command: str, prefix: str = "") -> str:
        """Return the next reply that starts with `prefix` and is not empty."""
        with self.link.exchange():
            self.link.write(command)
            deadline = time.monotonic() + self.link.timeout_s
            while not (reply := self.link.read_line(deadline - time.monotonic())) or not reply.startswith(
                prefix
            ):
                pass
            return reply

    def _synchronise_link(self) -> None:
        # This discards the greeting. Repeats of MN? may still be answered, and the reply to SN? follows them.
        hail(self.link, lambda: "MN?", lambda line: "MN=" in line)
        self._send_query("SN?", prefix="SN=")
