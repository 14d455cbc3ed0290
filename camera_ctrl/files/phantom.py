"""The phantom of a simulated run, which is the ground truth of the run and of its results."""

from collections.abc import Sequence

import h5py
import numpy as np

import simulator
from camera_ctrl.files import nexus


def write_phantom_content(entry: h5py.Group, content: bytes | None) -> None:
    """Store the result of `simulator.serialise_phantom`, if there is one."""
    if content is not None:
        nexus.add_array(entry, "phantom_content", np.frombuffer(content, np.uint8))


def read_phantom_content(entry: h5py.Group) -> bytes | None:
    """Read what `write_phantom_content` stored, or return None."""
    return entry["phantom_content"][()].tobytes() if "phantom_content" in entry else None


def build_phantom(content: bytes | None, name: str, offset_m: Sequence[float]) -> simulator.Phantom | None:
    """Return the stored phantom at its offset, or None if the file records none.

    Raises:
        InputError: The file has only the phantom's `name`, as in release 0.1.0, and that cannot be loaded.
    """
    if content is not None:
        return simulator.deserialise_phantom(content).moved(offset_m)
    return simulator.load_phantom(name).moved(offset_m) if name else None
