"""The peers' side of tomography.py, which runs this file in their environment. It imports nothing of mwcam.

    python -m venv PEERS
    PEERS/bin/pip install eispy2d torch torchmetrics einops natsort requests tqdm h5py
    PEERS/bin/pip install --no-deps deepinv

Usage: tomography_peers.py {deepinv,eispy2d} PROBLEM.npz RESULTS.npz
"""

import statistics
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any
from unittest.mock import MagicMock

import numpy as np

Jobs = Iterator[tuple[str, Callable[[], np.ndarray]]]


def list_deepinv_jobs(problem: dict[str, Any]) -> Jobs:
    """Use LSQR, since its BiCGStab gave NaN. Its setup is untimed, and its grid is on pixel centres."""
    import torch

    # Its wave solver does not use torchvision, whose PyPI build does not load beside a CPU build of torch.
    for part in (
        "",
        ".transforms",
        ".transforms.functional",
        ".datasets",
        ".datasets.folder",
        ".datasets.utils",
        ".utils",
    ):
        sys.modules["torchvision" + part] = MagicMock()
    from deepinv.physics import Scattering

    size, pixels = float(problem["size"]), len(problem["contrast"])

    class Centred(Scattering):
        def get_img_grid(self, device: Any, dtype: Any) -> tuple[torch.Tensor, ...]:
            return tuple(axis * (pixels - 1) / pixels for axis in super().get_img_grid(device, dtype))

    antennas = torch.tensor(problem["antennas"].T / size)
    contrast = torch.tensor(problem["contrast"][None, None, ::-1].copy(), dtype=torch.complex64)
    wavenumber = float(problem["wavenumber"]) * size

    def solve(physics: Any) -> np.ndarray:
        with torch.no_grad():
            return physics.A(contrast)[0].numpy().conj()  # it takes exp(-iwt)

    for tolerance in 1e-2, 3e-3, 1e-3, 3e-4:
        config = Scattering.SolverConfig(tol=tolerance)
        physics = Centred(pixels, antennas, antennas, wavenumber, config, dtype=torch.complex64)
        yield f"LSQR to {tolerance:g}", partial(solve, physics)


def list_eispy2d_jobs(problem: dict[str, Any]) -> Jobs:
    """Run its BIM with two of its regularisers, and its forward solver in parallel, as is fastest."""
    import eispy2d
    from eispy2d.discretization.richmond import Richmond
    from eispy2d.solvers.inverse import regularization
    from eispy2d.utils.stopcriteria import StopCriteria

    fields, shape = problem["fields"].T.copy(), (int(problem["pixels"]),) * 2
    configuration = eispy2d.Configuration(
        name="ring",
        number_measurements=fields.shape[0],
        number_sources=fields.shape[1],
        observation_radius=float(problem["radius"]),
        frequency=float(problem["frequency"]),
        background_permittivity=float(problem["background"]),
        image_size=[float(problem["size"])] * 2,
        wavelength_unit=False,
        perfect_dielectric=True,
    )
    data = eispy2d.InputData(
        "scan", configuration, shape, scattered_field=fields, indicators=["objective_function"]
    )
    grid = Richmond(configuration, shape, state=False)

    def solve(regulariser: Any) -> np.ndarray:
        forward = eispy2d.MoM_CG_FFT(parallelization=True)
        method = eispy2d.BornIterativeMethod(forward, regulariser, StopCriteria(max_iterations=5))
        return method.solve(data, grid, print_info=False).rel_permittivity

    yield "30 conjugate gradients", partial(solve, regularization.ConjugatedGradient(30))
    if shape[0] <= 32:  # on a larger grid its dense solve is the slower
        yield "Tikhonov 0.01", partial(solve, regularization.Tikhonov(1e-2))


def main() -> None:
    peer, problem_path, results_path = sys.argv[1:]
    problem = dict(np.load(problem_path))
    names, times, values = [], [], []
    for name, job in {"deepinv": list_deepinv_jobs, "eispy2d": list_eispy2d_jobs}[peer](problem):
        values.append(job())
        seconds = []
        for _ in range(problem["repeats"]):
            start = time.perf_counter()
            job()
            seconds.append(time.perf_counter() - start)
        names.append(name)
        times.append(statistics.median(seconds))
    np.savez(results_path, names=names, seconds=times, values=values)


if __name__ == "__main__":
    main()
