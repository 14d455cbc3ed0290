"""The 2D integral equation for TM waves, by the method of moments with the Green's operator applied by FFT.

With contrast X = complex permittivity / background - 1, and g(r) = -(j/4) H0(k r), the total field solves
E = incident + k^2 g * (X E), and the scattered field at a receiver is k^2 times the integral of g X E.
"""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from scipy.fft import next_fast_len
from scipy.special import hankel2e
from torch import Tensor

from recon.waves.krylov import Operator, solve_fields

SELF_DISTANCE = 0.2696762
"""In cells. Evaluating the self term at this distance makes the sum over cells a fourth-order quadrature of
the logarithmic singularity; the usual equal-area discs are second order."""
MAX_COARSE_MODES = 24
MAX_ITERATIONS = 400
_TABLE_SIZE = 512


def interpolate_line_source_fields(wavenumbers: Sequence[complex], distances_m: Tensor) -> Tensor:
    """Evaluate -(j/4) H0(k r) by interpolating its envelope, which is smooth in log r.

    Args:
        wavenumbers: The values of k, in rad/m.
        distances_m: Positive distances r, float64, of any shape.

    Returns:
        Complex64 fields [wavenumber, ...].
    """
    nodes = np.geomspace(float(distances_m.min()), float(distances_m.max()) * 1.001, _TABLE_SIZE)
    position = (distances_m / nodes[0]).log() / math.log(nodes[1] / nodes[0])
    index, fraction, radii = position.long(), position.frac().float(), distances_m.float()
    fields = []
    for k in wavenumbers:
        envelope = torch.from_numpy(-0.25j * hankel2e(0, k * nodes)).to(radii.device, torch.complex64)
        amplitude, phase = (k.imag * radii).exp(), -k.real * radii
        wave = torch.complex(amplitude * phase.cos(), amplitude * phase.sin())
        fields.append(envelope.take(index).addcmul_(envelope.diff().take(index), fraction).mul_(wave))
    return torch.stack(fields)


@lru_cache(maxsize=64)
def compute_cosine_modes(mode_count: int, sample_count: int, device: torch.device) -> Tensor:
    """Return the first `mode_count` rows [mode, sample] of the orthonormal cosine transform (DCT-II)."""
    samples = torch.arange(sample_count, device=device, dtype=torch.float64)
    modes = torch.cos(math.pi / sample_count * samples[:mode_count, None] * (samples + 0.5))
    return torch.nn.functional.normalize(modes, dim=1).float()


def compute_resampling_matrix(cell_count: int, sample_count: int, device: torch.device) -> Tensor:
    """Return the matrix [cell, sample] that downsamples one axis by truncating its cosine spectrum."""
    cell_modes = compute_cosine_modes(cell_count, cell_count, device)
    sample_modes = compute_cosine_modes(cell_count, sample_count, device)
    return cell_modes.T @ sample_modes * math.sqrt(cell_count / sample_count)


def transform_axes(matrix: Tensor, values: Tensor) -> Tensor:
    """Apply the real `matrix` [new, old] along both of the last two axes of `values` [..., old, old]."""
    if not values.is_complex():
        return matrix @ values @ matrix.T
    # Real products on the interleaved parts need less arithmetic than complex ones, and no transposition.
    rows = matrix @ torch.view_as_real(values).flatten(-2)
    interleaved = torch.kron(matrix.contiguous(), torch.eye(2, device=matrix.device))
    return torch.view_as_complex((rows @ interleaved.T).unflatten(-1, (-1, 2)))


class WaveSolver:
    """Solves for total fields on one square grid at one frequency.

    Args:
        wavenumber: Of the background, in rad/m.
        cell_count: Cells along each side.
        pitch_m: The side of a cell.
        device: Where the fields are computed.
    """

    def __init__(self, wavenumber: complex, cell_count: int, pitch_m: float, device: torch.device) -> None:
        self.cell_count = cell_count
        self.cell_weight = (wavenumber * pitch_m) ** 2
        self.half_wavelength_count = abs(wavenumber) * cell_count * pitch_m / math.pi
        self._fft_size = size = next_fast_len(2 * cell_count - 1, real=True)
        offsets = torch.arange(size, device=device, dtype=torch.float64)
        offsets = torch.minimum(offsets, size - offsets)
        distances_m = torch.hypot(offsets, offsets[:, None]).clamp(min=SELF_DISTANCE) * pitch_m
        kernel = interpolate_line_source_fields([wavenumber], distances_m)[0]
        self._spectrum = torch.fft.fft2(self.cell_weight / size**2 * kernel)
        self._coarse_green = torch.empty(0)

    def radiate(self, currents: Tensor) -> Tensor:
        """Return the field on the grid of the currents X E [..., y, x]."""
        spectrum = torch.fft.fft2(currents, s=(self._fft_size,) * 2).mul_(self._spectrum)
        return torch.fft.ifft2(spectrum, norm="forward")[..., : self.cell_count, : self.cell_count]

    def solve_total_fields(
        self, contrast: Tensor, incident: Tensor, tolerance: float
    ) -> tuple[Tensor, Tensor]:
        """Solve the integral equation for several incident fields.

        Args:
            contrast: Complex [y, x].
            incident: Complex [source, y, x].
            tolerance: The maximum norm of each residual, as a fraction of that of its incident field.

        Returns:
            The total fields E [source, y, x], and their residuals, incident + k^2 g * (X E) - E.

        Raises:
            ConvergenceError: `tolerance` was not reached in MAX_ITERATIONS iterations.
        """
        if not contrast.any():
            return incident, torch.zeros_like(incident)
        precondition = self._factorise_coarse_system(contrast)
        fields = incident + precondition(contrast * incident)
        residuals = self.radiate(contrast * fields) + incident - fields
        if (_compute_norms(residuals) <= tolerance * _compute_norms(incident)).all():
            return fields, residuals
        fields = solve_fields(
            self.radiate,
            contrast.mul,
            incident,
            start=fields + residuals + precondition(contrast * residuals),
            precondition=precondition,
            tolerance=tolerance,
            max_iterations=MAX_ITERATIONS,
        )
        return fields, self.radiate(contrast * fields) + incident - fields

    def _factorise_coarse_system(self, contrast: Tensor) -> Operator:
        """Return (1 - G X)^-1 G on the cosine modes that span the shortest wavelength in the object.

        Multiple scattering lies in these modes, so a direct solve there leaves at most a few iterations.
        """
        refractive_index = math.sqrt((1 + contrast).abs().max())
        count = math.ceil(1.4 * refractive_index * self.half_wavelength_count) + 3
        count = min(count, MAX_COARSE_MODES, self.cell_count)
        modes = compute_cosine_modes(count, self.cell_count, contrast.device)
        if len(self._coarse_green) != count**2:
            self._coarse_green = _project_multiplication(self._spectrum, torch.fft.fft(modes, self._fft_size))
        green = self._coarse_green
        system = green @ _project_multiplication(-contrast, modes.to(contrast.dtype))
        system.diagonal().add_(1)
        factors = torch.linalg.lu_factor(system)

        def solve_coarse_system(currents: Tensor) -> Tensor:
            coarse = transform_axes(modes, currents)
            fields: Tensor = torch.linalg.lu_solve(*factors, green @ coarse.flatten(1).T)
            return transform_axes(modes.T, fields.T.reshape(coarse.shape))

        return solve_coarse_system


def _compute_norms(fields: Tensor) -> Tensor:
    return torch.view_as_real(fields).flatten(1).norm(dim=1)


def _project_multiplication(values: Tensor, modes: Tensor) -> Tensor:
    """Express multiplication by `values` [y, x] as a matrix on products of two `modes` [mode, cell]."""
    count = len(modes)
    pairs = (modes.conj()[:, None] * modes).flatten(0, 1)
    matrix = (pairs @ values @ pairs.T).view(count, count, count, count)
    return matrix.transpose(1, 2).reshape(count**2, count**2)
