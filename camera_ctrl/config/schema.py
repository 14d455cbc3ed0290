"""A complete configuration, and the constraints between its sections."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import tomli_w
from pydantic import Field, ValidationError, model_validator

from camera_ctrl.config.error_formatting import format_validation_error
from camera_ctrl.config.sections import (
    AnalyserSection,
    CalibrationSection,
    ConfigSection,
    GeometrySection,
    InstrumentSection,
    MeasurementSection,
    RetinaSection,
    RingSection,
    SafetySection,
    SourceSection,
    TurntableSection,
    WaterSection,
    WiringSection,
)
from camera_ctrl.config.timing import Trigger, estimate_scan_time_s
from recon.errors import InputError


@dataclass(frozen=True)
class Setting:
    """A run-time setting, described for a form. The value of an `optional` one may be None."""

    name: str
    label: str
    unit: str
    minimum: float
    maximum: float
    value: float | None
    integer: bool
    optional: bool
    description: str


class Config(ConfigSection):
    """A complete configuration. One that names no instruments runs on the virtual bench."""

    geometry: GeometrySection = Field(default_factory=GeometrySection)
    measurement: MeasurementSection = Field(default_factory=MeasurementSection)
    calibration: CalibrationSection = Field(default_factory=CalibrationSection)
    water: WaterSection = Field(default_factory=WaterSection)
    safety: SafetySection = Field(default_factory=SafetySection)
    wiring: WiringSection = Field(default_factory=WiringSection)
    ring: RingSection | None = None
    # Instruments are connected in this order, so that those that emit RF are switched off first.
    source: SourceSection | None = None
    analyser: AnalyserSection | None = None
    retina: RetinaSection | None = None
    turntable: TurntableSection | None = None
    switch: InstrumentSection | None = None

    @model_validator(mode="after")
    def _validate_power(self) -> Self:
        power_dbm, gain_db = self.measurement.power_dbm, self.safety.amplifier_gain_db
        if power_dbm + gain_db > self.safety.max_power_dbm + 1e-9:
            amplifier = f" with {gain_db:g} dB of amplifier gain" if gain_db else ""
            raise ValueError(
                f"power_dbm = {power_dbm:g}{amplifier} is above the ceiling of {self.safety.max_power_dbm:g} "
                "dBm. Lower it or, if that is safe, raise safety.max_power_dbm"
            )
        return self

    @model_validator(mode="after")
    def _validate_instruments(self) -> Self:
        kinds = self.instruments.keys()
        required = ["analyser", "switch" if self.switch else "retina"]
        if kinds and (missing := [kind for kind in required if kind not in kinds]):
            raise ValueError(
                f"[{missing[0]}] is missing: a camera needs an [analyser] and a [retina], "
                "and a ring an [analyser] and a [switch]"
            )
        if self.switch and (unused := [kind for kind in kinds if kind not in required]):
            raise ValueError(f"[{unused[0]}] cannot be combined with [switch], which is for a ring")
        source, analyser = self.source, self.analyser
        if analyser and analyser.ratio and not source:
            raise ValueError("analyser.ratio needs a [source]; with its own source the analyser measures S21")
        if source and analyser and not (source.external_reference or analyser.external_reference):
            raise ValueError(
                "source and analyser must share 10 MHz: set external_reference = true on one of them"
            )
        return self

    @model_validator(mode="after")
    def _validate_element_indices(self) -> Self:
        rows, columns = self.geometry.shape
        if min(rows, columns) <= self.measurement.stride:
            raise ValueError(
                f"stride = {self.measurement.stride} is too large for {rows} x {columns} elements"
            )
        if (channels := self.wiring.channels) is not None:
            if [len(row) for row in channels] != [columns] * rows:
                raise ValueError(f"wiring.channels must have {rows} rows of {columns} numbers")
            if missing := set(range(rows * columns)).difference(*channels):
                raise ValueError(f"wiring.channels must contain every channel once, and lacks {min(missing)}")
            if self.wiring.transpose:
                raise ValueError("give wiring.channels or wiring.transpose, not both")
        for row, column in self.wiring.dead:
            if not (0 <= row < rows and 0 <= column < columns):
                raise ValueError(
                    f"wiring.dead contains [{row}, {column}], outside {rows} x {columns} elements"
                )
        return self

    @property
    def instruments(self) -> dict[str, InstrumentSection]:
        """The configured instruments by kind, in the order of connection."""
        return {kind: section for kind, section in self if isinstance(section, InstrumentSection)}

    @property
    def frame_time_s(self) -> float:
        """The instruments' time for one frame, averaging included, with a typical trigger overhead."""
        measurement = self.measurement
        triggers: list[Trigger] = [measurement.trigger] if measurement.trigger != "auto" else ["hardware"]
        # Only the virtual instruments are known to support a free-running scan before they are connected.
        if measurement.trigger == "auto" and not self.instruments:
            triggers.append("sweep")
        element_count = math.prod(math.ceil(count / measurement.stride) for count in self.geometry.shape)
        return measurement.average * min(
            estimate_scan_time_s(trigger, element_count, measurement.bandwidth_hz, measurement.settle_s)
            for trigger in triggers
        )

    def adjustable(self) -> list[Setting]:
        """Return the settings that may change while the camera is connected, with their values."""
        settings = []
        for name, section_name, key, field in self._find_runtime_fields():
            minimum, maximum = field.metadata[0].ge, field.metadata[1].le
            if name == "power_dbm":
                maximum = min(maximum, self.safety.max_power_dbm - self.safety.amplifier_gain_db)
            settings.append(
                Setting(
                    name,
                    field.title,
                    field.json_schema_extra["unit"],
                    minimum,
                    maximum,
                    getattr(getattr(self, section_name), key),
                    integer=field.annotation is int,
                    optional=field.default is None,
                    description=field.description,
                )
            )
        return settings

    def replace_settings(self, **settings: float | None) -> Config:
        """Return a copy with new values for settings named by `adjustable`.

        Raises:
            InputError: If a name is not among them, or a value is invalid.
        """
        locations = {name: (section, key) for name, section, key, _ in self._find_runtime_fields()}
        sections: dict[str, dict[str, Any]] = {}
        for name, value in settings.items():
            if name not in locations:
                raise InputError(f"{name} cannot be changed at run time. These can: {', '.join(locations)}.")
            section, key = locations[name]
            sections.setdefault(section, {})[key] = value
        return self.merged(sections)

    def merged(self, sections: Mapping[str, Mapping[str, Any] | None]) -> Config:
        """Return a copy with the given keys of `sections` replaced. None removes a section.

        Raises:
            InputError: If the result is invalid.
        """
        values = self.model_dump()
        for name, keys in sections.items():
            values[name] = None if keys is None else {**(values.get(name) or {}), **keys}
        return parse_config(values)

    def to_toml(self) -> str:
        """Return the text of a file that sets every value explicitly."""
        return tomli_w.dumps(self.model_dump(exclude_none=True))

    def _find_runtime_fields(self) -> Iterator[tuple[str, str, str, Any]]:
        """Yield the run-time name, section name, key and pydantic field of each adjustable setting."""
        for section_name, section in self:
            for key, field in type(section).model_fields.items() if section else ():
                if name := (field.json_schema_extra or {}).get("runtime_name"):
                    yield name, section_name, key, field


def parse_config(values: Mapping[str, Any], origin: str = "") -> Config:
    """Validate nested `values`, as a TOML file would give them.

    Raises:
        InputError: If they are invalid. The message starts with `origin`.
    """
    try:
        return Config.model_validate(values)
    except ValidationError as error:
        message = format_validation_error(error, Config)
        raise InputError(f"{origin}: {message}" if origin else message) from None
