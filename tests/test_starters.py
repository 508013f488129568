"""The shipped bundles. Only the last test needs their real, large backbones."""

from dataclasses import replace

import pytest

from kit import ROOT, SHARED, Server, needs_shared, read_csv
from wildkey.engine.text import NameEncoder
from wildkey.model.naming import with_name_vectors
from wildkey.model.storage import open_bundle, starter_path
from wildkey.taxonomy.common_fungi import common_fungi_checklist
from wildkey.taxonomy.taxa import Taxa, Taxon


@pytest.mark.parametrize(("name", "megabytes"), [("fungi", 30), ("fungi-fast", 15), ("plants", 10)])
def test_the_starters_are_small_credited_demonstrations(name, megabytes):
    folder = ROOT / "artifacts" / f"starter-{name}"
    bundle, card = open_bundle(folder), (folder / "MODEL_CARD.md").read_text()
    assert sum(path.stat().st_size for path in folder.iterdir()) < megabytes * 1e6
    assert bundle.info.demonstration and f"knows only {len(bundle.taxa):,} species" in card
    assert bundle.references.notes[0].author in card


def test_the_fungi_starter_has_each_species_once_with_its_details():
    bundle = open_bundle(starter_path("fungi"))
    accepted = {common_fungi_checklist().accepted(taxon.species).species for taxon in bundle.taxa}
    assert len(accepted) == len(bundle.taxa) >= 1500
    blewit = bundle.taxa[bundle.taxa.label_of("Clitocybe nuda")]
    assert blewit == bundle.taxa[bundle.taxa.label_of("Lepista nuda")] and blewit.family and blewit.common_name
    assert all(note.license and note.digest in bundle.thumbnails for note in bundle.references.notes)


def test_a_new_bundle_takes_common_names_vectors_from_the_starter(monkeypatch):
    monkeypatch.delattr(NameEncoder, "encode")
    starter = open_bundle(starter_path("fungi"))
    fresh = replace(starter, names=None, taxa=Taxa(map(Taxon.named, ["Amanita muscaria", "Boletus edulis"])))
    names = with_name_vectors(fresh, engine=None).names
    assert len(names.others) > 2490 and names.typical_photo.allclose(starter.names.typical_photo)


@needs_shared
def test_the_starters_on_real_photos():
    def bench_photo(species):
        row = next(row for row in read_csv(SHARED / "fungi-bench/test-1.csv") if row["species"] == species)
        return (SHARED / "fungi-bench" / row["filename"]).read_bytes()

    with Server() as starters:
        fungi, plants = starters.http.get("/models").json()["models"]
        assert fungi["backbones"][0] == plants["backbones"][0] and "demonstration" in starters.log
        answer = starters.fungus(bench_photo("Amanita muscaria"), params={"top_k": 5}).json()
        fly_agaric = next(each for each in answer["predictions"] if each["species"] == "Amanita muscaria")
        assert fly_agaric["evidence"][0]["thumbnail"] and fly_agaric["common_name"] == "Fly agaric"
        assert "Amanita muscaria" in answer["poison_warning"] and "demonstration" in answer["notice"]
        assert starters.fungus((SHARED / "plants-open/photos/Acer negundo/1.jpg").read_bytes()).json()["unfamiliar"]
        plot = starters.plot(
            (SHARED / "quadrats-real/CBN-can-A1-20230705.jpg").read_bytes(), params={"grids": 2, "threshold": 0}
        ).json()
        assert (plot["width"], plot["settings"]["tiles"]) == (3024, 4) and plot["species"] + plot["below_threshold"]
