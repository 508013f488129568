"""The commands that measure a bundle on labelled photos."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wildkey.base.console import counted, finish, say, say_ignored
from wildkey.base.errors import InputError
from wildkey.cli.options import Dates, Device, Encoding, Photos, Ray, Replace, ReplaceOutput, Sheet
from wildkey.fungi.options import FungiOptions
from wildkey.plots.options import PlotOptions
from wildkey.tables import TableOptions
from wildkey_training.commands.options import (
    AsJson,
    Backbones,
    BundlePath,
    CopyTo,
    Data,
    Job,
    RecipeName,
    offline_trainer,
)

if TYPE_CHECKING:
    from wildkey.model.bundle import Bundle


def evaluate(
    folder: BundlePath,
    data: Data,
    as_json: AsJson = False,
    report: Annotated[Path | None, typer.Option(help="Also write this HTML file.")] = None,
    replace: ReplaceOutput = False,
    all_views: Annotated[bool, typer.Option("--all-views", help="Fungi: look at all 11 views.")] = False,
    photos: Photos = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    dates: Dates = None,
    device: Device = None,
    ray: Ray = None,
) -> None:
    """Measure a bundle on labelled photos, labelled plots, a checked run or photos' true cover."""
    from wildkey.model.storage import open_bundle
    from wildkey.records.exports.guard import Guard
    from wildkey.records.run import Run
    from wildkey_training.evaluation.cover import evaluate_cover
    from wildkey_training.evaluation.display import print_figures
    from wildkey_training.evaluation.fungi import Trial, fungi_figures, run_trials
    from wildkey_training.evaluation.html_report import html_report
    from wildkey_training.evaluation.labelled_plots import LabelledPlots
    from wildkey_training.evaluation.plots import plot_figures, run_plot_trials
    from wildkey_training.examples import Examples

    bundle, tables, guard = (
        open_bundle(folder),
        TableOptions(photos, encoding, sheet, dates),
        Guard(data, replace=replace),
    )
    if report:
        if report.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"--report {report} must end in .html.")
        guard.check(report)
    trials: list[Trial] = []
    with offline_trainer(device) as trainer:
        if bundle.recipe.task == "fungi":
            examples = Examples.read(data, tables, bundle.taxa)
            say_ignored(examples.ignored)
            run = Run(bundle, FungiOptions(top_k=5, all_views=all_views, thumbnails=False))
            trials, problems = run_trials(examples, run, trainer.engine, ray)
            figures, count = fungi_figures(trials), counted(len(trials), "observation")
            if unknown := figures["unknown_species_observations"]:
                say(f"{unknown} observations are of species that the bundle doesn't know; accuracy leaves them out.")
            if seen := figures["seen_in_training"]:
                say(f"{seen} observations have photos that the bundle was trained on, which flatters it.")
        elif all_views:
            raise InputError(f"--all-views is for fungi, and this bundle is for {bundle.recipe.task}.")
        elif bundle.recipe.task == "cover":
            figures, problems = evaluate_cover(bundle, data, tables, trainer.engine, ray)
            count = counted(figures["photos"], "photo")
        else:
            labelled = LabelledPlots.read(data, bundle.taxa, tables)
            plots, problems = run_plot_trials(labelled, Run(bundle, PlotOptions()), trainer.engine, ray)
            figures, count = plot_figures(plots, labelled.taxa, bundle.taxa), counted(len(plots), "plot")
    typer.echo(json.dumps(figures | {"model": vars(bundle.info)}, indent=1)) if as_json else print_figures(figures)
    if report:
        with guard.text(report) as file:
            file.write(html_report(bundle.info, figures, trials, trainer.engine.settings))
    finish(f"Evaluated {bundle.info.name} {bundle.version} on {count}.", problems)


def fit_threshold(
    folder: BundlePath,
    plots: Annotated[list[Path], typer.Argument(help="Tables of labelled plots, or checked runs.", show_default=False)],
    out: CopyTo = None,
    photos: Photos = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    dates: Dates = None,
    replace: Replace = False,
    device: Device = None,
) -> None:
    """Fit a plants bundle's threshold on your own labelled plots."""
    from wildkey.model.saving import revise_bundle
    from wildkey.records.run import Run
    from wildkey_training.evaluation.labelled_plots import LabelledPlots
    from wildkey_training.evaluation.plots import best_threshold, held_out_f1, mean_f1, run_plot_trials

    problems: list[str] = []

    def with_threshold(bundle: "Bundle") -> "Bundle":
        labelled = LabelledPlots.read(plots, bundle.taxa, TableOptions(photos, encoding, sheet, dates))
        trials, skipped = run_plot_trials(labelled, Run(bundle, PlotOptions()), trainer.engine)
        problems.extend(skipped)
        if unknown := [labelled.taxa[label].species for label in range(len(bundle.taxa), len(labelled.taxa))]:
            say(f"The bundle doesn't know {len(unknown)} of the labelled species: {'; '.join(unknown)}")
        held_out = held_out_f1(trials)
        say(f"F1 was {mean_f1(trials):.3f} at threshold {trials[0].answer.settings.threshold:g}.")
        say(f"With fitting, and whole plots held out, it is {held_out:.3f}.")
        figures = bundle.manifest.validation | {"plots": len(trials), "f1": round(held_out, 4)}
        return bundle.with_calibration(threshold_from_plots=best_threshold(trials)).with_manifest(validation=figures)

    with offline_trainer(device) as trainer:
        saved = revise_bundle(folder, with_threshold, out, replace=replace, task="plants")
    threshold = saved.manifest.calibration.threshold_from_plots
    finish(f"Wrote {saved.folder}, version {saved.version}, with threshold {threshold:g}.", problems)


def ablate(
    task: Job,
    train: Annotated[Path, typer.Argument(help="The training photos.")],
    test: Annotated[Path, typer.Argument(help="Labelled photos or plots to measure on.")],
    recipe: RecipeName = "paper",
    backbone: Backbones = None,
    seeds: Annotated[int, typer.Option(min=1)] = 5,
    imported: Annotated[Path | None, typer.Option(help="Plants: an imported bundle, as the third scorer.")] = None,
    as_json: AsJson = False,
    device: Device = None,
) -> None:
    """Rerun a paper's ablations from cached embeddings."""
    from wildkey.model.recipe import load_recipe
    from wildkey.model.storage import open_bundle
    from wildkey_training.ablations import Ablation
    from wildkey_training.evaluation.display import print_figures
    from wildkey_training.examples import Examples

    with offline_trainer(device) as trainer:
        ablation = Ablation(load_recipe(task.value, recipe, backbone), Examples.read([train]), test, trainer)
        table = ablation.table(seeds, open_bundle(imported, "plants") if imported else None)
    typer.echo(json.dumps(table, indent=1)) if as_json else print_figures({"ablations": table})
