import pytest
from hypothesis import given
from hypothesis import strategies as st

from recon.errors import InputError
from recon.media import LiquidModel, Medium, get_material, water


def assert_medium_matches(medium, expected):
    assert medium.permittivity == pytest.approx(expected[0], abs=0.06)
    assert medium.conductivity == pytest.approx(expected[1], abs=0.006)


@pytest.mark.parametrize(
    ("name", "at_1_ghz", "at_2_45_ghz"),
    [
        ("skin-dry", (40.9, 0.90), (38.0, 1.46)),
        ("skin-wet", (45.7, 0.88), (42.9, 1.59)),
        ("muscle", (54.8, 0.98), (52.7, 1.74)),
        ("fat-low", (4.1, 0.028), (4.0, 0.061)),
        ("fat-median", (4.8, 0.046), (4.7, 0.088)),
        ("fat-high", (7.6, 0.103), (7.4, 0.190)),
        ("gland-low", (36.4, 0.56), (35.8, 1.06)),
        ("gland-median", (48.8, 0.89), (47.5, 1.67)),
        ("gland-high", (53.9, 1.00), (52.4, 1.88)),
        ("tumour-median", (56.3, 1.00), (54.7, 1.93)),
        ("water", (78.2, 0.21), (77.2, 1.25)),
        ("triton-40", (38.0, 0.19), (37.0, 0.74)),
        ("Triton-80", (10.6, 0.15), (9.7, 0.36)),
        ("triton-100", (5.9, 0.10), (5.3, 0.23)),
    ],
)
def test_materials_have_their_tabulated_values(name, at_1_ghz, at_2_45_ghz):
    assert_medium_matches(get_material(name).evaluate(1e9), at_1_ghz)
    assert_medium_matches(get_material(name).evaluate(2.45e9), at_2_45_ghz)


def test_nominal_tissues_are_exact_at_2_45_ghz_and_scale_with_their_model():
    media = [get_material(name).evaluate(2.45e9) for name in ("skin", "fat", "gland", "tumour")]
    assert media == [Medium(42, 1.6), Medium(5, 0.1), Medium(44, 1.5), Medium(53, 1.8)]
    assert_medium_matches(get_material("gland").evaluate(1e9), (44 * 48.8 / 47.5, 1.5 * 0.89 / 1.67))


@given(st.floats(0, 99), st.floats(0, 60), st.floats(3e8, 1e10))
def test_triton_lowers_the_permittivity_monotonically(percent, temperature_c, frequency_hz):
    less, more = (LiquidModel(p).compute_medium(temperature_c, frequency_hz) for p in (percent, percent + 1))
    assert more.permittivity < less.permittivity < water(temperature_c, frequency_hz).permittivity + 1e-9


def test_measured_medium_shifts_as_its_liquid():
    measured, conditions = Medium(70, 2), {"measured_at_c": 25, "frequency_hz": 2.45e9}
    assert LiquidModel().shift_medium(measured, temperature_c=25, **conditions) == measured
    assert_medium_matches(LiquidModel().shift_medium(measured, temperature_c=37, **conditions), (66.4, 1.64))
    shifted = LiquidModel(40).shift_medium(measured, temperature_c=25, measured_at_hz=1e9, **conditions)
    assert_medium_matches(shifted, (69.0, 2.55))


@pytest.mark.parametrize(("name", "cause"), [("oil", "not 'oil'"), ("triton-140", "not 140 %")])
def test_invalid_liquid_is_rejected(name, cause):
    with pytest.raises(InputError, match=cause):
        LiquidModel.from_name(name)
