"""Names as evidence, with a tiny real SigLIP that has learned what colour goes with each name."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from kit import FUNGI, draw, encode, labelled_photos, save, wildkey
from tiny_siglip import GREY
from wildkey import FungiIdentifier
from wildkey.engine.text import NameEncoder
from wildkey.model.heads.names import Names, PhotoEvidence
from wildkey.model.storage import open_bundle


@pytest.fixture
def train(tmp_path, vit, siglip):
    def run(*data, names=None, backbones=(vit, siglip), status=0):
        (tmp_path / "list.txt").write_text("\n".join(names or []))
        options = [part for backbone in backbones for part in ("--backbone", backbone)]
        options += ["--checklist", tmp_path / "list.txt"] if names else []
        ran = wildkey("train", "fungi", *data, "-o", tmp_path / "b", *options, status=status)
        return ran.err if status else FungiIdentifier(tmp_path / "b")

    return run


def photo(kind):
    return encode(draw(kind, 50))


def test_a_checklist_alone_makes_a_model_that_loads_only_the_image_tower(train, monkeypatch):
    identifier = train(names=FUNGI)
    monkeypatch.delattr(NameEncoder, "_encoder")
    best = [identifier.identify(photo(kind)).predictions[0] for kind in range(6)]
    assert [(each.species, each.reference_photos) for each in best] == [(name, 0) for name in FUNGI]
    assert [pin.id for pin in identifier.embedder.pins] == ["tiny-siglip"]
    assert identifier.identify(encode(GREY)).unfamiliar and not identifier.identify(photo(2)).unfamiliar


def test_species_with_and_without_photos_compete(tmp_path, train):
    identifier = train(labelled_photos(tmp_path, FUNGI, kinds=[0, 2, 3, 5]), names=FUNGI)
    best = [identifier.identify(photo(kind)).predictions[0] for kind in range(6)]
    assert [(each.species, each.reference_photos) for each in best] == list(zip(FUNGI, [4, 0, 4, 4, 0, 4], strict=True))


def test_names_that_dont_fit_leave_species_with_photos_no_worse_off():
    head, photographed = Names(), torch.tensor([0, 1])
    photos = PhotoEvidence(torch.tensor([[[1.0, 0]]]), torch.tensor([3, 3]))
    cosines = torch.tensor([[0.1, 0.1, 0.1] + [0.0] * 1000])
    short, long = (
        head.blend(head.usual_weights([1.0]), own, photos, photographed)[0] for own in (cosines[:, :3], cosines)
    )
    assert float(long[0] - long[2]) == pytest.approx(float(short[0] - short[2]), abs=1e-4) and long[0] > long[2]


def test_photos_decide_between_names_that_the_text_side_doesnt_know(tmp_path, train):
    names = [*FUNGI[:3], "Russula prima", "Russula secunda", FUNGI[5]]
    identifier = train(labelled_photos(tmp_path, names))
    assert [identifier.identify(photo(kind), species=names[3:5]).predictions[0].species for kind in (3, 4)] == names[
        3:5
    ]


def test_a_better_name_that_the_bundle_lacks_stops_the_verdict_and_warns(train):
    identifier = train(names=FUNGI[1:])
    known, deathcap = identifier.identify(photo(2)), identifier.identify(photo(0), cutoff=0)
    assert (known.verdict.name, known.other_species) == (FUNGI[2], [])
    assert deathcap.other_species[0].species == FUNGI[0] and FUNGI[0] in deathcap.summary
    assert deathcap.verdict is None or deathcap.verdict.rank != "species"
    assert deathcap.poison_level == "match" and FUNGI[0] in deathcap.poison_warning


def test_a_poisonous_name_that_fits_as_well_warns_though_it_isnt_clearly_better(train):
    bundle = train(names=FUNGI[1:]).bundle
    vectors, names = bundle.names.vectors.clone(), list(bundle.names.names)
    vectors[names.index(FUNGI[0])] = vectors[names.index(FUNGI[1])]
    unflagged = [taxon.model_copy(update={"known_poisonous": None}) for taxon in bundle.names.others]  # an older list
    answer = FungiIdentifier(replace(bundle, names=replace(bundle.names, vectors=vectors, others=unflagged))).identify(
        photo(1)
    )
    assert (answer.other_species, answer.poisonous_candidates[0]) == ([], FUNGI[0])
    assert f"could well be a poisonous species: {FUNGI[0]}" in answer.poison_warning


def test_a_name_that_suits_any_photo_loses_some_of_its_fit(train):
    bundle = train(names=FUNGI).bundle
    with_hub = replace(bundle, names=replace(bundle.names, typical_photo=4 * bundle.names.vectors[2].float()))
    usual, lowered = (FungiIdentifier(each).identify(photo(2), species=FUNGI[2:3]) for each in (bundle, with_hub))
    assert lowered.predictions[0].probability < usual.predictions[0].probability and not lowered.unfamiliar


def test_held_out_figures_rank_the_species_without_photos_too(tmp_path, train):
    mislabelled = labelled_photos(tmp_path, [*FUNGI[:3], FUNGI[5]], kinds=[3])
    assert train(mislabelled, names=FUNGI).bundle.manifest.validation["top1"] == 0


def test_edits_and_adding_keep_the_names_in_step(tmp_path, train):
    train(names=[*FUNGI[:2], "Boletus primus"])
    wildkey("bundle", "rename", tmp_path / "b", "Boletus primus", FUNGI[2])
    wildkey("bundle", "remove", tmp_path / "b", "--species", FUNGI[0])
    wildkey("add", tmp_path / "b", labelled_photos(tmp_path, FUNGI, kinds=[3, 4]))
    identifier = FungiIdentifier(tmp_path / "b")
    assert [identifier.identify(photo(kind)).predictions[0].species for kind in range(1, 5)] == FUNGI[1:5]
    assert identifier.identify(photo(0)).other_species[0].species == FUNGI[0]


def test_a_backbone_with_no_text_side_works_without_the_head(train, vit, fungi_table):
    assert "needs photos of at least two species" in train(names=FUNGI, backbones=[vit], status=1)
    assert [head.kind for head in train(fungi_table, backbones=[vit]).bundle.recipe.heads] == ["prototypes"]


def test_bioclips_architecture_gives_pybioclips_probabilities(tmp_path, monkeypatch):
    open_clip, bioclip = pytest.importorskip("open_clip"), pytest.importorskip("bioclip")
    shape = {
        "embed_dim": 24,
        "vision_cfg": {"image_size": 56, "layers": 1, "width": 64, "patch_size": 14},
        "text_cfg": {"context_length": 20, "vocab_size": 49408, "width": 16, "heads": 2, "layers": 1},
    }
    torch.manual_seed(0)
    (folder := tmp_path / "bioclip").mkdir()
    save_file(
        open_clip.CLIP(**shape, init_logit_scale=np.log(100)).state_dict(), folder / "open_clip_model.safetensors"
    )
    colours = {"mean": [0.48, 0.46, 0.41], "std": [0.27, 0.26, 0.28]}
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": shape, "preprocess_cfg": colours}))
    (tmp_path / "list.txt").write_text("\n".join(FUNGI))
    (tmp_path / "names.toml").write_text(
        'backbones = []\n[[heads]]\nkind = "names"\ngeneral_names = 0\nnot_fungi = []\nviews = {query = ["whole"]}'
    )
    monkeypatch.setenv("WILDKEY_PRECISION", "fp32")
    options = "--checklist", tmp_path / "list.txt", "--recipe", tmp_path / "names.toml", "--backbone", folder
    wildkey("train", "fungi", "-o", tmp_path / "b", *options)
    picture = save(draw(1, size=(56, 56)), tmp_path / "photo.png")
    monkeypatch.setattr(torch, "compile", lambda model: model)  # pybioclip wraps its model, and never runs the wrapper
    theirs = bioclip.CustomLabelsClassifier(FUNGI, model_str=f"local-dir:{folder}").predict(str(picture))
    ours = FungiIdentifier(open_bundle(tmp_path / "b")).identify(picture).predictions
    expected = {each["classification"]: each["score"] for each in theirs}
    assert {each.species: each.probability for each in ours} == pytest.approx(expected, abs=0.01)
    assert max(expected.values()) > 1.5 * min(expected.values())
