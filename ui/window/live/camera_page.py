"""The base class of the live and calibration pages: a status card that follows the camera's activity."""

from PyQt6.QtWidgets import QWidget

from ui.window.live.camera_adapter import CameraAdapter
from ui.window.page import Page
from ui.window.preferences import Preferences
from ui.window.widgets.banner import Banner
from ui.window.widgets.dialogs import prompt_calibration, prompt_input_file
from ui.window.widgets.status_card import CardAction

_PROGRESS_UNITS = {"recording": "frames", "warming up": "s", "calibrating": "scans"}


class CameraPage(Page):
    def __init__(
        self, name: str, preferences: Preferences, banner: Banner, content: QWidget, adapter: CameraAdapter
    ) -> None:
        super().__init__(name, preferences, banner, content)
        self.adapter = adapter
        adapter.changed.connect(self.refresh)
        adapter.advanced.connect(self._show_progress)

    def refresh(self) -> None:
        adapter, controller, set_actions = self.adapter, self.adapter.controller, self.status_card.set_actions
        self.simulated = adapter.simulated or self.has_simulated_inputs()
        stop, abort = CardAction("Stop", adapter.stop), CardAction("Abort", adapter.stop, "danger")
        run = adapter.run_path.name if adapter.run_path else ""
        match adapter.state.activity:
            case "disconnected":
                text = (
                    "Connect to start the virtual bench."
                    if adapter.is_virtual
                    else "Connecting leaves RF off."
                )
                set_actions("Not connected", text, CardAction("Connect", adapter.open, "primary"))
            case "connecting":
                text = "Starting the virtual bench." if adapter.is_virtual else "Looking for the instruments."
                set_actions("Connecting", text, busy=True)
            case "calibrating":
                set_actions("Calibrating", "Measuring the empty tank.", stop, busy=True)
            case "warming up":
                set_actions("Warming up", "RF is on. Wait for the drift to level off.", stop, busy=True)
            case "recording":
                set_actions("Recording", run, CardAction("Pause", controller.pause), abort, busy=True)
            case "paused":
                set_actions("Paused", run, CardAction("Resume", controller.resume, "primary"), abort)
            case _:
                self.show_ready_actions()
        self.changed.emit()

    def has_simulated_inputs(self) -> bool:
        """Return whether simulated data enter the plots, even with a physical camera."""
        return False

    def show_ready_actions(self) -> None:
        """Set the status card for a camera that is connected and accepts commands."""
        raise NotImplementedError

    def calibrate(self) -> None:
        if not self.adapter.is_virtual:
            self.adapter.stop()  # the operator is about to reach into the tank
        prompt_calibration(self, self.adapter.controller.calibrate, is_virtual=self.adapter.is_virtual)

    def load_calibration(self) -> None:
        name_filters = "Calibrations and runs (*.h5)"
        prompt_input_file(
            self,
            self.preferences,
            "Load a calibration",
            name_filters,
            self.adapter.controller.load_calibration,
        )

    def _show_progress(self, progress: tuple[int, int]) -> None:
        self.status_card.advance(*progress, _PROGRESS_UNITS.get(self.adapter.state.activity, ""))
