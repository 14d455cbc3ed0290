import numpy as np

from camera_ctrl import load_run
from recon import Geometry
from recon.media import Medium

FIELDS = np.random.default_rng(0).normal(size=(3, 2, 8, 12, 2)) @ [1, 1j]


def test_options_are_converted_from_the_units_that_people_use(mwcam):
    np.savez("a.npz", Es=2j * FIELDS, Ei=np.full_like(FIELDS, 2j), frequency_ghz=[2, 3, 4])
    options = "--variable Es --incident-variable Ei --order fzx --convention -iwt --angles 0,90"
    geometry = "--frequency 3 --distance 80 --pitch 4 --permittivity 30 --conductivity 0"
    result = mwcam("import", "a.npz", "run.h5", *options.split(), *geometry.split())
    assert "2 frames of 8 x 12" in result.out and result.err == ""
    with load_run("run.h5") as run:
        assert run.geometry == Geometry(3e9, Medium(30, 0), 0.08, 0.004, (8, 12))
        assert run.angle_deg.tolist() == [0, 90]
        np.testing.assert_allclose(run.scattered[:], FIELDS[1].conj(), rtol=1e-6)


def test_invalid_input_sets_the_exit_status(mwcam, tmp_path):
    (tmp_path / "notes.txt").write_text("no numbers")
    assert "no complex field" in mwcam("import", "notes.txt", "run.h5", status=1).err
    assert "--angles" in mwcam("import", "notes.txt", "run.h5", "--angles", "a,b", status=2).err
