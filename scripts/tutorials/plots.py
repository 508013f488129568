"""Makes the plot tutorial's pictures: PYTHONPATH=tests python scripts/tutorials/plots.py QUADRATS_REAL_FOLDER

The names, covers and outlines in this file are model-labelled.
"""

import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from PIL import Image, ImageDraw, ImageFilter
from playwright.sync_api import Page, expect
from screenshots import page_of, photograph

from browser import button, listed, pick_name, says
from kit import save, wildkey

PHOTO = "CBN-can-A1-20230705.jpg"
VISITS = """filename,plot_id,date,corners
2025/IMG_0412.jpg,A1,2025-07-05,"160,255,2790,300,2805,2700,250,2490"
2026/IMG_0087.jpg,A1,2026-07-04,"100,195,2730,240,2745,2640,190,2430"
"""
REFRAMING = 60  # pixels that the second visit lacks at the left and the top
AVENS, ROCK, SOIL, OTHERS = LABELS = ["Geum montanum", "rock", "bare soil", "other plants"]
WILLOW = "Salix herbacea"
# x, y, x, y ... in the photo's pixels. Whatever lies outside them all is OTHERS.
OUTLINES = [
    (SOIL, [210, 1830, 620, 1860, 700, 1700, 1130, 1450, 1300, 1300, 1560, 1200, 1680, 1400, 1640, 1750, 1440, 1950,
            1280, 2020, 1260, 2180, 1020, 2230, 1080, 2600, 210, 2520]),
    (ROCK, [590, 1380, 790, 1280, 850, 1350, 990, 1360, 1250, 1560, 1250, 1860, 1090, 2030, 850, 1780, 690, 1690]),
    (ROCK, [2030, 1140, 2230, 1080, 2240, 950, 2500, 960, 2560, 900, 2820, 1130, 2820, 2560, 2660, 2320, 2480, 2180,
            2380, 1900, 2220, 1850, 2180, 1690, 2000, 1600, 1970, 1300]),
    (AVENS, [2160, 1700, 2220, 1880, 2390, 1950, 2280, 2050, 2290, 2200, 2200, 2450, 2250, 2660, 1980, 2650, 1830, 2520,
             1850, 2320, 1740, 2220, 1740, 2070, 1940, 2080, 1970, 1920, 2100, 1900]),
]  # fmt: skip
GRAVEL, GRAVEL_LAID_OVER = (330, 1950, 1000, 2490), (1660, 1640, 2460, 2690)  # left, top, right and bottom
POINTS = 100


def draw_labels(size: tuple[int, int]) -> Image.Image:
    """Each pixel's position in LABELS."""
    labels = Image.new("L", size, LABELS.index(OTHERS))
    for label, outline in OUTLINES:
        ImageDraw.Draw(labels).polygon(outline, fill=LABELS.index(label))
    return labels


def make_up_a_visit(photo: Image.Image, labels: Image.Image) -> tuple[Image.Image, Image.Image]:
    """The same photo and its labels, reframed, with a copy of its gravel over the avens."""
    photo, labels = photo.copy(), labels.copy()
    left, top, right, bottom = GRAVEL_LAID_OVER
    patch = Image.new("L", size := (right - left, bottom - top))
    ImageDraw.Draw(patch).rounded_rectangle((30, 30, size[0] - 30, size[1] - 30), 220, fill=255)
    gravel = photo.crop(GRAVEL).transpose(Image.Transpose.ROTATE_90).resize(size)
    photo.paste(gravel, (left, top), patch.filter(ImageFilter.GaussianBlur(12)))
    labels.paste(LABELS.index(SOIL), (left, top), patch)
    kept = (REFRAMING, REFRAMING, *photo.size)
    return photo.crop(kept), labels.crop(kept)


def list_species(page: Page, uid: str, covers: dict[str, str]) -> None:
    page.goto(f"/#record?kind=plot&uid={uid}&tool=species")
    expect(button(page, "Mark as checked")).to_be_visible()
    assert not listed(page).count(), "the caption says that the starter lists nothing here"
    for name, cover in covers.items():
        pick_name(page, name, name)
        if cover:
            page.get_by_label(f"Cover of {name}").fill(cover)
            page.keyboard.press("Enter")
        says(page, name)


def label_points(page: Page, uid: str, labels: Image.Image) -> None:
    page.goto(f"/#record?kind=plot&uid={uid}&tool=cover")
    expect(page.locator(".close-up p")).to_have_text("")
    if button(page, "Start labelling").is_visible():
        page.keyboard.type("/" + "".join(f"{label}\n" for label in LABELS))
        expect(page.locator(".labeller")).to_contain_text(LABELS[-1])
        button(page, "Start labelling").press("Enter")
    keys = [label["key"] for label in page.request.get("/project/cover/labels").json()["labels"]]
    points = page.request.get(f"/project/records/{uid}/points").json()["next"][:POINTS]
    page.keyboard.type("".join(keys[labels.getpixel((point["x"], point["y"]))] for point in points))
    expect(page.get_by_role("region", name="Figures")).to_contain_text(f"{POINTS} of them here")


def mark_as_checked(page: Page, uid: str) -> None:
    page.goto(f"/#record?kind=plot&uid={uid}&tool=species")
    button(page, "Mark as checked").click()
    says(page, "Checked")


def main(photo_set: Path) -> None:
    photo = Image.open(photo_set / PHOTO)
    later_photo, later_labels = make_up_a_visit(photo, labels := draw_labels(photo.size))
    save(photo, Path("2025/IMG_0412.jpg"))
    save(later_photo, Path("2026/IMG_0087.jpg"))
    Path("visits.csv").write_text(VISITS)
    wildkey("survey", "visits.csv", "--project", "snowbed")
    with page_of("--project", "snowbed", "--fungi", "none") as page:
        first, second = (each["uid"] for each in page.request.get("/project/records?kind=plot").json()["records"])
        list_species(page, first, {WILLOW: "25", AVENS: ""})
        photograph(page, "plots-species", 835)
        label_points(page, first, labels)
        photograph(page, "plots-cover", 940)
        mark_as_checked(page, first)

        list_species(page, second, {WILLOW: "30"})
        label_points(page, second, later_labels)
        mark_as_checked(page, second)
        page.goto("/#change")
        page.get_by_text("Differences that reframing").click()
        photograph(page, "plots-change", 1120, top=330)


if __name__ == "__main__":
    photo_set = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        main(photo_set)
