"""Simulation, reading and inversion of ring scans. Torch loads only when a job needs it."""

import math
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from camera_ctrl.files.output_paths import validate_output_path
from camera_ctrl.files.ring import DataSet, RingScanFile, load_scan, save_scan, save_tomogram
from camera_ctrl.importers.ring_scans import import_ring_scan, is_imported_scan, list_input_files
from drivers.errors import Interrupted
from recon.errors import InputError
from recon.media import Medium
from recon.progress import Progress
from recon.ring.cross_section import CrossSection
from recon.ring.result import Tomogram
from recon.ring.scan import PAPER_RING, Ring
from simulator.ring.shapes import Tumour, add_tumours, create_circular_model, create_empty_slice

PHANTOMS = ("circular", "breast", "empty")
MIN_PIXELS_PER_WAVELENGTH = 6


def simulate_scan(
    phantom: str | Path,
    *,
    ring: Ring | str | Path | None = None,
    tumours: Iterable[Tumour] = (),
    noise: float = 0.01,
    seed: int = 0,
    progress: Progress | None = None,
    cancel: threading.Event | None = None,
) -> DataSet:
    """Simulate a ring scan of a slice that is centred on the origin.

    Args:
        phantom: One of PHANTOMS, or the .mat file of a UWCEM slice.
        ring: A `Ring` or its TOML file; by default the paper's ring.
        tumours: Discs to add, each (x, y, diameter) in metres.
        noise: The rms of the noise, as a fraction of each frequency's rms scattered field.
        seed: Of the noise and of the generated breast.
        progress: Called with the numbers of completed and of all frequencies.
        cancel: Stops the simulation once it is set.

    Raises:
        InputError: An argument is invalid, or the slice does not fit the ring.
        Interrupted: `cancel` was set.
    """
    if isinstance(ring, str | Path):
        from camera_ctrl.importers.ring_description import read_ring

        ring = read_ring(ring)
    ring = ring or PAPER_RING
    truth = add_tumours(load_slice(phantom, seed, ring.medium), tumours)
    validate_slice(truth, ring)

    def report_progress(done: int, total: int) -> None:
        if cancel is not None and cancel.is_set():
            raise Interrupted
        if progress:
            progress(done, total)

    report_progress(0, len(ring.frequencies_hz))
    from simulator.ring.scans import scan_section

    scan = scan_section(truth, ring, noise=noise, seed=seed, progress=report_progress)
    return DataSet(f"breast {seed}" if phantom == "breast" else Path(phantom).name, scan, truth)


def load_slice(phantom: str | Path, seed: int = 0, medium: Medium = PAPER_RING.medium) -> CrossSection:
    """Return the slice `phantom`, one of PHANTOMS or a UWCEM file, in `medium`. `seed` selects the breast.

    Raises:
        InputError: There is no such phantom, or `seed` is negative.
    """
    from camera_ctrl.importers.uwcem import read_uwcem
    from simulator.ring.breasts import generate_breast_slice

    if seed < 0:
        raise InputError(f"seed must be at least 0, got {seed}")
    if phantom == "breast":
        return generate_breast_slice(np.random.default_rng(seed), medium)
    if phantom in PHANTOMS:
        return create_circular_model(medium) if phantom == "circular" else create_empty_slice(medium)
    if not Path(phantom).is_file():
        raise InputError(
            f"there is no phantom '{phantom}': give {', '.join(PHANTOMS)} or a UWCEM slice's .mat file"
        )
    return read_uwcem(Path(phantom), medium)


def validate_slice(section: CrossSection, ring: Ring) -> None:
    """Raise `InputError` unless `section` lies inside `ring` and its pixels resolve its frequencies."""
    centre_m, radius_m = ring.fit_interior_circle()
    is_object = ~np.isclose(section.permittivity, section.medium.permittivity)
    extent_m = section.grid.compute_distances_m(centre_m)[is_object].max(initial=0)
    if extent_m > radius_m:
        raise InputError(
            f"the slice extends {extent_m * 1e3:.0f} mm from the ring's centre, "
            f"and the nearest antenna is at {radius_m * 1e3:.0f} mm"
        )
    highest_hz = ring.frequencies_hz[-1]
    wavelength_m = (
        2 * math.pi / abs(Medium(float(section.permittivity.max()), 0).compute_wavenumber(highest_hz))
    )
    max_frequency_hz = highest_hz * wavelength_m / (MIN_PIXELS_PER_WAVELENGTH * section.grid.pitch_m)
    if highest_hz > max_frequency_hz:
        raise InputError(
            f"frequencies_ghz reaches {highest_hz / 1e9:g}, and the slice's pixels of "
            f"{section.grid.pitch_m * 1e3:g} mm resolve at most {max_frequency_hz / 1e9:.1f}"
        )


def read_scan(path: str | Path) -> DataSet:
    """Read a ring scan: mwcam's own file, an Institut Fresnel file, MAT, NPZ, or a Touchstone TOML file.

    Raises:
        InputError: `path` is missing or holds no valid scan.
    """
    path = Path(path)
    if not path.is_file():
        raise InputError(
            f"{path} is a directory, not a file" if path.is_dir() else f"there is no file {path}"
        )
    if not is_imported_scan(path):
        return load_scan(path)
    scan, is_simulated = import_ring_scan(path)
    return DataSet(path.name, scan, metadata={"simulated": True} if is_simulated else {})


def invert_scan(data: DataSet, **options: Any) -> Tomogram:
    """Reconstruct the scan of `data`. The options and errors are those of `recon.ring.inversion.invert`."""
    from recon.ring.inversion import invert

    return invert(data.scan, **options)


def simulate_file(
    phantom: str | Path, output_path: str | Path, *, overwrite: bool = False, **options: Any
) -> DataSet:
    """Run `simulate_scan` with `options`, and write the scan to `output_path`."""
    ring = options.get("ring")
    ring_files = list_input_files(ring) if isinstance(ring, str | Path) else []
    validate_output_path(output_path, overwrite, kind=RingScanFile.kind, inputs=[phantom, *ring_files])
    data = simulate_scan(phantom, **options)
    save_scan(data, output_path, overwrite)
    return data


def invert_file(
    input_path: str | Path, output_path: str | Path, *, overwrite: bool = False, **options: Any
) -> tuple[Tomogram, DataSet]:
    """Run `invert_scan` with `options` on `input_path`, and write the image to `output_path`."""
    method_file = str(options.get("method", "")).rpartition(":")[0]
    inputs = [*list_input_files(input_path), options.get("weights"), method_file or None]
    validate_output_path(output_path, overwrite, inputs=inputs)
    data = read_scan(input_path)
    tomogram = invert_scan(data, **options)
    save_tomogram(tomogram, data, output_path, overwrite)
    return tomogram, data
