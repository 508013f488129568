"""`wildkey change`: what is called real, what is refused, and what the reports hold."""

import csv
import hashlib
import io
import random
import re
from pathlib import Path

import pytest

from kit import draw, encode, wildkey
from record_kit import (
    CLOVER,
    DAISY,
    GRASS,
    among_runs,  # noqa: F401
    edited,
    listed,
    measured,
    saved,
)
from wildkey.records.abundance import Abundance, parse_abundance
from wildkey.records.change.comparing import report_change
from wildkey.records.change.cover_rule import judge_cover

THEN, NOW = "2025-06-13", "2026-06-11"


def comparison(*records):
    (plot,) = report_change(records).plots
    (only,) = plot.comparisons
    return only


def verdicts(*records):
    return {each.species: each.verdict for each in comparison(*records).species if each.change != "unchanged"}


def test_the_report_says_when_only_the_lists_were_compared():
    before, after = listed("A", THEN, {DAISY: 0.9}), listed("A", NOW, {DAISY: 0.9})
    assert comparison(before, after).note is None
    before.cover = measured("A", THEN, {"moss": (40, 38, 42)}).answer
    assert comparison(before, after).outcome.startswith("No real change. Cover wasn't compared: a model has measured")
    assert "Compared only in part: 1 comparison." in report_change([before, after]).summary


def test_an_edit_to_one_unchecked_list_is_shown_and_is_no_real_change():
    before = listed("A", THEN, {DAISY: 0.95})
    after = edited(listed("A", NOW, {DAISY: 0.95, GRASS: 0.95}), accepted=[CLOVER], rejected=[DAISY, GRASS])
    assert verdicts(before, after) == {DAISY: "uncertain: lost", CLOVER: "uncertain: gained"}
    changes = comparison(before, after).species
    assert all(each.after.source == "person" and "a person's word" in each.reason for each in changes)


def test_only_a_score_that_moves_far_is_a_real_change():
    before = listed("A", THEN, {DAISY: 0.95, GRASS: 0.51, "Zea mays": 0.9})
    after = listed("A", NOW, {CLOVER: 0.95, GRASS: 0.49, "Zea mays": 0.6})
    assert verdicts(after, before) == {DAISY: "lost", CLOVER: "gained", GRASS: "uncertain: lost"}
    assert comparison(listed("A", THEN, {GRASS: 0.51}), listed("A", NOW, {GRASS: 0.49})).changed is False


def test_a_near_miss_is_a_gain_unless_a_person_checked_a_list():
    before, after = listed("A", THEN, {DAISY: 0.9}), listed("A", NOW, {DAISY: 0.9, CLOVER: 0.49})
    after.answer.below_threshold[0].boxes = []  # not at the plot's edge
    assert verdicts(before, after) == {CLOVER: "gained"}
    assert verdicts(before, edited(after.model_copy(), rejected=[CLOVER])) == {}
    after.checked = after.answer.species
    assert verdicts(before, after) == {}


def test_each_visit_is_compared_with_the_next_whatever_the_order_of_records():
    records = [listed(plot, f"{year}-06-01", {DAISY: 0.9}) for plot in ("A10", "A2") for year in (2024, 2025, 2026)]
    records[4].plot_id = "a2 "
    random.Random(1).shuffle(records)
    plots = report_change(records).plots
    assert [plot.plot_id.upper().strip() for plot in plots] == ["A2", "A10"]
    assert [(each.before.date[:4], each.after.date[:4]) for each in plots[0].comparisons] == [
        ("2024", "2025"), ("2025", "2026")
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("later", "cause"),
    [
        ({"version": "v2"}, "different models"),
        ({"settings": {"threshold": 0.3}}, "threshold 0.5 and 0.3"),
        ({"settings": {"grids": [7]}}, "different settings (grids"),
        ({"settings": {"blended_visits": 2}}, "--blend-visits"),
    ],
)
def test_unchecked_lists_that_were_made_differently_are_refused(later, cause):
    before, after = listed("A", THEN, {DAISY: 0.9}), listed("A", NOW, {CLOVER: 0.9}, **later)
    said = wildkey("change", saved(before, name="1.jsonl"), saved(after, name="2.jsonl"), "-o", "c.csv", status=1).err
    assert cause in said and "have a person check both" in said and not Path("c.csv").exists()
    before.checked, after.checked = before.answer.species, after.answer.species
    assert verdicts(before, after) == {DAISY: "lost", CLOVER: "gained"}


@pytest.mark.parametrize(("share", "is_refused"), [(0.6, True), (0.95, False)])
def test_a_frame_is_not_compared_with_a_whole_photo(share, is_refused):
    def frame(record, share):
        right, bottom = record.answer.width * share, record.answer.height * share
        record.answer.corners = [(0, 0), (right, 0), (right, bottom), (0, bottom)]
        return record

    lists = listed("A", THEN, {}), listed("A", NOW, {DAISY: 0.95})
    for before, after in (lists, [measured("A", date, {DAISY: (100, 99, 100)}) for date in (THEN, NOW)]):
        assert ("needs its corners" in comparison(frame(before, share), frame(after, 1)).outcome) is is_refused
        assert not comparison(before, frame(after, 0.9)).refusal


def test_a_photos_shape_is_no_setting():
    assert not comparison(listed("A", THEN, {}), listed("A", NOW, {}, settings={"tiles": 99})).refusal


def test_what_a_person_added_to_one_list_is_no_loss_from_an_unchecked_one():
    before = listed("A", THEN, {DAISY: 0.95}, checked=[DAISY, GRASS], settings={"threshold": 0.4})
    assert verdicts(before, listed("A", NOW, {})) == {DAISY: "lost", GRASS: "uncertain: lost"}
    retaught = listed("A", NOW, {}, version="v2")
    assert set(verdicts(before, retaught).values()) == {"uncertain: lost"}
    assert "No gain or loss could be confirmed" in comparison(before, retaught).outcome


def test_a_species_that_is_gained_brings_its_whole_cover():
    after = listed("A", NOW, {}, checked=[DAISY, GRASS], given={DAISY: "30%"})
    assert [each.cover_change for each in comparison(listed("A", THEN, {}, checked=[]), after).species] == [30, None]


def test_a_renamed_species_is_no_change():
    after = listed("A", NOW, {"Bellis nova": 0.9}, checked=["Bellis nova"], version="v2")
    after.answer.species[0].aliases = (DAISY,)
    assert verdicts(listed("A", THEN, {DAISY: 0.9}, checked=[DAISY]), after) == {}


@pytest.mark.parametrize(
    ("before", "after", "is_real"),
    [
        ("r", "1", False), ("1", "2a", False), ("1", "2", False), ("2b", "3", False), ("2", "2b", False),
        ("+", "2a", True), ("1", "2b", True), ("2", "4", True), ("3", "5", True),
        ("10%", "15%", False), ("10%", "20%", True), ("1%", "2%", False), ("80%", "95%", True),
        ("5-40%", "45%", False), ("3", "55%", False), ("3", "80%", True),
    ],
)  # fmt: skip
def test_a_persons_covers_must_lie_more_than_one_class_or_their_error_apart(before, after, is_real):
    covers = [parse_abundance(text, "braun-blanquet") for text in (before, after)]
    assert judge_cover(*covers)[0] is judge_cover(*reversed(covers))[0] is is_real


def test_a_person_and_a_model_never_show_a_real_change_in_cover():
    assert not judge_cover(parse_abundance("5%"), Abundance(percent=60, low=59, high=61, source="model"))[0]


def test_measured_cover_changes_where_the_intervals_lie_apart():
    before = {"soil": (70, 67, 73), DAISY: (20, 18, 22), "moss": (9.8, 8, 12), GRASS: (0.1, 0, 1), CLOVER: (0.1, 0, 1)}
    after = {
        "soil": (55, 52, 58),
        DAISY: (24.3, 22.2, 26),
        "moss": (9.8, 8, 12),
        GRASS: (10, 8, 12),
        CLOVER: (1, 0.2, 2),
    }
    visits = measured("A", THEN, before), measured("A", NOW, after)
    assert verdicts(*visits) == {
        GRASS: "gained", "soil": "decreased", CLOVER: "uncertain: gained", DAISY: "uncertain: increased"
    }  # fmt: skip
    assert [each.cover_change for each in comparison(*visits).species] == [9.9, -15, 0.9, 4.3, 0]
    assert "different models" in comparison(visits[0], measured("A", NOW, after, version="c2")).refusal
    assert "only a species list" in comparison(visits[0], listed("A", NOW, {DAISY: 0.9})).refusal


def test_a_list_and_a_cover_of_one_photo_are_one_visit():
    lists = saved(listed("A", THEN, {DAISY: 0.9}), listed("A", NOW, {DAISY: 0.9}), name="lists.jsonl")
    covers = [measured("A", THEN, {DAISY: (5, 4, 6)}), measured("A", NOW, {DAISY: (15, 13, 17)})]
    (pair,) = wildkey("change", lists, saved(*covers), "--format", "json").json["plots"][0]["comparisons"]
    assert len(pair["after"]["ids"]) == 1
    assert [(each["change"], each["is_real"], each["cover_change"]) for each in pair["species"]] == [
        ("increased", True, 10)
    ]
    other_model = measured("A", NOW, {DAISY: (15, 13, 17)}, version="c2")
    (pair,) = wildkey("change", lists, saved(covers[0], other_model), "--format", "json").json["plots"][0][
        "comparisons"
    ]
    assert not pair["changed"] and "different models" in pair["species"][0]["reason"]


def test_photos_of_one_day_are_pooled_and_more_photos_prove_no_gain():
    before = [listed("A", THEN, {DAISY: 0.95, CLOVER: 0.95}), listed("A", THEN, {GRASS: 0.95})]
    after = [listed("A", NOW, {GRASS: 0.95}), listed("A", NOW, {DAISY: 0.95})]
    assert verdicts(*before, *after) == {CLOVER: "lost"}
    assert verdicts(*before, after[0]) == {CLOVER: "uncertain: lost", DAISY: "uncertain: lost"}
    halves = [listed("A", NOW, {}, checked=names, given=dict.fromkeys(names, "40%")) for names in ([DAISY], [])]
    whole = listed("A", THEN, {}, checked=[DAISY], given={DAISY: "20%"})
    assert [(each.change, each.cover_change) for each in comparison(whole, *halves).species] == [("unchanged", 0)]


def test_records_with_no_place_among_the_visits_are_listed_with_the_cause():
    def unnamed(stem, date):
        return listed(stem, date, {DAISY: 0.9}, id=stem, filenames=[f"{date[:4]}/{stem}.JPG"])

    failed = listed("F", NOW, {})
    failed.answer = None
    records = [unnamed(stem, date) for stem in ("IMG_0001", "B7") for date in (THEN, NOW)]
    run = saved(*records, listed("C", NOW, {}), listed("D", None, {}), failed)
    ran = wildkey("change", run, "--format", "json", status=3)
    assert [(plot["plot_id"], len(plot["comparisons"])) for plot in ran.json["plots"]] == [("B7", 1), ("C", 0)]
    causes = [re.match(r"It has no ([\w ]+)", each["cause"])[1] for each in ran.json["left_out"]]
    assert causes == ["plot id", "plot id", "date", "answer"]
    assert "matched by the photo's name: 1 plot" in ran.err and "only one visit: 1 plot" in ran.err
    rows = csv.DictReader(io.StringIO(wildkey("change", run, "--format", "csv", status=3).out))
    assert [row["change"] for row in rows] == ["unchanged", *["not compared"] * 5]
    assert "same plot_id and different dates" in wildkey("change", saved(listed("C", NOW, {})), status=1).err


@pytest.mark.parametrize(("folders", "plots"), [(("2025", "June 2026"), ["A1"]), (("east", "west"), None)])
def test_photos_of_one_name_are_one_plot_only_in_folders_that_name_years(folders, plots):
    names = [f"{folder}/A1.jpg" for folder in folders]
    records = (listed(name, date, {}, filenames=[name]) for name, date in zip(names, (THEN, NOW), strict=True))
    assert [plot.plot_id for plot in report_change(records).plots] == (plots or names)


@pytest.mark.parametrize("format", ["table", "json", "csv", "html"])
def test_a_report_tells_the_change_and_no_position(format):
    place = {"coordinates": (55.123456, 12.654321), "columns": {"lat": "55.123456"}, "details": {"site": "TQ 183 768"}}
    run = saved(
        listed("=<b>\x1b", THEN, {DAISY: 0.95}, checked=[DAISY], given={DAISY: "+"}, **place),
        listed("=<b>\x1b", NOW, {DAISY: 0.95}, checked=[DAISY, CLOVER], given={DAISY: "3"}, **place),
    )
    text = wildkey("change", run, "--format", format).out
    assert all(word in text for word in (CLOVER, "gained", "increased")) and not re.search("55.12|TQ 183", text)
    assert format == "csv" or all(fact in text for fact in ("Wildkey 0.", "version v1", "threshold 0.5", "adjacent"))
    assert {"table": "\x1b", "json": "\x1b", "csv": "\n=", "html": "<b>"}[format] not in text


def test_the_page_holds_the_photos_that_the_run_was_made_from():
    records = []
    for number, date in enumerate((THEN, NOW)):
        (path := Path(f"photos/{date}/A.jpg")).parent.mkdir(parents=True)
        path.write_bytes(encode(draw(number)))
        hashes = [hashlib.sha256(path.read_bytes()).hexdigest()]
        records.append(listed("A", date, {DAISY: 0.9}, filenames=[f"{date}/A.jpg"], photo_hashes=hashes))
    command = "change", saved(*records), "--photos", "photos", "--out", "change.html"
    wildkey(*command)
    assert re.findall(r'(?:src|href)="(\w+)', Path("change.html").read_text()) == ["data", "data"]
    path.write_bytes(encode(draw(2)))
    assert "weren't found" in wildkey(*command).err
    assert Path("change.html").read_text().count("<img") == 1


def test_a_report_replaces_no_run_and_takes_no_specimens():
    run = saved(listed("A", THEN, {}), listed("A", NOW, {}), name="run.json")
    assert "is an input" in wildkey("change", run, "--out", run, status=1).err
    assert "holds specimens" in wildkey("change", "fungi.jsonl", status=1).err


def test_a_project_reports_what_its_runs_do():
    run = saved(listed("A", THEN, {DAISY: 0.95}), listed("A", NOW, {CLOVER: 0.95}))
    wildkey("project", "import", "meadow", run)
    assert wildkey("change", "meadow").out == wildkey("change", run).out


def test_a_persons_cover_is_compared_on_a_plot_that_has_no_list():
    def visit(date, typed):
        record = listed("A", date, {}, given=typed)
        record.answer, record.cover = None, measured("A", date, {DAISY: (100, 99, 100)}).answer
        return record

    assert verdicts(visit(THEN, {DAISY: "1"}), visit(NOW, {DAISY: "4"})) == {DAISY: "increased"}
    assert verdicts(visit(THEN, {DAISY: "1"}), visit(NOW, {})) == {DAISY: "uncertain: increased"}
