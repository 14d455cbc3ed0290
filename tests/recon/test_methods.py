"""The registry, and users' own methods."""

import hashlib
import subprocess
import sys
import textwrap

import numpy as np
import pytest

from recon import Geometry, InputError, MethodError, get_method, list_methods, reconstruct, reconstruct_volume

GEOMETRY = Geometry(shape=(6, 8))
FIELDS = np.arange(3 * 6 * 8).reshape(3, 6, 8) * (1 + 2j)


@pytest.fixture
def write_method(tmp_path):
    def write(body, arguments="scattered, geometry", header="import numpy as np"):
        source = f"{header}\n\ndef estimate_maps({arguments}):\n{textwrap.indent(body, '    ')}\n"
        (tmp_path / "my_file.py").write_text(source)
        return f"{tmp_path / 'my_file.py'}:estimate_maps"

    return write


@pytest.mark.parametrize("spec", list_methods(), ids=lambda spec: f"{spec.modality} {spec.name}")
def test_import_paths_of_builtin_methods_resolve(spec):
    assert callable(spec.load_implementation())
    assert not spec.network or isinstance(spec.load_network_class(), type)
    assert not spec.trainer or callable(spec.load_trainer())


def test_importing_the_registry_loads_nothing_heavy_and_changes_no_setting():
    script = """
import gc, os, sys
read_settings = lambda: (dict(os.environ), gc.get_threshold(), sys.getswitchinterval())
before = read_settings()
import camera_ctrl, recon, simulator, ui
recon.list_methods()
assert read_settings() == before and not {"numpy", "torch"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_custom_method_gets_a_copy_of_the_frames_and_is_recorded(write_method, tmp_path):
    method = write_method("maps = scattered.real.copy(), scattered.imag.copy()\nscattered *= 0\nreturn maps")
    fields = FIELDS.astype(np.complex64)
    image = reconstruct(fields, GEOMETRY, method=method)
    assert np.array_equal(fields, FIELDS)
    assert np.array_equal(image.permittivity + 1j * image.conductivity, FIELDS)
    assert image.method == "my_file.py:estimate_maps"
    assert image.source_hash == hashlib.sha256((tmp_path / "my_file.py").read_bytes()).hexdigest()
    assert reconstruct(fields[0], GEOMETRY, method=method).permittivity.shape == (6, 8)


def test_edited_file_takes_effect_at_once(write_method):
    for value in (1, 2):
        method = write_method(f"return np.full((2, *scattered.shape), {value})")
        assert (reconstruct(FIELDS, GEOMETRY, method=method).permittivity == value).all()


def test_custom_method_loads_from_a_module(write_method, tmp_path, monkeypatch):
    write_method("return scattered.real, scattered.imag")
    (tmp_path / "my_file.py").rename(tmp_path / "lab_module.py")
    monkeypatch.syspath_prepend(tmp_path)
    image = reconstruct(FIELDS, GEOMETRY, method="lab_module:estimate_maps")
    assert image.source_hash == hashlib.sha256((tmp_path / "lab_module.py").read_bytes()).hexdigest()


def test_custom_volume_method_gets_averaged_views_and_axes(write_method):
    body = "z, y, x = np.meshgrid(*axes_m[::-1], indexing='ij')\nreturn x, 0 * x + angles_deg.sum()"
    method = write_method(body, "scattered, angles_deg, geometry, axes_m")
    volume = reconstruct_volume(FIELDS, [0, 90, 450], GEOMETRY, method=method)
    assert volume.permittivity[0, 0] == pytest.approx(volume.x_m)
    assert (volume.conductivity == 90).all() and volume.source_hash


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("x = 1\nreturn x / 0", ["line 5, in estimate_maps", "return x / 0", "ZeroDivisionError"]),
        ("return np.linalg.inv(scattered)", ["line 4", "np.linalg.inv(scattered)", "LinAlgError"]),
        ("raise SystemExit(3)", ["line 4", "SystemExit"]),
        ("return scattered.real[0], scattered.imag[0]", ["line 3", "shape (6, 8), expected (2, 6, 8)"]),
        ("return scattered.real", ["expected the pair"]),
        ("pass", ["got NoneType"]),
        ("return scattered, scattered", ["dtype complex64"]),
        ("return scattered.real * np.nan, scattered.imag", ["96 values that are NaN"]),
        ("return (", ["SyntaxError", "line 4"]),
    ],
)
def test_failure_quotes_the_users_line(write_method, body, expected):
    with pytest.raises(MethodError) as error:
        reconstruct(FIELDS[:2], GEOMETRY, method=write_method(body))
    assert all(text in str(error.value) for text in ["my_file.py", *expected])
    assert "custom.py" not in str(error.value)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("missing.py:estimate_maps", "No such file"),
        ("missing_package.module:estimate_maps", "No module named 'missing_package'"),
        ("my_file.py", "names no function"),
        ("json:estimate_maps", "no function estimate_maps"),
        ("dbim", "choose from auto, field-unet"),
    ],
)
def test_invalid_names_give_their_cause(name, cause):
    with pytest.raises(InputError, match=cause):
        get_method(name, "planar")
