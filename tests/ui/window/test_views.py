from dataclasses import replace

import numpy as np
import pytest
from matplotlib import colormaps
from PyQt6.QtCore import QEvent, QPointF, QRectF, Qt
from PyQt6.QtGui import QMouseEvent
from PyQt6.QtWidgets import QApplication

import simulator
from camera_ctrl.display import QUANTITIES, Scene, VolumePlot
from camera_ctrl.live.reconstruction_worker import LOADING_REASON
from recon import Geometry, Image
from tests.ui.window.window_driver import get_pixel
from ui.window.views.scene_view import LAYOUTS, SceneView
from ui.window.views.volume_view import VolumeView
from ui.window.widgets.controls import Choice

GEOMETRY = Geometry(shape=(64, 48))
# Points (x, z) in mm on the letter F, whose mirror images and transposes lie in water.
INSIDE_POINTS = [(35, 47), (20, 12)]
OUTSIDE_POINTS = [(-35, 47), (35, -47), (47, 35), (-35, -47), (12, -20)]


def make_scene(values, **image):
    values = np.broadcast_to(values, GEOMETRY.shape).astype(np.float32)
    field = values.astype(np.complex64)
    return Scene(GEOMETRY, field, replace(Image(field, "field-unet", values, values), **image))


@pytest.fixture
def view(qtbot, preferences):
    view = SceneView("test", preferences)
    qtbot.addWidget(view)
    view.resize(1060, 660)
    view.show()
    return view


def move_mouse(view, horizontal, vertical):
    position = QPointF(get_pixel(view, horizontal, vertical))
    buttons = Qt.MouseButton.NoButton, Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier
    QApplication.sendEvent(
        view.canvas.viewport(), QMouseEvent(QEvent.Type.MouseMove, position, position, *buttons)
    )


def test_letter_f_is_upright_in_pixels_and_readout(view, qtbot):
    view.draw(make_scene(simulator.section(simulator.load_phantom("letter-f"), GEOMETRY)[0]), 0)
    qtbot.wait(20)
    card = view.views[0]
    origin, right, above = (get_pixel(card, *point) for point in ((0, 0), (50, 0), (0, 50)))
    assert right.x() - origin.x() > 40
    assert origin.y() - above.y() == pytest.approx(right.x() - origin.x(), abs=2)

    screen = card.canvas.grab().toImage()
    for points, permittivity in ((INSIDE_POINTS, 5), (OUTSIDE_POINTS, 73)):
        for point in points:
            colour = screen.pixelColor(get_pixel(card, *point) * screen.devicePixelRatio()).getRgbF()
            assert colour == pytest.approx(
                colormaps[QUANTITIES["permittivity"].colour_map](permittivity / 80), abs=0.02
            )
            move_mouse(card, *point)
            assert float(card.readout.text().split()[-1]) == pytest.approx(permittivity, abs=0.1)
            assert view.get_view("amplitude").readout.text().endswith(f"{permittivity:#.3g} Es/Ei")


def test_screen_follows_each_frame_and_zoom(view, qtbot):
    card, colour_map = view.views[0], colormaps[QUANTITIES["permittivity"].colour_map]

    def assert_screen_shows(permittivity):
        qtbot.wait(20)
        # Unlike `QWidget.grab`, this reads what was painted, without painting again.
        screen = view.screen().grabWindow(view.winId()).toImage()
        pixel = card.canvas.mapTo(view, get_pixel(card, -50, 0)) * screen.devicePixelRatio()
        assert screen.pixelColor(pixel).getRgbF() == pytest.approx(colour_map(permittivity / 80), abs=0.02)

    for permittivity in (10, 40):
        view.draw(make_scene(np.where(GEOMETRY.x_m < -0.03, permittivity, 70)), 0)
        assert_screen_shows(permittivity)
    card.canvas.zoom(QRectF(-85, -20, 40, 40))
    assert_screen_shows(40)


@pytest.mark.parametrize("value", [0, np.nan, np.inf])
def test_zero_nan_and_infinite_frames_draw(view, value):
    view.show_profile.click()
    for probing in (True, False):
        view.show_region.setChecked(probing)
        view.show_profile.setChecked(probing)
        for names in LAYOUTS.values():
            view.show_quantities(names)
            view.draw(make_scene(value), 0)
            view.grab()
            for name, card in zip(view.shown, view.views_on_screen, strict=True):
                is_available = not name.startswith("true_") and not name.endswith(("_error", "_uncertainty"))
                assert card.canvas.isVisible() == is_available
                if is_available:
                    assert (card.canvas.image.height(), card.canvas.image.width()) == card.plot.values.shape
                    assert -np.inf < card.canvas.limits[0] < card.canvas.limits[1] < np.inf
    view.show_quantities(LAYOUTS["Field"])
    view.draw(make_scene(0.1), 1)
    assert (
        view.get_view("amplitude_db").canvas.limits[0]
        <= -20
        <= view.get_view("amplitude_db").canvas.limits[1]
    )


def test_limits_follow_data_until_locked_or_set(view):
    card = view.get_view("amplitude")
    view.draw(make_scene(0.9), 0)
    view.lock.click()
    view.draw(make_scene(7), 1)
    assert card.canvas.limits == (0, 1)
    view.lock.click()
    assert card.canvas.limits == (0, 8)
    card.set_limits((2, 3))
    view.draw(make_scene(50), 2)
    assert card.canvas.limits == (2, 3)


def test_zoom_applies_to_same_axes_and_to_export(view):
    view.draw(make_scene(1), 0)
    spectrum = view.get_view("spectrum").canvas.box.viewRect()
    view.views[0].canvas.zoom(QRectF(0, 0, 40, 40))
    view.views[0].canvas.box.sigRangeChangedManually.emit([True, True])
    view.draw(make_scene(2), 1)
    assert view.get_view("phase").canvas.box.viewRect() == QRectF(0, 0, 40, 40)
    assert view.get_view("spectrum").canvas.box.viewRect() == spectrum
    plot, _ = view.get_view("phase").get_visible_plot()
    assert plot.horizontal.edges == pytest.approx((0, 40), abs=3.6)
    assert plot.values.shape == (plot.vertical.count, plot.horizontal.count)


def test_rejected_frame_shows_currents_and_reason(view):
    view.draw(make_scene(1, permittivity=None, conductivity=None, reason="the frame is <b>noise</b>"), 0)
    assert view.views[0].plot.title == "Currents"
    assert view.reason.isVisible()
    assert view.reason.text().endswith("the frame is <b>noise</b>")
    assert view.reason.textFormat() == Qt.TextFormat.PlainText
    view.draw(make_scene(1), 1)
    assert view.views[0].plot.title == "Relative permittivity"
    assert not view.reason.isVisible()


def test_layout_stays_while_method_loads_and_then_shows_object_depth(view):
    view.draw(make_scene(1, permittivity=None, conductivity=None, reason=LOADING_REASON), 0)
    assert (view.shown, view.reason.isVisible()) == (LAYOUTS["Tissue"], False)
    assert LOADING_REASON in view.views[0].message.text()
    view.draw(make_scene(1, object_depth_m=np.array(-0.012)), 1)
    assert view.object_depth.text() == "Object at y ≈ -12 mm"


def test_forced_image_is_marked(view):
    spread = np.full(GEOMETRY.shape, 4.0)
    view.layouts["Uncertainty"].click()
    view.draw(
        make_scene(1, forced=np.array(True), reason="a metal plate", permittivity_uncertainty=spread), 0
    )
    assert view.get_view("permittivity_uncertainty").plot.get_value(0, 0) == 4
    assert [card.warning.isVisible() for card in view.views] == [True, True, True, False, False, False]
    assert "a metal plate" in view.reason.text()


@pytest.mark.parametrize("is_title", [True, False])
def test_highlighted_row_of_drop_down_list_is_legible(view, qtbot, is_title):
    choice = view.choices[0] if is_title else Choice({"a": "first row", "b": "second row"})
    choice.show()
    choice.showPopup()
    rows = choice.view()
    image = rows.viewport().grab(rows.visualRect(rows.currentIndex()).adjusted(3, 3, -3, -3)).toImage()
    choice.hidePopup()
    lightness = [image.pixelColor(x, y).lightnessF() for x, y in np.ndindex(image.width(), image.height())]
    assert np.ptp(lightness) > 0.4


def test_region_history_is_bounded(view):
    view.show_region.click()
    view.draw(make_scene(3), 0)
    for second in range(1, 5000):
        view.region.measure("permittivity", view.views[0].plot, second)
    time_s, mean, _ = view.region.history.columns
    assert len(time_s) <= 1024
    assert (time_s[-1], mean[-1]) == pytest.approx((4999, 3), abs=8)


def test_click_in_slice_moves_other_slices(qtbot, preferences):
    axis_m = np.arange(-20, 21) * 2e-3
    values = np.zeros((41, 41, 41))
    values[30, 20, 5] = 60  # x = -30, y = 0, z = 20 mm
    volume = VolumeView()
    qtbot.addWidget(volume)
    volume.resize(1060, 660)
    volume.show()
    volume.draw({"permittivity": VolumePlot.from_axes(values, QUANTITIES["permittivity"], *[axis_m] * 3)})
    qtbot.wait(20)
    front, side, top = volume.views
    assert side.plot.values.max() == top.plot.values.max() == 0
    qtbot.mouseClick(front.canvas.viewport(), Qt.MouseButton.LeftButton, pos=get_pixel(front, -30, 20))
    assert side.plot.get_value(0, 20) == top.plot.get_value(-30, 0) == 60
