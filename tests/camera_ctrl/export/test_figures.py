from dataclasses import replace
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.image import imread

from camera_ctrl import InputError, export_file, export_plots, open_file
from camera_ctrl.display import Quantity, Scene, read_scene
from camera_ctrl.export.selection import Selection
from recon import Medium
from simulator import Phantom, serialise_phantom
from simulator.phantoms.shapes import Sphere
from tests.camera_ctrl.files.sample_files import LETTER, make_volume, write_result
from tests.camera_ctrl.jobs.runs import SMALL, make_random_fields, write_run


def read_svg_texts(path):
    return {"".join(node.itertext()) for node in ElementTree.parse(path).findall(".//{*}text")}


def test_letter_f_is_upright_whatever_the_user_style(images, tmp_path):
    with mpl.rc_context({"image.origin": "upper", "savefig.bbox": "tight", "savefig.transparent": True}):
        export_file(images, tmp_path / "a.png", frame=1, quantities=["permittivity"])
    pixels = imread(tmp_path / "a.png")
    assert pixels.shape[1] == pytest.approx(88 / 25.4 * 300, abs=1)

    def find_pixels(value):
        return np.abs(pixels - mpl.colormaps["YlGnBu"](value / 80)).max(axis=-1) < 0.01

    water = find_pixels(73)
    rows, columns = np.flatnonzero(water.sum(axis=1) > 100), np.flatnonzero(water.sum(axis=0) > 100)
    row_centres = np.linspace(rows[0], rows[-1], 2 * 24 + 1)[1::2].astype(int)
    column_centres = np.linspace(columns[0], columns[-1], 2 * 32 + 1)[1::2].astype(int)
    np.testing.assert_array_equal(find_pixels(5)[np.ix_(row_centres, column_centres)], LETTER[::-1] == 5)


def test_figure_has_units_uncertainty_and_flags(images, tmp_path):
    export_file(images, tmp_path / "a.svg", frame=2)
    texts = read_svg_texts(tmp_path / "a.svg")
    assert {"x (mm)", "z (mm)", "Conductivity (S/m)", "SIMULATED"} <= texts
    assert any("90 %" in text for text in texts) and any(text.startswith("FORCED") for text in texts)


def test_rejected_frame_shows_currents_and_reason(images, tmp_path):
    result = export_file(images, tmp_path / "a.svg", frame=3)
    assert "Currents (1/m)" in read_svg_texts(tmp_path / "a.svg") and "metal" in result.warnings[0]


def test_pdf_embeds_truetype_fonts(images, tmp_path):
    export_file(images.with_name("run.h5"), tmp_path / "a.PDF")
    content = (tmp_path / "a.PDF").read_bytes()
    assert content.startswith(b"%PDF") and b"/FontFile2" in content and b"/Type3" not in content


def test_blank_frames_draw_and_text_is_literal(tmp_path):
    zero = Scene(SMALL, 0 * make_random_fields(1)[0]).picture("amplitude_db")
    unknown = replace(zero, values=zero.values * np.nan, quantity=Quantity(r"$\odd$ <b>"))
    export_plots(tmp_path / "a.svg", [zero, unknown], simulated=False)
    texts = read_svg_texts(tmp_path / "a.svg")
    assert r"$\odd$ <b>" in texts and "SIMULATED" not in texts


def test_colour_limits_set_colour_bar(images, tmp_path):
    plot = Scene(SMALL, make_random_fields(1)[0]).picture("amplitude")
    export_plots(tmp_path / "a.svg", [plot], simulated=False, limits=[(0, 1000)])
    assert "1000" in read_svg_texts(tmp_path / "a.svg")
    export_file(
        images,
        tmp_path / "b.svg",
        frame=1,
        quantities=["permittivity", "conductivity"],
        limits={None: (0, 700), "conductivity": (0, 5000)},
    )
    assert {"700", "5000"} <= read_svg_texts(tmp_path / "b.svg")


def test_only_currents_are_labelled_with_focal_depth(images):
    with open_file(images) as file:
        scene = replace(read_scene(file, 1), depth_m=0.02)
    assert scene.picture("currents").title == "Currents, y = 20 mm"
    assert scene.picture("conductivity").title == "Conductivity"


def test_comparison_has_one_scale_and_shows_ground_truth(tmp_path):
    phantom = Phantom("ball", (Sphere(Medium(20, 0.5), (0.02, 0, 0), 0.008),))
    header = {
        "phantom_content": serialise_phantom(phantom),
        "phantom_offset_m": (0, 0, 0.01),
        "phantom_angle_deg": 180,
    }
    paths = [write_result(tmp_path / f"{name}.h5", make_volume(), **header) for name in "ab"]
    with open_file(paths[0]) as first, open_file(paths[1]) as second:
        content = Selection(limits=(5, 60)).build_figure([first, second], with_truth=True)
    assert (content.column_titles, len(content.plots)) == (["a.h5", "b.h5", "Ground truth"], 18)
    assert {plot.compute_limits() for plot in content.plots[:9]} == {(5, 60)}
    assert content.plots[2].get_value(-20, 10) == pytest.approx(20)
    assert content.plots[2].get_value(20, 10) == pytest.approx(73)

    runs = [
        write_run(tmp_path / f"{scale}.h5", np.full((1, *SMALL.shape), scale), phantom="deleted.toml")
        for scale in (1, 700)
    ]
    export_file(runs, tmp_path / "a.svg", quantities=["amplitude"])
    assert {"1.h5", "700.h5", "800"} <= read_svg_texts(tmp_path / "a.svg")
    assert (tmp_path / "a.svg").read_text("utf-8").count(">Amplitude (Es/Ei)<") == 1
    with pytest.raises(InputError, match="no quantity in common"):
        export_file([runs[0], paths[0]], tmp_path / "b.svg")
