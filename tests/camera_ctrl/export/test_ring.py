import numpy as np
import pytest
from matplotlib import colormaps
from matplotlib.image import imread
from scipy.io import loadmat

from camera_ctrl import InputError, export_file, format_description
from camera_ctrl.display import build_ring_plots
from camera_ctrl.tomography import load_tomogram, read_scan
from tests.camera_ctrl.export.test_figures import read_svg_texts
from tests.test_format_compatibility import DATA_DIRECTORY

SCAN, TOMOGRAM = DATA_DIRECTORY / "ring-scan.h5", DATA_DIRECTORY / "tomogram.h5"


def test_tomogram_is_described_and_exported_as_simulated(tmp_path):
    tomogram, text = load_tomogram(TOMOGRAM), format_description(TOMOGRAM)
    assert text.startswith("SIMULATED") and "qp-bim-unet" in text and "1.15 GHz" in text
    export_file(TOMOGRAM, tmp_path / "a.svg", truth=True)
    expected_texts = {"x (mm)", "y (mm)", "Conductivity (S/m)", "Ground truth", "SIMULATED"}
    assert expected_texts <= read_svg_texts(tmp_path / "a.svg")
    export_file(TOMOGRAM, tmp_path / "a.mat")
    saved = loadmat(tmp_path / "a.mat", squeeze_me=True)
    np.testing.assert_array_equal(saved["permittivity"], tomogram.permittivity)
    np.testing.assert_allclose(saved["y_m"], tomogram.y_m)
    assert (saved["dimensions"], saved["method"], saved["simulated"]) == ("y, x", "qp-bim-unet", 1)


def test_figure_has_the_colours_of_the_window(tmp_path):
    plot = build_ring_plots(load_tomogram(TOMOGRAM), read_scan(SCAN).truth)["true_permittivity"]
    export_file(TOMOGRAM, tmp_path / "a.png", quantities=["true_permittivity"])
    background = colormaps[plot.quantity.colour_map](plot.values[0, 0] / plot.compute_limits()[1])
    assert np.mean(np.abs(imread(tmp_path / "a.png") - background).max(axis=-1) < 0.01) > 0.15


def test_ring_scan_is_exported_with_antennas(tmp_path):
    export_file(SCAN, tmp_path / "a.mat")
    saved = loadmat(tmp_path / "a.mat", simplify_cells=True)
    np.testing.assert_array_equal(saved["scattered"], read_scan(SCAN).scan.scattered)
    np.testing.assert_allclose(np.hypot(*saved["ring"]["sources_m"].T), 0.10)

    export_file(SCAN, tmp_path / "a.csv")
    last_row = np.genfromtxt(tmp_path / "a.csv", delimiter=",", names=True)[-1]
    assert (last_row["frequency_hz"], last_row["source"], last_row["receiver"]) == (1.15e9, 18, 18)
    with pytest.raises(InputError, match="invert it"):
        export_file(SCAN, tmp_path / "a.png")


@pytest.mark.parametrize("path", [TOMOGRAM, DATA_DIRECTORY / "volume.h5"])
def test_unvalidated_tumour_score_is_never_drawn(path, tmp_path):
    result = export_file(path, tmp_path / "a.svg")
    assert "not a finding" in result.warnings[0]
    assert not any("umour" in text for text in read_svg_texts(tmp_path / "a.svg"))
    with pytest.raises(InputError, match="no 'tumour' to draw"):
        export_file(path, tmp_path / "b.svg", quantities=["tumour"])
    export_file(path, tmp_path / "a.mat")
    export_file(path, tmp_path / "b.mat", quantities=["tumour"])
    assert "tumour" not in loadmat(tmp_path / "a.mat") and loadmat(tmp_path / "b.mat")["tumour"].max() > 0
