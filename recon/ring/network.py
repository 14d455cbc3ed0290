"""The ring's U-Net, and the Born iterations that compute its inputs."""

import ast
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import torch
from torch import Tensor, nn

from recon.networks.unet import UNet
from recon.ring.born import DBIM, QP_BIM, BornSolverConfig, run_born_iterations
from recon.ring.domain_selection import PAPER_BOUNDS
from recon.ring.problem import IterationState, Problem
from recon.ring.scan import PAPER_RING

NETWORK_NAME = "qp-bim-unet"
INPUT_SOLVER_CONFIGS = (QP_BIM, DBIM)
"""The paper uses only the first. On a dense breast that is no better than no image, so DBIM joins it."""
_UNRECORDED_CONFIGS = (
    QP_BIM,
    BornSolverConfig(distorted=True, iterations=10, steps=120, smoothing=3e-4, edge=0.05),
)
"""Those of the weights of release 0.1.0, whose metadata names none."""


class RingNetwork(nn.Module):
    """Maps inputs [slice, input, (permittivity, conductivity, residual), y, x] to maps and a tumour logit.

    Args:
        feeds: The number of inputs to use. The output is a correction to the last of those.
        widths: The channels at each level of the U-Net.
    """

    offset: Tensor
    unit: Tensor

    def __init__(self, feeds: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.input_count = feeds
        self.unet = UNet(3 * feeds, 3, widths)
        background = [PAPER_RING.medium.permittivity, PAPER_RING.medium.conductivity, 0.0]
        self.register_buffer("offset", torch.tensor(background)[:, None, None], persistent=False)
        self.register_buffer("unit", torch.tensor([20.0, 0.4, 0.2])[:, None, None], persistent=False)

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        inputs = inputs[:, : self.input_count]
        output = self.unet(((inputs - self.offset) / self.unit).flatten(1, 2)).float()
        # Tumours are rare, so the logit starts well below zero.
        return inputs[:, -1, :2] + self.unit[:2] * output[:, :2] / 2, output[:, 2] - 5

    @torch.no_grad()
    def predict(self, inputs: Tensor, average_mirrors: bool = True) -> tuple[Tensor, Tensor]:
        """Return maps [slice, 2, y, x] within bounds, and the tumour logit [slice, y, x].

        With `average_mirrors`, each is the mean over the four mirror images of `inputs`.
        """
        outputs = []
        for axes in [[], [-1], [-2], [-2, -1]] if average_mirrors else [[]]:
            predictions = [self(batch.float().flip(axes)) for batch in inputs.split(32)]
            maps, logits = (torch.cat(parts) for parts in zip(*predictions, strict=True))
            outputs.append(torch.cat([maps, logits[:, None]], 1).flip(axes))
        permittivity, conductivity, logits = torch.stack(outputs).mean(0).unbind(1)
        return torch.stack([permittivity.clamp(*PAPER_BOUNDS), conductivity.clamp(min=0)], 1), logits


def serialise_configs(configs: Sequence[BornSolverConfig]) -> dict[str, list[str]]:
    """Return the item that records `configs` in the settings of a database or the metadata of weights."""
    return {"feeds": [repr(asdict(config)) for config in configs]}


def deserialise_configs(record: Mapping[str, Any]) -> tuple[BornSolverConfig, ...]:
    """Return the solver settings in `record`: the settings of a database, or the metadata of weights."""
    if "feeds" not in record:
        return _UNRECORDED_CONFIGS
    texts = (text.replace(": inf", ": 1e999") for text in record["feeds"])
    return tuple(BornSolverConfig(**ast.literal_eval(text)) for text in texts)


def to_network_input(problem: Problem, state: IterationState) -> Tensor:
    """Return the maps of `state`, and its residual as a uniform third channel, as [3, y, x]."""
    maps = problem.to_maps(state.unknowns)
    return torch.cat([maps, torch.full_like(maps[:1], state.residual)])


def compute_network_inputs(problem: Problem, configs: Sequence[BornSolverConfig]) -> Tensor:
    """Run each of `configs` to its end, and return the inputs [input, 3, y, x]."""
    states = (deque(run_born_iterations(problem, config), maxlen=1)[0] for config in configs)
    return torch.stack([to_network_input(problem, state) for state in states])
