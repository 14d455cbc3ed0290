"""Fit a model's parameters to a measurement: L-BFGS, preconditioned by an approximate Gauss-Newton matrix.

The objective is |residual|^2 / variance + |parameters|^2 / 2. Gradients are exact, at one adjoint solve for
each view. The fit runs on coarse cells, and adds their difference from fine ones, which changes slowly.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from recon.geometry import Geometry
from recon.media import LIGHT_SPEED
from recon.operators.planar import PlanarOperator
from recon.volume.full_wave.linearisation import Linearisation
from recon.volume.full_wave.misfit import Misfit
from recon.volume.full_wave.model import BreastModel, ModelSampler
from recon.volume.full_wave.sensitivity import Sensitivity
from recon.waves.cell_grid import CellGrid
from recon.waves.integral_equation import apply_contrast

TRIAL_RESOLUTION, FULL_RESOLUTION = (2.7, 3.8), (3.2, 5.0)
"""Cells per wavelength, for the steps and for their correction."""
_MIN_GRID_PERMITTIVITY = 70.0  # in a liquid of less, tumours and the gland still need cells this small
_ROD_MARGIN_M = 10e-3
_FINE_TOLERANCE = 6e-4
_CHANGE_TOLERANCE = 2e-2
_ADJOINT_TOLERANCE = 8e-3
_MODEL_ERROR_WEIGHT = 15.0  # unlike noise, model error lies in few of the retina's modes
_DAMPINGS = (16.0, 64.0, 256.0, 1024.0)
_MAX_STEP = 1.2
_HISTORY_KEPT = 4  # steps, from one linearisation to the next


@dataclass(frozen=True)
class Solution:
    """The solved problem for `model` at `parameters`. `power` is the squared norm of `residual`."""

    model: BreastModel
    parameters: Tensor
    contrast: Tensor
    fields: Tensor
    modelled: Tensor
    residual: Tensor
    power: float
    power_gradient: Tensor
    adjoint_fields: Tensor


def _build_grid(
    model: BreastModel, chest_m: Tensor, geometry: Geometry, cells_per_wavelength: float
) -> CellGrid:
    """Return a grid with the chest plane between two cells, where it is resolved best."""
    index = math.sqrt(max(geometry.medium.permittivity, _MIN_GRID_PERMITTIVITY))
    low_m, (x_m, y_m, z_m) = model.bounds_m
    step_m = LIGHT_SPEED / geometry.frequency_hz / index / cells_per_wavelength
    top_m = min(z_m, float(chest_m))
    for rod_top_m in model.start.rods_m[:, 2].tolist():
        top_m += step_m * math.ceil((rod_top_m + _ROD_MARGIN_M - top_m) / step_m)
    return CellGrid.from_bounds(low_m, (x_m, y_m, top_m), step_m)


class Fit:
    """A fit in progress.

    Args:
        measured: Es/Ei [view, z, x].
        angles_deg: The turntable angle of each view.
        geometry: The geometry of the measurement.
        model: The start. Later models must have its bounds.
        checkpoint: Called between solves. It may raise to interrupt the fit, which leaves `solution` valid.
        parameters: The model's initial parameters; zero by default.
        resolution: The cells per wavelength, for the steps and for `update_correction`.
    """

    sensitivity: Sensitivity
    linearisation: Linearisation

    def __init__(
        self,
        measured: np.ndarray,
        angles_deg: np.ndarray,
        geometry: Geometry,
        model: BreastModel,
        checkpoint: Callable[[], None],
        parameters: Tensor | None = None,
        resolution: tuple[float, float] = FULL_RESOLUTION,
    ) -> None:
        device, self._resolution = model.start.tissues.device, resolution
        chest_m = (model.start if parameters is None else model.compute_scalars(parameters)).chest_m
        grid = _build_grid(model, chest_m, geometry, resolution[0])
        self.checkpoint = checkpoint
        self._history: list[tuple[Tensor, Tensor]] = []
        self._set_views(measured, PlanarOperator(geometry, grid, angles_deg, device=device))
        self._sampler = ModelSampler(model, self.operator.axes_m)
        self.restart(model, parameters)

    def _set_views(self, measured: np.ndarray, operator: PlanarOperator) -> None:
        self.operator = operator
        self.misfit = Misfit(torch.from_numpy(measured).to(operator.device), operator.geometry)
        self.correction = torch.zeros_like(self.misfit.measured)
        """The field on fine cells minus that on coarse ones, at the last `update_correction`."""
        self._fine_fields: Tensor | None = None

    def replace_views(self, measured: np.ndarray, angles_deg: np.ndarray) -> None:
        """Continue from the present solution with other views, and with no correction."""
        old = self.operator
        self._set_views(measured, PlanarOperator(old.geometry, old.grid, angles_deg, device=old.device))
        self.sensitivity.select_views(self.operator)
        self.restart(self.solution.model, self.solution.parameters)

    def restart(
        self, model: BreastModel, parameters: Tensor | None = None, start: Tensor | None = None
    ) -> None:
        """Continue with `model`, at `parameters` or else at its start. `start` estimates its fields."""
        if parameters is None:
            parameters = model.start.tissues.new_zeros(sum(model.block_sizes))
        self._history.clear()
        self.solution = self._solve(model, parameters, start)

    def _solve(
        self, model: BreastModel, parameters: Tensor, start: Tensor | None, expected: Tensor | None = None
    ) -> Solution:
        """Solve from the fields `start`. With `expected`, set the correction so that the result is that."""
        self.checkpoint()
        if self._sampler.model is not model:
            self._sampler = ModelSampler(model, self.operator.axes_m)
        operator, sampler = self.operator, self._sampler
        with torch.enable_grad():
            variables = parameters.clone().requires_grad_()
            traced_contrast = operator.compute_mixture_contrast(*sampler.sample_tissues(variables))
        contrast = traced_contrast.detach()
        if start is None:
            fields = operator.solve_fields(contrast, operator.incident)
        else:
            # A tolerance relative to the incident field would let a small step pass as no change at all.
            change = operator.incident + operator.propagate(apply_contrast(contrast[None], start)) - start
            fields = start + operator.solve_fields(contrast, change, _CHANGE_TOLERANCE)
        modelled = operator.scatter_fields(contrast, fields)
        if expected is not None:
            self.correction = expected - modelled
        with torch.enable_grad():
            corrected = (modelled + self.correction).requires_grad_()
            residual = self.misfit.compute_residual(corrected)
            power = torch.view_as_real(residual).square().sum()
        self.checkpoint()
        incident = operator.backproject(torch.autograd.grad(power, corrected)[0].conj_physical())
        adjoint = operator.solve_fields(contrast, incident, _ADJOINT_TOLERANCE)
        kernel = torch.stack([(component[:, None] * fields).sum(0) for component in adjoint.unbind(1)])
        (gradient,) = torch.autograd.grad(traced_contrast, variables, kernel.conj_physical())
        return Solution(
            model,
            parameters,
            contrast,
            fields,
            modelled,
            residual.detach(),
            float(power.detach()),
            gradient,
            adjoint,
        )

    def update_correction(self) -> None:
        """Solve the present model on fine cells."""
        self.checkpoint()
        coarse, solution = self.operator, self.solution
        chest_m = solution.model.compute_scalars(solution.parameters).chest_m
        grid = _build_grid(solution.model, chest_m, coarse.geometry, self._resolution[1])
        fine = PlanarOperator(coarse.geometry, grid, coarse.angles_deg, device=coarse.device)
        tissues = ModelSampler(solution.model, fine.axes_m).sample_tissues(solution.parameters)
        contrast, start = fine.compute_mixture_contrast(*tissues), self._fine_fields
        if start is not None and start.shape != fine.incident.shape:
            start = None
        self._fine_fields = fine.solve_fields(contrast, fine.incident, _FINE_TOLERANCE, start)
        expected = fine.scatter_fields(contrast, self._fine_fields)
        self.solution = self._solve(solution.model, solution.parameters, solution.fields, expected)

    def update_sensitivity(self, direction_count: int) -> None:
        """Solve `direction_count` plane waves in the present contrast. `run_steps` needs them."""
        self.sensitivity = Sensitivity(
            self.operator, self.solution.contrast, direction_count, self.checkpoint
        )

    def estimate_variance(self) -> float:
        """Return the variance of each element's error: the noise, plus the weighted rest of the residual."""
        noise_power, excess_power = self.misfit.split_power(self.solution.residual)
        return noise_power + _MODEL_ERROR_WEIGHT * excess_power

    def run_steps(self, step_count: int, on_step: Callable[[], None]) -> None:
        """Linearise, and take `step_count` steps at the present variance. Call `on_step` after each."""
        solution, variance = self.solution, self.estimate_variance()
        noise_power, _ = self.misfit.split_power(solution.residual)
        self.linearisation = Linearisation(
            self.operator, self.sensitivity, solution.model, solution.parameters, solution.fields, noise_power
        )

        def compute_objective(solution: Solution) -> float:
            return solution.power / variance + float(solution.parameters.square().sum()) / 2

        for damping in _DAMPINGS:
            factor = self.linearisation.factorise_hessian(variance, damping)
            if self._compute_step(factor, variance, damping).abs().max() < _MAX_STEP:
                break
        max_step = _MAX_STEP
        del self._history[:-_HISTORY_KEPT]
        for _ in range(step_count):
            solution, step = self.solution, self._compute_step(factor, variance, damping)
            step *= max_step / step.abs().max().clamp(min=max_step)
            trial = self._solve(solution.model, solution.parameters + step, solution.fields)
            # A rejected step measures the curvature as well as an accepted one, so there is no line search.
            self._history.append((step, trial.power_gradient - solution.power_gradient))
            if compute_objective(trial) < compute_objective(solution):
                self.solution, max_step = trial, min(2 * max_step, _MAX_STEP)
            else:
                max_step = float(step.abs().max()) / 2
            on_step()

    def _compute_step(self, factor: Tensor, variance: float, damping: float) -> Tensor:
        """Run the two loops of L-BFGS. The history holds the data term alone, so it outlives a variance."""
        gradient = self.solution.power_gradient / variance + self.solution.parameters
        changes = [(step, change / variance + damping * step) for step, change in self._history]
        pairs = [(step, change, curvature) for step, change in changes if (curvature := step @ change) > 0]
        coefficients = []
        for step, change, curvature in reversed(pairs):
            coefficients.append(step @ gradient / curvature)
            gradient = gradient - coefficients[-1] * change
        result, is_active = gradient / damping, self.linearisation.is_active
        result[is_active] = torch.cholesky_solve(gradient[is_active, None].double(), factor)[:, 0].float()
        for step, change, curvature in pairs:
            result += step * (coefficients.pop() - change @ result / curvature)
        return -result
