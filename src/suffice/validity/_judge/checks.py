"""The judge's biases, and whether the labelled rows look like a random sample."""

import math
from collections.abc import Iterator

import numpy as np
from scipy import special

from suffice._base._findings import Finding
from suffice._base._format import number, pluralize
from suffice._core._result import Interval
from suffice.stats._arrays import Booleans, Floats, Integers
from suffice.stats._prediction_powered import Contrast, Corrected
from suffice.validity._evidence import RESULTS_INCOMPLETE
from suffice.validity._judge.scores import JudgeScores, lies_within

UNLIKELY = 0.01
"""Below this p-value, the labelled rows are not taken for a random sample."""
_FEWEST_EXPECTED = 5


def bias(scores: JudgeScores, among: Booleans | bool = True) -> Corrected:
    """The corrected mean of the judge's error."""
    rows = np.flatnonzero(~np.isnan(scores.judge) & among)
    judge = scores.judge[rows]
    bounds = scores.difference_bounds if scores.bounds and lies_within(judge, scores.bounds) else None
    # With this weight, it is the judge's mean minus the corrected one.
    fit = scores.mean_of(rows)
    weight = 1 - fit.labels / max(fit.rows, 1) - fit.weight
    return scores.corrected(rows, judge - scores.human[rows], judge, bounds, weight)


def length_bias(scores: JudgeScores) -> Contrast | None:
    """A contrast between two groups of rows, so that a liking for the first side cancels."""
    if scores.lengths is None:
        return None
    lengths = scores.lengths
    if scores.are_verdicts:
        return Contrast(bias(scores, lengths > 0), bias(scores, lengths < 0), 0.5)
    middle = np.nanmedian(lengths) if not np.isnan(lengths).all() else 0.0
    long = lengths > middle if (lengths > middle).any() else lengths >= middle
    return Contrast(bias(scores, long), bias(scores, ~long & ~np.isnan(lengths)))


def excludes_zero(low: float | None, high: float | None) -> bool:
    return low is not None and high is not None and (low > 0 or high < 0)


def bias_findings(scores: JudgeScores, overall: Interval, by_length: Interval | None) -> Iterator[Finding]:
    kinds = [
        ("position-bias", overall, "favours the first side", "favours the second side")
        if scores.are_verdicts
        else ("judge-bias", overall, "gives high scores", "gives low scores"),
        ("length-bias", by_length, "favours long answers", "favours short answers"),
    ]
    for code, size, above, below in kinds:
        if size is not None and size.value is not None and excludes_zero(size.low, size.high):
            message = (
                f"Compared with people, the judge {above if size.value > 0 else below}, by {number(abs(size.value))}. "
                "The corrected estimates allow for that; its raw scores do not."
            )
            yield Finding(code, message, "warning", {"bias": size.value})


def sampling_test(scores: JudgeScores) -> tuple[float, str]:
    """The least p-value, allowing for how many were tried, and the trait in which labelled rows differ most."""
    labelled = ~np.isnan(scores.human)
    tried = [(_p_value(labelled, values, scores.clusters), trait) for trait, values in _traits(scores)]
    tried = [(p, trait) for p, trait in tried if not math.isnan(p)]
    if not tried:
        return math.nan, ""
    p, trait = min(tried)
    return min(1.0, p * len(tried)), trait


def sampling_findings(scores: JudgeScores, p: float, trait: str) -> Iterator[Finding]:
    labelled = ~np.isnan(scores.human)
    if p < UNLIKELY:
        message = (
            f"The labelled rows differ from the others in {trait}, more than a random sample would. The estimates "
            "may be off by more than their intervals say. Label rows drawn at random."
        )
        yield Finding("labels-not-random", message, "warning", {"p": p})
    elif min(labelled.sum(), (~labelled).sum()) >= 10 and np.count_nonzero(np.diff(labelled)) == 1:
        message = "The labelled rows lie together at one end. They must have been drawn at random, not by position."
        yield Finding("labels-in-a-block", message)
    if empty := int(np.isnan(scores.judge).sum()):
        message = (
            f"The judge gave no score in {pluralize(empty, 'row')}. They stay in the estimate, with its median in "
            "place, since they may be the hard ones."
        )
        yield Finding("judge-empty", message, "warning", {"rows": empty})
        if 2 * empty > len(scores.judge):
            yield RESULTS_INCOMPLETE


def _traits(scores: JudgeScores) -> Iterator[tuple[str, Floats]]:
    empty = np.isnan(scores.judge)
    yield "how often the judge gave no score", empty.astype(float)
    if not empty.all():
        ranks = _ranks(scores.judge)
        yield "the judge's scores", ranks
        if len(np.unique(scores.judge[~empty])) > 2:
            yield "how extreme the judge's scores are", np.abs(ranks)
    if scores.lengths is not None:
        yield "length", _ranks(scores.lengths)
    for code in range(len(scores.names)):
        appears = (scores.model == code) | (scores.opponent == code)
        yield "which models they hold", np.asarray(appears, dtype=float)


def _ranks(values: Floats) -> Floats:
    """Mid-ranks around zero, which is also the rank of an empty cell."""
    known = ~np.isnan(values)
    _, place, counts = np.unique(values[known], return_inverse=True, return_counts=True)
    ranks = np.zeros(len(values))
    ranks[known] = (np.cumsum(counts) - counts / 2 - known.sum() / 2)[place]
    return ranks


def _p_value(labelled: Booleans, values: Floats, clusters: Integers | None) -> float:
    share = float(labelled.mean())
    unusual = np.count_nonzero(values != np.median(values))
    terms = (labelled - share) * (values - values.mean())
    variance = share * (1 - share) * len(values) * float(values.var())
    if unusual * min(share, 1 - share) < _FEWEST_EXPECTED:
        # Too rare for the normal curve, but Bernstein's inequality still catches a gross excess.
        size, jump = abs(float(terms.sum())), float(np.ptp(values))
        if not variance or clusters is not None:
            return math.nan
        return min(1.0, 2 * math.exp(-(size**2) / (2 * variance + 2 * jump * size / 3)))
    if clusters is not None:
        variance = max(variance, float((np.bincount(clusters, terms) ** 2).sum()))
    return float(2 * special.ndtr(-abs(terms.sum()) / math.sqrt(variance)))
