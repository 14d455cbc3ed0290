"""Measurement noise that a network must tolerate, and invalid frames that it must reject."""

import math

import torch
from torch import Tensor

from recon.networks.features import GeometryBatch, compute_axial_wavenumber, compute_phasor
from recon.planar.frame_validation import MAX_IGNORED_NOISE

MIN_DETECTABLE_RMS = 0.08
"""Of Es/Ei. A weaker field or a smaller corruption is not required to be rejected."""


def sample_uniform(low: float, high: float, like: Tensor) -> Tensor:
    """Return one uniform random number per frame of `like`, shaped to broadcast against it."""
    return torch.empty(len(like), *[1] * (like.ndim - 1), device=like.device).uniform_(low, high)


def sample_bernoulli(probability: float, like: Tensor) -> Tensor:
    """Return one random flag per frame of `like`, shaped to broadcast against it."""
    return sample_uniform(0, 1, like) < probability


def compute_rms(field: Tensor) -> Tensor:
    """Return the RMS [..., 1, 1] of complex maps [..., z, x]."""
    return torch.view_as_real(field).square().sum(-1).mean((-2, -1), keepdim=True).sqrt()


def _add_random_phase(magnitude: Tensor, low_deg: float = 0, high_deg: float = 360) -> Tensor:
    return torch.polar(magnitude, sample_uniform(low_deg, high_deg, magnitude).deg2rad())


def add_measurement_noise(scattered: Tensor) -> Tensor:
    """Return Es/Ei [batch, z, x] with noise, common and per-element gain errors, and dead elements."""
    rms = compute_rms(scattered)
    snr_db = torch.where(sample_bernoulli(0.6, rms), sample_uniform(26, 45, rms), sample_uniform(7, 30, rms))
    floor_db = torch.where(
        rms < 0.01,
        sample_uniform(-70, 20 * math.log10(MAX_IGNORED_NOISE), rms),
        sample_uniform(-75, -33, rms),
    )
    noise = torch.hypot(rms * 10 ** (-snr_db / 20), 10 ** (floor_db / 20)) * torch.randn_like(scattered)
    common_gain = sample_bernoulli(0.35, rms) * _add_random_phase(sample_uniform(0, 0.08, rms))
    element_gain = sample_bernoulli(0.12, rms) * sample_uniform(0, 0.07, rms) * torch.randn_like(scattered)
    dead_fraction = sample_bernoulli(0.06, rms) * sample_uniform(0, 0.03, rms)
    is_dead = torch.rand(scattered.shape, device=scattered.device) < dead_fraction
    measured = scattered + (1 + scattered) * (common_gain + element_gain) + noise
    return torch.where(is_dead, -1.0 * (sample_bernoulli(0.5, rms) & (rms > 0.2)), measured)


def _propagate_field(field: Tensor, geometry: GeometryBatch, frequency_hz: float, path_m: Tensor) -> Tensor:
    pitch_m = (geometry.x_m[:, 1] - geometry.x_m[:, 0]).abs()[:, None, None]
    kz, kx = (2 * math.pi * torch.fft.fftfreq(n, device=field.device) for n in field.shape[-2:])
    k = geometry.compute_wavenumber(frequency_hz)
    lag = (compute_axial_wavenumber(k, (kx**2 + kz[:, None] ** 2) / pitch_m**2) - k) * path_m
    return torch.fft.ifft2(torch.fft.fft2(field) * lag.imag.exp() * compute_phasor(-lag.real))


def generate_invalid_frames(
    scattered: Tensor, geometry: GeometryBatch, frequency_hz: float
) -> tuple[Tensor, Tensor]:
    """Corrupt each frame by a metal plate, speckle, a wrong convention or scale, or a stale calibration.

    Args:
        scattered: Es/Ei [batch, z, x].
        geometry: The geometry of each frame.
        frequency_hz: The frequency of all frames.

    Returns:
        The corrupted frames, and a mask [batch] of those whose RMS and RMS change exceed MIN_DETECTABLE_RMS.
    """
    extent_m = geometry.x_m.abs().amax(1)[:, None, None]

    def sample(low: float, high: float) -> Tensor:
        return sample_uniform(low, high, scattered)

    position = geometry.x_m[:, None] + 1j * geometry.z_m[:, :, None]
    position = position - _add_random_phase(sample(0, 0.4) * extent_m)
    position *= _add_random_phase(1 / extent_m).where(sample_bernoulli(0.4, scattered), 1 / extent_m)
    u, v = (part.abs() / (0.1 + 0.9 * sample(0, 1) ** 2) for part in (position.real, position.imag))
    plate = torch.where(sample_bernoulli(0.7, scattered), torch.maximum(u, v), torch.hypot(u, v)) < 1
    path_m = sample(0.3, 1.4) * geometry.distance_m[:, None, None]
    shadow = _propagate_field(-plate.to(scattered.dtype), geometry, frequency_hz, path_m)
    speckle = _propagate_field(torch.randn_like(scattered), geometry, frequency_hz, path_m * sample(0.1, 3))
    speckle = speckle * (sample(0.12, 0.7) / compute_rms(speckle))
    faults = torch.stack([
        shadow,
        shadow,
        shadow + scattered * (1 + shadow),
        speckle,
        speckle + scattered,
        scattered.conj(),  # the other time convention
        scattered * _add_random_phase(sample(0.7, 1.3), 50, 310),
        scattered * _add_random_phase(sample(2.2, 6), -20, 20),
        (1 + scattered) * (1 + _add_random_phase(sample(0.17, 1))) - 1,  # a stale calibration
    ])  # fmt: skip
    count, device = len(scattered), scattered.device
    invalid = faults[torch.randint(len(faults), (count,), device=device), torch.arange(count, device=device)]
    smaller_rms = torch.minimum(compute_rms(invalid - scattered), compute_rms(invalid))
    return invalid, smaller_rms.flatten() > MIN_DETECTABLE_RMS
