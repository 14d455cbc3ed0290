"""The empty-tank readings, and the conditions under which they are valid."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import numpy as np

from camera_ctrl.calibration.gain_map import MAX_SHADOW_DB, validate_empty_tank
from camera_ctrl.errors import CalibrationError
from recon.geometry import WARM_WATER, Geometry

RECALIBRATION_ADVICE = "Remove the object from the tank and calibrate again."


@dataclass(frozen=True, eq=False)
class Calibration:
    """Empty-tank readings of every element, whatever the stride.

    Attributes:
        gain: The complex mean [z, x] of `average` scans.
        noise: The RMS noise of one element in one scan.
        dead: A mask [z, x] of the elements that are interpolated.
        direct: The mean reading with all diodes off.
        time: Start of the measurement, as Unix time in seconds.
        setup: What must not change afterwards: each instrument, the measured quantity and the wiring.
        settings: What may change afterwards, and the thermometer's reading as `thermometer_c`.
    """

    gain: np.ndarray
    noise: float
    dead: np.ndarray
    geometry: Geometry
    direct: complex
    time: float
    water_temperature_c: float
    average: int
    setup: dict[str, str] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    simulated: bool = False

    @property
    def snr_db(self) -> np.ndarray:
        """The signal-to-noise ratio [z, x] of each element in a single scan."""
        with np.errstate(divide="ignore"):
            return 20 * np.log10(np.abs(self.gain) / self.noise)

    @property
    def age_s(self) -> float:
        """The time since the calibration was measured."""
        return time.time() - self.time

    def exclude_elements(self, elements: Sequence[tuple[int, int]]) -> Calibration:
        """Return a calibration in which `elements`, each (row, column), are also dead."""
        dead = self.dead.copy()
        for index in elements:
            dead[index] = True
        return replace(self, dead=dead) if elements else self

    def get_stride(self, geometry: Geometry) -> int:
        """Return the stride at which the calibrated elements are those of `geometry`, in any medium.

        Raises:
            CalibrationError: If there is no such stride.
        """
        stride = max(1, round(geometry.pitch_m / self.geometry.pitch_m))
        if _normalise_geometry(self.geometry, stride) != _normalise_geometry(geometry, 1):
            raise CalibrationError(
                f"the calibration was made with {_format_geometry(self.geometry)}, "
                f"not with {_format_geometry(geometry)}. {RECALIBRATION_ADVICE}"
            )
        return stride

    def validate_setup(self, geometry: Geometry, setup: dict[str, str]) -> None:
        """Check that this is an empty-tank calibration of the camera with `geometry` and `setup`.

        Raises:
            CalibrationError: If the frequency, retina, instruments or wiring differ, or the tank held an
                object.
        """
        self.get_stride(geometry)
        for name in sorted(self.setup.keys() | setup.keys()):
            expected, actual = self.setup.get(name, "none"), setup.get(name, "none")
            if expected != actual:
                raise CalibrationError(
                    f"the calibration was made with another {name}: {expected}, and now {actual}. "
                    f"{RECALIBRATION_ADVICE}"
                )
        validate_empty_tank(self.gain, self.dead, self.settings.get("max_shadow_db", MAX_SHADOW_DB))


@lru_cache(maxsize=16)
def _normalise_geometry(geometry: Geometry, stride: int) -> Geometry:
    """Return `geometry` at `stride`, with a fixed medium and without rounding errors."""
    geometry = geometry.apply_stride(stride)
    x_m, z_m = (round(value, 7) for value in geometry.centre_m)
    return replace(
        geometry,
        medium=WARM_WATER,
        frequency_hz=round(geometry.frequency_hz),
        distance_m=round(geometry.distance_m, 7),
        pitch_m=round(geometry.pitch_m, 7),
        centre_m=(x_m, z_m),
    )


def _format_geometry(geometry: Geometry) -> str:
    rows, columns = geometry.shape
    text = (
        f"{geometry.frequency_hz / 1e9:.10g} GHz and {rows} x {columns} elements "
        f"{geometry.pitch_m * 1e3:g} mm apart at {geometry.distance_m * 1e3:g} mm"
    )
    if math.hypot(*geometry.centre_m) > 1e-7:
        text += ", centred on ({:g}, {:g}) mm".format(*(value * 1e3 for value in geometry.centre_m))
    return text
