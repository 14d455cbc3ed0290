import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from recon.runtime import configure_process

configure_process()

# The same examples on every run, and no check that depends on the machine's load.
settings.register_profile(
    "quick",
    max_examples=50,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
# `make test ARGS="--hypothesis-profile thorough"` searches for new failures.
settings.register_profile("thorough", settings.get_profile("quick"), max_examples=2000, derandomize=False)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def test_data():
    """Return the directory of external data: exact spheres, MRI breasts, Fresnel scans and UWCEM slices."""
    directory = Path(os.environ.get("MWCAM_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not directory.is_dir():
        pytest.skip(f"no external test data in {directory}; set MWCAM_TEST_DATA")
    return directory


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    """Isolate the tests from the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MWCAM_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield
