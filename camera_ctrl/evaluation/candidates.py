"""The methods that one study compares."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from recon.methods.registry import AUTO, get_method, list_network_names
from recon.methods.spec import MethodSpec, Modality
from recon.networks.weights import Weights, choose_weights


@dataclass(frozen=True)
class Candidate:
    """A method to score.

    Attributes:
        method: The `method` argument of the reconstruction.
        spec: The method that it names.
        weights: The weights of its network. For a method without one, those of the study's first network,
            which define the geometry and the no-measurement baseline.
    """

    method: str
    spec: MethodSpec
    weights: Weights

    @property
    def options(self) -> dict[str, Any]:
        """The keywords of the reconstruction. Weights are scored even if they failed validation."""
        is_network = self.spec.network is not None
        return {
            "method": self.method,
            "weights": self.weights.path if is_network else None,
            "force": is_network,
        }


def select_candidates(modality: Modality, method: str | None, path: str | Path | None) -> list[Candidate]:
    """Return the methods to score, the one of most interest first.

    Args:
        modality: "planar" or "volume".
        method: A network is scored alone, and any other method beside the networks. None scores the networks.
        path: A weights file, whose network then replaces the bundled ones.

    Raises:
        InputError: The method is unknown, or `path` does not hold its network.
    """
    spec = None if method in (None, AUTO) else get_method(str(method), modality)
    names = [spec.name] if spec and spec.network else list_network_names(modality)
    networks = [choose_weights(names, path)] if path else [choose_weights([name]) for name in names]
    candidates = [Candidate(each.method, get_method(each.method, modality), each) for each in networks]
    if spec and not spec.network:
        candidates.insert(0, Candidate(str(method), spec, networks[0]))
    return candidates
