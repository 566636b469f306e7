"""After no rule has passed: whether one ever could, and how many rows that would take."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from suffice.stats._arrays import Floats, Integers
from suffice.stats._binomial import binom_cdf
from suffice.stats._risks import Risk
from suffice.stats._thresholds import TestedRules

_WANTED_POWER = 0.8
_RULES_TRIED = 10
_PRIOR = 1.0
_QUANTILES = (np.arange(12) + 0.5) / 12
_SIZES = 20 * 1.2 ** np.arange(80)
_RANGE = np.array([0.1, 0.9])
_SHARE_OF_MAIN_START = 0.8


@dataclass(frozen=True)
class RowsNeeded:
    """Calibration rows for an 80% chance to pass, if some useful rule meets the limits."""

    rows: float
    low: float
    high: float
    """At the rates that are better, and worse, with a chance of one in ten. Infinite if those break a limit."""
    attainable: float
    """The chance that the best rule meets the limits."""


def useful_rules(tested: TestedRules) -> Integers:
    return np.flatnonzero(tested.seen.decided >= max(1.0, tested.useful))


def is_refuted(tested: TestedRules, level: float) -> bool:
    """Whether every useful rule has a rate whose lower confidence bound is over its limit.

    One good rule has to be among those refuted for this to be false, so only the limits share the level.
    """
    rules, seen = useful_rules(tested), tested.seen
    p_values = [
        binom_cdf(seen.trials[risk][rules] - seen.events[risk][rules], seen.trials[risk][rules], 1 - risk.limit)
        for risk in tested.limits.risks
    ]
    return bool((np.min(p_values, axis=0) <= level / len(p_values)).all())


def rows_needed(tested: TestedRules) -> RowsNeeded | None:
    """The power of the tests, averaged over what the rates may be (from a flat prior). None without a useful rule."""
    seen, useful = tested.seen, useful_rules(tested)
    for risk in tested.limits.risks:
        useful = useful[seen.trials[risk][useful] > 0]
    if not len(useful):
        return None
    rules = np.unique(useful[np.linspace(0, len(useful) - 1, _RULES_TRIED).round().astype(int)])

    def power(risk: Risk, rates: Floats) -> Floats:
        """By size, rule and rate."""
        trials = np.floor(_SIZES[:, None] * seen.trials[risk][rules] / seen.rows)
        allowed = risk.allowed_events(trials, _SHARE_OF_MAIN_START * tested.limits.level)[..., None]
        return np.where(allowed >= 0, binom_cdf(np.maximum(allowed, 0), trials[..., None], rates), 0)

    attainable, average = np.ones(len(rules)), np.ones((len(_SIZES), len(rules)))
    at_ends = np.ones((len(_SIZES), len(rules), 2))
    for risk in tested.limits.risks:
        events, trials = seen.events[risk][rules, None], seen.trials[risk][rules, None]
        posterior = events + _PRIOR, trials - events + _PRIOR
        within = special.betainc(*posterior, risk.limit)
        attainable *= within[:, 0]
        average *= within[:, 0] * power(risk, special.betaincinv(*posterior, within * _QUANTILES)).mean(axis=2)
        at_ends *= power(risk, special.betaincinv(*posterior, _RANGE))
    reached = average.max(axis=1) >= _WANTED_POWER * attainable.max()
    if not (reached.any() and attainable.max() > 0):
        return None
    size = int(reached.argmax())
    low, high = (
        float(_SIZES[enough].min(initial=np.inf)) for enough in at_ends[:, average[size].argmax()].T >= _WANTED_POWER
    )
    rows = float(_SIZES[size])
    return RowsNeeded(rows, min(low, rows), max(high, rows), float(attainable.max()))
