"""Options that the offline commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from wildkey_training.training import OfflineTrainer


class Job(StrEnum):
    fungi = "fungi"
    plants = "plants"


class TrainedJob(StrEnum):
    """Cover can only be trained: there is no published model to import, and no paper to rerun."""

    fungi = "fungi"
    plants = "plants"
    cover = "cover"


BundlePath = Annotated[Path, typer.Argument(metavar="BUNDLE")]
_DATA = typer.Argument(help="A folder of species folders, a table, or an official download.", show_default=False)
Data = Annotated[list[Path], _DATA]
OptionalData = Annotated[list[Path] | None, _DATA]
ChecklistPath = Annotated[
    Path | None, typer.Option("--checklist", help="Accepted names, synonyms and local names, to keep in the bundle.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
RecipeName = Annotated[str, typer.Option("--recipe", help="default, fast (fungi), best, paper or a TOML file.")]
Backbones = Annotated[
    list[str] | None,
    typer.Option("--backbone", metavar="ID@SIZE", help="A network to use in place of the recipe's. May be repeated."),
]
Thumbnails = Annotated[bool, typer.Option("--thumbnails", help="Keep small copies of the photos as evidence.")]
CopyTo = Annotated[Path | None, typer.Option("--out", "-o", help="Write a new bundle, and leave this one as it is.")]


@contextmanager
def offline_trainer(device: str | None = None, ray: str | None = None) -> Iterator["OfflineTrainer"]:
    """The command's one engine, with the embedding cache on, and a scratch folder."""
    from wildkey.base.settings import Settings
    from wildkey.engine.engine import Engine
    from wildkey_training.training import OfflineTrainer

    with Engine(Settings.read(device=device), cached=True) as engine, TemporaryDirectory(prefix="wildkey-") as scratch:
        yield OfflineTrainer(engine, Path(scratch), ray)
