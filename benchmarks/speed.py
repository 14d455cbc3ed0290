"""Every headline speed in one run, each beside its peer. About ten minutes on two idle cores.

    python benchmarks/speed.py --peers PEERS/bin/python     # with no display, put xvfb-run -a before it

tomography_peers.py says how to make PEERS. Each script that this runs also stands alone, with more options.
"""

import argparse
import subprocess
import sys
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--peers", metavar="PYTHON", help="the interpreter that has deepinv and eispy2d")
    parser.add_argument("--repeats", default="3", help="after a warm-up; each figure is their median")
    options = parser.parse_args()
    repeats = ["--repeats", options.repeats]
    scripts = {
        "window.py": ["--starts", options.repeats],
        "acquisition.py": repeats,
        "commands.py": repeats,
        "solver.py": [],
        "importing.py": repeats,
        "tomography.py": [
            *repeats,
            "--only",
            "paper",
            "forward",
            "bim",
            *["--peers", options.peers] * bool(options.peers),
        ],
    }
    for script, arguments in scripts.items():
        print(f"\n## {script}", flush=True)
        subprocess.run([sys.executable, Path(__file__).with_name(script), *arguments], check=True)


if __name__ == "__main__":
    main()
