import csv
import runpy
import sys
from pathlib import Path

SCRIPT = Path(__file__).parents[1] / "examples" / "ring_paper.py"


def test_quick_mode_writes_figures_and_beats_paper_on_circular_model(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", [str(SCRIPT), str(tmp_path / "paper"), "--quick"])
    runpy.run_path(str(SCRIPT), run_name="__main__")
    assert {path.name for path in tmp_path.glob("paper/*.png")} == {"permittivity.png", "conductivity.png"}
    (row,) = csv.DictReader((tmp_path / "paper" / "errors.csv").read_text().splitlines())
    assert (row["case"], row["method"]) == ("circular model", "qp-bim")
    assert float(row["permittivity_error"]) < 0.4  # the paper reports 0.44
