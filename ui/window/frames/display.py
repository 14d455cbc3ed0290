"""Connects a reconstruction worker to the plots and to the panels that control it."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from PyQt6.QtCore import QObject, pyqtSignal

import camera_ctrl
from camera_ctrl import Frame, InputError, ReconstructionWorker
from camera_ctrl.display import Scene
from recon import Image
from ui.window.frames.compare_panel import ComparePanel
from ui.window.frames.ground_truth import GroundTruthLoader
from ui.window.frames.image_panel import ImagePanel
from ui.window.preferences import Preferences
from ui.window.threads.latest_value import LatestValueChannel
from ui.window.threads.worker import Worker
from ui.window.views.probes import RegionProbe
from ui.window.views.scene_view import SceneView


class FrameDisplay(QObject):
    """`reconstruction_worker` puts (frame, image) into `channel`. `drawn` is emitted after each is drawn."""

    drawn = pyqtSignal(Frame)
    reference_changed = pyqtSignal()
    failed = pyqtSignal(BaseException)

    def __init__(
        self,
        name: str,
        preferences: Preferences,
        reconstruction_worker: ReconstructionWorker,
        channel: LatestValueChannel,
        region: RegionProbe | None = None,
    ) -> None:
        super().__init__()
        self.view = SceneView(name, preferences, region)
        self.image_panel = ImagePanel(name, preferences)
        self.compare_panel = ComparePanel(preferences)
        self.frame: Frame | None = None
        self.ground_truth = GroundTruthLoader()
        self.ground_truth.changed.connect(self._refresh_ground_truth)
        self.ground_truth.failed.connect(self.failed)
        self.get_frame_time: Callable[[Frame], float] = lambda frame: frame.time
        self._reconstruction_worker = reconstruction_worker
        self._reference: Frame | None = None
        self._reference_scene: Scene | None = None
        self._updates_enabled = True
        self._worker = Worker("mwcam reference")
        self._worker.failed.connect(self.failed)
        channel.delivered.connect(self._draw_frame)
        self.image_panel.changed.connect(self._send_options)
        self.compare_panel.current_frame_selected.connect(self._compare_with_current_frame)
        self.compare_panel.file_selected.connect(self.compare_with_file)
        self.compare_panel.cleared.connect(lambda: self._compare_with(None, ""))
        self.view.rearranged.connect(self._refresh_ground_truth)
        self._send_options()

    def clear(self, text: str) -> None:
        """Replace the plots by `text`, and drop pending images until `enable_updates` is called."""
        self.frame, self._updates_enabled = None, False
        self.view.show_placeholder(text)

    def enable_updates(self) -> None:
        self._updates_enabled = True

    def _refresh_ground_truth(self) -> None:
        if self.frame is not None and self.view.scene is not None and self.view.needs_ground_truth:
            self.view.draw(
                replace(self.view.scene, truth=self.ground_truth.request_maps(self.frame)),
                self.get_frame_time(self.frame),
            )

    def compare_with_file(self, path: Path) -> None:
        def read_first_frame() -> Frame:
            with camera_ctrl.load_run(path) as run:
                if len(run) == 0:
                    raise InputError(f"{path} has no frames")
                return run.frame(0)

        self._worker.submit(read_first_frame, lambda frame: self._compare_with(frame, path.name))

    def get_data_writer(self) -> Callable[..., camera_ctrl.JobResult] | None:
        """Return a function that exports the displayed frame and image, or None without a frame."""
        frame, scene = self.frame, self.view.scene
        if frame is None or scene is None:
            return None
        return lambda path, *_: camera_ctrl.export_frame(
            path, frame.geometry, scattered=frame.scattered, image=scene.image, simulated=frame.simulated
        )

    @property
    def reference_is_simulated(self) -> bool:
        return self._reference is not None and self._reference.simulated

    def close(self) -> None:
        self._worker.close()
        self.ground_truth.close()

    def _send_options(self) -> None:
        self._reconstruction_worker.set_options(**self.image_panel.get_options())

    def _compare_with_current_frame(self) -> None:
        if self.frame is None:
            self.failed.emit(InputError("there is no frame to take as the reference yet"))
        elif np.isfinite(self.frame.time):
            self._compare_with(
                self.frame, f"the frame of {time.strftime('%X', time.localtime(self.frame.time))}"
            )
        else:
            self._compare_with(self.frame, "an imported frame")

    def _compare_with(self, frame: Frame | None, title: str) -> None:
        self._reference = frame
        self._reconstruction_worker.set_reference(frame)
        self.compare_panel.show_reference(title)
        self.reference_changed.emit()

    def _draw_frame(self, item: tuple[Frame, Image]) -> None:
        if not self._updates_enabled:
            return
        frame, image = item
        self.frame = frame
        ground_truth = self.ground_truth.request_maps(frame) if self.view.needs_ground_truth else None
        scene = Scene(
            frame.geometry,
            frame.scattered,
            image,
            ground_truth,
            depth_m=self.image_panel.get_options()["depth_m"],
        )
        if self._reference is not None and (reference := self._reconstruction_worker.reference):
            # Keeping one scene for each reference image lets the region probe detect a new one.
            if self._reference_scene is None or self._reference_scene.image is not reference[1]:
                self._reference_scene = Scene(reference[0].geometry, reference[0].scattered, reference[1])
            try:
                scene = scene.with_reference(self._reference_scene)
            except InputError as error:
                self._compare_with(None, "")
                self.failed.emit(error)
        self.image_panel.show_image_details(image, frame.geometry)
        self.view.draw(scene, self.get_frame_time(frame))
        self.drawn.emit(frame)
