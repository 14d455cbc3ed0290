"""Any SCPI switch, described by command templates and channel numbers."""

from collections.abc import Sequence

from drivers.errors import CommandRefused, UnknownModel
from drivers.scpi import ScpiInstrument
from drivers.switch_matrices.base import AnalyserPort, SwitchMatrix
from drivers.transport import Link


class ScpiSwitchMatrix(ScpiInstrument, SwitchMatrix):
    """A switch in which one channel connects one analyser port to one antenna.

    Args:
        port1_channels: For each antenna, the channel to port 1. A string such as "1101,1205" closes several
            relays of a cascade. The default is 1001, 1002, ...
        port2_channels: The same for port 2. The default is 2001, 2002, ...
        close: The command that closes {channel}.
        open: The command that opens {channel}. Leave it empty for RF multiplexers, which reject it and open
            the previous channel themselves.
        query: The query that returns 1 for each closed relay of {channel}. Leave it empty if there is none.
        settle_s: The delay after switching.
    """

    def __init__(
        self,
        link: Link,
        *,
        port1_channels: Sequence[int | str] = (),
        port2_channels: Sequence[int | str] = (),
        close: str = "ROUT:CLOS (@{channel})",
        open: str = "",
        query: str = "ROUT:CLOS? (@{channel})",
        settle_s: float = 0.03,
    ) -> None:
        super().__init__(link, settle_s=settle_s)
        for name, template in (("close", close), ("open", open), ("query", query)):
            if (template or name == "close") and "{channel}" not in str(template):
                raise UnknownModel(f"The switch option {name} must contain {{channel}}, got {template!r}.")
        for name, channels in (("port1_channels", port1_channels), ("port2_channels", port2_channels)):
            if not isinstance(channels, list | tuple | range) or len(set(map(str, channels))) < len(channels):
                raise UnknownModel(f"The switch option {name} must list distinct channels, got {channels!r}.")
        if len(port1_channels) != len(port2_channels) or (open and not port1_channels):
            raise UnknownModel(
                "The switch options port1_channels and port2_channels must each list one channel for each "
                f"antenna, got {len(port1_channels)} and {len(port2_channels)}."
            )
        self.port_count = len(port1_channels) or None
        self._channels = {1: port1_channels, 2: port2_channels}
        self._close_template, self._open_template, self._query_template = close, open, query
        #: The antenna last selected for each port on this connection.
        self._antennas: dict[AnalyserPort, int] = {}

    def identify(self) -> str:
        self._antennas = {}
        self.link.write("*CLS")
        return super().identify()

    def make_safe(self) -> None:
        """Open every listed channel, if the switch can. An earlier program may have left several closed."""
        if self._open_template:
            self._antennas = {}
            for port in self._channels:
                for antenna in range(self.port_count or 0):
                    self._send_template(self._open_template, port, antenna)

    def _select_antenna(self, port: AnalyserPort, antenna: int) -> None:
        previous = self._antennas.get(port, antenna)
        if self._open_template and previous != antenna:
            self._send_template(self._open_template, port, previous)
        self._antennas[port] = antenna
        self._send_template(self._close_template, port, antenna)
        if previous != antenna and self._is_selected(port, previous):
            raise CommandRefused(
                f"{self.link.name} left antenna {previous} connected to port {port}. "
                'Set the switch option open, such as "ROUT:OPEN (@{channel})".'
            )

    def _is_selected(self, port: AnalyserPort, antenna: int) -> bool:
        if not self._query_template:
            return self._antennas.get(port) == antenna
        with self.link.exchange():
            reply = self.link.query(self._format_template(self._query_template, port, antenna))
            return all(map(self._parse_number, reply.split(",")))

    def _send_template(self, template: str, port: int, antenna: int) -> None:
        self._send(["{command}"], command=self._format_template(template, port, antenna))

    def _format_template(self, template: str, port: int, antenna: int) -> str:
        channel = self._channels[port][antenna] if self.port_count else 1000 * port + antenna + 1
        return template.replace("{channel}", str(channel))
