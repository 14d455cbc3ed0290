"""The jobs with the bundled weights. The networks' accuracy is tested in tests/recon."""

import hashlib

import numpy as np
import pytest

from camera_ctrl import InputError, describe, open_file, reconstruct_file, score_run
from recon import reconstruct, reconstruct_volume
from recon.networks.weights import shipped
from simulator import load_phantom, section
from tests.camera_ctrl.jobs.runs import make_random_fields, write_run
from tests.mie import compute_mie_field
from tests.recon.ball_scans import ANGLES_DEG, FAT, GEOMETRY, TUMOUR, compute_scan

BALL_TOML = "[[sphere]]\nradius_mm = 25\npermittivity = 5\nconductivity = 0.1\n"


@pytest.fixture(scope="module")
def field():
    return compute_mie_field([(0.025, FAT)], (0, 0, 0), GEOMETRY)


@pytest.fixture
def mixed_run(field, tmp_path):
    """A run of one valid frame and one of noise."""
    (tmp_path / "ball.toml").write_text(BALL_TOML)
    fields = [field, make_random_fields(1, GEOMETRY)[0]]
    return write_run(
        tmp_path / "run.h5", fields, GEOMETRY, simulated=True, phantom=str(tmp_path / "ball.toml")
    )


def test_image_file_holds_the_maps_and_the_rejection_reason(field, mixed_run, tmp_path):
    result = reconstruct_file(mixed_run, tmp_path / "images.h5")
    expected = reconstruct(field, GEOMETRY)
    with open_file(tmp_path / "images.h5") as images:
        valid, rejected = images.image(0), images.image(1)
    for name in ("permittivity", "conductivity", "permittivity_uncertainty", "conductivity_uncertainty"):
        np.testing.assert_allclose(getattr(valid, name), getattr(expected, name), atol=0.02)
    assert valid.weights_hash == hashlib.sha256(shipped("field-unet").read_bytes()).hexdigest()
    assert rejected.permittivity is None and rejected.reason.rstrip(".") in result.warnings[0]


def test_force_marks_only_rejected_frames_and_outline_applies(mixed_run, tmp_path):
    inside = np.hypot(GEOMETRY.x_m, GEOMETRY.z_m[:, None]) < 0.03
    np.save(tmp_path / "mask.npy", inside)
    result = reconstruct_file(mixed_run, tmp_path / "images.h5", force=True, outline=tmp_path / "mask.npy")
    with open_file(tmp_path / "images.h5") as images:
        assert images.read_column("forced").tolist() == [0, 1]
        assert (images.read("permittivity")[:, ~inside] == 73).all()
    assert [warning[:6] for warning in result.warnings] == ["FORCED"]


def test_score_counts_a_rejected_frame_as_the_baseline(field, mixed_run, tmp_path):
    truth, _ = section(load_phantom(tmp_path / "ball.toml"), GEOMETRY)
    error = np.linalg.norm(reconstruct(field, GEOMETRY).permittivity - truth) / np.linalg.norm(truth - 73)
    score = score_run(mixed_run)
    assert (score.frames, score.rejected_count, score.method) == (2, 1, "field-unet")
    assert score.errors["permittivity contrast error"] == pytest.approx((error + 1) / 2, abs=1e-3)
    assert score.baseline["permittivity contrast error"] == pytest.approx(1)
    assert score.baseline["core error"] == pytest.approx(68, abs=1)
    with pytest.raises(InputError, match="no permittivity to score"):
        score_run(mixed_run, method="backprop")


def test_rotation_scans_give_a_volume_and_a_change(tmp_path):
    centre_m, ball = np.array([0.008, 0.0, 0.004]), [(0.016, FAT)]
    views = compute_scan(ball, centre_m)
    before = write_run(tmp_path / "before.h5", views, GEOMETRY, angles=ANGLES_DEG)
    reconstruct_file(before, tmp_path / "volume.h5", volume=True, method="volume-unet")
    expected = reconstruct_volume(views, ANGLES_DEG, GEOMETRY, method="volume-unet")
    with open_file(tmp_path / "volume.h5") as file:
        np.testing.assert_allclose(file.read_volume().permittivity, expected.permittivity, atol=0.02)
        assert ("tumour" in file.arrays) == expected.tumour_validated

    # The views are in reverse order, and are matched by angle.
    views = compute_scan([(0.005, TUMOUR), *ball], centre_m)[::-1]
    after = write_run(tmp_path / "after.h5", views, GEOMETRY, angles=ANGLES_DEG[::-1])
    result = reconstruct_file(after, tmp_path / "change.h5", reference=before)
    assert result.kind == "change" and "a change at" in result.summary
    assert np.linalg.norm(describe(result.path)["reconstruction"]["peak_m"] - centre_m) < 0.01
