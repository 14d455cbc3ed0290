"""The 3D solver beside wavesim: the time and the error on spheres whose exact field is known.

    OMP_NUM_THREADS=1 NUMBA_NUM_THREADS=1 python benchmarks/solver_comparison.py WAVESIM/bin/python

solver_peer.py says how to make WAVESIM. Our time covers sampling the phantom, solving and radiating to the
retina. wavesim's covers only solving, for the scattered field in a periodic box with a spherical absorber.
"""

# ruff: noqa: E402
import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import scipy

from recon import configure_process

configure_process()  # before torch loads

import torch
from solver import GEOMETRY, build_sphere, format_error

from recon import CellGrid, PlanarOperator
from simulator import Phantom
from simulator.fields import COARSE, DEFAULT, View, compute_scattered_fields

PEER_SETTINGS = ((5, 1, 1e-2), (8, 1.5, 5e-3))
"""Cells per wavelength, wavelengths of absorber, and wavesim's threshold on the squared residual."""
ABSORBER_LOSS = 0.6


def solve_with_wavesim(
    python: str, phantom: Phantom, cells_per_wavelength: float, absorber_wavelengths: float, threshold: float
) -> tuple[np.ndarray, float]:
    """Return wavesim's Es/Ei on the retina, and its time in seconds."""
    frequency_hz, radius_m = GEOMETRY.frequency_hz, phantom.compute_bounds()[1][0]
    background = GEOMETRY.medium.compute_complex_permittivity(frequency_hz)
    wavelength_m = scipy.constants.c / frequency_hz / background.real**0.5
    step_m, absorber_m = wavelength_m / cells_per_wavelength, absorber_wavelengths * wavelength_m
    side = 2 * scipy.fft.next_fast_len(int((radius_m + absorber_m) / step_m) + 1, real=True)
    grid = CellGrid((side,) * 3, step_m, (0, 0, 0))
    operator = PlanarOperator(GEOMETRY, grid, device=torch.device("cpu"))

    # Each cell takes the mean of its samples, which is more accurate than a staircase.
    media = [GEOMETRY.medium, *phantom.media]
    palette = np.array([medium.compute_complex_permittivity(frequency_hz) for medium in media], np.complex64)
    samples = palette[phantom.sample_labels(*operator.axes_m)].reshape([side, -1, side, 4, side, 4])
    contrast = (samples.mean((1, 3, 5)) - background) / background.real
    distance_m = np.sqrt(sum(axis**2 for axis in np.ix_(*grid.compute_axes())))
    loss = ABSORBER_LOSS * ((distance_m - radius_m) / absorber_m).clip(0, 1) ** 2
    incident = operator.incident[0].numpy()
    with tempfile.TemporaryDirectory() as directory:
        problem_path, result_path = Path(directory, "problem.npz"), Path(directory, "result.npz")
        np.savez(  # conjugated, since wavesim's time convention is exp(-iwt)
            problem_path,
            permittivity=(contrast + background / background.real - 1j * loss).conj().astype(np.complex64),
            source=(contrast * incident * (2 * np.pi / cells_per_wavelength) ** 2)
            .conj()
            .astype(np.complex64),
            cells_per_wavelength=cells_per_wavelength,
            threshold=threshold,
        )
        script = Path(__file__).with_name("solver_peer.py")
        subprocess.run([python, script, problem_path, result_path], check=True)
        result = dict(np.load(result_path))
    sources = contrast * (background.real / background) * (incident + result["field"].conj())
    scattered = operator.radiate(torch.from_numpy(sources.astype(np.complex64))[None])
    return scattered[0].numpy(), float(result["seconds"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("python", help="the interpreter that has wavesim")
    python = parser.parse_args().python
    for name in ("fat ball, radius 20 mm", "layered sphere"):
        (phantom, exact), results = build_sphere(name), {}
        for label, resolution in (("coarse", COARSE), ("default", DEFAULT)):
            for _ in range(2):  # the first call is a warm-up
                start = time.perf_counter()
                ((field,),) = compute_scattered_fields([View(phantom)], [GEOMETRY], resolution)
            results[f"mwcam, {label}"] = field, time.perf_counter() - start
        for settings in PEER_SETTINGS:
            results[f"wavesim, {settings}"] = solve_with_wavesim(python, phantom, *settings)
        for label, (field, seconds) in results.items():
            print(f"{name} | {label} | {format_error(field, exact)} | {seconds:.2f} s", flush=True)


if __name__ == "__main__":
    main()
