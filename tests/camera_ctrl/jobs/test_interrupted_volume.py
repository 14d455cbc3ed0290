import h5py
import numpy as np
import pytest

import recon
from camera_ctrl import import_fields, reconstruct_file


def test_keyboard_interrupt_keeps_latest_volume(tmp_path, monkeypatch):
    def interrupt_after_one_step(*arguments, on_iteration, **options):
        maps, axis_m = np.full((2, 2, 2), 5, np.float32), np.array([0, 1e-3])
        on_iteration(
            recon.Volume(maps, maps, axis_m, axis_m, axis_m, "full-wave", residual=0.1, stopped=True)
        )
        raise KeyboardInterrupt

    np.save(tmp_path / "fields.npy", np.full((2, 8, 8), 0.1j, np.complex64))
    import_fields(
        tmp_path / "fields.npy",
        tmp_path / "run.h5",
        recon.Geometry(shape=(8, 8)),
        convention="+jwt",
        angles_deg=[0, 90],
    )
    monkeypatch.setattr(recon, "reconstruct_volume", interrupt_after_one_step)
    with pytest.raises(KeyboardInterrupt):
        reconstruct_file(tmp_path / "run.h5", tmp_path / "volume.h5", volume=True, method="full-wave")
    with h5py.File(tmp_path / "volume.h5") as file:
        assert (file["entry/data/permittivity"][:] == 5).all()
