"""Choosing among nested rules so that their error is bounded. `docs/concepts/guarantees.md` gives the argument.

Rule j decides every row whose score is at most `thresholds[j]`, and leaves the others alone.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import special

from suffice.stats._arrays import Booleans, Floats, Integers
from suffice.stats._binomial import binom_cdf, clopper_pearson
from suffice.stats._risks import Cases, Risk, RiskTargets

_SHARE_OF_SIDE_STARTS = 0.1
_ALMOST_SURE = 0.99
_NEARLY_BEST = 0.9


@dataclass(frozen=True)
class RiskCurve:
    """What each rule did on some rows: its decisions and errors, and each risk's events and trials."""

    rows: float
    decided: Floats
    errors: Floats
    events: Mapping[Risk, Floats]
    trials: Mapping[Risk, Floats]

    def __add__(self, other: "RiskCurve") -> "RiskCurve":
        return RiskCurve(
            self.rows + other.rows,
            self.decided + other.decided,
            self.errors + other.errors,
            {risk: events + other.events[risk] for risk, events in self.events.items()},
            {risk: trials + other.trials[risk] for risk, trials in self.trials.items()},
        )


def risk_curve(thresholds: Floats, scores: Floats, cases: Cases, limits: RiskTargets) -> RiskCurve:
    """Count every rule's decisions and errors. A row that no rule may decide has an infinite score."""
    first_rule = np.searchsorted(thresholds, scores, side="left")

    def running(chosen: Booleans | slice) -> Floats:
        return np.cumsum(np.bincount(first_rule[chosen], minlength=len(thresholds) + 1)[:-1], dtype=float)

    events, trials = {}, {}
    for risk in limits.risks:
        among = risk.among(cases)
        events[risk] = running(among & risk.event(cases))
        trials[risk] = running(among) if risk.only_decided else np.full(len(thresholds), float(among.sum()))
    return RiskCurve(len(scores), running(slice(None)), running(cases.predicted != cases.actual), events, trials)


def learn_then_test(calibration: RiskCurve, alpha_weights: Floats, limits: RiskTargets) -> int | None:
    """The widest rule that passes every test, or None if none that decides anything does.

    `alpha_weights` splits the significance level over the rules, and must not depend on the calibration rows.
    A rule that passes hands its level on to the next (the fallback procedure).
    """
    p_values, allowed = np.zeros(len(alpha_weights)), np.ones(len(alpha_weights), dtype=bool)
    for risk in limits.risks:
        events, trials = calibration.events[risk], calibration.trials[risk]
        if risk.test == "mean":
            allowed &= (events + 1) / (trials + 1) <= risk.limit
        else:
            p_values = np.maximum(p_values, binom_cdf(events, trials, risk.limit))
    chosen, level = None, 0.0
    for rule, (share, p_value) in enumerate(zip(alpha_weights, p_values, strict=True)):
        level += share * limits.level
        if level == 0 or p_value > level:
            level = 0.0
        elif allowed[rule] and calibration.decided[rule] > 0:
            chosen = rule
    return chosen


def plan_tests(out_of_fold: RiskCurve, calibration_rows: int, limits: RiskTargets) -> Floats:
    """Where testing starts, judged from out-of-fold results on the fitting rows. It affects power only.

    A narrow rule has too few decisions to pass a test of risk, and a wide one too many errors. Most of the
    level goes to a rule that is likely to pass, and a little to either side in case that guess is wrong.
    """
    alpha_weights = np.zeros(len(out_of_fold.decided))
    selective = [risk for risk in limits.risks if risk.only_decided]
    if not selective:
        alpha_weights[0] = 1  # The other errors only grow with the rule.
        return alpha_weights
    scale = calibration_rows / out_of_fold.rows
    power = power_of_rules(out_of_fold, scale, limits)
    # The very best of noisy estimates tends to be too wide, so start from the narrowest that is nearly as good.
    likely = np.flatnonzero(power >= _NEARLY_BEST * power.max())
    main = int(likely[0]) if power.max() > 0 else len(alpha_weights) - 1
    if power.max() >= _ALMOST_SURE:
        # With power to spare, allow for a final model that is less sure of itself than the held-out ones were.
        main = int(np.argmax(power >= _ALMOST_SURE))
    # Room for one error, since the very narrowest rule that could pass rarely does.
    side_level = _SHARE_OF_SIDE_STARTS * limits.level
    roomy = np.all(
        [risk.allowed_events(scale * out_of_fold.trials[risk], side_level) >= 1 for risk in selective], axis=0
    )
    alpha_weights[main] = 1 - 2 * _SHARE_OF_SIDE_STARTS
    alpha_weights[min(main, int(np.argmax(roomy))) if roomy.any() else main] += _SHARE_OF_SIDE_STARTS
    alpha_weights[likely[-1]] += _SHARE_OF_SIDE_STARTS
    return alpha_weights


def power_of_rules(out_of_fold: RiskCurve, scale: float, limits: RiskTargets) -> Floats:
    """For each rule, roughly the chance that `scale` times as many new rows pass every test."""
    power = np.ones(len(out_of_fold.decided))
    for risk in limits.risks:
        allowed = risk.allowed_events(scale * out_of_fold.trials[risk], limits.level)
        if risk.per_action and not risk.only_decided:
            # The fitting rows may hold few of a rare action by luck, which says nothing about where to start.
            allowed = np.maximum(allowed, 0)
        power *= _predicted_within(allowed, scale, out_of_fold.events[risk])
    return power


def _predicted_within(allowed: Floats, scale: float, seen: Floats) -> Floats:
    """P(at most `allowed` events in `scale` times the exposure): Poisson counts under Jeffreys' prior."""
    return np.where(allowed >= 0, special.betainc(seen + 0.5, np.maximum(allowed, 0) + 1, 1 / (1 + scale)), 0.0)


def fewest_rows(limits: RiskTargets, actual: Integers) -> int:
    """The calibration rows like these that the tests need, even for a rule that decides everything without error."""
    flawless = Cases(actual, actual)
    needs = [risk.fewest_trials(limits.level) / float(risk.among(flawless).mean()) for risk in limits.risks]
    return math.ceil(max(needs))


def nested_share_interval(share: float, rows: int, confidence: float) -> tuple[float, float]:
    """An interval for the share that a rule decides. It holds for all nested rules at once (DKW), so also
    for the one that was chosen on these rows."""
    margin = math.sqrt(math.log(2 / (1 - confidence)) / (2 * rows))
    return max(0.0, share - margin), min(1.0, share + margin)


def chosen_rate_interval(events: float, trials: float, alternatives: float, confidence: float) -> tuple[float, float]:
    """An exact interval that holds for this many rules at once (Bonferroni), so also for one chosen on these rows."""
    return clopper_pearson(events, trials, 1 - (1 - confidence) / alternatives)
