"""The commands that make or grow a bundle."""

from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wildkey.base.console import counted, finish, say, say_ignored, track
from wildkey.base.errors import InputError
from wildkey.cli.options import Dates, Device, Encoding, Photos, Ray, Replace, Sheet
from wildkey.tables import TableOptions
from wildkey_training.commands.options import (
    Backbones,
    BundlePath,
    ChecklistPath,
    CopyTo,
    Job,
    OptionalData,
    RecipeName,
    Thumbnails,
    TrainedJob,
    offline_trainer,
)

if TYPE_CHECKING:
    from wildkey.model.bundle import Bundle
    from wildkey.model.recipe import Recipe
    from wildkey.taxonomy.taxa import Taxa
    from wildkey_training.examples import Examples

NewBundle = Annotated[Path, typer.Option("--out", "-o", help="The bundle's folder.")]


def train(
    task: TrainedJob,
    out: NewBundle,
    data: OptionalData = None,
    checklist: ChecklistPath = None,
    recipe: RecipeName = "default",
    backbone: Backbones = None,
    seed: Annotated[int, typer.Option(min=0, max=10**6, help="The same seed gives the same bundle.")] = 0,
    thumbnails: Thumbnails = False,
    credit: Annotated[list[str] | None, typer.Option(help="A line for the model card. May be repeated.")] = None,
    demonstration: Annotated[
        bool, typer.Option("--demonstration", help="Make every answer say that the model is a demonstration.")
    ] = False,
    photos: Photos = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    dates: Dates = None,
    replace: Replace = False,
    device: Device = None,
    ray: Ray = None,
) -> None:
    """Train a bundle from labelled photos, or for cover from labelled points."""
    from wildkey.model.recipe import load_recipe
    from wildkey.model.saving import check_destination, save_bundle
    from wildkey.taxonomy.checklist import Checklist
    from wildkey.taxonomy.taxa import Taxa
    from wildkey_training.report import Report, wrote
    from wildkey_training.training import empty_bundle, learn

    check_destination(out, replace=replace)
    chosen, tables = load_recipe(task.value, recipe, backbone), TableOptions(photos, encoding, sheet, dates)
    if task is TrainedJob.cover:
        _refuse_for_cover(checklist=checklist, thumbnails=thumbnails)
        about = {"seed": seed, "credits": credit or [], "demonstration": demonstration}
        return _train_cover(chosen, about, data or [], tables, out, device, ray, replace=replace)
    names = Taxa(checklist=Checklist.read(checklist, tables) if checklist else None)
    examples = _read_examples(data, tables, names, task.value, has_checklist=checklist is not None)
    bundle = empty_bundle(chosen, seed).with_manifest(credits=credit or [], demonstration=demonstration)
    _say_licences(bundle)
    with offline_trainer(device, ray) as trainer:
        findings = learn(bundle, examples, trainer, thumbnails=thumbnails, with_whole_checklist=checklist is not None)
        bundle = save_bundle(findings.fit.bundle, out, replace=replace)
    _say(Report(findings, out).lines())
    finish(wrote(bundle), findings.problems)


def add(
    folder: BundlePath,
    data: OptionalData = None,
    checklist: ChecklistPath = None,
    out: CopyTo = None,
    thumbnails: Thumbnails = False,
    photos: Photos = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    dates: Dates = None,
    replace: Replace = False,
    device: Device = None,
    ray: Ray = None,
) -> None:
    """Add species, more photos, a checklist or a project's checks to a bundle. The old photos aren't needed."""
    from wildkey.model.edits import apply_checklist
    from wildkey.model.saving import revise_bundle
    from wildkey.project.store import is_project
    from wildkey.taxonomy.checklist import Checklist
    from wildkey_training import cover_training as cover
    from wildkey_training.listing import differences
    from wildkey_training.report import Report, wrote
    from wildkey_training.training import learn

    if data and any(map(is_project, data)):
        if len(data) > 1 or checklist:
            raise InputError("Add a project by itself, so that its figures before and after show what it taught.")
        return _add_project(folder, data[0], out, device, thumbnails=thumbnails, replace=replace)
    tables = TableOptions(photos, encoding, sheet, dates)
    problems: list[str] = []

    def grow(bundle: "Bundle") -> "Bundle":
        if bundle.recipe.task == "cover":
            _refuse_for_cover(checklist=checklist, thumbnails=thumbnails)
            bundle, skipped = cover.learn_points(bundle, cover.read_points(data or [], tables), trainer.engine, ray)
            _say(cover.report(bundle))
            problems.extend(skipped)
            return bundle
        if checklist:
            bundle = apply_checklist(before := bundle, Checklist.read(checklist, tables))
            _say(differences(before, bundle))
        examples = _read_examples(data, tables, bundle.taxa, bundle.recipe.task, has_checklist=checklist is not None)
        findings = learn(bundle, examples, trainer, thumbnails=thumbnails, with_whole_checklist=checklist is not None)
        _say(Report(findings, out or folder).lines())
        problems.extend(findings.problems)
        return findings.fit.bundle

    with offline_trainer(device, ray) as trainer:
        bundle = revise_bundle(folder, grow, out, replace=replace)
    finish(wrote(bundle), problems)


def _train_cover(
    recipe: "Recipe",
    about: Mapping[str, object],
    data: list[Path],
    tables: TableOptions,
    out: Path,
    device: str | None,
    ray: str | None,
    *,
    replace: bool,
) -> None:
    """`about` holds fields of the manifest."""
    from wildkey.cover.fitting import blank_bundle
    from wildkey.model.saving import save_bundle
    from wildkey.project.cover_model import project_bundle
    from wildkey.project.store import Project, is_project
    from wildkey_training import cover_training as cover
    from wildkey_training.report import wrote

    jobs = None if len(data) == 1 and is_project(data[0]) else cover.read_points(data, tables)
    bundle, problems = blank_bundle(recipe).with_manifest(**about), list[str]()
    _say_licences(bundle)
    with offline_trainer(device) as trainer:
        if jobs is None:
            bundle = project_bundle(Project(data[0]), bundle, trainer.engine, track)
        else:
            bundle, problems = cover.learn_points(cover.with_scale_of(bundle, jobs), jobs, trainer.engine, ray)
    bundle = save_bundle(bundle, out, replace=replace)
    _say(cover.report(bundle))
    finish(wrote(bundle), problems)


def _refuse_for_cover(**options: object) -> None:
    if given := [name for name, value in options.items() if value]:
        raise InputError(f"--{given[0]} is for fungi and plants. A cover bundle has only its points' labels.")


def _add_project(
    folder: Path, project_folder: Path, out: Path | None, device: str | None, *, thumbnails: bool, replace: bool
) -> None:
    from wildkey.cli.batch import answer_in_terminal
    from wildkey.model.saving import revise_bundle
    from wildkey.model.storage import open_bundle, read_manifest
    from wildkey.project.cover_model import project_bundle
    from wildkey.project.learning import note_saved, teach
    from wildkey.project.store import Project
    from wildkey.project.teaching import NothingToLearnError, Teacher
    from wildkey_training.report import wrote

    project, problems = Project(project_folder), list[str]()
    with offline_trainer(device) as trainer:
        if read_manifest(folder)[0].recipe.task == "cover":
            _refuse_for_cover(thumbnails=thumbnails)
            with_points = partial(project_bundle, project, engine=trainer.engine, track=track)
            return finish(wrote(revise_bundle(folder, with_points, out, replace=replace)))
        teacher = Teacher(project, trainer.engine, track, thumbnails, trainer)
        try:
            bundle = revise_bundle(folder, lambda before: teach(teacher, before, ""), out, replace=replace)
        except NothingToLearnError as error:
            if out:
                raise
            bundle, outcome = open_bundle(folder), str(error)
        else:
            outcome = wrote(bundle)
            if lesson := note_saved(project, bundle):
                _say(lesson.lines)
                problems = lesson.report.problems
        if answered := answer_in_terminal(project, bundle, trainer.engine, again=True):
            say(f"Answered {counted(answered, 'unchecked record')} again.")
    finish(outcome, problems)


def import_(
    model: Annotated[str, typer.Argument(help="`plantclef`, a hub id, a model's folder or a timm checkpoint.")],
    out: NewBundle,
    files: Annotated[Path | None, typer.Option("--from", help="For `plantclef`: the unpacked Zenodo files.")] = None,
    task: Job = Job.plants,
    classes: Annotated[Path | None, typer.Option(help="Names or ids, in the order of the model's outputs.")] = None,
    names: Annotated[Path | None, typer.Option(help="A table of `species_id` and `species`, in any order.")] = None,
    checklist: ChecklistPath = None,
    architecture: Annotated[str | None, typer.Option(help="A checkpoint's timm architecture.")] = None,
    recipe: Annotated[str, typer.Option(help="A TOML file that extends `imported`, for another tiling.")] = "imported",
    encoding: Encoding = None,
    sheet: Sheet = None,
    replace: Replace = False,
) -> None:
    """Turn a pretrained classifier into a bundle, with no training."""
    from wildkey.model.edits import apply_checklist
    from wildkey.model.saving import check_destination, save_bundle
    from wildkey.taxonomy.checklist import Checklist
    from wildkey_training.importing import Classifier, import_classifier, plantclef, tried_on_ground
    from wildkey_training.report import wrote
    from wildkey_training.trying_classifiers import tried_on_sample_photos

    check_destination(out, replace=replace)
    if files and model != "plantclef":
        raise InputError("--from is only for `plantclef`. Give another model's folder or file in its place.")
    tables = TableOptions(encoding=encoding, sheet=sheet)
    classifier = Classifier(model, task.value, classes, names, architecture, recipe, tables)
    with offline_trainer() as trainer:
        bundle = import_classifier(
            plantclef(classifier, files) if model == "plantclef" else classifier, trainer.scratch
        )
        if checklist:
            bundle = apply_checklist(bundle, Checklist.read(checklist, tables))
        if bundle.recipe.task == "fungi":
            bundle = tried_on_sample_photos(bundle, trainer.engine)
        else:
            bundle = tried_on_ground(bundle, trainer.engine)
        _say_licences(bundle)
        bundle = save_bundle(bundle, out, replace=replace)
    finish(wrote(bundle))


def _read_examples(
    data: list[Path] | None, tables: TableOptions, known: "Taxa", task: str, *, has_checklist: bool
) -> "Examples":
    from wildkey_training.examples import Examples

    if not data and not has_checklist:
        raise InputError("Give the labelled photos, as a folder or a table, or a --checklist.")
    examples = Examples.read(data, tables, known, may_be_plots=task == "plants") if data else Examples(known.copy())
    say_ignored(examples.ignored)
    _say(examples.notes)
    return examples


def _say(lines: Iterable[str]) -> None:
    for line in lines:
        say(line)


def _say_licences(bundle: "Bundle") -> None:
    for pin in bundle.manifest.backbones:
        if pin.non_commercial:
            say(f"{pin.id} is licensed {pin.licence}: this bundle is for non-commercial use only.")
        elif pin.licence == "unknown":
            say(f"{pin.id} states no licence. Check its terms before you use or share this bundle.")
