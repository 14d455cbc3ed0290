"""The peer's side of solver_comparison.py, which runs this file in an environment without mwcam.

    python -m venv WAVESIM
    WAVESIM/bin/pip install numba scipy
    WAVESIM/bin/pip install --no-deps --pre wavesim

Usage: solver_peer.py PROBLEM.npz RESULT.npz
"""

import sys
import time
from unittest.mock import MagicMock

import numpy as np


def main() -> None:
    # wavesim imports CuPy even to run on a CPU, and registers its array type for dispatch.
    sys.modules["cupy"] = MagicMock(ndarray=type("ndarray", (), {}))
    from wavesim.engine import NumpyArray
    from wavesim.iteration import preconditioned_richardson
    from wavesim.maxwelldomain import Maxwell

    problem = dict(np.load(sys.argv[1]))
    for max_iterations in (1, 100_000):  # the first call compiles the kernels
        start = time.perf_counter()
        domain = Maxwell(
            permittivity=NumpyArray(problem["permittivity"].copy()),
            pixel_size=1.0,
            wavelength=float(problem["cells_per_wavelength"]),
        )
        field, *_ = preconditioned_richardson(
            domain,
            NumpyArray(problem["source"]),
            max_iterations=max_iterations,
            threshold=float(problem["threshold"]),
        )
    np.savez(sys.argv[2], field=field, seconds=time.perf_counter() - start)


if __name__ == "__main__":
    main()
