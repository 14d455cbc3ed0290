"""The contract of each kind of driver, as checks that run against a real or a simulated instrument.

Run them with `python -m drivers.contract`, or call each of `CLAUSES[kind]` with a `Subject` in a test.
"""

from drivers.contract import emitter, instrument, retina, sweep, switch_matrix, turntable
from drivers.contract.harness import ContractCheck, ContractViolation, NotApplicable, Subject

__all__ = ["CLAUSES", "ContractViolation", "NotApplicable", "Subject"]

CLAUSES: dict[str, tuple[ContractCheck, ...]] = {
    "source": (*instrument.CHECKS, *emitter.CHECKS),
    "analyser": (*instrument.CHECKS, *emitter.CHECKS, *sweep.ANALYSER_CHECKS, *sweep.SCAN_CHECKS),
    "retina": (*instrument.CHECKS, *retina.CHECKS, *sweep.SCAN_CHECKS),
    "turntable": (*instrument.CHECKS, *turntable.CHECKS),
    "switch": (*instrument.CHECKS, *switch_matrix.CHECKS),
}
