"""Conversion between networks and weights files."""

import json
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from recon.atomic_write import write_atomically
from recon.errors import InputError
from recon.networks.weights import FORMAT_VERSION, Weights


def save_network(path: Path, network: nn.Module, metadata: dict[str, Any]) -> None:
    """Write `network` and its JSON `metadata` to `path`, replacing any file.

    Kernels are stored in half precision, which halves the file and changes no score.
    """
    tensors = {
        name: (tensor.half() if tensor.ndim > 1 else tensor).cpu().contiguous()
        for name, tensor in network.state_dict().items()
    }
    with write_atomically(path, overwrite=True) as file:
        file.write(save(tensors, {"mwcam": json.dumps({"version": FORMAT_VERSION, **metadata})}))


@torch.no_grad()
def copy_matching_weights(network: nn.Module, weights: Weights) -> None:
    """Copy into `network` each tensor of `weights` with the same name and shape.

    Where only the number of output channels differs, the leading channels are copied.

    Raises:
        InputError: No tensor matches.
    """
    targets = network.state_dict()
    pairs = [
        torch.atleast_1d(targets[name], source)
        for name, source in load_file(weights.path).items()
        if name in targets and targets[name].shape[1:] == source.shape[1:]
    ]
    if not pairs:
        raise InputError(
            f"{weights.path} holds a {weights.method} network, which shares no layer with this one"
        )
    for target, source in pairs:
        target[: len(source)] = source[: len(target)]


def load_network[Network: nn.Module](network_class: type[Network], weights: Weights) -> Network:
    """Return the network in `weights` for inference, with each batch norm folded into its convolution.

    Raises:
        InputError: The tensors do not fit the network that the metadata describes.
    """
    try:
        network = network_class(**weights.card["network"])
        network.load_state_dict(load_file(weights.path))
    except (RuntimeError, TypeError) as error:
        raise InputError(
            f"{weights.path} does not hold the network that its metadata describes: {error}"
        ) from error
    network.eval().requires_grad_(False)
    for block in [module for module in network.modules() if isinstance(module, nn.Sequential)]:
        for index in range(len(block) - 1, 0, -1):
            convolution = block[index - 1]
            norm: Any = block[index]
            is_norm = isinstance(norm, nn.BatchNorm2d | nn.BatchNorm3d)
            if isinstance(convolution, nn.Conv2d | nn.Conv3d) and is_norm:
                block[index - 1] = fuse_conv_bn_eval(convolution, norm)
                del block[index]
    return convert_to_channels_last(network)


def convert_to_channels_last[Network: nn.Module](network: Network) -> Network:
    """Convert the kernels of `network`, in place, to the memory format in which convolutions are fastest."""
    for module in network.modules():
        if isinstance(module, nn.Conv2d | nn.Conv3d):
            layout = torch.channels_last if isinstance(module, nn.Conv2d) else torch.channels_last_3d
            module.weight.data = module.weight.data.to(memory_format=layout)
    return network
