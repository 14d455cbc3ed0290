"""The dyadic Green's operator (k^2 + grad div) g* on a box of cells, as a fast convolution.

The kernel is invariant under the box's three mirrors. Fields are therefore stored by octant, split into the
eight classes of mirror symmetry, and transformed by small real cosine and sine matrices. Unlike those of a
zero-padded FFT, their spatial frequencies need not be evenly spaced, which halves their number.
"""

import math
import threading
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor

from recon.tensors import upload_array

_OCTANTS = list(product((0, 1), repeat=3))
# Spatial frequencies up to this many wavenumbers couple distant cells, and higher ones only near cells.
_PROPAGATING_BAND = 1.3
_BAND_EDGE_WIDTH = 0.0625
_NEAR_FIELD_CELLS = 6


def fold_octants(cells: Tensor) -> Tensor:
    """Split [..., z, y, x], with even sides, into octants [..., 8, z/2, y/2, x/2] indexed from the centre."""
    z, y, x = (side // 2 for side in cells.shape[-3:])
    octants = []
    for mirrors in _OCTANTS:
        halves = [
            slice(half) if mirror else slice(half, None)
            for mirror, half in zip(mirrors, (z, y, x), strict=True)
        ]
        octants.append(cells[..., *halves].flip([axis - 3 for axis in range(3) if mirrors[axis]]))
    return torch.stack(octants, -4)


def unfold_octants(octants: Tensor) -> Tensor:
    """Invert `fold_octants`."""
    for axis in (-1, -2, -3):
        upper, lower = octants.unflatten(-4, (-1, 2)).unbind(-4)
        octants = torch.cat([lower.flip(axis), upper], axis)
    return octants.squeeze(-4)


def _compute_uniform_nodes(count: int) -> np.ndarray:
    """Return spatial frequencies in radians per cell. Avoiding 0 and pi gives each a cosine and a sine."""
    return (np.arange(count) + 0.5) * math.pi / count


def _compute_graded_nodes(cell_count: int, wavenumber: complex) -> np.ndarray:
    """Return nodes as dense as a doubled box's in the propagating band, and as a padded box's above it."""
    frequencies = np.linspace(0, math.pi, 512)
    sparse = min((cell_count + _NEAR_FIELD_CELLS) / 2, cell_count)
    in_band = expit((_PROPAGATING_BAND * wavenumber.real - frequencies) / _BAND_EDGE_WIDTH)
    density = sparse + (cell_count - sparse) * in_band
    cumulative = np.concatenate([[0], np.cumsum(density[1:] + density[:-1])]) / (2 * (len(frequencies) - 1))
    count = math.ceil(cumulative[-1] - 1e-6)
    return np.interp((np.arange(count) + 0.5) / count * cumulative[-1], cumulative, frequencies)


def _compute_squared_norm(nodes: Sequence[np.ndarray], device: torch.device) -> Tensor:
    z, y, x = (torch.from_numpy(axis**2).to(device, non_blocking=True) for axis in nodes)
    return z[:, None, None] + y[:, None] + x


def _compute_dyad(
    scalar: Tensor, nodes: Sequence[np.ndarray], wavenumber: complex, resampling: Sequence[np.ndarray]
) -> Tensor:
    """Return (k^2 - q q^T) times a scalar spectrum on `nodes`, as [3, 3, z, y, x].

    `resampling` has, for each axis, the matrices [(even, odd), new node, node] to the result's nodes.
    """
    factors = [
        upload_array(np.stack([even, odd * q, even * q * q]), scalar.device)
        for (even, odd), q in zip(resampling, nodes, strict=True)
    ]
    parts = torch.view_as_real(scalar.to(torch.complex64)).movedim(-1, 0).contiguous()

    def resample_moment(*axes: int) -> Tensor:
        z, y, x = (factor[axes.count(axis)] for axis, factor in enumerate(factors))
        return torch.complex(*(y @ (z @ parts.flatten(-2)).unflatten(-1, parts.shape[-2:]) @ x.T))

    isotropic = wavenumber**2 * resample_moment()
    upper = {(i, j): isotropic * (i == j) - resample_moment(i, j) for i in range(3) for j in range(i, 3)}
    return torch.stack([upper[min(pair), max(pair)] for pair in product(range(3), repeat=2)]).unflatten(
        0, (3, 3)
    )


class _Workspace(NamedTuple):
    """One thread's buffers, since fresh pages of this size cost more than the arithmetic on them.

    Each of `groups` has a view of `classes`, and its transforms along z, y and x.
    """

    classes: Tensor
    groups: list[tuple[Tensor, ...]]
    after_x: Tensor
    after_y: Tensor
    spectra: Tensor


class Convolution:
    """Applies a symmetric spectrum [3, 3, z, y, x] to folded fields [batch, 3, 8, ...]. It is thread-safe."""

    def __init__(self, spectrum: Tensor, nodes: Sequence[np.ndarray], shape: Sequence[int]) -> None:
        self._columns, self._half_shape = spectrum.flatten(2).unsqueeze(2).unbind(), [n // 2 for n in shape]
        self._node_counts = spectrum.shape[2:]
        # A vector's component along a mirror's normal has the opposite parity to the other two.
        parity = (np.array(_OCTANTS) + np.eye(3, dtype=int)[:, None]) % 2
        self._to_classes = upload_array((-1.0) ** (parity @ np.array(_OCTANTS).T), spectrum.device)
        bases = []
        for axis, (cell_count, frequencies) in enumerate(zip(self._half_shape, nodes, strict=True)):
            phase = frequencies[:, None] * (np.arange(cell_count) + 0.5)
            basis = np.stack([np.cos(phase), np.sin(phase)])[parity[..., axis]] / math.sqrt(len(frequencies))
            basis[axis, parity[axis, :, axis] == 1] *= -1  # as the derivative of a cosine
            bases.append(basis)
        # Along x the real and imaginary parts are interleaved.
        bases[2] = np.kron(bases[2], np.eye(2))
        self._bases = [upload_array(basis[:, :, None], spectrum.device) for basis in bases]
        self._threads = threading.local()

    def _build_workspace(self, batch_size: int) -> _Workspace:
        (z, y, x), (nz, ny, nx), device = self._half_shape, self._node_counts, self._to_classes.device
        # One class at a time stays in a CPU's cache. A GPU needs few, large operations.
        group_size = 8 if device.type == "cuda" else 1
        count = batch_size * 3 * group_size
        classes = torch.empty(batch_size, 3, 8, z * y * 2 * x, device=device)
        groups = []
        for first in range(0, 8, group_size):
            group = slice(first, first + group_size)
            bases = [
                basis[:, group].expand(batch_size, -1, -1, repeats, -1, -1).flatten(0, 3)
                for basis, repeats in zip(self._bases, (1, z, 1), strict=True)
            ]
            groups.append((classes[:, :, group].view(count, z * y, 2 * x), *bases))
        return _Workspace(
            classes,
            groups,
            torch.empty(count * z, y, 2 * nx, device=device),
            torch.empty(count * z, ny, 2 * nx, device=device),
            torch.empty(2, batch_size, 3, group_size, nz * ny * nx, 2, device=device),
        )

    def __call__(self, field: Tensor) -> Tensor:
        workspace = getattr(self._threads, "workspace", None)
        if workspace is None or len(workspace.classes) != len(field):
            workspace = self._threads.workspace = self._build_workspace(len(field))
        classes, groups, after_x, after_y, spectra = workspace
        count = len(groups[0][0])
        x_rows, y_rows = (
            after_x.view(count, -1, after_x.shape[-1]),
            after_y.view(count, self._half_shape[0], -1),
        )
        after_z, mixed = spectra.view(2, count, self._node_counts[0], -1)
        spectrum, result = torch.view_as_complex(spectra)
        components = spectrum.split(1, 1)

        torch.matmul(self._to_classes, torch.view_as_real(field).flatten(3), out=classes)
        for group, z, y, x in groups:
            torch.bmm(group, x.mT, out=x_rows)
            torch.bmm(y, after_x, out=after_y)
            torch.bmm(z, y_rows, out=after_z)
            torch.mul(self._columns[0], components[0], out=result)
            result.addcmul_(self._columns[1], components[1]).addcmul_(self._columns[2], components[2])
            torch.bmm(z.mT, mixed, out=y_rows)
            torch.bmm(y.mT, after_y, out=after_x)
            torch.bmm(x_rows, x, out=group)
        return torch.view_as_complex((self._to_classes.mT @ classes).view(*field.shape, 2))


def _fit_resampling(cell_count: int, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return [(even, odd), target, source]: the spectrum on `target` with the nearest kernel in the box.

    The misfit is orthogonal to the propagating band, and is weighted by how often an offset occurs.
    """
    offsets = np.arange(1 - cell_count, cell_count)[:, None]
    weights = (1 - abs(offsets) / cell_count) ** 2
    fits = [
        np.linalg.lstsq(weights * wave(offsets * target), weights * wave(offsets * source), 1e-4)[0]
        for wave in (np.cos, np.sin)
    ]
    return np.stack(fits) * len(target) / len(source)


def build_open_space_operator(shape: Sequence[int], wavenumber: complex, device: torch.device) -> Convolution:
    """Build the operator of an unbounded medium, for `shape` (z, y, x) and `wavenumber` in radians per cell.

    Truncating the Green's function beyond the box's diagonal changes nothing inside the box, and makes its
    spectrum smooth enough to sample (Vico, Greengard and Ferrando, J. Comput. Phys. 323, 191, 2016).
    """
    k, diagonal = wavenumber, math.hypot(*shape)
    dense = [_compute_uniform_nodes(math.ceil((side + diagonal) / 2) + 4) for side in shape]
    q = _compute_squared_norm(dense, device).sqrt()
    cutoff = math.e ** (-1j * k * diagonal) * ((q * diagonal).cos() + 1j * k * ((q * diagonal).sin() / q))
    nodes = [_compute_graded_nodes(side, k) for side in shape]
    resampling = [_fit_resampling(*axis) for axis in zip(shape, dense, nodes, strict=True)]
    return Convolution(_compute_dyad((1 - cutoff) / (q * q - k * k), dense, k, resampling), nodes, shape)


def build_periodic_operator(shape: Sequence[int], wavenumber: complex, device: torch.device) -> Convolution:
    """Build the operator of a periodic box: cheaper, and accurate only if waves decay within the box."""
    nodes = [_compute_uniform_nodes(side // 2 + 1) for side in shape]
    scalar = 1 / (_compute_squared_norm(nodes, device) - wavenumber**2)
    identity = [np.stack([np.eye(len(axis))] * 2) for axis in nodes]
    return Convolution(_compute_dyad(scalar, nodes, wavenumber, identity), nodes, shape)
