import pytest
from PIL import Image
from PIL.ExifTags import IFD, Base

from kit import draw
from wildkey.base.settings import Settings
from wildkey.records.grouping import Grouping


@pytest.mark.parametrize("cameras", [[("TG-6", ""), ("Pixel 8", "")], [("TG-6", "A17"), ("TG-6", "B52")]])
def test_two_cameras_in_one_folder_are_grouped_apart(tmp_path, cameras):
    photos = [tmp_path / f"{number}.jpg" for number in range(4)]
    for number, path in enumerate(photos):
        exif = Image.Exif()
        exif[Base.Model], serial = cameras[number % 2]
        time = f"2026:09:12 10:00:{10 * number:02}"
        exif.get_ifd(IFD.Exif).update({Base.DateTimeOriginal: time, Base.BodySerialNumber: serial})
        draw(0, number).save(path, exif=exif)
    assert Grouping(Settings()).specimens(photos) == [photos[::2], photos[1::2]]
