import h5py
import numpy as np
import pytest
from silx.io import nxdata

from camera_ctrl import InputError, export_file, format_description, load_run, open_file, reconstruct_file
from camera_ctrl.files.images import ImageWriter
from camera_ctrl.files.result_file import create_result_file
from recon import Image
from tests.camera_ctrl.files.sample_files import LETTER, write_mixed_validity_images
from tests.camera_ctrl.jobs.runs import SMALL


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    return write_mixed_validity_images(tmp_path_factory.mktemp("images"))


def test_frames_read_back_with_their_validity(images):
    with open_file(images) as file:
        early, valid, forced, rejected = (file.image(index) for index in range(len(file)))
        with pytest.raises(IndexError):
            file.image(4)
    assert (early.method, early.permittivity, early.reason) == ("backprop", None, "not calibrated")
    assert (rejected.conductivity, rejected.reason, rejected.weights_hash) == (None, "metal", None)
    assert (valid.method, valid.weights_hash, valid.reason) == ("field-unet", "abc123", None)
    assert not valid.forced and forced.forced and forced.reason == "too noisy"
    assert (valid.object_depth_m, forced.object_depth_m) == (0.012, -0.003)
    np.testing.assert_array_equal(valid.permittivity, LETTER)
    np.testing.assert_array_equal(valid.conductivity_uncertainty, LETTER / 500)


def test_rejected_frames_are_nan_in_every_map(images):
    with h5py.File(images) as file:
        for name in ("permittivity", "conductivity", "permittivity_uncertainty", "conductivity_uncertainty"):
            assert np.isnan(file["entry/data"][name]).all(axis=(1, 2)).tolist() == [True, False, False, True]


@pytest.mark.parametrize("method", ["my_file.py:estimate_maps", "backprop"])
def test_maps_are_quantitative_whatever_the_method_is_named(images, tmp_path, method):
    maps = np.tile(LETTER, (4, 1, 1))
    with (
        load_run(images.with_name("run.h5")) as run,
        create_result_file(tmp_path / "a.h5", "images", run) as entry,
    ):
        writer = ImageWriter(entry, run)
        writer.write(np.arange(4), Image(run.scattered[:], method, maps, maps / 50, source_hash="f00d"))
        writer.finish({})
    with open_file(tmp_path / "a.h5") as file:
        image = file.image(3)
    assert (image.method, image.source_hash, image.weights_hash) == (method, "f00d", None)
    np.testing.assert_array_equal(image.permittivity, LETTER)
    assert export_file(tmp_path / "a.h5", tmp_path / "a.mat").warnings == ()


def test_description_starts_with_warnings(images):
    lines = format_description(images).splitlines()
    assert lines[0].startswith("SIMULATED")
    assert "2 of 4 frames: not calibrated" in lines[1]
    assert lines[2].startswith("FORCED") and "1 of 4" in lines[2] and "too noisy" in lines[2]


def test_silx_finds_default_plot(images, tmp_path):
    run = images.with_name("run.h5")
    reconstruct_file(run, tmp_path / "currents.h5", method="backprop")
    for path, signal in {
        run: "scattered",
        images: "permittivity",
        tmp_path / "currents.h5": "currents",
    }.items():
        with h5py.File(path) as file:
            plot = nxdata.get_default(file)
            assert plot.is_valid and plot.is_image and plot.signal_dataset_name == signal
            np.testing.assert_allclose(plot.axes[-1], SMALL.x_m)
            np.testing.assert_allclose(plot.axes[-2], SMALL.z_m)
            assert path == run or plot.title.startswith("SIMULATED")
            assert ("FORCED" in (plot.title or "")) == (path == images)


def test_corrupt_or_closed_file_raises_input_error(images, tmp_path):
    with open_file(images) as file:
        pass
    with pytest.raises(InputError, match="closed"):
        file.image(0)
    copy = tmp_path / "copy.h5"
    copy.write_bytes(images.read_bytes())
    with h5py.File(copy, "r+") as file:
        del file["entry/data/permittivity"]
    with pytest.raises(InputError, match="corrupt"):
        open_file(copy)
