"""The review page. It opens files read-only, and writes results to new files."""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from PyQt6.QtCore import pyqtSignal

import camera_ctrl
from camera_ctrl import InputError, JobResult
from camera_ctrl.jobs.result import format_count
from recon import Volume
from recon.progress import Progress
from ui.window.page import HDF5, Page
from ui.window.preferences import Preferences
from ui.window.review.export_dialog import DISPLAYED_FRAME, ExportDialog
from ui.window.review.file_view import FileView
from ui.window.review.import_dialog import FIELD_FILES, ImportDialog
from ui.window.review.playback import Contents, Playback
from ui.window.review.reprocess_panel import ReprocessPanel
from ui.window.review.score_panel import ScorePanel
from ui.window.threads.latest_value import LatestValueChannel
from ui.window.views.plot_view import PlotView
from ui.window.widgets.banner import Banner
from ui.window.widgets.controls import Button, Label, create_strip
from ui.window.widgets.dialogs import prompt_input_file, prompt_input_files, prompt_output_file, show_text
from ui.window.widgets.sidebar import Form
from ui.window.widgets.status_card import CardAction

_RING_KINDS = ("tomogram", "ring-scan")
_STATUS_LABELS = {"recording": "still being written, or killed"}


class ReviewPage(Page):
    ring_file_opened = pyqtSignal(Path)

    def __init__(self, preferences: Preferences, banner: Banner) -> None:
        playback = Playback()
        view = FileView(preferences, playback)
        super().__init__("review", preferences, banner, view)
        self.playback, self.view = playback, view
        self.notes = Label(variant="muted", wrap=True)
        about = Form()
        self.warnings = Label(variant="warning", wrap=True)
        about.rows.addRow(self.notes)
        about.rows.addRow(self.warnings)
        self.details = Button("Details…", self._show_details, tooltip="What a methods section needs.")
        compare = Button(
            "Side by side…", self.export_comparison, tooltip="A figure of this file beside others."
        )
        about.rows.addRow(create_strip(Button("Export data…", self.export_data), compare))
        about.rows.addRow(create_strip(self.details, Button("Close", self.close_file)))
        self.reprocess, self.score = ReprocessPanel(preferences), ScorePanel(preferences)
        self.sidebar.add_section("File", about, expanded=True)
        self.sidebar.add_section("Image", view.display.image_panel)
        self.sidebar.add_section("Compare", view.display.compare_panel)
        self.sidebar.add_section("Reprocess", self.reprocess, expanded=True)
        self.sidebar.add_section("Score", self.score)

        playback.opened.connect(self._show_contents)
        playback.frames_added.connect(self._refresh)
        playback.failed.connect(self._on_error)
        view.display.reference_changed.connect(self._refresh)
        view.failed.connect(banner.show_error)
        view.display.image_panel.method.picked.connect(banner.clear_message)
        self.job.changed.connect(self._refresh)
        self.job.failed.connect(view.discard_iteration)
        self.job.advanced.connect(self.status_card.advance)
        self.reprocess.requested.connect(self._prompt_reprocess)
        self.reprocess.calibration.picked.connect(self._recalibrate)
        self._iterations = LatestValueChannel()
        self._iterations.delivered.connect(lambda item: self._show_iteration(*item))
        self.connect_probes(view.display.view.profile, view.display.view.region)
        self.score.requested.connect(self._score_run)
        self._refresh()

    def open_file(self, path: Path) -> None:
        self.playback.open_file(path)

    def close_file(self) -> None:
        self.playback.release_file()
        self.view.show_file(None)
        self._refresh()

    def prompt_open(self) -> None:
        prompt_input_file(self, self.preferences, "Open a file", HDF5, self.open_file)

    def prompt_import(self) -> None:
        def open_dialog(fields: Path) -> None:
            dialog = ImportDialog(self, self.preferences, fields)
            dialog.accepted.connect(
                lambda: self._create_file(
                    "Importing", fields.stem, camera_ctrl.import_fields, fields, dialog.get_options()
                )
            )
            dialog.open()

        prompt_input_file(self, self.preferences, "Fields to import", FIELD_FILES, open_dialog)

    def get_plot_views(self) -> Sequence[PlotView]:
        return self.view.get_plot_views()

    def export_data(self) -> None:
        if (contents := self.playback.contents) is None:
            self.banner.show_error(InputError("there is no open file to export"))
            return
        frame_writer, scene_view = self.view.display.get_data_writer(), self.view.display.view
        shown = [self.view.volume.quantity.key] if contents.volumes else scene_view.shown
        default = next((name for name in shown if name in contents.quantity_titles), "")
        dialog = ExportDialog(self, contents, default, has_frame=frame_writer is not None)

        def start_export() -> None:
            quantities, name = dialog.quantities, dialog.quantity.key
            limits = scene_view.get_view(name).fixed_limits if name in scene_view.shown else None

            def write_file(path: Path, progress: Progress, cancel: threading.Event) -> JobResult:
                movie_limits = limits if path.suffix.lower() == ".mp4" else None
                return camera_ctrl.export_file(
                    contents.path,
                    path,
                    quantities=quantities,
                    limits=movie_limits,
                    progress=progress,
                    cancel=cancel,
                )

            is_frame = dialog.content.key == DISPLAYED_FRAME
            self.start_export(
                "data", dialog.content_type, frame_writer if frame_writer and is_frame else write_file
            )

        dialog.accepted.connect(start_export)
        dialog.open()

    def export_comparison(self) -> None:
        """Prompt for other files, and export them beside the open one as a figure on one colour scale."""

        def start_export(names: list[str]) -> None:
            if contents := self.playback.contents:
                paths = [contents.path, *map(Path, names)]
                self.start_export(
                    "comparison", "figure", lambda path, *_: camera_ctrl.export_file(paths, path)
                )

        prompt_input_files(self, self.preferences, "Files to draw beside this one", HDF5, start_export)

    def shut_down(self) -> None:
        super().shut_down()
        self.playback.close()
        self.view.shut_down()

    def _show_contents(self, contents: Contents) -> None:
        if contents.kind in _RING_KINDS:
            self.close_file()
            self.ring_file_opened.emit(contents.path)
            return
        self.score.result.clear()
        self.view.show_file(contents)
        self._refresh()

    def _show_iteration(self, source: Contents, volume: Volume) -> None:
        if source is self.playback.contents:
            self.view.show_iteration(volume)

    def _on_error(self, error: BaseException) -> None:
        self._refresh()
        self.banner.show_error(error)

    def _refresh(self) -> None:
        contents = self.playback.contents
        against_simulation = bool(contents and contents.header) and self.view.display.reference_is_simulated
        self.simulated = contents.simulated or against_simulation if contents else None
        self.reprocess.calibration.select(str(contents.recalibration or "") if contents else "")
        for title, section in self.sidebar.sections.items():
            section.setVisible(contents is not None and (title == "File" or contents.kind == "run"))
        header = contents and contents.header
        notes = (
            {"Sample": header.sample, "Operator": header.operator, "Notes": header.notes} if header else {}
        )
        self.notes.setText("\n".join(f"{title}: {text:.300}" for title, text in notes.items() if text))
        self.warnings.setText("\n".join(contents.warnings if contents else ()))
        for label in (self.notes, self.warnings):
            label.setVisible(bool(label.text()))
        if self.job.title:
            self.status_card.set_actions(self.job.title, "", CardAction("Cancel", self.job.cancel), busy=True)
        elif contents is None:
            text = "Open a run or a result, or import fields from elsewhere."
            self.status_card.set_actions(
                "Review",
                text,
                CardAction("Open…", self.prompt_open, "primary"),
                CardAction("Import…", self.prompt_import),
            )
        else:
            frames = format_count(contents.frames, "frame") if contents.frames else ""
            summary = contents.kind.capitalize(), frames, _STATUS_LABELS.get(contents.status, contents.status)
            actions = (
                CardAction("Open…", self.prompt_open),
                CardAction("Export figure…", self.export_figure, "primary"),
            )
            self.status_card.set_actions(contents.path.name, ", ".join(filter(None, summary)), *actions)
        self.changed.emit()

    def _show_details(self) -> None:
        if contents := self.playback.contents:
            show = partial(show_text, self, contents.path.name)
            self.job.start("Reading", lambda *_: camera_ctrl.format_description(contents.path), show)

    def _recalibrate(self) -> None:
        if contents := self.playback.contents:
            self.playback.open_file(contents.path, self.reprocess.calibration_path)

    def _prompt_reprocess(self) -> None:
        if contents := self.playback.contents:
            options = self.reprocess.get_options(self.view.display.image_panel.get_options())
            if options.get("volume"):
                options["on_iteration"] = partial(self._iterations.put, contents)
            name = f"{contents.path.stem}-{self.reprocess.result.key}"
            self._create_file(
                "Reprocessing",
                contents.path.with_stem(name),
                camera_ctrl.reconstruct_file,
                contents.path,
                options,
            )

    def _create_file(
        self,
        title: str,
        name: str | Path,
        job: Callable[..., JobResult],
        source: Path,
        options: dict[str, Any],
    ) -> None:
        """Prompt for an output path, run `job` from `source` into it, and open the result."""

        def show(result: JobResult) -> None:
            self.show_result(result)
            self.open_file(result.path)

        def start(output_path: Path) -> None:
            self.job.start(
                title,
                lambda progress, cancel: job(
                    source, output_path, progress=progress, cancel=cancel, **options
                ),
                show,
            )

        prompt_output_file(self, self.preferences, "Save as", HDF5, str(name), start)

    def _score_run(self) -> None:
        if contents := self.playback.contents:
            image_options = self.view.display.image_panel.get_options()
            score = partial(
                camera_ctrl.score_run,
                contents.path,
                self.score.phantom.key or None,
                method=image_options["method"],
                weights=image_options["weights"],
            )
            self.job.start(
                "Scoring",
                lambda progress, cancel: score(progress=progress, cancel=cancel),
                self.score.show_score,
            )
