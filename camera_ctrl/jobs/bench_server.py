"""A stand-alone virtual bench, to which other programs connect as if it were hardware."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from camera_ctrl.camera import Camera
from camera_ctrl.config import Config, list_input_files, resolve_config
from camera_ctrl.files.calibration import save_calibration
from camera_ctrl.files.output_paths import validate_output_path
from camera_ctrl.simulation.bench import start_bench
from recon.atomic_write import write_atomically

if TYPE_CHECKING:
    from camera_ctrl.simulation.bench import PhantomLike


@contextmanager
def serve_bench(
    phantom: PhantomLike = "demo",
    *,
    seed: int = 0,
    config: Config | str | Path | None = None,
    write_config: str | Path | None = None,
    overwrite: bool = False,
) -> Iterator[Config]:
    """Serve a virtual bench during the block, and yield a configuration with its addresses.

    Args:
        phantom: The object in the tank.
        seed: The seed of the bench's noise and elements.
        config: The geometry and settings, or their TOML file.
        write_config: A file NAME.toml, which is written once the bench is ready. No client can remove the
            phantom, so the file refers to NAME-calibration.h5, which is measured before it is placed.
        overwrite: Whether those two files may be replaced.

    Raises:
        InputError: If `config` names instruments, or a file cannot be written.
    """
    if write_config is not None:
        inputs = list_input_files(config, phantom)
        write_config = validate_output_path(write_config, overwrite, inputs=inputs)
        calibration_path = write_config.with_name(f"{write_config.stem}-calibration.h5")
        validate_output_path(calibration_path, overwrite, kind="calibration", inputs=inputs)
    bench, config = start_bench(resolve_config(config), seed=seed)
    with bench:
        if write_config is None:
            bench.place(phantom)
            yield config
            return
        with Camera(config, bench=bench) as camera:
            calibration = camera.calibrate()
        bench.place(phantom)
        save_calibration(calibration_path, calibration, overwrite=overwrite)
        text = config.merged({"calibration": {"file": calibration_path.name}}).to_toml()
        with write_atomically(write_config, overwrite) as file:
            file.write(f"# A SIMULATED camera, which exists while its bench is served.\n\n{text}".encode())
        yield config.merged({"calibration": {"file": str(calibration_path.resolve())}})
