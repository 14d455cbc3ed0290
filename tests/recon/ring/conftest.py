import pytest

from recon.media import Medium
from recon.ring.scan import Ring, create_circle_points


@pytest.fixture(scope="session")
def small_ring():
    return Ring(
        create_circle_points(10, 0.1), create_circle_points(10, 0.1), (0.4e9, 0.7e9, 1e9), Medium(10, 0.05)
    )
