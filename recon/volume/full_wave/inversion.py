"""The schedule of a full-wave inversion, its decisions and its result."""

import logging
import math
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor

from recon.geometry import Geometry, make_centred_axis
from recon.media import Medium
from recon.runtime import select_device
from recon.volume.full_wave.candidates import insert_spheres, replace_bulb, search_residual
from recon.volume.full_wave.fit import TRIAL_RESOLUTION, Fit
from recon.volume.full_wave.identifiability import compute_gland_signal
from recon.volume.full_wave.inclusions import list_detections, remove_weak_inclusions
from recon.volume.full_wave.initial_model import build_initial_model
from recon.volume.full_wave.model import TISSUE_NAMES, BreastModel, ModelSampler
from recon.volume.full_wave.race import select_start
from recon.volume.result import Detection, Volume

METHOD = "full-wave"
MAX_EXCESS = 0.016
"""The residual beyond the noise, relative to the scattered field, up to which a model explains the data."""
STEP_COUNT = 74
"""The most steps that one attempt takes. About 50 are usual."""
_SUBSET_VIEW_COUNT = 8
_ROUND_STEPS, _MAX_SHAPE_ROUNDS = 4, 4
_DIRECTIONS = 200
_CONVERGED_EXCESS = 0.02  # below this, the error of the coarse cells must be corrected
_FAILED_EXCESS = 0.12  # no tumour leaves this much
_FITTED_EXCESS = 0.012  # above this, the search is repeated, and tissue values are withheld
_MIN_GLAND_SIGNAL_RATIO = 3.5  # to the residual; it was up to 3 in false minima of the tuning breasts
_STALL_RATIO = 0.8
_MAX_BULB_EXCESS_RATIO = 1.1

_log = logging.getLogger(__name__)


@dataclass
class Inversion:
    """One inversion of Es/Ei `scattered` [view, z, x].

    Attributes:
        angles_deg: The turntable angle of each view.
        geometry: The geometry of the measurement.
        estimate: The volume to start from, whose axes the result shares.
        on_step: Called after each step, with the volume that `run` would return if stopped then.
        cancel: Once it is set, `run` returns its best volume so far.
    """

    scattered: np.ndarray
    angles_deg: np.ndarray
    geometry: Geometry
    estimate: Volume
    on_step: Callable[[Volume], None]
    cancel: threading.Event
    _fit: Fit = field(init=False)

    @torch.no_grad()
    def run(self) -> Volume:
        """Return the fitted volume. Its `reason` is set if the model does not explain the data.

        Raises:
            InputError: `estimate` shows no object.
        """
        estimate, is_network_valid = self.estimate, self.estimate.weights_hash is not None
        axes_m = estimate.x_m, estimate.y_m, estimate.z_m
        model = build_initial_model(estimate.permittivity, axes_m, self.geometry, select_device())
        model = model if is_network_valid else replace(model, core_index=None)
        self._best = replace(estimate, stopped=True)
        try:
            detections = self._fit_model(model)
            if MAX_EXCESS < self._compute_excess() < _FAILED_EXCESS:
                detections = self._retry_fit(model)
        except CancelledError:
            return self._best
        if (excess := self._compute_excess()) > MAX_EXCESS:
            reason = (
                f"skin, fat and one gland do not explain the data: the residual beyond the noise is "
                f"{excess:.1%}, and the limit is {MAX_EXCESS:.1%}. No detection is reported"
            )
            volume = replace(self._build_volume(), reason=reason)
            if not is_network_valid:
                return volume
            # Such a fit may be in a false minimum, whose interior is worse than the network's.
            return replace(
                self.estimate,
                residual=volume.residual,
                noise_level=volume.noise_level,
                reason=f"{reason}, and the maps are those of {self.estimate.method}",
            )
        volume = replace(self._build_volume(), detections=tuple(detections))
        if excess > _FITTED_EXCESS:
            reason = (
                f"the residual beyond the noise is {excess:.1%}, above {_FITTED_EXCESS:.1%}: the gland in "
                "the maps may be wrong, and no tissue values are reported"
            )
            return replace(volume, tissues={}, reason=reason)
        if compute_gland_signal(self._fit) < _MIN_GLAND_SIGNAL_RATIO * excess:
            reason = (
                "too little of the wave comes from a gland to measure it: the interior in the maps may be "
                "wrong, a tumour may be missed, and no tissue values are reported"
            )
            return replace(volume, tissues={}, reason=reason)
        return volume

    def _raise_if_cancelled(self) -> None:
        if self.cancel.is_set():
            raise CancelledError

    def _compute_excess(self) -> float:
        return self._fit.misfit.compute_levels(self._fit.solution.residual)[1]

    def _report_step(self) -> None:
        noise_level, excess = self._fit.misfit.compute_levels(self._fit.solution.residual)
        _log.debug("excess residual %.2f %%", 100 * excess)
        if self._best.residual is None or math.hypot(noise_level, excess) < self._best.residual:
            self._best = replace(self._build_volume(), stopped=True)
        self.on_step(self._best)

    def _run_steps(self) -> None:
        self._fit.run_steps(_ROUND_STEPS, self._report_step)

    def _retry_fit(self, initial: BreastModel) -> list[Detection]:
        """Fit again, from the fitted outline with the `initial` gland and with other tissue values."""
        first = self._fit
        start = first.solution.model.replace_gland(first.solution.parameters, initial.depths_m["gland"])
        detections = self._fit_model(*start)
        self._fit = min(first, self._fit, key=lambda fit: fit.solution.power)
        return detections

    def _fit_model(self, model: BreastModel, parameters: Tensor | None = None) -> list[Detection]:
        """Fit a subset of the views and then all of them, and return the detections."""
        # The second half is offset by one, since opposite views tell nearly the same.
        count, checkpoint = len(self.angles_deg), self._raise_if_cancelled
        views = np.arange(_SUBSET_VIEW_COUNT) * count // _SUBSET_VIEW_COUNT
        views[_SUBSET_VIEW_COUNT // 2 :] += count // (2 * _SUBSET_VIEW_COUNT)
        subset = self.scattered[views], self.angles_deg[views], self.geometry
        self._fit = Fit(*subset, model, checkpoint, parameters, TRIAL_RESOLUTION)
        start = select_start(self._fit, self._report_step, avoids_present=parameters is not None)
        self._fit = Fit(*subset, start.model, checkpoint, start.parameters)
        self._fit_shapes()
        if self._compute_excess() < _FAILED_EXCESS:
            self._fit_inclusions()
            remove_weak_inclusions(self._fit)
        self._fit.replace_views(self.scattered, self.angles_deg)
        self._fit.update_correction()
        self._run_steps()
        return list_detections(self._fit)

    def _fit_shapes(self) -> None:
        self._fit.update_sensitivity(_DIRECTIONS)
        previous = math.inf
        for _ in range(_MAX_SHAPE_ROUNDS):
            if not _CONVERGED_EXCESS <= (excess := self._compute_excess()) < _STALL_RATIO * previous:
                break
            previous = excess
            self._run_steps()
        if self._compute_excess() < _FAILED_EXCESS:
            self._fit.update_correction()
            self._run_steps()

    def _fit_inclusions(self) -> None:
        """Fit spheres where a tumour is likely. The false ones collapse or join the gland."""
        fit = self._fit
        candidates_m, is_clear = search_residual(fit)
        present, excess = fit.solution, self._compute_excess()
        if not is_clear and replace_bulb(fit):
            self._run_steps()
            if self._compute_excess() > _MAX_BULB_EXCESS_RATIO * excess:
                fit.solution = present
            else:
                candidates_m, _ = search_residual(fit)
        insert_spheres(fit, candidates_m)
        self._run_steps()
        fit.update_correction()
        self._run_steps()
        if self._compute_excess() > _FITTED_EXCESS:
            insert_spheres(fit, search_residual(fit)[0])
            self._run_steps()
            self._run_steps()

    def _build_volume(self) -> Volume:
        solution, misfit = self._fit.solution, self._fit.misfit
        x_m, y_m, z_m = axes_m = self.estimate.x_m, self.estimate.y_m, self.estimate.z_m
        offsets_m = make_centred_axis(2, (x_m[1] - x_m[0]) / 2)
        sampler = ModelSampler(solution.model, [(axis[:, None] + offsets_m).ravel() for axis in axes_m])
        fractions, tissues = sampler.sample_tissues(solution.parameters)
        background = tissues.new_tensor(
            [self.geometry.medium.permittivity, self.geometry.medium.conductivity]
        )
        contrast = torch.tensordot((tissues - background).T, torch.nn.functional.avg_pool3d(fractions, 2), 1)
        permittivity, conductivity = (contrast + background.view(2, 1, 1, 1)).cpu().numpy()
        noise_level, excess = misfit.compute_levels(solution.residual)
        # The tumour's values stay close to their prior, so they are no measurement.
        media = zip(TISSUE_NAMES[:-1], tissues.tolist(), strict=False)
        return Volume(
            permittivity,
            conductivity,
            x_m,
            y_m,
            z_m,
            METHOD,
            residual=math.hypot(noise_level, excess),
            noise_level=noise_level,
            tissues={name: Medium(max(value, 1), loss) for name, (value, loss) in media},
        )
