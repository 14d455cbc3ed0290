"""Look-up of reconstruction methods by name."""

from recon.errors import InputError
from recon.methods.builtin import BUILTIN_METHODS
from recon.methods.spec import MethodSpec, Modality

AUTO = "auto"
"""The name that selects the best method that is valid for the input."""
CURRENTS_ONLY = "backprop"
"""The planar method that every image starts with, and that a rejected frame falls back on."""
CUSTOM_METHOD_SYNTAX = "FILE.py:FUNCTION or PACKAGE.MODULE:FUNCTION"


def list_methods(modality: Modality | None = None, *, trainable: bool = False) -> list[MethodSpec]:
    """Return the built-in methods, in order of preference.

    Args:
        modality: Keep only the methods of this modality.
        trainable: Keep only the methods that have a trainer, one for each network.
    """
    return [
        spec
        for spec in BUILTIN_METHODS
        if modality in (None, spec.modality) and (spec.trainer is not None or not trainable)
    ]


def list_method_names(modality: Modality) -> tuple[str, ...]:
    """Return "auto" and the names of the built-in methods of `modality`."""
    return AUTO, *(spec.name for spec in list_methods(modality))


def list_network_names(modality: Modality) -> list[str]:
    """Return the names of the methods of `modality` that need weights, in order of preference."""
    return [spec.name for spec in list_methods(modality) if spec.network]


def get_method(name: str, modality: Modality) -> MethodSpec:
    """Return the method called `name`.

    Args:
        name: A built-in name, "file.py:function" or "package.module:function". The last two run the user's
            module, so `name` must never come from a data file.
        modality: The kind of scan to reconstruct.

    Raises:
        InputError: `modality` has no such method, or the user's function cannot be loaded.
    """
    for spec in list_methods(modality):
        if spec.name == name:
            return spec
    if ":" in name or name.endswith(".py"):
        from recon.methods.custom import load_custom_method

        return load_custom_method(name, modality)
    raise InputError(
        f"there is no method {name!r} for {modality} reconstruction: choose from "
        f"{', '.join(list_method_names(modality))}, or name a function as {CUSTOM_METHOD_SYNTAX}"
    )


def find_network(name: str) -> MethodSpec:
    """Return the trainable method called `name`, of any modality. This never runs a user's code.

    Raises:
        InputError: No network has this name.
    """
    networks = {spec.name: spec for spec in list_methods(trainable=True)}
    if name not in networks:
        raise InputError(f"there is no network {name!r}: choose from {', '.join(networks)}")
    return networks[name]
