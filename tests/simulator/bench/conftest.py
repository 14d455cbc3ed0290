from tests.drivers.conftest import bench_process, lab

__all__ = ["bench_process", "lab"]
