"""The files that an evaluation writes: a table of its samples, and a figure of its cases."""

import csv
import io
import json
import math
from collections.abc import Iterable, Sequence
from itertools import count
from pathlib import Path

from camera_ctrl.display import QUANTITIES, Axis, ImagePlot
from camera_ctrl.evaluation.report import Cell, Report
from camera_ctrl.files.output_paths import validate_output_path
from camera_ctrl.jobs.export import export_plots
from recon.atomic_write import write_atomically
from recon.errors import InputError
from recon.methods.spec import TISSUE_MAPS

FIGURE_SUFFIXES = (".png", ".pdf", ".svg")
TABLE_SUFFIXES = (".csv", ".json")


def validate_report_paths(
    table: str | Path | None,
    figure: str | Path | None,
    overwrite: bool = False,
    inputs: Iterable[str | Path | None] = (),
) -> None:
    """Check the paths for `save_samples` and `save_cases`, before the evaluation that fills them.

    Raises:
        InputError: A path has another suffix, is one of `inputs`, or cannot be written.
    """
    inputs = list(inputs)
    for name, path, suffixes in (("table", table, TABLE_SUFFIXES), ("figure", figure, FIGURE_SUFFIXES)):
        if path is not None:
            if Path(path).suffix.lower() not in suffixes:
                raise InputError(f"the {name} {path} must end in {' or '.join(suffixes)}")
            validate_output_path(path, overwrite, inputs=inputs)


def find_unused_figure_path(source: str | Path) -> Path:
    """Return an unused path in the current directory for the figure of an evaluation of `source`."""
    paths = (Path(f"evaluation-{Path(source).stem}{f'-{n}' if n > 1 else ''}.png") for n in count(1))
    return next(path for path in paths if not path.exists())


def save_samples(report: Report, path: str | Path, overwrite: bool = False) -> None:
    """Write a row for each of `report.samples` to a CSV or JSON file. An undefined value is empty, or null.

    Raises:
        InputError: The report has no samples, or `path` cannot be written.
    """
    validate_report_paths(path, None, overwrite)
    if not report.samples:
        raise InputError(f"this study has no scores for single samples, so {path} was not written")
    columns = list(dict.fromkeys(name for sample in report.samples for name in sample))
    rows = [{name: _drop_non_finite(sample.get(name)) for name in columns} for sample in report.samples]
    is_json = Path(path).suffix.lower() == ".json"
    with write_atomically(path, overwrite) as file:
        file.write((json.dumps(rows, indent=1) if is_json else _format_csv(columns, rows)).encode())


def _drop_non_finite(value: Cell) -> Cell:
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _format_csv(columns: Sequence[str], rows: Iterable[dict[str, Cell]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    writer.writerows(map(_escape_formula, row.values()) for row in rows)
    return text.getvalue()


def _escape_formula(value: Cell) -> Cell:
    """Keep a spreadsheet from evaluating a file's or a phantom's name."""
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value


def save_cases(report: Report, path: str | Path, overwrite: bool = False) -> None:
    """Draw a column for each of `report.cases`, with each ground truth above its estimate.

    Raises:
        InputError: `path` cannot be written.
    """
    validate_report_paths(None, path, overwrite)
    axes = [Axis.from_metres(*pair) for pair in zip(report.axis_names, report.axes_m, strict=True)]
    plots = [
        ImagePlot(getattr(case, attribute)[index], axes[0], axes[1], QUANTITIES[prefix + name])
        for index, name in enumerate(TISSUE_MAPS)
        for attribute, prefix in (("truth", "true_"), ("estimate", ""))
        for case in report.cases
    ]
    titles = [case.label for case in report.cases]
    export_plots(path, plots, simulated=True, column_titles=titles, overwrite=overwrite)
