"""The coupling medium, the phantom in it, and the field that the phantom scatters."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import simpy

from recon.errors import InputError
from recon.geometry import Geometry
from recon.media import LiquidModel
from simulator.bench.clock import Process
from simulator.bench.equipment import Equipment
from simulator.bench.field_cache import FieldCache, FieldRequest

#: Schedules a callback on the bench's thread, from any thread.
type Scheduler = Callable[[Callable[[], object]], None]


@dataclass(frozen=True, eq=False)
class TankConditions:
    """Everything that determines the field in the tank, besides the equipment."""

    temperature_c: float
    frequency_hz: float
    #: A pickled phantom, a given field, or None.
    content: bytes | np.ndarray | None = None
    is_removed: bool = False
    offset_m: tuple[float, float, float] = (0.0, 0.0, 0.0)
    #: The phantom's rotation relative to the turntable.
    mounting_deg: float = 0.0
    turntable_deg: float = 0.0
    fine: bool = False

    def __post_init__(self) -> None:
        if len(self.offset_m) != 3 or not all(map(math.isfinite, self.offset_m)):
            raise InputError(f"offset_m must be three finite numbers (x, y, z), got {self.offset_m}")
        if not math.isfinite(self.mounting_deg):
            raise InputError(f"angle_deg must be finite, got {self.mounting_deg}")
        object.__setattr__(self, "offset_m", tuple(float(length) + 0.0 for length in self.offset_m))

    @property
    def is_empty(self) -> bool:
        return self.is_removed or self.content is None

    @property
    def angle_deg(self) -> float:
        return round(float(self.mounting_deg + self.turntable_deg), 6) % 360


@dataclass(frozen=True, eq=False)
class TankState:
    """Conditions with their geometry and field: Es/Ei [z, x], or Es [frequency, source, receiver]."""

    conditions: TankConditions
    geometry: Geometry
    field: np.ndarray


class Tank:
    """Changes are queued, and each takes effect when its field is known. One that fails has no effect."""

    def __init__(
        self, env: simpy.Environment, equipment: Equipment, field_cache: FieldCache, scheduler: Scheduler
    ) -> None:
        self._env, self._equipment, self._field_cache, self._scheduler = (
            env,
            equipment,
            field_cache,
            scheduler,
        )
        self._lock = simpy.Resource(env)
        self._zero_field = np.zeros((equipment.ring or equipment.geometry).shape, np.complex64)
        conditions = TankConditions(equipment.temperature_c, equipment.geometry.frequency_hz)
        self.state = TankState(conditions, equipment.geometry, self._zero_field)

    def apply_changes(self, *, warming_k: float = 0.0, **changes: Any) -> Process:
        """Raise the temperature by `warming_k`, and replace the fields of `TankConditions` in `changes`."""
        with self._lock.request() as request:
            yield request
            previous = self.state.conditions
            conditions = replace(
                previous, temperature_c=round(previous.temperature_c + warming_k, 9), **changes
            )
            geometry = self._build_geometry(conditions)
            self.state = TankState(conditions, geometry, (yield from self._get_field(conditions, geometry)))

    def _build_geometry(self, conditions: TankConditions) -> Geometry:
        initial = self._equipment.geometry
        medium = LiquidModel.from_name(self._equipment.liquid).shift_medium(
            initial.medium,
            measured_at_c=self._equipment.temperature_c,
            measured_at_hz=initial.frequency_hz,
            temperature_c=conditions.temperature_c,
            frequency_hz=conditions.frequency_hz,
        )
        return replace(initial, medium=medium, frequency_hz=conditions.frequency_hz)

    def _get_field(self, conditions: TankConditions, geometry: Geometry) -> Process:
        if conditions.is_empty:
            return self._zero_field
        if not isinstance(conditions.content, bytes):
            return conditions.content
        request = FieldRequest(
            conditions.content, geometry, conditions.offset_m, conditions.angle_deg, conditions.fine
        )
        if (field := self._field_cache.find_field(request)) is None:
            solved = self._env.event()
            future = self._field_cache.solve_field(request)
            future.add_done_callback(lambda _: self._scheduler(solved.succeed))
            yield solved
            field = future.result()
            self._field_cache.store_field(request, field)
        return field
