"""The sections of a configuration. Each setting is declared here once, with its unit and range."""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator, model_validator

from camera_ctrl.calibration.gain_map import MAX_SHADOW_DB
from recon.errors import InputError
from recon.geometry import WARM_WATER, Geometry
from recon.media import LiquidModel, Medium

MAX_AVERAGE = 4096
#: The temperature of a simulated coupling medium, unless one is configured.
BODY_TEMPERATURE_C = 37.0


def _declare_number(
    default: float | None,
    label: str,
    unit: str,
    minimum: float,
    maximum: float,
    description: str,
    runtime_name: str | None = None,
) -> Any:
    """Declare a numeric setting. With a `runtime_name`, it may change while the camera is connected."""
    extra: dict[str, Any] = {"unit": unit, "runtime_name": runtime_name}
    return Field(
        default, title=label, description=description, ge=minimum, le=maximum, json_schema_extra=extra
    )


def _convert_to_metres(millimetres: float) -> float:
    return round(millimetres / 1e3, 12)


class ConfigSection(BaseModel):
    """An immutable table of settings that rejects unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @field_validator("*", mode="before")
    @classmethod
    def _reject_boolean_number(cls, value: object, info: ValidationInfo) -> object:
        if isinstance(value, bool) and cls.model_fields[str(info.field_name)].json_schema_extra:
            raise ValueError("it must be a number")
        return value


class GeometrySection(ConfigSection):
    frequency_ghz: float = _declare_number(2.45, "Frequency", "GHz", 0.01, 110, "The carrier frequency.")
    distance_mm: float = _declare_number(100, "Distance", "mm", 5, 2000, "From the turntable to the retina.")
    pitch_mm: float = _declare_number(3.58, "Pitch", "mm", 0.1, 200, "Between neighbouring elements.")
    rows: int = _declare_number(64, "Rows", "", 4, 256, "Elements along z.")
    columns: int = _declare_number(64, "Columns", "", 4, 256, "Elements along x.")
    centre_x_mm: float = _declare_number(0, "Centre x", "mm", -1000, 1000, "The centre of the retina.")
    centre_z_mm: float = _declare_number(0, "Centre z", "mm", -1000, 1000, "The centre of the retina.")

    @property
    def frequency_hz(self) -> float:
        return round(self.frequency_ghz * 1e9)

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, self.columns

    def to_geometry(self, medium: Medium = WARM_WATER) -> Geometry:
        """Return the geometry of all elements, whatever the stride, in `medium`."""
        return Geometry(
            self.frequency_hz,
            medium,
            _convert_to_metres(self.distance_mm),
            _convert_to_metres(self.pitch_mm),
            self.shape,
            (_convert_to_metres(self.centre_x_mm), _convert_to_metres(self.centre_z_mm)),
        )


class MeasurementSection(ConfigSection):
    power_dbm: float = _declare_number(
        0, "Power", "dBm", -80, 30, "At the instrument's output, before any amplifier.", "power_dbm"
    )
    bandwidth_hz: float = _declare_number(
        2e5, "IF bandwidth", "Hz", 1, 15e6, "Narrower is slower and less noisy.", "bandwidth_hz"
    )
    average: int = _declare_number(1, "Averages", "", 1, MAX_AVERAGE, "Scans in a frame.", "average")
    stride: int = _declare_number(
        1, "Stride", "", 1, 4, "2 reads every second row and column, in a quarter of the time.", "stride"
    )
    settle_us: float = _declare_number(3, "Settling", "µs", 0, 1e5, "From switching a diode to its reading.")
    trigger: Literal["auto", "sweep", "hardware", "software"] = "auto"
    retries: int = _declare_number(6, "Retries", "", 0, 100, "Consecutive failures that are retried.")

    @property
    def settle_s(self) -> float:
        return self.settle_us * 1e-6


class CalibrationSection(ConfigSection):
    file: str | None = None
    average: int = _declare_number(64, "Calibration averages", "", 1, MAX_AVERAGE, "Scans of the empty tank.")
    correct_drift: bool = True
    max_shadow_db: float = _declare_number(
        MAX_SHADOW_DB, "Maximum shadow", "dB", 0.5, 100, "A deeper one means that the tank is not empty."
    )


class WaterSection(ConfigSection):
    """The coupling medium: a liquid model, or measured values."""

    liquid: str = "water"
    temperature_c: float | None = _declare_number(
        None, "Water temperature", "°C", 0, 60, "Unset: the thermometer's reading.", "water_temperature_c"
    )
    extra_conductivity: float = _declare_number(0, "Extra conductivity", "S/m", 0, 20, "Of dissolved salts.")
    permittivity: float | None = _declare_number(None, "Permittivity", "", 1, 200, "Replaces the model's.")
    conductivity: float | None = _declare_number(None, "Conductivity", "S/m", 0, 50, "Replaces the model's.")
    measured_at_c: float | None = _declare_number(
        None, "Measured at", "°C", 0, 60, "Makes permittivity and conductivity follow the temperature."
    )

    @field_validator("liquid")
    @classmethod
    def _normalise_liquid(cls, name: str) -> str:
        return LiquidModel.from_name(name).name

    @model_validator(mode="after")
    def _validate_measured_values(self) -> Self:
        if (self.permittivity is None) != (self.conductivity is None):
            raise ValueError("give both permittivity and conductivity, or neither")
        if self.permittivity is None and self.measured_at_c is not None:
            raise ValueError("measured_at_c needs a permittivity and a conductivity")
        if self.permittivity is not None and self.extra_conductivity:
            raise ValueError("give conductivity or extra_conductivity, not both")
        return self

    def compute_medium(self, temperature_c: float | None, frequency_hz: float) -> Medium:
        """Compute the coupling medium at `frequency_hz` and `temperature_c`, which is None if unknown.

        Raises:
            InputError: If neither the temperature nor measured values are known.
        """
        liquid = LiquidModel.from_name(self.liquid)
        if self.permittivity is None or self.conductivity is None:
            if temperature_c is None:
                raise InputError(
                    "the retina controller has no thermometer, so the coupling medium is unknown. "
                    "Set temperature_c under [water], or permittivity and conductivity."
                )
            return liquid.compute_medium(temperature_c, frequency_hz, self.extra_conductivity)
        measured = Medium(self.permittivity, self.conductivity)
        if temperature_c is None or self.measured_at_c is None:
            return measured
        return liquid.shift_medium(
            measured, measured_at_c=self.measured_at_c, temperature_c=temperature_c, frequency_hz=frequency_hz
        )


class SafetySection(ConfigSection):
    max_power_dbm: float = _declare_number(0, "Power ceiling", "dBm", -80, 50, "The maximum at the antenna.")
    amplifier_gain_db: float = _declare_number(0, "Amplifier gain", "dB", 0, 80, "Before the antenna.")


class InstrumentSection(ConfigSection):
    address: str = Field(min_length=1)
    model: str = "auto"
    timeout_s: float = _declare_number(2, "Timeout", "s", 0.05, 120, "For one reply; scan time is added.")
    options: dict[str, Any] = {}


class SourceSection(InstrumentSection):
    external_reference: bool = True


class AnalyserSection(InstrumentSection):
    external_reference: bool = False
    ratio: str | None = None


class RetinaSection(InstrumentSection):
    address: str = ""


class TurntableSection(InstrumentSection):
    address: str = ""
    reverse: bool = False
    settle_s: float = _declare_number(2, "Settling time", "s", 0, 3600, "For the liquid, after a rotation.")


class WiringSection(ConfigSection):
    """`channels` [z][x] replaces the controller's row-by-row order. The flips apply after it."""

    channels: list[list[int]] | None = None
    transpose: bool = False
    flip_x: bool = False
    flip_z: bool = False
    dead: list[tuple[int, int]] = []


class RingSection(ConfigSection):
    """A ring of antennas. `file` describes them in the order of the switch ports; by default the paper's."""

    file: str | None = None
    bandwidth_hz: float = _declare_number(1e4, "IF bandwidth", "Hz", 1, 15e6, "Of each frequency sweep.")
