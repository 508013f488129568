"""Tables as spreadsheets save them, and dates as people type them."""

import csv
import datetime
import io
import zipfile
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wildkey.base.errors import InputError, TooLargeError
from wildkey.tables import TableOptions, read_names, read_table, write_table
from wildkey.tables.cover import parse_cover, parse_presence, uses_codes
from wildkey.tables.dates import read_dates
from wildkey.tables.options import DateOrder
from wildkey.tables.places import read_coordinates

HEADER = "filename,species,observation_id"
BODY = "a.jpg,Isoëtes lacustris,007\nb.jpg,Mentha × piperita,9007199254740993"
CLEAN = f"{HEADER}\n{BODY}\n"
EXPECTED = [("a.jpg", "Isoëtes lacustris", "007"), ("b.jpg", "Mentha × piperita", "9007199254740993")]


def read(path, **options):
    return [
        (row["filename"], row["species"], row.identifier("observation_id"))
        for row in read_table(path, "filename", "species", options=TableOptions(**options))
    ]


def table(tmp_path, text, encoding="utf-8"):
    (path := tmp_path / "table.csv").write_bytes(text.encode(encoding))
    return path


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace(",", ";"),
        "".join(f"| {line.replace(',', ' | ')} |\n" for line in [HEADER, "---,:---,---:", *BODY.splitlines()]),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("ë", "e\u0308"),
        CLEAN.replace("lacustris", "lacustris\0\u200b"),
        CLEAN.replace("s l", "s\u00a0l"),
        f"File Name,SPECIES,observationID\n{BODY}",
        f"Survey of 2024, by species\n\n{CLEAN}",
        f"Photo,species\n{CLEAN}",
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("\nb.jpg", f"\n{HEADER}\nb.jpg"),
    ],
)
def test_saved_another_way_it_reads_the_same(tmp_path, text):
    assert read(table(tmp_path, text)) == EXPECTED


def test_a_workbook_with_a_cover_sheet_and_numeric_ids(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Read me"])
    sheet = workbook.create_sheet()
    for row in (
        ["Title"],
        [],
        [None, *HEADER.split(","), "date"],
        [None, "a.jpg", "Poa annua", 4100099350.0, datetime.date(2024, 6, 2)],
    ):
        sheet.append(row)
    workbook.save(path := tmp_path / "table.xlsx")
    assert read(path) == [("a.jpg", "Poa annua", "4100099350")]
    assert read_dates(list(read_table(path, "date"))) == ["2024-06-02"]


def test_merged_cells_fill_down_and_a_second_table_isnt_dropped(tmp_path):
    workbook = openpyxl.Workbook()
    for row in (HEADER.split(","), ["a.jpg", "Poa annua", 7], ["b.jpg", "Poa annua"]):
        workbook.active.append(row)
    workbook.active.merge_cells("C2:C3")
    workbook.save(path := tmp_path / "table.xlsx")
    assert [row[2] for row in read(path)] == ["7", "7"]
    workbook.create_sheet("Site B").append(HEADER.split(","))
    workbook.save(path)
    with pytest.raises(InputError, match=r"Sheet and Site B each hold a table\. Name one with --sheet"):
        read(path)
    assert (len(read(path, sheet="sheet")), read(path, sheet="site b"), read(path, sheet="2")) == (2, [], [])
    with pytest.raises(InputError, match="Its sheets are Sheet, Site B"):
        read(path, sheet="Site C")


@pytest.mark.parametrize(
    ("text", "encoding", "cause"),
    [
        ("", "utf-8", "no header line with filename and species"),
        (CLEAN.replace("007", "4.1E+09"), "utf-8", "line 2: a spreadsheet rounded"),
        (CLEAN.replace("lacustris", "lacustris L., 1753"), "utf-8", "line 2: it has more cells"),
        (CLEAN.replace("observation_id", "Species"), "utf-8", "two columns are headed species"),
        (CLEAN.replace("Isoëtes", '"Isoëtes'), "utf-8", "line 2: a quote is left open"),
    ],
)
def test_what_is_unclear_names_its_cause(tmp_path, text, encoding, cause):
    with pytest.raises(InputError, match=cause):
        read(table(tmp_path, text, encoding))


@pytest.mark.parametrize(
    "text",
    [
        "Poa annua\r\n\r\nCarex flava L., 1753\r\n",
        '\ufeff# my list\nPoa annua,\n"Carex flava L., 1753",',
        "species;\nPoa annua;\nCarex flava L., 1753;\n",
        "Species\nPoa annua\nCarex flava L., 1753\n",
        "Genus;Species\nPoa;annua\nCarex;flava L., 1753\n",
        "- Poa annua\n• \u201cCarex flava L., 1753\u201d,\n",
        "1. 'Poa annua',\n2. *Carex flava L., 1753*\n",
        "taxon_id\trank\tname\tactive\n1\tspecies\tPoa annua\ttrue\n2\tspecies\tCarex flava L., 1753\ttrue\n",
        "nr;kind;nimi\n1;species;Poa annua\n2;species;Carex flava L., 1753\n",
        "taxonRank;scientificName\ngenus;Poa\nspecies;Poa annua\nspecies;Carex flava L., 1753\n",
        "SPECIES_NR;LETTERCODE;ABBREVIAT;NATIVENAME\n1;POA ANN;Poa annua;Straatgras\n2;CAREFLA;Carex flava L., 1753;",
        "CD_NOM\tRANG\tLB_NOM\n1\tES\tPoa annua\n2\tES\tCarex flava L., 1753\n",
        "1;POA ANN;Poa annua\n2;CAREFLA;Carex flava L., 1753\n",
        "Aufnahme;1;2;3\nPlot area;4;4;4\nPoa annua;2;+;.\nCarex flava L., 1753;+;.;1\nTotal;2;1;1\n",
        "plot;Poa annua;Carex flava L., 1753\nA;1;0\nB;0;2\n",
        "name;Poa annua;Carex flava L., 1753\nA;1;0\nB;0;2\n",
        '"Poa annua\nCarex flava L., 1753\n',
        "Region\nid;Scientific name\n1;Poa annua\n2;Carex flava L., 1753\n",
    ],
)
def test_species_lists(tmp_path, text):
    assert read_names(table(tmp_path, text)) == ["Poa annua", "Carex flava L., 1753"]


@given(st.lists(st.text("=+-@ab1.,;\"'×", min_size=1).filter(lambda text: text[0] != "'"), min_size=1, max_size=5))
def test_written_cells_are_never_formulas_and_read_back(tmp_path_factory, cells):
    write_table(file := io.StringIO(), ["filename", "species"], [["x", cell] for cell in cells])
    for _, written in csv.reader(io.StringIO(file.getvalue())):
        assert written == "+" or written[0] not in "=+-@" or float(written) <= 0
    path = table(tmp_path_factory.mktemp("round-trip"), file.getvalue())
    assert [row["species"] for row in read_table(path, "filename", "species")] == cells


def dates(tmp_path, *cells, order=None):
    path = table(tmp_path, "\n".join(["id;date", *(f"1;{cell}" for cell in cells)]))
    return read_dates(list(read_table(path, "date")), order)


@pytest.mark.parametrize(
    "cell",
    [
        "2024-06-02",
        "2024/6/2",
        "20240602",
        "2024-06-02T10:00:00Z",
        "2 Jun 2024",
        "June 2nd, 2024",
        "02-Jun-24",
        "02.06.2024",
        "2. Juni 2024",
        "2.VI.2024",
        "Sunday, 2 June 2024",
        "2024:06:02 10:00:00",
        "45445",
        "45445,5",
        "2024-06-02T10:00/2024-06-02T12:00",
    ],
)
def test_clear_dates(tmp_path, cell):
    assert dates(tmp_path, cell, "") == ["2024-06-02", None]


def test_the_column_settles_whether_the_day_comes_first(tmp_path):
    assert dates(tmp_path, "02/06/2024", "13/06/2024") == ["2024-06-02", "2024-06-13"]
    assert dates(tmp_path, "02/06/2024", "06/13/2024") == ["2024-02-06", "2024-06-13"]
    with pytest.raises(InputError, match=r"line 2: .*day or the month"):
        dates(tmp_path, "02/06/2024", "03/06/2024")
    assert dates(tmp_path, "2024-01-02", "03.04.2024") == ["2024-01-02", "2024-04-03"]
    for cell in ("454", "26-06-02"):
        with pytest.raises(InputError, match="isn't a date"):
            dates(tmp_path, cell)


@pytest.mark.parametrize("cell", ["02/06/2024 10:15 a.m.", "02/06/2024 10:15:30.250"])
def test_a_dot_in_the_time_doesnt_settle_the_order(tmp_path, cell):
    with pytest.raises(InputError, match="day or the month"):
        dates(tmp_path, cell)


def test_the_order_can_be_stated(tmp_path):
    assert dates(tmp_path, "02/06/2024", "03-06-24", order=DateOrder.DAY_FIRST) == ["2024-06-02", "2024-06-03"]
    assert dates(tmp_path, "02.06.2024", "2024-06-03", order=DateOrder.MONTH_FIRST) == ["2024-02-06", "2024-06-03"]
    with pytest.raises(InputError, match="isn't a date with --dates month-first"):
        dates(tmp_path, "13/06/2024", order=DateOrder.MONTH_FIRST)
    with pytest.raises(InputError, match="some dates put the day first and others the month"):
        dates(tmp_path, "13/06/2024", "06/13/2024")


def test_ranges_months_and_years_stay_iso_text(tmp_path):
    cells = ["2024-09-15/2024-09-17", "2024-09-15/17", "2023/2024", "2024-09", "Sep 2024", "9/2024", "2024"]
    assert dates(tmp_path, *cells) == [cells[0], cells[0], "2023/2024", "2024-09", "2024-09", "2024-09", "2024"]


@given(st.dates(datetime.date.today() - datetime.timedelta(days=99 * 365), datetime.date.today()))
def test_a_year_of_two_digits_is_never_in_the_future(tmp_path_factory, day):
    assert dates(tmp_path_factory.mktemp("dates"), f"{day:%d.%m.%y}") == [day.isoformat()]


def one_row(tmp_path, **cells):
    write_table(file := io.StringIO(), ["filename", *cells], [["a.jpg", *cells.values()]])
    return next(read_table(table(tmp_path, file.getvalue()), "filename"))


@pytest.mark.parametrize(
    ("cells", "place"),
    [
        ({"lat": "47.5N", "lon": "13.25E"}, (47.5, 13.25)),
        ({"lat": "S 47,5", "lon": "13.25° w"}, (-47.5, -13.25)),
        ({"lat": "47°30'00\"N", "lon": "W 13° 15.0\u2032"}, (47.5, -13.25)),
        ({"lat": "-0 30 0", "lon": "\u221213,25"}, (-0.5, -13.25)),
        ({"coordinates": "47.5, -13.25"}, (47.5, -13.25)),
        ({"coordinates": "47°30'N 13°15'W"}, (47.5, -13.25)),
        ({"lat": "NA", "lon": ""}, None),
    ],
)
def test_coordinates(tmp_path, cells, place):
    assert read_coordinates(one_row(tmp_path, **cells)) == place


@pytest.mark.parametrize("pair", ["13E 47N", "91 0", "-47N 13E", "47°61' 13", "47N 13O", "nan inf", "47 13e1", "47 "])
def test_doubtful_coordinates_are_refused(tmp_path, pair):
    latitude, longitude = pair.split(" ")
    with pytest.raises(InputError, match=r"line 2: .* aren't a latitude and longitude"):
        read_coordinates(one_row(tmp_path, latitude=latitude, longitude=longitude))


def test_flags_in_other_languages(tmp_path):
    flags = {"WAHR": True, "VRAI": True, "1.0": True, "deadly": True, "FALSCH": False, "FAUX": False, "?": None}
    assert {cell: one_row(tmp_path, is_poisonous=cell).flag("known_poisonous") for cell in flags} == flags
    with pytest.raises(InputError, match="the poisonous flag is 'raw'"):
        one_row(tmp_path, poisonous="raw").flag("known_poisonous")


def test_cover():
    covers = {
        "12,5 %": 12.5,
        "5": 5,
        "2a": 8.75,
        "+.2": 0.5,
        "<1": 0.5,
        "5-25": 15,
        ".": 0,
        "0": 0,
        "": None,
        "?": None,
    }
    assert {cell: parse_cover(cell) for cell in covers} == covers
    assert [parse_cover(cell, codes=True) for cell in ("5", "3.4", "5%", "0")] == [87.5, 37.5, 5, 0]
    assert [uses_codes(cells.split()) for cells in ("5 + . 2a", "5 1 0", "5 + 40")] == [True, False, False]
    assert [parse_presence(cell) for cell in "x F 250 FALSE 0,0% wet".split()] == [True] * 3 + [False] * 2 + [None]


def test_an_empty_column_hides_no_filled_one(tmp_path):
    row = one_row(tmp_path, date="", eventDate="2024-09-15", species="NA", scientificName="Poa annua L.", plot_id="NA")
    assert (row["date"], row["species"], row["plot_id"]) == ("2024-09-15", "Poa annua L.", "NA")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "mac-roman"])
def test_other_encodings_keep_their_letters_and_a_guess_is_told(tmp_path, caplog, encoding):
    text = "filename;species;common_name\r\na.jpg;Amanita phalloides;Grüner Knollenblätterpilz\r\n"
    text += "b.jpg;Boletus edulis;Röhrling"
    rows = read_table(table(tmp_path, text, encoding), "filename")
    assert [row["common_name"] for row in rows] == ["Grüner Knollenblätterpilz", "Röhrling"]
    assert (f"is read as {encoding}" in caplog.text) == (encoding != "utf-16")


def test_the_encoding_can_be_stated(tmp_path, caplog):
    path = table(tmp_path, CLEAN, "cp1252")
    assert (read(path, encoding="Windows-1252"), caplog.text) == (EXPECTED, "")
    for encoding, cause in (("utf-8", "this isn't utf-8 text"), ("klingon", "isn't known"), ("hex", "isn't known")):
        with pytest.raises(InputError, match=cause):
            read(path, encoding=encoding)


@pytest.mark.parametrize(
    "remarks", [['"Old wood', "birch", 'cap 5" wide'], ['"Old wood', "birch", 'cap 5"'], ['"'] * 3]
)
def test_stray_quotes_swallow_no_rows(tmp_path, remarks):
    text = "filename\tremarks\n" + "".join(f"{at}.jpg\t{remark}\n" for at, remark in enumerate(remarks))
    rows = read_table(table(tmp_path, text), "filename")
    assert [(row.line, row["remarks"]) for row in rows] == list(enumerate(remarks, start=2))
    with pytest.raises(InputError, match="line 2: a quote is left open"):
        list(read_table(table(tmp_path, text.replace("\t", ",")), "filename"))


@pytest.mark.parametrize("separator", "\t,;")
def test_a_quoted_cell_may_hold_lines(tmp_path, separator):
    text = 'filename|notes|date\na.jpg|"one\n""two"", three"|\nb.jpg||\n'.replace("|", separator)
    rows = read_table(table(tmp_path, text), "filename")
    assert [(row.line, row["notes"]) for row in rows] == [(2, 'one\n"two", three'), (4, "")]


def test_a_total_row_is_reported_and_left_out(tmp_path, caplog):
    rows = read_table(table(tmp_path, "shade,filename,n\ntotal,a.jpg,1\n,Total:,1\nSum,,1\n"), "filename")
    assert [row["filename"] for row in rows] == ["a.jpg"]
    assert "line 3: this row is a total" in caplog.text and "line 4" in caplog.text


def test_a_coloured_last_cell_costs_nothing_and_a_filled_one_is_refused(tmp_path):
    workbook = openpyxl.Workbook()
    for row in (["filename", "species"], ["a.jpg", "Poa annua"]):
        workbook.active.append(row)
    workbook.active["XFD1048576"].fill = openpyxl.styles.PatternFill("solid", "FF0000")
    workbook.save(path := tmp_path / "table.xlsx")
    assert read(path) == [("a.jpg", "Poa annua", "")]
    workbook.active["XFD1048576"] = "x"
    workbook.save(path)
    with pytest.raises(TooLargeError, match="Delete any stray cell"):
        read(path)


def test_an_old_excel_workbook():
    path = Path(__file__).with_name("tables") / "merged.xls"
    assert read(path) == [("a.jpg", "Isoëtes lacustris", "7"), ("b.jpg", "Poa annua", "7")]


def test_an_opendocument_workbook_keeps_merged_cells(tmp_path):
    def cells(*texts, more=""):
        return "".join(
            f'<table:table-cell office:value-type="string" {more}><text:p>{text}</text:p></table:table-cell>'
            for text in texts
        )

    rows = [
        cells(*HEADER.split(",")),
        cells("a.jpg", "Poa annua") + cells("7", more='table:number-rows-spanned="2"'),
        cells("b.jpg", "Poa annua") + "<table:covered-table-cell/>",
    ]
    spaces = (
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table", "text")
    )
    with zipfile.ZipFile(path := tmp_path / "table.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f'<office:document-content {" ".join(spaces)}><office:body><office:spreadsheet><table:table table:name="A">'
            + "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
            + "</table:table></office:spreadsheet></office:body></office:document-content>",
        )
    assert read(path) == [("a.jpg", "Poa annua", "7"), ("b.jpg", "Poa annua", "7")]


def test_input_past_a_limit_is_refused(tmp_path):
    for text, cause in (
        ("x" * 4_000_001, "longer than 4,000,000 characters"),
        (HEADER + ",n" * 100_000, "more than 100,000 cells"),
        (f"{HEADER}\na.jpg,{'x' * 140_000},1", "longer than 131,072 characters"),
    ):
        with pytest.raises(TooLargeError, match=cause):
            read(table(tmp_path, text))


def test_a_header_of_many_repeats_keeps_every_cell(tmp_path):
    [row] = read_table(table(tmp_path, f"filename{',n' * 30_000}\na.jpg{',1' * 30_000}"), "filename")
    assert (len(row.as_typed()), row.as_typed()["n_30000"]) == (30_001, "1")


def test_a_sheet_of_notes_hides_no_species_list(tmp_path):
    workbook = openpyxl.Workbook()
    for name in ("Poa annua", "Carex flava"):
        workbook.active.append([name])
    workbook.create_sheet("Notes").append(["Name", "Meadow survey"])
    workbook.save(path := tmp_path / "list.xlsx")
    assert read_names(path) == ["Poa annua", "Carex flava"]


def test_a_column_of_epithets_is_pointed_out(tmp_path):
    with pytest.raises(InputError, match="If 'Specific epithet' is the species"):
        read(table(tmp_path, "File,Genus,Specific epithet\na.jpg,Poa,annua\n"))
