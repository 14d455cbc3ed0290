"""Measure the error that the camera paper's rescaling adds, even with perfect networks.

python benchmarks/paper_scaling.py

The true contrast of test cavity phantoms is cut to the half disc, once on a fixed scale as in
`spectral-unet`, and once through the paper's equations 13 to 18, which are also given the true outline.
"""

import numpy as np

from recon import Geometry
from recon.metrics import (
    compute_contrast_error,
    compute_core_error,
    compute_object_mask,
    compute_paper_spectrum,
)
from simulator import load_phantom, section

WATER = Geometry().medium
BINS = np.arange(-8, 9)


def invert_half_disc(half_disc: np.ndarray) -> np.ndarray:
    spectrum = np.zeros(Geometry().shape, complex)
    spectrum[BINS[:, None], BINS] = half_disc
    return np.fft.ifft2(spectrum).real


def apply_fixed_scale(permittivity: np.ndarray) -> np.ndarray:
    spectrum = np.fft.fft2(permittivity)[BINS[:, None], BINS]
    return np.maximum(invert_half_disc(spectrum * (BINS**2 + BINS[:, None] ** 2 <= 64)), 1)


def apply_paper_scaling(permittivity: np.ndarray, conductivity: np.ndarray) -> np.ndarray:
    inside = compute_object_mask(permittivity, WATER.permittivity)
    image = invert_half_disc(compute_paper_spectrum(permittivity - 1j * conductivity))
    calibrated = (image / image[~inside].mean() - 1) * WATER.permittivity
    rescaled = np.interp(
        calibrated, (calibrated.min(), calibrated.max()), (abs(calibrated).min(), abs(calibrated).max())
    )
    return np.where(inside, rescaled, WATER.permittivity)


if __name__ == "__main__":
    truths = np.array([section(load_phantom(f"cavity-{index}"), Geometry()) for index in range(100)])
    estimates = {
        "fixed scale": np.array([apply_fixed_scale(permittivity) for permittivity, _ in truths]),
        "the paper's chain, with the true outline": np.array([apply_paper_scaling(*maps) for maps in truths]),
    }
    for name, estimate in estimates.items():
        contrast, core = (
            np.nanmean(s(estimate, truths[:, 0], WATER.permittivity))
            for s in (compute_contrast_error, compute_core_error)
        )
        print(f"{name}: contrast error {contrast:.3f}, core error {core:.1f}")
