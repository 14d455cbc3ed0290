"""Properties of the drivers' SCPI parsers, and of their agreement with the bench's parser."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from drivers.analysers.copper_mountain import CopperMountainAnalyser
from drivers.errors import BadReply, InstrumentError, ReplyTimeout
from drivers.scpi import join_commands, split_replies
from drivers.transport import Link
from simulator.bench.instruments.scpi_syntax import parse_message

ascii_text = st.text(";,:#\"'() a1", max_size=8)
quoted_strings = ascii_text.map(lambda text: '"' + text.replace('"', '""') + '"')
replies = st.text("+-.,1E", max_size=8) | quoted_strings.map("-113,".__add__)
headers = st.sampled_from(["*CLS", "*ESR?", "OUTP", "SENS1:FREQ:CW", "CALC1:PAR:CAT:EXT?"])


class ScriptedLink(Link):
    """A link that receives `data` in fragments of `fragment_size` bytes, and then times out."""

    def __init__(self, data, fragment_size=1 << 16):
        super().__init__("analyser", "memory", timeout_s=100)
        self._fragments = [
            data[start : start + fragment_size] for start in range(0, len(data), fragment_size)
        ]

    def _receive_bytes(self, timeout_s):
        if not self._fragments:
            raise ReplyTimeout("The script has ended.")
        return self._fragments.pop(0)

    _open_connection = _close_connection = _send_bytes = lambda *_: None


@given(st.lists(replies, min_size=1))
def test_split_replies_inverts_joining(expected):
    assert split_replies(";".join(expected)) == expected


@given(st.lists(st.tuples(headers, st.lists(quoted_strings | st.integers().map(str), max_size=3))))
def test_joined_commands_each_start_from_root(commands):
    message = join_commands(f"{header} {','.join(parameters)}" for header, parameters in commands)
    assert parse_message(message) == tuple((f":{header}", tuple(values)) for header, values in commands)


@given(st.binary(max_size=300), st.sampled_from(["", "1", "+1;'a'"]), st.integers(1, 40), st.integers(3, 9))
def test_block_is_decoded_from_any_fragmentation(payload, text, fragment_size, digit_count):
    header = f"{text}{';' * bool(text)}#{digit_count}{len(payload):0{digit_count}}".encode()
    link = ScriptedLink(header + payload + b"\nnext\n", fragment_size)
    assert link.query_block("DATA?") == (text, payload)
    assert link.read_line() == "next"


@given(
    st.lists(st.sampled_from([b"#", b";", b"\n", b"1", b"2", b"0", b"-", b"\xff", b" ", b"a"])).map(b"".join)
)
def test_arbitrary_block_reply_returns_or_raises_instrument_error(data):
    try:
        text, payload = ScriptedLink(data).query_block("DATA?")
    except InstrumentError as error:
        assert isinstance(error, BadReply | ReplyTimeout)
    else:
        assert "\n" not in text and (payload or b"") in data


def create_analyser(data, point_count):
    analyser = CopperMountainAnalyser(ScriptedLink(b"1\n" + data + b"\n"))
    analyser.settings = {"points": point_count, "bandwidth_hz": 1e3, "trigger": "software"}
    return analyser


@given(arrays(np.float32, 2, elements=st.floats(-(2.0**100), 2.0**100, width=32)))
def test_ascii_data_keep_single_precision(values):
    text = ",".join(f"{value:+.11E}" for value in values)
    assert create_analyser(text.encode(), 1).measure_point() == complex(*values)


@pytest.mark.parametrize("text", [b"", b"1.5", b"1,5,2,25", b"1,x", b"1;2", b"#14abcd"])
def test_malformed_data_raise_bad_reply(text):
    with pytest.raises(BadReply):
        create_analyser(text, 1).measure_point()
