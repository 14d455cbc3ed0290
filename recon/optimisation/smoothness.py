"""The edge-preserving penalty of the iterative inversions."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class SmoothnessPenalty:
    """The Huber norm of the gradient of unknowns [channel, ...], with any number of spatial axes.

    A sample whose slope s, over all channels and axes, is at most `edge` costs `weight` s^2. Above `edge` the
    cost grows linearly, as total variation does.
    """

    weight: float
    edge: float = math.inf

    def evaluate(self, unknowns: Tensor) -> float:
        """Return the penalty of `unknowns`."""
        slopes = _compute_slopes(compute_differences(unknowns))
        clipped = slopes.clamp(max=self.edge)
        return self.weight * float((clipped * (2 * slopes - clipped)).sum())

    def compute_half_gradient(self, differences: Tensor) -> Tensor:
        """Return half the derivative of the penalty with respect to `differences` [axis, channel, ...]."""
        return differences * (self.edge / _compute_slopes(differences)).clamp_(max=1).mul_(self.weight)

    def apply_proximal_map(self, differences: Tensor, stiffness: float) -> Tensor:
        """Return the y [axis, channel, ...] that minimises penalty(y) + `stiffness` |y - `differences`|^2."""
        factor = stiffness / (stiffness + self.weight)
        linear = 1 - self.weight * self.edge / stiffness / _compute_slopes(differences)
        return linear.clamp_(min=factor) * differences


def compute_differences(unknowns: Tensor) -> Tensor:
    """Return the forward differences [axis, channel, ...] of `unknowns`, 0 at the end of each axis."""
    differences = unknowns.new_zeros(unknowns.ndim - 1, *unknowns.shape)
    for axis, output in enumerate(differences, 1):
        count = unknowns.shape[axis] - 1
        following, preceding = unknowns.narrow(axis, 1, count), unknowns.narrow(axis, 0, count)
        torch.sub(following, preceding, out=output.narrow(axis, 0, count))
    return differences


def apply_difference_transpose(differences: Tensor) -> Tensor:
    """Apply the transpose of `compute_differences` to values that are 0 at the end of each axis."""
    result = differences.sum(0).neg_()
    for axis, values in enumerate(differences, 1):
        count = values.shape[axis] - 1
        result.narrow(axis, 1, count).add_(values.narrow(axis, 0, count))
    return result


def _compute_slopes(differences: Tensor) -> Tensor:
    return differences.square().flatten(0, 1).sum(0).sqrt_()
