import os
import shutil

import pytest
from hypothesis import settings

from kit import FUNGI, PLANTS, Server, labelled_photos, save_timm, wildkey

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker runs all of a file, and all the browser's files, so that their servers start once."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group("web" if item.path.name.startswith("test_web_") else item.path.stem))


@pytest.fixture(scope="session", autouse=True)
def clean_environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("WILDKEY_")]:
            patch.delenv(name)
        patch.setenv("WILDKEY_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def vit(tmp_path_factory):
    """A tiny real ViT, as `--backbone` takes it."""
    folder = tmp_path_factory.mktemp("models") / "tiny-vit"
    save_timm(folder, num_classes=0)
    return f"{folder}@64"


@pytest.fixture(scope="session")
def siglip(tmp_path_factory):
    from tiny_siglip import save_siglip

    return save_siglip(tmp_path_factory.mktemp("models") / "tiny-siglip")


@pytest.fixture(scope="session")
def fungi_table(tmp_path_factory):
    return labelled_photos(tmp_path_factory.mktemp("fungi"), FUNGI)


@pytest.fixture(scope="session")
def plants_table(tmp_path_factory):
    return labelled_photos(tmp_path_factory.mktemp("plants"), PLANTS)


@pytest.fixture(scope="session")
def fungi_bundle(tmp_path_factory, fungi_table, vit):
    folder = tmp_path_factory.mktemp("bundles") / "tiny-fungi"
    wildkey("train", "fungi", fungi_table, "--out", folder, "--backbone", vit, "--thumbnails")
    return folder


@pytest.fixture(scope="session")
def plants_bundle(tmp_path_factory, plants_table, vit):
    folder = tmp_path_factory.mktemp("bundles") / "tiny-plants"
    wildkey("train", "plants", plants_table, "--out", folder, "--backbone", vit)
    return folder


@pytest.fixture
def own_fungi_bundle(tmp_path, fungi_bundle):
    """A copy that a test may change."""
    return shutil.copytree(fungi_bundle, tmp_path / "own")


@pytest.fixture(scope="session")
def both_bundles(fungi_bundle, plants_bundle):
    return "--fungi", fungi_bundle, "--plants", plants_bundle


@pytest.fixture(scope="session")
def server(both_bundles):
    with Server(*both_bundles) as running:
        yield running
