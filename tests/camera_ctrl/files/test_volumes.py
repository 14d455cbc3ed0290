import h5py
import numpy as np
import pytest
from silx.io import nxdata

from camera_ctrl import format_description, open_file
from camera_ctrl.display import PLANES, build_volume_plots
from recon import Medium
from recon.volume.result import Detection
from tests.camera_ctrl.files.sample_files import SPOT, SPOT_M, make_change, make_volume, write_result

DETECTIONS = (Detection((-0.02, 0.015, -0.01), 0.008, 6.0), Detection(SPOT_M, 0.012, 11.5))


@pytest.mark.parametrize(
    "result",
    [
        make_volume(method="volume-unet", weights_hash="abc", tumour=SPOT, tumour_validated=True),
        make_volume(method="my_file.py:estimate_maps", source_hash="f00d"),
        make_volume(residual=0.02, noise_level=0.01, tissues={"fat": Medium(5, 0.1)}, detections=DETECTIONS),
        make_volume(reason="The model does not explain the data.", stopped=True),
        make_change(noise_level=0.01, translation_m=(0.001, 0, 0), rotation_deg=(0, 0, 1), has_moved=True),
        make_change(peak_m=None, significance=2.0),
    ],
)
def test_every_field_reads_back(result, tmp_path):
    with open_file(write_result(tmp_path / "a.h5", result)) as file:
        actual = file.read_volume() if file.kind == "volume" else file.read_change()
    np.testing.assert_equal(vars(actual), vars(result))


@pytest.mark.parametrize(
    ("result", "phrase"),
    [
        (make_volume(residual=0.02, detections=DETECTIONS), "12 mm at x = 20.0, y = -10.0, z = 5.0 mm"),
        (make_volume(stopped=True), "stopped before"),
        (make_volume(tumour=SPOT), "not a finding"),
        (make_change(peak_m=None, significance=2.0), "no significant change"),
    ],
)
def test_description_starts_with_findings(result, phrase, tmp_path):
    assert phrase in format_description(write_result(tmp_path / "a.h5", result)).split("\n\n")[0]


@pytest.mark.parametrize(("result", "signal"), [(make_volume(), "permittivity"), (make_change(), "strength")])
def test_silx_finds_default_plot(result, signal, tmp_path):
    with h5py.File(write_result(tmp_path / "a.h5", result)) as file:
        plot = nxdata.get_default(file)
        assert plot.is_valid and plot.signal_dataset_name == signal
        assert plot.axes_dataset_names == ["z", "y", "x"] and plot.title.startswith("SIMULATED")


@pytest.mark.parametrize(("result", "value"), [(make_volume(detections=DETECTIONS), 13), (make_change(), 9)])
def test_default_slices_mark_most_significant_finding(result, value):
    volume = next(iter(build_volume_plots(result).values()))
    for plane, expected_centre in zip(PLANES, [(20, 5), (-10, 5), (20, -10)], strict=True):
        plot = volume.get_slice(*plane, volume.default_point_mm)
        assert [marker.centre for marker in plot.markers] == [expected_centre]
        assert plot.get_value(*expected_centre) == value


def test_insignificant_change_has_no_marker_and_is_drawn_below_threshold():
    plot = build_volume_plots(make_change(peak_m=None, significance=2.0))["strength"]
    assert (plot.markers, plot.quantity.limits) == ((), (0, 5))
