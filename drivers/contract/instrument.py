"""The contract of every instrument."""

from drivers.contract.harness import Subject, assert_true


def check_identity(subject: Subject) -> None:
    with subject.connect() as instrument:
        identity = instrument.identity
        assert_true(isinstance(identity, str) and identity.strip(), "the identity is empty")
        assert_true(identity.isprintable(), f"the identity {identity!r} contains unprintable characters")


def check_port_is_released(subject: Subject) -> None:
    with subject.connect() as first:
        identity = first.identity
    first.close()
    with subject.connect() as second:
        assert_true(second.identity == identity, "the identity changed between two connections")


def check_reconnection(subject: Subject) -> None:
    with subject.connect() as instrument:
        identity = instrument.identity
        instrument.connect()
        assert_true(instrument.identity == identity, "the identity changed on reconnecting")


CHECKS = (check_identity, check_port_is_released, check_reconnection)
