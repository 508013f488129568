"""Plot photos with a coloured map of their species or their cover, and a legend."""

import base64
import colorsys
import io
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image, ImageChops, ImageDraw, ImageFont, ImageStat

from wildkey.base.errors import InputError
from wildkey.cover.answer import CoverAnswer
from wildkey.photos.finding import PICTURE_ENDING
from wildkey.photos.formats import PHOTO_SUFFIXES
from wildkey.photos.regions import Region
from wildkey.plots.answer import PlotAnswer, PlotSpecies
from wildkey.records.entries import Entry, entries_of
from wildkey.records.exports.guard import OutputFiles, check_output_folder
from wildkey.records.record import PlotRecord, with_distinct_ids
from wildkey.tables import unused_name
from wildkey.taxonomy.taxa import Taxon

_SIDE, _LEGEND_WIDTH, _LINE = 1280, 520, 32
CHECKED, UNCHECKED = "Checked by a person", "Machine-identified, unverified"
_JPEG_NOISE = 6  # grey levels; other words differ by over 20
_OPACITY = 95  # of 255
_GOLDEN_TURN = 0.381966

Colour = tuple[int, int, int]


def check_folder(folder: Path) -> None:
    """Pictures get a folder of their own, so that nobody takes them for photos."""
    check_output_folder(folder, "pictures")
    for file in folder.glob("*"):
        if file.suffix.lower() in PHOTO_SUFFIXES and not file.name.endswith(PICTURE_ENDING) and file.name[0] != ".":
            raise InputError(f"{folder} holds photos, such as {file.name}. Give the pictures a folder of their own.")


def write_pictures(records: Iterable[PlotRecord], files: OutputFiles, folder: Path) -> None:
    """A record with both a list and a cover gets a picture of each."""
    taken: set[str] = set()
    for record in with_distinct_ids(records):
        stem = re.sub(r"[^\w.-]+", "_", record.id)[-120:].strip(".") or "plot"
        for answer in record.answers:
            name = unused_name(f"{stem}.cover" if isinstance(answer, CoverAnswer) else stem, taken)
            taken.add(name)
            checked = [record.uid] if _is_checked(record, answer) else []
            _annotated(record, answer).save(files.add(folder / f"{name}{PICTURE_ENDING}", checked), "JPEG", quality=88)


def preview_jpeg(answer: PlotAnswer | CoverAnswer) -> bytes | None:
    try:
        return base64.b64decode(answer.preview.partition(",")[2]) if answer.preview else None
    except ValueError:
        return None


def status_drawn(path: Path) -> str | None:
    """`CHECKED` or `UNCHECKED`, as the footer of one of these pictures reads. None for any other file."""
    try:
        with Image.open(path, formats=["JPEG"]) as picture:
            left = picture.width - _LEGEND_WIDTH + 20
            if not 0 < left <= _SIDE + 20:
                return None
            legend = picture.convert("L").crop((left, 0, picture.width, picture.height))
    except (OSError, Image.DecompressionBombError):
        return None
    for status in (CHECKED, UNCHECKED):
        font = ImageFont.load_default(20)
        words = Image.new("L", (round(font.getlength(status)), 20), "white")
        ImageDraw.Draw(words).text((0, 0), status, "dimgrey", font)
        for top in range(3 * _LINE, legend.height, _LINE):
            line = legend.crop((0, top, words.width, top + words.height))
            if ImageStat.Stat(ImageChops.difference(line, words)).mean[0] < _JPEG_NOISE:
                return status
    return None


def _is_checked(record: PlotRecord, answer: PlotAnswer | CoverAnswer) -> bool:
    return record.checked is not None and isinstance(answer, PlotAnswer)


def _annotated(record: PlotRecord, answer: PlotAnswer | CoverAnswer) -> Image.Image:
    if (jpeg := preview_jpeg(answer)) is None:
        raise InputError("Pictures need the photos: make the run with --previews.")
    scale = _SIDE / max(answer.width, answer.height)
    preview = Image.open(io.BytesIO(jpeg), formats=["JPEG"])
    photo = preview.convert("RGB").resize((round(answer.width * scale), round(answer.height * scale)))
    frame = Region(tuple((x * scale, y * scale) for x, y in answer.corners))
    if isinstance(answer, CoverAnswer):
        _draw_cover(photo, frame, answer)
        legend = [f"{each.label}  {each.percent:.1f}% ({each.low:.1f} to {each.high:.1f})" for each in answer.cover]
    else:
        entries = [entry for entry in entries_of(record) if entry.in_list]
        _draw_species(photo, frame, answer, [entry.taxon for entry in entries])
        legend = [f"{number}. {_legend(entry)}" for number, entry in enumerate(entries, start=1)]

    picture = Image.new("RGB", (photo.width + _LEGEND_WIDTH, max(photo.height, _LINE * (len(legend) + 5))), "white")
    picture.paste(photo)
    draw, font, left = ImageDraw.Draw(picture), ImageFont.load_default(20), photo.width + 20
    draw.polygon(frame.corners, outline="white", width=3)
    draw.text((left, _LINE // 2), _drawable(record.id), "black", font)
    for at, (line, colour) in enumerate(zip(legend, _colours(answer, len(legend)), strict=True)):
        top = _LINE * (at + 2)
        draw.rectangle((left, top, left + 22, top + 22), fill=colour)
        draw.text((left + 32, top), _drawable(line), "black", font)
    if not legend:
        draw.text((left, _LINE * 2), "No species was detected.", "black", font)
    status = CHECKED if _is_checked(record, answer) else UNCHECKED
    remark = "90% intervals." if isinstance(answer, CoverAnswer) else "Area isn't cover."
    footer = f"{status}. {remark}\n{_drawable(answer.model.name)} {answer.model.version}"
    draw.text((left, _LINE * (len(legend) + 3)), footer, "dimgrey", font)
    return picture


def _draw_species(photo: Image.Image, frame: Region, answer: PlotAnswer, present: list[Taxon]) -> None:
    draw, font = ImageDraw.Draw(photo, "RGBA"), ImageFont.load_default(20)
    columns, rows, keys = answer.map.columns, answer.map.rows, list(answer.candidates)
    cells = frame.parts(
        [(x / columns, y / rows, (x + 1) / columns, (y + 1) / rows) for y in range(rows) for x in range(columns)]
    )
    for number, taxon in enumerate(present, start=1):
        own = [
            cell for cell, owner in zip(cells, answer.map.cells, strict=True) if owner >= 0 and keys[owner] == taxon.key
        ]
        for cell in own:
            draw.polygon(cell.corners, fill=(*_colour(number), _OPACITY))
        if own:
            draw.text(own[len(own) // 2].corners[0], str(number), "white", font, stroke_width=3, stroke_fill="black")


def _draw_cover(photo: Image.Image, frame: Region, answer: CoverAnswer) -> None:
    palette = np.zeros((256, 4), np.uint8)
    palette[: len(answer.cover)] = [(*colour, _OPACITY) for colour in _colours(answer, len(answer.cover))]
    tints = Image.fromarray(palette[answer.map.cells()])
    photo_to_map = np.diag([tints.width, tints.height, 1]) @ np.linalg.inv(frame.homography())
    perspective = (photo_to_map / photo_to_map[2, 2]).ravel()[:8].tolist()
    placed = tints.transform(photo.size, Image.Transform.PERSPECTIVE, perspective)
    photo.paste(placed, mask=placed)


def _colours(answer: PlotAnswer | CoverAnswer, count: int) -> list[Colour]:
    """In the legend's order. A cover label has the same colour in every picture of its model."""
    if isinstance(answer, PlotAnswer):
        return [_colour(number) for number in range(1, count + 1)]
    plants = sorted(each.label for each in answer.cover if each.kind != "ground")
    ground = sorted(each.label for each in answer.cover if each.kind == "ground")
    colour_of = {label: _colour(number) for number, label in enumerate(plants, start=1)}
    for at, label in enumerate(ground):  # greys, so that soil never looks like a plant
        colour_of[label] = (level := 30 + 190 * at // len(ground), level, level)
    return [colour_of[each.label] for each in answer.cover]


def _legend(entry: Entry) -> str:
    score = f"  score {entry.taxon.score:.2f}" if isinstance(entry.taxon, PlotSpecies) else ""
    return entry.taxon.species + score + (f"  cover {entry.abundance}" if entry.abundance else "")


def _drawable(text: str) -> str:
    """Pillow's own font has no accents."""
    return unicodedata.normalize("NFKD", text.replace("×", "x")).encode("ascii", "ignore").decode()


def _colour(number: int) -> Colour:
    red, green, blue = (round(255 * part) for part in colorsys.hsv_to_rgb(number * _GOLDEN_TURN + 0.5, 0.85, 1))
    return red, green, blue
