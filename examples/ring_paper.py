"""Regenerate the ring paper's kinds of figure and table from simulated scans.

python examples/ring_paper.py OUTPUT_DIRECTORY [--slices UWCEM_SLICE.mat ...] [--quick]

Without --slices, the breasts are generated ones.
"""

import argparse
import csv
from pathlib import Path

from matplotlib.figure import Figure

from camera_ctrl import tomography
from recon import configure_process

METHODS = ("qp-bim", "qp-bim-unet", "auto")
TUMOUR_DIAMETERS_MM = (3, 5, 8)
BREAST_SEEDS = (9, 4)


def simulate_cases(slice_paths: list[Path]) -> dict[str, tomography.DataSet]:
    """Scan the circular model, and each breast with a tumour of each size at (19, 0) mm."""
    cases = {"circular model": tomography.simulate_scan("circular")}
    for phantom, seed in [(path, 0) for path in slice_paths] or [("breast", seed) for seed in BREAST_SEEDS]:
        for diameter_mm in TUMOUR_DIAMETERS_MM:
            data = tomography.simulate_scan(phantom, tumours=[(0.019, 0, diameter_mm / 1e3)], seed=seed)
            cases[f"{data.name}, {diameter_mm} mm"] = data
    return cases


def draw_maps(path: Path, rows: dict[str, dict[str, tomography.CrossSection]], quantity: str) -> None:
    """Draw a row of maps of `quantity` for each case, all on one colour scale."""
    column_count = len(next(iter(rows.values())))
    figure = Figure(figsize=(2.4 * column_count + 1, 2.4 * len(rows)), layout="constrained")
    panels = figure.subplots(len(rows), column_count, sharex=True, sharey=True, squeeze=False)
    maximum = max(getattr(section, quantity).max() for row in rows.values() for section in row.values())
    for row_panels, (case, row) in zip(panels, rows.items(), strict=True):
        row_panels[0].set_ylabel(f"{case}\ny (mm)", parse_math=False)
        for panel, (title, section) in zip(row_panels, row.items(), strict=True):
            values = getattr(section, quantity)
            mesh = panel.pcolormesh(1e3 * section.x_m, 1e3 * section.y_m, values, vmin=0, vmax=maximum)
            panel.set(title=title, aspect="equal")
    figure.supxlabel("x (mm)")
    unit = " (S/m)" if quantity == "conductivity" else ""
    figure.colorbar(mesh, ax=panels, label=f"Simulated {quantity}{unit}")
    figure.savefig(path, dpi=120)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("output_directory", type=Path, help="a new directory")
    parser.add_argument("--slices", type=Path, nargs="+", default=[])
    parser.add_argument("--quick", action="store_true", help="only qp-bim on the circular model")
    arguments = parser.parse_args()
    configure_process()
    directory = arguments.output_directory
    directory.mkdir(parents=True)

    if arguments.quick:
        cases, methods = {"circular model": tomography.simulate_scan("circular")}, METHODS[:1]
    else:
        cases, methods = simulate_cases(arguments.slices), METHODS
    rows, table = {}, [("case", "method", "permittivity_error", "residual")]
    for case, data in cases.items():
        rows[case] = {"ground truth": data.truth}
        for method in methods:
            image = rows[case][method] = tomography.invert_scan(data, method=method)
            error = tomography.compute_permittivity_error(image, data.truth)
            table.append((case, method, f"{error:.4f}", f"{image.residual:.4f}"))
            print(f"{case}, {method}: permittivity error {error:.1%}, residual {image.residual:.1%}")
    with (directory / "errors.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(table)
    for quantity in "permittivity", "conductivity":
        draw_maps(directory / f"{quantity}.png", rows, quantity)


if __name__ == "__main__":
    main()
