import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recon import InputError
from simulator import compose_phantom, get_tissues, load_phantom
from simulator.phantoms.serialisation import compute_digest
from tests.simulator.phantoms.probes import load_toml, sample_points

SHAPES = """
[[sphere]]
radius_mm = 30
permittivity = 5
conductivity = 0.1

[[cylinder]]
centre_mm = [10, 0, 0]
radius_mm = 12
length_mm = 100
material = "gland"

[[sphere]]
centre_mm = [10, 0, 10]
radius_mm = 7
permittivity = 53
conductivity = 1.8
"""
VARIANT = """
base = "layered-sphere"
remove_tumours = true
chest_wall_mm = 15

[tissues]
gland = { permittivity = 30, conductivity = 1.0 }
fat = "fat-high"

[[tumour]]
centre_mm = [35, 0, 0]
diameter_mm = 12
"""


@pytest.mark.parametrize("text", [SHAPES, "\ufeff" + SHAPES.replace("\n", "\r\n"), SHAPES.upper()])
def test_later_shapes_overwrite_earlier_ones_across_kinds(tmp_path, text):
    points = [(-20, 0, 0), (10, 0, -10), (10, 0, 10), (10, 0, 45), (10, 0, 55)]
    assert sample_points(load_toml(tmp_path, text), *points) == [5, 44, 53, 44, None]


def test_variant_equals_the_python_composition(tmp_path):
    phantom = load_toml(tmp_path, VARIANT)
    expected = compose_phantom(
        load_phantom("layered-sphere"),
        tissues={"gland": (30.0, 1.0), "fat": "fat-high"},
        tumours=[((0.035, 0, 0), 0.012)],
        chest_wall_m=0.015,
    )
    assert compute_digest(phantom) == compute_digest(expected)
    points = [(0, 0, 0), (-35, 0, 0), (40, 0, 0), (55, 0, 57), (0, 0, 66)]
    assert sample_points(phantom, *points) == pytest.approx([30, 7.4, 53, 52.7, None], abs=0.05)


def test_base_is_relative_to_the_file_and_may_be_toml(tmp_path):
    (tmp_path / "base.toml").write_text(VARIANT)
    tissues = get_tissues(load_toml(tmp_path, 'base = "base.toml"\nremove_tumours = true'))
    assert tissues["gland"].permittivity == 30 and "tumour" not in tissues


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (SHAPES.replace("radius_mm = 12", "radius = 12"), "shape 2.*radius is unknown"),
        (SHAPES.replace("= 53", "= 0.5"), "shape 3.*permittivity = 0.5"),
        (SHAPES.replace("= 30", "= nan"), "shape 1.*radius_mm"),
        (SHAPES.replace("conductivity = 0.1", ""), "shape 1.*both permittivity and conductivity"),
        (SHAPES.replace("gland", "bone"), "no material 'bone'"),
        (SHAPES.replace("cylinder", "cone"), "no shape 'cone'"),
        (SHAPES.replace("[[cylinder]]", "[cylinder]"), "double brackets"),
        (SHAPES.replace("0.1", "0,1"), "line 5"),
        (SHAPES + "chest_wall_mm = 20", "chest_wall_mm must precede the first table"),
        ("", "0 shapes"),
        (VARIANT.replace("gland =", "liver ="), "no tissue 'liver': it has skin, fat, gland"),
        (VARIANT.replace("[35,", "[75,"), r"\[75.0, 0.0, 0.0\] mm, is outside"),
        (VARIANT.replace("= 15", "= true"), "chest_wall_mm = True"),
        ('base = "demo"\nup = "posterior"', "up needs a base that is a volume file"),
        ('base = "phantom.toml"', "circular"),
        ('base = "nothing"', "no phantom 'nothing'"),
    ],
)
def test_invalid_file_names_its_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        load_toml(tmp_path, text)


@given(
    line_index=st.integers(0, len((VARIANT + SHAPES).splitlines()) - 1),
    value=st.sampled_from(["", "0", "-1", "1e99", "inf", "true", '"x"', "[]", "[1, 2]", "{}", "{ a = 1 }"]),
)
def test_any_value_is_accepted_or_raises_input_error(tmp_path_factory, line_index, value):
    lines = (VARIANT + SHAPES).splitlines()
    lines[line_index] = f"{lines[line_index].partition('=')[0].strip('[]') or 'key'} = {value}"
    try:
        phantom = load_toml(tmp_path_factory.mktemp("toml"), "\n".join(lines))
    except InputError as error:
        assert "phantom.toml" in str(error)
    else:
        assert np.isfinite(phantom.compute_bounds()).all()
