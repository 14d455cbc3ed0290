"""Test whether the data determine the gland's permittivity."""

from recon.operators.planar import PlanarOperator
from recon.volume.full_wave.fit import Fit
from recon.volume.full_wave.model import GLAND, ModelSampler

_FACTORS = (1.0, 0.6, 1.6)


def compute_gland_signal(fit: Fit) -> float:
    """Return the relative change of the field if the gland's permittivity were one phase cycle off.

    Behind lossy fat it is as small as the residual, and the gland's shape can then imitate it.
    """
    full, solution = fit.operator, fit.solution
    operator = PlanarOperator(full.geometry, full.grid, full.angles_deg[:1], device=full.device)
    fractions, tissues = ModelSampler(solution.model, full.axes_m).sample_tissues(solution.parameters)
    fields = []
    for factor in _FACTORS:
        scaled = tissues.clone()
        scaled[GLAND, 0] *= factor
        contrast = operator.compute_mixture_contrast(fractions, scaled)
        fields.append(operator.scatter_fields(contrast, operator.solve_fields(contrast, operator.incident)))
    return min(float((other - fields[0]).norm() / fields[0].norm()) for other in fields[1:])
