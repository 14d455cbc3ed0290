import numpy as np
import pytest

from recon import Geometry
from tests.camera_ctrl.benches import compute_relative_error

GEOMETRY = Geometry(shape=(12, 12))
ELEMENTS = np.arange(144).reshape(12, 12)
SCRAMBLED = np.random.default_rng(0).permutation(144)


@pytest.mark.parametrize(
    ("element_of_channel", "wiring", "controller_stride"),
    [
        (ELEMENTS[:, ::-1], {"flip_x": True}, 2),
        (ELEMENTS[::-1], {"flip_z": True}, 2),
        (ELEMENTS[:, ::-1].T, {"transpose": True, "flip_x": True}, 2),
        (SCRAMBLED, {"channels": np.argsort(SCRAMBLED).reshape(12, 12).tolist()}, 1),
    ],
)
def test_wiring_maps_each_element_at_any_stride(make_camera, element_of_channel, wiring, controller_stride):
    camera = make_camera({"geometry": GEOMETRY, "wiring": element_of_channel.ravel()}, wiring=wiring)
    expected = camera.bench.field()
    assert compute_relative_error(camera.acquire(8).scattered, expected) < 0.05
    camera.configure(stride=2)
    assert compute_relative_error(camera.acquire(8).scattered, expected[::2, ::2]) < 0.05
    assert camera.instruments["retina"]["stride"] == controller_stride
