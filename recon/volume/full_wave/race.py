"""Choose the start of a fit: take a few cheap steps from each likely one, and drop the worst in rounds."""

from collections.abc import Callable, Iterable

from torch import Tensor

from recon.volume.full_wave.fit import Fit, Solution
from recon.volume.full_wave.model import BreastModel
from recon.volume.full_wave.start_search import StartSearch

_STEP_COUNT = 3
_DIRECTION_COUNT = 80
_MAX_EXCESS_RATIOS = (1.6, 1.25)  # to the best start's, after the first and after the second round


def select_start(fit: Fit, on_step: Callable[[], None], avoids_present: bool) -> Solution:
    """Return the best solution that `fit` reaches from variants of its present one.

    Args:
        fit: A fit of a few views on coarse cells.
        on_step: Called after each step.
        avoids_present: Whether to try only other tissue values than the present ones.
    """

    def run_round(starts: Iterable[tuple[BreastModel, Tensor] | Solution]) -> list[Solution]:
        solutions = []
        for start in starts:
            if isinstance(start, Solution):
                fit.restart(start.model, start.parameters, start.fields)
            else:
                fit.restart(*start)
            fit.run_steps(_STEP_COUNT, on_step)
            solutions.append(fit.solution)
        return sorted(solutions, key=lambda solution: solution.power)

    def select_leaders(solutions: list[Solution], max_ratio: float) -> list[Solution]:
        excesses = [fit.misfit.compute_levels(solution.residual)[1] for solution in solutions[:2]]
        return solutions[: 2 if excesses[-1] < max_ratio * excesses[0] else 1]

    fit.update_correction()
    starts = StartSearch(fit).search_interior(avoids_present)
    fit.restart(*starts[0])
    fit.update_sensitivity(_DIRECTION_COUNT)
    solutions = run_round([fit.solution, *starts[1:]])
    fit.solution = solutions[0]
    fit.update_correction()
    solutions = run_round(
        [*select_leaders(solutions, _MAX_EXCESS_RATIOS[0]), *StartSearch(fit).search_gland()]
    )
    leaders = select_leaders(solutions, _MAX_EXCESS_RATIOS[1])
    return (run_round(leaders) if len(leaders) > 1 else solutions)[0]
