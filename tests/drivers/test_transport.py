"""The transport on PyVISA and pyserial. A project and number in a comment is a public bug report."""

import os
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest

from drivers import Interrupted, interruptible, log_traffic, open_analyser, open_retina, report_waits
from drivers.errors import BadReply, ConnectionLost, ReplyTimeout
from drivers.transport import make_link
from tests.drivers.conftest import LONG_TIMEOUT_S, SHORT_TIMEOUT_S, requires_pty


@contextmanager
def serve_replies(*replies):
    """Yield the address of a server that answers each line with the next reply, and then with none."""

    def serve_client():
        with listener.accept()[0] as client, client.makefile("rb") as lines:
            for reply, _ in zip(replies, lines, strict=False):
                client.sendall(reply)
            lines.read()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve_client, daemon=True).start()
        yield f"TCPIP::127.0.0.1::{listener.getsockname()[1]}::SOCKET"


@contextmanager
def open_scripted_link(*replies):
    with serve_replies(*replies) as address:
        link = make_link("analyser", address, timeout_s=LONG_TIMEOUT_S)
        yield link
        link.close()


def encode_block(payload):
    return f"#{len(str(len(payload)))}{len(payload)}".encode() + payload


def test_block_payload_may_contain_any_byte():  # pyvisa 118
    rng = np.random.default_rng(0)
    payloads = [
        b"\nab\ncd\n",
        b"\n" * 5000,
        b";#14",
        b"",
        *(rng.bytes(n) for n in rng.integers(1, 300_000, 8)),
    ]
    replies = [
        reply for payload in payloads for reply in (b"1;'a';" + encode_block(payload) + b"\r\n", b"next\n")
    ]
    with open_scripted_link(*replies) as link:
        for payload in payloads:
            assert link.query_block("DATA?") == ("1;'a'", payload)
            assert link.query("*IDN?") == "next"


@pytest.mark.parametrize("reply", [b"#0abc\n", b"#x12\n", b"#2-1abc\n", b"#12abc\n", b"#2 1a\n"])
def test_malformed_block_raises_bad_reply(reply):
    with open_scripted_link(reply) as link, pytest.raises(BadReply):
        link.query_block("DATA?")


@pytest.mark.parametrize("reply", [b"#14abcd", b"#14ab", b"#"])
def test_unterminated_block_times_out(reply):  # pyvisa 348
    with open_scripted_link(reply) as link, pytest.raises(ReplyTimeout):
        link.query_block("DATA?", SHORT_TIMEOUT_S)


def test_unresponsive_host_times_out():  # pyvisa-py 88
    with serve_replies() as address, pytest.raises(ReplyTimeout, match=f"analyser at {address}"):
        open_analyser(address, timeout_s=SHORT_TIMEOUT_S)


def test_refused_connection_names_instrument():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        port = bound.getsockname()[1]
        with pytest.raises(ConnectionLost, match=f"analyser at .*{port}.*cannot be reached"):
            open_analyser(f"TCPIP::127.0.0.1::{port}::SOCKET")
        with pytest.raises(ConnectionLost, match=f"retina at .*{port}.*cannot be reached"):
            open_retina(f"socket://127.0.0.1:{port}")


def test_invalid_address_names_instrument(tmp_path):
    for address in (str(tmp_path / "ttyUSB0"), "nonsense://x", "NONSENSE::1::SOCKET"):
        with pytest.raises(ConnectionLost, match="retina at"):
            open_retina(address)


@requires_pty
def test_asrl_address_uses_driver_baud_rate(lab):
    device = lab.build_bench(serial="pty").bench.addresses["retina"]
    with open_retina(f"ASRL{device}::INSTR", timeout_s=LONG_TIMEOUT_S) as retina:
        import termios

        descriptor = os.open(device, os.O_RDONLY | os.O_NOCTTY)
        assert termios.tcgetattr(descriptor)[4] == termios.B115200
        os.close(descriptor)
        with pytest.raises(ReplyTimeout):
            retina.link.read_line(0.01)
        retina.select(1, 2)
        assert lab.bench.truth().selected == 10


def test_sockets_have_tcp_nodelay(lab):  # instro 156
    for connection in (
        lab.open_driver("analyser").link._socket,
        lab.open_driver("retina").link._port._socket,
    ):
        assert connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


@pytest.mark.parametrize("fault", ["late-reply", "cut-reply", "unterminated-reply"])
@pytest.mark.parametrize(
    ("kind", "first", "second", "answer"),
    [
        ("analyser", "*IDN?", "TRIG:SOUR?", "IMM"),
        ("retina", "ID?", "OFF", "OK"),
        ("source", "v0", "v2", "HD"),
        ("turntable", "?", "G21", "ok"),
    ],
)
def test_late_or_truncated_reply_is_discarded(lab, fault, kind, first, second, answer):
    # pyvisa-py 376, pyserial 248, Qcodes 1672
    link = lab.build_bench(source="synthhd").open_driver(kind).link
    lab.bench.inject(fault, kind, **({"duration_s": 0.6} if fault == "late-reply" else {}))
    link.send(first.encode() + b"\n" * (kind in ("analyser", "retina")))
    with pytest.raises(ReplyTimeout):
        link.read_line(0 if fault == "late-reply" else 0.05)
    assert link.query(second) == answer


def test_reply_to_previous_client_is_discarded(lab):  # Qcodes 1672
    link = lab.open_driver("retina").link
    lab.bench.inject("late-reply", "retina", duration_s=0.1)
    link.write("TEMP?\nSEL 1")
    link.send(b"partial li")
    link.close()
    assert lab.open_driver("retina").shape == (6, 8)


def test_closed_connection_raises_connection_lost(lab):
    for kind in ("analyser", "retina"):
        link = lab.open_driver(kind).link
        lab.bench.inject("dropped-connection", kind)
        with pytest.raises(ConnectionLost):
            link.query("*IDN?")
        assert link.query("*IDN?")


def test_concurrent_queries_get_own_replies(lab):  # pyvisa 726
    lab.start_camera(paced=True, noise_db=-90)
    temperature_c = lab.retina.temperature_c()
    done = threading.Event()

    def poll_status():
        while not done.wait(0.001):
            lab.analyser.check()
            assert lab.analyser.link.query("SENS1:SWE:POIN?") == "+96"
            assert lab.retina.temperature_c() == pytest.approx(temperature_c, abs=0.3)

    with ThreadPoolExecutor() as pool:
        watcher = pool.submit(poll_status)
        try:
            for _ in range(10):
                lab.assert_field_is_measured()
        finally:
            done.set()
        watcher.result()


@pytest.mark.parametrize(("kind", "query"), [("analyser", "*IDN?"), ("retina", "ID?")])
def test_read_can_be_cancelled(lab, kind, query):  # bluesky 1012
    link, cancel = lab.open_driver(kind).link, threading.Event()
    threading.Timer(0.05, cancel.set).start()
    with interruptible(cancel), pytest.raises(Interrupted):
        link.read_line(timeout_s=1000)
    assert "SIMULATED" in link.query(query)


def test_traffic_log_has_both_directions_and_truncates_blocks(lab, tmp_path):
    with log_traffic(tmp_path / "traffic.log"):
        lab.start_camera().measure_points()
    lab.source.link.query("*OPT?")
    text = (tmp_path / "traffic.log").read_text()
    assert r"source    > 'SOUR:FREQ 2450000000.000\n'" in text
    assert r"retina    < 'DONE 96\r\n'" in text
    assert "... 773 bytes" in text
    assert "*OPT?" not in text


def test_wait_reports_heartbeats_even_when_shielded(lab):
    link, heartbeats = lab.open_driver("analyser").link, []
    with report_waits(lambda: heartbeats.append(None)), interruptible(None), pytest.raises(ReplyTimeout):
        link.read_line(SHORT_TIMEOUT_S)
    count = len(heartbeats)
    link.query("*IDN?")
    assert len(heartbeats) == count >= 2
