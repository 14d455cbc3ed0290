"""The 3D solver's speed beside a plain NumPy operator under SciPy's BiCGStab, or its accuracy.

    python benchmarks/solver.py [PHANTOM ...]
    python benchmarks/solver.py --accuracy

Both solve the same equation on the same grid to the same residual. Our time is all of `scattered_field`;
the peer is handed its kernel and cells ready made, and does not go on to the retina.
"""

# ruff: noqa: E402
import argparse
import resource
import runpy
import statistics
import time
from pathlib import Path

import numpy as np
import scipy

from recon import configure_process

configure_process()  # before torch loads

import torch

from recon import CellGrid, Geometry, Medium, PlanarOperator
from recon.runtime import select_device
from recon.waves.green_operator import build_open_space_operator, fold_octants, unfold_octants
from simulator import Phantom, load_phantom, scattered_field
from simulator.fields import DEFAULT, sample_contrast
from simulator.phantoms.shapes import Sphere
from simulator.phantoms.voxels import PLASTIC, TISSUES

GEOMETRY = Geometry()
SKIN, FAT, GLAND, TUMOUR = TISSUES
SPHERES = {
    "layered sphere": [(0.025, GLAND), (0.048, FAT), (0.05, SKIN)],
    "fat ball, radius 20 mm": [(0.02, FAT)],
    "tumour, radius 10 mm": [(0.01, TUMOUR)],
    "gland in a 1.5 mm plastic wall": [(0.02, GLAND), (0.0215, PLASTIC)],
    "ball of 30 S/m, radius 15 mm": [(0.015, Medium(5, 30))],
}


def format_error(field: np.ndarray, exact: np.ndarray) -> str:
    return f"{np.linalg.norm(field - exact) / np.linalg.norm(exact):.1%}"


def build_sphere(name: str) -> tuple[Phantom, np.ndarray]:
    """Return the phantom of `SPHERES[name]`, and its exact Es/Ei."""
    layers, mie = SPHERES[name], runpy.run_path(str(Path(__file__).parents[1] / "tests" / "mie.py"))
    phantom = Phantom(name, tuple(Sphere(medium, (0, 0, 0), radius) for radius, medium in reversed(layers)))
    return phantom, mie["compute_mie_field"](layers, (0, 0, 0), GEOMETRY)


def print_accuracy() -> None:
    for name in SPHERES:
        sphere, exact = build_sphere(name)
        print(
            name,
            *(format_error(scattered_field(sphere, GEOMETRY, fine=f), exact) for f in (False, True)),
            sep=" | ",
        )
    for name in ("cavity-1", "anatomy-1"):
        default, fine = (scattered_field(load_phantom(name), GEOMETRY, fine=f) for f in (False, True))
        print(f"{name}, default against fine | {format_error(default, fine)}")


def compute_padded_kernel(shape: tuple[int, ...], wavenumber: complex) -> np.ndarray:
    """Return the FFT of our operator's response to an impulse, on a doubled grid."""
    impulses = torch.zeros(3, 3, *shape, dtype=torch.complex64)
    impulses[:, :, 0, 0, 0] = torch.eye(3)
    kernel = unfold_octants(
        build_open_space_operator(shape, wavenumber, torch.device("cpu"))(fold_octants(impulses))
    ).numpy()
    for axis, cells in enumerate(shape):
        sign = np.where(np.arange(3) == axis, -1, 1).astype(np.float32)
        negative = (
            kernel.take(range(cells - 1, 0, -1), axis + 2) * np.outer(sign, sign)[..., None, None, None]
        )
        gap = np.zeros_like(
            kernel.take([0] * (scipy.fft.next_fast_len(2 * cells - 1) - 2 * cells + 1), axis + 2)
        )
        kernel = np.concatenate([kernel, gap, negative], axis + 2)
    return scipy.fft.fftn(kernel, axes=(2, 3, 4))


def time_plain_solver(phantom: Phantom) -> float:
    step_m = 2 * np.pi / abs(GEOMETRY.wavenumber) / DEFAULT.cells_per_wavelength
    grid = CellGrid.from_bounds(*phantom.compute_bounds(), step_m)
    planar = PlanarOperator(GEOMETRY, grid, device=torch.device("cpu"))
    contrast = sample_contrast(phantom, planar).numpy()
    inside = abs(np.trace(contrast)) > 3e-5
    incident = (planar.incident[0].numpy() * inside).ravel()
    kernel, (z, y, x) = compute_padded_kernel(grid.shape, GEOMETRY.wavenumber * grid.step_m), grid.shape

    def apply_equation(field: np.ndarray) -> np.ndarray:
        sources = (contrast * field.reshape(3, z, y, x)).sum(1)
        spectrum = (kernel * scipy.fft.fftn(sources, kernel.shape[2:], (1, 2, 3), workers=-1)).sum(1)
        return field - (scipy.fft.ifftn(spectrum, axes=(1, 2, 3), workers=-1)[:, :z, :y, :x] * inside).ravel()

    operator = scipy.sparse.linalg.LinearOperator((incident.size,) * 2, apply_equation, dtype=np.complex64)
    start = time.perf_counter()
    _, failed = scipy.sparse.linalg.bicgstab(operator, incident, rtol=DEFAULT.tolerance, maxiter=2000)
    return float("nan") if failed else time.perf_counter() - start


def time_mwcam(phantom: Phantom, fine: bool = False) -> float:
    times = []
    for _ in range(2 if fine else 4):
        start = time.perf_counter()
        scattered_field(phantom, GEOMETRY, fine=fine)
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def print_speed(names: list[str]) -> None:
    phantoms = [load_phantom(name) for name in names]
    ours = [time_mwcam(phantom) for phantom in phantoms]
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"On {select_device().type}, with a peak of {peak_gb:.2f} GB on the default grid")
    for name, phantom, seconds in zip(names, phantoms, ours, strict=True):
        plain, fine = time_plain_solver(phantom), time_mwcam(phantom, fine=True)
        print(
            f"{name}: {seconds:.2f} s; plain {plain:.1f} s ({plain / seconds:.0f}x); fine grid {fine:.1f} s"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("phantoms", nargs="*", default=["anatomy-2", "cavity-3", "anatomy-4"])
    parser.add_argument("--accuracy", action="store_true")
    options = parser.parse_args()
    print_accuracy() if options.accuracy else print_speed(options.phantoms)
