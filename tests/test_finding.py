"""Finding photos in folders, and from the names in a table."""

import shutil
import sys
from pathlib import Path

import pytest

from kit import draw, encode
from wildkey.base.errors import InputError, PhotoError
from wildkey.photos.finding import PROJECT_FILE, FolderScan
from wildkey.photos.table_paths import PhotoFinder


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return [root / name for name in names]


def test_folders_that_link_to_each_other_give_each_photo_once_where_it_lies(tmp_path):
    photos = touch(tmp_path, *(f"{folder}/{folder}.jpg" for folder in "abcdefg"))
    for photo in photos:
        for other in [*photos, tmp_path / "root"]:
            (photo.parent / f"0-{other.stem}").symlink_to(other.parent)
    (tmp_path / "loop").symlink_to("loop")
    scan = FolderScan(tmp_path)
    assert (scan.photos, scan.folders) == (photos, [photo.parent for photo in photos])
    assert f"{tmp_path}/a/0-b: the same folder as {tmp_path}/b." in scan.ignored
    assert [photo.name for photo in sorted(FolderScan(tmp_path / "c").photos, key=lambda photo: photo.name)] == [
        photo.name for photo in photos
    ]
    assert PhotoFinder(tmp_path / "table.csv").find("G/G.JPG") == str(photos[-1])


def test_a_linked_folder_is_read_under_the_name_of_its_link(tmp_path):
    touch(tmp_path, "disk/2024/1.jpg", "photos/Boletus edulis/1.jpg")
    (tmp_path / "photos" / "Amanita muscaria").symlink_to(tmp_path / "disk")
    found = [photo.relative_to(tmp_path / "photos").as_posix() for photo in FolderScan(tmp_path / "photos").photos]
    assert found == ["Amanita muscaria/2024/1.jpg", "Boletus edulis/1.jpg"]


def test_what_wildkey_wrote_is_listed_and_never_taken_for_photos(tmp_path):
    photos = touch(tmp_path, "other/a.jpg", "plot.jpg")
    touch(tmp_path, "other/bundle.json", "plot.species.jpg", "model/bundle.json", "model/MODEL_CARD.md", "model/a.jpg")
    touch(tmp_path, f"survey/{PROJECT_FILE}", "survey/photos/b.jpg")
    scan = FolderScan(tmp_path)
    assert (scan.photos, scan.folders, scan.problems) == (photos, [tmp_path / "other"], [])
    assert scan.ignored == [
        f"{tmp_path}/model: this is a Wildkey bundle, not a folder of photos.",
        f"{tmp_path}/other/bundle.json: not a photo.",
        f"{tmp_path}/plot.species.jpg: a picture that Wildkey drew.",
        f"{tmp_path}/survey: this is a Wildkey project, not a folder of photos.",
    ]
    assert FolderScan(tmp_path / "model").problems == scan.ignored[:1]


def test_a_photo_is_known_by_its_content(tmp_path):
    (tmp_path / "a").write_bytes(encode(draw(0)))
    shutil.copy(Path(__file__).with_name("photos") / "header-last.heic", tmp_path / "b.download")
    (tmp_path / "c.mov").write_bytes(b"\0\0\0\x14ftypqt  \0\0\0\0qt  ")
    assert FolderScan(tmp_path).photos == [tmp_path / "a", tmp_path / "b.download"]


@pytest.mark.parametrize("root", [".", "absolute"])
def test_a_name_is_found_by_as_much_of_its_path_as_matches(tmp_path, monkeypatch, root):
    touch(tmp_path, "June/IMG_1.jpg", "2024/August/IMG_1.jpg", "2024/August/Été.JPG")
    monkeypatch.chdir(tmp_path)
    finder = PhotoFinder(Path("table.csv"), Path() if root == "." else tmp_path)
    for name in ("august\\img_1.JPG", "./2024/AUGUST/img_1", "D:\\field\\2024\\August\\IMG_1.jpg"):
        assert Path(finder.find(name)).samefile("2024/August/IMG_1.jpg")
    assert Path(finder.find("e\u0301te\u0301.jpg")).samefile("2024/August/Été.JPG")
    with pytest.raises(PhotoError, match="both match"):
        finder.find("img_1.jpg")
    for name in ("July/IMG_1.jpg", "/", ""):
        with pytest.raises(PhotoError, match="no such file"):
            finder.find(name)
    with pytest.raises(InputError, match="a folder higher up"):
        finder.find("E:/elsewhere/2024/August/IMG_1.jpg")


@pytest.mark.parametrize("prefix", ["", "D:/old disk/"])
def test_work_grows_linearly_with_the_folders_that_share_a_file_name(tmp_path, prefix):
    def calls(folders):
        root, events = tmp_path / str(folders), []
        photos = touch(root, *(f"plot{number}/img.jpg" for number in range(folders)))
        finder = PhotoFinder(root / "table.csv", root)
        sys.setprofile(lambda *_: events.append(None))
        try:
            found = [finder.find(f"{prefix}PLOT{number}/IMG.JPG") for number in range(folders)]
        finally:
            sys.setprofile(None)
        assert found == list(map(str, photos))
        return len(events)

    assert calls(200) < 4.5 * calls(50)
