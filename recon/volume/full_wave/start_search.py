"""A search for the starts of a fit.

The phase through the breast wraps round as the fat's permittivity, the gland's permittivity or the gland's
size changes, so a fit from the wrong cycle ends in a false minimum.
"""

import math
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from scipy.stats import qmc
from torch import Tensor

from recon.operators.planar import PlanarOperator
from recon.volume.full_wave.fit import Fit
from recon.volume.full_wave.initial_model import get_initial_tissues
from recon.volume.full_wave.misfit import Misfit
from recon.volume.full_wave.model import CORE_DEPTH_M, FAT, GLAND, BreastModel, ModelSampler

_TOLERANCE = 3e-3  # the scattered field's error is up to ten times this
_RANGES = np.array([(1.75, 3.85), (4.5, 7.6), (-0.6, 0.5)])  # the index of fat and of gland, and the growth
_INTERIOR_SAMPLE_COUNT, _GLAND_SAMPLE_COUNT = 112, 32
_INTERIOR_COUNT, _GLAND_COUNT = 4, 2
_FAT_LOSS, _GLAND_LOSSES = 1.6, (0.66, 0.3, 1.3)  # conductivities, relative to the median tissue's
# The network's error in the mean refractive index of the core is 0.4 RMS, and one cycle is about 1.3.
_MAX_INDEX_ERROR = 1.0
_INDEX_ERROR_WEIGHT = 0.2
_FREE_PHASE = 0.8  # radians, which a few steps correct
_MIN_DISTANCE = 0.25
_MAX_SCORE_GAP = 0.35


class Start(NamedTuple):
    """The permittivity of fat and of gland, and the gland's growth as a fraction of its greatest depth."""

    fat: float
    gland: float
    growth: float
    gland_loss: float = _GLAND_LOSSES[0]

    def is_distinct(self, other: Start) -> bool:
        """Return whether a fit from `other` is likely to end in another minimum."""
        logs = math.log(self.fat / other.fat), math.log(self.gland / other.gland)
        return math.hypot(*logs, self.growth - other.growth) > _MIN_DISTANCE


class StartSearch:
    """Ranks variants of the present solution of `fit` by two perpendicular views."""

    def __init__(self, fit: Fit) -> None:
        model, parameters = fit.solution.model, fit.solution.parameters
        full, self._model, self._parameters, self._fit = fit.operator, model, parameters, fit
        views = [0, len(full.angles_deg) // 4]
        self._operator = PlanarOperator(
            full.geometry,
            full.grid,
            np.take(full.angles_deg, views),
            tolerance=_TOLERANCE,
            device=full.device,
        )
        self._misfit = Misfit((fit.misfit.measured - fit.correction)[views], full.geometry)
        self._sampler = ModelSampler(model, full.axes_m)
        self._surfaces = self._sampler.compute_surfaces(parameters)
        self._scalars = model.compute_scalars(parameters)
        fat, gland = self._scalars.tissues[[FAT, GLAND], 0].tolist()
        self._present = Start(fat, gland, 0.0)
        self._compute_residual = cache(self._solve_residual)

    def search_interior(self, avoids_present: bool = False) -> list[tuple[BreastModel, Tensor]]:
        """Return the likeliest distinct models and their parameters; see `select_start`."""
        samples = _sample_starts()
        if avoids_present:
            samples = [
                each for each in samples if each.is_distinct(self._present._replace(growth=each.growth))
            ]
        return self._select_models(self._rank_starts(samples, _INTERIOR_SAMPLE_COUNT), [], _INTERIOR_COUNT)

    def search_gland(self) -> list[tuple[BreastModel, Tensor]]:
        """Return the likeliest models with the present fat and another gland, and their parameters."""
        samples = [each._replace(fat=self._present.fat) for each in _sample_starts()]
        return self._select_models(
            self._rank_starts(samples, _GLAND_SAMPLE_COUNT), [self._present], _GLAND_COUNT
        )

    def _select_models(
        self, ranked: list[Start], known: list[Start], count: int
    ) -> list[tuple[BreastModel, Tensor]]:
        starts: list[Start] = []
        for start in ranked:
            if all(start.is_distinct(each) for each in known + starts):
                starts.append(start)
        return [self._build_model(start) for start in starts[:count]]

    def _build_model(self, start: Start) -> tuple[BreastModel, Tensor]:
        """Return the model and the parameters of `start`, with the gland's conductivity that fits best."""
        start = min(
            (start._replace(gland_loss=loss) for loss in _GLAND_LOSSES),
            key=lambda each: float(self._compute_residual(each).norm()),
        )
        depths_m = self._model.depths_m
        model = replace(self._model, depths_m=depths_m | {"gland": self._grow_gland(depths_m, start)})
        return model.replace_interior(self._parameters, self._compute_tissues(start))

    def _grow_gland(self, depths_m: dict[str, Tensor], start: Start) -> Tensor:
        growth_m = start.growth * self._model.depths_m["gland"].max().clamp(min=0)
        return (depths_m["gland"] + growth_m).minimum(depths_m["outline"] - CORE_DEPTH_M)

    def _compute_tissues(self, start: Start) -> Tensor:
        tissues, typical = self._scalars.tissues.clone(), get_initial_tissues(self._operator.geometry)
        if start.fat != self._present.fat:
            tissues[FAT] = tissues.new_tensor([start.fat, _FAT_LOSS * typical[FAT, 1]])
        tissues[GLAND] = tissues.new_tensor([start.gland, start.gland_loss * typical[GLAND, 1]])
        return tissues

    def _solve_residual(self, start: Start) -> Tensor:
        self._fit.checkpoint()
        operator, gland = self._operator, {"gland": self._grow_gland(self._surfaces, start)}
        fractions = self._sampler.compute_fractions(self._surfaces | gland, self._scalars)
        contrast = operator.compute_mixture_contrast(fractions, self._compute_tissues(start))
        modelled = operator.scatter_fields(contrast, operator.solve_fields(contrast, operator.incident))
        return self._misfit.compute_residual(modelled).flatten()

    def _rank_starts(self, samples: list[Start], count: int) -> list[Start]:
        """Solve the first `count` plausible `samples`, and return those with a high score, best first.

        The wave through the interior averages out over the starts, so each start's difference from the mean
        is its own such wave. The score is the power that this explains at any amplitude. Plain least squares
        would favour whichever start transmits least, unless the conductivities were already right.
        """
        errors = self._compute_index_errors(samples)
        indices = np.argsort(errors.clip(min=_MAX_INDEX_ERROR), stable=True)[:count]
        residuals = torch.stack([self._compute_residual(samples[index]) for index in indices])
        mean = residuals.mean(0)
        projections = (torch.nn.functional.normalize(mean - residuals).conj() @ mean).cpu().numpy()
        phase_errors = (abs(np.angle(projections)) - _FREE_PHASE).clip(0, np.pi / 2)
        powers = (abs(projections) * np.cos(phase_errors)) ** 2
        scores = powers / max(powers.max(), 1e-30) - _INDEX_ERROR_WEIGHT * errors[indices] ** 2
        return [
            samples[indices[n]] for n in np.argsort(-scores) if scores[n] >= scores.max() - _MAX_SCORE_GAP
        ]

    def _compute_index_errors(self, samples: list[Start]) -> np.ndarray:
        """Return the difference of each core's mean refractive index from the model's estimate, if any."""
        if self._model.core_index is None:
            return np.zeros(len(samples))
        is_core = self._surfaces["outline"] > CORE_DEPTH_M
        is_core[int(np.searchsorted(self._operator.axes_m[2], float(self._scalars.chest_m))) :] = False
        depths_m = np.sort(self._surfaces["gland"][is_core].cpu().numpy())
        fat, gland, growth, _ = np.transpose(samples)
        growth_m = growth * max(float(self._model.depths_m["gland"].max()), 0)
        fat_share = np.searchsorted(depths_m, -growth_m) / max(len(depths_m), 1)
        return abs(fat_share * fat**0.5 + (1 - fat_share) * gland**0.5 - self._model.core_index)


def _sample_starts() -> list[Start]:
    samples = qmc.scale(qmc.Halton(len(_RANGES), rng=0).random(3 * _INTERIOR_SAMPLE_COUNT), *_RANGES.T)
    return [Start(fat**2, gland**2, growth) for fat, gland, growth in samples.tolist()]
