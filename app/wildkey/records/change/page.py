"""The report on change as one HTML file, which holds its photos and loads nothing."""

from collections.abc import Callable, Iterable, Iterator
from html import escape
from typing import TextIO
from uuid import UUID

from wildkey.photos.photo import jpeg_uri
from wildkey.records.change.report import ChangeReport, Comparison, PlotChange

PhotoSource = Callable[[UUID], bytes | None]  # a record's photo, as a JPEG with no metadata

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>Change between visits</title>
<style>
body { font: 16px/1.45 system-ui, sans-serif; color: #1d241e; max-width: 70rem; margin: 2rem auto; padding: 0 1rem; }
h2 { border-top: 1px solid #c9d1c9; margin-top: 2.5rem; padding-top: 1rem; }
h3 { font-size: 1rem; }
.photos { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(16rem, 45%), 1fr)); gap: 0.75rem; }
figure { margin: 0; break-inside: avoid; }
img { display: block; max-width: 100%; max-height: 32rem; }
figcaption, .unreal { color: #59635a; }
table { border-collapse: collapse; width: 100%; }
th, td { border-bottom: 1px solid #e1e6e1; padding: 0.25rem 0.6rem; text-align: left; vertical-align: top; }
.real td:nth-child(-n + 2) { font-weight: 600; }
.real { background: #fdf3d8; }
</style>
<h1>Change between visits</h1>
"""
_HEADINGS = ["Species", "Change", "Before", "After", "Cover change (points)", "Why"]


def write_page(report: ChangeReport, file: TextIO, photo_of: PhotoSource | None) -> None:
    file.write(_HEAD)
    file.writelines(line + "\n" for line in _body(report, photo_of))


def _body(report: ChangeReport, photo_of: PhotoSource | None) -> Iterator[str]:
    yield _element("p", report.summary)
    for plot in report.plots:
        if plot.comparisons:
            yield _element("h2", f"Plot {plot.plot_id}")
            yield from _photos(plot, photo_of)
            for comparison in plot.comparisons:
                yield from _comparison(comparison)
    alone = [plot for plot in report.plots if not plot.comparisons]
    if alone or report.left_out:
        yield "<h2>Not compared</h2><ul>"
        yield from (_element("li", f"{plot.plot_id}: only one visit, on {plot.visits[0].date}.") for plot in alone)
        yield from (_element("li", f"{record.id}: {record.cause}") for record in report.left_out)
        yield "</ul>"
    yield from ("<h2>Methods</h2>", _element("p", report.methods), "</html>")


def _photos(plot: PlotChange, photo_of: PhotoSource | None) -> Iterator[str]:
    yield '<div class="photos">'
    for visit in plot.visits:
        for name, uid in zip(visit.ids, visit.uids, strict=False):
            jpeg, caption = photo_of(uid) if photo_of else None, f"{visit.date}, {name}"
            picture = f'<img alt="{escape(caption)}" src="{jpeg_uri(jpeg)}">' if jpeg else ""
            yield f"<figure>{picture}{_element('figcaption', caption if jpeg else f'{caption}: no photo')}</figure>"
    yield "</div>"


def _comparison(comparison: Comparison) -> Iterator[str]:
    yield _element("h3", f"{comparison.before} to {comparison.after}: {comparison.outcome}")
    if differences := [each for each in comparison.species if each.change != "unchanged"]:
        yield f"<table><tr>{_cells('th', _HEADINGS)}</tr>"
        for each in differences:
            points = "" if each.cover_change is None else f"{each.cover_change:+.1f}"
            cells = [each.species, each.verdict, str(each.before), str(each.after), points, each.reason]
            yield f'<tr class="{"real" if each.is_real else "unreal"}">{_cells("td", cells)}</tr>'
        yield "</table>"
    if unchanged := [each.species for each in comparison.species if each.change == "unchanged" and each.after.listed]:
        yield _element("p", f"At both visits: {', '.join(unchanged)}.")


def _cells(tag: str, texts: Iterable[str]) -> str:
    return "".join(_element(tag, text) for text in texts)


def _element(tag: str, text: str) -> str:
    return f"<{tag}>{escape(text)}</{tag}>"
