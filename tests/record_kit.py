"""Records made by hand, with no model, and what the tests of exports share."""

import csv
import io
import shutil
import zipfile
from pathlib import Path
from uuid import uuid4
from xml.etree import ElementTree

import numpy as np
import pytest

from kit import wildkey
from wildkey.cover.answer import CoverAnswer, CoverMap, CoverSettings, LabelCover, kind_of
from wildkey.plots.decision import decide
from wildkey.records.abundance import GivenAbundance, parse_abundance
from wildkey.records.record import CoverRecord, ListEdit, PlotRecord, read_run
from wildkey.taxonomy.taxa import Taxon

DAISY, GRASS, CLOVER = "Bellis perennis", "Poa annua", "Trifolium repens"
RUNS = Path(__file__).with_name("runs")
(_TEMPLATE,) = (record.answer for record in read_run(RUNS / "season-2025.jsonl"))


def _facts(plot, date, fields):
    name = f"{plot}-{date}"
    return {"id": name, "uid": uuid4(), "plot_id": plot, "date": date, "filenames": [f"{name}.jpg"]} | fields


def _model(version):
    return _TEMPLATE.model.model_copy(update={"version": version})


def listed(plot, date, scores, *, checked=None, given=None, version="v1", settings=None, **fields):
    """`scores` and `given` are by species. The threshold is 0.5, and a cover with no % sign is a code."""
    species = _TEMPLATE.species[0].model_copy(update={"common_name": None, "taxon_id": None})
    candidates = [
        species.model_copy(update={"species": name, "genus": name.split()[0], "score": score})
        for name, score in scores.items()
    ]
    chosen = _TEMPLATE.settings.model_copy(update={"threshold": 0.5} | (settings or {}))
    area = _TEMPLATE.map.model_copy(update={"cells": [0 if scores else -1] * len(_TEMPLATE.map.cells)})
    answer = _TEMPLATE.model_copy(update=decide(candidates, area, chosen) | {"model": _model(version), "preview": None})
    return PlotRecord(
        **_facts(plot, date, fields),
        answer=answer,
        checked=None if checked is None else [Taxon(species=name) for name in checked],
        abundances=[
            GivenAbundance(taxon=Taxon(species=name), abundance=parse_abundance(text, "braun-blanquet"), by="Di")
            for name, text in (given or {}).items()
        ],
    )


def edited(record, accepted=(), rejected=()):
    choices = dict.fromkeys(accepted, True) | dict.fromkeys(rejected, False)
    record.edits = [ListEdit(taxon=Taxon(species=name), is_present=is_in, by="Di") for name, is_in in choices.items()]
    return record


def measured(plot, date, covers, *, version="c1", **fields):
    """`covers` gives each label its percent, low and high. The map's left half is the first label."""
    labels = [
        LabelCover(label=label, percent=percent, low=low, high=high, kind=kind_of(label))
        for label, (percent, low, high) in covers.items()
    ]
    answer = CoverAnswer(
        **_TEMPLATE.model_dump(include={"taken", "width", "height", "corners"}),
        cover=labels,
        map=CoverMap.of(np.array([[0, len(labels) - 1]], np.uint8)),
        preview=None,
        settings=CoverSettings(tiles=4, training_photos=5, training_points=500, own_points=0),
        notice="Measured.",
        model=_model(version),
    )
    return CoverRecord(**_facts(plot, date, fields), answer=answer)


def saved(*records, name="run.jsonl"):
    Path(name).write_text("".join(record.model_dump_json() + "\n" for record in records), "utf-8")
    return name


@pytest.fixture(autouse=True)
def among_runs(tmp_path, monkeypatch):
    """A test module that imports this works in a copy of runs/."""
    shutil.copytree(RUNS, tmp_path / "work")
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("WILDKEY_CACHE_DIR", str(tmp_path / "cache"))


def archive(run, *options):
    """Its occurrences, its events and its eml.xml."""
    wildkey("export", run, "--out", "a.zip", *options)
    with zipfile.ZipFile("a.zip") as opened:
        texts = {name: opened.read(name).decode() for name in opened.namelist()}
    tables = (list(csv.DictReader(io.StringIO(texts.get(f"{kind}.csv", "")))) for kind in ("occurrence", "event"))
    return *tables, ElementTree.fromstring(texts["eml.xml"])
