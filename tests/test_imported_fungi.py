"""An imported fungi classifier is tried on the starter's thumbnails. This tiny one knows some of them by heart."""

import io

import numpy as np
import pytest
import timm
import torch
from PIL import Image

from kit import draw, encode, labelled_photos, save_timm, wildkey
from wildkey import FungiIdentifier
from wildkey.model.storage import open_bundle, starter_path


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    """Its folder, its species, and one of its photos."""
    starter, folder = open_bundle(starter_path("fungi")), tmp_path_factory.mktemp("classifier")
    species = starter.references.photo_counts(len(starter.taxa)).argsort(descending=True, stable=True)[:6].tolist()
    photos = [
        (starter.thumbnails[note.digest], species.index(label))
        for note, label in zip(starter.references.notes, starter.references.labels.tolist(), strict=True)
        if label in species
    ]
    model = save_timm(folder, num_classes=len(species))
    pixels = torch.tensor(np.array([Image.open(io.BytesIO(photo)).resize((160, 160)) for photo, _ in photos]))
    with torch.no_grad():
        features = model.forward_head(model.forward_features(pixels.permute(0, 3, 1, 2) / 127.5 - 1), pre_logits=True)
    optimiser = torch.optim.Adam(model.head.parameters(), 0.1)
    for _ in range(300):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(model.head(features), torch.tensor([label for _, label in photos])).backward()
        optimiser.step()
    timm.models._hub.save_for_hf(model, folder, safe_serialization=True)
    return folder, [starter.taxa[label].species for label in species], photos[0][0]


def imported(folder, names, out):
    (classes := out.with_name("classes.txt")).write_text("\n".join(names))
    return wildkey("import", folder, "--task", "fungi", "--classes", classes, "--out", out).err


def test_it_gets_less_sure_and_calls_what_is_no_fungus_unfamiliar_also_after_a_change(tmp_path, classifier):
    folder, names, own_photo = classifier
    imported(folder, names, out := tmp_path / "b")
    bundle = open_bundle(out)
    assert bundle.weights[0]["scale"] < 1 and bundle.manifest.calibration.threshold > 0.8
    wildkey("bundle", "remove", out, "--species", names[-1])
    blue = encode(draw(4))
    assert [FungiIdentifier(out).identify(photo).unfamiliar for photo in (own_photo, blue)] == [False, True]
    wildkey("add", out, labelled_photos(tmp_path, ["Russula caerulea"] * 5, seeds=range(12), kinds=[4]))
    answer = FungiIdentifier(out).identify(blue)
    assert (answer.unfamiliar, answer.predictions[0].species) == (False, "Russula caerulea")
    assert FungiIdentifier(out).identify(own_photo).predictions[0].species in names


def test_a_class_list_in_the_wrong_order_is_noticed(tmp_path, classifier):
    folder, names, _ = classifier
    assert "in the order of its outputs?" in imported(folder, names[1:] + names[:1], tmp_path / "b")
    assert open_bundle(tmp_path / "b").weights[0]["scale"] == 1
