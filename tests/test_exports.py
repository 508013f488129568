"""`wildkey export`, on runs that earlier releases saved. Those in runs/ must open for ever, so never edit them."""

import csv
import io
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import typer
from dwca.read import DwCAReader
from typer.testing import CliRunner

from kit import draw, encode, read_csv, wildkey, write_csv
from record_kit import (
    CLOVER,
    DAISY,
    GRASS,
    among_runs,  # noqa: F401
    archive,
)
from wildkey.cli.options import Commands
from wildkey.records.exports.eml import Contact

PLOT_OUTPUTS = {
    "table": "out.txt", "json": "out.json", "jsonl": "out.jsonl", "csv": "out.csv", "dwca": "out.zip",
    "matrix": "out.csv",
}  # fmt: skip


def load(name):
    return [json.loads(line) for line in Path(f"{name}.jsonl").read_text().splitlines()]


def run_of(*records):
    Path("run.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    return "run.jsonl"


def candidates(record):
    answer = record["answer"]
    return answer.get("predictions") or answer["species"] + answer["below_threshold"]


def changed(record, name, **fields):
    """The record as another version of the model would give it."""
    record["answer"]["model"]["version"] = "later"
    for species in candidates(record):
        species |= fields if species["species"] == name else {}
    return record


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def matrix(run, *options):
    wildkey("export", run, "--format", "matrix", "--out", "m.csv", *options)
    return Path("m.csv").read_text().splitlines()


def holds(whole, part):
    if isinstance(part, dict):
        return all(holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


@pytest.mark.parametrize("name", ["fungi", "plots", "plots-checked", "season-2025", "cover", "plots-with-cover"])
def test_a_stored_run_opens_whole(name):
    assert holds(wildkey("export", f"{name}.jsonl", "--format", "json", "--coordinates").json, load(name))


def test_a_run_saved_as_json_exports_too():
    wildkey("export", "plots-checked.jsonl", "--out", "run.json")
    assert matrix("run.json") == matrix("plots-checked.jsonl")


def test_old_records_get_uids_that_never_change():
    def uids(name):
        return [record["uid"] for record in wildkey("export", f"{name}.jsonl", "--format", "json").json]

    assert uids("plots") == uids("plots-checked") and len(set(uids("plots"))) == 3
    assert uids("season-2025") + uids("fungi")[:1] == [
        "ffccd6f1-23e8-5373-98ca-a80ebf9f5c83",
        "88f851dc-0976-5bba-94ee-6d661d43f23d",
    ]
    assert archive("season-2025.jsonl")[0][0]["occurrenceID"] == "f651bef2-3aef-53ef-b8c5-dd4583d72178"


def test_export_needs_no_torch():
    code = "import sys; from wildkey.cli.main import app"
    code += "; app(['export', 'plots.jsonl', '-o', 'a.zip'], standalone_mode=False); print('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"


def test_two_seasons_with_one_id_stay_two_visits():
    run = run_of(*load("season-2025"), *load("season-2026"))
    assert matrix(run) == [f"visit,{DAISY},{GRASS}", "A1,1,1", "A1_2,1,0"]
    assert matrix("season-2025.jsonl", "season-2026.jsonl") == matrix(run)
    assert "share these ids" in wildkey("export", run, "--out", "long.csv").err
    assert [row["quadrat_id"] for row in read_csv(Path("long.csv"))] == ["A1", "A1", "A1_2"]
    occurrences, events, _ = archive(run)
    assert [event["eventID"] for event in events] == [row["record_id"] for row in read_csv(Path("m.visits.csv"))]
    assert len({event["eventID"] for event in events}) == 2
    assert len({row["occurrenceID"] for row in occurrences}) == 3
    assert [row["recordNumber"] for row in occurrences] == [f"A1:{DAISY}", f"A1:{GRASS}", f"A1:{DAISY}"]


def test_the_same_visit_twice_is_kept_once_and_as_checked():
    checked, unchecked = load("plots-checked")[0], load("plots")[0]
    ran = wildkey("export", run_of(checked, unchecked), "--format", "json")
    assert [bool(record["checked"]) for record in ran.json] == [True]
    assert "Left out 1 repeated record" in ran.err
    assert "checked differently" in wildkey("export", run_of(checked, unchecked | {"checked": []}), status=1).err
    (saved,) = ran.json
    ran = wildkey("export", run_of(saved, saved | {"date": "2026-06-13"}), "--format", "json")
    assert len({record["uid"] for record in ran.json}) == 2 and "under two dates" in ran.err


def test_the_csv_tells_a_persons_names_from_the_models():
    def rows(run):
        text = wildkey("export", run, "--format", "csv").out
        return [(row["species"], row["model_species"], row["checked"]) for row in csv.DictReader(io.StringIO(text))]

    assert rows("plots-checked.jsonl") == [
        (DAISY, DAISY, "true"), ("Zea mays", "", "true"), (CLOVER, CLOVER, "false"), ("", "", "false")
    ]  # fmt: skip
    deathcap, cep = load("fungi")
    run = run_of(deathcap, cep | {"checked": {"species": "Amanita virosa"}})
    assert rows(run) == [("Amanita phalloides",) * 2 + ("false",), ("Amanita virosa", "Boletus edulis", "true")]
    wildkey("export", run, "--out", "f.csv")
    corrected = read_csv(Path("f.csv"))[1]
    assert (corrected["genus"], corrected["known_poisonous"], corrected["probability"]) == ("Amanita", "true", "")
    assert [(row["scientificName"], row["basisOfRecord"]) for row in archive(run)[0]] == [
        ("Amanita phalloides", "MachineObservation"), ("Amanita virosa", "HumanObservation")
    ]  # fmt: skip


@pytest.mark.parametrize("format", ["csv", "matrix", "dwca"])
def test_bare_soil_is_never_a_species(format):
    ran = wildkey("export", "plots-checked.jsonl", "--format", format, "--out", out := PLOT_OUTPUTS[format])
    written = zipfile.ZipFile(out).read("occurrence.csv") if format == "dwca" else Path(out).read_bytes()
    assert b"Zea mays" in written and b"Bare" not in written and "Bare soil" in ran.err


@pytest.mark.parametrize("step", [1, -1])
def test_a_renamed_species_is_one_column_with_one_occurrence_id(step):
    before = archive("season-2025.jsonl")[0][0]["occurrenceID"]
    renamed = changed(*load("season-2026"), DAISY, species="Bellis nova", aliases=[DAISY], wildkey_id="wk-9caf04b8bc65")
    run = run_of(*[*load("season-2025"), renamed][::step])
    assert matrix(run)[0] == f"visit,Bellis nova,{GRASS}"
    assert (before, "Bellis nova") in [(row["occurrenceID"], row["scientificName"]) for row in archive(run)[0]]


def test_merged_species_keep_the_better_score_and_both_areas():
    (old,), (new,) = load("season-2025"), load("season-2026")
    new["answer"]["below_threshold"] = []
    new["answer"]["map"]["cells"] = [0] * len(new["answer"]["map"]["cells"])
    run = run_of(old, changed(new, DAISY, aliases=[GRASS]))
    assert matrix(run) == [f"visit,{DAISY}", "A1,1", "A1_2,1"]
    wildkey("export", run, "--out", "long.csv")
    row, (daisy, grass) = read_csv(Path("long.csv"))[0], old["answer"]["species"]
    assert float(row["score"]) == daisy["score"]
    assert float(row["area_share"]) == pytest.approx(daisy["area_share"] + grass["area_share"])
    wildkey("export", run, "--format", "pictures", "--out", "maps")
    assert sorted(path.name for path in Path("maps").iterdir()) == ["A1.species.jpg", "A1_2.species.jpg"]


def test_another_models_species_and_a_typed_name_share_a_column():
    official = changed(*load("season-2026"), DAISY, class_id="7")
    typed = load("plots")[1] | {"checked": [{"species": "bellis PERENNIS L."}]}
    assert matrix(run_of(*load("season-2025"), official, typed)) == [
        f"visit,{DAISY},{GRASS}", "A1,1,1", "A1_2,1,0", "B,1,0"
    ]  # fmt: skip
    run = run_of(official | {"checked": [{"species": DAISY}]})
    assert wildkey("export", run, "--format", "plantclef").out.splitlines()[1] == '"A1","[7]"'


def test_two_classes_of_one_name_in_one_model_stay_apart():
    record = changed(changed(*load("season-2025"), DAISY, class_id="1"), GRASS, species=DAISY, class_id="2")
    assert matrix(run_of(record)) == [f"visit,{DAISY} (1),{DAISY} (2)", "A1,1,1"]


@pytest.mark.parametrize(("format", "out"), PLOT_OUTPUTS.items())
def test_an_output_replaces_only_wildkeys_own_untouched_one(format, out):
    def export(run, status=0):
        return wildkey("export", run, "--format", format, "--out", out, status=status).err

    for run in ("plots.jsonl", "plots.jsonl", "plots-checked.jsonl", "plots-checked.jsonl"):
        export(run)
    before = files()
    assert "a person checked" in export("plots.jsonl", status=1)
    assert files() == before
    Path(out).write_bytes(Path(out).read_bytes() + b"\n")
    assert "a person" in export("plots-checked.jsonl", status=1)


def test_outputs_are_still_known_after_their_folder_moved(monkeypatch):
    wildkey("export", "plots.jsonl", "--out", "plain.csv")
    wildkey("export", "plots-checked.jsonl", "--out", "checked.csv")
    monkeypatch.chdir(Path.cwd().rename(Path.cwd().with_name("moved")))
    wildkey("export", "plots.jsonl", "--out", "plain.csv")
    assert "a person checked" in wildkey("export", "plots.jsonl", "--out", "checked.csv", status=1).err


@pytest.mark.parametrize(
    ("format", "out", "cause"),
    [
        ("jsonl", "season-2025.jsonl", "is an input"),
        ("jsonl", "plots-checked.jsonl", "a person checked"),
        ("matrix", "mine.csv", "mine.visits.csv may be a person's work"),
        ("csv", "photos/new.jpg", "a photo's name"),
        ("pictures", "photos", "holds photos"),
        ("json", "model/backbone-1/config.json", "part of a bundle"),
        ("json", "link/config.json", "part of a bundle"),
        ("pictures", "foray/photos/maps", "part of a project"),
    ],
)
def test_out_is_refused_where_something_would_be_lost(format, out, cause):
    bundle = "model/bundle.json", "model/MODEL_CARD.md", "model/backbone-1/config.json"
    for path in map(Path, [*bundle, "mine.visits.csv", "photos/A1.JPG", "foray/project.sqlite"]):
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    Path("link").symlink_to("model/backbone-1")
    before = files()
    assert cause in wildkey("export", "season-2025.jsonl", "--format", format, "--out", out, status=1).err
    assert files() == before


@pytest.mark.parametrize(
    ("run", "format", "out", "without_a_note", "with_replace"),
    [
        ("plots.jsonl", "jsonl", "o.jsonl", 0, 0),
        ("fungi.jsonl", "json", "o.json", 0, 0),
        ("fungi.jsonl", "dwca", "o.zip", 0, 0),
        ("season-2025.jsonl", "pictures", "maps", 0, 0),
        ("fungi.jsonl", "csv", "o.csv", 1, 0),
        ("plots.jsonl", "matrix", "o.csv", 1, 0),
        ("plots-checked.jsonl", "jsonl", "o.jsonl", 1, 1),
        ("plots-checked.jsonl", "dwca", "o.zip", 1, 1),
        ("plots-checked.jsonl", "csv", "o.csv", 1, 1),
        ("plots-checked.jsonl", "matrix", "o.csv", 1, 1),
    ],
)
def test_without_a_note_the_content_decides(monkeypatch, run, format, out, without_a_note, with_replace):
    wildkey("export", run, "--format", format, "--out", out)
    monkeypatch.setenv("WILDKEY_CACHE_DIR", "another-machines")
    again = "export", "season-2025.jsonl", "--format", format, "--out", out
    wildkey(*again, status=without_a_note)
    wildkey(*again, "--replace", status=with_replace)


def test_replace_spares_inputs_photos_corrections_and_checked_pictures(monkeypatch):
    (record,) = load("season-2025")
    wildkey("export", run_of(record | {"checked": []}), "--format", "pictures", "--out", "maps")
    wildkey("export", "fungi.jsonl", "--out", "corrected.csv")
    rows = read_csv(Path("corrected.csv"))
    write_csv(Path("corrected.csv"), [rows[0] | {"species": "Russula nobilis"}, *rows[1:]])
    Path("photo.json").write_bytes(encode(draw(0)))
    monkeypatch.setenv("WILDKEY_CACHE_DIR", "another-machines")
    outputs = {"season-2025.jsonl": "is an input", "photo.json": "is a photo", "corrected.csv": "a person checked"}
    for out, cause in outputs.items():
        assert cause in wildkey("export", "season-2025.jsonl", "--out", out, "--replace", status=1).err
    pictures = "--format", "pictures", "--out", "maps", "--replace"
    assert "a person checked" in wildkey("export", "season-2025.jsonl", *pictures, status=1).err


@pytest.mark.parametrize("failing_move", range(8))
def test_a_matrix_is_written_whole_or_not_at_all(monkeypatch, failing_move):
    matrix("season-2025.jsonl")
    before, moves, move = files(), iter(range(99)), Path.replace

    def fail_once(path, target):
        if next(moves) == failing_move:
            raise PermissionError(13, "Permission denied", str(target))
        return move(path, target)

    monkeypatch.setattr(Path, "replace", fail_once)
    wildkey("export", "plots.jsonl", "--format", "matrix", "--out", "m.csv", status=1)
    assert files() == before


def test_pictures_are_written_all_or_not_at_all():
    run, before = run_of(*load("season-2025"), *load("plots")), files()
    assert "--previews" in wildkey("export", run, "--format", "pictures", "--out", "maps", status=1).err
    assert files() == before


def test_eml_follows_the_rules_of_gbifs_profile_and_validator():
    title, contact = "Grazed plots <2025> & after", "Åse Marie Møller <aase@example.org>"
    _, events, eml = archive("plots.jsonl", "--title", title, "--licence", "cc-by-nc", "--contact", contact)
    assert eml.get("{http://www.w3.org/2001/XMLSchema-instance}schemaLocation").split(" ") == [
        "https://eml.ecoinformatics.org/eml-2.2.0", "https://rs.gbif.org/schema/eml-gbif-profile/1.3/eml.xsd"
    ]  # fmt: skip
    assert eml.get("scope") == "system" and eml.get("system") and eml.get("packageId")
    assert [element.tag for element in eml.find("dataset")] == [
        "title", "creator", "metadataProvider", "pubDate", "abstract", "intellectualRights", "contact"
    ]  # fmt: skip
    assert eml.findtext("dataset/title") == title
    assert list(eml.find("dataset/creator").itertext()) == ["Åse Marie", "Møller", "aase@example.org"]
    link = eml.find("dataset/intellectualRights/para/ulink")
    assert link.get("url") == "http://creativecommons.org/licenses/by-nc/4.0/legalcode"
    with DwCAReader("a.zip") as reader:
        assert [row.data["http://purl.org/dc/terms/type"] for row in reader] == ["Event"] * len(events)


def test_no_licence_is_granted_unasked():
    assert "no licence (--licence) and no contact" in wildkey("export", "fungi.jsonl", "--out", "a.zip").err
    eml = archive("fungi.jsonl")[2]
    assert eml.find("dataset/intellectualRights") is None and len(eml.findtext("dataset/title")) >= 10
    for option in (["--licence", "CC BY-SA"], ["--licence", "CC BY 3.0"], ["--title", "Plots"]):
        assert "GBIF" in wildkey("export", "fungi.jsonl", "--out", "a.zip", *option, status=1).err


@pytest.mark.parametrize("text", ["Åse Møller <a@b.org>", "Møller, Åse (a@b.org)", "Åse  Møller, a@b.org"])
def test_a_contact_as_people_type_it(text):
    assert Contact.read(text) == Contact("Åse", "Møller", "a@b.org")


def test_the_archive_keeps_authors_links_and_kingdoms():
    (record,) = load("season-2025")
    record["checked"] = [
        {"species": "Zea mays", "scientific_name": "Zea mays L.", "gbif_id": "5CXGF"},
        {"species": "Cladonia fimbriata", "gbif_id": "123", "kingdom": "Fungi"},
        {"species": "Fuligo septica"},
    ]
    terms = "scientificName", "scientificNameAuthorship", "taxonID", "kingdom"
    assert [tuple(map(row.get, terms)) for row in archive(run_of(record))[0]] == [
        ("Zea mays L.", "L.", "https://www.gbif.org/taxon/5CXGF", "Plantae"),
        ("Cladonia fimbriata", "", "https://www.gbif.org/species/123", "Fungi"),
        ("Fuligo septica", "", "", "Protozoa"),
    ]
    slime = changed(load("fungi")[1], "Boletus edulis", species="Lycogala epidendrum", genus="Lycogala")
    slime["answer"]["verdict"] = None
    Path("a.zip").unlink()
    assert [(row["scientificName"], row["kingdom"]) for row in archive(run_of(slime))[0]] == [("Protozoa",) * 2]


def test_options_without_effect_are_reported():
    said = wildkey("export", "fungi.jsonl", "--format", "json", "--licence", "CC0", "--coordinates", "-b", "x").err
    assert all(f"--{option} has no effect" in said for option in ("licence", "coordinates", "bundle"))


def test_a_second_value_for_an_option_is_refused():
    app, group = typer.Typer(cls=Commands), typer.Typer()
    app.add_typer(group, name="group")

    @group.command()
    def command(bundle: str = typer.Option("", "--bundle", "-b"), country: list[str] | None = None):
        pass

    assert CliRunner().invoke(app, "group command -b x --country a --country b").exit_code == 0
    refused = CliRunner().invoke(app, "group command -b x --bundle=y")
    assert refused.exit_code == 2 and "given 2 times" in refused.stderr


def test_escape_codes_never_reach_the_terminal():
    record = load("plots")[0] | {"id": "A\x1b]0;title\x07\x9b2J\u202e"}
    ran = wildkey("export", run_of(record, record))
    missing = wildkey("export", "\x1b[2Jgone.jsonl", status=1)
    assert "title" in ran.err and not set(ran.out + ran.err + missing.err) & set("\x1b\x07\x9b\u202e")


@pytest.mark.parametrize("format", ["jsonl", "csv", "dwca"])
def test_a_run_saved_from_a_project_withholds_the_positions_in_its_details(format):
    run = run_of(load("fungi")[0] | {"details": {"site": "Kew, TQ 183 768", "notes": "At 55.123456, 12.654321"}})

    def exported(*options):
        if format == "dwca":
            return str(archive(run, *options)[0])
        return wildkey("export", run, "--format", format, *options).out

    assert "At [position withheld]" in (text := exported()) and "Kew, [position withheld]" in text
    assert "At [position withheld]" in exported("--coarsen", "10")
    assert "At 55.123456, 12.654321" in exported("--coordinates")


@pytest.mark.parametrize("format", ["dwca", "inaturalist"])
def test_a_runs_own_columns_publish_no_position_unasked(format):
    own = {"verbatimLocality": "TQ183768", "fieldNotes": "at 55.12345N 12.54321E", "locality": "Kew, TQ 183 768"}
    run = run_of(load("fungi")[0] | {"columns": own | {"catalogNumber": "ST 202601"}})

    def exported(*options):
        if format == "dwca":
            return str(archive(run, *options)[0])
        return wildkey("export", run, "--format", format, *options).out

    assert not any(position in exported() for position in ("TQ", "55.12345"))
    assert "Kew, TQ 183 768" in exported("--coordinates") and (format != "dwca" or "ST 202601" in exported())
