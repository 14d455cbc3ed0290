"""A breast with sharp boundaries, as a differentiable function of one parameter vector.

Skin lies over fat, which holds a gland and spherical inclusions; a plane cuts all of it off at the chest.
A laboratory phantom may have a plastic wall as its skin, and hang from a rod, which is drawn as fat.
The parameters are deviations from a start, scaled so that each has a standard normal prior.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from recon.geometry import make_centred_axis
from recon.tensors import upload_array

Axes = Sequence[np.ndarray]
TISSUE_NAMES = ("skin", "fat", "gland", "tumour")
SKIN, FAT, GLAND, TUMOUR = range(len(TISSUE_NAMES))
CORE_DEPTH_M = 6e-3

_SURFACE_LAYERS_M = {
    "outline": ((9e-3, 0.3e-3), (22e-3, 1.2e-3), (60e-3, 1.5e-3)),
    "skin": ((18e-3, 0.12e-3),),
    "gland": ((9e-3, 0.8e-3), (18e-3, 2.0e-3), (50e-3, 4.0e-3)),
}
"""For each surface, the correlation length and the standard deviation of each layer of its displacement."""
_CHEST_DEVIATION_M = 1.5e-3
_SKIN_LOG_DEVIATION = 0.2
_TISSUE_LOG_DEVIATIONS = ((0.12, 0.25), (0.15, 0.5), (0.15, 0.3), (0.06, 0.12))
_MAX_TISSUE_VALUES = (90.0, 5.0)  # a gland that no wave crosses could otherwise be fitted as a metal
_ROD_DEVIATIONS_M = (0, 0, 15e-3, 0.6e-3)  # the coarse cells would pull a free rod to the centre of one
_POSITION_DEVIATION_M = 4e-3
VOLUME_DEVIATION_M3 = 4 / 3 * math.pi * 6e-3**3
_MIN_RADIUS_M = 2.5e-3  # a smaller inclusion would have no gradient to grow by
_SCALAR_COUNT = 2 + 2 * len(TISSUE_NAMES)


class Scalars(NamedTuple):
    """The parameters other than displacements, in physical units.

    Attributes:
        tissues: [tissue, (permittivity, conductivity)].
        rods_m: [0 or 1, (x, y, top, radius)].
        inclusions_m: [n, (x, y, z, radius)].
    """

    chest_m: Tensor
    skin_m: Tensor
    tissues: Tensor
    rods_m: Tensor
    inclusions_m: Tensor


class Layer(NamedTuple):
    """A displacement of `surface`: a sum of Gaussians of width `length_m` at the knots (x, y, z)."""

    surface: str
    length_m: float
    deviation_m: float
    knots_m: list[np.ndarray]


def _compute_gaussians(points_m: np.ndarray, knots_m: np.ndarray, length_m: float) -> np.ndarray:
    gaussians = np.exp(-(((points_m[:, None] - knots_m) / length_m) ** 2))
    return gaussians * (gaussians > 1e-6)  # subnormal floats are slow


def apply_separable(matrices: Sequence[Tensor], volumes: Tensor) -> Tensor:
    """Multiply the axes of `volumes` [..., z, y, x] by `matrices` (x, y, z)."""
    x, y, z = matrices
    return (z @ (y @ (volumes @ x.T)).flatten(-2)).unflatten(-1, (len(y), len(x)))


@dataclass(frozen=True)
class BreastModel:
    """The start of a fit.

    Attributes:
        axes_m: The (x, y, z) of `depths_m`.
        depths_m: The signed distance [z, y, x] inside the "outline" and inside the "gland".
        bounds_m: The lowest and the highest (x, y, z) that the object may reach.
        start: The scalars at zero parameters.
        core_index: The estimated mean refractive index of all that lies deeper than CORE_DEPTH_M, if known.
    """

    axes_m: Axes
    depths_m: dict[str, Tensor]
    bounds_m: tuple[np.ndarray, np.ndarray]
    start: Scalars
    core_index: float | None

    @cached_property
    def layers(self) -> list[Layer]:
        """The blocks of parameters that displace surfaces, in order."""
        layers = []
        for surface, scales in _SURFACE_LAYERS_M.items():
            for length_m, deviation_m in scales:
                knots_m = [
                    (low + high) / 2 + make_centred_axis(math.ceil((high - low) / length_m) + 2, length_m)
                    for low, high in zip(*self.bounds_m, strict=True)
                ]
                layers.append(Layer(surface, length_m, deviation_m, knots_m))
        return layers

    @property
    def block_sizes(self) -> list[int]:
        """The parameter count of each layer, and then of the scalars, of which the inclusions' come last."""
        sizes = [math.prod(map(len, knots_m)) for *_, knots_m in self.layers]
        return [*sizes, _SCALAR_COUNT + self.start.rods_m.numel() + self.start.inclusions_m.numel()]

    def compute_scalars(self, parameters: Tensor) -> Scalars:
        """Convert the last block of `parameters` to physical units."""
        values, start = parameters[-self.block_sizes[-1] :], self.start
        tissues, bodies = values[2:_SCALAR_COUNT].view(-1, 2), values[_SCALAR_COUNT:].view(-1, 4)
        rods, inclusions = bodies[: len(start.rods_m)], bodies[len(start.rods_m) :]
        # An inclusion's field is about proportional to its volume, so that is its parameter.
        cubes = start.inclusions_m[:, 3:] ** 3 + VOLUME_DEVIATION_M3 / (4 / 3 * math.pi) * inclusions[:, 3:]
        radii_m = _MIN_RADIUS_M * torch.nn.functional.softplus(cubes / _MIN_RADIUS_M**3, 0.5).add(1e-3) ** (
            1 / 3
        )
        tissues = start.tissues * (values.new_tensor(_TISSUE_LOG_DEVIATIONS) * tissues).exp()
        return Scalars(
            start.chest_m + _CHEST_DEVIATION_M * values[0],
            start.skin_m * (_SKIN_LOG_DEVIATION * values[1]).exp(),
            tissues.minimum(values.new_tensor(_MAX_TISSUE_VALUES)),
            start.rods_m + values.new_tensor(_ROD_DEVIATIONS_M) * rods,
            torch.cat([start.inclusions_m[:, :3] + _POSITION_DEVIATION_M * inclusions[:, :3], radii_m], 1),
        )

    def replace_inclusions(self, parameters: Tensor, inclusions_m: Tensor) -> tuple[BreastModel, Tensor]:
        """Return the model with other inclusions [n, (x, y, z, radius)], and the parameters to match."""
        others = parameters[: len(parameters) - self.start.inclusions_m.numel()]
        model = replace(self, start=self.start._replace(inclusions_m=inclusions_m))
        return model, torch.cat([others, others.new_zeros(inclusions_m.numel())])

    def replace_interior(self, parameters: Tensor, tissues: Tensor) -> tuple[BreastModel, Tensor]:
        """Return the model whose fat and gland start from those of `tissues`, and the parameters to match."""
        start, parameters = self.start.tissues.clone(), parameters.clone()
        start[[FAT, GLAND]] = tissues[[FAT, GLAND]]
        parameters[-self.block_sizes[-1] :][2:_SCALAR_COUNT].view(-1, 2)[[FAT, GLAND]] = 0
        return replace(self, start=self.start._replace(tissues=start)), parameters

    def replace_gland(self, parameters: Tensor, depth_m: Tensor) -> tuple[BreastModel, Tensor]:
        """Return the model whose gland starts from `depth_m` [z, y, x], and the parameters to match."""
        *blocks, scalars = parameters.split(self.block_sizes)
        kept = [block * (layer.surface != "gland") for block, layer in zip(blocks, self.layers, strict=True)]
        return replace(self, depths_m=self.depths_m | {"gland": depth_m}), torch.cat([*kept, scalars])


class ModelSampler:
    """Evaluates `model` at the points of `axes_m` (x, y, z), which have one spacing."""

    def __init__(self, model: BreastModel, axes_m: Axes) -> None:
        upload = partial(upload_array, device=model.start.tissues.device)
        self.model, self._axes_m = model, axes_m
        self._points_m = [upload(axis) for axis in axes_m]
        self._spacing_m = float(axes_m[0][1] - axes_m[0][0])
        self.bases = []
        """For each layer, the matrices (x, y, z) from its parameters to the displacement in metres."""
        for _, length_m, deviation_m, knots_m in model.layers:
            gaussians = [_compute_gaussians(*axis, length_m) for axis in zip(axes_m, knots_m, strict=True)]
            # Gaussians one length apart have a mean square sum of sqrt(pi / 2).
            self.bases.append([upload(g * deviation_m ** (1 / 3) / (math.pi / 2) ** 0.25) for g in gaussians])
        smoothing = [
            _compute_gaussians(points.clip(knots[0], knots[-1]), knots, 2 * (knots[1] - knots[0]))
            for points, knots in zip(axes_m, model.axes_m, strict=True)
        ]
        matrices = [upload(weights / weights.sum(1, keepdims=True)) for weights in smoothing]
        self._start_m = {name: apply_separable(matrices, depth) for name, depth in model.depths_m.items()}

    def compute_surfaces(self, parameters: Tensor) -> dict[str, Tensor]:
        """Return the depth [z, y, x] in the "outline" and the "gland", and the "skin"'s extra thickness."""
        surfaces, blocks = dict(self._start_m), parameters.split(self.model.block_sizes)
        for (name, *_), basis, block in zip(self.model.layers, self.bases, blocks, strict=False):
            displacement = apply_separable(basis, block.view([matrix.shape[1] for matrix in basis[::-1]]))
            surfaces[name] = displacement + surfaces[name] if name in surfaces else displacement
        return surfaces

    def _compute_fraction(self, depth_m: Tensor) -> Tensor:
        """Return the fraction of each sample that lies inside a surface."""
        return torch.nn.functional.hardsigmoid(depth_m * (3 / (0.6 * self._spacing_m)))

    def compute_fractions(self, surfaces: dict[str, Tensor], scalars: Scalars) -> Tensor:
        """Return the volume fraction [tissue, z, y, x] of each of TISSUE_NAMES."""
        x, y, z = self._points_m
        is_below = self._compute_fraction(scalars.chest_m - z)[:, None, None]
        outer = self._compute_fraction(surfaces["outline"]) * is_below
        inner = self._compute_fraction(surfaces["outline"] - surfaces["skin"] - scalars.skin_m) * is_below
        gland = self._compute_fraction(surfaces["gland"]) * inner
        tumour = torch.zeros_like(gland)
        for inclusion, values in zip(scalars.inclusions_m, scalars.inclusions_m.tolist(), strict=True):
            extent_m = max(values[3], 0) + 2 * self._spacing_m
            ix, iy, iz = (
                slice(*np.searchsorted(axis, (centre - extent_m, centre + extent_m)))
                for axis, centre in zip(self._axes_m, values, strict=False)
            )
            squared = (x[ix] - inclusion[0]) ** 2 + (y[iy, None] - inclusion[1]) ** 2
            distance = (squared + (z[iz, None, None] - inclusion[2]) ** 2 + 1e-12).sqrt()
            tumour[iz, iy, ix] += self._compute_fraction(inclusion[3] - distance)
        healthy = 1 - tumour.clamp(max=1)
        fat = (inner - gland) * healthy
        for rod_x, rod_y, top_m, radius_m in scalars.rods_m:
            section = self._compute_fraction(radius_m - torch.hypot(x - rod_x, y[:, None] - rod_y + 1e-9))
            fat = fat + section * (self._compute_fraction(top_m - z)[:, None, None] - is_below)
        return torch.stack([outer - inner, fat, gland * healthy, inner * (1 - healthy)])

    def sample_tissues(self, parameters: Tensor) -> tuple[Tensor, Tensor]:
        """Return the fractions [tissue, z, y, x] and the values [tissue, (permittivity, conductivity)]."""
        scalars = self.model.compute_scalars(parameters)
        return self.compute_fractions(self.compute_surfaces(parameters), scalars), scalars.tissues
