"""A memory and disk cache of scattered fields, which are solved in a separate process.

Only that process loads torch, and only when a field is missing, so a solve never blocks the instruments.
"""

import contextlib
import hashlib
import os
from collections import OrderedDict
from concurrent.futures import Future
from dataclasses import dataclass

import numpy as np

from recon.atomic_write import write_atomically
from recon.errors import InputError
from recon.geometry import Geometry
from simulator.bench.rpc import RpcClient
from simulator.cache import compute_solver_digest, get_cache_directory

MAX_MEMORY_BYTES = 32 << 20
MAX_DISK_BYTES = 64 << 20


@dataclass(frozen=True)
class FieldRequest:
    """Everything that a scattered field depends on. `phantom` is pickled, so its bytes identify it."""

    phantom: bytes
    geometry: Geometry
    offset_m: tuple[float, float, float]
    angle_deg: float
    fine: bool

    def compute_key(self) -> str:
        """Return a hash of the request and of the solver's source code."""
        digest = hashlib.sha256(compute_solver_digest().encode() + self.phantom)
        digest.update(repr((self.geometry, self.offset_m, self.angle_deg, self.fine)).encode())
        return digest.hexdigest()[:32]


class FieldCache:
    """An LRU cache of Es/Ei [z, x]. A full, read-only or corrupt disk costs only a solve."""

    def __init__(self) -> None:
        self.directory = get_cache_directory() / "fields"
        self._memory: OrderedDict[str, np.ndarray] = OrderedDict()
        self._solver: RpcClient | None = None

    def find_field(self, request: FieldRequest) -> np.ndarray | None:
        """Return the cached field, or None."""
        key = request.compute_key()
        if key not in self._memory:
            path = self.directory / f"{key}.npy"
            with contextlib.suppress(OSError, ValueError, EOFError):
                self._store_in_memory(key, request.geometry.validate_field(np.load(path)))
                os.utime(path)
        if key in self._memory:
            self._memory.move_to_end(key)
        return self._memory.get(key)

    def solve_field(self, request: FieldRequest) -> Future[np.ndarray]:
        """Start a solve, and the solver's process if necessary."""
        if self._solver is None or self._solver.has_ended:
            self._solver = RpcClient("The solver of the virtual bench", "simulator.bench.solver_process")
        return self._solver.call("solve_field", request)

    def store_field(self, request: FieldRequest, field: np.ndarray) -> None:
        """Cache `field`, and evict the least recently used fields beyond the size limits."""
        key = request.compute_key()
        self._store_in_memory(key, field)
        with contextlib.suppress(OSError, InputError):
            self.directory.mkdir(parents=True, exist_ok=True)
            with write_atomically(self.directory / f"{key}.npy", overwrite=True) as file:
                np.save(file, field)
            self._evict_files()

    def _store_in_memory(self, key: str, field: np.ndarray) -> None:
        self._memory[key] = field
        while len(self._memory) > max(MAX_MEMORY_BYTES // field.nbytes, 1):
            self._memory.popitem(last=False)

    def _evict_files(self) -> None:
        files = [(path.stat(), path) for path in self.directory.glob("*.npy")]
        free_bytes = MAX_DISK_BYTES
        for status, path in sorted(files, key=lambda file: -file[0].st_mtime):
            if (free_bytes := free_bytes - status.st_size) < 0:
                path.unlink(missing_ok=True)
