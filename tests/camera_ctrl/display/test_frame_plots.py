from dataclasses import replace

import numpy as np
import pytest

from camera_ctrl.display import QUANTITIES, Scene
from recon import Geometry, Medium, reconstruct
from recon.errors import InputError

GEOMETRY = Geometry(shape=(16, 24))


def make_scene(value, permittivity=None, **image):
    field = np.broadcast_to(value, GEOMETRY.shape).astype(np.complex64)
    maps = None if permittivity is None else np.full(GEOMETRY.shape, permittivity)
    backprop = reconstruct(field, GEOMETRY, method="backprop")
    return Scene(GEOMETRY, field, replace(backprop, permittivity=maps, conductivity=maps, **image))


@pytest.mark.parametrize(
    ("name", "value"),
    [("amplitude", 0.1), ("amplitude_db", -20), ("phase", -53.13), ("real", 0.06), ("imaginary", -0.08)],
)
def test_field_parts_have_expected_values(name, value):
    assert make_scene(0.06 - 0.08j).picture(name).get_value(0, 0) == pytest.approx(value, rel=1e-4)


def test_plane_wave_appears_at_its_wavenumber():
    kx = 3 * 2 * np.pi / (24 * GEOMETRY.pitch_m)
    spectrum = make_scene(np.exp(1j * kx * GEOMETRY.x_m)).picture("spectrum")
    assert spectrum.get_value(kx / GEOMETRY.wavenumber.real, 0) == 0
    assert spectrum.get_value(0, 0) < -60
    assert spectrum.circles == (0.5, 1)


def test_difference_is_signed_wrapped_and_symmetric():
    before = make_scene(np.exp(1j * np.radians(170)), 40.0)
    scene = replace(make_scene(np.exp(1j * np.radians(-170)), 35.0), reference=before)
    assert scene.picture("phase").get_value(0, 0) == pytest.approx(20, abs=1e-3)
    change = scene.picture("permittivity")
    assert (change.get_value(0, 0), change.compute_limits()) == (-5, (-5, 5))
    assert change.title == "Change in relative permittivity"


def test_change_in_currents_detects_phase_change():
    before = make_scene(1.0)
    change = replace(make_scene(-1.0), reference=before).picture("currents")
    np.testing.assert_allclose(change.values, 2 * before.picture("currents").values, rtol=1e-5)


def test_plots_of_forced_estimate_carry_warning():
    maps = np.ones(GEOMETRY.shape)
    forced = make_scene(
        1, 9.0, forced=np.array(True), permittivity_uncertainty=maps, conductivity_uncertainty=maps
    )
    flagged = {name for name in QUANTITIES if replace(forced, truth=(maps, maps)).picture(name).warning}
    assert flagged == {
        tissue + part
        for tissue in ("permittivity", "conductivity")
        for part in ("", "_uncertainty", "_error")
    }
    assert "FORCED" in replace(make_scene(1, 9.0), reference=forced).picture("permittivity").warning


def test_unavailable_quantity_has_reason():
    scene = make_scene(1, reason="the frame is mostly noise")
    assert scene.picture("conductivity") is None
    assert "the frame is mostly noise" in scene.get_unavailable_reason("conductivity")
    assert "simulated" in scene.get_unavailable_reason("true_permittivity")
    with pytest.raises(InputError, match="choose from"):
        scene.picture("colour")


def test_reference_may_differ_only_in_medium():
    scene = make_scene(1)
    assert scene.with_reference(replace(scene, geometry=replace(GEOMETRY, medium=Medium(75, 1.2)))).reference
    with pytest.raises(InputError, match="cannot be subtracted"):
        scene.with_reference(replace(scene, geometry=replace(GEOMETRY, pitch_m=0.004)))


def test_title_includes_change_and_depth():
    scene = replace(make_scene(1), depth_m=-0.012, is_change=True)
    assert scene.picture("currents").title == "Change in currents, y = -12 mm"
    scene = make_scene(1, 9.0, object_depth_m=np.array(0.0123))
    assert scene.picture("permittivity").title == "Relative permittivity, object at y = 12 mm"


def test_current_parts_are_those_of_complex_difference():
    before, after = make_scene(1 + 2j), make_scene(3 - 1j)
    change = after.with_reference(before)
    parts = change.picture("currents_real").values + 1j * change.picture("currents_imaginary").values
    np.testing.assert_array_equal(parts, after.image.currents - before.image.currents)
