"""Frame rates: in each trigger mode on a paced bench, and against QCoDeS on an unpaced one.

    python benchmarks/acquisition.py modes
    python benchmarks/acquisition.py qcodes    # needs the `clients` extra

The QCoDeS comparison uses point triggers. Each of its rates is the median of the repeats after a warm-up.
"""

import argparse
import os
import socket
import statistics
import tempfile
import time
from contextlib import ExitStack, closing, redirect_stdout
from itertools import count
from pathlib import Path

import numpy as np

from camera_ctrl import Camera, Config
from camera_ctrl.simulation.bench import start_bench
from recon import configure_process


def format_rates(rates: list[float]) -> str:
    return f"{statistics.median(rates):7.1f} frames/s ({min(rates):.1f} to {max(rates):.1f})"


class QcodesLoop:
    """The same acquisition as a careful QCoDeS user would write it.

    No-delay sockets, one binary block a frame, the next scan started before the last is stored, and arrays
    in the data set. It makes none of mwcam's checks of lock, settings, triggers or drift.
    """

    def __init__(self, camera: Camera, directory: Path, stack: ExitStack) -> None:
        import qcodes.dataset as dataset
        import serial
        from qcodes.instrument_drivers.Keysight import KeysightN5183B, KeysightN5222B

        addresses, self.empty = camera.bench.addresses, camera.calibration.gain
        self.source = stack.enter_context(closing(KeysightN5183B("mxg", addresses["source"], visalib="@py")))
        self.pna = stack.enter_context(closing(KeysightN5222B("pna", addresses["analyser"], visalib="@py")))
        self.retina = stack.enter_context(serial.serial_for_url(addresses["retina"], timeout=5))
        handle = self.pna.visa_handle
        for connection in (handle.visalib.sessions[handle.session].interface, self.retina._socket):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        handle.chunk_size = 1 << 17
        dataset.initialise_or_create_database_at(directory / "qcodes.db")
        self.measurement = dataset.Measurement(dataset.load_or_create_experiment("camera", "demo"))
        for name in ("readings", "scattered"):
            self.measurement.register_custom_parameter(name, paramtype="array")

    def measure_rate(self, frames: int, flush: bool) -> float:
        """Return frames per second, with the instruments as mwcam configured them."""
        pna, handle = self.pna, self.pna.visa_handle
        self.source.rf_output("on")
        with self.measurement.run() as saver:
            start = time.perf_counter()
            self._start_scan()
            for frame in range(frames):
                assert self.retina.read_until().startswith(b"DONE")
                while pna.sweep_mode() != "HOLD":
                    pass
                # With a termination character, PyVISA would make a separate read at each 0x0A in the block.
                handle.write("CALC:DATA? SDATA")
                with handle.read_termination_context(None):
                    block = handle.read_bytes(int(handle.read_bytes(int(handle.read_bytes(2)[1:]))) + 1)
                if frame + 1 < frames:
                    self._start_scan()
                points = np.frombuffer(block[:-1], ">c8")
                readings = (points[1::2] - points[::2]).reshape(self.empty.shape)
                scattered = readings / self.empty - 1
                saver.add_result(("readings", readings), ("scattered", scattered))
                if flush:
                    saver.flush_data_to_database()
            saver.flush_data_to_database()
            seconds = time.perf_counter() - start
        self.source.rf_output("off")
        self.last_field = scattered
        return frames / seconds

    def _start_scan(self) -> None:
        self.pna.sweep_mode("SING")
        self.retina.write(b"SCAN\n")


def compare_with_qcodes(directory: Path, frames: int, repeats: int) -> None:
    rates: dict[str, list[float]] = {
        "mwcam": [],
        "QCoDeS, each frame flushed": [],
        "QCoDeS, flushed every 5 s": [],
    }
    names = count()
    bench, config = start_bench(Config().merged({"measurement": {"trigger": "hardware"}}), paced=False)
    with bench, open(os.devnull, "w") as null_device:
        with Camera(config, bench=bench) as camera:
            calibration = camera.calibrate()
        bench.place("demo")
        for _ in range(repeats + 1):
            with Camera(config, bench=bench) as camera:
                camera.use_calibration(calibration)
                start = time.perf_counter()
                path = camera.record(directory / f"run-{next(names)}.h5", frames).path
                rates["mwcam"].append(frames / (time.perf_counter() - start))
            path.unlink()
            with ExitStack() as stack, redirect_stdout(null_device):
                loop = QcodesLoop(camera, directory, stack)
                rates["QCoDeS, each frame flushed"].append(loop.measure_rate(frames, flush=True))
                rates["QCoDeS, flushed every 5 s"].append(loop.measure_rate(frames, flush=False))
            error = np.median(abs(loop.last_field - bench.field()))
            assert error < 0.05, f"the QCoDeS loop is {error} off the true field"
    print(f"Acquire and record {frames} frames of 64 x 64, on an unpaced bench")
    mwcam_rate = statistics.median(rates["mwcam"][1:])
    for name, (_, *measured) in rates.items():
        ratio = "" if name == "mwcam" else f"; mwcam is {mwcam_rate / statistics.median(measured):.2f}x"
        print(f"  {name + ':':<28}{format_rates(measured)}{ratio}")


def compare_trigger_modes(overhead_s: float) -> None:
    """Print each mode's frame rate and field error. At 100 kHz a point integrates for a whole dwell."""
    print(f"64 x 64 elements, {overhead_s * 1e6:g} us of trigger overhead")
    cases = [("sweep", 2e5, 30), ("hardware", 2e5, 4), ("hardware", 1e5, 4)]
    for trigger, bandwidth_hz, frame_count in cases:
        config = Config().merged({"measurement": {"trigger": trigger, "bandwidth_hz": bandwidth_hz}})
        with Camera.virtual(
            "fat-ball", config=config, equipment={"trigger_overhead_s": overhead_s}
        ) as camera:
            for stride in (1, 2):
                camera.configure(stride=stride)
                frames = list(camera.frames(frame_count))
                rate = (frame_count - 1) / (frames[-1].received - frames[0].received)
                expected = camera.bench.field()[::stride, ::stride]
                error_db = 20 * np.log10(np.std([frame.scattered - expected for frame in frames]))
                print(
                    f"  {trigger:<9}{bandwidth_hz / 1e3:g} kHz, stride {stride}: {rate:5.2f} frames/s "
                    f"(predicted {1 / camera.frame_time_s:5.2f}), field error {error_db:.1f} dB"
                )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("study", choices=["modes", "qcodes"], nargs="?", default="qcodes")
    parser.add_argument("--overhead-us", type=float, default=170, help="of each trigger on the paced bench")
    parser.add_argument("--frames", type=int, default=1000, help="of each run on the unpaced bench")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    configure_process()
    if options.study == "modes":
        compare_trigger_modes(options.overhead_us * 1e-6)
        return
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        compare_with_qcodes(Path(directory), options.frames, options.repeats)


if __name__ == "__main__":
    main()
