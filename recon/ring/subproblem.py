"""The optimisation of one Born iteration: a quadratic program, and a line search on the true cost."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from recon.errors import ConvergenceError
from recon.optimisation.normal_equations import solve_normal_equations
from recon.optimisation.quadratic_program import solve_quadratic_program
from recon.optimisation.smoothness import SmoothnessPenalty
from recon.ring.problem import IterationState, Problem

MAX_STEP_HALVINGS = 3
MAX_BANDWIDTH, MAX_NORMAL_MATRIX_COST = 32, 2e9
"""The mode number, and the multiplications, up to which a quadratic program is solved by ADMM."""
MAX_GRADIENT_COST, MIN_GRADIENT_STEPS = 1.5e9, 50
"""The multiplications for any other. Many-wavelength scans cost more for each step and need fewer steps."""


@dataclass(frozen=True)
class Subproblem:
    """The cost |misfit|^2 + penalty(unknowns - centre), over the frequencies of a state."""

    problem: Problem
    distorted: bool
    is_fitted: Tensor
    """The mask [source, receiver] of the readings in the misfit."""
    penalty: SmoothnessPenalty
    centre: Tensor

    def solve_linearised(
        self, state: IterationState, max_gradient_steps: int, expected_step: Tensor | None = None
    ) -> Tensor:
        """Return the unknowns within bounds that minimise the cost, linearised at `state`.

        ADMM starts `expected_step` [2, y, x] away from the unknowns of `state`.
        """
        problem, misfit, penalty, centre = (
            self.problem,
            state.misfit * self.is_fitted,
            self.penalty,
            self.centre,
        )
        indices, contrast = state.frequency_indices, float(state.unknowns.norm(dim=0).max())
        bandwidths = [problem.estimate_bandwidth(index, contrast) for index in indices]
        jacobian = problem.compute_jacobian(state, self.distorted)
        jacobian = replace(jacobian, weights=jacobian.weights * self.is_fitted)
        start, bounds = state.unknowns - centre, (problem.limits[0] - centre, problem.limits[1] - centre)
        matrix_cost = misfit[0].numel() * sum((math.pi / 4 * bandwidth**2) ** 2 for bandwidth in bandwidths)
        if bandwidths[-1] <= MAX_BANDWIDTH and matrix_cost <= MAX_NORMAL_MATRIX_COST:
            jacobian = jacobian.limit_bandwidth(math.ceil(bandwidths[-1]) + 4)
            equations = jacobian.compute_normal_equations(misfit, bandwidths)
            return centre + solve_normal_equations(equations, penalty, start, bounds, expected_step)
        jacobian = jacobian.limit_bandwidth(math.ceil(problem.estimate_bandwidth(indices[-1], 3)) + 7)
        step_cost = jacobian.sending.numel() * jacobian.receiving.shape[1]
        step_count = min(max_gradient_steps, max(MIN_GRADIENT_STEPS, int(MAX_GRADIENT_COST / step_cost)))
        return centre + solve_quadratic_program(jacobian, misfit, penalty, start, bounds, step_count)

    def search_line(self, state: IterationState, proposal: Tensor) -> IterationState:
        """Take the longest step of 1, 1/2, 1/4... towards `proposal` that lowers the true cost, if any."""
        cost = self._compute_cost(state)
        for halving in range(MAX_STEP_HALVINGS + 1):
            unknowns = torch.lerp(state.unknowns, proposal, 0.5**halving)
            try:
                trial = self.problem.solve_state(
                    unknowns, state.frequency_indices, with_receivers=self.distorted
                )
            except ConvergenceError:
                continue
            if self._compute_cost(trial) <= cost:
                return trial
        return state

    def _compute_cost(self, state: IterationState) -> float:
        misfit = state.misfit * self.is_fitted
        return float(misfit.norm()) ** 2 + self.penalty.evaluate(state.unknowns - self.centre)
