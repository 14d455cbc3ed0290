import numpy as np
import pytest

from camera_ctrl import tomography
from recon.errors import InputError
from recon.media import Medium
from recon.ring.scan import Ring, compute_line_source_field, create_circle_points
from tests.recon.ring.series import compute_cylinder_scan

HEADER = "# Institut Fresnel, Marseille\n#\nDate: 2001\n2 3\n" + "# seven columns, at 20 °C\n" * 6


def simulate_rows(transmitters, receivers, radii_m, frequencies_ghz):
    """Return the rows of a file, in the VNA's arbitrary units, and the true scattered fields."""
    positions = create_circle_points(transmitters, radii_m[0]), create_circle_points(receivers, radii_m[1])
    ring = Ring(*positions, tuple(f * 1e9 for f in frequencies_ghz), Medium(1, 0))
    scattered = compute_cylinder_scan(ring, [(0.015, Medium(3, 0))], (0.01, 0.03))
    distances = np.linalg.norm(np.array(positions[0])[:, None] - positions[1], axis=-1).clip(0.01)
    incident = np.array([compute_line_source_field(k, distances) for k in ring.wavenumbers])
    rows = []
    for s, r, f in np.ndindex(transmitters, receivers, len(frequencies_ghz)):
        if 60 <= (360 * r // receivers - 360 * s // transmitters) % 360 <= 300:
            empty, total = (3 - 2j * f) * incident[f, s, r], (3 - 2j * f) * (incident + scattered)[f, s, r]
            values = " ".join(f"{v:.7E}" for v in (total.real, total.imag, empty.real, empty.imag))
            rows.append(f"{s + 1:3} {r + 1:4} {frequencies_ghz[f]:4} {values}")
        else:
            scattered[f, s, r] = np.nan
    return rows, scattered


@pytest.fixture(scope="module")
def scan_2001():
    return simulate_rows(36, 72, (0.72, 0.76), (4, 8))


def read_scattered(tmp_path, text, name="scan.exp", encoding="utf-8"):
    (tmp_path / name).write_bytes(text.encode(encoding))
    return tomography.read_scan(tmp_path / name).scan.scattered


@pytest.mark.parametrize("transmitters", [8, 18])
def test_2005_geometry_and_truncation_are_detected_from_the_content(tmp_path, transmitters):
    rows, scattered = simulate_rows(transmitters, 360, (1.67, 1.67), (2.5,))
    np.testing.assert_allclose(
        read_scattered(tmp_path, "\n".join(rows), "dielTM_dec8f.txt"), scattered, atol=1e-7
    )
    with pytest.raises(InputError, match=f"missing, the first being transmitter {transmitters // 2},"):
        read_scattered(tmp_path, "\n".join(rows[: 241 * (transmitters // 2 - 1)]))


@pytest.mark.parametrize(
    ("form", "encoding"),
    [
        (lambda rows: "\n".join(rows), "utf-8"),
        (lambda rows: HEADER + "\r\n".join(rows) + "\r\n\r\n", "latin-1"),
        (lambda rows: "\r\r".join(reversed(rows)), "utf-8-sig"),
        (lambda rows: "Title,,\n" + "\n".join(",".join(row.split()) for row in rows), "utf-8"),
        (lambda rows: "\n".join(";".join(row.split()).replace(".", ",") for row in rows), "utf-8"),
    ],
    ids=["bare", "header", "reordered", "commas", "decimal commas"],
)
def test_2001_file_is_independent_of_how_it_was_saved(tmp_path, scan_2001, form, encoding):
    rows, scattered = scan_2001
    np.testing.assert_allclose(read_scattered(tmp_path, form(rows), encoding=encoding), scattered, atol=1e-7)


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda rows: [*rows[:99], rows[99][:30]], "line 110: .* is not 7 numbers"),
        (lambda rows: [*rows[:-1], rows[-1][:-6]], "line 3538: .*truncated"),
        (lambda rows: rows[:1000], "ends at line 1010 with 2,528 readings missing"),
        (lambda rows: [*rows[:5], "1 20 4 nan 0 0 0", *rows[5:]], "line 16"),
        (lambda rows: [*rows, rows[0]], "line 3539: transmitter 1, receiver 13 at 4 GHz is repeated"),
        (lambda rows: [], "is not a scan"),
    ],
)
def test_corrupt_file_is_rejected_with_its_line(tmp_path, scan_2001, corrupt, message):
    with pytest.raises(InputError, match=message):
        read_scattered(tmp_path, HEADER + "\n".join(corrupt(scan_2001[0])))


@pytest.mark.parametrize(
    ("name", "header", "is_te"),
    [
        *(
            (name, "", True)
            for name in ("rodTE_1f", "FoamDielIntTE", "FOAMMETEXTTE", "rectte_8f", "a-te", "TE2")
        ),
        *((name, "", False) for name in ("uTM_shaped", "TEST", "plate", "rodTest", "PLATE_2", "te_and_tm")),
        ("scan", "# Polarization: TE\n", True),
        ("rodTE", "# TM polarisation\n", False),
    ],
)
def test_te_polarisation_is_rejected(tmp_path, scan_2001, name, header, is_te):
    rows, scattered = scan_2001
    if is_te:
        with pytest.raises(InputError, match="TE polarisation"):
            read_scattered(tmp_path, header + "\n".join(rows), f"{name}.exp")
    else:
        assert read_scattered(tmp_path, header + "\n".join(rows), f"{name}.exp").shape == scattered.shape


def test_measured_cylinder_is_found_with_no_options(test_data):
    """benchmarks/tomography_accuracy.py does the same for the other files, which take longer."""
    image = tomography.invert_scan(tomography.read_scan(test_data / "fresnel" / "dielTM_dec8f.txt"))
    rows, columns = np.nonzero(image.permittivity > 2)
    assert np.hypot(image.x_m[columns].mean() - 0.001, image.y_m[rows].mean() - 0.026) < 0.004
    assert image.permittivity[image.grid.compute_distances_m((0.001, 0.026)) < 0.015].mean() == pytest.approx(
        3, abs=0.3
    )
