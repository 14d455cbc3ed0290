import re
import runpy
import sys
from pathlib import Path

SCRIPT = Path(__file__).parents[1] / "examples" / "camera_paper.py"


def test_quick_mode_writes_each_figure_and_the_table(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [str(SCRIPT), str(tmp_path / "paper"), "--quick"])
    runpy.run_path(str(SCRIPT), run_name="__main__")
    assert len(list(tmp_path.glob("paper/*.png"))) == 6
    assert "ssim_real" in (tmp_path / "paper" / "scores.csv").read_text()
    distance_mm = int(re.search(r"peak (\d+) mm from the tumour", capsys.readouterr().out)[1])
    assert abs(distance_mm - 31) <= 4  # one pixel around the figure in docs/methods.md
