"""A long run with random faults, in which every recorded frame is compared with the ground truth.

    python benchmarks/soak.py                  # 10,000 frames, with a fault about every 100
    python benchmarks/soak.py --frames 1000 --every 20 --source synthhd --analyser znb --trigger hardware

The phantom moves every few frames, so a stale frame is a wrong one. The exit status is 1 if a frame is wrong
or lost, a fault costs over two frames, or memory grows by over 5 %.
"""

import argparse
import sys
import tempfile
import time
import zlib
from collections import Counter
from pathlib import Path

import numpy as np
import psutil

from camera_ctrl import Camera, Config, Frame, load_run
from recon import configure_process
from simulator.remote import FAULTS, VirtualBench

OFFSETS_M = [(0.0, 0.0, 0.0), (0.02, 0.0, 0.0), (0.0, 0.0, -0.02)]
MOVE_INTERVAL_FRAMES = 7
# A fault accounts for the scans discarded within this many frames, during which no other is injected.
RECOVERY_FRAMES = 8
# One scan's noise is 0.018 rms. An element that is shifted or stale has an error of about 1.
MAX_RMS_ERROR, MAX_ELEMENT_ERROR = 0.025, 0.2


def list_faults(source: str | None) -> list[tuple[str, str]]:
    present = {"analyser", "retina"} | ({"source"} if source else set())
    serial = {"retina"} | ({"source"} if source == "synthhd" else set())
    return [
        (name, instrument)
        for name, fault in FAULTS.items()
        for instrument in fault.instruments
        if instrument in (serial if name.endswith("noise") else present)
    ]


def verify_frames(path: Path, bench: VirtualBench, checksums: list[int]) -> tuple[int, int, float]:
    """Return the counts of wrong frames and of reported frames not in the file, and the worst RMS error."""
    scans = bench.scans()
    starts = np.array([scan.started for scan in scans])
    wrong, stored_count, worst = 0, 0, 0.0
    with load_run(path) as run:
        for start_time, scattered, checksum in zip(run.time, run.scattered, checksums, strict=False):
            difference = np.abs(scattered - bench.field(scans[np.searchsorted(starts, start_time)].number))
            rms = float(np.sqrt(np.mean(difference**2)))
            wrong += rms > MAX_RMS_ERROR or difference.max() > MAX_ELEMENT_ERROR
            stored_count += zlib.crc32(scattered) == checksum
            worst = max(worst, rms)
    return wrong, len(checksums) - stored_count, worst


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--frames", type=int, default=10_000, help="at most 15,000, the bench's history")
    parser.add_argument("--every", type=int, default=100, help="frames between faults, on average")
    parser.add_argument("--source", default="mxg", help="or 'none' for the analyser's own")
    parser.add_argument("--analyser", default="pna")
    parser.add_argument("--trigger", default="sweep", choices=["sweep", "hardware"])
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    configure_process()
    source = None if options.source == "none" else options.source
    rng, faults = np.random.default_rng(options.seed), list_faults(source)
    checksums: list[int] = []
    injected: list[tuple[int, str]] = []
    memory: list[int] = []

    def handle_frame(frame: Frame) -> None:
        checksums.append(zlib.crc32(frame.scattered))
        done = len(checksums)
        if done % MOVE_INTERVAL_FRAMES == 0:
            bench.move(OFFSETS_M[done // MOVE_INTERVAL_FRAMES % len(OFFSETS_M)])
        is_recovered = done - (injected[-1][0] if injected else 0) > RECOVERY_FRAMES
        if (
            is_recovered
            and done < options.frames - RECOVERY_FRAMES
            and rng.random() < 1 / max(options.every - RECOVERY_FRAMES, 1)
        ):
            name, instrument = faults[rng.integers(len(faults))]
            bench.inject(name, instrument)
            injected.append((done, f"{name} ({instrument})"))
        if done in (options.frames // 10, options.frames):
            memory.append(psutil.Process().memory_info().rss)

    equipment = {"source": source, "analyser": options.analyser}
    config = Config().merged({"measurement": {"trigger": options.trigger}})
    with (
        tempfile.TemporaryDirectory() as directory,
        Camera.virtual("fat-ball", options.seed, config=config, paced=False, equipment=equipment) as camera,
    ):
        bench, start = camera.bench, time.monotonic()
        recording = camera.record(Path(directory) / "soak.h5", options.frames, on_frame=handle_frame)
        seconds, rf_on = time.monotonic() - start, bench.rf_on
        wrong, lost, worst = verify_frames(recording.path, bench, checksums)
        with load_run(recording.path) as run:
            events = run.events

    costs: Counter[tuple[int, str] | None] = Counter()
    for event in events:
        if event.kind == "discarded":
            costs[
                next((fault for fault in injected if 0 <= event.frame - fault[0] <= RECOVERY_FRAMES), None)
            ] += 1
    unexplained_count, growth = costs.pop(None, 0), memory[1] / memory[0] - 1
    max_cost = max(costs.values(), default=0)
    gaps = sum(event.kind == "gap" for event in events)
    print(
        f"{recording.frames} frames in {seconds:.0f} s, with {len(injected)} faults and {gaps} reconnections"
    )
    print(f"wrong: {wrong} (worst rms error {worst:.4f}); lost after being reported: {lost}")
    print(
        f"discarded: {recording.discarded}, at most {max_cost} for one fault, "
        f"{unexplained_count} with no fault"
    )
    print(
        f"memory: {memory[0] / 1e6:.1f} MB after a tenth, {memory[1] / 1e6:.1f} MB at the end ({growth:+.1%})"
    )
    for (frame, name), cost in costs.items():
        if cost > 2:
            print(f"  {name} at frame {frame} cost {cost}")
    sys.exit(int(bool(wrong or lost or unexplained_count or rf_on or max_cost > 2 or growth > 0.05)))


if __name__ == "__main__":
    main()
