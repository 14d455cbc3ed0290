"""The directory of cached fields, and the digest that expires them."""

import hashlib
import os
from functools import cache
from pathlib import Path

import platformdirs

_SOLVER_SOURCES = (
    "recon/geometry.py",
    "recon/media.py",
    "recon/operators/*.py",
    "recon/waves/*.py",
    "simulator/database/test_sets.py",
    "simulator/fields.py",
    "simulator/phantoms/*.py",
)


def get_cache_directory() -> Path:
    """Return $MWCAM_CACHE_DIR, or else the user's cache directory for mwcam."""
    return Path(os.environ.get("MWCAM_CACHE_DIR") or platformdirs.user_cache_dir("mwcam"))


@cache
def compute_solver_digest(*other_patterns: str) -> str:
    """Return a hash of the code that builds phantoms and computes their fields, and of `other_patterns`.

    Raises:
        FileNotFoundError: A listed module has moved, so that changes to it would leave stale fields in use.
    """
    root, digest = Path(__file__).parents[1], hashlib.sha256()
    for pattern in (*_SOLVER_SOURCES, *other_patterns):
        if not (paths := sorted(root.glob(pattern))):
            raise FileNotFoundError(f"no solver source matches {pattern} in {root}")
        for path in paths:
            digest.update(path.read_bytes())
    return digest.hexdigest()
