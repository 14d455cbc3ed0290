"""Ground truth: a phantom's values, averaged over the pixels of an image."""

from collections.abc import Sequence

import numpy as np

from recon.geometry import Geometry, make_centred_axis
from simulator.phantoms.phantom import Phantom
from simulator.phantoms.voxels import get_tissue_name

_SAMPLE_SPACING_M = 0.9e-3
_MAX_SAMPLES_PER_SIDE = 8


def sample_volume(
    phantom: Phantom | None,
    geometry: Geometry,
    axes: tuple[np.ndarray, ...],
    angle_deg: float = 0.0,
    *,
    offset_m: Sequence[float] = (0.0, 0.0, 0.0),
    tissues: Sequence[str] = ("tumour",),
) -> list[np.ndarray]:
    """Average a positioned phantom over cubes whose side is the pitch.

    Args:
        phantom: The phantom, or None for an empty tank.
        geometry: Gives the pitch, the frequency and the coupling medium.
        axes: The cubes' centres as 1D axes (x, y, z), in metres.
        angle_deg: The rotation, which is applied after `offset_m`.
        offset_m: The translation (x, y, z) on the turntable, in metres.
        tissues: The names of the tissues whose volume fractions are returned.

    Returns:
        Permittivity, conductivity in S/m and the fraction of each of `tissues`, all float32 [z, y, x].

    Raises:
        InputError: `angle_deg` or `offset_m` is not finite.
    """
    phantom = (phantom or Phantom("empty")).moved(offset_m)
    count = int(np.clip(round(geometry.pitch_m / _SAMPLE_SPACING_M), 2, _MAX_SAMPLES_PER_SIDE))
    x, y, z = ((axis[:, None] + make_centred_axis(count, geometry.pitch_m / count)).ravel() for axis in axes)
    indices, values, labels = phantom.sample_palette(
        x, y, z, geometry.frequency_hz, geometry.medium, angle_deg
    )
    names = np.array([None, *map(get_tissue_name, phantom.media)])
    table = np.column_stack([values, *((names == name)[labels] for name in tissues)]).astype(np.float32)

    cubes = indices.reshape(len(axes[2]), count, len(axes[1]), count, len(axes[0]), count)
    cubes = np.ascontiguousarray(cubes.transpose(1, 3, 5, 0, 2, 4)).reshape(count**3, -1)
    # Most cubes have one value, which is then exact. Only the others are averaged.
    means = table.take(cubes[0], axis=0)
    is_mixed = (cubes != cubes[0]).any(axis=0)
    means[is_mixed] = table.take(cubes[:, is_mixed], axis=0).mean(axis=0)
    return list(np.ascontiguousarray(means.T).reshape(-1, *(len(axis) for axis in axes[::-1])))


def section(
    phantom: Phantom | None,
    geometry: Geometry,
    angle_deg: float = 0.0,
    *,
    offset_m: Sequence[float] = (0.0, 0.0, 0.0),
) -> tuple[np.ndarray, np.ndarray]:
    """Compute the ground truth in the plane y = 0, averaged over each pixel and one pitch of depth.

    The arguments are those of `sample_volume`.

    Returns:
        Permittivity and conductivity in S/m, each float32 [z, x].
    """
    axes = geometry.x_m, np.zeros(1), geometry.z_m
    permittivity, conductivity = sample_volume(
        phantom, geometry, axes, angle_deg, offset_m=offset_m, tissues=()
    )
    return permittivity[:, 0], conductivity[:, 0]
