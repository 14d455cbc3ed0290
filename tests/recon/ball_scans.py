"""Rotation scans of a layered ball, whose exact fields cost no solve."""

import numpy as np

from recon import Geometry
from simulator.phantoms.voxels import TISSUES
from tests.mie import compute_mie_field

SKIN, FAT, _, TUMOUR = TISSUES
GEOMETRY = Geometry().apply_stride(2)
ANGLES_DEG = np.arange(16) * 22.5
CENTRE_M = np.array([0.018, -0.009, 0.007])
HEALTHY = [(0.022, FAT), (0.025, SKIN)]
WITH_TUMOUR = [(0.005, TUMOUR), *HEALTHY]


def compute_scan(layers, centre_m=CENTRE_M, geometry=GEOMETRY):
    positions = complex(*centre_m[:2]) * np.exp(1j * np.radians(ANGLES_DEG))
    return np.array([compute_mie_field(layers, (p.real, p.imag, centre_m[2]), geometry) for p in positions])
