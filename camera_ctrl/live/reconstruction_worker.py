"""A thread that reconstructs the newest frame, and skips older ones."""

import sys
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import recon
from camera_ctrl.frame import Frame
from recon.methods.registry import CURRENTS_ONLY
from recon.planar.result import Image
from recon.runtime import limit_torch_threads

#: The `reason` of the back-propagated image that is shown while torch is imported.
LOADING_REASON = "the method is loading"


class ReconstructionWorker:
    """Calls `on_image(frame, image)` and `on_error(error)` from its own thread. Only `close` blocks.

    If the selected method fails, the error is reported once, and frames are back-propagated instead.

    Attributes:
        reference: The frame given to `set_reference`, and its image with the options of the latest image.
    """

    def __init__(
        self, on_image: Callable[[Frame, Image], object], on_error: Callable[[Exception], object]
    ) -> None:
        self.reference: tuple[Frame, Image] | None = None
        self._on_image, self._on_error = on_image, on_error
        self._condition = threading.Condition()
        self._frame: Frame | None = None
        self._reference_frame: Frame | None = None
        self._options: dict[str, Any] = {}
        self._reported_options: dict[str, Any] | None = None
        self._is_frame_pending = self._is_reference_pending = self._is_closed = False
        self._thread = threading.Thread(target=self._process_frames, name="mwcam reconstruction", daemon=True)
        self._thread.start()

    def submit(self, frame: Frame) -> None:
        """Replace the frame that is reconstructed next."""
        with self._condition:
            self._frame, self._is_frame_pending = frame, True
            self._condition.notify()

    def set_options(self, **options: Any) -> None:
        """Change keyword arguments of `recon.reconstruct`, and reconstruct the last frame again."""
        with self._condition:
            self._options = self._options | options
            self._invalidate_images()

    def set_reference(self, frame: Frame | None) -> None:
        """Set or clear the frame that `reference` holds."""
        with self._condition:
            self._reference_frame = frame
            self._invalidate_images()

    def close(self) -> None:
        """Wait for the reconstruction in progress, because a thread left inside torch can crash the exit."""
        with self._condition:
            self._is_closed = True
            self._condition.notify()
        if threading.current_thread() is not self._thread:
            self._thread.join()

    def _invalidate_images(self) -> None:
        self._is_frame_pending = self._is_reference_pending = True
        self._condition.notify()

    def _process_frames(self) -> None:
        is_first_frame = True
        while True:
            with self._condition:
                self._condition.wait_for(lambda: self._is_closed or (self._is_frame_pending and self._frame))
                if self._is_closed or (frame := self._frame) is None:
                    return
                options, reference = self._options, self._reference_frame
                is_reference_pending = self._is_reference_pending
                self._is_frame_pending = self._is_reference_pending = False
            try:
                if is_reference_pending:
                    self.reference = (reference, self._reconstruct(reference, options)) if reference else None
                if is_first_frame and "torch" not in sys.modules and options.get("method") != CURRENTS_ONLY:
                    # Importing torch takes seconds, so show a back-propagated image first.
                    self._on_image(frame, _back_propagate(frame, options, LOADING_REASON))
                is_first_frame = False
                self._on_image(frame, self._reconstruct(frame, options))
            except Exception as error:
                self._report_error(error, options)

    def _reconstruct(self, frame: Frame, options: dict[str, Any]) -> Image:
        limit_torch_threads()  # the other cores are for the instruments and the window
        try:
            return recon.reconstruct(frame.scattered, frame.geometry, **options)
        except recon.InputError as error:
            self._report_error(error, options)
            return _back_propagate(frame, options, str(error))

    def _report_error(self, error: Exception, options: dict[str, Any]) -> None:
        """Report once for each choice of `options`, and not at all if they have been replaced since."""
        if options is self._options and options is not self._reported_options:
            self._reported_options = options
            self._on_error(error)


def _back_propagate(frame: Frame, options: dict[str, Any], reason: str) -> Image:
    depth_m = options.get("depth_m", 0.0)
    image = recon.reconstruct(frame.scattered, frame.geometry, method=CURRENTS_ONLY, depth_m=depth_m)
    return replace(image, reason=reason)
