"""A first estimate of the permittivity: from a network, or from the shadows in the back-propagated views."""

from pathlib import Path

import numpy as np
import scipy
from scipy import ndimage

from recon.errors import InputError
from recon.geometry import Geometry
from recon.media import Medium
from recon.methods.registry import AUTO
from recon.networks.valid_range import ValidRange, make_volume_axes
from recon.networks.weights import Weights
from recon.planar.method_selection import get_valid_range, select_method
from recon.volume.full_wave.initial_model import compute_depth, get_initial_tissues, select_largest
from recon.volume.result import Volume
from recon.volume.section_fusion import fuse_weighted_sections
from recon.waves.angular_spectrum import compute_axial_wavenumber, compute_transverse_wavenumber

_SCALE_RANGE = (0.5, 1.2)  # over which a breast, measured in wavelengths, resembles the network's phantoms
_SHADOW_LEVEL = 0.5  # of the incident field
_SHADOW_ZOOM = 4
_SHADOW_OVERHANG = 0.22  # wavelengths by which a shadow exceeds its object along the polarisation


def estimate_volume(
    scattered: np.ndarray, angles_deg: np.ndarray, geometry: Geometry, weights: str | Path | None
) -> Volume:
    """Return the best estimate of the object in Es/Ei `scattered` [view, z, x] that needs no fit.

    Raises:
        InputError: The network in the file `weights` is not valid for the scan.
    """
    spec, network_weights, violation, failure = select_method(AUTO, "volume", weights, geometry)
    assert network_weights is not None
    try:
        if violation or failure:
            raise InputError(f"{spec.name} does not apply: {violation or failure}")
        return spec.load_implementation()(scattered, angles_deg, geometry, weights=network_weights)
    except InputError:
        if weights is not None:
            raise
    scale = geometry.wavenumber.real / get_valid_range(network_weights).nominal.wavenumber.real
    if _SCALE_RANGE[0] <= scale <= _SCALE_RANGE[1]:
        return _estimate_from_scaled_scan(scattered, angles_deg, geometry, network_weights, scale)
    return estimate_from_shadows(scattered, angles_deg, geometry)


def _estimate_from_scaled_scan(
    scattered: np.ndarray, angles_deg: np.ndarray, geometry: Geometry, weights: Weights, scale: float
) -> Volume:
    """Run the network on the scan that is equal, in wavelengths, at its own frequency and permittivity.

    The tissues' contrasts then lie outside its training range, so the result serves only as a start.
    """
    nominal, medium = get_valid_range(weights).nominal, geometry.medium
    ratio = medium.permittivity / nominal.medium.permittivity
    loss_ratio = ratio * geometry.frequency_hz / nominal.frequency_hz
    scaled = Geometry(
        nominal.frequency_hz,
        Medium(nominal.medium.permittivity, medium.conductivity / loss_ratio),
        geometry.distance_m * scale,
        geometry.pitch_m * scale,
        geometry.shape,
        (geometry.centre_m[0] * scale, geometry.centre_m[1] * scale),
    )
    volume = fuse_weighted_sections(scattered, angles_deg, scaled, weights, np.ones(len(scattered)))
    source_axes_m = volume.x_m, volume.y_m, volume.z_m
    axes_m = make_volume_axes(ValidRange.from_geometry(geometry).grid)
    indices = [
        (new * scale - old[0]) / (old[1] - old[0]) for old, new in zip(source_axes_m, axes_m, strict=True)
    ]
    coordinates = np.meshgrid(*indices[::-1], indexing="ij")
    permittivity, conductivity = (
        ndimage.map_coordinates(maps, coordinates, order=1, mode="nearest") * factor
        for maps, factor in ((volume.permittivity, ratio), (volume.conductivity, loss_ratio))
    )
    return Volume(permittivity, conductivity, axes_m[0], axes_m[1], axes_m[2], "scaled network")


def estimate_from_shadows(scattered: np.ndarray, angles_deg: np.ndarray, geometry: Geometry) -> Volume:
    """Return fat with a glandular core, inside the shadow in every view of Es/Ei `scattered` [view, z, x]."""
    k, transverse = geometry.wavenumber, compute_transverse_wavenumber(geometry)
    lag = (compute_axial_wavenumber(k, transverse) - k).real
    refocus = np.exp(1j * lag * geometry.distance_m - (transverse / (0.6 * k.real)) ** 4)
    x, y, z = make_volume_axes(ValidRange.from_geometry(geometry).grid)
    wavelength_m = 2 * np.pi / k.real
    heights_m = z[:, None, None] + _SHADOW_OVERHANG * wavelength_m * np.array([-1, 1]).reshape(2, 1, 1, 1)
    pixel_m, views = geometry.pitch_m / _SHADOW_ZOOM, []
    rows = (heights_m - geometry.z_m[0] + geometry.pitch_m / 2) / pixel_m - 0.5
    shadows = -scipy.fft.ifft2(scipy.fft.fft2(scattered) * refocus).real
    for shadow, angle in zip(shadows, np.radians(angles_deg), strict=True):
        lateral_m = x * np.cos(angle) - y[:, None] * np.sin(angle)
        columns = (lateral_m - geometry.x_m[0] + geometry.pitch_m / 2) / pixel_m - 0.5
        is_dark = ndimage.zoom(shadow, _SHADOW_ZOOM, grid_mode=True, mode="nearest") > _SHADOW_LEVEL
        depth = compute_depth(select_largest(is_dark[None])[0], pixel_m)
        views.append(
            ndimage.map_coordinates(depth, np.broadcast_arrays(rows, columns), order=1, mode="nearest")
        )
    depth = np.sort(np.min(views, axis=1), axis=0)[len(views) // 12]
    _, fat, gland, _ = get_initial_tissues(geometry)
    interior = np.where((depth > 0.5 * depth.max())[..., None], gland, fat)
    outside = np.clip(0.5 - depth / (x[1] - x[0]), 0, 1)[..., None]
    maps = interior + ((geometry.medium.permittivity, geometry.medium.conductivity) - interior) * outside
    return Volume(maps[..., 0], maps[..., 1], x, y, z, "shadows")
