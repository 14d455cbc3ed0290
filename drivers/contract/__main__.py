"""`python -m drivers.contract KIND ADDRESS --model file.py:Class` checks one driver."""

import argparse
import signal
import sys
from collections.abc import Sequence
from functools import partial

from drivers.contract import CLAUSES, NotApplicable, Subject
from drivers.errors import InstrumentError
from drivers.registry import open_instrument


def main(argv: Sequence[str] | None = None) -> int:
    """Run the contract checks with the arguments `argv`, and return 1 if any fails, or else 0."""
    parser = argparse.ArgumentParser(
        prog="python -m drivers.contract",
        description="Check a driver against the contract of its kind. A source or analyser emits briefly, "
        "so terminate its output and switch any amplifier off. A turntable rotates by 10 degrees.",
    )
    parser.add_argument("kind", choices=CLAUSES)
    parser.add_argument("address")
    parser.add_argument("--model", default="auto", help='a built-in model, or "file.py:Class"')
    parser.add_argument(
        "--partner", metavar="ADDRESS", help="the analyser of a retina, or the retina of an analyser"
    )
    parser.add_argument("--frequency-hz", type=float, default=Subject.frequency_hz)
    parser.add_argument("--power-dbm", type=float, default=Subject.power_dbm)
    options = parser.parse_args(argv)
    partner_kind = "retina" if options.kind == "analyser" else "analyser"
    subject = Subject(
        partial(open_instrument, options.kind, options.address, options.model),
        partial(open_instrument, partner_kind, options.partner) if options.partner else None,
        options.frequency_hz,
        options.power_dbm,
    )
    try:
        subject.connect().close()
    except InstrumentError as error:
        print(error, file=sys.stderr)
        return 1
    has_failed = False
    for check in CLAUSES[options.kind]:
        result, reason = "ok", ""
        try:
            check(subject)
        except NotApplicable as error:
            result, reason = "skipped", f": {error}"
        except Exception as error:  # a custom class may raise anything
            result, reason, has_failed = "FAILED", f": {type(error).__name__}: {error}", True
        print(f"{result:<8}{check.__name__.removeprefix('check_').replace('_', ' ')}{reason}", flush=True)
    return int(has_failed)


if __name__ == "__main__":
    # Close the instruments, and so switch RF off, on this exit path too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.exit(main())
