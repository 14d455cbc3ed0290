"""A frame as two large and four small plots, with their tools."""

import math

from PyQt6.QtCore import QSize, Qt, pyqtSignal
from PyQt6.QtGui import QShowEvent
from PyQt6.QtWidgets import QSizePolicy, QSplitter, QVBoxLayout, QWidget

from camera_ctrl.display import QUANTITIES, Scene
from camera_ctrl.live.reconstruction_worker import LOADING_REASON
from ui.window.preferences import Preferences
from ui.window.views.plot_view import PlotView, link_views
from ui.window.views.probes import ProfileProbe, RegionProbe
from ui.window.widgets.controls import Choice, Label, Toggle, create_row, create_strip

_EPS, _SIGMA = "permittivity", "conductivity"
LAYOUTS = {
    "Tissue": [_EPS, _SIGMA, "amplitude", "phase", "currents", "spectrum"],
    "Field": ["amplitude", "phase", "amplitude_db", "real", "imaginary", "currents"],
    "Currents": ["currents", "spectrum", "amplitude", "phase", _EPS, _SIGMA],
    "Uncertainty": [_EPS, f"{_EPS}_uncertainty", _SIGMA, f"{_SIGMA}_uncertainty", "currents", "spectrum"],
    "Truth": [_EPS, f"true_{_EPS}", f"{_EPS}_error", _SIGMA, f"true_{_SIGMA}", f"{_SIGMA}_error"],
}


class TitleMenu(Choice):
    """A plot's title as a drop-down list of quantities, no wider than its current text."""

    def __init__(self) -> None:
        super().__init__({name: quantity.title for name, quantity in QUANTITIES.items()})
        self.setObjectName("plotTitle")
        self.currentIndexChanged.connect(self.updateGeometry)
        if menu := self.view():
            menu.setMinimumWidth(260)

    def sizeHint(self) -> QSize:
        return QSize(
            self.fontMetrics().horizontalAdvance(self.currentText()) + 32, super().sizeHint().height()
        )

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint()


class SceneView(QWidget):
    """Each plot's title selects its quantity. The probes' charts replace the small plots.

    Without a quantitative image, the tissue layout is replaced by the currents and the rejection reason.
    """

    rearranged = pyqtSignal()

    def __init__(self, name: str, preferences: Preferences, region: RegionProbe | None = None) -> None:
        super().__init__()
        self.scene: Scene | None = None
        self._time_s = 0.0
        self._placeholder = ""
        self._preferences, self._key = preferences, f"{name}/pictures"
        stored_names = preferences.get_text(self._key).split()
        self._names = (
            stored_names if len(stored_names) == 6 and {*stored_names} <= {*QUANTITIES} else LAYOUTS["Tissue"]
        )
        self.choices = [TitleMenu() for _ in range(6)]
        self.views = [PlotView(choice) for choice in self.choices]
        self._probed_index = 0
        link_views(self.views)
        self.profile, self.region = ProfileProbe(), region or RegionProbe()
        self.layouts = {title: Toggle(title) for title in LAYOUTS}
        self.note = Label(variant="warning", wrap=True)
        self.note.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.note.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.object_depth = Label(variant="muted")
        self.object_depth.setToolTip(
            "The estimated y of the object's centre. Check distance_mm if it is wrong."
        )
        self.reason = Label(name="reason", wrap=True)
        self.lock = Toggle(
            "Lock limits", tooltip="Freeze the colour limits. Right-click a plot to enter them."
        )
        self.show_profile = Toggle(
            "Profile", tooltip="Plot the values along a line. Click a large plot to probe it."
        )
        self.show_region = Toggle("Region", tooltip="Plot a disc's mean and standard deviation against time.")

        self._small, self._plots = create_strip(*self.views[2:]), create_strip(self.profile, self.region)
        rows = QSplitter(Qt.Orientation.Vertical)
        rows.setHandleWidth(6)
        rows.addWidget(create_strip(*self.views[:2]))
        rows.addWidget(create_strip(self._small, self._plots))
        rows.setSizes([6300, 3700])
        preferences.bind_widget(f"{name}/rows", rows)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 6, 0, 6)
        tools = self.lock, self.show_profile, self.show_region
        bar = create_row(*self.layouts.values(), self.note, self.object_depth, *tools, spacing=2)
        bar.setStretchFactor(self.note, 1)
        layout.addLayout(bar)
        layout.addWidget(self.reason)
        layout.addWidget(rows, 1)

        for choice in self.choices:
            choice.activated.connect(lambda: self.show_quantities([menu.key for menu in self.choices]))
        for index in (0, 1):
            self.views[index].canvas.picked.connect(lambda _, index=index: self._select_probed_view(index))
        for title, button in self.layouts.items():
            button.clicked.connect(lambda _, title=title: self.show_quantities(LAYOUTS[title]))
        self.lock.toggled.connect(self._lock_limits)
        self.show_profile.toggled.connect(self._update_layout)
        self.show_region.toggled.connect(self._update_layout)
        self._update_layout()

    def draw(self, scene: Scene, time_s: float) -> None:
        self.scene, self._time_s = scene, time_s
        if self.isVisible() or self.show_region.isChecked():
            self._draw_plots()

    def show_placeholder(self, text: str) -> None:
        """Replace the plots by `text`."""
        self.scene, self._placeholder = None, text
        self._draw_plots()

    def show_quantities(self, names: list[str]) -> None:
        self._names = names
        self._preferences.setValue(self._key, " ".join(names))
        self._update_layout()

    def get_view(self, name: str) -> PlotView:
        return self.views[self.shown.index(name)]

    @property
    def shown(self) -> list[str]:
        """The names of the displayed quantities, the large plots first."""
        names = (
            LAYOUTS["Currents"]
            if self._rejection_reason and self._names == LAYOUTS["Tissue"]
            else self._names
        )
        return names[: 2 if self._is_probing else 6]

    @property
    def views_on_screen(self) -> list[PlotView]:
        return self.views[: len(self.shown)]

    @property
    def needs_ground_truth(self) -> bool:
        return self.show_profile.isChecked() or any("true" in name or "error" in name for name in self.shown)

    @property
    def _rejection_reason(self) -> str:
        """Why the frame has no tissue maps. It is empty while the method loads, to keep the layout."""
        scene = self.scene
        if scene is None or scene.image is None or scene.image.reason == LOADING_REASON:
            return ""
        return scene.get_unavailable_reason("permittivity") if scene.image.permittivity is None else ""

    @property
    def _is_probing(self) -> bool:
        return self.show_profile.isChecked() or self.show_region.isChecked()

    def showEvent(self, event: QShowEvent | None) -> None:
        self._draw_plots()

    def _select_probed_view(self, index: int) -> None:
        if index != self._probed_index:
            self._probed_index = index
            self._update_layout()

    def _lock_limits(self, locked: bool) -> None:
        for view in self.views:
            view.locked = locked
        self._draw_plots()

    def _update_layout(self) -> None:
        for title, button in self.layouts.items():
            button.setChecked(LAYOUTS[title] == self._names)
        self._small.setVisible(not self._is_probing)
        self._plots.setVisible(self._is_probing)
        for probe, button in ((self.profile, self.show_profile), (self.region, self.show_region)):
            probe.setVisible(button.isChecked())
        self._draw_plots()
        self.rearranged.emit()

    def _draw_plots(self) -> None:
        scene = self.scene
        for index, (view, name) in enumerate(zip(self.views, self.shown, strict=False)):
            self.choices[index].choose(name)
            if scene is None:
                view.show_placeholder(self._placeholder if index < 2 else "")
            elif (plot := scene.picture(name)) is None:
                reason = scene.get_unavailable_reason(name)
                view.show_placeholder("No quantitative image" if reason == self._rejection_reason else reason)
            else:
                view.draw(plot)
        self._update_notes(scene)
        self._update_probes(scene)

    def _update_notes(self, scene: Scene | None) -> None:
        if scene and scene.image and scene.forced:
            self.reason.set_status(f"Forced despite rejection: {scene.image.reason}", "danger")
        else:
            self.reason.set_status(self._rejection_reason, "warning")
        shows_tissue = any(name.startswith((_EPS, _SIGMA)) for name in self._names)
        self.reason.setVisible(shows_tissue and bool(self.reason.text()))
        notes = []
        if scene and (scene.reference or scene.is_change):
            notes.append("Change from the reference")
        if scene and scene.depth_m:
            notes.append(f"Currents focused at y = {1e3 * scene.depth_m:g} mm")
        self.note.setText(". ".join(notes))
        depth_m = scene.image.object_depth_m if scene and scene.image else None
        depth_mm = math.nan if depth_m is None else 1e3 * float(depth_m)
        self.object_depth.setText("" if math.isnan(depth_mm) else f"Object at y ≈ {depth_mm:z.0f} mm")

    def _update_probes(self, scene: Scene | None) -> None:
        index = self._probed_index if self.views[self._probed_index].plot else 1 - self._probed_index
        view, name = self.views[index], self.shown[index]
        true_name = f"true_{name}"
        for probe, button in ((self.profile, self.show_profile), (self.region, self.show_region)):
            probe.attach(view if button.isChecked() else None)
        if self.show_profile.isChecked():
            has_ground_truth = scene and true_name in QUANTITIES and not scene.reference
            self.profile.measure(
                name, view.plot, scene.picture(true_name) if scene and has_ground_truth else None
            )
        if self.show_region.isChecked():
            self.region.measure(name, view.plot, self._time_s)
