"""The simulated scan of a slice."""

import math
from dataclasses import replace

import numpy as np
import torch

from recon.errors import InputError
from recon.progress import Progress
from recon.ring.cross_section import CrossSection
from recon.ring.operator import RingOperator
from recon.ring.scan import PAPER_RING, Ring, Scan

DEFAULT_NOISE = 0.01


def scan_section(
    section: CrossSection,
    ring: Ring = PAPER_RING,
    *,
    noise: float = DEFAULT_NOISE,
    seed: int = 0,
    progress: Progress | None = None,
) -> Scan:
    """Simulate the scan of a slice, solved on the slice's own grid.

    Args:
        section: The slice, in the medium of `ring`.
        ring: The antennas and frequencies.
        noise: The rms of the noise, as a fraction of each frequency's rms scattered field.
        seed: Of the noise.
        progress: Called with the numbers of completed and of all frequencies. It may raise to cancel.

    Raises:
        InputError: `noise` is negative, or the two media differ.
    """
    if not 0 <= noise < math.inf:
        raise InputError(f"noise must be a fraction of at least 0, got {noise}")
    if section.medium != ring.medium:
        raise InputError(f"section.medium is {section.medium}, but ring.medium is {ring.medium}")
    fields = []
    # One frequency at a time bounds the memory.
    for frequency_hz in ring.frequencies_hz:
        operator = RingOperator(replace(ring, frequencies_hz=(frequency_hz,)), section.grid)
        fields.append(apply_operator(operator, section)[0])
        if progress:
            progress(len(fields), len(ring.frequencies_hz))
    return Scan(ring, add_relative_noise(np.array(fields), noise, np.random.default_rng(seed)))


def apply_operator(operator: RingOperator, section: CrossSection) -> np.ndarray:
    """Return the noise-free fields [frequency, source, receiver] of `section`, on the grid of `operator`."""
    return operator(torch.tensor(section.permittivity), torch.tensor(section.conductivity)).cpu().numpy()


def add_relative_noise(fields: np.ndarray, noise: float, rng: np.random.Generator) -> np.ndarray:
    """Return `fields` [frequency, source, receiver] plus noise of `noise` times each frequency's rms."""
    level = noise * np.sqrt(np.mean(abs(fields) ** 2, axis=(1, 2), keepdims=True))
    return (fields + level * (rng.normal(0, 0.5**0.5, (*fields.shape, 2)) @ [1, 1j])).astype(np.complex64)
