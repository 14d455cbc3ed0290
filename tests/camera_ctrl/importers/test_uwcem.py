import numpy as np
import pytest
from scipy.io import savemat

from camera_ctrl.importers.uwcem import read_uwcem
from recon.errors import InputError
from recon.media import Medium
from recon.ring.cross_section import PAPER_GRID, compute_permittivity_error, create_uniform_section


def write_slice(path, **changes):
    permittivity = np.full((21, 11), 10.0)
    permittivity[18, 3] = 50
    content = {
        "epsilon_r": permittivity,
        "sigma": (permittivity - 10) / 40,
        "dx": 0.004,
        "dy": 0.006,
        **changes,
    }
    savemat(path, {name: value for name, value in content.items() if value is not None})
    return path


def test_first_axis_is_x_and_pixels_need_not_be_square(tmp_path):
    section = read_uwcem(write_slice(tmp_path / "slice.mat"))
    loss = section.conductivity
    assert loss.sum() * section.grid.pitch_m**2 == pytest.approx(0.004 * 0.006)
    centroid = loss.sum(0) @ section.x_m / loss.sum(), loss.sum(1) @ section.y_m / loss.sum()
    assert centroid == pytest.approx((0.032, -0.012), abs=1e-4)


def test_background_is_replaced_by_the_medium(tmp_path):
    section = read_uwcem(write_slice(tmp_path / "slice.mat"), Medium(20, 0.5))
    assert np.median(section.conductivity) == pytest.approx(0.5)
    assert (section.permittivity - 20).sum() * section.grid.pitch_m**2 == pytest.approx(
        30 * 0.004 * 0.006, 1e-3
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sigma": None}, "lacks 'sigma'"),
        ({"dx": 4.0}, "does not fit a square"),
        ({"dx": 0.0}, "positive lengths"),
        ({"sigma": np.zeros((3, 3))}, "one shape"),
        ({"epsilon_r": np.full((21, 11), np.nan)}, "at least 1"),
    ],
)
def test_invalid_slice_is_rejected(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        read_uwcem(write_slice(tmp_path / "slice.mat", **changes))


@pytest.mark.parametrize(("name", "error"), [("1_1", 0.36), ("2_1", 0.47), ("3_2", 0.64), ("4_1", 0.61)])
def test_real_slices_have_their_known_baseline(test_data, name, error):
    section = read_uwcem(test_data / "uwcem" / f"class_{name}_3.mat")
    assert compute_permittivity_error(
        create_uniform_section(PAPER_GRID, section.medium), section
    ) == pytest.approx(error, abs=0.02)
