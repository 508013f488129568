"""A position in a note or a cell is withheld along with the record's coordinates."""

from pathlib import Path

import pytest

from wildkey.records.places import Disclosure
from wildkey.records.record import PlotRecord
from wildkey.records.written_positions import without_positions

POSITIONS = [
    "-55.123456, 112.654321", "55,1234N 12,6543E", "55°07'24.4\"N 12°39'15.6\"E",
    "55º 7\u2032 24″ N, 12º 39\u2019 16″ E",
    "N 55° 07.407 E 012° 39.259", "55°07'N 12°39'E", "33U 350412 6111234", "TQ 183 768", "NN1665071250", "O 1590 3467",
    "2'600'000 / 1'200'000", "600 123 / 200 456", "N 6580822, E 674032", "X=155000 Y=463000", "R 3512345 H 5412345",
    "652 345,6 6 862 123,4", "6675:3385", "33UUB1234567890", "33U UB 123 678", "9F7JMH4X+2V", "350412mE 6111234mN",
]  # fmt: skip
OTHER_NOTES = ["Slope 15° 20 m above the path", "12°C, pH 5.5", "Spores 7.5 x 4.25", "Coll. AB 2026-114", "SE 30 m"]
OTHER_NOTES += ["IMG_20260602_123456.jpg", "Frames 1021, 1022, 1023", "20250613 20260602", "Tel. 020 7946 0018"]


@pytest.mark.parametrize("position", POSITIONS)
def test_no_digit_of_a_position_is_left(position):
    note = without_positions(f"At {position} by the oak")
    assert note.startswith("At ") and note.endswith(" by the oak") and not any(map(str.isdigit, note))


@pytest.mark.parametrize("note", OTHER_NOTES)
def test_other_numbers_stay(note):
    assert without_positions(note) == note


def test_a_users_columns_lose_their_positions_and_keep_their_numbers():
    line = (Path(__file__).with_name("runs") / "plots.jsonl").read_text("utf-8").splitlines()[0]
    record = PlotRecord.model_validate_json(line)
    record.columns = {"Where": "55°07'24\"N 12°39'16\"E", "Site": "Kew, TQ 183 768", "Voucher": "ST202601"}
    record.columns |= {"OS grid": "TQ183768", "Rechtswert": "3512345"}
    assert Disclosure().apply(record).columns == {
        "Where": "[position withheld]N [position withheld]E",
        "Site": "Kew, [position withheld]",
        "Voucher": "ST202601",
    }


def test_a_frames_corners_are_no_position():
    columns = {"Corners": "160,255,2790,300,2800,2900,150,2850"}
    assert Disclosure().apply(PlotRecord(id="A", plot_id="A", filenames=[], columns=columns)).columns == columns
