"""The ground truth of a simulated phantom, computed on demand in the background."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from PyQt6.QtCore import QObject, pyqtSignal

import simulator
from camera_ctrl import Frame
from ui.window.threads.worker import Worker

Maps = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class PhantomPose:
    """A phantom with its offset and rotation on the turntable.

    `source` is a name, a path or a serialised phantom. `edits` are keyword arguments of `compose_phantom`.
    """

    source: str | bytes
    offset_m: tuple[float, ...] = (0.0, 0.0, 0.0)
    angle_deg: float = 0.0
    edits: Mapping[str, Any] = field(default_factory=dict)

    def load_phantom(self) -> simulator.Phantom:
        """Return the edited phantom, without the offset and the rotation."""
        if isinstance(self.source, bytes):
            return simulator.deserialise_phantom(self.source)
        return simulator.compose_phantom(simulator.load_phantom(self.source), **self.edits)


class GroundTruthLoader(QObject):
    changed = pyqtSignal()
    failed = pyqtSignal(BaseException)

    def __init__(self) -> None:
        super().__init__()
        self._pose: PhantomPose | None = None
        self._maps: Maps | None = None
        self._requested_view: object = None
        self._worker = Worker("mwcam ground truth")
        self._worker.failed.connect(self.failed)

    def set_pose(self, pose: PhantomPose | None) -> None:
        if pose != self._pose:
            self._pose, self._maps, self._requested_view = pose, None, None
            self.changed.emit()

    def request_maps(self, frame: Frame) -> Maps | None:
        """Return the latest permittivity and conductivity [z, x], or None.

        If `frame` has another geometry or angle, its maps are computed, and `changed` is emitted when they
        are ready.
        """
        if (pose := self._pose) is None:
            return None

        def compute_maps() -> Maps:
            angle_deg = pose.angle_deg + frame.angle_deg
            return simulator.section(pose.load_phantom(), frame.geometry, angle_deg, offset_m=pose.offset_m)

        def store_maps(maps: Maps) -> None:
            if pose == self._pose:
                self._maps = maps
                self.changed.emit()

        if (frame.geometry, frame.angle_deg) != self._requested_view:
            self._requested_view = frame.geometry, frame.angle_deg
            self._worker.submit(compute_maps, store_maps, coalesce_key="section")
        return self._maps if self._maps and self._maps[0].shape == frame.geometry.shape else None

    def close(self) -> None:
        self._worker.close()
