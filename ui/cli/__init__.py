"""The `mwcam` command.

Each command reads its options, calls one public function and prints the result. Large libraries are imported
inside the command that needs them, so that `mwcam --help` starts quickly.
"""

from collections.abc import Sequence
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from recon.runtime import configure_process
from ui.cli import acquisition, evaluation, files, importing, reconstruction, ring, training
from ui.cli.error_handling import exit_on_error, exit_on_signal
from ui.cli.terminal import configure_streams, print_result


class _CommandGroup(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        with exit_on_signal():  # inside typer, which would otherwise catch the interrupt
            return super().invoke(ctx)


app = typer.Typer(
    cls=_CommandGroup,
    help="Run the microwave camera. With no command, open the window.",
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.add_typer(acquisition.app)
app.add_typer(reconstruction.app)
app.add_typer(files.app)
app.add_typer(importing.app)
app.add_typer(training.app)
app.add_typer(evaluation.app)
app.add_typer(ring.app, name="tomo", rich_help_panel="Ring tomography")


@app.callback(invoke_without_command=True)
def _run_default(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version and exit.")] = False,
) -> None:
    if version:
        from importlib import metadata

        print_result(f"mwcam {metadata.version('mwcam')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        acquisition.gui()


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line `arguments`, by default `sys.argv[1:]`, and exit with its status."""
    configure_process()
    configure_streams()
    with exit_on_error():
        app(args=arguments, prog_name="mwcam")
