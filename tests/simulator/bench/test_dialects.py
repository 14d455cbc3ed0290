"""The replies of the simulated instruments to raw commands."""

import re
from pathlib import Path

import numpy as np
import pytest

from drivers.errors import TriggerMismatch
from drivers.transport import make_link
from recon import Geometry
from recon.ring.scan import PAPER_RING
from tests.drivers.conftest import LONG_TIMEOUT_S


@pytest.fixture
def open_link(lab):
    links = []

    def open_new_link(kind, **equipment):
        links.append(
            make_link(kind, lab.build_bench(**equipment).bench.addresses[kind], timeout_s=LONG_TIMEOUT_S)
        )
        return links[-1]

    yield open_new_link
    for link in links:
        link.close()


@pytest.mark.parametrize(
    ("analyser", "message", "reply"),
    [
        ("pna", "sense1:sweep:points 7;POIN?;:SWE:POIN? MAX", "+7;+100001"),
        ("pna", "SENS:FREQ:CW 2.45 GHz;*OPC?;CW?", "+1;+2.45000000000E+009"),
        ("pna", "SENS:SWEE:POIN?;:SYST:ERR?;ERR?", '-113,"Undefined header";+0,"No error"'),
        ("pna", "*CLS;SENS2:SWE:POIN?;*ESR?;*ESR?", "+32;+0"),
        ("pna", "*CLS;SENS:SWE:POIN 0;POIN?;*ESR?", "+201;+16"),
        ("pna", "SENS:SWE:POIN;:SYST:ERR?", '-109,"Missing parameter"'),
        ("pna", "TRIG:SOUR EXTernal;:INIT:CONT OFF;:TRIG:SOUR?", "MAN"),
        ("pna", "SENS:SWE:TRIG:MODE POIN;:TRIG:SCOP?;SCOP ALL;:SENS:SWE:TRIG:MODE?", "CURR;CHAN"),
        ("pna", "FORM:BORD?;:FORM REAL,64;:SYST:PRES;:FORM?;*RST;:FORM?", "NORM;REAL,64;ASC,0"),
        ("pna", "SYST:FPR;:CALC:PAR:MNUM?;CAT:EXT?", '"NO CATALOG"'),
        ("pna", "CALC:PAR:EXT 'a;b','B/R1,1';CAT:EXT?", '"CH1_S11_1,S11,a;b,B/R1,1"'),
        ("pna", "X;" * 40 + ":SYST:ERR:COUN?", "+30"),
        ("pna", "*CLS;:TRIG:SOUR EXT;:SENS:SWE:MODE SING;*OPC;*ESR?;MODE?", "+1;SING"),
        ("pna-l", "SENS:ROSC:SOUR:COND?;:SYST:ERR?", '-113,"Undefined header"'),
        ("e836x", "TRIG:TYPE EDGE;:SYST:ERR?", '-113,"Undefined header"'),
        ("cmt", "TRIG:OUTP:STAT ON;:TRIG:SOUR EXT;SOUR?;:SYST:ERR?", 'INT;-221,"Settings conflict"'),
        ("cmt", "TRIG:SOUR BUS;:INIT:CONT OFF;:TRIG:STAT?;:INIT;*OPC?;:TRIG:STAT?", "HOLD;1;WAIT"),
        ("cmt", "SENS:SWE:POIN 1;POIN?;:SOUR:POW 10;POW?", "2;5"),
        ("librevna", "*CLS;:SYST:ERR?;*ESR?", "32"),
        ("librevna", "VNA:ACQ:POINTS 9999;POINTS?;RUN?", "4501"),
        ("znb", "FORM:BORD?;:SENS:FREQ:CW?;:SENS:SWE:POIN?", "SWAP;1000000000;201"),
        ("znb", "TRIG:LINK 'POINt';LINK?;LINK SWE;:SYST:ERR?", "'POIN';-104,\"Data type error\""),
        ("znb", "INIT;:SYST:ERR?", '-213,"Init ignored"'),
        ("znb", "*CLS;:INIT:CONT OFF;:INIT;*OPC;*ESR?;*WAI;*ESR?", "0;1"),
    ],
)
def test_scpi_replies(open_link, analyser, message, reply):
    assert open_link("analyser", analyser=analyser).query(message) == reply


def test_commands_may_be_merged_or_split(open_link):
    link = open_link("analyser")
    for byte in b"SENS:SWE:POIN 5\r\nSENS:SWE:":
        link.send(bytes([byte]))
    link.send(b"POIN?\nTRIG:SOUR?\n")
    assert [link.read_line(), link.read_line()] == ["+5", "IMM"]


def test_opc_query_blocks_until_sweep_ends(open_link, lab):
    link = open_link("analyser", analyser="znb")
    link.write("INIT:CONT OFF;:SENS:SWE:POIN 96;TYPE POIN;:TRIG:SOUR EXT;LINK 'POIN';:INIT")
    link.write("*OPC?\nCALC:DATA? SDAT")
    retina = lab.open_driver("retina")
    retina.configure()
    retina.start_scan()
    retina.finish_scan(1)
    assert link.read_line() == "1"
    assert abs(np.float64(link.read_line().split(","))).max() < 9e37


@pytest.mark.parametrize(("analyser", "command"), [("pna", "TRIG:TYPE LEV"), ("znb", "SENS:SWE:TYPE CW")])
def test_wrong_trigger_mode_ends_sweep_early(lab, analyser, command):
    lab.start_camera(analyser=analyser).analyser.link.write(command)
    with pytest.raises(TriggerMismatch, match=f"after {48 if analyser == 'pna' else 1} triggers"):
        lab.run_scan()


def test_data_formats_encode_same_points(lab):
    points, link = lab.start_camera().measure_points().view(np.float32), lab.analyser.link
    np.testing.assert_array_equal(np.float32(link.query("FORM ASC;:CALC:DATA? SDATA").split(",")), points)
    payload = link.query_block("FORM REAL,64;:FORM:BORD NORM;:CALC:DATA? SDATA")[1]
    np.testing.assert_array_equal(np.frombuffer(payload, ">f8"), points)


def test_synthhd_number_ends_at_next_command(open_link):
    link = open_link("source", source="synthhd")
    link.send(b"C0f2450.50000000W-10.5C1f?C0f?W?")
    assert [link.read_line() for _ in range(3)] == ["1000.00000000", "2450.50000000", "-10.500"]


def test_retina_matches_documented_transcript(open_link):
    page = (Path(__file__).parents[3] / "docs" / "retina-protocol.md").read_text(encoding="utf-8")
    link = open_link("retina", geometry=Geometry(), analyser="znb", thermometer=False)
    transcript = re.findall(r"^([<>]) (.*)$", page, re.MULTILINE)
    assert len(transcript) > 20
    for direction, text in transcript:
        if direction == ">":
            link.write(text)
        else:
            assert link.read_line() == text


@pytest.mark.parametrize(
    "equipment",
    [
        {"source": "mxg"},
        {"source": "synthhd", "analyser": "znb"},
        {"analyser": "cmt"},
        {"analyser": "librevna", "ring": PAPER_RING},
        {"ring": PAPER_RING, "switch": "scpi"},
    ],
)
def test_bench_survives_random_input(lab, equipment):
    rng = np.random.default_rng(0)
    words = [
        *b"SENS:SWE:POIN SENS:SWE:MODE SING INIT CALC:DATA? SDATA FORM REAL CALC:PAR:MNUM".split(),
        *b"SOUR:POW *RST SEL STRIDE SETTLE SCAN STOP ECHO $J= G91 X F $G C f W v".split(),
        *b"TIMING SWEEP $H $# G10 L2 P6 TRIG:SING VNA:ACQ:SINGLE TRUE :PATH:A1:N ROUT:CLOS (@ )".split(),
        *b"? ; : , ' \" 0 -1 1e999 nan 9999999999 .".split(),
        *[b" ", b"\n"] * 8,
        b"\xb2",
        b"\x85",
    ]
    addresses = lab.build_bench(**equipment).bench.addresses
    for kind, address in addresses.items():
        link = make_link(kind, address)
        link.send(b"".join(words[index] for index in rng.integers(len(words), size=5000)) + rng.bytes(2000))
        link.send(b"\n")
        lab.bench.truth()
        link.close()
    lab.start_camera().measure_points()
