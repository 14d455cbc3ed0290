import h5py
import numpy as np


def save_mat_73(path, variables):
    """Write as MATLAB does: HDF5 after a 512-byte header, with reversed axes, and structs as groups."""
    with h5py.File(path, "w", userblock_size=512) as file:
        _write_struct(file, variables)


def _write_struct(group, variables):
    for name, value in variables.items():
        if isinstance(value, dict):
            _write_struct(group.create_group(name), value)
            continue
        values = np.atleast_2d([ord(letter) for letter in value] if isinstance(value, str) else value).T
        if np.iscomplexobj(values):
            values = np.rec.fromarrays([values.real, values.imag], names="real,imag")
        group[name] = values.astype("u2") if isinstance(value, str) else values
        group[name].attrs["MATLAB_class"] = np.bytes_("char" if isinstance(value, str) else "double")
