import re
from pathlib import Path

import numpy as np
import pytest

from recon import Geometry, Medium, reconstruct

PAGE = Path(__file__).parents[1] / "docs" / "recipes.md"
TUMOUR_XZ_M = (0.025, 0.015)


def test_recipes_run_in_order_and_recover_the_tumour(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for recipe in re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL):
        exec(recipe, names)

    for currents in (names["currents"], names["change"]):
        row, column = np.unravel_index(np.abs(currents).argmax(), currents.shape)
        assert (names["x_m"][column], names["z_m"][row]) == pytest.approx(TUMOUR_XZ_M, abs=0.006)
    assert names["permittivity"].item() == pytest.approx(53, abs=0.5)
    assert names["spot"].mean > 2 * np.median(names["profile"].values)
    assert {"change.pdf", "images.mat", "imported.h5"} <= {path.name for path in tmp_path.iterdir()}


def test_documented_custom_method_recovers_a_weak_slab(tmp_path):
    blocks = re.findall(r"```python\n(.*?)```", PAGE.with_name("methods.md").read_text("utf-8"), re.DOTALL)
    (tmp_path / "my_file.py").write_text(next(block for block in blocks if "my_file.py" in block))
    geometry, slab = Geometry(), Medium(72.5, 1.0)
    # A wide slab of low contrast only delays the wave.
    field = np.full(
        geometry.shape, np.exp(-0.02j * (slab.compute_wavenumber(2.45e9) - geometry.wavenumber)) - 1
    )
    image = reconstruct(field, geometry, method=f"{tmp_path / 'my_file.py'}:estimate_maps")
    assert image.permittivity == pytest.approx(72.5, abs=0.02)
    assert image.conductivity == pytest.approx(1, abs=0.01)


def test_architecture_page_names_only_existing_paths():
    text = PAGE.with_name("architecture.md").read_text("utf-8")
    paths = re.findall(r"`((?:camera_ctrl|drivers|recon|simulator|ui|tests)/[\w./]*)`", text)
    assert paths and [path for path in paths if not (PAGE.parents[1] / path).exists()] == []
