"""Random tissue values, for training and test phantoms."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from recon.media import Tissue
from simulator.phantoms.voxels import TISSUES

# For skin, fat, gland and tumour at 2.45 GHz: (permittivity, conductivity in S/m), each (minimum, maximum).
_FULL_RANGES = (((30, 48), (0.8, 2)), ((3, 15), (0.01, 0.4)), ((20, 60), (0.4, 2.4)), ((46, 62), (1.4, 2.4)))
# Dry to wet skin (Gabriel 1996); low to high fat and gland, and around the median tumour (Lazebnik 2007).
_MEASURED_RANGES = (
    ((37, 44), (1.4, 1.7)),
    ((4, 7.4), (0.06, 0.19)),
    ((36, 52), (1.06, 1.88)),
    ((51, 57), (1.7, 2.1)),
)


def draw_tissues(rng: Generator, measured_probability: float = 0.0) -> tuple[Tissue, ...]:
    """Return skin, fat, gland and tumour, with each permittivity and conductivity drawn independently.

    Args:
        rng: The source of randomness.
        measured_probability: The probability that a value is drawn from the range measured in real tissue.
            Otherwise it is drawn from a wider range, which includes phantom liquids.
    """
    is_measured = rng.random((len(TISSUES), 2, 1)) < measured_probability
    ranges = np.where(is_measured, _MEASURED_RANGES, _FULL_RANGES)
    values = rng.uniform(ranges[..., 0], ranges[..., 1]).tolist()
    return tuple(
        replace(tissue, permittivity=permittivity, conductivity=conductivity)
        for tissue, (permittivity, conductivity) in zip(TISSUES, values, strict=True)
    )
