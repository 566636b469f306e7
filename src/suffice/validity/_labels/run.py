"""From votes to the result of `labels`, with its findings."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import pluralize
from suffice._core._figures import FigurePath
from suffice._core._result import Interval, IntervalAt
from suffice.stats._agreement import Alpha, LatentLabels, krippendorff, midranks
from suffice.stats._arrays import finite_or_none
from suffice.stats._means import Estimate
from suffice.validity._evidence import RESULTS_INCOMPLETE, could_stand_at
from suffice.validity._labels import consensus
from suffice.validity._labels.budget import BudgetOptions, plan_budget
from suffice.validity._labels.relabel import ModelScores, score_models
from suffice.validity._labels.result import (
    TENTATIVE,
    LabelsResult,
    RankingStability,
    Rater,
    RelabelledModel,
    reliability,
)
from suffice.validity._labels.votes import EMPTY, CeilingFit, Votes, pair_agreement, rater_disagreements

# A handful of items can be alike by chance, and the jackknife would then see no error at all.
_FEWEST_FOR_AN_INTERVAL = 5
_CEILING_ASSUMES = {
    "nominal": (
        "Votes on an item are independent draws from one pool of raters, and a model does not share their errors. "
        "The value holds if errors fall evenly on items and classes; the interval also allows for uneven ones."
    ),
    "ordinal": "A grade's rank is the true rank plus noise that is independent of it, of others and of the model.",
    "interval": (
        "A rating is the item's true value plus noise that is independent of it, of other ratings and of the model."
    ),
}


@dataclass(frozen=True)
class _Figures:
    """Writes estimates out, and keeps their intervals for gates."""

    confidence: float
    intervals: dict[FigurePath, IntervalAt] = field(default_factory=dict)

    def add(self, estimate: Estimate | Alpha | CeilingFit, *path: str | int) -> Interval:
        self.intervals[path] = estimate.interval
        return Interval(*map(finite_or_none, (estimate.value, *estimate.interval(self.confidence))))


def run_labels(votes: Votes, budget: BudgetOptions | None, confidence: float, seed: int) -> LabelsResult:
    level = votes.level
    if budget and level != "nominal":
        raise InputError("--budget plans votes on classes. Give --level nominal, or leave it out.")
    figures = _Figures(confidence)
    values = midranks(votes.counts, votes.values) if level == "ordinal" and votes.values is not None else votes.values
    fitted = krippendorff(votes.counts, values, votes.clusters)
    if fitted.units < _FEWEST_FOR_AN_INTERVAL:
        fitted = replace(fitted, stderr=math.nan)
    alpha = figures.add(fitted, "alpha")
    pairs = pair_agreement(votes)
    agreement = votes.mean(pairs, is_share=True)
    classes = len(np.unique(votes.label))
    best = CeilingFit(agreement, max(2, classes)) if level == "nominal" else CeilingFit(fitted, None)

    majority = consensus.of_majority(votes)
    latent, notes = consensus.of_dawid_skene(votes)
    labellings = [majority, *([latent[0]] if latent else []), consensus.of_one_vote(votes)]
    errors = _errors(votes, labellings)
    if votes.truth is not None:
        labellings.insert(0, consensus.of_truth(votes, votes.truth))
    scored = score_models(votes, labellings, confidence, seed) if votes.models else None
    raters = _raters(votes, latent[1] if latent else None, figures)
    models = _models(votes, scored, figures) if scored else ()
    ranking = scored.ranking if scored else None
    plan = plan_budget(budget, errors["vote"].value if errors else 1 - best.value) if budget else None

    findings = [*votes.account["findings"], *_vote_findings(votes, alpha, majority.ties), *_rater_findings(raters)]
    findings += _ranking_findings(ranking) if ranking else ()
    if budget and plan is None:
        message = "The budget was not planned: that takes votes which are known to be right more often than not."
        findings.append(Finding("budget-not-estimable", message, "warning"))
    findings += notes
    if scored and scored.lacking:
        message = (
            f"The models' scores leave out {pluralize(scored.lacking, 'item')} for which some model has no prediction."
        )
        findings.append(Finding("failed-items", message, "warning"))
    if scored and (scored.lacking or ((votes.predictions == EMPTY).mean(axis=0) > 0.5).any()):
        findings.append(RESULTS_INCOMPLETE)
    sets = dict(scored.confidence_sets) if scored else {}
    if scored and scored.settled:
        sets |= {("models", at, "model"): could_stand_at(scored.settled, votes.models, at) for at in range(len(models))}
    return LabelsResult(
        findings=tuple(findings),
        level=level,
        items=len(votes.ids),
        votes=int(votes.weight.sum()),
        classes=classes,
        alpha=alpha.value,
        low=alpha.low,
        high=alpha.high,
        agreement=figures.add(agreement, "agreement").value,
        unanimous=int((pairs == 1).sum()),
        ties=majority.ties,
        ceiling=figures.add(best, "ceiling", "value"),
        ceiling_assumes=_CEILING_ASSUMES[level],
        errors={name: figures.add(estimate, "errors", name, "value") for name, estimate in errors.items()},
        raters=raters,
        models=models,
        ranking=ranking,
        budget=plan,
        used=votes.account["used"],
        dropped_reasons=votes.account["dropped"],
        _source=votes.account["source"],
        _tables={"consensus": consensus.consensus_table(votes, majority, latent), **_tables(raters, models)},
        _intervals=figures.intervals | (scored.intervals if scored else {}),
        _confidence_sets=sets,
        _gate_blockers=_without_intervals(len(raters)),
    )


def _tables(raters: Sequence[Rater], models: Sequence[RelabelledModel]) -> dict[str, pl.DataFrame]:
    listed = {
        "raters": [asdict(rater) for rater in raters],
        "models": [{"model": model.model, **model.scores} for model in models],
    }
    return {name: pl.DataFrame(rows, infer_schema_length=None) for name, rows in listed.items() if rows}


def _without_intervals(raters: int) -> dict[FigurePath, str]:
    """The estimates that no gate may take for exact."""
    reasons: dict[FigurePath, str] = {
        ("raters", place, "estimated_accuracy"): "Dawid-Skene's accuracies have no interval. Gate on disagreement."
        for place in range(raters)
    }
    for name in ("vote_error", "chance", "options"):
        reasons["budget", name] = "That figure has no interval. Gate on errors or ceiling."
    return reasons


def _errors(votes: Votes, labellings: Sequence[consensus.Labelling]) -> dict[str, Estimate]:
    if votes.truth is None or (votes.truth == EMPTY).all():
        return {}
    names = {"one vote": "vote", "dawid-skene": "dawid_skene"}
    apart = {
        names.get(labelling.name, labelling.name): labelling.distance_to(votes, votes.truth) for labelling in labellings
    }
    if votes.values is not None:
        del apart["majority"]
        apart["mean"] = np.abs(consensus.mean_ratings(votes) - votes.values[votes.truth])
    apart["worst_vote"] = np.zeros(len(votes.ids))
    np.fmax.at(apart["worst_vote"], votes.item, votes.distance(votes.label, votes.truth[votes.item]))
    return {name: votes.mean(np.where(votes.truth == EMPTY, np.nan, distances)) for name, distances in apart.items()}


def _raters(votes: Votes, latent: LatentLabels | None, figures: _Figures) -> tuple[Rater, ...]:
    accuracies = latent.accuracies.tolist() if latent else [None] * len(votes.raters)
    raters = []
    for place, (count, from_others, from_truth) in enumerate(rater_disagreements(votes)):
        apart = figures.add(from_others, "raters", place, "disagreement")
        wrong = figures.add(from_truth, "raters", place, "error")
        raters.append(
            Rater(
                rater=votes.raters[place],
                votes=count,
                disagreement=apart.value,
                disagreement_low=apart.low,
                disagreement_high=apart.high,
                estimated_accuracy=accuracies[place],
                error=wrong.value,
                error_low=wrong.low,
                error_high=wrong.high,
            )
        )
    return tuple(raters)


def _models(votes: Votes, scored: ModelScores, figures: _Figures) -> tuple[RelabelledModel, ...]:
    reference = next(iter(scored.scores.values()))
    sign = -1 if votes.values is None else 1
    models = []
    for place, column in enumerate(sorted(range(len(reference)), key=lambda at: sign * reference[at].value)):
        score = figures.add(reference[column], "models", place, "score")
        scores = {
            name: figures.add(estimates[column], "models", place, "scores", name).value
            for name, estimates in scored.scores.items()
        }
        models.append(RelabelledModel(votes.models[column], score.value, score.low, score.high, scores))
    return tuple(models)


def _vote_findings(votes: Votes, alpha: Interval, ties: int) -> Iterator[Finding]:
    if alpha.low is None:
        message = "Alpha and its interval need several items or clusters with two votes each, and more than one label."
        yield Finding("not-estimable", message, "warning")
    elif reliability(alpha.low, alpha.high) == "unreliable":
        message = f"Alpha is below {TENTATIVE}. Sharpen the guidelines, or take the consensus of several votes."
        yield Finding("low-agreement", message, "warning")
    if single := int((votes.sizes < 2).sum()):
        yield Finding(
            "single-votes",
            f"Agreement leaves out {pluralize(single, 'item')} with one vote.",
            details={"items": single},
        )
    if ties and votes.values is None:
        message = (
            f"The top vote is tied on {pluralize(ties, 'item')}. The table gives no majority there, and scores "
            "count each tied label equally."
        )
        yield Finding("tied-votes", message, details={"items": ties})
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


def _ranking_findings(ranking: RankingStability) -> Iterator[Finding]:
    if ranking.status == "reverses":
        message = "Some pairs of models are settled one way by the reference labels and the other way by the votes."
        yield Finding("ranking-reverses", message, "warning")
    if lost := [change.labels for change in ranking.relabellings if not change.leader_stays]:
        yield Finding("leader-changes", f"Another model leads under these labels: {', '.join(lost)}.", "warning")


def _rater_findings(raters: Sequence[Rater]) -> Iterator[Finding]:
    known = [rater.disagreement for rater in raters if rater.disagreement is not None]
    if len(known) < 3:
        return
    limit = 1.5 * float(np.median(known))
    if odd := [rater.rater for rater in raters if rater.votes >= 20 and (rater.disagreement_low or 0) > limit > 0]:
        message = f"Check the work of {pluralize(len(odd), 'rater')}, with over 1.5 times the usual disagreement."
        yield Finding("odd-raters", message, "warning", examples=tuple(odd[:3]))
