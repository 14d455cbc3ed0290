import pytest

from tests.camera_ctrl.files.sample_files import write_mixed_validity_images


@pytest.fixture(scope="session")
def images(tmp_path_factory):
    return write_mixed_validity_images(tmp_path_factory.mktemp("images"))
