"""The derivative of a ring's data with respect to the unknowns of an inversion."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from recon.optimisation.normal_equations import NormalEquations
from recon.waves.integral_equation_2d import compute_cosine_modes, compute_resampling_matrix, transform_axes


@dataclass(frozen=True)
class Jacobian:
    """The linear map from real unknowns [2, y, x] to weighted data [frequency, source, receiver].

    A change X of contrast changes a reading by the sum over cells of (sending field) X (receiving field).
    """

    sending: Tensor
    """Total fields [frequency, source, y, x] on the cells."""
    receiving: Tensor
    """Fields [frequency, pattern, y, x], of which each receiver's is a mixture."""
    mixing: Tensor | None
    """[frequency, pattern, receiver]; None if the patterns are the receivers' fields."""
    contrast_per_unknown: Tensor
    """Complex [frequency, 2]."""
    weights: Tensor
    """Complex [frequency, source, receiver]; zero for readings that are not fitted."""
    resampling: Tensor
    """[cell, pixel], for each axis."""

    def apply(self, unknowns: Tensor) -> Tensor:
        """Return the data [frequency, source, receiver] of `unknowns` [2, y, x]."""
        cells = transform_axes(self.resampling, unknowns)
        contrast = self.contrast_per_unknown @ cells.flatten(1).to(self.sending.dtype)
        data = (self.sending.flatten(2) * contrast[:, None]) @ self.receiving.flatten(2).mT
        return self.weights * (data if self.mixing is None else data @ self.mixing)

    def apply_adjoint(self, data: Tensor) -> Tensor:
        """Return the real part [2, y, x] of the adjoint applied to `data` [frequency, source, receiver]."""
        # Only the real part is used, so conjugate the small data instead of the large fields.
        data = self.weights * data.conj()
        returned = (data if self.mixing is None else data @ self.mixing.mT) @ self.receiving.flatten(2)
        per_cell = returned.mul_(self.sending.flatten(2)).sum(1)
        cells = (self.contrast_per_unknown.T @ per_cell).real.unflatten(-1, self.sending.shape[-2:])
        return transform_axes(self.resampling.T, cells)

    def estimate_sensitivity(self) -> Tensor:
        """Return the approximate diagonal [2, y, x] of the normal matrix, up to a factor."""
        receiving = _compute_power(self.receiving)
        if self.mixing is not None:
            receiving = receiving * _compute_power(self.mixing).sum(-1)[..., None, None]
        weights = _compute_power(self.weights).mean((1, 2), keepdim=True)
        per_cell = _compute_power(self.sending).sum(1) * receiving.sum(1) * weights
        cells = torch.tensordot(_compute_power(self.contrast_per_unknown).T, per_cell, 1)
        return torch.nn.functional.interpolate(cells[None], self.resampling.shape[1], mode="bilinear")[0]

    def limit_bandwidth(self, cell_count: int) -> Jacobian:
        """Return the same map with the fields resampled to at most `cell_count` cells along a side.

        A product of two fields has no detail finer than half a wavelength, so finer cells only cost time.
        """
        old_count = self.sending.shape[-1]
        if cell_count >= old_count:
            return self
        resampling = compute_resampling_matrix(cell_count, old_count, self.sending.device)
        sending = transform_axes(resampling, self.sending)
        return replace(
            self,
            sending=sending,
            receiving=sending
            if self.receiving is self.sending
            else transform_axes(resampling, self.receiving),
            weights=self.weights * (old_count / cell_count) ** 2,
            resampling=resampling @ self.resampling,
        )

    def compute_normal_equations(self, misfit: Tensor, bandwidths: Sequence[float]) -> NormalEquations:
        """Form the normal equations of |misfit - J x|^2 on the lowest cosine modes of x.

        Args:
            misfit: Weighted data [frequency, source, receiver].
            bandwidths: The highest mode number that each frequency measures, ascending.
        """
        device, pixel_count = misfit.device, self.resampling.shape[1]
        numbers = torch.arange(min(math.ceil(bandwidths[-1]), len(self.resampling)), device=device)
        radii, order = (numbers[:, None] ** 2 + numbers**2).sqrt().ravel().sort(stable=True)
        counts = [int((radii < bandwidth).sum()) for bandwidth in bandwidths]
        rows, columns = order[: counts[-1]] // len(numbers), order[: counts[-1]] % len(numbers)
        transform = compute_cosine_modes(len(numbers), pixel_count, device) @ self.resampling.T
        powers, weighted_misfit = _compute_power(self.weights), self.weights.conj() * misfit
        if self.receiving is self.sending:
            # By reciprocity, a pair of antennas has the same derivative in both directions.
            powers, weighted_misfit = (part.triu() + part.tril(-1).mT for part in (powers, weighted_misfit))
        matrix = torch.zeros(2, counts[-1], 2, counts[-1], device=device)
        vector = torch.zeros(2, counts[-1], device=device)
        for index, (count, bandwidth) in enumerate(zip(counts, bandwidths, strict=True)):
            receiving = self.receiving[index]
            if self.mixing is not None:
                receiving = torch.tensordot(self.mixing[index].T, receiving, 1)
            sources, receivers = powers[index].nonzero(as_tuple=True)
            products = self.sending[index].index_select(0, sources).mul_(receiving.index_select(0, receivers))
            spectra = transform_axes(transform[: math.ceil(bandwidth)], products)
            derivatives = spectra.flatten(1).index_select(
                1, rows[:count] * spectra.shape[1] + columns[:count]
            )
            gram = derivatives.mH @ (derivatives * powers[index, sources, receivers, None])
            projection = derivatives.mH @ weighted_misfit[index, sources, receivers]
            # The contrast of the second unknown is that of the first times an imaginary number.
            first, second = self.contrast_per_unknown[index].tolist()
            matrix[0, :count, 0, :count].add_(gram.real, alpha=abs(first) ** 2)
            matrix[1, :count, 1, :count].add_(gram.real, alpha=abs(second) ** 2)
            matrix[0, :count, 1, :count].add_(gram.imag, alpha=-(first.conjugate() * second).imag)
            vector[:, :count] += (self.contrast_per_unknown[index, :, None].conj() * projection).real
        matrix[1, :, 0] = matrix[0, :, 1].T
        return NormalEquations(matrix.view(vector.numel(), -1), vector.ravel(), rows * pixel_count + columns)


def _compute_power(values: Tensor) -> Tensor:
    return values.real.square() + values.imag.square()
