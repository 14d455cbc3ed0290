"""Detection of a bad cable or switch port from a ring's readings.

Any passive object is reciprocal: antenna i receives from j what j receives from i. Each antenna's cable
serves both directions, and the switch matrix has a separate path for each. So a path that has changed shows
as a constant ratio between the two directions, and a loose cable as a random one.
"""

import numpy as np

from camera_ctrl.errors import InstrumentError

#: An antenna that is this much weaker than the median one is disconnected.
MAX_LOSS_DB = 15.0
#: The maximum difference between the losses of an antenna's two paths through the switch matrix.
MAX_IMBALANCE_DB = 2.0
#: The maximum RMS difference between the two directions, after calibration.
MAX_RECIPROCITY_ERROR = 0.05
#: Noise raises the error of all antennas alike, so a fault must also exceed the median by this factor.
_MIN_ERROR_RATIO = 2.0


class AntennaFault(InstrumentError):
    """The cable or a switch port of one antenna is faulty. `antenna` counts from 1, as the ports do."""

    def __init__(self, index: int, part: str, evidence: str) -> None:
        self.antenna = int(index) + 1
        super().__init__(f"Check the {part} of antenna {self.antenna}, then calibrate again: {evidence}.")


def validate_levels(readings: np.ndarray) -> None:
    """Check that each antenna transmits and receives about equally well.

    Args:
        readings: S21 [frequency, transmitter, receiver], with 0 on the diagonal.

    Raises:
        AntennaFault: If one does not.
    """
    power = np.abs(readings) ** 2 + np.finfo(float).tiny
    transmitted_db, received_db = (10 * np.log10(power.sum(axis=(0, axis))) for axis in (2, 1))
    best_db = np.maximum(transmitted_db, received_db)
    loss_db = np.median(best_db) - best_db
    if loss_db.max() > MAX_LOSS_DB:
        raise AntennaFault(
            loss_db.argmax(), "cable", f"its signal is {loss_db.max():.0f} dB below the others"
        )
    imbalance_db = transmitted_db - received_db
    imbalance_db -= np.median(imbalance_db)
    if abs(imbalance_db[index := np.abs(imbalance_db).argmax()]) > MAX_IMBALANCE_DB:
        direction = "receives" if imbalance_db[index] > 0 else "transmits"
        evidence = f"it {direction} {abs(imbalance_db[index]):.1f} dB less than reciprocity requires"
        raise AntennaFault(index, "switch port", evidence)


def validate_reciprocity(readings: np.ndarray, empty_readings: np.ndarray) -> float:
    """Check that the calibrated readings are reciprocal.

    Args:
        readings: S21 [frequency, transmitter, receiver] with the object, with 0 on the diagonal.
        empty_readings: The same without it.

    Returns:
        The median antenna's RMS relative difference between the two directions.

    Raises:
        AntennaFault: If one antenna's difference is much larger.
    """
    # This is readings / empty_readings, weighted by the pair's signal so that noisy pairs count little.
    forward = readings * empty_readings.mT
    backward = forward.mT
    power = np.sum(np.abs(backward) ** 2, axis=(0, 2)) + np.finfo(float).tiny
    errors = np.sqrt(np.sum(np.abs(forward - backward) ** 2, axis=(0, 2)) / power)
    index, median_error = errors.argmax(), float(np.median(errors))
    if errors[index] > max(MAX_RECIPROCITY_ERROR, _MIN_ERROR_RATIO * median_error):
        ratio = np.vdot(backward[:, index], forward[:, index]) / power[index]
        is_constant = abs(ratio - 1) ** 2 > 0.8 * errors[index] ** 2
        evidence = f"its readings differ by {errors[index]:.0%} between the two directions"
        raise AntennaFault(index, "switch port" if is_constant else "cable", evidence)
    return median_error
