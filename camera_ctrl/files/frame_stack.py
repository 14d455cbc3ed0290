"""A lazily read stack of frames with NumPy indexing."""

import operator
from collections.abc import Callable, Iterator
from numbers import Integral
from typing import Any

import numpy as np


class FrameStack:
    """Complex64 [frame, z, x], indexed like a NumPy array and read only when indexed.

    Args:
        shape: The shape of the whole stack.
        read_frames: Returns the frames from `start` up to `stop`, as [frame, z, x].
    """

    dtype = np.dtype(np.complex64)
    ndim = 3

    def __init__(self, shape: tuple[int, ...], read_frames: Callable[[int, int], np.ndarray]) -> None:
        self.shape = shape
        self._read_frames = read_frames

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> np.ndarray:
        frame_key, *element_keys = (key or (...,)) if isinstance(key, tuple) else (key,)
        is_basic = all(item is ... or isinstance(item, slice | Integral) for item in element_keys)
        if frame_key is ... and is_basic:
            return self[(slice(None),) * (self.ndim - len(element_keys)) + tuple(element_keys)]
        if isinstance(frame_key, Integral):
            index = normalise_frame_index(frame_key, len(self))
            return self._read_frames(index, index + 1)[0, *element_keys]
        is_slice = isinstance(frame_key, slice)
        if is_slice and frame_key.step in (None, 1) and not element_keys:
            start, stop, _ = frame_key.indices(len(self))
            return self._read_frames(start, max(start, stop))
        if is_slice or (is_basic and np.ndim(frame_key) == 1):
            # Frame by frame, so that one element's time series never needs the whole run in memory.
            indices = np.arange(len(self))[frame_key]
            result = np.empty(
                (len(indices), *np.empty(self.shape[1:], bool)[*element_keys].shape), self.dtype
            )
            for row, index in enumerate(indices):
                result[row] = self[index][*element_keys]
            return result
        return self[:][key]  # a new axis, or index arrays that broadcast with the frames'

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self[index] for index in range(len(self)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)


def normalise_frame_index(index: Any, frame_count: int) -> int:
    """Return the non-negative equivalent of `index`, or raise `IndexError` if it is out of range."""
    if not -frame_count <= operator.index(index) < frame_count:
        raise IndexError(f"frame index {index} is out of range for {frame_count} frames")
    return int(index) % frame_count
