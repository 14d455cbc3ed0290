"""The process that solves the bench's fields."""

import pickle
import queue

import numpy as np

import simulator
from recon.runtime import configure_process
from simulator.bench.field_cache import FieldRequest
from simulator.bench.rpc import ReplyCallback, serve_calls


def solve_field(request: FieldRequest) -> np.ndarray:
    """Return Es/Ei [z, x] on the retina."""
    phantom = pickle.loads(request.phantom).moved(request.offset_m)
    field = simulator.scattered_field(
        phantom, request.geometry, angle_deg=request.angle_deg, fine=request.fine
    )
    return request.geometry.validate_field(field)


def main() -> None:
    """Solve each request of the parent process in turn."""
    configure_process()
    calls: queue.SimpleQueue[tuple[FieldRequest, ReplyCallback]] = queue.SimpleQueue()
    serve_calls(lambda _name, arguments, _options, send_reply: calls.put((arguments[0], send_reply)))
    while True:
        request, send_reply = calls.get()
        try:
            send_reply(solve_field(request))
        except Exception as error:
            send_reply(error)


if __name__ == "__main__":
    main()
