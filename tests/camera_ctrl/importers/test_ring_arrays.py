import numpy as np
import pytest
from scipy.io import savemat

from camera_ctrl import InputError, export_file, tomography
from camera_ctrl.files.ring import DataSet
from camera_ctrl.importers.ring_scans import import_ring_scan
from recon.media import Medium
from recon.ring.scan import Ring, Scan, compute_line_source_field, create_circle_points
from tests.camera_ctrl.importers.mat_files import save_mat_73
from tests.recon.ring.series import compute_cylinder_scan

RING = Ring(
    create_circle_points(4, 0.1), create_circle_points(6, 0.12), (0.5e9, 0.7e9, 0.9e9), Medium(20, 0.1)
)
SCATTERED = compute_cylinder_scan(RING, [(0.02, Medium(30, 0.3))], (0.03, 0.01))
DISTANCES_M = np.linalg.norm(np.array(RING.sources_m)[:, None] - RING.receivers_m, axis=-1)
INCIDENT = np.array([compute_line_source_field(k, DISTANCES_M) for k in RING.wavenumbers])
GAINS = np.exp(np.random.default_rng(0).normal(size=(*RING.shape, 2)) @ [0.3, 3j])
SETTINGS = {
    "tx_mm": np.array(RING.sources_m) * 1e3,
    "receivers_m": np.array(RING.receivers_m).T,
    "frequencies_ghz": [0.5, 0.7, 0.9],
    "medium_permittivity": 20,
    "medium_conductivity": 0.1,
}


def save_npz(path, variables):
    np.savez(path, **variables)


def assert_scan_matches(scan):
    assert not scan.ring.find_mismatch(RING)
    np.testing.assert_allclose(scan.scattered, SCATTERED, rtol=1e-5)


@pytest.mark.parametrize(("name", "save"), [("a.npz", save_npz), ("a.mat", savemat), ("a.mat", save_mat_73)])
@pytest.mark.parametrize(
    "variables",
    [
        {"scattered": SCATTERED},
        {"scattered": np.moveaxis(SCATTERED, 0, 2).conj(), "time_convention": "-iwt"},
        {"scattered": SCATTERED[::-1], "frequencies_ghz": [0.9, 0.7, 0.5]},
        {"total": GAINS * (INCIDENT + SCATTERED), "empty": GAINS * INCIDENT},
        {"scattered": GAINS * SCATTERED, "incident": GAINS * INCIDENT},
    ],
)
def test_every_layout_gives_the_same_scan(tmp_path, name, save, variables):
    save(tmp_path / name, SETTINGS | variables)
    scan, simulated = import_ring_scan(tmp_path / name)
    assert_scan_matches(scan)
    assert not simulated


def test_exported_scan_is_imported_unchanged(tmp_path):
    tomography.save_scan(DataSet("a", Scan(RING, SCATTERED)), tmp_path / "a.h5")
    export_file(tmp_path / "a.h5", tmp_path / "a.mat")
    assert_scan_matches(import_ring_scan(tmp_path / "a.mat").scan)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"scattered": abs(SCATTERED)}, "complex array named scattered"),
        ({"scattered": SCATTERED[:, :3]}, r"shape \(3, 3, 6\), but .* \(3, 4, 6\)"),
        ({"tx_mm": None}, "positions with their unit"),
        ({"tx_mm": np.ones((4, 3))}, "tx_mm must be real"),
        ({"frequencies_ghz": None}, "frequencies_hz"),
        ({"medium_permittivity": None}, "medium_permittivity"),
        ({"tx_mm": np.eye(3, 2), "receivers_m": np.eye(3, 2)}, "could be the frequency"),
    ],
)
def test_invalid_scan_names_its_cause(tmp_path, changes, cause):
    variables = SETTINGS | {"scattered": SCATTERED} | changes
    save_npz(tmp_path / "a.npz", {name: value for name, value in variables.items() if value is not None})
    with pytest.raises(InputError, match=cause):
        import_ring_scan(tmp_path / "a.npz")
