"""The methods `qp-bim-unet` and `unet-dbim`."""

from collections.abc import Generator, Iterator
from dataclasses import replace

import numpy as np
import torch

from recon.networks.serialisation import load_network
from recon.networks.weights import choose_weights
from recon.ring.born import DBIM, run_born_iterations
from recon.ring.born_methods import create_tomogram, run_dbim
from recon.ring.cross_section import PAPER_GRID
from recon.ring.domain_selection import PAPER_BOUNDS
from recon.ring.network import NETWORK_NAME, RingNetwork, deserialise_configs, to_network_input
from recon.ring.problem import Problem
from recon.ring.result import InversionSettings, NotApplicableError, Tomogram
from recon.ring.scan import PAPER_RING, Scan

MAX_NETWORK_RESIDUAL = 0.25
"""The network's image of an object like its training slices leaves far less than this."""
REFINEMENT_CONFIG = replace(DBIM, iterations=8)


def run_unet(scan: Scan, settings: InversionSettings) -> Iterator[Tomogram]:
    """Yield the network's inputs as they form, each under its own method's name, and last its image."""
    image = yield from _run_network(_build_problem(scan), settings, 0)
    if image.residual > MAX_NETWORK_RESIDUAL:
        image = image.append_reason(f"{_describe_misfit(image)}: try dbim.")
    yield image


def run_unet_dbim(scan: Scan, settings: InversionSettings) -> Iterator[Tomogram]:
    """Yield what `run_unet` does, then the iterations of a DBIM that fits the network's image to the data."""
    problem = _build_problem(scan)
    image = yield from _run_network(problem, settings, REFINEMENT_CONFIG.iterations)
    yield image
    if image.residual > MAX_NETWORK_RESIDUAL:
        reason = f"{_describe_misfit(image)}, so dbim was used."
        yield from (fallback.append_reason(reason) for fallback in run_dbim(scan, settings))
        return
    fields = {
        name: getattr(image, name) for name in ("planned", "weights_hash", "tumour", "tumour_validated")
    }
    maps = torch.from_numpy(np.stack([image.permittivity, image.conductivity])).to(problem.device)
    for state in run_born_iterations(problem, REFINEMENT_CONFIG, problem.to_unknowns(maps)):
        image = create_tomogram(problem, state, image, method="unet-dbim", **fields)
        yield image


def _build_problem(scan: Scan) -> Problem:
    if mismatch := scan.ring.find_mismatch(PAPER_RING):
        raise NotApplicableError(
            f"the network is valid for the paper's ring, and this one differs in {mismatch}"
        )
    if missing_count := np.isnan(scan.scattered[:, ~np.eye(scan.ring.shape[1], dtype=bool)]).sum():
        raise NotApplicableError(
            f"the network needs every transmission, and {missing_count} readings are missing"
        )
    return Problem(scan, PAPER_GRID, PAPER_BOUNDS)


def _run_network(
    problem: Problem, settings: InversionSettings, later_iterations: int
) -> Generator[Tomogram, None, Tomogram]:
    """Yield the iterations that compute the network's inputs, and return its image."""
    weights = choose_weights([NETWORK_NAME], settings.weights)
    if failure := weights.find_validation_failure():
        raise NotApplicableError(failure)
    network = load_network(RingNetwork, weights).to(problem.device)
    configs = deserialise_configs(weights.card)[: network.input_count]
    planned = sum(config.iterations for config in configs) + 1 + later_iterations
    inputs, image = [], None
    for config in configs:
        method = "dbim" if config == DBIM else "short dbim" if config.distorted else "qp-bim"
        for state in run_born_iterations(problem, config):
            image = create_tomogram(problem, state, image, method=method, planned=planned)
            yield image
        inputs.append(to_network_input(problem, state))
    maps, logits = network.predict(torch.stack(inputs)[None])
    is_validated = weights.has_useful_tumour_score
    return create_tomogram(
        problem,
        problem.solve_state(problem.to_unknowns(maps[0])),
        image,
        method=NETWORK_NAME,
        planned=planned,
        weights_hash=weights.hash,
        tumour=(logits[0].sigmoid() * problem.support).cpu().numpy() if is_validated else None,
        tumour_validated=is_validated,
    )


def _describe_misfit(image: Tomogram) -> str:
    return f"The network's image has a residual of {image.residual:.0%}, so the scan is out of distribution"
