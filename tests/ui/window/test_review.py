import subprocess
import sys
import threading

import nibabel
import numpy as np
import pytest
import scipy.io
import tifffile
from matplotlib.image import imread

import camera_ctrl
from camera_ctrl import Frame, InputError, RunHeader, RunWriter, load_run
from camera_ctrl.files import nexus
from camera_ctrl.files.volumes import write_change, write_volume
from recon import Change, Geometry, Volume
from recon.volume.result import Detection
from tests.ui.window.window_driver import TIMEOUT_MS, get_pixel
from ui.window.theme import COLOURS

GEOMETRY = Geometry(shape=(16, 16))
AXIS_M = np.arange(-4, 5) * 5e-3
WRITER = """
import sys
import numpy as np
from camera_ctrl import Frame, RunHeader, RunWriter
from recon import Geometry

geometry = Geometry(shape=(16, 16))
with RunWriter(sys.argv[1], RunHeader(geometry)) as writer:
    print(flush=True)
    for line in sys.stdin:
        writer.append(Frame(np.full((16, 16), int(line), np.complex64), geometry))
"""


def write_run(path, fields, **header):
    with RunWriter(path, RunHeader(GEOMETRY, **header)) as writer:
        for field in fields:
            writer.append(Frame(np.broadcast_to(field, GEOMETRY.shape).astype(np.complex64), GEOMETRY))
    return path


def wait_for_value(driver, value):
    display = driver.window.review.view.display
    driver.wait_until(lambda: display.frame and display.frame.scattered[0, 0] == value)


def test_read_only_run_plays_without_starting_camera(driver, tmp_path):
    path = write_run(tmp_path / "run.h5", range(50), sample="<i>gel</i>")
    path.chmod(0o444)
    driver.window.start_session(file=path)
    wait_for_value(driver, 0)
    assert driver.window.adapter.state.activity == "disconnected"
    assert not driver.window.header.simulated.isVisible()
    assert driver.window.review.notes.text() == "Sample: <i>gel</i>"
    for index in range(48):
        driver.window.review.view.timeline.position.setValue(index)
    wait_for_value(driver, 47)
    driver.click("Play")
    wait_for_value(driver, 49)


def test_review_follows_run_written_by_another_process(driver, tmp_path):
    command = [sys.executable, "-c", WRITER, tmp_path / "run.h5"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as writer:
        writer.stdout.readline()
        driver.window.open_file(tmp_path / "run.h5")
        driver.wait_until(lambda: "still being written" in driver.window.review.status_card.text.text())
        for value in (5, 6):
            print(value, file=writer.stdin, flush=True)
            wait_for_value(driver, value)
    driver.wait_until(lambda: driver.window.review.status_card.text.text() == "Run, 2 frames, finished")


def test_review_follows_current_recording(driver, hardware):
    driver.start_live_view(hardware[1])
    driver.record("Time series", frames=0, interval=0)
    driver.wait_until(lambda: driver.window.live.status_card.count.text()[:1] not in ("", "0"))
    driver.window.show_page("Review")
    position = driver.window.review.view.timeline.position
    driver.wait_until(lambda: driver.window.review.view.display.frame)
    first = position.value()
    driver.wait_until(lambda: position.value() > first)
    driver.window.adapter.stop()
    driver.wait_until(lambda: driver.window.review.status_card.text.text().endswith("finished"))
    with load_run(driver.window.adapter.run_path) as run:
        assert position.value() == len(run) - 1


def test_invalid_file_keeps_current_file_open(driver, tmp_path):
    driver.window.open_file(write_run(tmp_path / "run.h5", [1]))
    wait_for_value(driver, 1)
    (tmp_path / "notes.h5").write_text("not a run")
    driver.click("Open…")
    driver.enter_file_name(tmp_path / "notes.h5")
    assert "notes.h5 is not an HDF5 file" in driver.wait_for_error()
    assert driver.window.review.status_card.heading.text() == "run.h5"


def test_reprocess_rejects_existing_output(driver, tmp_path):
    driver.window.open_file(write_run(tmp_path / "run.h5", [1]))
    wait_for_value(driver, 1)
    before = (tmp_path / "run.h5").read_bytes()
    driver.click("Reprocess into a new file…")
    driver.enter_file_name(tmp_path / "run.h5")
    assert "never replaces an input" in driver.wait_for_error()
    assert (tmp_path / "run.h5").read_bytes() == before


def test_reference_from_run_file_is_subtracted(driver, tmp_path):
    driver.window.open_file(write_run(tmp_path / "after.h5", [0.25]))
    wait_for_value(driver, 0.25)
    driver.click("Compare")
    driver.click("A run…")
    driver.enter_file_name(write_run(tmp_path / "before.h5", [1], simulated=True))
    view = driver.window.review.view.display.view
    driver.wait_until(lambda: view.scene.reference)
    assert view.scene.picture("real").get_value(0, 0) == -0.75
    assert driver.window.header.simulated.isVisible()


def test_import_applies_geometry_and_convention(driver, tmp_path):
    np.save(tmp_path / "fields.npy", np.full((16, 16), 0.5 + 0.25j))
    driver.window.show_page("Review")
    driver.click("Import…")
    driver.enter_file_name(tmp_path / "fields.npy")
    driver.select_item(driver.dialog.convention, "exp(−iωt): physics")
    driver.dialog.numbers["pitch_m"].setValue(5)
    driver.click("Save the run as…")
    driver.enter_file_name(tmp_path / "imported")
    wait_for_value(driver, 0.5 - 0.25j)
    assert driver.window.review.view.display.frame.geometry.pitch_m == pytest.approx(0.005)
    assert "assumed" in driver.wait_for_message("imported.h5")


def test_exports_preserve_orientation(driver, tmp_path):
    field = np.zeros(GEOMETRY.shape)
    field[12:, 12:] = 1
    driver.window.open_file(write_run(tmp_path / "run.h5", [field]))
    driver.click("Field")
    wait_for_value(driver, 0)
    driver.click("Export figure…")
    driver.click("Phase")
    driver.click("Save as…")
    driver.enter_file_name(tmp_path / "figure.png")
    driver.wait_for_message("1 panel")
    red, green, blue = np.moveaxis(imread(tmp_path / "figure.png")[..., :3], -1, 0)
    bright, dark = (np.median(np.argwhere(mask), axis=0) for mask in (green - blue > 0.6, blue - red > 0.25))
    assert bright[0] < dark[0]
    assert bright[1] > dark[1]

    driver.click("Export data…")
    driver.click("Save as…")
    driver.enter_file_name(tmp_path / "data.mat")
    driver.wait_for_message("data.mat")
    np.testing.assert_array_equal(scipy.io.loadmat(tmp_path / "data.mat")["scattered"].squeeze(), field)


def write_result(path, kind, write, result):
    with nexus.create_file(path, kind) as entry:
        entry.file.attrs["simulated"] = True
        write(entry, result, {})
    return path


def make_volume(permittivity, **fields):
    values = np.full((9, 9, 9), 73.0)
    values[6, 3, 8] = permittivity  # x = 20, y = -5, z = 10 mm
    return Volume(values, values / 73, AXIS_M, AXIS_M, AXIS_M, "test", **fields)


def test_volume_opens_at_its_detection_and_exports_to_nifti(driver, tmp_path):
    detection = Detection((0.02, -0.005, 0.01), 0.008, 7.5)
    result = make_volume(13, tumour=np.ones((9, 9, 9)), residual=0.02, detections=(detection,))
    driver.window.open_file(write_result(tmp_path / "volume.h5", "volume", write_volume, result))
    volume = driver.window.review.view.volume
    driver.wait_until(volume.isVisible)
    assert volume.views[0].plot.get_value(20, 10) == 13
    assert "significance 7.5" in volume.note.text()
    assert volume.quantity.findText("Tumour score") < 0, "a score without validation must not be drawn"
    canvas = volume.views[0].canvas
    colour = canvas.grab().toImage().pixelColor(get_pixel(volume.views[0], 20 - 4 / 2**0.5, 10 - 4 / 2**0.5))
    assert colour.name() == COLOURS["danger"]

    driver.click("Export data…")
    driver.select_item(driver.dialog.content, "One map in 3D")
    driver.click("Save as…")
    driver.enter_file_name(tmp_path / "map")
    driver.wait_for_message("map.nii")
    assert nibabel.load(tmp_path / "map.nii").get_fdata()[8, 3, 6] == 13


@pytest.mark.parametrize(
    ("peak_m", "expected"), [((0.02, -0.005, 0.01), "A change at x = 20.0"), (None, "No significant change")]
)
def test_change_opens_with_its_finding(driver, tmp_path, peak_m, expected):
    change = Change(make_volume(82).permittivity - 73, AXIS_M, AXIS_M, AXIS_M, peak_m, 9.0, 6.0)
    driver.window.open_file(write_result(tmp_path / "change.h5", "change", write_change, change))
    volume = driver.window.review.view.volume
    driver.wait_until(lambda: expected in volume.note.text())
    assert [view.plot.values.max() for view in volume.views] == [9 if peak_m else 0] * 3


def test_slices_and_residual_follow_an_inversion(driver, tmp_path, monkeypatch):
    def invert(source, output_path, *, on_iteration, cancel, **options):
        for permittivity, residual in ((40, 0.5), (20, 0.1)):
            on_iteration(make_volume(permittivity, residual=residual, noise_level=0.01))
            assert next_iteration.acquire(timeout=TIMEOUT_MS / 1e3)
        raise InputError("the inversion failed")

    next_iteration = threading.Semaphore(0)
    monkeypatch.setattr(camera_ctrl, "reconstruct_file", invert)
    driver.window.open_file(write_run(tmp_path / "run.h5", [1]))
    wait_for_value(driver, 1)
    driver.select_item(driver.window.review.reprocess.result, "Volume")
    driver.click("Reprocess into a new file…")
    driver.enter_file_name(tmp_path / "volume.h5")
    volume = driver.window.review.view.volume
    driver.wait_until(volume.residual.isVisible)
    volume.position["y"].setValue(-5)
    next_iteration.release()
    driver.wait_until(lambda: volume.views[0].plot.get_value(20, 10) == 20)
    assert volume.residual.curve.yData.tolist() == [50, 10]
    next_iteration.release()
    assert "inversion failed" in driver.wait_for_error()
    assert not volume.isVisible()


def test_curves_series_and_comparison_cover_the_whole_run(driver, tmp_path):
    driver.window.open_file(write_run(tmp_path / "run.h5", range(1, 41)))
    view = driver.window.review.view.display.view
    driver.click("Field")
    wait_for_value(driver, 1)
    driver.click("Region")
    driver.click("Profile")
    driver.wait_until(view.region.get_columns)
    assert view.region.curve.yData.tolist() == list(range(1, 41))
    for probe, column, expected in (
        (view.region, "amplitude_mean", range(1, 41)),
        (view.profile, "amplitude", [1]),
    ):
        driver.click("Export…", probe)
        driver.enter_file_name(tmp_path / column)
        driver.wait_for_message(f"{column}.csv")
        assert set(np.genfromtxt(tmp_path / f"{column}.csv", delimiter=",", names=True)[column]) == set(
            expected
        )

    driver.click("Export data…")
    driver.select_item(driver.dialog.content, "One quantity in every frame, as stored")
    driver.click("Save as…")
    driver.enter_file_name(tmp_path / "stack")
    driver.wait_for_message("stack.tif")
    assert tifffile.imread(tmp_path / "stack.tif").reshape(40, -1)[:, 0].tolist() == list(range(1, 41))

    driver.click("Side by side…")
    driver.enter_file_name(write_run(tmp_path / "other.h5", [2]))
    driver.enter_file_name(tmp_path / "both.svg")
    driver.wait_for_message("both.svg")
    assert all(name in (tmp_path / "both.svg").read_text("utf-8") for name in ("run.h5", "other.h5"))
