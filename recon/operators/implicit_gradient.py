"""Autograd through a solved integral equation, by the implicit function theorem.

The sources P = X E of a contrast X, with E = Ei + G P, vary as dP = (1 - X G)^-1 dX E. X and G are complex
symmetric, so the transpose of that inverse is (1 - G X)^-1: the forward solver, with another incident field.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor


class _AdjointSolve(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, sources: Tensor, solve: Callable[[Tensor], Tensor]) -> Tensor:
        context.solve = solve
        return sources.clone()

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return context.solve(gradient.resolve_conj().conj_physical()).conj_physical(), None


def attach_adjoint_solve(sources: Tensor, solve: Callable[[Tensor], Tensor]) -> Tensor:
    """Make the gradient of `sources` include the change of the total field.

    Args:
        sources: The contrast, in the autograd graph, times the total field, outside it. The field must be
            known wherever a gradient is required, also where the contrast is 0.
        solve: Maps an incident field of the shape of `sources` to its total field in the same contrast.

    Returns:
        The values of `sources`. Their backward pass calls `solve` once.
    """
    return _AdjointSolve.apply(sources, solve) if sources.requires_grad else sources
