"""Time the commands as a user runs them, each in a process of its own, with its peak memory.

    python benchmarks/commands.py                    # `--help`, `info` and `reconstruct` on 10,000 frames
    python benchmarks/commands.py --others           # every other command, at its usual size and larger
    python benchmarks/commands.py --frames 100000    # needs about 14 GB of disk

Times include starting Python and loading libraries and weights. Files are in the disk cache, as they are
just after a measurement.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from camera_ctrl import Frame, RunHeader, RunWriter
from recon import Geometry, configure_process
from simulator import load_phantom, scattered_field

NOISE = 10 ** (-35 / 20)  # of one frame on the default bench


def write_run(path: Path, frames: int) -> None:
    geometry = Geometry()
    noise = np.random.default_rng(0).normal(0, NOISE / np.sqrt(2), (2, 256, *geometry.shape))
    fields = scattered_field(load_phantom("demo"), geometry) + noise[0] + 1j * noise[1]
    with RunWriter(path, RunHeader(geometry, simulated=True)) as writer:
        for index in range(frames):
            writer.append(Frame(fields[index % len(fields)], geometry, time=index / 12))


def run_command(directory: Path, arguments: list[str]) -> tuple[float, float]:
    """Return the elapsed seconds, and the peak resident memory sampled, in megabytes."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(
        [sys.executable, "-m", "ui", *arguments],
        cwd=directory,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    )
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, process.memory_info().rss)
        time.sleep(0.005)
    seconds = time.perf_counter() - start
    if process.returncode:
        sys.exit(process.stderr.read().decode())
    return seconds, peak / 1e6


def measure_command(directory: Path, line: str, repeats: int, frames: int = 0) -> None:
    results = []
    for _ in range(repeats):
        for output in directory.glob("new.*"):
            output.unlink()
        results.append(run_command(directory, line.split()))
    seconds, megabytes = (statistics.median(column) for column in zip(*results, strict=True))
    rate = f"{frames / seconds:,.0f}" if frames else ""
    print(f"| `mwcam {line}` | {seconds:.2f} | {rate} | {megabytes:.0f} |", flush=True)


def measure_long_run(directory: Path, frames: int, repeats: int) -> None:
    write_run(directory / f"{frames}.h5", frames)
    measure_command(directory, "--help", 3 * repeats)
    measure_command(directory, f"info {frames}.h5", 3 * repeats)
    measure_command(directory, f"reconstruct {frames}.h5 new.h5 --method backprop", repeats, frames)
    measure_command(directory, f"reconstruct {frames}.h5 new.h5", repeats, frames)
    (directory / "new.h5").rename(directory / "images.h5")
    measure_command(directory, "export images.h5 new.pdf --frame -1", repeats)


def measure_other_commands(directory: Path, repeats: int) -> None:
    def measure_and_keep_output(line: str, name: str, frames: int = 0) -> None:
        measure_command(directory, line, repeats, frames)
        next(directory.glob("new.*")).rename(directory / name)

    for frames in (100, 1000):
        write_run(directory / f"{frames}.h5", frames)
        measure_command(directory, f"reconstruct {frames}.h5 new.h5", repeats, frames)
        measure_command(directory, f"recover {frames}.h5 new.h5", repeats, frames)
        for kind in ("mat", "csv"):
            measure_and_keep_output(f"export {frames}.h5 new.{kind}", f"{frames}.{kind}", frames)
            measure_command(directory, f"import {frames}.{kind} new.h5", repeats, frames)
    for side in (64, 128):
        retina = f"[geometry]\nrows = {side}\ncolumns = {side}\npitch_mm = {3.58 * 64 / side}\n"
        (directory / f"{side}.toml").write_text(retina)
        measure_and_keep_output(f"acquire new.h5 --frames 10 --config {side}.toml", f"retina-{side}.h5")
        measure_command(directory, f"reconstruct retina-{side}.h5 new.h5", repeats)
    measure_and_keep_output("acquire new.h5 --views 16", "before.h5")
    run_command(directory, ["acquire", "after.h5", "--views", "16", "--seed", "1"])
    measure_command(directory, "reconstruct after.h5 new.h5 --volume", repeats)
    measure_command(directory, "reconstruct after.h5 new.h5 --reference before.h5", repeats)
    measure_and_keep_output("tomo simulate breast new.h5", "ring.h5")
    measure_command(directory, "tomo invert ring.h5 new.h5", repeats)


def main() -> None:
    configure_process()
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--frames", type=int, default=10_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--others", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        write_run(directory / "warm-up.h5", 1)
        run_command(directory, ["reconstruct", "warm-up.h5", "new.h5"])
        print("| Command | Median, s | Frames/s | Peak memory, MB |\n|---|---|---|---|")
        if options.others:
            measure_other_commands(directory, options.repeats)
        else:
            measure_long_run(directory, options.frames, options.repeats)


if __name__ == "__main__":
    main()
