"""Telling random points from clicks, where a table doesn't say.

People click on plants, or equally often on each label. So the map's shares under their clicks are unusual.
"""

from torch import Tensor

_CLEARLY_NOT_RANDOM = 12.0  # a G statistic that a label of random points passes once in 2,000 times at most
_MOST_COUNTED = 1000  # with more points, differences that are too small to matter would pass it
_LEAST_SHARE = 1e-4


def looks_random(at_points: Tensor, around: Tensor) -> bool:
    """Whether points may have fallen by chance, from the probabilities [places, labels] at them and `around` them."""
    if not len(at_points):
        return True
    seen, usual = (each.mean(dim=0).clamp(_LEAST_SHARE, 1 - _LEAST_SHARE) for each in (at_points, around))
    divergence = seen * (seen / usual).log() + (1 - seen) * ((1 - seen) / (1 - usual)).log()
    count = min(_MOST_COUNTED, 1 / (1 / len(at_points) + 1 / len(around)))
    return 2 * count * float(divergence.max()) < _CLEARLY_NOT_RANDOM
