"""The report on change as text, JSON, a spreadsheet or a web page."""

from collections.abc import Iterator
from typing import TextIO

from wildkey.base.console import printable
from wildkey.records.change.page import PhotoSource, write_page
from wildkey.records.change.report import ChangeReport, Comparison, PlotChange, Sighting
from wildkey.tables import write_table

CHANGE_FORMATS = ("table", "json", "csv", "html")

_OF_A_SIGHTING = ["listed", "source", "score", "percent", "low", "high", "code", "cover_source"]
_HEADINGS = [
    "plot_id", "date_before", "date_after", "species", "is_taxon", "change", "is_real", "cover_change", "reason",
    *(f"{heading}_{when}" for when in ("before", "after") for heading in _OF_A_SIGHTING),
    "record_id_before", "record_id_after",
]  # fmt: skip


def write_report(report: ChangeReport, format: str, file: TextIO, photo_of: PhotoSource | None = None) -> None:
    """`format` is one of `CHANGE_FORMATS`. Only `html` shows photos."""
    match format:
        case "json":
            file.write(report.model_dump_json() + "\n")
        case "csv":
            write_table(file, _HEADINGS, (map(row.get, _HEADINGS) for row in _rows(report)))
        case "html":
            write_page(report, file, photo_of)
        case _:
            file.writelines(printable(line) + "\n" for line in _lines(report))


def _lines(report: ChangeReport) -> Iterator[str]:
    yield from (report.summary, "")
    for plot in report.plots:
        if not plot.comparisons:
            yield from (f"{plot.plot_id}: only one visit, on {plot.visits[0].date}.", "")
        for comparison in plot.comparisons:
            yield f"{plot.plot_id}, {comparison.before} to {comparison.after}: {comparison.outcome}"
            for each in comparison.species:
                if each.change != "unchanged":
                    yield f"  {each.verdict:<20} {each.species}: {each.before} -> {each.after}. {each.reason}"
            yield ""
    yield from (f"Left out {record.id}: {record.cause}" for record in report.left_out)
    yield f"Methods: {report.methods}"


def _rows(report: ChangeReport) -> Iterator[dict[str, object]]:
    """What wasn't compared has a row too, with the cause as its reason."""
    for plot in report.plots:
        if not plot.comparisons:
            facts = {"plot_id": plot.plot_id, "date_before": plot.visits[0].date}
            yield {**facts, "change": "not compared", "reason": "The plot has only one visit."}
        for comparison in plot.comparisons:
            yield from _rows_of(plot, comparison)
    for record in report.left_out:
        reason = f"{record.id}: {record.cause}"
        yield {"plot_id": record.plot_id, "change": "not compared", "reason": reason, "record_id_before": record.uid}


def _rows_of(plot: PlotChange, comparison: Comparison) -> Iterator[dict[str, object]]:
    pair: dict[str, object] = {"plot_id": plot.plot_id}
    for when, visit in (("before", comparison.before), ("after", comparison.after)):
        pair |= {f"date_{when}": visit.date, f"record_id_{when}": "; ".join(map(str, visit.uids))}
    if not comparison.species:
        yield pair | {"change": "not compared" if comparison.refusal else "unchanged", "reason": comparison.refusal}
    if comparison.note:
        yield pair | {"change": "not compared", "reason": comparison.note}
    for each in comparison.species:
        yield pair | vars(each) | _cells(each.before, "before") | _cells(each.after, "after")


def _cells(sighting: Sighting, when: str) -> dict[str, object]:
    cover = vars(sighting.abundance) | {"cover_source": sighting.abundance.source} if sighting.abundance else {}
    return {f"{heading}_{when}": cell for heading, cell in (cover | vars(sighting)).items()}
