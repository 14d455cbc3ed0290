"""A simulated SCPI instrument: a table of settings, an error queue and the status registers."""

import inspect
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

import simpy

from simulator.bench.clock import Process
from simulator.bench.instruments.base import SimulatedInstrument
from simulator.bench.instruments.scpi_syntax import (
    EnumParameter,
    NumericParameter,
    Parameter,
    ScpiError,
    compile_header,
    parse_message,
)
from simulator.bench.ports import Connection

if TYPE_CHECKING:
    from simulator.bench.model import Bench

#: By header in a manual's notation. A handler takes the parameters, and returns a reply, None, or an event
#: whose value is the reply.
type Handlers = dict[str, Callable[..., Any]]
#: The header and the parameter type of each key of `state`.
type SettingTable = Mapping[str, tuple[str, Parameter]]

_ERROR_QUEUE_LENGTH = 30
_OPERATION_COMPLETE, _DEVICE_ERROR, _EXECUTION_ERROR, _COMMAND_ERROR, _POWER_ON = 1, 8, 16, 32, 128


class StatusRegister:
    """A SCPI status register, whose event part latches transitions of its condition part, not its level."""

    def __init__(self) -> None:
        self.condition = self.event = 0
        #: The masks of the rising and the falling bits that are latched.
        self.masks = {"PTR": 32767, "NTR": 0}

    def set_condition(self, condition: int) -> None:
        rising, falling = condition & ~self.condition, self.condition & ~condition
        self.event |= (rising & self.masks["PTR"]) | (falling & self.masks["NTR"])
        self.condition = condition

    def get_handlers(self, header: str) -> Handlers:
        """Return the commands of the register whose header is `header`."""
        return {
            f"{header}:CONDition?": lambda: self.condition,
            f"{header}[:EVENt]?": self._pop_event,
            f"{header}:PTRansition": lambda mask: self._set_mask("PTR", mask),
            f"{header}:NTRansition": lambda mask: self._set_mask("NTR", mask),
        }

    def _pop_event(self) -> int:
        event, self.event = self.event, 0
        return event

    def _set_mask(self, name: str, mask: str) -> None:
        self.masks[name] = NumericParameter(0, 0, 65535).parse_value(mask)


class SimulatedScpiInstrument(SimulatedInstrument):
    """A failed query gets no reply. `*OPC?` and `*WAI` block their connection until the operation ends."""

    identity: ClassVar[str]
    settings: ClassVar[SettingTable] = {}
    #: Keysight sends +201, +2.45E+009 and "text"; R&S sends 201, 2450000000 and 'text'.
    has_keysight_format: ClassVar[bool] = False
    reply_separator: ClassVar[bytes] = b";"

    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        #: The questionable status register that the model's faults are reported in.
        self.status = StatusRegister()
        handlers = self.get_handlers()
        for name, (header, parameter) in self.settings.items():
            handlers.setdefault(
                header,
                lambda text, *, name=name, kind=parameter: self.set_value(name, kind.parse_value(text)),
            )
            handlers.setdefault(f"{header}?", lambda limit=None, *, name=name: self._query_value(name, limit))
        self._handlers = [(compile_header(header), handler) for header, handler in handlers.items()]
        self._handler_cache: dict[str, tuple[Callable[..., Any], range]] = {}
        self.state: dict[str, Any] = {}
        self.errors: list[ScpiError] = []
        #: Triggered when the operation in progress ends; None if there is none.
        self.operation: simpy.Event | None = None
        self._event_status = _POWER_ON
        self._is_completion_requested = False
        self.apply_preset()

    def get_handlers(self) -> Handlers:
        """Return the commands that do more than store or return one of `settings`."""
        return {
            "*IDN?": lambda: self.identity,
            "*RST": self.reset_instrument,
            "*CLS": self.clear_status,
            "*ESR?": self._pop_event_status,
            "*STB?": lambda: 4 * bool(self.errors),
            "*OPC": self._request_completion,
            "*OPC?": lambda: self._reply_after_operation(1),
            "*WAI": lambda: self._reply_after_operation(None),
            "SYSTem:ERRor[:NEXT]?": lambda: self.format_error(self.errors.pop(0) if self.errors else None),
            "SYSTem:ERRor:COUNt?": lambda: len(self.errors),
        }

    def apply_preset(self) -> None:
        self.state = {name: parameter.default for name, (_, parameter) in self.settings.items()}

    def reset_instrument(self) -> None:
        self.apply_preset()
        self.end_operation()
        self.bench.update_rf_state()

    def set_value(self, name: str, value: Any) -> None:
        self.state[name] = value

    def cycle_power(self) -> None:
        self.clear_status()
        self._event_status = _POWER_ON
        self.reset_instrument()

    def clear_status(self) -> None:
        self.errors.clear()
        self.status.event, self._event_status, self._is_completion_requested = 0, 0, False

    def start_operation(self) -> None:
        self.operation = self.operation or self.env.event()

    def end_operation(self) -> None:
        if self.operation is not None:
            self.operation.succeed()
        self.operation = None
        if self._is_completion_requested:
            self._event_status |= _OPERATION_COMPLETE
        self._is_completion_requested = False

    def report_error(self, error: ScpiError) -> None:
        self._event_status |= {1: _COMMAND_ERROR, 2: _EXECUTION_ERROR}.get(-error.code // 100, _DEVICE_ERROR)
        if len(self.errors) < _ERROR_QUEUE_LENGTH:
            self.errors.append(error)
        else:
            self.errors[-1] = ScpiError(-350)

    def format_error(self, error: ScpiError | None) -> str:
        code, text = (error.code, error.text) if error else (0, "No error")
        return f'{self.format_value(code)},"{text}"'

    def format_string(self, text: str) -> str:
        return f'"{text}"' if self.has_keysight_format else f"'{text}'"

    def format_value(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        if isinstance(value, bool):
            return str(int(value))
        if not self.has_keysight_format:
            return f"{value:.13g}"
        if isinstance(value, int):
            return f"{value:+d}"
        return f"{value:+.11E}".replace("E+", "E+0").replace("E-", "E-0")

    def receive_bytes(self, connection: Connection, data: bytes) -> None:
        connection.input += data
        if not connection.is_busy:
            connection.is_busy = True
            self.env.process(self._process_messages(connection))

    def _process_messages(self, connection: Connection) -> Process:
        while (message := connection.pop_line()) is not None:
            replies = []
            for header, parameters in parse_message(message):
                reply = self._execute_command(header, parameters)
                if isinstance(reply, simpy.Event):
                    reply = yield reply
                if isinstance(reply, bytes):
                    replies.append(reply)
                elif reply is not None:
                    replies.append(self.format_value(reply).encode("ascii", "replace"))
            if replies:
                connection.send_reply(self.reply_separator.join(replies) + b"\n")
        connection.is_busy = False

    def _execute_command(self, header: str, parameters: tuple[str, ...]) -> Any:
        try:
            if header not in self._handler_cache:
                self._handler_cache[header] = self._find_handler(header)
            handler, valid_counts = self._handler_cache[header]
            if len(parameters) not in valid_counts:
                raise ScpiError(-109 if len(parameters) < valid_counts.start else -108)
            return handler(*parameters)
        except ScpiError as error:
            self.report_error(error)
            return None

    def _find_handler(self, header: str) -> tuple[Callable[..., Any], range]:
        """Return the handler, and the valid numbers of parameters."""
        for pattern, handler in self._handlers:
            if pattern.fullmatch(header):
                signature = inspect.signature(handler)
                positional = [p for p in signature.parameters.values() if p.kind != p.KEYWORD_ONLY]
                return handler, range(sum(p.default is p.empty for p in positional), len(positional) + 1)
        raise ScpiError(-113)

    def _query_value(self, name: str, limit: str | None) -> Any:
        parameter = self.settings[name][1]
        if limit is not None and isinstance(parameter, NumericParameter):
            return parameter.parse_value(limit)
        if isinstance(parameter, EnumParameter) and parameter.is_quoted:
            return self.format_string(self.state[name])
        return self.state[name]

    def _pop_event_status(self) -> int:
        event_status, self._event_status = self._event_status, 0
        return event_status

    def _request_completion(self) -> None:
        self._is_completion_requested = True
        if self.operation is None:
            self.end_operation()

    def _reply_after_operation(self, reply: int | None) -> Any:
        def wait_for_operation(operation: simpy.Event) -> Process:
            yield operation
            return reply

        return reply if self.operation is None else self.env.process(wait_for_operation(self.operation))
