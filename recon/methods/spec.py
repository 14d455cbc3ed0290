"""The description of one reconstruction method."""

import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from recon.errors import InputError

Modality = Literal["planar", "volume", "ring"]
TISSUE_MAPS = ("permittivity", "conductivity")


@dataclass(frozen=True)
class MethodSpec:
    """A reconstruction method. Import paths have the form "package.module:name" and resolve on first use.

    Attributes:
        name: The value of `--method`, which output files record.
        modality: The kind of scan that the method takes.
        summary: A noun phrase for help texts.
        implementation: The import path of the method's function, or a user's function itself.
        outputs: The maps that the method produces.
        options: The keyword options that the method accepts.
        network: The import path of the network class whose weights have this method's name.
        trainer: The import path of the function that trains that network.
        source_hash: The SHA-256 of the file that defines a user's function.
    """

    name: str
    modality: Modality
    summary: str
    implementation: str | Callable[..., Any] = field(repr=False)
    outputs: tuple[str, ...] = TISSUE_MAPS
    options: tuple[str, ...] = ()
    network: str | None = None
    trainer: str | None = None
    source_hash: str | None = None

    @property
    def is_custom(self) -> bool:
        return self.source_hash is not None

    def load_implementation(self) -> Callable[..., Any]:
        """Import and return the method's function."""
        function = self.implementation
        return pkgutil.resolve_name(function) if isinstance(function, str) else function

    def load_network_class(self) -> Any:
        """Import and return the class that `network` names."""
        assert self.network is not None, f"{self.name} has no network"
        return pkgutil.resolve_name(self.network)

    def load_trainer(self) -> Callable[..., Any]:
        """Import and return the function that `trainer` names."""
        assert self.trainer is not None, f"{self.name} has no trainer"
        return pkgutil.resolve_name(self.trainer)

    def select_options(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """Return the items of `options` that this method accepts."""
        return {name: value for name, value in options.items() if name in self.options}

    def validate_options(self, options: Mapping[str, Any]) -> None:
        """Raise `InputError` for the first item of `options` that is set and that this method lacks."""
        reject_options({name: v for name, v in options.items() if name not in self.options}, self.name)


def reject_options(options: Mapping[str, Any], context: str) -> None:
    """Raise `InputError` if any of `options` is set, that is, neither None nor False.

    Args:
        options: Values by option name.
        context: What the options do not apply to, such as "a volume".
    """
    for name, value in options.items():
        if value is not None and value is not False:
            raise InputError(f"the option {name} does not apply to {context}, got {value}")
