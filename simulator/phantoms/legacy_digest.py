"""The phantom digests that release 0.1.0 stored in database manifests.

They are joblib hashes of the pickled parts, so they depend on the module and field names of the parts.
"""

import pickle
from typing import Any

import numpy as np
from joblib.hashing import NumpyHasher

from recon.media import Medium, Tissue
from simulator.phantoms.phantom import Phantom

# joblib pickles each dtype with the interpreter's default protocol: 4 until Python 3.13, and then 5.
_DTYPE_PROTOCOLS = (4, 5)


class _LegacyHasher(NumpyHasher):
    def __init__(self, dtype_protocol: int) -> None:
        super().__init__()
        self._dtype_protocol = dtype_protocol
        # A pickle records which objects are shared, so each tissue maps to one instance.
        self._media: dict[int, Medium] = {}

    def save(self, obj: Any) -> None:
        if isinstance(obj, np.dtype):
            self._hash.update(b"_HASHED_DTYPE" + pickle.dumps(obj, self._dtype_protocol))
        elif isinstance(obj, Tissue):
            super().save(self._media.setdefault(id(obj), Medium(obj.permittivity, obj.conductivity)))
        else:
            super().save(obj)


def compute_legacy_digests(phantom: Phantom) -> set[str]:
    """Return each digest that release 0.1.0 gave `phantom`, under any Python version."""
    return {_LegacyHasher(protocol).hash((phantom.parts, phantom.offset_m)) for protocol in _DTYPE_PROTOCOLS}
