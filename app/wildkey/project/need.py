"""How much a record needs a person, from 0 to 1, and why. The queue puts the highest first."""

import math
from typing import NamedTuple

from wildkey.fungi.answer import FungiAnswer
from wildkey.plots.answer import PlotAnswer
from wildkey.plots.decision import log_odds

_LEAST_MARGIN = 0.1  # in log odds
_CLOSE_CALL = 0.2  # a lead in probability


class Need(NamedTuple):
    amount: float
    reason: str


def need_of(answer: FungiAnswer | PlotAnswer | None) -> Need:
    if answer is None:
        return Need(0.0, "The model has given no answer.")
    return _of_fungus(answer) if isinstance(answer, FungiAnswer) else _of_plot(answer)


def _of_fungus(answer: FungiAnswer) -> Need:
    """Margin sampling: the smaller the best match's lead, the likelier a mistake, and the more a name teaches."""
    best, *others = answer.predictions
    lead = best.probability - (others[0].probability if others else 0)
    if answer.unfamiliar:
        return Need(1.0, "It is unlike the fungi that the model knows.")
    if answer.other_species:
        return Need(1 - lead / 2, f"{answer.other_species[0].species}, which the model lacks, may fit better.")
    if others and lead < _CLOSE_CALL:
        return Need(1 - lead, f"{best.species} and {others[0].species} are nearly as likely.")
    if answer.verdict is None or answer.verdict.rank != "species":
        return Need(1 - lead, "The model isn't sure of the species.")
    return Need(1 - lead, "The model is sure of the species, and may still be wrong.")


def _of_plot(answer: PlotAnswer) -> Need:
    if not answer.species:
        return Need(1.0, "No species was detected.")
    threshold, margin = log_odds(answer.settings.threshold), max(answer.settings.margin, _LEAST_MARGIN)
    doubt = sum(math.exp(-(((log_odds(each.score) - threshold) / margin) ** 2)) for each in answer.candidates.values())
    near = sum(each.borderline for each in answer.candidates.values())
    return Need(doubt / (1 + doubt), f"{near or 'No'} species {'are' if near > 1 else 'is'} borderline.")
