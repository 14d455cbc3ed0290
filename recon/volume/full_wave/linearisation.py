"""The approximate Gauss-Newton matrix of a fit."""

import torch
from torch import Tensor

from recon.operators.planar import PlanarOperator
from recon.volume.full_wave.model import BreastModel, ModelSampler, Scalars, apply_separable
from recon.volume.full_wave.sensitivity import Sensitivity, split_rows

_SURFACE_STEP_M = 0.3e-3
_SCALAR_STEP = 0.1
_MIN_INFORMATION = 0.04  # at the noise level, relative to the prior's
_SHRINKAGE = 0.25  # few directions underestimate the smallest eigenvalues


class Linearisation:
    """The Jacobian of the measurement by the parameters of `model`, at `parameters`.

    Args:
        operator: The forward operator.
        sensitivity: Plane waves in a similar contrast.
        model: The model.
        parameters: Its parameters.
        fields: The total fields [view, 3, z, y, x] at `parameters`.
        noise_power: The mean squared noise of an element.

    Attributes:
        is_active: The mask of the parameters on which the data depend noticeably.
        jacobian: [real row, active parameter].
    """

    def __init__(
        self,
        operator: PlanarOperator,
        sensitivity: Sensitivity,
        model: BreastModel,
        parameters: Tensor,
        fields: Tensor,
        noise_power: float,
    ) -> None:
        sampler, values = ModelSampler(model, operator.axes_m), parameters[-model.block_sizes[-1] :]
        surfaces, scalars = sampler.compute_surfaces(parameters), model.compute_scalars(parameters)

        def compute_contrast(changed: dict[str, Tensor], scalars: Scalars) -> Tensor:
            fractions = sampler.compute_fractions(surfaces | changed, scalars)
            return operator.compute_mixture_contrast(fractions, scalars.tissues)

        # A smooth displacement acts on each cell like a uniform one.
        by_surface = [
            compute_contrast({name: depth_m + _SURFACE_STEP_M}, scalars)
            - compute_contrast({name: depth_m - _SURFACE_STEP_M}, scalars)
            for name, depth_m in surfaces.items()
        ]
        bases, rows = ModelSampler(model, operator.grid.compute_axes()).bases, []
        for kernels in sensitivity.compute_kernels(fields, torch.stack(by_surface) / (2 * _SURFACE_STEP_M)):
            parts = dict(zip(surfaces, split_rows(kernels).unbind(1), strict=True))
            blocks = [
                apply_separable([matrix.T for matrix in basis], parts[layer.surface]).flatten(1)
                for layer, basis in zip(model.layers, bases, strict=True)
            ]
            rows.append(torch.cat(blocks, 1))
        steps = _SCALAR_STEP * torch.eye(len(values), device=values.device)
        stepped = torch.stack([compute_contrast({}, model.compute_scalars(values + step)) for step in steps])
        by_scalar = (stepped - compute_contrast({}, scalars)) / _SCALAR_STEP
        jacobian = torch.cat([torch.cat(rows), split_rows(sensitivity.compute_columns(fields, by_scalar))], 1)

        self.is_active = jacobian.square().sum(0) > _MIN_INFORMATION * noise_power
        self.is_active[-len(values) :] = True
        self.jacobian = jacobian[:, self.is_active]
        self._gram = self.jacobian.T @ self.jacobian

    def factorise_hessian(self, variance: float, damping: float = 1.0) -> Tensor:
        """Return the float64 Cholesky factor of the objective's Hessian among the active parameters.

        `variance` is that of each element's error. `damping` is 1 for the prior alone, and more for a step.
        """
        hessian = self._gram.double() * (2 / variance)
        hessian.diagonal().mul_(1 + _SHRINKAGE).add_(damping)
        return torch.linalg.cholesky(hessian)
