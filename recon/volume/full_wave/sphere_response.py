"""The dipole response of a small sphere, with which a residual is searched for tumours."""

import numpy as np
import torch
from scipy.special import spherical_jn, spherical_yn
from torch import Tensor


def compute_polarisabilities(radius_m: float, wavenumber: complex, host_wavenumber: complex) -> np.ndarray:
    """Return the (electric, magnetic) polarisability of a sphere in m^3, from the Mie series.

    A tumour in fat has a magnetic resonance at a diameter of about 16 mm, so both matter.
    """
    inner, outer = wavenumber * radius_m, host_wavenumber * radius_m
    j, y = (
        outer * np.array([f(1, outer), f(1, outer, derivative=True) + f(1, outer) / outer])
        for f in (spherical_jn, spherical_yn)
    )
    slope = spherical_jn(1, inner, derivative=True) / spherical_jn(1, inner) + 1 / inner
    slopes, outgoing = slope * np.array([outer / inner, inner / outer]), j - 1j * y
    coefficients = (slopes * j[0] - j[1]) / (slopes * outgoing[0] - outgoing[1])
    return -6j * np.pi * coefficients / host_wavenumber**3


def sample_with_curl(fields: Tensor, mask: Tensor, step_m: float) -> Tensor:
    """Return `fields` [batch, 3, z, y, x] and their curl at `mask`, as [batch, 2, 3, cell].

    `mask` [z, y, x] must be False on the border.
    """
    indices, flat = mask.flatten().nonzero()[:, 0], fields.flatten(2)
    strides = mask.shape[1] * mask.shape[2], mask.shape[2], 1
    slopes = [(flat[..., indices + n] - flat[..., indices - n]) / (2 * step_m) for n in strides]
    curl = [slopes[j][:, i] - slopes[i][:, j] for i, j in ((1, 2), (2, 0), (0, 1))]
    return torch.stack([flat[..., indices], torch.stack(curl, 1)], 1)
