"""Cover as people type it, and in every export."""

import csv
import io
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from PIL import Image

from kit import encode, read_csv, wildkey
from record_kit import (
    CLOVER,
    DAISY,
    GRASS,
    among_runs,  # noqa: F401
    archive,
    edited,
    listed,
    measured,
    saved,
)
from wildkey.base.errors import InputError
from wildkey.photos.photo import jpeg_uri
from wildkey.records.abundance import parse_abundance
from wildkey.tables import AS_IT_IS, TableFile
from wildkey.tables.releves import read_releves

DAY = "2026-06-11"
COVERS = {"soil": (70, 67, 73), DAISY: (20, 18, 22), "moss": (9.9, 8, 12), GRASS: (0.1, 0, 1)}


@pytest.fixture
def mixed():
    """A checked list with one cover missing, an unchecked list with a cover model's answer, and cover alone."""
    return saved(
        listed("A", DAY, {DAISY: 0.9}, checked=[DAISY, CLOVER, GRASS], given={DAISY: "2b", GRASS: "+"}, id="A"),
        listed("B", DAY, {DAISY: 0.9}, id="B"),
        measured("B", DAY, COVERS, id="B"),
        measured("C", DAY, COVERS, id="C"),
    )


def exported(run, format, *options):
    """What the command said, and the lines of its main file."""
    said = wildkey("export", run, "--format", format, "--out", "m.csv", *options).err
    return said, lines("m.csv")


def lines(name):
    return Path(name).read_text("utf-8-sig").splitlines()


@pytest.mark.parametrize(
    ("typed", "scale", "spelled", "percent"),
    [
        ("12,5", None, "12.5%", 12.5), (" 40 % ", None, "40%", 40), ("<1", None, "<1%", 0.5),
        ("5 \u2013 10", None, "5-10%", 7.5), ("R", None, "r", 0.1), ("(+)", None, "+", 0.5), ("+.2", None, "+", 0.5),
        ("2 A", "percent", "2a", 8.75), ("3", "percent", "3%", 3), ("3", "braun-blanquet", "3", 37.5),
        ("3.2", "braun-blanquet", "3", 37.5), ("3%", "braun-blanquet", "3%", 3),
    ],
)  # fmt: skip
def test_cover_as_people_type_it(typed, scale, spelled, percent):
    cover = parse_abundance(typed, scale)
    assert (str(cover), cover.percent) == (spelled, percent)
    assert parse_abundance(spelled, "braun-blanquet") == cover


@pytest.mark.parametrize(
    ("typed", "scale", "cause"),
    [
        ("3", None, "may be a percentage or"), ("7", "braun-blanquet", "isn't a Braun-Blanquet code"),
        ("101", None, "isn't a cover"), ("2c", None, "isn't a cover"), ("", None, "isn't a cover"),
        ("nan", None, "isn't a cover"), ("-5", None, "isn't a cover"), ("0", None, "isn't there"),
    ],
)  # fmt: skip
def test_what_is_no_cover_or_could_be_two_is_refused(typed, scale, cause):
    with pytest.raises(InputError, match=cause):
        parse_abundance(typed, scale)


def test_the_cover_matrix_has_no_ground_and_makes_up_no_value(mixed):
    said, matrix = exported(mixed, "matrix-cover")
    assert matrix == [
        f"visit,{DAISY},{GRASS},{CLOVER},moss", "A,18.75,0.5,NA,NA", "B,20.0,0.1,0,9.9", "C,20.0,0.1,NA,9.9"
    ]  # fmt: skip
    assert f"{CLOVER} in A" in said
    assert lines("m.sources.csv")[1:3] == ["A,person,person,NA,NA", "B,model,model,model,model"]
    assert (lines("m.low.csv")[1], lines("m.high.csv")[2]) == ("A,12.5,0.0,NA,NA", "B,22.0,1.0,0,12.0")
    assert [row["cover_soil"] for row in read_csv(Path("m.visits.csv"))] == ["", "70.0", "70.0"]
    assert [method["model"]["version"] for method in json.loads(Path("m.about.json").read_text())["methods"]] == [
        "v1", "c1"
    ]  # fmt: skip


def test_a_trace_that_may_be_zero_is_no_presence(mixed):
    assert exported(mixed, "matrix")[1][1:] == ["A,1,1,1,0", "B,1,0,0,1", "C,1,0,0,1"]
    assert lines("m.scores.csv")[3] == "C,NA,NA,NA,NA"


def test_a_persons_word_goes_before_the_cover_models():
    record = listed("A", DAY, {}, checked=[GRASS, CLOVER], given={CLOVER.upper(): "5%"}, id="A")
    record.cover = measured("A", DAY, COVERS | {GRASS: (0, 0, 1), CLOVER: (30, 25, 35)}).answer
    assert exported(saved(record), "matrix-cover")[1] == [f"visit,{GRASS},{CLOVER},moss", "A,NA,5.0,9.9"]


def test_giving_a_cover_lists_the_species():
    unchecked = listed("B", DAY, {DAISY: 0.9}, given={GRASS: "2a"}, id="B")
    assert exported(saved(unchecked), "matrix")[1][1:] == ["B,1,1"] and lines("m.sources.csv")[1] == "B,model,person"


def test_a_cover_label_shares_the_column_of_a_models_class():
    record = listed("A", DAY, {DAISY: 0.9}, id="A")
    record.answer.species[0].class_id = "7"
    run = saved(record, measured("C", DAY, {"bellis perennis": (100, 99, 100)}, id="C"))
    assert exported(run, "matrix")[1] == [f"visit,{DAISY}", "A,1", "C,1"]


def test_rows_are_named_and_plots_are_spelled_for_analysis():
    about = {"details": {"recorder": "Di"}, "columns": {"Recorder": "Di"}}
    run = saved(
        listed("A2", "2025-06-01", {}, given={DAISY: "3"}, id="IMG_0412", **about),
        listed("a2", DAY, {}, given={DAISY: "4"}, id="second", **about),
    )
    said, matrix = exported(run, "matrix-cover")
    assert matrix[1:] == ["A2_2025-06-01,37.5", "second,62.5"] and "a2 as A2" in said
    assert [event["locationID"] for event in archive(run)[1]] == ["A2", "A2"]
    table = exported(run, "turboveg")[1]
    assert "Plot,A2,A2" in table and [line for line in table if line.startswith("Recorder")] == ["Recorder,Di,Di"]


def test_lists_alone_give_no_cover_matrix():
    run = saved(listed("A", DAY, {DAISY: 0.9}))
    assert "--format matrix" in wildkey("export", run, "--format", "matrix-cover", "-o", "m.csv", status=1).err
    assert not list(Path().glob("m.*"))


def test_frequency_is_the_share_of_a_transects_or_plots_photos_in_a_year():
    run = saved(
        listed("T1", "2026-06-01", {DAISY: 0.9, GRASS: 0.9}, columns={"Transect": "T"}),
        listed("T2", "2026-06-02", {}, checked=[DAISY], columns={"Transect": "t"}),
        *(listed("A", "2025-06-01", {name: 0.9}) for name in (DAISY, GRASS, GRASS, GRASS)),
        listed("A", "2026-06-01", {}, checked=[GRASS]),
    )
    assert exported(run, "matrix-frequency")[1][1:] == ["T 2026,1.0,0.5", "A 2025,0.25,0.75", "A 2026,0,1.0"]
    assert lines("m.sources.csv")[1:] == ["T 2026,both,both", "A 2025,model,model", "A 2026,person,person"]
    assert [row["matrix_row"] for row in read_csv(Path("m.visits.csv"))][1:3] == ["T 2026", "A 2025"]


@pytest.mark.skipif(not shutil.which("Rscript") and not os.environ.get("CI"), reason="needs R")
def test_vegan_reads_every_matrix(mixed):
    for format in ("matrix", "matrix-cover", "matrix-frequency"):
        wildkey("export", mixed, "--format", format, "--out", f"{format}.csv")
    script = """
        suppressMessages(library(vegan))
        read <- function(name) read.csv(paste0(name, ".csv"), row.names = 1, check.names = FALSE)
        cover <- read("matrix-cover")
        stopifnot(sapply(cover, is.numeric), identical(dimnames(cover), dimnames(read("matrix-cover.sources"))))
        cat(specnumber(read("matrix")), vegdist(cover, "bray", na.rm = TRUE)[1], diversity(read("matrix-frequency"))[2])
    """
    printed = subprocess.run(["Rscript", "-e", script], capture_output=True, text=True, check=True).stdout
    bray = (1.25 + 0.4) / (18.75 + 0.5 + 20 + 0.1)
    assert [float(word) for word in printed.split()] == pytest.approx([3, 2, 2, bray, 0.693147], abs=1e-5)


def test_the_table_for_turboveg_keeps_the_codes_and_reads_back():
    place = {"columns": {"Slope": "12", "lat": "55.1234", "Notes": "at TQ 183 768"}}
    checked = [
        listed("A", DAY, {}, checked=[DAISY, GRASS], given={DAISY: "2b", GRASS: "+"}, id="A1", **place),
        listed("B", DAY, {}, checked=[CLOVER, DAISY], given={DAISY: "4"}, id="B1"),
    ]
    said, table = exported(saved(*checked), "turboveg")
    assert table[:7] == [
        "Releve number,1,2", "Visit id,A1,B1", "Plot,A,B", "Date,20260611,20260611",
        "Cover scale,Braun-Blanquet (extended),Braun-Blanquet (extended)", "Listed by,person,person",
        "Cover by,person,person",
    ]  # fmt: skip
    assert table[-5:] == ["Slope,12,", "Notes,at [position withheld],", f"{DAISY},2b,4", f"{GRASS},+,", f"{CLOVER},,x"]
    assert "written as x" in said
    rows = read_releves(TableFile(Path("m.csv"), AS_IT_IS))
    assert [(row["quadrat_id"], row["cover"]) for row in rows] == [("A1", "2b"), ("A1", "+"), ("B1", "4"), ("B1", "x")]
    exported(saved(*checked, listed("C", DAY, {DAISY: 0.9})), "turboveg")
    with pytest.raises(InputError, match="nobody checked"):
        read_releves(TableFile(Path("m.csv"), AS_IT_IS))


def test_juice_gets_whole_percentages_and_its_header_data_apart(mixed):
    said, table = exported(mixed, "juice")
    assert table[1:] == [
        "Number of releves: 3", "", ",1,2,3", f"{DAISY},19,20,20", f"{GRASS},1,.,.", f"{CLOVER},x,.,.", "moss,.,10,10"
    ]  # fmt: skip
    assert "one cover scale" in said and Path("m.csv").read_bytes().count(b"\r\n") == len(table)
    assert lines("m.sources.csv")[1] == f"{DAISY},person,model,model"
    header = read_csv(Path("m.header.csv"))
    assert list(header[0])[:2] == ["Table number", "Releve number"]
    assert [(row["Plot"], row["Cover of soil (%)"]) for row in header] == [("A", ""), ("B", "70.0"), ("C", "70.0")]


def test_no_cell_breaks_a_line_for_juice():
    exported(saved(listed("A, north\nend", DAY, {DAISY: 0.9})), "juice")
    assert read_csv(Path("m.header.csv"))[0]["Plot"] == "A north end"


def test_a_persons_edits_to_an_unchecked_list_count_in_every_export():
    run = saved(
        edited(listed("A", DAY, {DAISY: 0.9, GRASS: 0.9}, id="A"), accepted=[CLOVER], rejected=[DAISY]),
        measured("A", DAY, COVERS, id="A"),
        listed("B", DAY, {DAISY: 0.9}, id="B"),
    )
    for format in ("matrix", "matrix-cover", "matrix-frequency"):
        wildkey("export", run, "--format", format, "--out", f"{format}.csv")
        values, sources = (read_csv(Path(f"{format}{part}.csv"))[0] for part in ("", ".sources"))
        assert (values[DAISY], sources[DAISY], sources[GRASS]) == ("0", "person", "model")
    assert read_csv(Path("matrix.csv"))[0][CLOVER] == "1"
    rows = csv.DictReader(io.StringIO(wildkey("export", run, "--format", "csv").out))
    assert [row["species"] for row in rows if row["plot_id"] == "A"] == [GRASS, CLOVER, "moss"]
    finds = {row["recordNumber"]: row for row in archive(run)[0]}
    assert finds.keys() == {f"A:{GRASS}", f"A:{CLOVER}", f"B:{DAISY}"}
    added = finds[f"A:{CLOVER}"]
    assert (added["identifiedBy"], added["identificationVerificationStatus"]) == ("Di", "unverified")
    assert f"Rejected by a person: {DAISY}" in wildkey("export", run, "--format", "table").out


def test_the_archive_gives_quantities_for_species_only(mixed):
    occurrences, events, _ = archive(mixed)
    assert [(row["scientificName"], row["organismQuantity"], row["organismQuantityType"]) for row in occurrences] == [
        (DAISY, "2b", "braunBlanquetScale"), (CLOVER, "", ""), (GRASS, "+", "braunBlanquetScale"),
        (DAISY, "20", "percentageCoverage"), (DAISY, "20", "percentageCoverage"),
    ]  # fmt: skip
    first, *_, last = (json.loads(row["dynamicProperties"]) for row in occurrences)
    assert (first["coverSource"], first["coverBy"], last["coverSource"], last["coverLow"]) == (
        "person",
        "Di",
        "model",
        18,
    )
    assert json.loads(events[2]["dynamicProperties"])["otherCover"]["soil"]["percent"] == 70


def test_area_share_is_no_quantity():
    assert [row["organismQuantity"] for row in archive(saved(listed("A", DAY, {DAISY: 0.9})))[0]] == [""]


def test_the_spreadsheet_says_whose_cover_it_is(mixed):
    wildkey("export", mixed, "--out", "long.csv")
    rows = read_csv(Path("long.csv"))
    assert [(row["cover_percent"], row["cover_code"], row["cover_source"], row["cover_by"]) for row in rows[:4]] == [
        ("18.75", "2b", "person", "Di"), ("", "", "", ""), ("0.5", "+", "person", "Di"), ("20.0", "", "model", "")
    ]  # fmt: skip


def test_a_cover_run_opens_whole_and_keeps_its_ground_where_that_is_no_species():
    record = measured("C", DAY, COVERS)
    record.answer.preview = jpeg_uri(encode(Image.new("RGB", (200, 200), "grey")))
    run = saved(record)
    assert wildkey("export", run, "--format", "json").json == [json.loads(record.model_dump_json())]
    assert "67.0 to 73.0" in wildkey("export", run).out
    rows = csv.DictReader(io.StringIO(wildkey("export", run, "--format", "csv").out))
    assert [(row["label"], row["kind"], row["percent"]) for row in rows][:3] == [
        ("soil", "ground", "70.0"), (DAISY, "species", "20.0"), ("moss", "group", "9.9")
    ]  # fmt: skip
    assert [line.split(",")[0] for line in wildkey("export", run, "--format", "inaturalist").out.splitlines()[1:]] == [
        DAISY
    ]
    wildkey("export", run, "--format", "pictures", "--out", "maps")
    (picture,) = map(Image.open, Path("maps").iterdir())
    for x, legend_line in ((320, 2), (960, 5)):  # each half of the photo is tinted with its label's colour
        tint = [128 + (part - 128) * 95 / 255 for part in picture.getpixel((1311, 32 * legend_line + 11))]
        assert picture.getpixel((x, 640)) == pytest.approx(tint, abs=8)


def test_no_group_or_ground_is_published_as_a_species_and_every_plant_is_in_the_tables():
    others = ["Feather moss", "other plants", "dark soil", f"{DAISY} (dead)"]
    run = saved(
        measured("A", DAY, dict.fromkeys([DAISY, *others], (20, 18, 22)), id="A"),
        listed("B", DAY, {}, checked=[GRASS, "moss", "Dwarf shrubs", "Carex sp."], given={"moss": "3"}, id="B"),
    )
    occurrences, events, _ = archive(run)
    assert [(row["scientificName"], row["organismQuantity"]) for row in occurrences] == [
        (DAISY, "20"), (GRASS, ""), ("Carex sp.", "")
    ]  # fmt: skip
    assert [list(json.loads(row["dynamicProperties"])["otherCover"]) for row in events] == [others, ["moss"]]
    exported(run, "matrix-cover")
    measured_row = read_csv(Path("m.csv"))[0]
    assert [name for name, cell in measured_row.items() if cell == "20.0"] == [DAISY, *others[:2]]
    exported(run, "csv")
    assert [row["species"] for row in read_csv(Path("m.csv"))][:5] == [DAISY, *others[:2], GRASS, "moss"]


def test_a_checked_list_takes_no_measured_group_away():
    record = listed("A", DAY, {}, checked=[], id="A")
    record.cover = measured("A", DAY, dict.fromkeys([DAISY, "Feather moss"], (50, 48, 52))).answer
    assert exported(saved(record), "matrix-cover")[1] == ["visit,Feather moss", "A,50.0"]
