"""From a finely sampled permittivity to the solver's cells."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from recon.errors import InputError
from recon.geometry import make_centred_axis

SAMPLES_PER_CELL = 4
MAX_CELLS = 1_000_000
_SHARPENING = 0.045


@dataclass(frozen=True)
class CellGrid:
    """A box of cubic cells of side `step_m`. `shape` is (z, y, x), each even; `centre_m` is (x, y, z)."""

    shape: tuple[int, ...]
    step_m: float
    centre_m: tuple[float, ...]

    @classmethod
    def from_bounds(cls, low_m: ArrayLike, high_m: ArrayLike, step_m: float) -> CellGrid:
        """Build the smallest grid that holds a box, with a margin for the averaging.

        The box's top lies between two cells. The flat face of a breast at the chest is normal to the field,
        and would cause up to eight times the error if it cut through cells.

        Args:
            low_m: The box's lowest (x, y, z).
            high_m: Its highest (x, y, z).
            step_m: The side of a cell. A fifth of the shortest wavelength gives errors of about 1 %.

        Raises:
            InputError: The grid would have more than MAX_CELLS cells.
        """
        low, high = np.asarray(low_m, float), np.asarray(high_m, float)
        sides_m = high - low
        spans = sides_m / step_m + (1.5, 1.5, 1.75)
        shape = tuple(2 * math.ceil(span / 2) for span in spans[::-1])
        if math.prod(shape) > MAX_CELLS:
            size = " x ".join(f"{side * 1e3:.0f}" for side in sides_m)
            raise InputError(
                f"an object of {size} mm is too large: it needs {math.prod(shape):,} cells of "
                f"{step_m * 1e3:.2f} mm, and the limit is {MAX_CELLS:,}"
            )
        x_m, y_m, z_m = ((low + high) / 2).tolist()
        return cls(shape, step_m, (x_m, y_m, float(z_m + sides_m[2] / 2 + (1 - shape[0] / 2) * step_m)))

    def compute_axes(self, samples_per_cell: int = 1) -> list[np.ndarray]:
        """Return the x, y and z, in metres, of `samples_per_cell` points along each cell."""
        return [
            centre + make_centred_axis(cell_count * samples_per_cell, self.step_m / samples_per_cell)
            for centre, cell_count in zip(self.centre_m, self.shape[::-1], strict=True)
        ]


@lru_cache(maxsize=512)
def _get_window(
    sample_count: int, cell_count: int, width: float, sharpening: float, device: torch.device
) -> Tensor:
    """Return the weights [cell, sample] of a box `width` cells wide, less a fraction of each neighbour."""
    per_cell = sample_count / cell_count
    offset = make_centred_axis(sample_count, 1 / per_cell) - make_centred_axis(cell_count, 1)[:, None]
    before, centre, after = (
        np.clip((width / 2 - abs(offset + n)) * per_cell + 0.5, 0, 1) for n in (-1, 0, 1)
    )
    weights = (centre + sharpening * (2 * centre - before - after)) / (width * per_cell)
    with torch.inference_mode(False):  # a cached inference tensor would break later gradients
        return torch.tensor(weights, dtype=torch.float32).to(device, non_blocking=True)


def _average_onto(samples: Tensor, shape: tuple[int, ...], width: float, sharpening: float = 0.0) -> Tensor:
    """Average real samples [..., z, y, x], which are zero outside their box, onto `shape`."""
    z, y, x = (
        _get_window(sample_count, cell_count, width, sharpening, samples.device)
        for sample_count, cell_count in zip(samples.shape[-3:], shape, strict=True)
    )
    return y @ (z @ samples.flatten(-2)).unflatten(-1, samples.shape[-2:]) @ x.T


def compute_cell_contrast(real: Tensor, imaginary: Tensor, background: complex) -> Tensor:
    """Return each cell's permittivity tensor over the background's, minus 1. It is differentiable.

    Args:
        real: The relative permittivity [z, y, x], with SAMPLES_PER_CELL samples along each side of a cell.
        imaginary: Its imaginary part, which is not positive.
        background: The complex relative permittivity of the coupling medium.

    Returns:
        The complex64 contrast [3, 3, z, y, x], with components (z, y, x).
    """
    return _homogenise(_compute_differences(real, imaginary, background), real.detach().amin(), background)


def compute_mixture_contrast(
    fractions: Tensor, real: Tensor, imaginary: Tensor, background: complex
) -> Tensor:
    """Return the result of `compute_cell_contrast` for samples that an interface may cut.

    `fractions` [medium, z, y, x] are the volume fractions of media whose permittivities are `real` and
    `imaginary` [medium]. The background fills the rest.
    """
    differences = torch.stack(_compute_differences(real, imaginary, background))
    return _homogenise(torch.tensordot(differences, fractions, 1).unbind(), real.detach().amin(), background)


def _compute_differences(real: Tensor, imaginary: Tensor, background: complex) -> list[Tensor]:
    """Return the parts of the permittivity, then of its conjugate inverse, each less the background's."""
    squared, inverse = torch.addcmul(real * real, imaginary, imaginary), 1 / background
    return [
        real - background.real,
        imaginary - background.imag,
        (real / squared).sub_(inverse.real),
        (imaginary / squared).add_(inverse.imag),
    ]


def _homogenise(differences: Sequence[Tensor], min_permittivity: Tensor, background: complex) -> Tensor:
    """Average samples of `_compute_differences` into a tensor for each cell.

    A field along an interface sees the mean permittivity, sharpened to undo the blur of averaging. A field
    across it sees the harmonic mean. That is taken over the middle of the cell only, since the whole cell
    makes fat in water act too large, except at thin walls, which the middle could miss.
    """
    shape, inverse = tuple(side // SAMPLES_PER_CELL for side in differences[0].shape), differences[2:]
    real, imaginary = (_average_onto(part, shape, 1, _SHARPENING) for part in differences[:2])
    # Sharpening overshoots, and must not make a plasma or an amplifier.
    real = real.clamp(min=0.4 * min_permittivity.clamp(max=background.real) - background.real)
    parallel = 1 + torch.complex(real, imaginary.clamp(max=-background.imag)) / background

    halves = [_average_onto(part, tuple(2 * side for side in shape), 1) for part in inverse]
    whole = torch.complex(_average_onto(halves[0], shape, 1), -_average_onto(halves[1], shape, 1))
    middle = torch.complex(_average_onto(inverse[0], shape, 0.5), -_average_onto(inverse[1], shape, 0.5))

    slope = torch.stack(torch.gradient(halves[0] * background.real + halves[1] * background.imag))
    products = torch.stack([slope[i] * slope[j] for i in range(3) for j in range(i, 3)])
    net = _average_onto(slope, shape, 2).square().sum(0)
    gross = _average_onto((products[0] + products[3] + products[5] + 1e-14).sqrt(), shape, 2).square()
    one_sided = ((net + 1e-6) / (gross + 1e-6)).clamp(max=1)
    series = 1 / (1 + background * (whole + (middle - whole) * one_sided))

    normal = _average_onto(products, shape, 1.5)
    anisotropy = (series - parallel) / (normal[0] + normal[3] + normal[5] + 1e-9) * normal
    zz, zy, zx, yy, yx, xx = anisotropy
    zz, yy, xx = (entry + (parallel - 1) for entry in (zz, yy, xx))
    return torch.stack([zz, zy, zx, zy, yy, yx, zx, yx, xx]).unflatten(0, (3, 3))
