import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from camera_ctrl import InputError
from camera_ctrl.importers import text_table
from camera_ctrl.importers.arrays import read_fields

FIELD = np.array([[0.5 - 1j, -0.25 + 2e-3j, 3 + 0.5j], [1e-5 + 4j, -5 - 6j, 7.5 + 8j]])


def format_rows(template, field=FIELD):
    """Format a line for each element, from its x and z in mm and its value v."""
    lines = []
    for (row, column), v in np.ndenumerate(field):
        x, z = 2.5 * column, 2.5 * row + 10
        polar = {"mag": abs(v), "db": 20 * np.log10(abs(v)), "deg": np.angle(v, deg=True), "rad": np.angle(v)}
        lines.append(
            template.format(x=x, z=z, x_m=x / 1e3, z_m=z / 1e3, re=v.real, im=v.imag, **polar) + "\n"
        )
    return "".join(lines)


def format_feko_block(frequency_hz, field):
    names = ["X", "Y", "Z", *(f"{part}(E{axis})" for axis in "xyz" for part in ("Re", "Im"))]
    header = f"\n#Request Name: a\n#Frequency:  {frequency_hz:E}\n#Coordinate System: Cartesian\n#"
    rows = format_rows("  {x_m} 0.08 {z_m} 1 2 3 4 {re} {im}", field)
    return header + "".join(f'  "{name}"' for name in names) + "\n" + rows


BODY = format_rows("{x},{z},{re},{im}")
TABLE = "x_mm,z_mm,real,imag\n" + BODY
GRID = "".join(",".join(f"{value.real}{value.imag:+}i" for value in row) + "\n" for row in FIELD)
CST = "x [mm] y [mm] z [mm] ExRe [V/m] EzRe [V/m] ExIm [V/m] EzIm [V/m]\n" + "-" * 70 + "\n"
CST += format_rows("  {x}  80  {z}  1  {re}  2  {im}")
FEKO = "##File Type: Electric Near Field\n** comment\n" + format_feko_block(3e9, FIELD)
HFSS_HEADER = (
    'Grid Output Min: [0mm 80mm 10mm] Max: [5mm 80mm 12.5mm]\nX, Y, Z, Complex Vector data "<Ex,Ey,Ez>"\n'
)
HFSS = HFSS_HEADER + format_rows("{x_m} 0.08 {z_m}  1 2 3 4 {re} {im}")


@pytest.fixture(scope="module")
def read_text(tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / "fields.csv"

    def write_and_read(text, encoding="utf-8", **options):
        path.write_bytes(text.encode(encoding))
        return read_fields(path, **options)

    return write_and_read


def assert_fields_match(fields):
    np.testing.assert_allclose(fields.values, [FIELD], rtol=1e-12)
    assert (fields.settings["pitch_m"], fields.centre_m) == (0.0025, (0.0025, 0.01125))


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        "\ufeff" + TABLE.replace("\n", "\r\n"),
        TABLE.replace("\n", "\r"),
        TABLE.replace(",", ";").replace(".", ","),
        TABLE.replace(",", "\t"),
        '"Scan" of x y, second try\n,,,\n' + TABLE.replace("\n", ",\n\n"),
        '"X (mm)","Y [mm]","Re(Ez)","Im(Ez)"\n' + BODY,
        '"X\n(mm)",Z position (mm),Real,Imag\n' + BODY,
        "# x (mm) z (mm) re im\n" + BODY.replace(",", "  "),
        "x_mm,z_mm,real,imag\nmm,mm,-,-\n" + BODY,
        "x,z,Real part,Imaginary part\nmm,mm,,\n" + BODY,
        "x_mm,z_mm,real,imag\n" + "".join(reversed(BODY.splitlines(keepends=True))),
        "x_mm,z_mm,real,imag,note\n" + format_rows('{x},{z},{re},{im},"gel,\nsecond line"'),
        "note,x_mm,z_mm,real,imag\n" + format_rows("a,{x},{z},{re},{im}") + "#b,9,9,9,9\n",
        "x_index,x_mm,z_mm,real,imag,amplitude\n" + format_rows("0,{x},{z},{re},{im},1"),
        "x_mm,y_mm,z_mm,real,imag\n" + format_rows("{x},{z},80,{re},{im}"),
        "x_mm,y_mm,z_mm,real,imag\n" + format_rows("80,{x},{z},{re},{im}"),
        "x_mm,y_mm,S21dB,S21deg\n" + format_rows("{x},{z},{db},{deg}"),
        "x_mm,y_mm,Phase (rad),Magnitude\n" + format_rows("{x},{z},{rad},{mag}"),
        "x_mm,y_mm,S21 (dB),Phase (°)\n" + format_rows("{x},{z},{db},{deg}"),
        "x_mm,y_mm,Mag,Angle\n" + format_rows("{x},{z},{mag},{deg}"),
        "x,y,amp,phase\nmm,mm,dB,deg\n" + format_rows("{x},{z},{db},{deg}"),
    ],
)
def test_table_is_independent_of_how_it_was_saved(read_text, text):
    fields = read_text(text)
    assert_fields_match(fields)
    assert fields.angles_deg is None and not fields.is_simulated


@pytest.mark.parametrize(
    "text",
    [
        CST,
        FEKO,
        HFSS.replace("\n", "\r"),
        HFSS_HEADER.replace("]\n", '] Unit: "mm"\n') + format_rows("{x} 80 {z}  1 2 3 4 {re} {im}"),
    ],
    ids=["CST", "FEKO", "HFSS", "HFSS in mm"],
)
def test_solver_export_is_read_in_its_units(read_text, text):
    fields = read_text(text, variable="Ez")
    assert_fields_match(fields)
    assert fields.plane_position_m == pytest.approx(0.08) and fields.is_in_volts_per_metre
    assert fields.settings.get("frequency_hz") == (3e9 if text == FEKO else None)
    with pytest.raises(InputError, match=r"--variable, one of ex, .*ez"):
        read_text(text)


@pytest.mark.parametrize(
    "text",
    [
        FEKO + format_feko_block(2e9, 2 * FIELD),
        "Freq [MHz],x_mm,z_mm,Ez_re,Ez_im\n"
        + format_rows("2000,{x},{z},0,1")
        + format_rows("3000,{x},{z},{re},{im}"),
    ],
    ids=["FEKO", "column"],
)
def test_frequency_selects_one_of_a_sweep(read_text, text):
    assert_fields_match(read_text(text, variable="Ez", frequency_hz=3.0001e9))
    with pytest.raises(InputError, match="2 frequencies, from 2 to 3 GHz: select one with --frequency"):
        read_text(text, variable="Ez")
    with pytest.raises(InputError, match=r"not 2\.8 GHz: the nearest is 3 GHz"):
        read_text(text, variable="Ez", frequency_hz=2.8e9)


@pytest.mark.parametrize(
    ("name", "second_angle"),
    [("angle_deg", 90), ("Angle (°)", 90), ("Turntable angle", 90), ("rotation [rad]", np.pi / 2)],
)
@pytest.mark.parametrize("frame_name", ["frame", "unused"])
def test_angle_column_is_read_under_its_usual_names(read_text, name, second_angle, frame_name):
    rows = format_rows("0,0,{x},{z},0,1") + format_rows(f"1,{second_angle}," + "{x},{z},{re},{im}")
    fields = read_text(f"{frame_name},{name},x_mm,z_mm,real,imag\n{rows}")
    assert fields.angles_deg == pytest.approx([0, 90])
    np.testing.assert_array_equal(fields.values[1], FIELD)


@pytest.mark.parametrize(
    ("flag", "expected"), [("0", False), ("FALSE", False), ("", False), ("1", True), ("yes", True)]
)
def test_simulated_column_is_read_by_value(read_text, flag, expected):
    text = "x_mm,z_mm,real,imag,simulated\n" + format_rows("{x},{z},{re},{im}," + flag)
    assert read_text(text).is_simulated == expected


@given(st.integers(3, 20), st.integers(3, 20), st.integers(0, 1000))
def test_stage_jitter_leaves_the_nominal_grid(read_text, row_count, column_count, seed):
    rng = np.random.default_rng(seed)
    z, x = np.indices((row_count, column_count)).reshape(2, -1)
    positions = np.column_stack([3.58 * x, 0 * x + 80, 3.58 * z]) + rng.uniform(-0.007, 0.007, (len(x), 3))
    rows = rng.permutation(np.column_stack([positions, x, z]))
    fields = read_text("x_mm,y_mm,z_mm,re,im\n" + "\n".join(",".join(map(str, row)) for row in rows))
    np.testing.assert_array_equal(fields.values.ravel(), x + 1j * z)
    assert fields.settings["pitch_m"] == pytest.approx(0.00358, abs=5e-6)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (GRID, FIELD),
        ("Field at 2.45 GHz\n\n" + GRID, FIELD),
        (GRID.replace(",", ";").replace(".", ","), FIELD),
        (GRID.replace("+", " + ").replace("i", "j"), FIELD),
        ("".join(" " + "  ".join(map(str, row)) + "\n" for row in FIELD), FIELD),
        ("0,1,2\n" + GRID, FIELD),
        ("Title\n0,0,0\n0,2,1i\n" + GRID, np.vstack([[0, 0, 0], [0, 2, 1j], FIELD])),
    ],
)
def test_grid_is_independent_of_how_it_was_saved(read_text, text, expected):
    np.testing.assert_array_equal(read_text(text).values, [expected])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no complex field"),
        ("1,2\n3,4\n", "no complex field"),
        ("x_mm,z_mm,amplitude\n0,0,1\n", r"\(x_mm, z_mm, amplitude\) hold no complex field"),
        (TABLE.replace("-5.0", "n/a"), "line 6: 'n/a' is not a number"),
        (TABLE.replace("-5.0", "nan"), "line 6 holds NaN"),
        (TABLE.replace("-6.0", '-6.0,"note'), "after line 5 has invalid quoting"),
        (TABLE + BODY, "lines 2 and 8 give the same element"),
        (TABLE.rsplit("\n", 2)[0], "5 rows do not fill a grid of 2 x 3"),
        (TABLE.replace(".", ","), "line 2 has 8 values"),
        (TABLE.replace("\n5.0,", "\n6.0,"), "x coordinates are not evenly spaced"),
        (TABLE.replace("\n5.0,", "\n5.5,", 1), "x is off the grid by 10% of the pitch"),
        (TABLE.replace(",12.5,", ",15,"), "2.5 mm in x but 5 mm in z"),
        (TABLE.replace("imag", "phase"), "both a real and an imaginary column"),
        (TABLE.replace("real,imag", "mag,phase_deg"), "'mag' is negative"),
        ("x_mm,z_mm,mag,phase\n" + format_rows("{x},{z},{mag},{rad}"), "'phase' is ambiguous"),
        (CST + format_rows("{x} 90 {z} 1 2 3 4"), "vary in x, y, z: export one plane"),
        (FEKO.replace("Cartesian", "Spherical"), "coordinate system is Spherical"),
        (HFSS.replace("Complex ", ""), "real vector data, with no phase"),
        (GRID + "#N/A,1+1i,1+1i\n", "line 3: '#N/A'"),
        (GRID + "1+1i,1+1i\n", "line 3 has 2 values"),
        (GRID.replace("0.5-1.0i", "oops"), "line 1: 'oops'"),
        ("-2.5,0,2.5\n" + GRID, "line 1 looks like column labels"),
        (",0,1,2\n" + "".join(f"{n},{line}\n" for n, line in enumerate(GRID.split())), "row labels"),
    ],
)
def test_invalid_file_names_its_cause(read_text, text, cause):
    with pytest.raises(InputError, match=cause):
        read_text(text)


def test_utf_16_is_rejected_with_the_remedy(read_text):
    with pytest.raises(InputError, match="Save it as UTF-8"):
        read_text(TABLE, "utf-16")


@settings(max_examples=150)
@given(
    st.sampled_from([TABLE, "Title\n\n" + TABLE.replace(",", ";").replace(".", ","), GRID, CST, FEKO, HFSS]),
    st.lists(
        st.tuples(st.integers(0, 1000), st.sampled_from(["", *',;\t\r\n"#%-+.eij09xz\0 é'])), max_size=3
    ),
)
def test_corrupted_text_gives_one_result_with_either_parser_and_never_crashes(read_text, text, edits):
    characters = list(text)
    for index, replacement in edits:
        characters[index % len(characters)] = replacement

    def try_read():
        try:
            return read_text("".join(characters), default_variable="Ez" if "Ez" in text else None).values
        except InputError as error:
            return str(error)

    result = try_read()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text_table, "_read_regular_columns", lambda *_: None)
        np.testing.assert_equal(try_read(), result)
