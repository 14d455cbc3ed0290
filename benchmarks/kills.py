"""Kill a recording program at random moments: every reported frame must load, and RF must go off.

    python benchmarks/kills.py                 # 100 kills; about three minutes
    python benchmarks/kills.py --kills 10 --suspend    # SIGSTOP first, and kill once RF is off

The bench is served from here, so that it outlives the program as hardware would. It is unpaced, so the
program is often killed while writing. The exit status is 1 if any file fails, or RF stays on for over 2 s.
"""

import argparse
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np

from camera_ctrl import Camera, Config, InputError, load_run, recover_run, save_calibration
from camera_ctrl.simulation.bench import start_bench
from simulator.remote import VirtualBench

RECORDING_SCRIPT = """
import sys
from camera_ctrl import Camera
with Camera.open(sys.argv[1], calibration=sys.argv[2]) as camera:
    camera.record(sys.argv[3], None, progress=lambda done, _: print(done, flush=True))
"""
RF_LIMIT_S, RF_TIMEOUT_S = 2.0, 15.0
# A shorter delay counts from the file's creation, and a longer one from RF going on.
EARLY_KILL_S = 0.02
MAX_ELEMENT_ERROR = 0.2


def record_until_killed(path: Path, bench: VirtualBench, delay_s: float, suspend: bool) -> tuple[int, float]:
    """Return the number of frames that the program reported, and the time until RF went off."""
    arguments = path.with_name("camera.toml"), path.with_name("empty.h5"), path
    with subprocess.Popen(
        [sys.executable, "-c", RECORDING_SCRIPT, *arguments], stdout=subprocess.PIPE
    ) as program:
        while not (bench.rf_on if delay_s > EARLY_KILL_S else path.exists()) and program.poll() is None:
            time.sleep(0.001)
        time.sleep(delay_s)
        if program.poll() is not None:
            sys.exit("The program ended by itself.")
        signal_time = time.time()
        program.send_signal(signal.SIGSTOP) if suspend else program.kill()
        while bench.rf_on and time.time() < signal_time + RF_TIMEOUT_S:
            time.sleep(0.02)
        state = bench.truth()
        program.kill()
        rf_delay_s = np.inf if state.rf_on else max(state.rf_changed_at - signal_time, 0)
        return int([0, *program.stdout.read().split()][-1]), rf_delay_s


def is_intact(path: Path, reported: int, expected: np.ndarray) -> bool:
    recovered_path = path.with_suffix(".recovered.h5")
    try:
        with load_run(path) as run:
            fields = run.scattered[:]
            has_times = np.all(run.time > 0)
        recover_run(path, recovered_path)
    except InputError as error:
        print(error)
        return False
    with h5py.File(recovered_path) as file:
        is_identical = np.array_equal(file["entry/data/scattered"], fields)
    recovered_path.unlink()
    return bool(
        is_identical
        and has_times
        and len(fields) >= reported
        and np.all(np.abs(fields - expected) < MAX_ELEMENT_ERROR)
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--suspend", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    intact_count, frames, delays_s = 0, 0, []
    bench, config = start_bench(Config(), paced=False, seed=options.seed)
    with bench, tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        (directory / "camera.toml").write_text(config.to_toml())
        with Camera(config, bench=bench) as camera:
            save_calibration(directory / "empty.h5", camera.calibrate())
        bench.place("fat-ball")
        for kill in range(options.kills):
            path = directory / f"run-{kill}.h5"
            # The square gives extra weight to the first milliseconds.
            reported, rf_delay_s = record_until_killed(path, bench, rng.random() ** 2, options.suspend)
            delays_s.append(rf_delay_s)
            intact_count += is_intact(path, reported, bench.field())
            frames += reported
            path.unlink()
    print(f"{intact_count} of {options.kills} files readable and correct, with all {frames} reported frames")
    on_time_count = sum(delay_s <= RF_LIMIT_S for delay_s in delays_s)
    print(f"RF off in time: {on_time_count}; median {np.median(delays_s):.2f} s, worst {max(delays_s):.2f} s")
    sys.exit(int(min(intact_count, on_time_count) < options.kills))


if __name__ == "__main__":
    main()
