import json

import numpy as np
import pytest

from recon import Geometry, InputError, Medium, water


def test_default_geometry_matches_the_paper():
    geometry = Geometry()
    assert geometry.wavenumber == pytest.approx(439.27 - 22.02j, abs=0.01)
    assert geometry.x_m[0] == pytest.approx(-31.5 * 3.58e-3)


@pytest.mark.parametrize(
    ("celsius", "permittivity", "conductivity"), [(20, 78.65, 1.458), (37, 73.57, 0.892)]
)
def test_water_agrees_with_published_values(celsius, permittivity, conductivity):
    medium = water(celsius)
    assert (medium.permittivity, medium.conductivity) == pytest.approx((permittivity, conductivity), rel=1e-3)


@pytest.mark.parametrize("stride", [1, 2, 3, 4])
def test_stride_keeps_true_coordinates(stride):
    geometry = Geometry(shape=(30, 64), centre_m=(0.002, -0.01))
    strided = geometry.apply_stride(stride)
    assert strided.x_m == pytest.approx(geometry.x_m[::stride])
    assert strided.z_m == pytest.approx(geometry.z_m[::stride])


def test_geometry_round_trips_through_json():
    geometry = Geometry(3e9, Medium(20, 0.4), 0.07, 0.004, (10, 12), (0.001, 0))
    assert {Geometry.from_dict(json.loads(json.dumps(geometry.to_dict())))} == {geometry}


@pytest.mark.parametrize(
    "setting",
    [{"pitch_m": 0}, {"distance_m": np.nan}, {"frequency_hz": -1}, {"shape": (1, 5)}, {"shape": (9999, 4)}],
)
def test_invalid_settings_are_rejected(setting):
    with pytest.raises(InputError):
        Geometry(**setting)


@pytest.mark.parametrize(
    ("field", "cause"),
    [(np.zeros((32, 32)), "shape"), (np.full((64, 64), np.nan), "NaN"), (np.full((64, 64), "a"), "numbers")],
)
def test_invalid_field_names_its_cause(field, cause):
    with pytest.raises(InputError, match=cause):
        Geometry().validate_field(field)
