"""The panel that selects, edits, moves and rotates the phantom on the virtual bench."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from PyQt6.QtCore import pyqtSignal

import simulator
from camera_ctrl import InputError
from recon.atomic_write import write_atomically
from ui.window.frames.ground_truth import PhantomPose
from ui.window.live.camera_adapter import CameraAdapter
from ui.window.live.phantom_dialog import PhantomDialog
from ui.window.preferences import Preferences
from ui.window.threads.worker import Worker
from ui.window.widgets.controls import Button, Label, SliderNumber, create_row
from ui.window.widgets.dialogs import format_name_filter, prompt_output_file
from ui.window.widgets.file_choice import FileChoice
from ui.window.widgets.sidebar import Form

_MAX_OFFSET_MM = 40


class PhantomPanel(Form):
    """`pose` is the tank's current content. The controls differ from it while a new field is being solved."""

    pose_changed = pyqtSignal(PhantomPose)
    saved = pyqtSignal(Path)
    failed = pyqtSignal(BaseException)

    def __init__(self, adapter: CameraAdapter, preferences: Preferences) -> None:
        super().__init__()
        self._adapter, self._preferences = adapter, preferences
        self._worker = Worker("mwcam phantom")
        self._worker.failed.connect(self._on_error)
        self._is_user_edit = True
        self._edits: Mapping[str, Any] = {}
        names = {name: name for name in simulator.PHANTOMS}
        self.phantom = FileChoice(
            preferences, names, "Phantom", format_name_filter("Phantoms", simulator.PHANTOM_SUFFIXES)
        )
        self.offset = {axis: SliderNumber(-_MAX_OFFSET_MM, _MAX_OFFSET_MM, unit="mm") for axis in "xyz"}
        self.angle = SliderNumber(-180, 180, unit="°")
        self.state = Label(variant="muted")
        self.edit = Button("Edit…", self._prompt_edits, tooltip="Tissue values, tumours and a chest wall.")
        save = Button("Save…", self._prompt_save, tooltip="As a file for --phantom, with its edits.")
        selection = create_row(self.phantom, self.edit, save)
        selection.setStretchFactor(self.phantom, 1)
        self.rows.addRow(selection)
        for title, slider in (*self.offset.items(), ("Angle", self.angle)):
            slider.slider.setTracking(False)  # each pose costs a solve
            slider.changed.connect(self._request_pose)
            self.rows.addRow(title, slider)
        self.rows.addRow(self.state)
        self.phantom.picked.connect(lambda: self._apply_edits({}))
        adapter.connected.connect(self._on_connected)
        last = preferences.get_text("bench/phantom")
        self.set_initial_phantom(last if last in names else adapter.phantom)

    def set_initial_phantom(self, phantom: str) -> None:
        """Select the phantom with which the bench starts."""
        self._show_pose(
            PhantomPose(phantom if phantom in simulator.PHANTOMS else str(Path(phantom).absolute()))
        )

    def shut_down(self) -> None:
        self._worker.close()

    @property
    def _requested_pose(self) -> PhantomPose:
        x, y, z = (slider.value() / 1e3 for slider in self.offset.values())
        return PhantomPose(self.phantom.key, (x, y, z), float(self.angle.value()), self._edits)

    def _prompt_edits(self) -> None:
        def open_dialog(phantom: simulator.Phantom) -> None:
            dialog = PhantomDialog(self, simulator.get_tissues(phantom), self._edits)
            dialog.accepted.connect(lambda: self._apply_edits(dialog.get_edits()))
            dialog.open()

        self._worker.submit(PhantomPose(self.phantom.key).load_phantom, open_dialog, coalesce_key="edit")

    def _prompt_save(self) -> None:
        pose = self.pose

        def write_phantom(path: Path) -> Path:
            with write_atomically(path, overwrite=False) as file:
                file.write(simulator.serialise_phantom(pose.load_phantom()))
            return path

        def start_writing(path: Path) -> None:
            self._worker.submit(lambda: write_phantom(path), self.saved.emit)

        prompt_output_file(
            self, self._preferences, "Save the phantom", "NumPy (*.npz)", "phantom", start_writing
        )

    def _apply_edits(self, edits: Mapping[str, Any]) -> None:
        self._edits = edits
        self._request_pose()

    def _on_connected(self) -> None:
        """Restore the edits, since a new bench starts with the unedited phantom on the turntable's axis."""
        edits = self._edits
        self._show_pose(PhantomPose(self._adapter.phantom))
        if edits:
            self._apply_edits(edits)

    def _request_pose(self) -> None:
        camera, pose = self._adapter.controller.camera, self._requested_pose
        if not self._is_user_edit:
            return
        if camera is None or (bench := camera.bench) is None:
            self._show_pose(PhantomPose(pose.source, edits=pose.edits))
            return

        def place_phantom() -> None:
            x, y, z = pose.offset_m
            phantom = pose.load_phantom() if pose.edits else str(pose.source)
            bench.place(phantom, offset_m=(x, y, z), angle_deg=pose.angle_deg)

        self.state.setText("Solving for the new field…")
        self.rows.setRowVisible(self.state, True)
        self._worker.submit(place_phantom, lambda _: self._commit_pose(pose), coalesce_key="pose")

    def _commit_pose(self, pose: PhantomPose) -> None:
        self.pose, self._adapter.phantom = pose, str(pose.source)
        self._preferences.setValue("bench/phantom", pose.source)
        self.edit.setText("Edited…" if pose.edits else "Edit…")
        self.rows.setRowVisible(self.state, pose != self._requested_pose)
        self.pose_changed.emit(pose)

    def _on_error(self, error: BaseException) -> None:
        self._show_pose(self.pose)
        # Without a camera, any other error means that the bench was closed during the solve.
        if isinstance(error, InputError) or self._adapter.controller.camera is not None:
            self.failed.emit(error)

    def _show_pose(self, pose: PhantomPose) -> None:
        self._is_user_edit = False
        self.phantom.select(str(pose.source))
        self._edits = pose.edits
        for slider, offset_m in zip(self.offset.values(), pose.offset_m, strict=True):
            slider.setValue(round(offset_m * 1e3))
        self.angle.setValue(round(pose.angle_deg))
        self._is_user_edit = True
        self._commit_pose(pose)
