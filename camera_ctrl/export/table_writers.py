"""Write a table as a MATLAB file or as CSV."""

import json
from collections.abc import Mapping

import numpy as np

from camera_ctrl.export.table_builders import ExportTable
from camera_ctrl.export.target import ExportTarget
from camera_ctrl.files.frame_batches import iterate_frame_blocks, iterate_frame_indices
from recon.errors import InputError

MAX_MAT_BYTES = 2_000_000_000  # MATLAB's limit on a variable in this format
MAX_CSV_ROWS = 50_000_000


def write_mat(table: ExportTable, target: ExportTarget) -> None:
    """Write a MAT 5 file. Arrays keep their type and their order of axes: permittivity(frame, z, x)."""
    from scipy.io import savemat

    first_rows = {name: table.read_rows(name, slice(0, 1))[0] for name in table.names}
    if (max_frames := MAX_MAT_BYTES // sum(row.nbytes for row in first_rows.values())) < table.row_count:
        raise InputError(
            f"a MAT file holds at most {max_frames} of these frames: choose some with --frame, "
            "or use h5read in MATLAB"
        )
    arrays = {
        name: np.empty((table.row_count, *row.shape), row.dtype, "F") for name, row in first_rows.items()
    }
    for block in iterate_frame_blocks(table.row_count, table.frame_size, target.progress, target.cancel):
        for name, array in arrays.items():
            array[block] = table.read_rows(name, block)

    has_frames = table.frames is not None
    variables = {
        **table.settings,
        **{name: array if has_frames else array[0] for name, array in arrays.items()},
        **table.axes,
        **({"frame": np.array(table.frames)} if has_frames else {}),
        **table.columns,
        "dimensions": ", ".join(["frame"] * has_frames + [name.partition("_")[0] for name in table.axes]),
        "time_convention": "exp(+jwt)",
        "simulated": table.simulated,
        "description": json.dumps(table.description),
    }
    savemat(target.file, variables, oned_as="column", long_field_names=True)


def write_csv(table: ExportTable, target: ExportTarget) -> None:
    """Write a header line and one row for each pixel. Cells are numbers, so none can be read as a formula."""
    if (max_frames := MAX_CSV_ROWS // table.frame_size) < table.row_count:
        raise InputError(f"a CSV file holds at most {max_frames} of these frames: choose some with --frame")
    axes = dict(
        (f"{name}m", 1e3 * axis) if name.endswith("_m") else (name, axis) for name, axis in table.axes.items()
    )
    grids = np.meshgrid(*axes.values(), indexing="ij")
    positions = [
        ",".join(f"{coordinate:.10g}" for coordinate in position)
        for position in zip(*(grid.flat for grid in grids), strict=True)
    ]
    # Flags are columns, so that they survive sorting and filtering of the rows.
    flags = {
        name: table.columns[name] for name in ("angle_deg", "forced") if np.any(table.columns.get(name, 0))
    }
    flags |= {"simulated": np.ones(table.row_count)} if table.simulated else {}

    for row in iterate_frame_indices(table.row_count, target.progress, target.cancel):
        values = _split_complex(
            {name: table.read_rows(name, slice(row, row + 1)).ravel() for name in table.names}
        )
        if row == 0:
            header = ["frame"] * (table.frames is not None) + [*axes, *values, *flags]
            target.file.write(f"{','.join(header)}\n".encode())
        prefix = "" if table.frames is None else f"{table.frames[row]},"
        suffix = "".join(f",{float(column[row]):.7g}" for column in flags.values())
        template = f"{prefix}%s{',%.9g' * len(values)}{suffix}\n"
        lines = zip(positions, *(column.tolist() for column in values.values()), strict=True)
        target.file.write("".join([template % cells for cells in lines]).replace("nan", "NaN").encode())


def write_columns(columns: Mapping[str, np.ndarray], target: ExportTarget) -> None:
    """Write numeric columns of equal length as CSV, under a header of their names."""
    rows = np.column_stack(list(columns.values())).tolist()
    body = "".join(",".join(f"{cell:.9g}" for cell in row) + "\n" for row in rows)
    target.file.write(f"{','.join(columns)}\n{body.replace('nan', 'NaN')}".encode())


def _split_complex(arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    columns = {}
    for name, values in arrays.items():
        if np.iscomplexobj(values):
            columns[f"{name}_real"], columns[f"{name}_imag"] = values.real, values.imag
        else:
            columns[f"{name}_S_per_m" if "conductivity" in name else name] = values
    return columns
