"""`wildkey serve`."""

from pathlib import Path
from typing import Annotated

import typer

from wildkey.base.errors import InputError
from wildkey.cli.options import Device


def serve(
    host: Annotated[str | None, typer.Option(help="The address to listen on. [default: 127.0.0.1]")] = None,
    port: Annotated[int | None, typer.Option(help="[default: 8000]")] = None,
    fungi: Annotated[list[Path] | None, typer.Option(help="A fungi bundle, or `none`. [default: the starter]")] = None,
    plants: Annotated[
        list[Path] | None, typer.Option(help="A plants bundle, or `none`. [default: the starter]")
    ] = None,
    cover: Annotated[list[Path] | None, typer.Option(help="A cover bundle, from `wildkey train cover`.")] = None,
    model: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=BUNDLE", help="A bundle to serve by name, or a folder of bundles. Repeat it."),
    ] = None,
    project: Annotated[Path | None, typer.Option(help="A folder that keeps records and people's checks.")] = None,
    keys: Annotated[list[Path] | None, typer.Option(help="A file of named keys, from `wildkey keys add`.")] = None,
    workers: Annotated[int | None, typer.Option(help="How many processes answer requests. [default: 1]")] = None,
    device: Device = None,
) -> None:
    """Run the web page and the HTTP API."""
    from wildkey.service.server import serve
    from wildkey.service.settings import ServiceSettings

    several_bundles = "To serve several bundles, use --model NAME=BUNDLE."
    serve(
        ServiceSettings.read(
            host=host,
            port=port,
            fungi=_only(fungi, "--fungi", several_bundles),
            plants=_only(plants, "--plants", several_bundles),
            cover=_only(cover, "--cover", several_bundles),
            models=model or None,
            keys_file=_only(keys, "--keys", "Keep all keys in one file."),
            project=project,
            workers=workers,
            device=device,
        )
    )


def _only(paths: list[Path] | None, option: str, advice: str) -> Path | None:
    if paths and len(paths) > 1:
        raise InputError(f"{option} was given more than once. {advice}")
    return paths[0] if paths else None
