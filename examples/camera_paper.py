"""Regenerate the camera paper's kinds of figure and table from simulated fields.

python examples/camera_paper.py OUTPUT_DIRECTORY [--quick]
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from camera_ctrl import evaluate, export_plots, save_cases, save_samples
from camera_ctrl.display import Scene
from recon import Geometry, add_noise, configure_process, reconstruct
from simulator import compose_phantom, load_phantom, sample_volume, scattered_field, section

GEOMETRY = Geometry()
SNR_SERIES_DB = (30, 20, 10)
SPECTRUM_SCORES = ("ssim_real", "ssim_imaginary", "psnr_real_db", "psnr_imaginary_db")


def build_scene(field: np.ndarray) -> Scene:
    return Scene(GEOMETRY, field, reconstruct(field, GEOMETRY, method="spectral-unet", disc="half"))


def draw_demo(directory: Path, fine: bool) -> None:
    """Draw the differential currents, the spectrum and the noise series of the `demo` breast."""
    phantom = load_phantom("demo")
    healthy = compose_phantom(phantom, remove_tumours=True)
    field, healthy_field = (scattered_field(each, GEOMETRY, fine=fine) for each in (phantom, healthy))
    scene = build_scene(field)
    currents, difference = (
        s.picture("currents") for s in (scene, scene.with_reference(build_scene(healthy_field)))
    )
    export_plots(directory / "differential-currents.png", [currents, difference], simulated=True)

    visible = Scene(GEOMETRY, field, reconstruct(field, GEOMETRY, method="backprop"))
    export_plots(
        directory / "spectrum.png", [visible.picture(n) for n in ("currents", "spectrum")], simulated=True
    )

    rng = np.random.default_rng(0)
    scenes = [scene, *(build_scene(add_noise(field, snr_db, rng)) for snr_db in SNR_SERIES_DB)]
    titles = ["No noise", *(f"SNR {snr_db} dB" for snr_db in SNR_SERIES_DB)]
    plots = [each.picture(name) for name in ("currents_real", "currents_imaginary") for each in scenes]
    export_plots(directory / "noise-currents.png", plots, simulated=True, column_titles=titles)
    truth = Scene(GEOMETRY, truth=section(phantom, GEOMETRY))
    plots = [
        plot
        for name in ("permittivity", "conductivity")
        for plot in (*(each.picture(name) for each in scenes), truth.picture(f"true_{name}"))
    ]
    export_plots(directory / "noise-maps.png", plots, simulated=True, column_titles=[*titles, "Ground truth"])

    *_, tumour = sample_volume(phantom, GEOMETRY, (GEOMETRY.x_m, GEOMETRY.x_m, GEOMETRY.z_m))
    positions_m = np.stack(np.meshgrid(GEOMETRY.x_m, GEOMETRY.z_m), axis=-1).reshape(-1, 2)
    tumour_m = np.average(positions_m, axis=0, weights=tumour.sum(axis=1).ravel())
    distance_m = np.linalg.norm(positions_m[difference.values.argmax()] - tumour_m)
    print(f"The differential currents peak {1e3 * distance_m:.0f} mm from the tumour, in x and z.")


def score_test_set(directory: Path, quick: bool) -> None:
    """Write the SSIM and PSNR of each cavity phantom, as a table and as a figure."""
    report = evaluate("cavity", count=1 if quick else 32, tissues="nominal", quick=quick)
    save_samples(report, directory / "scores.csv")
    save_cases(report, directory / "cases.png")
    figure = Figure(figsize=(9, 6), layout="constrained")
    for axes, score in zip(figure.subplots(2, 2, sharex=True).flat, SPECTRUM_SCORES, strict=True):
        for method in dict.fromkeys(sample["method"] for sample in report.samples):
            values = [sample[score] for sample in report.samples if sample["method"] == method]
            axes.plot(values, ".-", label=method)
            print(f"{method}: mean {score} = {np.mean(values):.3g}")
        axes.set(xlabel="Phantom", ylabel=score)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=3, title="SIMULATED")
    figure.savefig(directory / "scores.png")


if __name__ == "__main__":
    configure_process()
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("output_directory", type=Path, help="a new directory")
    parser.add_argument("--quick", action="store_true", help="use the default grid and one test phantom")
    arguments = parser.parse_args()
    if arguments.output_directory.exists():
        parser.error(f"{arguments.output_directory} already exists")
    arguments.output_directory.mkdir(parents=True)
    draw_demo(arguments.output_directory, fine=not arguments.quick)
    score_test_set(arguments.output_directory, arguments.quick)
