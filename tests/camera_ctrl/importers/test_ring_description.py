import numpy as np
import pytest
import skrf

from camera_ctrl import tomography
from camera_ctrl.importers.ring_description import read_ring
from camera_ctrl.importers.ring_scans import list_input_files
from recon.errors import InputError
from recon.media import Medium
from recon.ring.scan import Ring, as_points, compute_line_source_field
from tests.recon.ring.series import compute_cylinder_scan

ANTENNAS_MM = (np.array([[np.cos(a), np.sin(a)] for a in np.arange(8) * 0.77]) * 100 + [110, 120]).round(1)
RING = Ring(
    as_points(ANTENNAS_MM / 1e3), as_points(ANTENNAS_MM / 1e3), (0.5e9, 0.7e9, 0.9e9), Medium(20, 0.1)
)
SCATTERED = compute_cylinder_scan(RING, [(0.02, Medium(30, 0.3))], (0.13, 0.11))
DESCRIPTION = f"""object = "object.s8p"
empty = "empty.s8p"
permittivity = 20
conductivity = 0.1
antennas_mm = {ANTENNAS_MM.tolist()}
"""


def save_touchstone(path, fields, frequencies=RING.frequencies_hz, form="ri"):
    """Save the fields as a VNA measures them: through cables, with a gain for each port and direction."""
    random = np.random.default_rng(0)
    sending, receiving = np.exp(random.normal(0, 0.3, (2, 3, 8)) + 1j * random.uniform(0, 7, (2, 3, 8)))
    ports = fields.shape[1]
    s = (sending[:, :ports, None] * fields * receiving[:, None, :ports]).transpose(0, 2, 1)
    skrf.Network(f=frequencies, f_unit="Hz", s=s).write_touchstone(str(path.with_suffix("")), form=form)


@pytest.fixture
def directory(tmp_path):
    distances = np.linalg.norm(ANTENNAS_MM[:, None] - ANTENNAS_MM, axis=-1).clip(1) / 1e3
    incident = np.array([compute_line_source_field(k, distances) for k in RING.wavenumbers])
    save_touchstone(tmp_path / "object.s8p", incident + SCATTERED)
    save_touchstone(tmp_path / "empty.s8p", incident, form="db")
    save_touchstone(tmp_path / "shifted.s8p", incident, (0.5e9, 0.7e9, 1e9))
    save_touchstone(tmp_path / "small.s4p", incident[:, :4, :4])
    lines = (tmp_path / "empty.s8p").read_text().splitlines()
    (tmp_path / "truncated.s8p").write_text("\n".join(lines[:-3]))
    (tmp_path / "corrupted.s8p").write_text("\n".join([*lines[:-3], "0.1 ?? 3", *lines[-2:]]))
    (tmp_path / "ring.toml").write_text(DESCRIPTION, "utf-8-sig")
    return tmp_path


def test_cables_and_gains_are_calibrated_away_and_the_object_is_found(directory):
    data = tomography.read_scan(directory / "ring.toml")
    expected = np.where(np.eye(8, dtype=bool), np.nan, SCATTERED)
    np.testing.assert_allclose(data.scan.scattered, expected, rtol=1e-5)
    image = tomography.invert_scan(data, pixels=24, iterations=5)
    assert image.permittivity[image.grid.compute_distances_m((0.13, 0.11)) < 0.014].mean() == pytest.approx(
        30, abs=2
    )


def test_information_block_of_version_2_is_skipped(directory):
    expected = tomography.read_scan(directory / "ring.toml").scan.scattered
    text = skrf.Network(directory / "object.s8p").write_touchstone(return_string=True, version="2.0")
    block = "[Begin Information]\n[Manufacturer] 12 ports\n1 2 3\n[END INFORMATION]\n[Network Data]"
    (directory / "object.s8p").write_text(text.replace("[Network Data]", block))
    np.testing.assert_allclose(tomography.read_scan(directory / "ring.toml").scan.scattered, expected)
    (directory / "object.s8p").write_text(text.replace("Frequencies] 3", "Frequencies] 4"))
    with pytest.raises(InputError, match="states 4 frequencies but holds 3"):
        tomography.read_scan(directory / "ring.toml")


def test_ring_is_read_with_or_without_scans(directory):
    path = directory / "ring.toml"
    assert read_ring(path) == RING
    assert [each.name for each in list_input_files(path)] == ["ring.toml", "object.s8p", "empty.s8p"]
    path.write_text(DESCRIPTION.split("\n", 2)[2])
    with pytest.raises(InputError, match="needs frequencies_ghz"):
        read_ring(path)
    path.write_text(path.read_text() + "frequencies_ghz = [2, 1]\nreceivers_mm = [[50, 60]]")
    assert read_ring(path) == Ring(RING.sources_m, ((0.05, 0.06),), (1e9, 2e9), RING.medium)


def test_frequencies_can_be_chosen(directory):
    (directory / "ring.toml").write_text(DESCRIPTION + "frequencies_ghz = [0.9, 0.52]")
    assert tomography.read_scan(directory / "ring.toml").scan.ring.frequencies_hz == (0.5e9, 0.9e9)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("empty.s8p", "shifted.s8p", "frequencies differ: .* 0.5 to 0.9 GHz, and .* 0.5 to 1 GHz"),
        ("empty.s8p", "small.s4p", "8 ports, but .* has 4"),
        ("empty.s8p", "object.s8p", "the same readings"),
        ("empty.s8p", "truncated.s8p", r"ends at line \d+"),
        ("empty.s8p", "corrupted.s8p", r"line \d+, '0.1 \?\? 3'"),
        ("empty.s8p", "absent.s8p", "there is no file"),
        ("[[", "[[0, 0], [", "lists 9 antennas"),
        ("permittivity", "permitivity", "permitivity: Extra"),
        ("= 20", "= ", "not TOML"),
        ("conductivity", "frequencies_ghz = [900]\nconductivity", "has 900 GHz"),
        ('empty = "empty.s8p"', "", "must set object and empty"),
        pytest.param("empty =", "#" * 2**20 + "\nempty =", "larger than 1 MiB", id="size"),
    ],
)
def test_invalid_description_names_its_cause(directory, old, new, message):
    (directory / "ring.toml").write_text(DESCRIPTION.replace(old, new))
    with pytest.raises(InputError, match=message):
        tomography.read_scan(directory / "ring.toml")


def test_touchstone_file_alone_names_the_missing_description(directory):
    with pytest.raises(InputError, match="antennas_mm"):
        tomography.read_scan(directory / "object.s8p")
