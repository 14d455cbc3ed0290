"""The choice of a method and its weights for a geometry, for planar and volume reconstruction."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from recon.geometry import Geometry
from recon.methods.registry import AUTO, get_method, list_network_names
from recon.methods.spec import MethodSpec, Modality
from recon.networks.valid_range import ValidRange
from recon.networks.weights import Weights, choose_weights

_ADAPT_ADVICE = (
    "To train for this geometry, run `mwcam adapt FILE lab.safetensors`, where FILE is the run or the "
    "camera's TOML file, and then pass --weights lab.safetensors"
)


class Selection(NamedTuple):
    """A method, and what limits its use.

    Attributes:
        spec: The method.
        weights: The weights of its network, if it has one.
        range_violation: Why those weights must not run on the geometry. Nothing overrides this.
        validation_failure: Why those weights must not run unless forced.
    """

    spec: MethodSpec
    weights: Weights | None = None
    range_violation: str | None = None
    validation_failure: str | None = None


def select_method(name: str, modality: Modality, path: str | Path | None, geometry: Geometry) -> Selection:
    """Look up a method, and check its weights against `geometry`.

    Args:
        name: The method. "auto" is the network in `path`, or else the preferred network of `modality`.
        modality: "planar" or "volume".
        path: A weights file, or None for the bundled weights.
        geometry: The geometry of the measurement.

    Raises:
        InputError: The method is unknown, or `path` does not hold its network.
    """
    if name != AUTO and not (spec := get_method(name, modality)).network:
        return Selection(spec)
    weights = choose_weights(list_network_names(modality) if name == AUTO else [name], path)
    violation = find_range_violation(weights, geometry)
    return Selection(
        get_method(weights.method, modality),
        weights,
        violation and f"{violation}. {_ADAPT_ADVICE}",
        weights.find_validation_failure(),
    )


def get_valid_range(weights: Weights) -> ValidRange:
    """Return the geometries and media that the network in `weights` was trained for."""
    return ValidRange.from_dict(weights.card["network"]["coverage"])


@lru_cache(maxsize=16)
def find_range_violation(weights: Weights, geometry: Geometry) -> str | None:
    """Return a message for the first parameter of `geometry` outside the range of `weights`, or None."""
    return get_valid_range(weights).find_range_violation(geometry)
