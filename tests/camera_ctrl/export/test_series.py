import threading
from dataclasses import replace

import av
import numpy as np
import pytest
from matplotlib import colormaps
from PIL import Image, ImageSequence

from camera_ctrl import Interrupted, compute_region_curve, export_file, load_run
from camera_ctrl.display import Scene
from recon import Medium, reconstruct
from tests.camera_ctrl.export.test_tables import read_csv
from tests.camera_ctrl.files.sample_files import LETTER
from tests.camera_ctrl.jobs.runs import SMALL, make_random_fields, write_run


def test_pillow_reads_tiff_stack_with_z_up(images, tmp_path):
    export_file(images, tmp_path / "a.tif")
    with Image.open(tmp_path / "a.tif") as stack:
        description, pixels_per_mm = stack.tag_v2[270], float(stack.tag_v2[282])
        pages = np.array([np.array(page) for page in ImageSequence.Iterator(stack)])
    assert (pages.shape, pages.dtype) == ((8, 24, 32), np.float32)
    np.testing.assert_array_equal(pages[2:4], [LETTER[::-1], LETTER[::-1] / 50])
    assert np.isnan(pages[[0, 1, 6, 7]]).all()
    assert {"channels=2", "frames=4", "unit=mm", "finterval=0.5"} <= set(description.splitlines())
    assert pixels_per_mm == pytest.approx(1 / 3.58)


def test_movie_has_one_colour_scale_for_all_frames(tmp_path):
    amplitudes = [0.2, 0.5, 1.0, 2.0]
    run = write_run(tmp_path / "run.h5", [np.full(SMALL.shape, amplitude) for amplitude in amplitudes])
    export_file(run, tmp_path / "a.mp4", quantities=["amplitude"], frame_rate_hz=4)
    with av.open(tmp_path / "a.mp4") as container:
        assert container.streams.video[0].average_rate == 4
        frames = np.array([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)])
    centre_colours = frames[:, frames.shape[1] // 2, frames.shape[2] // 2] / 255
    np.testing.assert_allclose(
        centre_colours, colormaps["cividis"](np.divide(amplitudes, 2))[:, :3], atol=0.03
    )


def test_cancelled_export_writes_nothing(images, tmp_path):
    cancel = threading.Event()
    with pytest.raises(Interrupted):
        export_file(images, tmp_path / "a.tif", progress=lambda *_: cancel.set(), cancel=cancel)
    assert not list(tmp_path.iterdir())


def test_region_curve_covers_every_frame(images, tmp_path):
    export_file(images, tmp_path / "a.csv", region_mm=(SMALL.x_m[18] * 1e3, SMALL.z_m[12] * 1e3, 4))
    table = read_csv(tmp_path / "a.csv")
    pixel_values = np.array([5, 5, 5, 5, 73])
    np.testing.assert_allclose(table["permittivity_mean"], [np.nan, 18.6, 19.6, np.nan], rtol=1e-6)
    assert table["conductivity_std"][1] == pytest.approx(pixel_values.std() / 50)
    assert table["time_s"].tolist() == [0, 0.5, 1, 1.5] and table["forced"].tolist() == [0, 0, 1, 0]
    assert table["simulated"].all()


def test_region_curve_reconstructs_run_in_each_medium(tmp_path):
    fields, centre = make_random_fields(4), (SMALL.x_m[3] * 1e3, SMALL.z_m[5] * 1e3)
    geometries = [replace(SMALL, medium=Medium(permittivity, 1)) for permittivity in (75, 70, 75, 70)]
    images = [reconstruct(*pair, method="backprop") for pair in zip(fields, geometries, strict=True)]
    with load_run(write_run(tmp_path / "run.h5", fields, geometries=geometries)) as run:
        curve = compute_region_curve(
            run,
            ["currents"],
            centre,
            1,
            reconstruct=lambda *arguments: reconstruct(*arguments, method="backprop"),
            reference=Scene(SMALL, image=images[1]),
        )
    expected = [abs(image.currents[5, 3] - images[1].currents[5, 3]) for image in images]
    np.testing.assert_allclose(curve["currents_mean"], expected, rtol=1e-4, atol=1e-3)


def test_profile_follows_row_of_letter(images, tmp_path):
    x_mm, z_mm = SMALL.x_m * 1e3, SMALL.z_m[19] * 1e3
    export_file(images, tmp_path / "a.csv", frame=1, profile_mm=(x_mm[0], z_mm, x_mm[-1], z_mm))
    table = read_csv(tmp_path / "a.csv")
    np.testing.assert_array_equal(table["permittivity"], LETTER[19])
    np.testing.assert_allclose([table["x_mm"], table["distance_mm"]], [x_mm, x_mm - x_mm[0]], atol=1e-6)
