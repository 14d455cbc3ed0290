"""The base class and the output of the camera's networks."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from recon.networks.features import CONTRAST_SCALE
from recon.networks.valid_range import ValidRange


class NetworkOutput(NamedTuple):
    """The estimate for a batch of frames. A field is None if the network does not produce it.

    Attributes:
        contrast: Permittivity and conductivity minus the medium's, [batch, 2, z, x], over CONTRAST_SCALE.
        half_width: The half-width of the 90 % interval, in the shape and units of `contrast`.
        ood_logit: [batch], positive if the frame is out of distribution.
        medium_logit: [batch], positive if the frame was measured in another medium than the declared one.
        depth_m: [batch], the y of the object's centre, positive towards the retina; NaN without an object.
    """

    contrast: Tensor
    half_width: Tensor | None = None
    ood_logit: Tensor | None = None
    medium_logit: Tensor | None = None
    depth_m: Tensor | None = None


class CameraNetwork(nn.Module):
    """A network that is valid for a range of geometries.

    `prior` [2, z, x] is the mean contrast of the training breasts: the baseline that uses no measurement.
    Weights files store the names of constructor arguments and of submodules, so those cannot change.
    """

    prior: Tensor

    def __init__(self, coverage: dict[str, Any]) -> None:
        super().__init__()
        self.valid_range = ValidRange.from_dict(coverage)
        self.grid = self.valid_range.grid
        self.register_buffer("prior", torch.zeros(len(CONTRAST_SCALE), *self.grid.shape))
