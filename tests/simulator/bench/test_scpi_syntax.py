"""Properties of the bench's SCPI parser."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from simulator.bench.instruments.scpi_syntax import (
    NumericParameter,
    ScpiError,
    compile_header,
    parse_message,
)

MNEMONICS = ("SENSe", "FREQuency", "STARt")
HEADER = compile_header("[SENSe#]:FREQuency:STARt?")


@given(st.tuples(*(st.integers(1, len(mnemonic)) for mnemonic in MNEMONICS)), st.booleans())
def test_header_matches_only_short_and_long_forms(lengths, is_lower_case):
    text = ":".join(mnemonic[:length] for mnemonic, length in zip(MNEMONICS, lengths, strict=True)) + "?"
    ((header, _),) = parse_message(text.lower() if is_lower_case else text)
    is_valid = all(length in (4, len(mnemonic)) for mnemonic, length in zip(MNEMONICS, lengths, strict=True))
    assert bool(HEADER.fullmatch(header)) == is_valid


@given(st.floats(0, 9), st.sampled_from([("", 1), (" Hz", 1), ("kHz", 1e3), (" MHZ", 1e6), ("ghz", 1e9)]))
def test_number_is_scaled_by_its_unit(value, unit):
    assert NumericParameter(0.0, 0, 1e10).parse_value(f"{value!r}{unit[0]}") == pytest.approx(value * unit[1])


@given(st.text("0123456789.+-eE GHZMINAX", max_size=12), st.booleans())
def test_number_is_in_range_or_rejected(text, clips):
    try:
        assert 1 <= NumericParameter(2, 1, 100, clips).parse_value(text) <= 100
    except ScpiError as error:
        assert error.code in ((-104,) if clips else (-104, -222))


@given(st.text(";:,*?\"'(@) \tAb1"))
def test_any_message_parses_to_absolute_headers(message):
    for header, parameters in parse_message(message):
        assert header.startswith(":") and header == header.upper() and all(parameters)
