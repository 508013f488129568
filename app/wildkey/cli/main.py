"""The `wildkey` command. Commands import torch only when they run."""

import argparse
import logging
from importlib.metadata import entry_points
from typing import Annotated

import typer

from wildkey import __version__
from wildkey.base.console import say
from wildkey.base.errors import WildkeyError
from wildkey.base.settings import Settings
from wildkey.cli import change, embed, export, keys, project, runs, serve
from wildkey.cli.options import Commands
from wildkey.engine.process import configure_process

app = typer.Typer(
    cls=Commands, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)


@app.callback(invoke_without_command=True)
def wildkey(version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False) -> None:
    """Name fungi and the plants in a vegetation plot from photos."""
    if version:
        typer.echo(__version__)
        raise typer.Exit
    configure_process(Settings.read(device=_device_option()))


def _device_option() -> str | None:
    """Read ahead of the command that takes it, since a cap on GPU memory is set for one card."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--device", nargs="?")
    return parser.parse_known_args()[0].device


for command in (serve.serve, runs.identify, runs.survey, runs.cover, export.export, change.change, embed.embed):
    app.command()(command)
app.add_typer(keys.app)
app.add_typer(project.app)
for plugin in entry_points(group="wildkey.commands"):
    app.add_typer(plugin.load())


class _Say(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def main() -> None:
    for package in ("wildkey", "wildkey_training"):
        logging.getLogger(package).handlers = [_Say(logging.WARNING)]  # what library code has to tell the user
    try:
        app()
    except WildkeyError as error:
        say(f"Error: {error}")
        raise SystemExit(1) from None
    except OSError as error:
        say(f"Error: {error.filename or 'writing'}: {error.strerror or error}.")
        raise SystemExit(1) from None
