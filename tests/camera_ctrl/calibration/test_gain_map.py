import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from camera_ctrl import CalibrationError
from camera_ctrl.calibration.gain_map import find_dead_elements, validate_empty_tank


def generate_gain(rng, shape, spread_db, falloff=0.5):
    """Return a rippled, off-centre beam times random element gains of any phase."""
    z, x = np.meshgrid(*(np.linspace(-1, 1, count) for count in shape), indexing="ij")
    beam = np.exp(-falloff * ((x - 0.2) ** 2 + z**2)) * (1 + 0.05 * np.cos(6 * x + 5 * z))
    return beam * 10 ** (rng.normal(0, spread_db, shape) / 20) * np.exp(2j * np.pi * rng.random(shape))


def test_dead_row_is_detected_under_dim_edge():
    x = np.linspace(-1, 1, 64)
    gain = np.exp(-1.5 * (x**2 + x[:, None] ** 2))
    gain[0] *= 0.01
    gain[30] *= 0.01
    assert np.argwhere(find_dead_elements(gain, 1e-4).any(1)).ravel().tolist() == [0, 30]
    assert find_dead_elements(gain, 1e-4).sum() == 128
    with pytest.raises(CalibrationError, match="no signal"):
        find_dead_elements(gain, 0.2)


@given(
    st.integers(0, 999), st.tuples(st.integers(4, 80), st.integers(4, 80)), st.floats(0, 3), st.floats(0, 1.5)
)
def test_empty_tank_is_accepted(seed, shape, spread_db, falloff):
    gain = generate_gain(np.random.default_rng(seed), shape, spread_db, falloff)
    gain[2] *= 0.5  # a weak row
    dead = np.zeros(shape, bool)
    gain[0, 1], dead[0, 1] = 0, True
    assert validate_empty_tank(gain, dead) is None


@pytest.mark.parametrize("name", ["layered", "fat_ball"])
@pytest.mark.parametrize("elements", [np.s_[:, :], np.s_[::2, ::2], np.s_[16:48, 16:48]], ids=str)
def test_object_shadow_is_rejected(test_data, name, elements):
    field = np.load(test_data / "spheres" / f"{name}.npz")["scattered"][elements]
    gain = generate_gain(np.random.default_rng(0), field.shape, 1) * (1 + field)
    with pytest.raises(CalibrationError, match=r"not empty.*max_shadow_db"):
        validate_empty_tank(gain, find_dead_elements(gain, 0))
