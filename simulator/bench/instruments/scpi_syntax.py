"""The syntax of SCPI headers and parameters."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

_ERROR_TEXTS = {
    -104: "Data type error",
    -108: "Parameter not allowed",
    -109: "Missing parameter",
    -113: "Undefined header",
    -211: "Trigger ignored",
    -213: "Init ignored",
    -221: "Settings conflict",
    -222: "Data out of range",
    -224: "Illegal parameter value",
    -350: "Queue overflow",
}
_UNITS = {"": 1, "HZ": 1, "KHZ": 1e3, "MHZ": 1e6, "GHZ": 1e9, "DBM": 1, "S": 1, "MS": 1e-3, "US": 1e-6}
_NUMBER = re.compile(r"([+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:E[+-]?\d+)?)\s*([A-Z]*)")


class ScpiError(Exception):
    """An entry of the error queue. `text` defaults to the standard text of `code`."""

    def __init__(self, code: int, text: str = "") -> None:
        super().__init__(code)
        self.code, self.text = code, text or _ERROR_TEXTS[code]


def get_short_form(mnemonic: str) -> str:
    """Return `mnemonic` without its lower-case letters, such as "FREQ" for "FREQuency"."""
    return re.sub("[a-z]", "", mnemonic)


@lru_cache(maxsize=1024)
def compile_header(notation: str) -> re.Pattern[str]:
    """Compile a header in a manual's notation to a pattern for the headers that `parse_message` returns.

    Args:
        notation: Such as "[SENSe#]:BANDwidth|BWIDth[:RESolution]?", where # is an optional suffix of 1.
    """
    pattern = ""
    for bracket, names, suffix in re.findall(r"(\[?):?([*\w|]+)(#?)", notation):
        forms = [
            re.escape(form) for name in names.split("|") for form in (name.upper(), get_short_form(name))
        ]
        pattern += f"(?::(?:{'|'.join(forms)}){'1?' * len(suffix)}){'?' * len(bracket)}"
    return re.compile(pattern + re.escape("?") * notation.endswith("?"))


@lru_cache(maxsize=1024)
def parse_message(message: str) -> tuple[tuple[str, tuple[str, ...]], ...]:
    """Return the absolute upper-case header and the parameters of each command in `message`."""
    commands, path = [], ""
    for command in _split_unquoted(message, ";"):
        header, *parameters = command.split(None, 1)
        header = header.upper()
        if header.startswith("*"):
            header = f":{header}"
        else:
            header = header if header.startswith(":") else f"{path}:{header}"
            path = header.rpartition(":")[0]
        commands.append((header, _split_unquoted(parameters[0], ",") if parameters else ()))
    return tuple(commands)


def _split_unquoted(text: str, separator: str) -> tuple[str, ...]:
    """Split at each `separator` that is outside quotes and outside the parentheses of a channel list."""
    parts = re.findall(rf"""(?:[^{separator}"'(]+|"[^"]*"?|'[^']*'?|\([^)]*\)?)+""", text)
    return tuple(part.strip() for part in parts if part.strip())


def parse_string(text: str) -> str:
    """Return `text` without its quotes, or raise `ScpiError` if it is not quoted."""
    if len(text) < 2 or text[0] != text[-1] or text[0] not in "\"'":
        raise ScpiError(-104)
    return text[1:-1]


@dataclass(frozen=True)
class NumericParameter:
    """A number, which is an integer if `default` is. Outside its range it is rejected, unless it `clips`."""

    default: float
    minimum: float
    maximum: float
    clips: bool = False
    #: If given, a value is rounded up to one of these times a power of ten.
    steps: tuple[float, ...] = ()

    def parse_value(self, text: str) -> Any:
        text = text.upper()
        if text in ("MIN", "MINIMUM", "MAX", "MAXIMUM"):
            return type(self.default)(self.minimum if text.startswith("MIN") else self.maximum)
        if not (match := _NUMBER.fullmatch(text)) or match[2] not in _UNITS:
            raise ScpiError(-104)
        value = float(match[1]) * _UNITS[match[2]]
        if not (self.clips or self.minimum <= value <= self.maximum):
            raise ScpiError(-222)
        value = min(max(value, self.minimum), self.maximum)
        if self.steps:
            value = min(s * 10.0**n for n in range(9) for s in self.steps if s * 10.0**n >= value)
        return round(value) if isinstance(self.default, int) else float(value)


@dataclass(frozen=True)
class EnumParameter:
    """One of the space-separated `mnemonics`, stored in its short form. The first is the default."""

    mnemonics: str
    is_quoted: bool = False

    @property
    def default(self) -> str:
        return get_short_form(self.mnemonics.split()[0])

    def parse_value(self, text: str) -> Any:
        text = (parse_string(text) if self.is_quoted else text).upper()
        for mnemonic in self.mnemonics.split():
            if text in (mnemonic.upper(), get_short_form(mnemonic)):
                return get_short_form(mnemonic)
        raise ScpiError(-224)


@dataclass(frozen=True)
class BooleanParameter:
    """0, 1, OFF or ON."""

    default: bool = False

    def parse_value(self, text: str) -> Any:
        return EnumParameter("0 1 OFF ON").parse_value(text) in ("1", "ON")


type Parameter = NumericParameter | EnumParameter | BooleanParameter
