"""The coupling medium, updated as its temperature changes."""

import math

from camera_ctrl.config import Config
from recon.geometry import Geometry

#: Above a thermometer's noise, so that the geometry, and all that is cached for it, seldom changes.
TEMPERATURE_STEP_K = 0.3


class MediumTracker:
    """Follows the configured temperature or, if there is none, the thermometer.

    Attributes:
        geometry: All elements of the retina, in the present medium.
        temperature_c: That temperature, or NaN if it is unknown.
    """

    geometry: Geometry
    temperature_c: float

    def __init__(self, config: Config, thermometer_c: float | None) -> None:
        self._model_temperature_c = config.water.measured_at_c
        self._section: object = None
        self.update(config, thermometer_c)

    def update(self, config: Config, thermometer_c: float | None) -> None:
        """Recompute the medium if `config` or the thermometer's reading, None if absent, has changed.

        Raises:
            InputError: If the medium is unknown without a temperature.
        """
        configured_c, previous_c = config.water.temperature_c, self._model_temperature_c
        temperature_c = model_c = thermometer_c if configured_c is None else configured_c
        if (
            configured_c is None
            and thermometer_c is not None
            and previous_c is not None
            and abs(thermometer_c - previous_c) < TEMPERATURE_STEP_K
        ):
            model_c = previous_c
        if model_c != previous_c or config.water != self._section:
            medium = config.water.compute_medium(model_c, config.geometry.frequency_hz)
            self.geometry = config.geometry.to_geometry(medium)
            self._section, self._model_temperature_c = config.water, model_c
        self.temperature_c = math.nan if temperature_c is None else temperature_c
