"""The Muon optimiser (K. Jordan and colleagues, 2024) for convolution kernels: orthogonalised momentum.

torch's implementation takes only matrices and computes in bfloat16, which most CPUs lack.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.95
_QUINTIC_COEFFICIENTS = (3.4445, -4.775, 2.0315)
_ADAM_STEP_RMS = 0.2


def _orthogonalise_matrix(matrix: Tensor) -> Tensor:
    """Return `matrix` with every singular value near 1, by Newton-Schulz iteration."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonalise_matrix(matrix.T).T
    a, b, c = _QUINTIC_COEFFICIENTS
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix


class Muon(torch.optim.Optimizer):
    """Its steps have the RMS of Adam's, so that both can use one learning rate."""

    def __init__(self, kernels: Iterable[Tensor], weight_decay: float) -> None:
        super().__init__([{"params": list(kernels)}], {"lr": 0.0, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        """Update each kernel from its gradient."""
        (group,) = self.param_groups
        for kernel in group["params"]:
            gradient, state = kernel.grad.flatten(1), self.state[kernel]
            if not state:
                state["momentum"] = torch.zeros_like(gradient)
            momentum = state["momentum"].lerp_(gradient, 1 - _MOMENTUM)
            direction = _orthogonalise_matrix(gradient.lerp(momentum, _MOMENTUM)).reshape(kernel.shape)
            step_size = group["lr"] * _ADAM_STEP_RMS * max(gradient.shape) ** 0.5
            kernel.mul_(1 - group["lr"] * group["weight_decay"]).sub_(direction, alpha=step_size)
