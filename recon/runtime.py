"""Process-wide settings, torch's threads and the compute device."""

import gc
import os
import sys
import threading
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import torch

_GC_THRESHOLDS = (5_000, 10, 100)
_SWITCH_INTERVAL_S = 2e-4
_lock = threading.Lock()


def configure_process() -> None:
    """Apply the process-wide settings that the `mwcam` command runs with. No import changes them.

    They affect speed only. Call this at the start of a script: torch reads the OpenMP variables as it loads.
    """
    # By default OpenMP threads spin for milliseconds at each barrier, which takes a core from the
    # instruments and makes a solve ten times slower beside any other busy process.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ["OMP_WAIT_POLICY"] = "PASSIVE"
        os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    # At the default thresholds, garbage collection takes a tenth of the start-up time and stalls the window.
    gc.set_threshold(*_GC_THRESHOLDS)
    # The instrument thread waits this long for the GIL after each reply.
    sys.setswitchinterval(min(sys.getswitchinterval(), _SWITCH_INTERVAL_S))


def select_device() -> torch.device:
    """Return the CUDA device if there is one, and otherwise the CPU."""
    import torch

    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def limit_torch_threads() -> None:
    """Make torch, if it is loaded, run the calling thread's operations on that thread alone.

    The networks are small, so one thread for each batch is faster than several threads for each layer.
    """
    if "torch" not in sys.modules:
        return
    import torch

    with _lock:
        if (default_count := torch.get_num_threads()) > 1:
            torch.set_num_threads(1)
            # That call also set the default for new threads, which only another thread can restore.
            restorer = threading.Thread(target=torch.set_num_threads, args=(default_count,))
            restorer.start()
            restorer.join()
