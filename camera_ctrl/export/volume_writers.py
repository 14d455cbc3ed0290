"""Write a volume for 3D Slicer (NIfTI) or ParaView (VTK): float32, x fastest, in right-handed millimetres."""

import gzip
import shutil
import tempfile
from pathlib import Path

import numpy as np

from camera_ctrl.export.table_builders import ExportTable
from camera_ctrl.export.target import ExportTarget
from camera_ctrl.files import nexus


def write_nifti(table: ExportTable, target: ExportTarget) -> None:
    """Write the table's one array as NIfTI-1. The axes x, y and z become NIfTI's R, A and S."""
    import nibabel

    ((name, values),) = _read_arrays(table).items()
    origin_mm, spacing_mm = _get_grid_mm(table)
    affine = nibabel.affines.from_matvec(np.diag(spacing_mm), origin_mm)
    image = nibabel.Nifti1Image(values, affine)
    image.set_qform(affine, "scanner")
    image.set_sform(affine, "scanner")
    image.header.set_xyzt_units("mm")
    image.header["descrip"] = f"{'SIMULATED ' * table.simulated}{name}, {nexus.get_software_version()}"
    content = image.to_bytes()
    target.file.write(gzip.compress(content) if target.suffix == ".gz" else content)


def write_vti(table: ExportTable, target: ExportTarget) -> None:
    """Write every array as point data of a VTK image, with an array "simulated" of ones if that applies."""
    from pyevtk.hl import imageToVTK

    origin_mm, spacing_mm = _get_grid_mm(table)
    arrays = _read_arrays(table)
    if table.simulated:
        arrays["simulated"] = np.ones_like(arrays[table.names[0]], np.uint8)
    with tempfile.TemporaryDirectory() as directory:  # the library takes only a path
        name = str(Path(directory, "volume"))
        path = imageToVTK(name, origin_mm, spacing_mm, pointData=arrays)
        with open(path, "rb") as file:
            shutil.copyfileobj(file, target.file)


def _read_arrays(table: ExportTable) -> dict[str, np.ndarray]:
    """Return each array as float32 [x, y, z] in Fortran order."""
    return {name: table.read_rows(name, slice(1))[0].astype(np.float32).T for name in table.names}


def _get_grid_mm(table: ExportTable) -> tuple[list[float], list[float]]:
    """Return the centre (x, y, z) of the first voxel, and the voxel spacing."""
    axes_mm = [1e3 * table.axes[f"{axis}_m"] for axis in "xyz"]
    return [float(axis[0]) for axis in axes_mm], [float(axis[1] - axis[0]) for axis in axes_mm]
