"""Lossy dielectrics: coupling liquids and tissue.

Time dependence is exp(+jwt), so loss is a negative imaginary part.
"""

import cmath
import math
import re
from dataclasses import dataclass

from recon.errors import InputError

LIGHT_SPEED = 299_792_458.0
VACUUM_PERMITTIVITY = 8.8541878188e-12
REFERENCE_FREQUENCY_HZ = 2.45e9
PHANTOM_LIQUID_TEMPERATURE_C = 25.0


def compute_loss_per_conductivity(frequency_hz: float) -> float:
    """Return the magnitude of the imaginary relative permittivity that 1 S/m causes at `frequency_hz`."""
    return 1 / (2 * math.pi * frequency_hz * VACUUM_PERMITTIVITY)


@dataclass(frozen=True)
class Medium:
    """Relative permittivity, and conductivity in S/m. Both are independent of frequency."""

    permittivity: float
    conductivity: float

    def __post_init__(self) -> None:
        if not 1 <= self.permittivity < math.inf:
            raise InputError(f"permittivity must be a number of at least 1, not {self.permittivity}")
        if not 0 <= self.conductivity < math.inf:
            raise InputError(f"conductivity must be a number of at least 0 S/m, not {self.conductivity}")

    def evaluate(self, frequency_hz: float) -> Medium:
        """Return the permittivity and conductivity at `frequency_hz`."""
        return self

    def compute_complex_permittivity(self, frequency_hz: float) -> complex:
        """Return the complex relative permittivity at `frequency_hz`."""
        medium = self.evaluate(frequency_hz)
        return complex(
            medium.permittivity, -medium.conductivity * compute_loss_per_conductivity(frequency_hz)
        )

    def compute_wavenumber(self, frequency_hz: float) -> complex:
        """Return the complex wavenumber at `frequency_hz`, in rad/m."""
        vacuum_wavenumber = 2 * math.pi * frequency_hz / LIGHT_SPEED
        return vacuum_wavenumber * cmath.sqrt(self.compute_complex_permittivity(frequency_hz))


def _convert_to_medium(permittivity: complex, frequency_hz: float, extra_conductivity: float) -> Medium:
    conductivity = -permittivity.imag / compute_loss_per_conductivity(frequency_hz)
    return Medium(permittivity.real, conductivity + extra_conductivity)


@dataclass(frozen=True)
class ColeColeModel:
    """eps(w) = `optical_permittivity` + sum of delta / (1 + (j w tau)^(1 - alpha)) + sigma / (j w eps0).

    Each of `poles` is (delta, tau in s, alpha), and sigma is `static_conductivity` in S/m.
    """

    optical_permittivity: float
    static_conductivity: float
    poles: tuple[tuple[float, float, float], ...]

    def evaluate(self, frequency_hz: float) -> Medium:
        """Return the permittivity and effective conductivity at `frequency_hz`."""
        permittivity = self.optical_permittivity + sum(
            delta / (1 + (2j * math.pi * frequency_hz * tau_s) ** (1 - alpha))
            for delta, tau_s, alpha in self.poles
        )
        return _convert_to_medium(permittivity, frequency_hz, self.static_conductivity)


def water(
    temperature_c: float, frequency_hz: float = REFERENCE_FREQUENCY_HZ, extra_conductivity: float = 0.0
) -> Medium:
    """Compute water as one Debye pole (Kaatze, J. Chem. Eng. Data 34, 371, 1989).

    Args:
        temperature_c: Temperature, from 0 to 60 C.
        frequency_hz: Frequency in Hz.
        extra_conductivity: Conductivity of dissolved salts, in S/m.

    Raises:
        InputError: `temperature_c` is out of range.
    """
    if not 0 <= temperature_c <= 60:
        raise InputError(f"the model of water is valid from 0 to 60 C, not at {temperature_c} C")
    kelvin = temperature_c + 273.15
    static = 10 ** (1.94404 - 0.001991 * temperature_c)
    optical = 5.77 - 0.0274 * temperature_c
    relaxation_s = 3.745e-15 * (1 + 7e-5 * (kelvin - 300.65) ** 2) * math.exp(2295.7 / kelvin)
    permittivity = optical + (static - optical) / (1 + 2j * math.pi * frequency_hz * relaxation_s)
    return _convert_to_medium(permittivity, frequency_hz, extra_conductivity)


# Pure Triton X-100, from the phantom calculator of the GeePs laboratory.
_TRITON = ColeColeModel(3.51, 0.066, ((2.58, 41.6e-12, 0),))


@dataclass(frozen=True)
class LiquidModel:
    """Water with `triton_percent` of Triton X-100 by volume, mixed by Boettcher's law.

    Only the water's contribution depends on temperature.
    """

    triton_percent: float = 0.0

    def __post_init__(self) -> None:
        if not 0 <= self.triton_percent <= 100:
            raise InputError(f"the Triton X-100 content must be 0 to 100 %, not {self.triton_percent:g} %")

    @classmethod
    def from_name(cls, name: str) -> LiquidModel:
        """Parse "water", or "triton-N" for N % of Triton X-100 by volume.

        Raises:
            InputError: `name` is neither.
        """
        if not (match := re.fullmatch(r"water|triton-(\d+(?:\.\d+)?)", name.strip().lower())):
            raise InputError(
                f'the liquid must be "water" or "triton-N", with N % of Triton X-100 by volume, not {name!r}'
            )
        return cls(float(match[1] or 0))

    @property
    def name(self) -> str:
        return f"triton-{self.triton_percent:g}" if self.triton_percent else "water"

    def compute_medium(
        self,
        temperature_c: float,
        frequency_hz: float = REFERENCE_FREQUENCY_HZ,
        extra_conductivity: float = 0.0,
    ) -> Medium:
        """Compute the liquid's permittivity and conductivity. The arguments are those of `water`."""
        if not self.triton_percent:
            return water(temperature_c, frequency_hz, extra_conductivity)
        solvent = water(temperature_c, frequency_hz).compute_complex_permittivity(frequency_hz)
        triton = _TRITON.evaluate(frequency_hz).compute_complex_permittivity(frequency_hz)
        # Boettcher's law is 2 e^2 + linear e - triton solvent = 0; the other root has a negative real part.
        linear = solvent - 2 * triton - 3 * (1 - self.triton_percent / 100) * (solvent - triton)
        mixture = (cmath.sqrt(linear**2 + 8 * triton * solvent) - linear) / 4
        return _convert_to_medium(mixture, frequency_hz, extra_conductivity)

    def shift_medium(
        self,
        measured: Medium,
        *,
        measured_at_c: float,
        temperature_c: float,
        frequency_hz: float,
        measured_at_hz: float | None = None,
    ) -> Medium:
        """Add to a measured medium the change that this model predicts for another temperature or frequency.

        Args:
            measured: The values at `measured_at_c` and `measured_at_hz`.
            measured_at_c: Temperature of the measurement, in C.
            temperature_c: Temperature of the result, in C.
            frequency_hz: Frequency of the result, in Hz.
            measured_at_hz: Frequency of the measurement; by default `frequency_hz`.

        Raises:
            InputError: A temperature is outside 0 to 60 C.
        """
        before = self.compute_medium(measured_at_c, measured_at_hz or frequency_hz)
        after = self.compute_medium(temperature_c, frequency_hz)
        return Medium(
            max(measured.permittivity + (after.permittivity - before.permittivity), 1.0),
            max(measured.conductivity + (after.conductivity - before.conductivity), 0.0),
        )


TISSUE_MODELS = {
    # Gabriel, Lau and Gabriel, Phys. Med. Biol. 41, 2271 (1996).
    "skin-dry": ColeColeModel(4, 0.0002, ((32, 7.234e-12, 0), (1100, 32.48e-9, 0.2))),
    "skin-wet": ColeColeModel(
        4, 0.0004, ((39, 7.958e-12, 0.1), (280, 79.58e-9, 0), (3e4, 1.592e-6, 0.16), (3e4, 1.592e-3, 0.2))
    ),
    "muscle": ColeColeModel(
        4, 0.2, ((50, 7.234e-12, 0.1), (7000, 353.7e-9, 0.1), (1.2e6, 318.3e-6, 0.1), (2.5e7, 2.274e-3, 0))
    ),
    # Lazebnik et al., Phys. Med. Biol. 52, 2637 and 6093 (2007), fitted from 0.5 to 20 GHz.
    "fat-low": ColeColeModel(2.908, 0.020, ((1.200, 16.88e-12, 0.069),)),
    "fat-median": ColeColeModel(3.140, 0.036, ((1.708, 14.65e-12, 0.061),)),
    "fat-high": ColeColeModel(4.031, 0.083, ((3.654, 14.12e-12, 0.055),)),
    "gland-low": ColeColeModel(9.941, 0.462, ((26.60, 10.90e-12, 0.003),)),
    "gland-median": ColeColeModel(7.821, 0.713, ((41.48, 10.66e-12, 0.047),)),
    "gland-high": ColeColeModel(6.151, 0.809, ((48.26, 10.26e-12, 0.049),)),
    "tumour-median": ColeColeModel(6.749, 0.794, ((50.09, 10.50e-12, 0.051),)),
}


def _evaluate_model(model: str, frequency_hz: float) -> Medium:
    if model in TISSUE_MODELS:
        return TISSUE_MODELS[model].evaluate(frequency_hz)
    return LiquidModel.from_name(model).compute_medium(PHANTOM_LIQUID_TEMPERATURE_C, frequency_hz)


@dataclass(frozen=True)
class Tissue(Medium):
    """A named material of a phantom, whose `permittivity` and `conductivity` are those at 2.45 GHz.

    `name` is its role, such as "gland" or "tumour". At other frequencies both values change in proportion to
    those of `model`, a key of `TISSUE_MODELS` or the name of a liquid. Without a model they are constant.
    """

    name: str
    model: str | None = None

    def evaluate(self, frequency_hz: float) -> Medium:
        if self.model is None or frequency_hz == REFERENCE_FREQUENCY_HZ:
            return Medium(self.permittivity, self.conductivity)
        reference, value = (_evaluate_model(self.model, f) for f in (REFERENCE_FREQUENCY_HZ, frequency_hz))
        return Medium(
            max(self.permittivity * value.permittivity / reference.permittivity, 1.0),
            self.conductivity * value.conductivity / reference.conductivity,
        )


_NOMINAL_MATERIALS = {
    "skin": Tissue(42, 1.6, "skin", "skin-wet"),
    "fat": Tissue(5, 0.1, "fat", "fat-median"),
    "gland": Tissue(44, 1.5, "gland", "gland-median"),
    "tumour": Tissue(53, 1.8, "tumour", "tumour-median"),
    "plastic": Tissue(3, 0.01, "plastic"),
}
MATERIALS = (*_NOMINAL_MATERIALS, *TISSUE_MODELS, "water", "triton-30")
"""Names for `get_material`. Triton X-100 takes any percentage."""


def get_material(name: str) -> Tissue:
    """Return the nominal tissue, measured tissue or liquid (at 25 C) of one of `MATERIALS`.

    Raises:
        InputError: There is no material `name`.
    """
    key = name.strip().lower()
    if key in _NOMINAL_MATERIALS:
        return _NOMINAL_MATERIALS[key]
    if key not in MATERIALS and not key.startswith("triton-"):
        raise InputError(f"there is no material {name!r}: choose from {', '.join(MATERIALS)}")
    medium = _evaluate_model(key, REFERENCE_FREQUENCY_HZ)
    return Tissue(medium.permittivity, medium.conductivity, key.partition("-")[0], key)
