import numpy as np

from recon.media import Medium
from simulator import load_phantom

FREQUENCY_HZ = 2.45e9


def load_toml(directory, text):
    (directory / "phantom.toml").write_bytes(text.encode())
    return load_phantom(directory / "phantom.toml")


def sample_point(phantom, x_mm, y_mm, z_mm, angle_deg=0):
    """Return the permittivity at one point, or None in the coupling medium."""
    axes = (np.array([value / 1e3]) for value in (x_mm, y_mm, z_mm))
    indices, values, _ = phantom.sample_palette(*axes, FREQUENCY_HZ, Medium(1, 0), angle_deg)
    return values[indices.item(), 0] if indices.item() else None


def sample_points(phantom, *points_mm):
    return [sample_point(phantom, *point) for point in points_mm]
