import pytest

from drivers import open_instrument
from drivers.contract import CLAUSES, NotApplicable, Subject
from drivers.contract.__main__ import main
from recon.ring.scan import PAPER_RING
from tests.drivers.conftest import LONG_TIMEOUT_S, requires_pty

PARTNERS = {"analyser": "retina", "retina": "analyser"}


@pytest.mark.parametrize(
    ("kind", "equipment"),
    [
        *(("source", {"source": model}) for model in ("mxg", "smb", "sgs", "synthhd")),
        *(("analyser", {"analyser": model}) for model in ("pna", "e836x", "znb", "cmt", "librevna")),
        *(("retina", {"retina": model}) for model in ("standard", "basic")),
        *(("turntable", {"homing": homing}) for homing in (False, True)),
        *(("switch", {"ring": PAPER_RING, "switch": model}) for model in ("minicircuits", "scpi")),
        *(
            pytest.param(kind, {"source": "synthhd", "serial": "pty"}, marks=requires_pty)
            for kind in ("source", "retina", "turntable")
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "-".join(map(str, value.values()))[-20:],
)
def test_each_model_passes_contract(lab, kind, equipment):
    addresses = lab.build_bench(**equipment).bench.addresses

    def make_connector(kind):
        options = {"settle_s": 0} if kind == "switch" else {}
        return kind and (lambda: open_instrument(kind, addresses[kind], timeout_s=LONG_TIMEOUT_S, **options))

    skipped_count = 0
    for check in CLAUSES[kind]:
        try:
            check(Subject(make_connector(kind), make_connector(PARTNERS.get(kind))))
        except NotApplicable:
            skipped_count += 1
        assert not lab.bench.rf_on, check.__name__
    # The timed scan, and for the LibreVNA every external trigger.
    assert skipped_count == {"cmt": 1, "basic": 1, "librevna": 5}.get(equipment.get(kind), 0)
    assert lab.bench.truth().peak_power_dbm <= Subject.power_dbm


def test_manual_turntable_passes_contract():
    prompted_deg = []
    for check in CLAUSES["turntable"]:
        check(Subject(lambda: open_instrument("turntable", "", "manual", ask=prompted_deg.append)))
    assert prompted_deg == [0, 10, -10, 0, 0, 10, 0]


def test_contract_command_reports_violated_check(lab, tmp_path, capsys):
    (tmp_path / "faulty.py").write_text(
        "from drivers.sources.keysight_mxg import KeysightMxg\n"
        "class Faulty(KeysightMxg):\n"
        "    def close(self):\n"
        "        self.link.close()\n"
    )
    address = lab.bench.addresses["source"]
    assert main(["source", address, "--model", f"{tmp_path / 'faulty.py'}:Faulty"]) == 1
    failed = [line for line in capsys.readouterr().out.splitlines() if line.startswith("FAILED")]
    assert len(failed) == 1 and "RF is on after close" in failed[0]
    assert main(["source", address]) == 0
