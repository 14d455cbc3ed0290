"""`python -m simulator [PHANTOM]` serves the default virtual bench until it is interrupted."""

import argparse
import contextlib
import time

from recon.errors import InputError


def main() -> None:
    """Print the instruments' addresses and serve them."""
    parser = argparse.ArgumentParser(prog="python -m simulator", description="Serve the virtual bench.")
    parser.add_argument("phantom", nargs="?", help="a built-in name or a file; the tank is empty without one")
    arguments = parser.parse_args()

    from simulator.remote import VirtualBench

    try:
        with contextlib.suppress(KeyboardInterrupt), VirtualBench(arguments.phantom) as bench:
            for kind, address in bench.addresses.items():
                print(f"{kind:<10}{address}", flush=True)
            while True:
                time.sleep(60)
    except InputError as error:
        parser.exit(1, f"{error}\n")


if __name__ == "__main__":
    main()
