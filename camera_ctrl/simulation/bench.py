"""A virtual bench built to match a camera's configuration."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import simulator
from camera_ctrl.acquisition.planar.wiring import build_channel_map
from camera_ctrl.config import Config
from camera_ctrl.config.sections import BODY_TEMPERATURE_C, WaterSection
from recon.errors import InputError
from recon.geometry import WARM_WATER
from simulator.remote import VirtualBench

if TYPE_CHECKING:
    from simulator import Phantom

    PhantomLike = str | Path | Phantom | np.ndarray


def start_bench(config: Config, **equipment: Any) -> tuple[VirtualBench, Config]:
    """Start an empty virtual camera bench.

    Args:
        config: The geometry, coupling medium and wiring to build.
        equipment: Keywords of `VirtualBench`, which take precedence.

    Returns:
        The bench, and `config` with its instruments' addresses.

    Raises:
        InputError: If `config` names instruments.
    """
    reject_instruments(config)
    if config.water == WaterSection():
        default_medium = {"permittivity": WARM_WATER.permittivity, "conductivity": WARM_WATER.conductivity}
        config = config.merged({"water": default_medium | {"measured_at_c": BODY_TEMPERATURE_C}})
    candidates_c = (config.water.temperature_c, config.water.measured_at_c, BODY_TEMPERATURE_C)
    temperature_c = next(value for value in candidates_c if value is not None)
    medium = config.water.compute_medium(temperature_c, config.geometry.frequency_hz)
    defaults: dict[str, Any] = {
        "geometry": config.geometry.to_geometry(medium),
        "liquid": config.water.liquid,
        "temperature_c": temperature_c,
        "wiring": np.argsort(build_channel_map(config.wiring, config.geometry.shape).ravel()),
    }
    bench = VirtualBench(**defaults | equipment)
    return bench, add_addresses(config, bench).merged({"turntable": {"settle_s": 0}})


def reject_instruments(config: Config) -> None:
    """Raise `InputError` if `config` names instruments, which a virtual bench must never stand in for."""
    if config.instruments:
        raise InputError(
            "this configuration names instruments, so it cannot run on the virtual bench or take a phantom"
        )


def add_addresses(config: Config, bench: VirtualBench) -> Config:
    """Return `config` with the addresses of the instruments of `bench`."""
    return config.merged({kind: {"address": address} for kind, address in bench.addresses.items()})


@contextmanager
def remove_phantom_temporarily(bench: VirtualBench | None) -> Iterator[None]:
    """Run the block with the phantom removed and the bench unpaced. Without a `bench`, do nothing."""
    with ExitStack() as stack:
        if bench is not None:
            if bench.field().any():
                bench.remove()
                stack.callback(bench.put_back)
            stack.callback(bench.set_paced, bench.truth().paced)
            bench.set_paced(False)
        yield


def set_temperature(bench: VirtualBench | None, temperature_c: float | None) -> None:
    """Give the virtual coupling medium the configured temperature, which on hardware only describes it."""
    if bench and temperature_c is not None and (change_k := temperature_c - bench.truth().temperature_c):
        bench.warm(change_k)


def describe_phantom(bench: VirtualBench | None) -> dict[str, Any]:
    """Return the fields of a `RunHeader` from which the ground truth can be computed later."""
    if bench is None or bench.phantom is None:
        return {}
    if not bench.field().any():
        return {"phantom": "empty"}
    state = bench.truth()
    return {
        "phantom": bench.phantom.name,
        "phantom_content": simulator.serialise_phantom(bench.phantom),
        "phantom_offset_m": state.offset_m,
        "phantom_angle_deg": state.angle_deg - state.turntable_deg,
    }
