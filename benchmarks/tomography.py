"""The speed of ring tomography: the paper's ring, a 128 x 128 grid, and beside deepinv and eispy2d.

    python benchmarks/tomography.py                      # mwcam alone; about two minutes
    python benchmarks/tomography.py --peers PEERS/bin/python --only forward bim

The peers need their own environment (see tomography_peers.py). Each time is the median of the repeats after a
warm-up. A peer is timed with the fastest of its settings that is as accurate as mwcam, or else its best.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))  # for the exact series among the tests

import recon
from camera_ctrl import tomography
from recon.media import Medium
from recon.metrics import compute_relative_error
from recon.ring.cross_section import CrossSection, Grid, create_uniform_section
from recon.ring.scan import PAPER_RING, Ring, Scan, compute_line_source_field, create_circle_points
from simulator.ring.shapes import add_disc
from tests.recon.ring.series import compute_cylinder_scan

ROWS = ("paper", "large", "forward", "bim")
Layers = list[tuple[float, Medium]]


def time_call[Result](function: Callable[[], Result], repeats: int) -> tuple[float, Result]:
    result, durations_s = function(), []
    for _ in range(repeats):
        start_s = time.perf_counter()
        function()
        durations_s.append(time.perf_counter() - start_s)
    return statistics.median(durations_s), result


def time_methods(methods: list[str], repeats: int, **settings: Any) -> None:
    data = tomography.simulate_scan("breast", seed=9)
    assert data.truth is not None
    for method in methods:
        seconds, image = time_call(partial(tomography.invert_scan, data, method=method, **settings), repeats)
        error = tomography.compute_permittivity_error(image, data.truth)
        print(
            f"{method:12} {image.grid.pixels} x {image.grid.pixels}, {len(image.residuals):2} iterations: "
            f"{seconds:5.2f} s, error {error:.3f}{format_peak_memory()}"
        )


def format_peak_memory() -> str:
    if sys.platform != "linux":
        return ""
    import resource

    return f", peak memory so far {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB"


def create_cylinder(grid: Grid, ring: Ring, layers: Layers, centre_m: tuple[float, float]) -> CrossSection:
    section = create_uniform_section(grid, ring.medium)
    for radius_m, medium in reversed(layers):
        section = add_disc(section, centre_m, 2 * radius_m, medium)
    return section


def compare_with_peer(
    python: str, peer: str, seconds: float, error: float, expected: np.ndarray, **problem: Any
) -> None:
    """Print mwcam's `seconds` and `error` beside those of each setting of `peer`."""
    with tempfile.TemporaryDirectory() as directory:
        problem_path, results_path = Path(directory) / "problem.npz", Path(directory) / "results.npz"
        np.savez(problem_path, **problem)
        script_path = Path(__file__).with_name("tomography_peers.py")
        subprocess.run([python, script_path, peer, problem_path, results_path], check=True)
        with np.load(results_path) as results:
            errors = compute_relative_error(results["values"], expected)
            rows = list(zip(results["seconds"], errors, results["names"], strict=True))
    for peer_s, peer_error, name in rows:
        print(f"  {peer}, {name}: {peer_s:.3f} s, error {peer_error:.4f}")
    peer_s, peer_error, name = min(row for row in rows if row[1] <= 1.05 * max(error, errors.min()))
    print(f"  {peer_s / seconds:.1f} times as fast as {peer} ({name}); error {error:.4f} to {peer_error:.4f}")


def time_forward(peers: str | None, repeats: int) -> None:
    """Solve for the paper's 18 sources at its highest frequency, and compare with the exact series."""
    from simulator.ring.scans import scan_section

    ring = Ring(
        PAPER_RING.sources_m, PAPER_RING.receivers_m, PAPER_RING.frequencies_hz[-1:], PAPER_RING.medium
    )
    grid, layers, centre_m = Grid(0.12, 64), [(0.03, Medium(4.5, 0)), (0.04, Medium(40, 0))], (0.01, 0.0)
    section = create_cylinder(grid, ring, layers, centre_m)
    expected = compute_cylinder_scan(ring, layers, centre_m)[0]
    seconds, scan = time_call(partial(scan_section, section, ring, noise=0), 5 * repeats)
    error = float(compute_relative_error(scan.scattered[0], expected))
    print(f"Forward solve, 64 x 64, 18 sources, setup included: {seconds:.3f} s, error {error:.4f}")
    if peers:
        contrast = section.permittivity / ring.medium.permittivity - 1
        problem = {"antennas": ring.sources_m, "wavenumber": ring.wavenumbers[0].real, "size": grid.size_m}
        compare_with_peer(
            peers, "deepinv", seconds, error, expected, contrast=contrast, repeats=repeats, **problem
        )


def time_bim(peers: str | None, repeats: int) -> None:
    """Run five iterations at one frequency. Distant line sources approximate eispy2d's plane waves."""
    from recon.ring.inversion import invert
    from simulator.ring.scans import add_relative_noise

    count, far_m, near_m, frequency_hz, medium = 18, 30.0, 0.15, 1e9, Medium(10, 0)
    ring = Ring(
        create_circle_points(count, far_m), create_circle_points(count, near_m), (frequency_hz,), medium
    )
    layers, centre_m = [(0.012, Medium(18, 0)), (0.035, Medium(13, 0))], (0.015, -0.01)
    exact = compute_cylinder_scan(ring, layers, centre_m)
    scan = Scan(ring, add_relative_noise(exact, 0.01, np.random.default_rng(0)))
    # A source at angle a sends its plane wave towards a + 180 degrees.
    amplitude = compute_line_source_field(ring.wavenumbers[0], np.array(far_m))
    fields = np.roll(scan.scattered[0], count // 2, axis=0) / amplitude
    for pixels in 32, 64:
        grid = Grid(0.18, pixels)
        expected = create_cylinder(grid, ring, layers, centre_m).permittivity
        settings = {"size_m": grid.size_m, "centre_m": grid.centre_m, "pixels": pixels}
        seconds, image = time_call(partial(invert, scan, method="qp-bim", **settings), repeats)
        error = float(compute_relative_error(image.permittivity, expected))
        print(f"BIM, lossless, {pixels} x {pixels}, 5 iterations: {seconds:.3f} s, error {error:.4f}")
        if peers:
            problem = {"frequency": frequency_hz, "background": medium.permittivity, "radius": near_m}
            problem |= {"size": grid.size_m, "pixels": pixels, "repeats": repeats if pixels == 32 else 1}
            compare_with_peer(peers, "eispy2d", seconds, error, expected, fields=fields, **problem)


def main() -> None:
    recon.configure_process()
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--peers", metavar="PYTHON", help="the interpreter that has deepinv and eispy2d")
    parser.add_argument("--only", nargs="+", choices=ROWS, default=ROWS)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    if "paper" in arguments.only:
        time_methods(["qp-bim", "dbim", "qp-bim-unet", "unet-dbim"], arguments.repeats)
    if "large" in arguments.only:
        time_methods(["qp-bim", "dbim"], arguments.repeats, pixels=128)
    if "forward" in arguments.only:
        time_forward(arguments.peers, arguments.repeats)
    if "bim" in arguments.only:
        time_bim(arguments.peers, arguments.repeats)


if __name__ == "__main__":
    main()
