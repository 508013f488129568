"""`wildkey check`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wildkey.base.console import say
from wildkey.base.settings import Settings
from wildkey.cli.options import Device

if TYPE_CHECKING:
    from wildkey_training.checking import Report


def check(
    photos: Annotated[
        list[Path] | None, typer.Argument(help="Photos or folders to check on. [default: generated photos]")
    ] = None,
    fungi: Annotated[Path | None, typer.Option(help="A fungi bundle, or `none`. [default: the starter]")] = None,
    plants: Annotated[Path | None, typer.Option(help="A plants bundle, or `none`. [default: the starter]")] = None,
    cover: Annotated[Path | None, typer.Option(help="A cover bundle. [default: none]")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
    device: Device = None,
) -> None:
    """Run each fast step beside the plain way, and say which are on here. Fails if one gives wrong answers."""
    from wildkey_training.checking import check_machine

    report = check_machine(Settings.read(fungi=fungi, plants=plants, cover=cover, device=device), photos or [])
    typer.echo(report.model_dump_json(indent=1) if as_json else _as_text(report))
    if not report.passed:
        say("Failed: answers from the steps marked WRONG would differ from the plain way's.")
        raise typer.Exit(1)
    say("Passed: every step that is on gives the plain way's answers.")


def _as_text(report: "Report") -> str:
    machine = report.machine
    lines = [
        f"Device: {machine.device}, {machine.threads} threads, torch {machine.torch}, CUDA {machine.cuda or 'none'}",
        f"Card: {machine.card or 'none in use'}" + (f", {machine.memory_gb:g} GB" if machine.memory_gb else ""),
        f"Driver: {machine.driver or 'none found'}",
        *(f"Random weights stand in for {name}." for name in report.random_weights),
    ]
    for backbone in dict.fromkeys(result.backbone for result in report.steps):
        lines += ["", backbone or "All backbones", f"  {'Step':<20}{'':<7}{'Agreement':>9}{'ms saved':>10}  Why"]
        for result in (result for result in report.steps if result.backbone == backbone):
            state = "WRONG" if result.fault == "disagreed" else "on" if result.on else "off"
            agreement = "" if result.agreement is None else f"{result.agreement:.4f}"
            saved = "" if result.milliseconds_saved is None else f"{result.milliseconds_saved:,.2f}"
            lines.append(f"  {result.step:<20}{state:<7}{agreement:>9}{saved:>10}  {result.why}")
    return "\n".join(lines)
