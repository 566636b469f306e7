"""The verdict and the findings of `judge`."""

from collections.abc import Iterator

import numpy as np

from suffice._base._findings import Finding
from suffice._base._format import number, pluralize
from suffice.stats._prediction_powered import FEWEST_TO_WEIGH
from suffice.validity._judge.models import MOST_FOR_ALL_PAIRS
from suffice.validity._judge.result import Interval, JudgeResult
from suffice.validity._judge.scores import Scores

UNLIKELY = 0.01


def is_biased(bias: Interval | None) -> bool:
    return bias is not None and bias.low is not None and bias.high is not None and (bias.low > 0 or bias.high < 0)


def verdict(result: JudgeResult) -> str:
    if result.estimate is None:
        return "No row has a human label, so what people would say is not estimable."
    what = "give the first side a share of" if result.are_battles else "give a mean score of"
    if result.low is None:
        return f"The human labels average {number(result.estimate)}, but are too few or too alike for an interval."
    said = f"people would {what} {number(result.estimate)} ({number(result.low)} to {number(result.high)})"
    if result.random_sample_p is not None and result.random_sample_p < UNLIKELY:
        return f"The labelled rows do not look like a random sample; only if they are one, {said}."
    said = said[0].upper() + said[1:]
    if result.judge_mean is not None:
        said += f", where the judge gives {number(result.judge_mean)}"
    if round(result.effective_labels) <= result.labels:
        return f"{said}; the judge adds nothing to the {pluralize(result.labels, 'label')}."
    return f"{said}; with the judge, {result.labels:,} labels are worth {result.effective_labels:,.0f}."


def findings(result: JudgeResult, scores: Scores, trait: str) -> Iterator[Finding]:
    if not result.labels:
        yield Finding("no-labels", "No row has a human label. Label 100 or more, drawn at random.", "warning")
    elif result.low is None:
        message = "One cluster, one label, or equal labels on an unknown scale show no spread. Label more rows."
        yield Finding("not-estimable", message, "warning")
    elif not result.unlabelled:
        yield Finding("all-labelled", "Every row has a human label, so the estimate is their mean.")
    elif not result.weight:
        message = (
            f"The judge was not used: that takes {FEWEST_TO_WEIGH} labelled items or clusters, on which its scores "
            "rise with the human ones."
        )
        yield Finding("judge-unused", message)
    if result.random_sample_p is not None and result.random_sample_p < UNLIKELY:
        message = (
            f"The labelled rows differ from the others in {trait}, more than a random sample would. The estimates "
            "may be off by more than their intervals say. Label rows drawn at random."
        )
        yield Finding("labels-not-random", message, "warning", {"p": result.random_sample_p})
    elif min(result.labels, result.unlabelled) >= 10 and np.count_nonzero(np.diff(np.isnan(scores.human))) == 1:
        message = "The labelled rows lie together at one end. They must have been drawn at random, not by position."
        yield Finding("labels-in-a-block", message)
    if empty := int(np.isnan(scores.judge).sum()):
        message = (
            f"The judge gave no score in {pluralize(empty, 'row')}. They stay in the estimate, with its median in "
            "place, since they may be the hard ones."
        )
        yield Finding("judge-empty", message, "warning", {"rows": empty})
    yield from _biases(result)
    yield from _models(result, scores)


def _biases(result: JudgeResult) -> Iterator[Finding]:
    kinds = [
        ("position-bias", result.position_bias, "favours the first side", "favours the second side"),
        ("judge-bias", None if result.are_battles else result.bias, "gives high scores", "gives low scores"),
        ("length-bias", result.length_bias, "favours long answers", "favours short answers"),
    ]
    for code, bias, above, below in kinds:
        if bias is not None and bias.value is not None and is_biased(bias):
            message = (
                f"Compared with people, the judge {above if bias.value > 0 else below}, by {number(abs(bias.value))}. "
                "The corrected estimates allow for that; its raw scores do not."
            )
            yield Finding(code, message, "warning", {"bias": bias.value})


def _models(result: JudgeResult, scores: Scores) -> Iterator[Finding]:
    if result.labels and (bare := [own.model for own in result.models if not own.labels]):
        message = f"There is no human label for {pluralize(len(bare), 'model')}, and a judge's bias differs by model."
        yield Finding("models-unlabelled", message, "warning", examples=tuple(bare[:3]))
    if separate := sum(pair.method == "separate" for pair in result.pairs):
        remedy = "Give --item, and label" if scores.item is None else "Label"
        message = (
            f"In {pluralize(separate, 'pair')}, each model was corrected by its own labels. {remedy} the same items "
            "for every model, to compare them item by item."
        )
        yield Finding("labels-unpaired", message)
    if len(result.models) > MOST_FOR_ALL_PAIRS:
        yield Finding("pairs-limited", f"With over {MOST_FOR_ALL_PAIRS} models, only the leader's pairs are listed.")
    if wrong := [
        f"{pair.a} and {pair.b}"
        for pair in result.pairs
        if (pair.judge_difference or 0) * (pair.difference or 0) < 0
        and is_biased(Interval(pair.difference, pair.low, pair.high))
    ]:
        message = f"The raw judge puts {pluralize(len(wrong), 'pair')} of models in the wrong order."
        yield Finding("judge-reverses", message, "warning", examples=tuple(wrong[:3]))
