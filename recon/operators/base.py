"""The interface of every forward operator."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor


class ForwardOperator(ABC):
    """Maps an object to the fields that an instrument would measure. `backward()` costs one adjoint solve."""

    device: torch.device

    @abstractmethod
    def apply(self, permittivity: Tensor, conductivity: Tensor) -> Tensor:
        """Solve the wave equation and return the scattered field at the receivers.

        Args:
            permittivity: Relative permittivity, float32, on the operator's samples.
            conductivity: Conductivity in S/m, of the same shape.

        Returns:
            The complex64 scattered field, differentiable in both arguments.

        Raises:
            ConvergenceError: The iterative solver did not reach its tolerance.
        """

    def __call__(self, permittivity: Tensor, conductivity: Tensor) -> Tensor:
        return self.apply(permittivity, conductivity)
