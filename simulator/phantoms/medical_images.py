"""3D images in the NIfTI, NRRD and MetaImage formats."""

import gzip
import math
import zlib
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from recon.errors import InputError, format_missing_extra

IMAGE_SUFFIXES = (".nii", ".nii.gz", ".nrrd", ".nhdr", ".mha", ".mhd")
MAX_VOXELS = 1 << 28
# ITK's coordinates increase to the left, posterior and superior. This matrix converts to and from RAS.
_LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0])


def read_image(path: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Read an image onto axes that increase to the right (x), anterior (y) and superior (z).

    Returns:
        The values [z, y, x], the voxel's sides (x, y, z) in mm, and the box's centre (x, y, z) in mm.

    Raises:
        InputError: The file is unreadable, is not one 3D image, or exceeds `MAX_VOXELS`.
    """
    try:
        import SimpleITK as sitk
    except ImportError as error:
        raise InputError(format_missing_extra("NIfTI, NRRD and MetaImage phantoms", "medical")) from error
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    try:
        reader.ReadImageInformation()
        if reader.GetDimension() != 3 or reader.GetNumberOfComponents() != 1:
            raise InputError(
                f"it has size {reader.GetSize()} with {reader.GetNumberOfComponents()} values in each voxel: "
                "export a single 3D label map"
            )
        counts, spacing_mm, low_mm = _compute_aligned_grid(reader)
        if (voxel_count := max(math.prod(counts), math.prod(reader.GetSize()))) > MAX_VOXELS:
            raise InputError(f"it has {voxel_count:,} voxels, and the limit is {MAX_VOXELS:,}")
        if reader.HasMetaDataKey("vox_offset"):
            _validate_nifti_length(path, reader)
        # Nearest-neighbour resampling is exact for flipped and permuted axes, and straightens oblique ones.
        image = sitk.Resample(
            reader.Execute(),
            counts,
            interpolator=sitk.sitkNearestNeighbor,
            outputOrigin=(_LPS_TO_RAS @ (low_mm + spacing_mm / 2)).tolist(),
            outputSpacing=spacing_mm.tolist(),
            outputDirection=_LPS_TO_RAS.ravel().tolist(),
        )
    except (RuntimeError, OSError, EOFError, zlib.error) as error:
        raise InputError(f"it is not a readable image ({str(error).strip().splitlines()[-1]})") from error
    return sitk.GetArrayFromImage(image), spacing_mm, low_mm + spacing_mm * counts / 2


def _validate_nifti_length(path: Path, header: Any) -> None:
    """Reject a truncated NIfTI file, whose missing voxels ITK would fill with zeros."""
    offset, bits = (float(header.GetMetaData(key)) for key in ("vox_offset", "bitpix"))
    expected_bytes = int(offset + math.prod(header.GetSize()) * bits / 8)
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        file.seek(expected_bytes - 1)
        if not file.read(1):
            raise InputError(f"it is truncated: its header states {expected_bytes:,} bytes")


def _compute_aligned_grid(header: Any) -> tuple[list[int], np.ndarray, np.ndarray]:
    """Return the voxel counts, the spacing and the minimum corner of an RAS grid that covers the image."""
    direction = _LPS_TO_RAS @ np.reshape(header.GetDirection(), (3, 3))
    spacing_mm = np.array(header.GetSpacing())
    corner_indices = np.array(list(product(*((-0.5, count - 0.5) for count in header.GetSize()))))
    corners_mm = (corner_indices * spacing_mm) @ direction.T + _LPS_TO_RAS @ header.GetOrigin()
    aligned_spacing_mm = spacing_mm[abs(direction).argmax(axis=1)]
    counts = np.rint(np.ptp(corners_mm, axis=0) / aligned_spacing_mm).astype(int)
    return counts.tolist(), aligned_spacing_mm, corners_mm.min(axis=0)
