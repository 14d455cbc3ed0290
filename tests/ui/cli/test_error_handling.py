import signal
import weakref

import pytest

from ui.cli.error_handling import exit_on_signal


class Referent:
    pass


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("finaliser_count", [1, 3])
def test_signal_inside_a_finaliser_still_stops_the_command(number, finaliser_count):
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores SIGINT
    referent, completed = Referent(), []
    references = [
        weakref.ref(referent, lambda _: signal.raise_signal(number)) for _ in range(finaliser_count)
    ]
    with pytest.raises(SystemExit) as stop, exit_on_signal():
        del referent
        completed.append(references)
    signal.signal(signal.SIGINT, previous)
    assert stop.value.code == 128 + number and not completed
