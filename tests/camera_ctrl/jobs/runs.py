"""Small runs whose contents are known without any solver."""

import numpy as np

from camera_ctrl import Frame, RunHeader, RunWriter
from recon import Geometry

# Not square, so that swapped axes cannot pass.
SMALL = Geometry(shape=(24, 32), distance_m=0.04)


def compute_point_field(geometry, row, column, y_m=0.0):
    """Return the spherical wave of a point opposite one element, divided by the incident plane wave."""
    x, z = np.meshgrid(geometry.x_m - geometry.x_m[column], geometry.z_m - geometry.z_m[row])
    distance = np.sqrt(x**2 + z**2 + (geometry.distance_m - y_m) ** 2)
    field = 0.005 * np.exp(-1j * geometry.wavenumber * (distance - geometry.distance_m)) / distance
    return field.astype(np.complex64)


def find_peak_index(values):
    return tuple(int(index) for index in np.unravel_index(np.abs(values).argmax(), np.shape(values)))


def make_random_fields(count, geometry=SMALL, seed=0):
    parts = np.random.default_rng(seed).normal(size=(2, count, *geometry.shape))
    return (parts[0] + 1j * parts[1]).astype(np.complex64)


def write_run(path, fields, geometry=SMALL, *, angles=None, geometries=None, **header):
    with RunWriter(path, RunHeader(geometry, **header)) as writer:
        for index, field in enumerate(fields):
            angle = 0.0 if angles is None else angles[index]
            frame_geometry = geometry if geometries is None else geometries[index]
            writer.append(Frame(field, frame_geometry, time=1e9 + index / 2, angle_deg=angle))
    return path
