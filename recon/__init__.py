"""Fields in, images out. The public names are listed in __init__.pyi and load on first use."""

import os

import lazy_loader

# Read as torch loads. Its threads would spin for milliseconds at each wait, which takes a core from the
# instruments, and makes a solve ten times slower beside any other busy program.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ["OMP_WAIT_POLICY"] = "PASSIVE"
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
