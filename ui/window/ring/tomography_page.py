"""The tomography page: measure, open or simulate a ring scan, and invert it."""

from collections.abc import Sequence
from pathlib import Path

import camera_ctrl
from camera_ctrl import tomography
from ui.window.page import HDF5, Page
from ui.window.preferences import Preferences
from ui.window.ring.measure_panel import MeasurePanel
from ui.window.ring.panels import InvertPanel, ResultPanel, SimulatePanel
from ui.window.ring.scanner_adapter import ScannerAdapter
from ui.window.ring.tomogram_view import TomogramView
from ui.window.threads.latest_value import LatestValueChannel
from ui.window.views.plot_view import PlotView
from ui.window.widgets.banner import Banner
from ui.window.widgets.dialogs import format_name_filter, prompt_input_file, prompt_output_file
from ui.window.widgets.status_card import CardAction

_SCANS = format_name_filter("Scans and tomograms", dict.fromkeys((".h5", *camera_ctrl.RING_SCAN_SUFFIXES)))


class TomographyPage(Page):
    def __init__(self, preferences: Preferences, banner: Banner) -> None:
        view = TomogramView()
        super().__init__("tomography", preferences, banner, view)
        self.view = view
        self.data: tomography.DataSet | None = None
        self.tomogram: tomography.Tomogram | None = None
        self._name = ""
        self.simulation, self.inversion, self.result = (
            SimulatePanel(preferences),
            InvertPanel(preferences),
            ResultPanel(),
        )
        self.adapter = ScannerAdapter()
        self.measurement = MeasurePanel(self.adapter, preferences)
        self.sidebar.add_section("Measure", self.measurement)
        self.sidebar.add_section("Simulate", self.simulation, expanded=True)
        self.sidebar.add_section("Inversion", self.inversion, expanded=True)
        self.sidebar.add_section("Result", self.result, expanded=True)
        self._iterations = LatestValueChannel()
        self._iterations.delivered.connect(lambda item: self._show_tomogram(*item))
        self.job.changed.connect(self._refresh)
        self.job.advanced.connect(self.status_card.advance)
        self.adapter.changed.connect(self._refresh)
        self.adapter.job.started.connect(banner.clear_message)
        self.adapter.job.advanced.connect(self.status_card.advance)
        self.adapter.job.failed.connect(banner.show_error)
        self.measurement.connect_requested.connect(self._connect_scanner)
        self.measurement.scan_requested.connect(lambda: self.adapter.acquire(self._save_measurement))
        self.simulation.requested.connect(self.simulate)
        self.result.save.clicked.connect(self._prompt_save)
        self.result.figure.clicked.connect(self.export_figure)
        self.result.data.clicked.connect(self.export_data)
        self._refresh()

    def open_file(self, path: Path) -> None:
        """Open a scan in any format that `read_scan` accepts, or a saved tomogram."""

        def read_file(*_: object) -> tuple[str, bool, tomography.DataSet | None, tomography.Tomogram | None]:
            if path.suffix.lower() == ".h5":
                with camera_ctrl.open_file(path) as file:
                    if isinstance(file, camera_ctrl.TomogramFile):
                        return path.name, file.simulated, None, file.read_tomogram()
            data = tomography.read_scan(path)
            return path.name, data.simulated, data, None

        self.job.start("Reading", read_file, lambda result: self._set_data(*result))

    def simulate(self) -> None:
        options = self.simulation.get_options()
        self.job.start(
            "Simulating",
            lambda progress, cancel: tomography.simulate_scan(**options, progress=progress, cancel=cancel),
            lambda data: self._set_data(data.name, data.simulated, data, None),
        )

    def invert(self) -> None:
        if data := self.data:
            options = self.inversion.get_options() | {"on_iteration": self._iterations.put}
            self.job.start(
                "Inverting",
                lambda progress, cancel: tomography.invert_scan(
                    data, progress=progress, cancel=cancel, **options
                ),
                self._show_tomogram,
            )

    def get_plot_views(self) -> Sequence[PlotView]:
        return list(self.view.views.values())

    def get_table_views(self) -> Sequence[PlotView]:
        return self.get_plot_views()[:3]  # the ground truth has a finer grid

    def _connect_scanner(self) -> None:
        options = self.simulation.get_options()
        self.adapter.open(self.measurement.source.key, options["phantom"], options["seed"])

    def _save_measurement(self, data: tomography.DataSet) -> None:
        """Show `data`, and write it to a new file at once, so that the next scan cannot discard it."""
        directory = self.preferences.measurement_directory

        def write_scan(*_: object) -> Path:
            directory.mkdir(parents=True, exist_ok=True)
            path = camera_ctrl.next_run_path(directory, "ring-scan")
            tomography.save_scan(data, path)
            return path

        self._set_data(data.name, data.simulated, data, None)
        self.job.start(
            "Saving", write_scan, lambda path: self.banner.show_message(f"Saved the scan in {path}.")
        )

    def _set_data(
        self,
        name: str,
        simulated: bool,
        data: tomography.DataSet | None,
        tomogram: tomography.Tomogram | None,
    ) -> None:
        self._name, self.simulated, self.data = name, simulated, data
        self._show_tomogram(tomogram)

    def _show_tomogram(self, tomogram: tomography.Tomogram | None) -> None:
        self.tomogram = tomogram
        self.view.draw(tomogram, self.data)
        if tomogram:
            ground_truth = self.data.truth if self.data else None
            self.result.show_tomogram(
                tomogram,
                tomography.compute_permittivity_error(tomogram, ground_truth) if ground_truth else None,
            )
        self._refresh()

    def _refresh(self) -> None:
        job = self.adapter.job if self.adapter.job.title else self.job
        busy = bool(job.title)
        for panel in (self.measurement, self.simulation, self.inversion, self.result):
            panel.setEnabled(not busy)
        self.sidebar.sections["Result"].setVisible(self.tomogram is not None)
        self.result.save.setEnabled(self.data is not None)
        browse = CardAction(
            "Open…",
            lambda: prompt_input_file(self, self.preferences, "Open a ring scan", _SCANS, self.open_file),
        )
        if busy:
            self.status_card.set_actions(job.title, "", CardAction("Stop", job.cancel), busy=True)
        elif self.data:
            sources, frequencies = len(self.data.scan.ring.sources_m), len(self.data.scan.ring.frequencies_hz)
            text = f"{sources} sources, {frequencies} frequenc{'y' if frequencies == 1 else 'ies'}"
            self.status_card.set_actions(
                self._name, text, browse, CardAction("Invert", self.invert, "primary")
            )
        else:
            text = "A saved result." if self.tomogram else "Open a scan, measure one or simulate one."
            self.status_card.set_actions(
                self._name or "Ring tomography",
                text,
                browse,
                CardAction("Simulate", self.simulate, "primary"),
            )
        self.changed.emit()

    def _prompt_save(self) -> None:
        tomogram, data = self.tomogram, self.data

        def save(path: Path) -> None:
            if tomogram and data:
                self.job.start(
                    "Saving",
                    lambda *_: tomography.save_tomogram(tomogram, data, path),
                    lambda _: self.banner.show_message(f"Saved the tomogram in {path}."),
                )

        prompt_output_file(self, self.preferences, "Save the tomogram", HDF5, "tomogram", save)
