"""The contract of an RF switch matrix. It switches between its first three antennas and its last."""

from itertools import permutations

from drivers.contract.harness import Subject, assert_raises, assert_true
from drivers.errors import InstrumentError


def check_pairs_are_read_back(subject: Subject) -> None:
    with subject.connect() as switch:
        last = (switch.port_count or 3) - 1
        # The first two pairs exchange the antennas.
        for pair in ((0, last), (last, 0), *permutations(range(3), 2)):
            switch.connect_ports(*pair)
            switch.check()
            actual = switch.settings["transmitter"], switch.settings["receiver"]
            assert_true(actual == pair, f"the path is {actual}, expected {pair}")


def check_invalid_pair_is_rejected(subject: Subject) -> None:
    with subject.connect() as switch:
        with assert_raises(InstrumentError, "check succeeds before connect_ports"):
            switch.check()
        for pair in ((1, 1), (-1, 0), *([(0, switch.port_count)] if switch.port_count else [])):
            with assert_raises(InstrumentError, f"connect_ports{pair} raised no InstrumentError"):
                switch.connect_ports(*pair)
        switch.connect_ports(0, 1)


CHECKS = (check_pairs_are_read_back, check_invalid_pair_is_rejected)
