from contextlib import ExitStack

import pytest

from camera_ctrl import Camera
from simulator.remote import VirtualBench
from tests.camera_ctrl.benches import SMALL_GEOMETRY, build_config, compute_point_source_field

DEFAULT_EQUIPMENT = {"geometry": SMALL_GEOMETRY, "paced": False}


@pytest.fixture(scope="session")
def bench_process():
    with VirtualBench() as bench:
        yield bench


@pytest.fixture
def make_bench(bench_process):
    """Return a function that builds a new, unpaced bench, by default with a small retina."""

    def build_bench(**equipment):
        bench_process.rebuild(**DEFAULT_EQUIPMENT | equipment)
        return bench_process

    return build_bench


@pytest.fixture
def make_camera(make_bench):
    """Return a function that builds a calibrated camera with point sources. Keywords are config sections."""
    with ExitStack() as stack:

        def build_camera(equipment=None, on_event=None, ask=None, **sections):
            bench = make_bench(**(equipment or {}))
            camera = Camera(build_config(bench, **sections), bench=bench, on_event=on_event, ask=ask)
            stack.enter_context(camera).calibrate()
            bench.place(compute_point_source_field(bench.equipment.geometry))
            return camera

        yield build_camera


@pytest.fixture
def camera(make_camera):
    return make_camera()
