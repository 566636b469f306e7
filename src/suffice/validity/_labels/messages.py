"""The verdict and the findings of `labels`."""

from collections.abc import Iterator

import numpy as np

from suffice._base._findings import Finding
from suffice._base._format import number, percent, pluralize
from suffice.validity._labels.result import LabelsResult
from suffice.validity._labels.votes import EMPTY, Votes

# Krippendorff's conventions.
RELIABLE, TENTATIVE = 0.8, 0.667
ASSUMES = {
    "nominal": (
        "Votes on an item are independent draws from one pool of raters, and a model does not share their errors. "
        "The value holds if errors fall evenly on items and classes; the interval also allows for uneven ones."
    ),
    "interval": (
        "A rating is the item's true value plus noise that is independent of it, of other ratings and of the model."
    ),
}
_RANKINGS = {
    "survives": "every settled pair of models keeps its order under other labels",
    "reverses": "other labels reverse the order of some models",
    "unsettled": "the order of the models is not settled under every labelling",
}


def reliability(result: LabelsResult) -> str:
    if result.low is None or result.high is None:
        return "not estimable"
    if result.low >= RELIABLE:
        return "reliable"
    if result.high < TENTATIVE:
        return "unreliable"
    return "tentative" if result.low >= TENTATIVE else "unsettled"


def verdict(result: LabelsResult) -> str:
    if result.alpha is None:
        why = "no item has two votes" if result.agreement is None else "the votes that can be compared are all the same"
        parts = [f"Agreement is not estimable, since {why}"]
    else:
        opening = {
            "reliable": "The raters agree well",
            "tentative": "The raters agree enough for tentative conclusions",
            "unreliable": "The raters agree too little to rely on one vote",
        }.get(reliability(result), "It is not settled whether the raters agree enough")
        span = "with no interval" if result.low is None else f"{number(result.low)} to {number(result.high)}"
        parts = [f"{opening} (alpha {number(result.alpha)}, {span})"]
    if result.ranking:
        parts.append(_RANKINGS[result.ranking.status])
    elif result.level == "nominal" and result.ceiling.high is not None and result.ceiling.high < 1:
        parts.append(f"against one vote, no model can expect over {percent(result.ceiling.high)}")
    if result.budget:
        parts.append(
            f"the budget is best spent on {pluralize(result.budget.items, 'item')} with "
            f"{pluralize(result.budget.votes, 'vote')} each"
        )
    return "; ".join(parts) + "."


def findings(result: LabelsResult, votes: Votes, has_purse: bool) -> Iterator[Finding]:
    if result.low is None:
        message = "Alpha and its interval need several items or clusters with two votes each, and more than one label."
        yield Finding("not-estimable", message, "warning")
    elif reliability(result) == "unreliable":
        message = f"Alpha is below {TENTATIVE}. Sharpen the guidelines, or take the consensus of several votes."
        yield Finding("low-agreement", message, "warning")
    if single := int((votes.sizes < 2).sum()):
        yield Finding(
            "single-votes",
            f"Agreement leaves out {pluralize(single, 'item')} with one vote.",
            details={"items": single},
        )
    if result.ties and votes.values is None:
        message = (
            f"The top vote is tied on {pluralize(result.ties, 'item')}. The table gives no majority there, and scores "
            "count each tied label equally."
        )
        yield Finding("tied-votes", message, details={"items": result.ties})
    if votes.truth is not None and (bare := int((votes.truth == EMPTY).sum())):
        message = f"Errors and the models' scores leave out {pluralize(bare, 'item')} without a truth."
        yield Finding("truth-empty", message, "warning", {"items": bare})
    if empty := int((votes.predictions == EMPTY).sum()):
        fate = "They count as wrong" if votes.values is None else "Their items are left out of every model's score"
        yield Finding(
            "predictions-empty",
            f"The models lack {pluralize(empty, 'prediction')}. {fate}.",
            "warning",
            {"cells": empty},
        )
    yield from _odd_raters(result)
    if result.ranking and result.ranking.status == "reverses":
        message = "Some pairs of models are settled one way by the reference labels and the other way by the votes."
        yield Finding("ranking-reverses", message, "warning")
    if result.ranking and (lost := [own.labels for own in result.ranking.relabellings if not own.leader_stays]):
        yield Finding("leader-changes", f"Another model leads under these labels: {', '.join(lost)}.", "warning")
    if has_purse and result.budget is None:
        message = "The budget was not planned: that takes votes which are known to be right more often than not."
        yield Finding("budget-not-estimable", message, "warning")


def _odd_raters(result: LabelsResult) -> Iterator[Finding]:
    known = [own.disagreement for own in result.raters if own.disagreement is not None]
    if len(known) < 3:
        return
    limit = 1.5 * float(np.median(known))
    if odd := [own.rater for own in result.raters if own.votes >= 20 and (own.disagreement_low or 0) > limit > 0]:
        message = f"Check the work of {pluralize(len(odd), 'rater')}, with over 1.5 times the usual disagreement."
        yield Finding("odd-raters", message, "warning", examples=tuple(odd[:3]))
