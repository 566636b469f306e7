"""From votes to the result of `labels`."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import pluralize
from suffice._core._result import IntervalAt
from suffice.stats._agreement import Alpha, LatentLabels, krippendorff
from suffice.stats._arrays import finite_or_none
from suffice.stats._means import Estimate
from suffice.validity._labels import consensus, messages, noise
from suffice.validity._labels.budget import Purse, spend
from suffice.validity._labels.relabel import Scored, score_models
from suffice.validity._labels.result import Interval, LabelsResult, Rater, RelabelledModel
from suffice.validity._labels.votes import EMPTY, Votes

Path = tuple[str | int, ...]
# A handful of items can be alike by chance, and the jackknife would then see no error at all.
_FEWEST_FOR_AN_INTERVAL = 5


@dataclass(frozen=True)
class _Figures:
    """Writes estimates out, and keeps their intervals for gates."""

    confidence: float
    intervals: dict[Path, IntervalAt] = field(default_factory=dict)

    def add(self, estimate: Estimate | Alpha | noise.CeilingFit, *path: str | int) -> Interval:
        self.intervals[path] = estimate.interval
        return Interval(*map(finite_or_none, (estimate.value, *estimate.interval(self.confidence))))


def run_labels(votes: Votes, purse: Purse | None, confidence: float, seed: int) -> LabelsResult:
    level = "nominal" if votes.values is None else "interval"
    if purse and level == "interval":
        raise InputError("--budget plans votes on classes. Give --level nominal, or leave it out.")
    figures = _Figures(confidence)
    fitted = krippendorff(votes.counts, votes.values, votes.clusters)
    if fitted.units < _FEWEST_FOR_AN_INTERVAL:
        fitted = replace(fitted, error=math.nan)
    alpha = figures.add(fitted, "alpha")
    pairs = noise.pair_agreement(votes)
    agreement = votes.mean(pairs, is_share=True)
    classes = len(np.unique(votes.label))
    best = noise.CeilingFit(agreement, max(2, classes)) if level == "nominal" else noise.CeilingFit(fitted, None)

    majority = consensus.of_majority(votes)
    latent, notes = consensus.of_dawid_skene(votes)
    labellings = [majority, *([latent[0]] if latent else []), consensus.of_one_vote(votes)]
    errors = _errors(votes, labellings)
    if votes.truth is not None:
        labellings.insert(0, consensus.of_truth(votes, votes.truth))
    scored = score_models(votes, labellings, confidence, seed) if votes.models else None
    result = LabelsResult(
        verdict="",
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
        ceiling_assumes=messages.ASSUMES[level],
        errors={name: figures.add(own, "errors", name, "value") for name, own in errors.items()},
        raters=_raters(votes, latent[1] if latent else None, figures),
        models=_models(votes, scored, figures) if scored else (),
        ranking=scored.ranking if scored else None,
        budget=spend(purse, errors["vote"].value if errors else 1 - best.value) if purse else None,
        used=votes.account["used"],
        dropped_reasons=votes.account["dropped"],
        _source=votes.account["source"],
        _intervals=figures.intervals,
    )
    tables = {"consensus": consensus.consensus_table(votes, majority, latent)}
    listed = {
        "raters": [asdict(own) for own in result.raters],
        "models": [{"model": own.model, **own.scores} for own in result.models],
    }
    tables |= {name: pl.DataFrame(rows, infer_schema_length=None) for name, rows in listed.items() if rows}
    gate_blockers: dict[Path, str] = {
        ("raters", place, "estimated_accuracy"): "Dawid-Skene's accuracies have no interval. Gate on disagreement."
        for place in range(len(result.raters))
    }
    gate_blockers |= {
        ("budget", name): "That figure has no interval. Gate on errors or ceiling."
        for name in ("vote_error", "chance", "options")
    }
    if scored and scored.lacking:
        message = (
            f"The models' scores leave out {pluralize(scored.lacking, 'item')} for which some model has no prediction."
        )
        gate_blockers |= dict.fromkeys([("models",), ("ranking",)], message)
        notes = [*notes, Finding("failed-items", message, "warning")]
    return result._replace(
        verdict=messages.verdict(result),
        findings=(*votes.account["findings"], *messages.findings(result, votes, purse is not None), *notes),
        _tables=tables,
        _gate_blockers=gate_blockers,
    )


def _errors(votes: Votes, labellings: Sequence[consensus.Labelling]) -> dict[str, Estimate]:
    if votes.truth is None or (votes.truth == EMPTY).all():
        return {}
    names = {"one vote": "vote", "dawid-skene": "dawid_skene"}
    apart = {names.get(own.name, own.name): own.distance_to(votes, votes.truth) for own in labellings}
    if votes.values is not None:
        del apart["majority"]
        apart["mean"] = np.abs(consensus.mean_ratings(votes) - votes.values[votes.truth])
    apart["worst_vote"] = np.zeros(len(votes.ids))
    np.fmax.at(apart["worst_vote"], votes.item, votes.distance(votes.label, votes.truth[votes.item]))
    return {name: votes.mean(np.where(votes.truth == EMPTY, np.nan, own)) for name, own in apart.items()}


def _raters(votes: Votes, latent: LatentLabels | None, figures: _Figures) -> tuple[Rater, ...]:
    accuracies = latent.accuracies.tolist() if latent else [None] * len(votes.raters)
    raters = []
    for place, (count, from_others, from_truth) in enumerate(noise.rater_disagreements(votes)):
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


def _models(votes: Votes, scored: Scored, figures: _Figures) -> tuple[RelabelledModel, ...]:
    reference = next(iter(scored.scores.values()))
    sign = -1 if votes.values is None else 1
    models = []
    for place, column in enumerate(sorted(range(len(reference)), key=lambda at: sign * reference[at].value)):
        score = figures.add(reference[column], "models", place, "score")
        scores = {
            name: figures.add(own[column], "models", place, "scores", name).value for name, own in scored.scores.items()
        }
        models.append(RelabelledModel(votes.models[column], score.value, score.low, score.high, scores))
    return tuple(models)
