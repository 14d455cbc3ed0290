"""The plots of a calibration."""

import numpy as np

from camera_ctrl.calibration.reference import Calibration
from camera_ctrl.display.image_plot import Axis, ImagePlot, Quantity

_GAIN = Quantity("Gain relative to median", "dB", "cividis", (None, None))
_SNR = Quantity("Signal-to-noise ratio", "dB", "viridis", (None, None))
_DEAD = Quantity("Dead elements", "", "gray", (0.0, 1.0))


def build_calibration_plots(calibration: Calibration) -> list[ImagePlot]:
    """Return plots of the gain, the SNR of one scan, and the dead elements, which the others omit."""
    dead, geometry = calibration.dead, calibration.geometry
    snr_db = np.where(dead, np.nan, calibration.snr_db)
    gain = np.where(dead, np.nan, np.abs(calibration.gain))
    axes = Axis.from_metres("x", geometry.x_m), Axis.from_metres("z", geometry.z_m)
    return [
        ImagePlot(20 * np.log10(gain / np.nanmedian(gain)), *axes, _GAIN),
        ImagePlot(snr_db, *axes, _SNR, subtitle=f"median {np.nanmedian(snr_db):.0f} dB"),
        ImagePlot(dead.astype(float), *axes, _DEAD, subtitle=f"{dead.sum()} of {dead.size}"),
    ]
