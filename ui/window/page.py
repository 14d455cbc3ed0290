"""The base class of the pages: a sidebar with a status card, plots, and their export."""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PyQt6.QtCore import pyqtSignal
from PyQt6.QtWidgets import QCheckBox, QHBoxLayout, QWidget

import camera_ctrl
from camera_ctrl import InputError
from recon.progress import Progress
from ui.window.preferences import Preferences
from ui.window.threads.job import Job
from ui.window.views.plot_view import PlotView
from ui.window.views.probes import Probe
from ui.window.widgets.banner import Banner
from ui.window.widgets.dialogs import Dialog, format_name_filter, prompt_output_file
from ui.window.widgets.sidebar import Sidebar
from ui.window.widgets.status_card import StatusCard

HDF5 = "HDF5 (*.h5)"

type Writer = Callable[[Path, Progress, threading.Event], camera_ctrl.JobResult]


class Page(QWidget):
    """`simulated` tells whether the page's data are simulated, and is None while it has no data."""

    changed = pyqtSignal()

    def __init__(self, name: str, preferences: Preferences, banner: Banner, content: QWidget) -> None:
        super().__init__()
        self.setObjectName("page")
        self.preferences, self.banner = preferences, banner
        self.simulated: bool | None = None
        self.status_card = StatusCard()
        self.sidebar = Sidebar(name, preferences, self.status_card)
        self.job = Job()
        self.job.started.connect(banner.clear_message)
        self.job.failed.connect(banner.show_error)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 6, 0)
        layout.setSpacing(6)
        layout.addWidget(self.sidebar)
        layout.addWidget(content, 1)

    def get_plot_views(self) -> Sequence[PlotView]:
        """Return the visible views, in order of importance."""
        raise NotImplementedError

    def get_table_views(self) -> Sequence[PlotView]:
        """Return the views to export as a table. They must have the same axes."""
        return self.get_plot_views()

    def export_figure(self) -> None:
        """Prompt for the plots to export, with their current zoom and colour limits."""
        entries = [entry for view in self.get_plot_views() if (entry := view.get_visible_plot())]
        if not entries:
            self.banner.show_error(InputError("there is no plot to export yet"))
            return
        simulated = bool(self.simulated)
        dialog = Dialog(
            self, "Export a figure", "Panels keep the current zoom and colour limits.", "Save as…"
        )
        boxes = [QCheckBox(plot.title) for plot, _ in entries]
        for index, box in enumerate(boxes):
            box.setChecked(index < 2 or len(boxes) == 3)
            box.toggled.connect(lambda: dialog.confirm.setEnabled(any(box.isChecked() for box in boxes)))
            dialog.form.rows.addRow(box)

        def save_figure() -> None:
            plots, limits = zip(
                *(entry for entry, box in zip(entries, boxes, strict=True) if box.isChecked()), strict=True
            )
            self.start_export(
                "figure",
                "figure",
                lambda path, *_: camera_ctrl.export_plots(path, plots, simulated=simulated, limits=limits),
            )

        dialog.accepted.connect(save_figure)
        dialog.open()

    def export_data(self) -> None:
        if (write := self.get_data_writer()) is None:
            self.banner.show_error(InputError("there are no data to export yet"))
        else:
            self.start_export("data", "table", write)

    def get_data_writer(self) -> Writer | None:
        """Return a function `(path, progress, cancel)` that exports the current data, or None."""
        plots = [view.plot for view in self.get_table_views() if view.plot]
        if not plots:
            return None
        simulated = bool(self.simulated)
        return lambda path, *_: camera_ctrl.export_plots(path, plots, simulated=simulated)

    def show_result(self, result: camera_ctrl.JobResult) -> None:
        self.banner.show_message(" ".join(result.lines), "warning" if result.warnings else "")

    def shut_down(self) -> None:
        self.job.close()

    def start_export(self, name: str, content_type: str, write: Writer) -> None:
        """Prompt for a path in one of the registry's formats for `content_type`, and run `write` as a job."""
        name_filters = ";;".join(
            format_name_filter(export_format.title, export_format.suffixes)
            for export_format in camera_ctrl.EXPORT_FORMATS
            if export_format.content_type == content_type
        )
        self._prompt_export(name, name_filters, write)

    def connect_probes(self, *probes: Probe) -> None:
        """Make the export button of each probe write its curve."""
        for probe in probes:
            probe.export.clicked.connect(lambda _, probe=probe: self._export_curve(probe))

    def _export_curve(self, probe: Probe) -> None:
        if (columns := probe.get_columns()) is None:
            self.banner.show_error(InputError("there is no curve to export yet"))
            return
        simulated = bool(self.simulated)
        self._prompt_export(
            "curve",
            "CSV table (*.csv)",
            lambda path, *_: camera_ctrl.export_curve(path, columns, simulated=simulated),
        )

    def _prompt_export(self, name: str, name_filters: str, write: Writer) -> None:
        def start_job(path: Path) -> None:
            self.job.start("Exporting", partial(write, path), self.show_result)

        prompt_output_file(self, self.preferences, f"Export {name}", name_filters, name, start_job)
