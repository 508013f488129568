"""Makes the foray tutorial's pictures: PYTHONPATH=tests python scripts/tutorials/foray.py FUNGI_OPEN_FOLDER"""

import shutil
import sys
import tempfile
from contextlib import chdir
from datetime import datetime, timedelta
from pathlib import Path

from PIL import Image
from PIL.ExifTags import IFD, Base
from playwright.sync_api import expect
from screenshots import page_of, photograph

from browser import link, pick_name, says
from kit import ROOT, wildkey

# Each specimen's species, as its photographer named it, and its photos' numbers in the open set.
SPECIMENS = {
    "Amanita muscaria": [1],
    "Suillus luteus": [4, 5],
    "Macrolepiota procera": [1],
    "Tylopilus felleus": [4, 5],
    "Amanita phalloides": [1],
    "Lepista nuda": [4, 5],
    "Boletus edulis": [2],
    "Russula virescens": [4, 5],
}


def fill_card(photo_set: Path, card: Path) -> list[Path]:
    """Copy the photos as if they were taken on one walk. Returns the originals."""
    card.mkdir()
    originals = []
    for stop, (species, numbers) in enumerate(SPECIMENS.items()):
        for number in numbers:
            originals.append(photo_set / "photos" / species / f"{number}.jpg")
            time = datetime(2026, 9, 12, 10) + timedelta(minutes=10 * stop, seconds=15 * number)
            exif = Image.Exif()
            exif.get_ifd(IFD.Exif)[Base.DateTimeOriginal] = f"{time:%Y:%m:%d %H:%M:%S}"
            Image.open(originals[-1]).save(card / f"IMG_{len(originals):04}.jpg", quality=95, exif=exif)
    return originals


def main(photo_set: Path) -> None:
    originals = fill_card(photo_set, Path("card"))
    starter = shutil.copytree(ROOT / "artifacts/starter-fungi", "starter-fungi")
    wildkey("bundle", "remove", starter, *(part for photo in originals for part in ("--photo", photo)))
    wildkey("identify", "card", "--group", "--project", "autumn-foray", "--bundle", starter)
    with page_of("--project", "autumn-foray", "--fungi", starter, "--plants", "none") as page:
        page.goto("/#records")
        expect(page.locator(".gallery li")).to_have_count(len(SPECIMENS))
        photograph(page, "foray-records", 930)

        page.locator(".gallery a").last.click()
        photograph(page, "foray-specimen", 1022)

        link(page, "All records").click()
        page.locator(".gallery a").first.click()
        for species in SPECIMENS:
            pick_name(page, species, species)
            says(page, species)

        page.goto("/#export")
        page.get_by_label("Darwin Core").check()
        page.get_by_label("Coordinates").select_option("Coarsened to 10 km")
        page.get_by_label("Title of the data set").fill("Autumn foray 2026")
        page.get_by_label("Licence").select_option("CC-BY")
        photograph(page, "foray-export", 790)


if __name__ == "__main__":
    photo_set = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        main(photo_set)
