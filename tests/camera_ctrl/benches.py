"""Shared by the camera's tests: a field that needs no solver, and configurations for a running bench."""

import time

import numpy as np

from camera_ctrl import Config
from recon import Geometry

SMALL_GEOMETRY = Geometry(shape=(32, 32), pitch_m=7.16e-3)


def compute_point_source_field(geometry, sources=((0.02, 0.0, 0.01, 0.03), (-0.03, 0.01, -0.02, 0.04j))):
    """Return Es/Ei of point scatterers, each (x, y, z, strength) in metres: an asymmetric exact solution."""
    field = np.zeros(geometry.shape, complex)
    for x, y, z, strength in sources:
        depth = geometry.distance_m - y
        r = np.sqrt((geometry.x_m - x) ** 2 + (geometry.z_m[:, None] - z) ** 2 + depth**2)
        field += strength * np.exp(-1j * geometry.wavenumber * (r - depth)) / r
    return field.astype(np.complex64)


def build_config(bench, **sections):
    """Return the configuration that a user would write for hardware at the addresses of `bench`."""
    geometry = bench.equipment.geometry
    rows, columns = geometry.shape
    config = Config().merged(
        {kind: {"address": address} for kind, address in bench.addresses.items()}
        | {
            "geometry": {"rows": rows, "columns": columns, "pitch_mm": geometry.pitch_m * 1e3},
            "water": {"permittivity": 73, "conductivity": 1, "measured_at_c": 37},
            "calibration": {"average": 32},
        }
    )
    return config.merged({"turntable": {"settle_s": 0}}).merged(sections)


def compute_relative_error(measured, expected):
    return np.linalg.norm(measured - expected) / np.linalg.norm(expected)


def assert_field_matches(frame, expected):
    """Assert that no element's error exceeds what the noise of a single scan explains."""
    assert np.abs(frame.scattered - expected).max() < 0.13


def wait_until(condition, timeout_s=30):
    deadline = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline, f"the condition is still false after {timeout_s} s"
        time.sleep(0.01)
