import pytest
import torch

from recon import CellGrid, Geometry, InputError, Medium, PlanarOperator
from recon.ring.cross_section import Grid
from recon.ring.operator import RingOperator
from recon.ring.scan import Ring, create_circle_points


def create_planar_case():
    grid = CellGrid((6, 6, 8), 3e-3, (0.01, 0, -0.005))
    operator = PlanarOperator(Geometry(shape=(12, 16), pitch_m=7e-3), grid, [0, 110], tolerance=1e-6)
    x, y, z = (torch.linspace(-1, 1, len(axis)) for axis in operator.axes_m)
    blob = (-3 * (x**2 + y[:, None] ** 2 + z[:, None, None] ** 2)).exp()
    return operator, torch.stack([73 - 60 * blob, 1 + 0.5 * blob])


def create_ring_case():
    ring = Ring(create_circle_points(6, 0.1), create_circle_points(5, 0.11), (0.5e9, 1e9), Medium(10, 0.05))
    values = torch.rand(2, 16, 16, generator=torch.Generator().manual_seed(0))
    return RingOperator(ring, Grid(0.1, 16), tolerance=1e-6), torch.stack(
        [10 + 15 * values[0], 0.05 + 0.3 * values[1]]
    )


@pytest.mark.parametrize("create_case", [create_planar_case, create_ring_case])
@pytest.mark.parametrize("quantity", [0, 1], ids=["permittivity", "conductivity"])
def test_gradient_passes_dot_product_and_finite_difference_checks(create_case, quantity):
    operator, maps = create_case()
    generator = torch.Generator().manual_seed(1)
    direction = torch.zeros_like(maps)
    direction[quantity] = 0.01 * maps[quantity] * (torch.rand(maps.shape[1:], generator=generator) - 0.3)
    above, below = operator(*(maps + direction)), operator(*(maps - direction))
    fields = operator(*maps.requires_grad_())

    # <J v, w> = <v, J^H w>, with J v from forward solves alone and J^H w from the adjoint solve.
    tangent = (above - below) / 2
    cotangent = tangent * torch.randn(fields.shape, dtype=fields.dtype, generator=generator).add(0.5 + 1j)
    (pulled_back,) = torch.autograd.grad(fields, maps, cotangent, retain_graph=True)
    expected = (tangent * cotangent.conj()).sum().real
    assert float((pulled_back * direction).sum()) == pytest.approx(float(expected), rel=0.01)

    def compute_loss(values):
        return (values - fields.detach() + tangent / tangent.norm()).abs().square().sum()

    (gradient,) = torch.autograd.grad(compute_loss(fields), maps)
    expected = (compute_loss(above) - compute_loss(below)) / 2
    assert float((gradient * direction).sum()) == pytest.approx(float(expected), rel=0.01)


def test_mixture_of_pure_samples_matches_their_contrast():
    operator, (permittivity, _) = create_planar_case()
    is_fat, media = permittivity < 45, torch.tensor([[5.0, 0.1]])
    expected = operator.compute_contrast(torch.where(is_fat, 5.0, 73.0), torch.where(is_fat, 0.1, 1.0))
    assert torch.allclose(operator.compute_mixture_contrast(is_fat[None].float(), media), expected, atol=1e-3)


def test_planar_operator_rejects_wrong_shape():
    operator, maps = create_planar_case()
    with pytest.raises(InputError, match=r"conductivity has shape \(24, 32\).*\(24, 24, 32\)"):
        operator(maps[0], maps[1, 0])
