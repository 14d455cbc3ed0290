"""Time the import of a CSV export beside two compiled CSV readers, which only parse the same file.

    python benchmarks/importing.py [--frames 1000] [--repeats 3]

Each figure is the median CPU time of all threads, in one process whose libraries are already loaded.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas
import pyarrow.csv

from camera_ctrl import export_file, import_fields
from recon import Geometry


def measure_cpu_s(function: Callable[[], object], repeat_count: int) -> float:
    times_s = []
    for _ in range(repeat_count):
        start_s = time.process_time()
        function()
        times_s.append(time.process_time() - start_s)
    return statistics.median(times_s)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--frames", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        array_path, run_path, table_path = (Path(directory, name) for name in ("a.npy", "a.h5", "a.csv"))
        shape = (options.frames, *Geometry().shape, 2)
        np.save(array_path, np.random.default_rng(0).normal(0, 0.1, shape) @ [1, 1j])
        import_fields(array_path, run_path, order="fzx")
        export_file(run_path, table_path)
        print(f"{options.frames} frames, {table_path.stat().st_size / 1e6:.0f} MB")
        import_s = measure_cpu_s(lambda: import_fields(table_path, run_path, overwrite=True), options.repeats)
        print(f"import_fields: {import_s:.2f} s")
        for name, read_csv in {"pandas": pandas.read_csv, "Arrow": pyarrow.csv.read_csv}.items():
            reader_s = measure_cpu_s(lambda read_csv=read_csv: read_csv(table_path), options.repeats)
            print(
                f"{name} read_csv: {reader_s:.2f} s; the import takes {import_s / reader_s:.1f} times as long"
            )


if __name__ == "__main__":
    main()
