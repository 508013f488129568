"""Training the fungi paper's ensemble. Each member has its own seed, split and early stop."""

from collections.abc import Iterator

import torch
from torch import Tensor

from wildkey.base.console import track
from wildkey.engine.engine import Engine
from wildkey.engine.graphs import graph_training_step, training_precision
from wildkey.engine.streams import current_gpu
from wildkey.model.fit_data import FitData
from wildkey.model.heads.base import Weights
from wildkey.model.heads.projection import Projection
from wildkey_training.projection_network import Members


def train_networks(head: Projection, data: FitData, engine: Engine, replicate: int) -> tuple[Weights, list[Tensor]]:
    """The members' weights, and the observations that each held out."""
    randoms = [torch.Generator().manual_seed(1000 * replicate + member) for member in range(head.members)]
    held = [validation_split(data, head.validation_share, random) for random in randoms]
    with current_gpu(engine.device):
        weights = _Training(data, head, randoms, engine).train(held)
    return {name: weight.cpu() for name, weight in weights.items()}, held


def validation_split(data: FitData, share: float, random: torch.Generator) -> Tensor:
    """Whole observations, and never a species' last one."""
    labels = data.observation_classes()
    shuffled = torch.randperm(len(labels), generator=random)
    last_of_species = torch.zeros(data.class_count, dtype=torch.long).scatter_reduce_(
        0, labels[shuffled], torch.arange(len(labels)), "amax"
    )
    spare = shuffled[torch.arange(len(labels)) != last_of_species[labels[shuffled]]]
    return spare[: max(1, round(share * len(labels)))]


class _Training:
    def __init__(self, data: FitData, recipe: Projection, randoms: list[torch.Generator], engine: Engine) -> None:
        self._data, self._recipe, self._randoms, self._engine = data, recipe, randoms, engine
        views = data.embeddings.views.to(engine.device)
        self._features, self._views_a_photo = views.flatten(0, 1), views.shape[1]
        self._labels = data.photo_classes.repeat_interleave(views.shape[1]).to(views.device)
        self._members = Members(recipe, views.shape[2], data.class_count, randoms).to(views.device)

    def train(self, held: list[Tensor]) -> dict[str, Tensor]:
        """Each member's projection at its best validation loss."""
        recipe, members = self._recipe, self._members
        observations = self._data.observations.repeat_interleave(self._views_a_photo)
        is_held = [torch.isin(observations, some) for some in held]
        training = [(~mask).nonzero().flatten() for mask in is_held]
        validation = list(self._batches([mask.nonzero().flatten() for mask in is_held])) if len(held[0]) else []
        epochs = recipe.max_epochs if validation else min(recipe.max_epochs, recipe.epochs_without_validation)

        optimiser = torch.optim.AdamW(
            members.parameters(), recipe.learning_rate, weight_decay=recipe.weight_decay, fused=True
        )
        rows = torch.stack([own[torch.arange(recipe.batch) % len(own)] for own in training])
        with training_precision(self._engine):
            step_loss = graph_training_step(members, (self._features[rows].float(), self._labels[rows]), self._engine)
        best = {name: weight.detach().clone() for name, weight in members.projection().items()}
        best_loss, waited = torch.full((recipe.members,), torch.inf), torch.zeros(recipe.members)
        for epoch in track(range(epochs), epochs, "Training, at most"):
            for rows in self._batches(training):
                optimiser.zero_grad()
                with training_precision(self._engine):
                    loss = step_loss(self._features[rows].float(), self._labels[rows])
                loss.sum().backward()
                optimiser.step()
            loss = self._mean_loss(validation) if validation else torch.full_like(best_loss, -epoch)
            improved = (loss < best_loss) & (waited < recipe.patience)
            best_loss, waited = loss.where(improved, best_loss), torch.where(improved, 0, waited + 1)
            for name, weight in members.projection().items():
                best[name][improved] = weight.detach()[improved]
            if (waited >= recipe.patience).all():
                break
        return best

    def _batches(self, rows: list[Tensor]) -> Iterator[Tensor]:
        """Shuffled batches [members, batch]. Members with fewer rows wrap around."""
        size = self._recipe.batch
        length = -(-max(map(len, rows)) // size) * size
        orders = [
            own[torch.randperm(len(own), generator=random)][torch.arange(length) % len(own)]
            for own, random in zip(rows, self._randoms, strict=True)
        ]
        return iter(torch.stack(orders).to(self._engine.device).split(size, dim=1))

    @torch.no_grad()
    def _mean_loss(self, batches: list[Tensor]) -> Tensor:
        with training_precision(self._engine):
            losses = [self._members(self._features[rows].float(), self._labels[rows]) for rows in batches]
        return torch.stack(losses).mean(dim=0).cpu()
