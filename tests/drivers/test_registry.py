import subprocess
import sys

import pytest

from drivers import get_driver_class, open_analyser, open_instrument, open_source
from drivers.errors import UnknownModel


@pytest.mark.parametrize(
    ("kind", "identity", "expected"),
    [
        ("analyser", "Keysight Technologies,N5247A,US51370533,A.10.49.04", ["pna"]),
        ("analyser", "Agilent Technologies,E8362B,MY0,A.07.50", ["pna"]),
        ("analyser", "Rohde-Schwarz,ZNB8-4Port,1311601044103158,2.86", ["znb"]),
        ("analyser", "Rohde&Schwarz,ZVA50-4Port,1145111052100151,3.60", ["znb"]),
        ("analyser", "CMT, M5065, 23047001, 25.3.1/2", ["cmt"]),
        ("analyser", "LibreVNA,LibreVNA-GUI,206039903350,1.6.5", ["librevna"]),
        ("source", "Agilent Technologies, N5183B, MY62221294, B.01.96", ["mxg"]),
        ("source", "Agilent Technologies, N5173B, MY0, B.01.96", ["mxg"]),
        ("source", "Rohde&Schwarz,SMB100A,1406.6000k02/101623,3.1.19.15-3.20.390.24", ["smb"]),
        ("source", "Rohde&Schwarz,SGS100A,1416.0505k02/103074,3.1.19.7", ["sgs"]),
        ("source", "Keysight Technologies,N5247A,US51370533,A.10.49.04", []),
        ("source", "1", []),
    ],
)
def test_real_identities_match_their_models(kind, identity, expected):
    models = {"analyser": ["pna", "znb", "cmt", "librevna"], "source": ["mxg", "smb", "sgs"]}[kind]
    assert [model for model in models if get_driver_class(kind, model).matches_identity(identity)] == expected


def test_swapped_addresses_are_reported(lab):
    with pytest.raises(UnknownModel, match=r"N5222B.*swapped"):
        open_source(lab.bench.addresses["analyser"])
    with pytest.raises(UnknownModel, match=r"N5183B.*swapped"):
        open_analyser(lab.bench.addresses["source"])
    assert lab.bench.received("analyser") == b"*IDN?\n"


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("mxq", {}, "Choose from auto, mxg, smb"),
        ("no_such_module:Thing", {}, "cannot be loaded"),
        ("no_such_file.py:Thing", {}, "cannot be loaded"),
        ("drivers:Nothing", {}, "cannot be loaded"),
        ("drivers.retinas.standard:StandardRetina", {}, "subclass of drivers.Source"),
        ("drivers:Source", {}, "does not implement .*configure"),
        ("MXG", {"chanel": "A"}, "Invalid options.*chanel"),
        ("synthhd", {"channel": "C"}, "channel must be"),
    ],
)
def test_invalid_model_is_rejected_before_connecting(lab, model, options, message):
    with pytest.raises(UnknownModel, match=message):
        open_instrument("source", lab.bench.addresses["source"], model, **options)
    assert lab.bench.received("source") == b""


def test_drivers_and_bench_import_no_large_library():
    code = "import sys, drivers, simulator.remote, simulator.bench.server; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"torch", "pyvisa", "scipy", "PyQt6"} & set(loaded.split())
