"""The error level of a scan with so few readings that an image can fit their errors too."""

import math

import numpy as np
import torch
from torch import Tensor

from recon.ring.problem import IterationState, Problem

MIN_READINGS_PER_MODE = 3
"""With fewer independent readings for each measurable cosine mode, the residual understates the error."""
VALIDATION_INTERVAL = 4
"""One pair of antennas in this many is left out of the fit."""


def count_readings(problem: Problem) -> int:
    """Return the number of independent complex readings, counting reciprocal ones once."""
    is_measured, pairs = (problem.scale > 0).cpu().numpy(), _label_pairs(problem)
    return sum(len(np.unique(pairs[mask])) for mask in is_measured)


def is_underdetermined(problem: Problem) -> bool:
    """Return whether `problem` has too few readings for its residual to measure their error."""
    mode_count = math.pi / 4 * problem.estimate_bandwidth(-1) ** 2
    return count_readings(problem) < MIN_READINGS_PER_MODE * mode_count


def select_validation_pairs(problem: Problem) -> Tensor:
    """Return the mask [source, receiver] of the pairs of antennas to leave out of the fit.

    A pair is left out at every frequency and in both directions, since model errors repeat in those.
    """
    pairs = _label_pairs(problem)
    measured = np.unique(pairs[(problem.scale > 0).any(0).cpu().numpy()])
    selected = np.random.default_rng(0).permutation(measured)[VALIDATION_INTERVAL - 1 :: VALIDATION_INTERVAL]
    return torch.from_numpy(np.isin(pairs, selected)).to(problem.device)


def estimate_errors(problem: Problem, state: IterationState, is_fitted: Tensor) -> tuple[float, float]:
    """Return the relative error of `state` in predicting the pairs outside `is_fitted`, and that of the data.

    The misfit of the fitted pairs understates the error of the data by the factor by which that of the
    others overstates it, so the second result is their geometric mean.
    """
    data = problem.data[state.frequency_indices]
    fitted, predicted = (
        float((state.misfit[:, mask].norm() / data[:, mask].norm()).nan_to_num(0, 0))
        for mask in (is_fitted, ~is_fitted)
    )
    return predicted, math.sqrt(fitted * predicted)


def _label_pairs(problem: Problem) -> np.ndarray:
    """Return integers [source, receiver] that are equal for the two directions between two antennas."""
    ring = problem.ring
    _, antennas = np.unique(np.round(ring.sources_m + ring.receivers_m, 6), axis=0, return_inverse=True)
    sources, receivers = antennas[: len(ring.sources_m), None], antennas[len(ring.sources_m) :]
    return np.minimum(sources, receivers) * len(antennas) + np.maximum(sources, receivers)
