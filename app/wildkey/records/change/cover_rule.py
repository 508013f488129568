"""When two covers differ by more than their uncertainty."""

from wildkey.records.abundance import Abundance

# A frame that moves by 3% each way swaps 6% of its area, and each of the two visits is allowed half of that.
REFRAMING = 0.03
# A convention for cover that is estimated by eye, where observers often differ by a quarter of the value or more.
ESTIMATE_ERROR, LEAST_ESTIMATE_ERROR = 0.25, 1.0


def judge_cover(before: Abundance, after: Abundance) -> tuple[bool, str]:
    """Whether the difference is real, and why."""
    if before.source != after.source:
        return False, "A person's estimate and a model's measurement can differ with no change in the plot."
    (low, high), (later_low, later_high) = _plausible(before), _plausible(after)
    is_real = later_low > high or later_high < low
    if before.source == "model":
        allowance = "what the 90% intervals and reframing explain"
    elif before.code and after.code:
        allowance = "one Braun-Blanquet class, by which estimates often differ"
    else:
        allowance = "the error of estimating cover by eye"
    return is_real, f"It {'exceeds' if is_real else 'is within'} {allowance}."


def _plausible(cover: Abundance) -> tuple[float, float]:
    """Neighbouring classes share an end, so they never lie apart."""
    if cover.code:
        return cover.low, cover.high
    room = min(cover.percent, 100 - cover.percent)  # errors shrink towards both 0% and 100%
    if cover.source == "model":
        return cover.low - REFRAMING * room, cover.high + REFRAMING * room
    error = max(ESTIMATE_ERROR * room, LEAST_ESTIMATE_ERROR)
    return min(cover.low, cover.percent - error), max(cover.high, cover.percent + error)
