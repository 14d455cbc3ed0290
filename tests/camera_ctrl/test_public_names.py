import pytest

import camera_ctrl
from camera_ctrl import tomography


@pytest.mark.parametrize("package", [camera_ctrl, tomography])
def test_every_lazily_loaded_name_resolves(package):
    assert [name for name in package.__all__ if not hasattr(package, name)] == []
