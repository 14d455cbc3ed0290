"""The panel of settings that can change at run time."""

from functools import partial

from PyQt6.QtCore import QSignalBlocker, pyqtSignal
from PyQt6.QtWidgets import QAbstractSpinBox, QCheckBox

from camera_ctrl import Config, Setting
from camera_ctrl.config.sections import BODY_TEMPERATURE_C
from ui.durations import format_duration
from ui.window.widgets.controls import Label, Number
from ui.window.widgets.sidebar import Form


class SettingsPanel(Form):
    """Fields, units and limits come from the configuration schema. Only the temperature is optional."""

    edited = pyqtSignal(str, object)

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.fields = {setting.name: self._add_field(setting) for setting in config.adjustable()}
        self.thermometer = QCheckBox("Follow the retina's thermometer")
        self.thermometer.clicked.connect(self._choose_thermometer)
        self.frame_time, self.trigger = Label(), Label()
        self.rows.addRow(self.thermometer)
        self.rows.addRow("Frame time", self.frame_time)
        self.rows.addRow("Trigger", self.trigger)
        self.show_config(config)

    def show_config(self, config: Config) -> None:
        for setting in config.adjustable():
            field = self.fields[setting.name]
            with QSignalBlocker(field):
                field.set_limits(setting.minimum, setting.maximum)
                if setting.value is not None:
                    field.setValue(setting.value)
            field.setToolTip(f"{setting.description}\n{field.toolTip()}")
            if setting.optional:
                field.setEnabled(setting.value is not None)
                self.thermometer.setChecked(setting.value is None)

    def show_timing(self, frame_time_s: float, trigger: str) -> None:
        if frame_time_s < 0.5:
            text = f"{frame_time_s * 1e3:.0f} ms, {1 / frame_time_s:.0f} frames/s"
        else:
            text = f"{frame_time_s:.1f} s" if frame_time_s < 90 else format_duration(frame_time_s)
        self.frame_time.setText(text)
        self.trigger.setText(trigger)

    def show_temperature(self, temperature_c: float) -> None:
        """Show the thermometer's reading, which is also the initial value for a manual temperature."""
        field = self.fields["water_temperature_c"]
        if self.thermometer.isChecked() and field.minimum() <= temperature_c <= field.maximum():
            with QSignalBlocker(field):
                field.setValue(temperature_c)

    def _add_field(self, setting: Setting) -> Number:
        has_wide_range = setting.maximum > 1e5
        decimals = 0 if setting.integer or has_wide_range else 1
        field = Number(
            setting.minimum, setting.maximum, BODY_TEMPERATURE_C, unit=setting.unit, decimals=decimals
        )
        if has_wide_range:
            field.setGroupSeparatorShown(True)
            field.setStepType(QAbstractSpinBox.StepType.AdaptiveDecimalStepType)
        field.valueChanged.connect(partial(self._emit_edit, setting))
        self.rows.addRow(setting.label, field)
        return field

    def _emit_edit(self, setting: Setting, value: float) -> None:
        self.edited.emit(setting.name, round(value) if setting.integer else value)

    def _choose_thermometer(self, use_thermometer: bool) -> None:
        self.edited.emit(
            "water_temperature_c", None if use_thermometer else self.fields["water_temperature_c"].value()
        )
