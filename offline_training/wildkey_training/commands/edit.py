"""`wildkey bundle`: looking into a bundle, and correcting it without its photos."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wildkey.base.console import finish, say
from wildkey.base.errors import InputError
from wildkey_training.commands.options import AsJson, BundlePath, offline_trainer

if TYPE_CHECKING:
    from wildkey.model.bundle import Bundle

PHOTO_HELP = "A photo's id, its file, or the name that it was trained under."

app = typer.Typer(no_args_is_help=True, help="Look into a bundle, or correct it. The old photos aren't needed.")


@app.command("list")
def list_(
    folder: BundlePath,
    species: Annotated[str | None, typer.Option(help="Show this species' photos.")] = None,
    photos: Annotated[bool, typer.Option("--photos", help="Show every photo.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show a bundle's species and photos."""
    from wildkey.model.storage import open_bundle
    from wildkey_training.listing import Listing

    listing = Listing.of(open_bundle(folder), species)
    if as_json:
        typer.echo(listing.model_dump_json(indent=1))
    else:
        listing.print(with_photos=photos or species is not None)


@app.command()
def remove(
    folder: BundlePath,
    species: Annotated[list[str] | None, typer.Option(help="A species, with its photos. May be repeated.")] = None,
    photo: Annotated[list[str] | None, typer.Option(help=f"{PHOTO_HELP} May be repeated.")] = None,
) -> None:
    """Remove species or photos."""
    from wildkey.model import edits

    def edit(bundle: "Bundle") -> "Bundle":
        labels = {bundle.taxa.label_of(name) for name in species or ()}
        photos = {position for name in photo or () for position in edits.find_photos(bundle, name, with_every_box=True)}
        return edits.remove(bundle, species=labels, photos=photos)

    if not species and not photo:
        raise InputError("Say what to remove, with --species NAME or --photo ID_OR_FILE.")
    if _is_cover(folder):
        from wildkey.cover import edits as cover

        return _revise_cover(folder, lambda bundle: cover.remove(bundle, labels=species or (), photos=photo or ()))
    _revise(folder, edit)


@app.command()
def relabel(
    folder: BundlePath,
    photo: Annotated[str, typer.Argument(metavar="ID_OR_FILE", help=PHOTO_HELP)],
    name: Annotated[str, typer.Argument(help="The species that it really shows. It may be new to the bundle.")],
) -> None:
    """Move a photo to another species."""
    from wildkey.model import edits

    if _is_cover(folder):
        raise InputError("A cover bundle's labels belong to points. `wildkey add` a table that gives them new ones.")
    _revise(folder, lambda bundle: edits.relabel_photos(bundle, edits.find_photos(bundle, photo), name))


@app.command()
def rename(folder: BundlePath, old: str, new: str) -> None:
    """Give a species another name. The old one stays as an alias."""
    from wildkey.model import edits

    if _is_cover(folder):
        from wildkey.cover.edits import rename_label

        return _revise_cover(folder, lambda bundle: rename_label(bundle, old, new))
    _revise(folder, lambda bundle: edits.rename_species(bundle, bundle.taxa.label_of(old), new), only_names=True)


@app.command()
def merge(folder: BundlePath, source: Annotated[str, typer.Argument(metavar="FROM")], into: str) -> None:
    """Make two species one. The first one's name stays as an alias."""
    from wildkey.model import edits

    if _is_cover(folder):
        from wildkey.cover.edits import merge_labels

        return _revise_cover(folder, lambda bundle: merge_labels(bundle, source, into))
    _revise(folder, lambda bundle: edits.merge_species(bundle, *map(bundle.taxa.label_of, (source, into))))


@app.command()
def undo(
    folder: BundlePath,
    forget: Annotated[bool, typer.Option("--forget", help="Keep the change, and delete what would undo it.")] = False,
) -> None:
    """Take back the last change."""
    from wildkey.model.saving import forget_last_change, undo_last_change
    from wildkey_training.report import wrote

    if forget:
        forget_last_change(folder)
        finish(f"Nothing from before the last change to {folder} is kept.")
    else:
        finish(wrote(undo_last_change(folder)))


def _is_cover(folder: Path) -> bool:
    from wildkey.model.storage import read_manifest

    return read_manifest(folder)[0].recipe.task == "cover"


def _revise_cover(folder: Path, edit: Callable[["Bundle"], "Bundle"]) -> None:
    from wildkey.model.saving import revise_bundle
    from wildkey_training.cover_training import report

    saved = revise_bundle(folder, edit)
    say("\n".join(report(saved)))
    _finish(saved, folder)


def _revise(folder: Path, edit: Callable[["Bundle"], "Bundle"], *, only_names: bool = False) -> None:
    from wildkey.model.fitting import fit
    from wildkey.model.saving import revise_bundle
    from wildkey_training.listing import differences
    from wildkey_training.report import held_out_lines

    def edit_and_fit(bundle: "Bundle") -> "Bundle":
        edited = edit(bundle)
        if len(edited.taxa) < 2:
            raise InputError("A model needs at least two species, so nothing was changed.")
        lines = list(differences(bundle, edited))
        if not (only_names and all(head.fits_slowly for head in bundle.recipe.heads)):
            fitted = fit(edited, trainer.engine, trainer)
            edited, lines = fitted.bundle, [*lines, *held_out_lines(fitted)]
        for line in lines:
            say(line)
        return edited

    with offline_trainer() as trainer:
        saved = revise_bundle(folder, edit_and_fit)
    _finish(saved, folder)


def _finish(saved: "Bundle", folder: Path) -> None:
    from wildkey.model.saving import undo_folder
    from wildkey_training.report import wrote

    kept = undo_folder(folder)
    finish(
        wrote(saved)
        + (f" `wildkey bundle undo` brings the earlier one back from {kept.name}." if kept.is_dir() else "")
    )
