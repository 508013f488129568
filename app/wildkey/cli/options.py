"""Options that several commands share."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from wildkey.tables.options import DateOrder

Out = Annotated[Path | None, typer.Option("--out", "-o", help="Write here. Its ending can choose the format.")]
Photos = Annotated[Path | None, typer.Option("--photos", help="Where a table's photos lie, if not beside it.")]
Encoding = Annotated[str | None, typer.Option("--encoding", help="A text table's encoding, such as cp1252.")]
Sheet = Annotated[str | None, typer.Option("--sheet", help="The sheet of a workbook that holds the table.")]
Dates = Annotated[DateOrder | None, typer.Option("--dates", help="How to read a date such as 02/06/2026.")]
Device = Annotated[str | None, typer.Option("--device", help="auto, cpu, cuda or cuda:N.")]
Ray = Annotated[
    str | None, typer.Option("--ray", metavar="ADDRESS", help="Share the work among this Ray cluster's computers.")
]
Replace = Annotated[bool, typer.Option("--replace", help="Replace the bundle that is already there.")]
ReplaceOutput = Annotated[bool, typer.Option("--replace", help="Replace a file that may have been edited.")]
Coordinates = Annotated[bool, typer.Option("--coordinates", help="Include where the photos were taken.")]


class Commands(TyperGroup):
    """Commands that refuse a second value for an option, which would otherwise silently replace the first."""

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:  # Typer keeps these types private
        resolved = _, command, rest = super().resolve_command(ctx, args)
        while isinstance(command, TyperGroup) and rest:
            command, rest = command.get_command(ctx, rest[0]), rest[1:]
        if command is not None:
            lenient = command.context_class(command, resilient_parsing=True)  # the command reports other mistakes
            _, _, given = command.make_parser(lenient).parse_args(list(rest))
            for option, uses in Counter(given).items():
                if uses > 1 and not option.multiple and not getattr(option, "is_flag", False):
                    ctx.fail(f"{option.opts[0]} takes one value, and was given {uses} times.")
        return resolved
