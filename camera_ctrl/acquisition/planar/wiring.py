"""The mapping from the controller's channels to elements, and the channels that a scan must visit."""

from dataclasses import dataclass

import numpy as np

from camera_ctrl.config.sections import WiringSection


def get_controller_shape(wiring: WiringSection, shape: tuple[int, int]) -> tuple[int, int]:
    """Return the controller's own row and column counts, for a retina of this [z, x] `shape`."""
    return (shape[1], shape[0]) if wiring.transpose else shape


def build_channel_map(wiring: WiringSection, shape: tuple[int, int]) -> np.ndarray:
    """Return the channel [z, x] of each element of a retina of this `shape`."""
    if wiring.channels is not None:
        channels = np.array(wiring.channels)
    else:
        channels = np.arange(shape[0] * shape[1]).reshape(get_controller_shape(wiring, shape))
        channels = channels.T if wiring.transpose else channels
    return channels[:: -1 if wiring.flip_z else 1, :: -1 if wiring.flip_x else 1]


@dataclass(frozen=True)
class ScanOrder:
    """A scan of every `stride`-th row and column of the controller, starting at `first`.

    Attributes:
        channels: The channels in the order of the scan.
        indices: The index [z, x] of each requested element in `channels`.
    """

    stride: int
    first: tuple[int, int]
    channels: np.ndarray
    indices: np.ndarray


def plan_scan_order(requested: np.ndarray, shape: tuple[int, int], stride: int) -> ScanOrder:
    """Return the shortest scan of a controller of this `shape` that covers the `requested` channels [z, x].

    If the wiring scatters neighbouring elements over the controller, that is the full scan at any `stride`.
    """
    rows, columns = np.divmod(requested, shape[1])
    first = int(rows.min()), int(columns.min())
    if np.any((rows - first[0]) % stride) or np.any((columns - first[1]) % stride) or max(first) >= stride:
        stride, first = 1, (0, 0)
    channels = np.arange(shape[0] * shape[1]).reshape(shape)[first[0] :: stride, first[1] :: stride].ravel()
    return ScanOrder(stride, first, channels, np.searchsorted(channels, requested))
