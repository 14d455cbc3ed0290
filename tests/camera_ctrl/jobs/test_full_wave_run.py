import math

import pytest
import torch

from camera_ctrl import Camera, reconstruct_file
from camera_ctrl.files.volumes import VolumeFile
from recon import Medium
from simulator import Phantom
from simulator.phantoms.shapes import Sphere

TUMOUR_CENTRE_M = (-0.012, 0.004, 0.003)


@pytest.fixture
def single_thread():
    """Fix the order of torch's sums. Rounding can decide which minimum a fit reaches."""
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(thread_count)


def test_tumour_is_found_in_run_from_virtual_bench(tmp_path, monkeypatch, single_thread):
    monkeypatch.setattr("recon.volume.full_wave.start_search._INTERIOR_SAMPLE_COUNT", 16)
    monkeypatch.setattr("recon.volume.full_wave.start_search._INTERIOR_COUNT", 1)
    monkeypatch.setattr("recon.volume.full_wave.start_search._GLAND_SAMPLE_COUNT", 2)
    monkeypatch.setattr("recon.volume.full_wave.start_search._GLAND_COUNT", 0)
    parts = (
        Sphere(Medium(41, 1.6), (0, 0, 0), 0.03),
        Sphere(Medium(5.4, 0.1), (0, 0, 0), 0.0277),
        Sphere(Medium(53, 1.8), TUMOUR_CENTRE_M, 0.006),
    )
    with Camera.virtual(Phantom("ball", parts), paced=False) as camera:
        camera.record(tmp_path / "run.h5", 1, views=8, average=16)

    reconstruct_file(tmp_path / "run.h5", tmp_path / "volume.h5", volume=True, method="full-wave")

    with VolumeFile(tmp_path / "volume.h5") as file:
        volume = file.read_volume()
    assert [math.dist(each.position_m, TUMOUR_CENTRE_M) < 0.01 for each in volume.detections] == [True]
    fat_index = tuple(abs(axis_m - 0.01).argmin() for axis_m in (volume.z_m, volume.y_m, volume.x_m))
    assert volume.permittivity[fat_index] == pytest.approx(5.4, rel=0.2)
