"""What a fungi answer says, and what it never says."""

import numpy as np
import pytest

from kit import FUNGI, draw, encode, labelled_photos, read_csv, save, wildkey, write_csv
from wildkey import FungiIdentifier
from wildkey.base.errors import InputError
from wildkey.fungi.answer import Verdict
from wildkey.fungi.decision import Ranking
from wildkey.fungi.wording import poison_warning
from wildkey.model.parts import Views
from wildkey.taxonomy.taxa import Taxon

SURE_AT_60_PERCENT = Views(query=["original"], if_unsure=["flip", "centre"], sure=0.6)


@pytest.fixture(scope="module")
def identifier(fungi_bundle):
    return FungiIdentifier(fungi_bundle)


def photo(kind):
    return encode(draw(kind, 50))


def test_an_answer_names_the_species_with_the_users_own_details(identifier):
    answer = identifier.identify([photo(2), encode(draw(2, 51))], top_k=3)
    best = answer.predictions[0]
    assert (best.species, best.genus, best.family) == ("Boletus edulis", "Boletus", "Boletaceae")
    assert (best.taxon_id, best.common_name, len(answer.predictions)) == ("002", "common 2", 3)
    assert (answer.verdict.rank, answer.verdict.name, answer.shortlist) == ("species", best.species, [best.species])
    for said in ("knows 6 species", "may be none of them", "no basis for eating"):
        assert said in answer.notice


def test_a_burst_of_one_photo_makes_the_answer_no_surer(identifier):
    once, thrice = (identifier.identify([photo(3)] * count).predictions[1].probability for count in (1, 3))
    assert 0 < thrice == pytest.approx(once, rel=0.01)


def test_the_shortlist_aims_lower_with_several_photos():
    ranking = Ranking(np.log([0.6, 0.22, 0.08, 0.06, 0.04]))
    assert [len(ranking.shortlist(photos)) for photos in (1, 3)] == [3, 2]


def test_evidence_is_the_nearest_reference_with_its_credit(identifier, fungi_table):
    nearest = (
        identifier.identify(fungi_table.parent / "photos" / FUNGI[3] / "2.jpg", all_views=True)
        .predictions[0]
        .evidence[0]
    )
    assert (nearest.source, nearest.license, nearest.similarity) == ("https://example.org/3/2", "CC0", 1)
    assert nearest.thumbnail.startswith("data:image/jpeg;base64,")


def test_the_poison_warning_outlives_top_k_and_a_regional_list(identifier):
    answer = identifier.identify(photo(0), top_k=1, species=["Amanita caesarea"])
    assert [(each.species, each.known_poisonous) for each in answer.predictions] == [("Amanita caesarea", None)]
    assert answer.poisonous_candidates == ["Amanita phalloides"]
    assert "Amanita phalloides" in answer.poison_warning


def test_the_warning_says_first_whether_the_best_match_is_poisonous(identifier):
    deathcap, cep = identifier.identify(photo(0)), identifier.identify(photo(2))
    assert (deathcap.poison_level, cep.poison_level) == ("match", "possible")
    assert deathcap.poison_warning == "POISONOUS: the verdict, Amanita phalloides, is known to be poisonous."
    assert cep.poison_warning.startswith("The best match isn't on the poison list, which proves nothing. Remote")
    assert "Amanita phalloides (under 1%)" in cep.poison_warning


def test_a_long_list_of_poisonous_candidates_stays_short():
    candidates = [
        (Taxon(species=f"Inocybe {letter * 5}", known_poisonous=True), 0.06) for letter in "abcdefghijklmnopq"
    ]
    text = poison_warning(None, [], candidates).text
    assert "could well be" in text and text.endswith("and 14 more.") and len(text) < 200


@pytest.mark.parametrize(("genus", "level"), [("Amanita", "match"), ("Inocybe", "match"), ("Cantharellus", None)])
def test_a_verdict_warns_when_its_genus_holds_poisonous_species(genus, level):
    assert poison_warning(Verdict(rank="genus", name=genus, probability=0.9), [], []).level == level


def test_an_excluded_species_doesnt_vouch_for_another(identifier):
    answer = identifier.identify(photo(2), species=["russula VESCA Fr.", "Morchella elata", "Zea mays"])
    assert {each.species for each in answer.predictions} == {"Russula vesca", "Morchella elata"}
    assert answer.predictions[0].probability < 0.05
    assert (answer.verdict, answer.shortlist, answer.regional.unknown_names) == (None, [], ["Zea mays"])
    assert "isn't on your list" in answer.summary
    with pytest.raises(InputError, match="matches none"):
        identifier.identify(photo(2), species=["Zea mays"])


@pytest.mark.parametrize(
    ("twin", "rank", "name"),
    [("Russula aeruginea", "genus", "Russula"), ("Lactarius blennius", "family", "Russulaceae")],
)
def test_look_alikes_roll_up_and_take_more_views(tmp_path, vit, twin, rank, name):
    rows = [row | {"poisonous": "0"} for row in read_csv(labelled_photos(tmp_path, FUNGI))]
    twins = [row | {"species": twin, "taxon_id": "9", "poisonous": "1"} for row in rows if row["species"] == FUNGI[3]]
    wildkey("train", "fungi", write_csv(tmp_path / "t.csv", rows + twins), "-o", tmp_path / "b", "--backbone", vit)
    identifier = FungiIdentifier(tmp_path / "b")
    answer = identifier.identify(photo(3))
    assert (answer.verdict.rank, answer.verdict.name, set(answer.shortlist)) == (rank, name, {twin, FUNGI[3]})
    assert {each.species: each.known_poisonous for each in answer.predictions[:2]} == {twin: True, FUNGI[3]: None}
    recipe = identifier.bundle.recipe.model_copy(update={"views": SURE_AT_60_PERCENT})
    identifier = FungiIdentifier(identifier.bundle.with_manifest(recipe=recipe))
    assert [identifier.identify(photo(kind)).views_used for kind in (5, 3)] == [1, 3]
    assert identifier.identify(photo(5), all_views=True).views_used == 11


def test_a_photo_unlike_any_reference_is_flagged_not_named(tmp_path, vit):
    wildkey(
        "train", "fungi", labelled_photos(tmp_path, FUNGI, kinds=[2, 3, 4]), "-o", tmp_path / "b", "--backbone", vit
    )
    identifier = FungiIdentifier(tmp_path / "b")
    stranger = identifier.identify(photo(0))
    assert (stranger.unfamiliar, stranger.verdict, identifier.identify(photo(3)).unfamiliar) == (True, None, False)
    assert stranger.predictions[0].probability <= 0.2 and "may not be a fungus" in stranger.summary


def test_evaluate_counts_observations_and_writes_a_report(tmp_path, fungi_bundle):
    def row(name, kind, species, observation):
        return {
            "filename": save(draw(kind, 60), tmp_path / name).name,
            "species": species,
            "observation_id": observation,
        }

    rows = [row("a.jpg", 0, FUNGI[0], 1), row("b.jpg", 0, FUNGI[0], 1), row("c.jpg", 1, "amanita_caesarea", 2)]
    rows += [row("d.jpg", 2, FUNGI[2], 3), row("e.jpg", 3, FUNGI[2], 4), row("f.jpg", 4, "<b>Nova species</b>", 5)]
    report = tmp_path / "report.html"
    figures = wildkey("evaluate", fungi_bundle, write_csv(tmp_path / "t.csv", rows), "--json", "--report", report).json
    assert (figures["observations"], figures["top1"], figures["unknown_species_observations"]) == (4, 0.75, 1)
    assert figures["ece"] == pytest.approx(0.25, abs=0.03)
    assert [(group["photos"], group["top1"]) for group in figures["by_training_photos"]] == [("3-4", 0.75)]
    assert figures["by_cutoff"][0] == {"cutoff": 0, "answered": 1, "precision": 0.75}
    assert figures["confused"] == [{"species": FUNGI[2], "taken_for": FUNGI[3], "observations": 1}]
    html = report.read_text()
    assert "<svg" in html and 'src="data:image/jpeg' in html and "http" not in html
