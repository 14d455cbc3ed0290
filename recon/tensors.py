"""Conversion of arrays to tensors."""

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor


def upload_array(values: ArrayLike, device: torch.device, dtype: type[np.inexact] = np.float32) -> Tensor:
    """Return a copy of `values` on `device`, without waiting for a GPU's queued work."""
    return torch.from_numpy(np.array(values, dtype)).to(device, non_blocking=True)
