"""Playing a campaign on known results, and what `certify` would have cost instead."""

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice.completeness._campaign.policy import advance, check_goal
from suffice.completeness._campaign.result import Simulation
from suffice.completeness._campaign.state import Campaign, Event, action_key
from suffice.completeness._certify import certify
from suffice.completeness._decide import decide
from suffice.completeness._risks import action_code
from suffice.stats._arrays import Integers

_CERTIFY_SHARES = (0.05, 0.15, 0.3, 0.45)


def play(campaign: Campaign, truth: Event) -> Integers:
    """Answer every request from `truth`, to the last row. Returns each row's true action, as the campaign codes it."""
    labels = [*campaign.actions, *truth.body["new_actions"]]
    if campaign.rules.hit is not None:
        action_code(str(campaign.rules.hit), labels, "--miss")
    check_goal(campaign)
    advance(campaign)
    # The campaign learns of an action only when it measures one.
    met = list(range(len(campaign.actions)))
    while len(rows := campaign.outstanding) or len(rows := campaign.undecided):
        actual = truth.arrays["codes"][rows]
        new = [int(code) for code in np.unique(actual) if code not in met]
        met += new
        codes = np.argsort([*met, *sorted(set(range(len(labels))) - set(met))])
        body = {"new_actions": [labels[code] for code in new]}
        campaign.apply(Event("results", body, {"rows": rows, "codes": codes[actual]}))
        advance(campaign)
    return np.asarray(codes[truth.arrays["codes"]])


def actual_rate(campaign: Campaign, actual: Integers) -> float | None:
    """The rate that the goal limits, as it turned out."""
    decided = campaign.decisions >= 0
    if not decided.any():
        return None
    if campaign.rules.hit is None:
        return float(np.mean(campaign.decisions[decided] != actual[decided]))
    return float(np.mean(decided[actual == campaign.hit_code]))


def compared(campaign: Campaign, actual: Integers) -> Simulation:
    rules, total = campaign.rules, len(actual)
    order = np.random.default_rng(rules.seed).permutation(total)
    is_risk = rules.hit is None
    rows = campaign.library.evidence.with_columns(action=pl.Series(actual if is_risk else actual == campaign.hit_code))
    best, best_labels = total, None
    for labels in (int(share * total) for share in _CERTIFY_SHARES):
        if labels >= best:
            break
        try:
            certificate = certify(
                rows[order[:labels]],
                evidence=campaign.library.evidence.columns,
                action="action",
                risk=rules.limit if is_risk else None,
                miss=None if is_risk else {"true": rules.limit},
                confidence=rules.confidence,
                seed=rules.seed,
            )
        except InputError:  # The sample is too small to hold two actions.
            continue
        decisions = decide(certificate, rows[order[labels:]].drop("action")).decisions
        # As in a campaign, a hit counts only once it is measured.
        cost = total - sum(count for action, count in decisions.items() if is_risk or not action_key(action))
        if cost < best:
            best, best_labels = cost, labels
    return Simulation(total - campaign.cut.decided, best, best_labels, total, actual_rate(campaign, actual))
