"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from recon.errors import InputError

ConfigOption = Annotated[
    Path | None,
    typer.Option("--config", metavar="FILE", help="The camera's TOML file. Without one, the virtual bench."),
]
PhantomOption = Annotated[
    str | None,
    typer.Option(
        "--phantom",
        metavar="NAME|FILE",
        help="The phantom in the virtual tank: a built-in name, TOML, NPZ, NIfTI, NRRD or MetaImage.",
    ),
]
SeedOption = Annotated[
    int, typer.Option("--seed", min=0, metavar="N", help="Seed of the virtual bench's noise and elements.")
]
OverwriteOption = Annotated[bool, typer.Option("--overwrite", help="Replace the output if it exists.")]


def reject_options(context: str, **options: Any) -> None:
    if given := [f"--{name}" for name, value in options.items() if value is not None]:
        raise InputError(f"{' and '.join(given)} cannot be used with {context}")
