"""A camera database on the training device, and batches of its examples.

A shard has these arrays, with one row per view:

- `scattered`: Es/Ei [z, x] on the retina.
- `contrast`: permittivity and conductivity minus the medium's, [2, z, x] on the network's grid.
- `gland`: [z, x], the phantom's gland permittivity in pixels that are mostly gland, and 0 elsewhere.
- `depth_m`: the y of the centre of the phantom's bounding box.
- `setup`: the declared pitch, distance, and the medium's permittivity and conductivity.
- `kind`: the phantom's generator, "own" for a custom phantom, or WRONG_MEDIUM_KIND.
- `held_out` and `of_turn`: whether the view is in the validation set, and part of a rotation scan.

A shard of rotation scans adds `volume` [(2 contrasts, tumour fraction), z, y, x], with one row per scan.
Databases of release 0.1.0 lack `gland` and `depth_m`.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from recon.errors import InputError
from recon.networks.features import CONTRAST_SCALE, GeometryBatch
from recon.networks.valid_range import VIEW_COUNT, ValidRange
from recon.training.augmentation import sample_bernoulli
from recon.training.shards import load_shards, read_manifest

KIND = "camera"
WRONG_MEDIUM_KIND = "wrong-medium"
BREAST_KINDS = ("anatomy", "cavity", "printed")
_MAX_SHIFT_PIXELS = 2
_STRIDE_PROBABILITY = 0.2
_SCAN_VIEW_WEIGHT = 0.4  # another view of a phantom adds less information than another phantom
_VALIDATION_BATCH_VIEWS = 64


class Batch(NamedTuple):
    """Examples with one view each, or rotation scans.

    Attributes:
        scattered: Es/Ei [batch, z, x], or [batch, view, z, x].
        geometry: The declared geometry of each example.
        ground_truth: The two contrasts over CONTRAST_SCALE, then `gland` or the tumour fraction:
            [batch, 3, z, x], or [batch, 3, z, y, x].
        indices: The examples' indices [batch] in the dataset.
    """

    scattered: Tensor
    geometry: GeometryBatch
    ground_truth: Tensor
    indices: Tensor


def _roll_each(maps: Tensor, shifts: Tensor, axis: int) -> Tensor:
    """Roll each of the batch `maps` along `axis` by its own number of pixels."""
    index = (torch.arange(maps.shape[axis], device=maps.device) - shifts[:, None]) % maps.shape[axis]
    shape = [len(maps)] + [1] * (maps.ndim - 1)
    shape[axis] = -1
    return maps.gather(axis, index.view(shape).expand_as(maps))


def _compute_mean_contrast(maps: Tensor, mask: Tensor) -> Tensor:
    return maps[mask, :2].sum(0, dtype=torch.float32) / mask.sum().clamp(min=1)


class PlanarDataset:
    """The finished shards of the database in `directory`: all views, or its rotation scans if `use_scans`.

    The masks, `kinds` and `depth_m` have one entry per example. `mean_section` and `mean_contrast` are the
    means over the training breasts of the section and of the ground truth's contrast.

    Raises:
        InputError: `directory` is no camera database, or lacks a training or a validation example.
    """

    def __init__(self, directory: Path, device: torch.device, use_scans: bool = False) -> None:
        self.manifest = read_manifest(directory, KIND)
        self.valid_range = ValidRange.from_dict(self.manifest.settings["coverage"])
        self._pitch_m, self._max_pitch_m = self.valid_range.grid.pitch_m, self.valid_range.max_pitch_m
        arrays = load_shards(directory, "turn" if use_scans else "")
        step = VIEW_COUNT if use_scans else 1
        self.kinds, is_validation = arrays["kind"][::step], arrays["held_out"][::step]
        if is_validation.all() or not is_validation.any():
            raise InputError(f"{directory} is too small for a training and a validation set: add phantoms")
        self.view_count = len(arrays["kind"])
        self.phantom_count = self.view_count - int(arrays["of_turn"].sum()) // VIEW_COUNT * (VIEW_COUNT - 1)
        self.has_diagnostics = "depth_m" in arrays

        def upload(array: np.ndarray) -> Tensor:
            return torch.from_numpy(np.ascontiguousarray(array)).to(device)

        self.is_validation = upload(is_validation)
        self.is_breast = upload(np.isin(self.kinds, BREAST_KINDS))
        self.is_wrong_medium = upload(self.kinds == WRONG_MEDIUM_KIND)
        self.is_invalid = upload(self.kinds == "conductor") | self.is_wrong_medium
        self.depth_m = upload(arrays.get("depth_m", np.zeros(self.view_count, np.float32))[::step])
        self._scattered = upload(arrays["scattered"])
        self._setup = upload(arrays["setup"][::step])
        sections = upload(arrays.pop("contrast"))
        scale = torch.tensor(CONTRAST_SCALE, device=device)[:, None, None]
        sections /= scale
        if use_scans:
            self._scattered = self._scattered.unflatten(0, (-1, VIEW_COUNT))
            self._ground_truth = upload(arrays["volume"])
            self._ground_truth[:, :2] /= scale[..., None]
        else:
            gland = upload(arrays["gland"]) if self.has_diagnostics else torch.zeros_like(sections[:, 0])
            self._ground_truth = torch.cat([sections, gland[:, None]], 1)
        is_training_breast = self.is_breast & ~self.is_validation
        self.mean_section = _compute_mean_contrast(sections, is_training_breast.repeat_interleave(step))
        self.mean_contrast = _compute_mean_contrast(self._ground_truth, is_training_breast)
        weights = np.where(arrays["of_turn"][::step], _SCAN_VIEW_WEIGHT, 1)
        self._weights = {flag: upload(weights * (is_validation == flag)) for flag in (False, True)}
        nominal = self.valid_range.nominal
        self._axes = [upload(axis.astype(np.float32)) for axis in (nominal.x_m, nominal.z_m)]

    def _gather_batch(self, indices: Tensor, stride_probability: float) -> Batch:
        """Return the examples at `indices`, each with `stride_probability` of being read at stride 2."""
        setup = self._setup[indices]
        pitch_m = setup[:, :1]
        is_strided = sample_bernoulli(stride_probability, pitch_m) & (2 * pitch_m <= self._max_pitch_m)
        x_m, z_m = (axis * (pitch_m / self.valid_range.nominal.pitch_m) for axis in self._axes)
        x_weight_m, z_weight_m = (
            pitch_m * torch.where(is_strided, 2 - 2 * (torch.arange(len(axis), device=axis.device) % 2), 1)
            for axis in self._axes
        )
        geometry = GeometryBatch(x_m, z_m, x_weight_m, z_weight_m, setup[:, 1], setup[:, 2:])
        return Batch(self._scattered[indices], geometry, self._ground_truth[indices].float(), indices)

    def _sample_batch(self, count: int, is_validation: bool) -> Batch:
        indices = torch.multinomial(self._weights[is_validation], count, replacement=True)
        return self._gather_batch(indices, _STRIDE_PROBABILITY)

    def _mirror_and_shift(self, positions_m: Tensor, maps: Tensor, axis: int, probability: float) -> Tensor:
        """Mirror with `probability` and shift the retina's `positions_m` in place; return matching `maps`."""
        is_mirrored = sample_bernoulli(probability, maps)
        shifts = torch.randint(-_MAX_SHIFT_PIXELS, _MAX_SHIFT_PIXELS + 1, (len(maps),), device=maps.device)
        positions_m.mul_(1 - 2 * is_mirrored.view(-1, 1).float()).add_(shifts[:, None] * self._pitch_m)
        return _roll_each(torch.where(is_mirrored, maps.flip(axis), maps), shifts, axis)

    def sample_views(self, count: int, is_validation: bool) -> Batch:
        """Return `count` random views, mirrored and shifted, from the training or the validation set."""
        scattered, geometry, maps, indices = self._sample_batch(count, is_validation)
        maps = self._mirror_and_shift(geometry.x_m, maps, -1, 0.5)
        return Batch(scattered, geometry, self._mirror_and_shift(geometry.z_m, maps, -2, 0.05), indices)

    def sample_scans(self, count: int, is_validation: bool) -> Batch:
        """Return `count` random rotation scans, whose views are at equal steps from angle 0.

        The whole batch shares one mirror and one rotation by a multiple of 90 degrees.
        """
        scattered, geometry, maps, indices = self._sample_batch(count, is_validation)
        quarter_count, is_mirrored = divmod(int(torch.randint(8, ())), 2)
        scattered = scattered.roll(-quarter_count * VIEW_COUNT // 4, 1)
        maps = maps.rot90(quarter_count, (-1, -2))
        if is_mirrored:
            scattered, maps = scattered.flip(1).roll(1, 1), maps.flip(-1)
            geometry.x_m.neg_()
        return Batch(scattered, geometry, self._mirror_and_shift(geometry.z_m, maps, -3, 0.05), indices)

    def iterate_validation_set(self) -> Iterator[Batch]:
        """Yield each validation breast once, without augmentation; if there is none, each valid object."""
        mask = self.is_validation & self.is_breast
        indices = (mask if mask.any() else self.is_validation & ~self.is_invalid).nonzero()[:, 0]
        for batch_indices in indices.split(_VALIDATION_BATCH_VIEWS // self._scattered.shape[1:-2].numel()):
            yield self._gather_batch(batch_indices, 0)
