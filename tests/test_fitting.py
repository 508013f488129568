"""The heads' mathematics and the metrics, on seeded synthetic embeddings."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pytorch_metric_learning.losses import NTXentLoss
from torch.nn.functional import normalize

from wildkey.base.settings import Settings
from wildkey.engine.engine import Engine
from wildkey.model.calibration import Calibrating, calibration_error
from wildkey.model.fit_data import FitData
from wildkey.model.heads.base import FitContext
from wildkey.model.heads.projection import Projection
from wildkey.model.heads.prototypes import Prototypes
from wildkey.model.references import Embeddings, PhotoNote, References
from wildkey.plots.threshold import f1
from wildkey.taxonomy.taxa import Taxa, Taxon
from wildkey_training.evaluation.fungi import auroc
from wildkey_training.projection_network import Members, nt_xent
from wildkey_training.projection_training import validation_split

CENTRES = torch.randn(40, 48, generator=torch.Generator().manual_seed(0))


def seeded(seed):
    return torch.Generator().manual_seed(seed)


def photos_of(labels, seed, noise=1.2):
    return normalize(CENTRES[labels] + noise * torch.randn(len(labels), 48, generator=seeded(seed)), dim=1)


def fit_data(counts, photos_an_observation=1, features=None, names=None):
    labels = torch.repeat_interleave(torch.tensor(counts))
    notes = [PhotoNote(str(photo), str(photo // photos_an_observation)) for photo in range(len(labels))]
    means = (photos_of(labels, 1) if features is None else features).half()
    references = References(labels, notes, [Embeddings(means, means[:, None], torch.arange(len(labels)))])
    return FitData.of(references, Taxa(map(Taxon.named, names or map(str, range(len(counts))))))


def scores_of(head, data, features):
    return head.logits(head.fit(data, FitContext(Engine(Settings(device="cpu")))).weights, features[:, None])


@given(st.lists(st.integers(0, 3), min_size=2, max_size=12))
def test_infonce_is_pytorch_metric_learnings(labels):
    embeddings, labels = normalize(torch.randn(len(labels), 8, generator=seeded(0)), dim=1), torch.tensor(labels)
    assert float(nt_xent(embeddings[None], labels[None], 0.07)) == pytest.approx(
        float(NTXentLoss(0.07)(embeddings, labels)), abs=1e-3
    )


def test_a_batched_member_learns_as_it_would_alone():
    recipe, labels = Projection(hidden=16, output=8), torch.arange(12).view(2, 6) % 3
    features = photos_of(labels.flatten(), 0).view(2, 6, 48)
    both, alone = Members(recipe, 48, 3, [seeded(0), seeded(1)]), Members(recipe, 48, 3, [seeded(1)])
    both(features, labels).sum().backward()
    alone(features[1:], labels[1:]).sum().backward()
    for together, single in zip(both.parameters(), alone.parameters(), strict=True):
        assert torch.allclose(together.grad[1], single.grad[0], atol=1e-5)


@given(st.lists(st.integers(1, 7), min_size=2, max_size=15), st.integers(1, 3), st.integers(0, 99))
def test_holding_out_takes_whole_observations_and_never_a_species_last(counts, photos_an_observation, seed):
    data = fit_data(counts, photos_an_observation)
    for held in (validation_split(data, 0.5, seeded(seed)), *data.folds()):
        rest = data.without(held)
        assert len(rest.classes.unique()) == len(counts)
        assert not torch.isin(data.observations[rest.photos], held).any()


def test_common_species_dont_swamp_rare_ones():
    labels = torch.arange(20, 40).repeat(30)
    guesses = scores_of(Prototypes(), fit_data([1000] * 20 + [3] * 20), photos_of(labels, 2)).argmax(dim=1)
    assert (guesses == labels).float().mean() > 0.8
    assert (guesses < 20).float().mean() < 0.12


def test_whitening_finds_species_that_lighting_and_pose_hide():
    """Species differ a little in most directions, and every photo varies a lot in a few."""

    def photos(labels, seed):
        nuisance = 6 * torch.randn(len(labels), 4, generator=seeded(seed)) @ normalize(CENTRES[:4], dim=1)
        return normalize(3 + photos_of(labels, seed, noise=0.5) + nuisance, dim=1)

    labels = torch.arange(4, 40).repeat_interleave(6)
    data, queries = fit_data([6] * 36, features=photos(labels, 1)), photos(labels, 2)
    whitened, plain = (
        (scores_of(head, data, queries).argmax(dim=1) == labels - 4).float().mean()
        for head in (Prototypes(shrinkage=0.1), Prototypes(whiten=False))
    )
    assert whitened > 0.8 and plain < 0.3


def test_a_varied_species_with_many_photos_takes_fewer_answers_from_the_others():
    def photos(labels, seed):
        noise = torch.randn(len(labels), 48, generator=seeded(seed))
        return normalize(CENTRES[labels] + torch.where(labels < 10, 6.0, 2.0)[:, None] * noise, dim=1)

    heads, others = (Prototypes(), Prototypes(usual_length_from=15)), torch.arange(10, 40).repeat(50)
    data = fit_data([30] * 40, features=photos(torch.arange(40).repeat_interleave(30), 1))
    before, after = ((scores_of(head, data, photos(others, 2)).argmax(dim=1) < 10).sum() for head in heads)
    assert after < 0.8 * before
    few = fit_data([4] * 40)
    assert torch.equal(*(scores_of(head, few, photos(others, 2)) for head in heads))


def test_shrinkage_for_few_is_shared_among_the_photos_beyond_each_species_first():
    data, queries = fit_data([3] * 40), photos_of(torch.arange(40), 2)
    heads = Prototypes(shrinkage=1, shrinkage_for_few=160), Prototypes(shrinkage=3), Prototypes(shrinkage=1)
    shared, same, less = (scores_of(head, data, queries) for head in heads)
    assert torch.allclose(shared, same) and not torch.allclose(shared, less)


def test_a_species_with_one_photo_borrows_from_its_genus():
    def photos(labels, seed):  # each species is its genus's centre and a little of its own
        own = torch.randn(40, 48, generator=seeded(9))[labels]
        return normalize(CENTRES[labels // 5] + 0.7 * own + 2 * torch.randn(len(labels), 48, generator=seeded(seed)))

    counts, rare = [1, 8, 8, 8, 8] * 8, torch.arange(0, 40, 5).repeat(60)
    names = [f"Genus{'abcdefgh'[label // 5]} {'vwxyz'[label % 5] * 4}" for label in range(40)]
    data = fit_data(counts, features=photos(torch.repeat_interleave(torch.tensor(counts)), 1), names=names)
    with_genus, without = (
        scores_of(Prototypes(genus_share=share), data, photos(rare, 2)).argsort(descending=True)[:, :5] == rare[:, None]
        for share in (0.35, 0)
    )
    assert with_genus.any(dim=1).float().mean() > without.any(dim=1).float().mean() + 0.05


def test_the_fitted_scale_recovers_the_true_one():
    scores = torch.randn(4000, 10, generator=seeded(0))
    labels = (3 * scores).softmax(dim=1).multinomial(1, generator=seeded(1))[:, 0]
    assert Calibrating().fit_scale(scores, labels, usual=1.5) == pytest.approx(3, rel=0.06)
    assert Calibrating().fit_scale(scores[:0], labels[:0], usual=1.5) == 1.5


def test_calibration_error_by_hand():
    confidence, correct = torch.tensor([0.95, 0.95, 0.25, 0.25]), torch.tensor([True, False, False, False])
    assert calibration_error(confidence, correct) == pytest.approx((0.45 + 0.25) / 2)


@given(*[st.lists(st.integers(0, 5).map(float), min_size=1, max_size=8)] * 2)
def test_auroc_counts_pairs(high, low):
    wins = sum((a > b) + (a == b) / 2 for a in high for b in low)
    assert auroc(high, low) == pytest.approx(wins / len(high) / len(low))


@given(*[st.sets(st.integers(0, 6), min_size=1)] * 2)
def test_f1_is_the_harmonic_mean(listed, truth):
    precision, recall = len(listed & truth) / len(listed), len(listed & truth) / len(truth)
    assert f1(listed, truth) == pytest.approx(2 * precision * recall / (precision + recall or 1))
