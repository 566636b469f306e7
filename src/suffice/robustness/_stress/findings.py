"""What is wrong with a model itself: it fails, guesses, or answers differently each time."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

import numpy as np

from suffice._base._findings import Finding
from suffice._base._format import percent, pluralize, quoted
from suffice.robustness._adapter import Predictions
from suffice.robustness._context import EvaluationContext
from suffice.robustness._stress.result import MOSTLY
from suffice.stats._arrays import Floats
from suffice.stats._means import mean_estimate


def clean_findings(context: EvaluationContext) -> Iterator[Finding]:
    """Those that are known before any row is perturbed."""
    has_target = context.dataset.clean.has_target
    for predictor in context.predictors:
        name, error, failed = (
            quoted(predictor.name),
            predictor.usage.error,
            predictor.clean.failed & predictor.clean.answered,
        )
        if failed.any():
            message = (
                f"The model {name} raises or returns NaN on {percent(failed.mean())} of the clean rows. They "
                f"{'count as wrong' if has_target else 'are left out'}."
            )
            level: Literal["error", "warning"] = "error" if failed.mean() >= MOSTLY else "warning"
            yield Finding("model-fails", message, level, {"share": float(failed.mean())}, (error,) if error else ())
        if failed.mean() < MOSTLY and _may_be_guessing(context, predictor.clean):
            message = (
                f"The clean rows do not show that the model {name} is better than chance. A model that guesses has "
                "nothing to lose under stress."
                if has_target
                else f"The model {name} gives every clean row the same answer, which a model that guesses would keep."
            )
            yield Finding("no-better-than-chance", message, "warning", {"model": predictor.name})


def usage_findings(context: EvaluationContext) -> Iterator[Finding]:
    for predictor in context.predictors:
        name, usage = quoted(predictor.name), predictor.usage
        if usage.unanswered:
            message = (
                f"The model {name} left {pluralize(usage.unanswered, 'row')} unanswered. They are left out of the "
                "curves, and do not count as wrong. No gate can pass."
            )
            yield Finding("unanswered", message, "error", {"count": usage.unanswered}, (usage.why_unanswered,))
        if usage.error and not predictor.clean.failed.any():
            message = f"The model {name} raises on some perturbed rows. They count as wrong."
            yield Finding("model-raises", message, "warning", examples=(usage.error,))
        if not predictor.is_steady:
            message = (
                f"The model {name} answers the same row differently when asked again among fewer rows. The figures "
                "hold for batches of this size, and the intervals, which treat answers as independent, may be too "
                "narrow."
            )
            yield Finding("answers-vary", message, "warning")
        if usage.assumed_failures:
            message = (
                f"Where {name} raised on every row tried with some defect, all rows with it were counted as failed, "
                "as were any that the search for the failing rows did not reach."
            )
            yield Finding("failures-assumed", message, details={"predictions": usage.assumed_failures})


def _may_be_guessing(context: EvaluationContext, answers: Predictions) -> bool:
    """Whether the covariance of answers and truth may be 0 or less. For labels it is the numerator of Cohen's kappa."""
    answered, scorer = ~answers.failed, context.scorer
    answers, truth = answers.take(answered), context.dataset.clean.truth[answered]
    if not context.dataset.clean.has_target:
        return bool(np.ptp(answers.values) == 0) and not scorer.is_graded
    if scorer.is_graded:
        return not np.any(np.asarray(answers.scores))
    if np.ptp(truth) == 0:
        return False
    if not scorer.labels:
        products = _centred_ranks(answers.values) * _centred_ranks(truth)
    elif answers.scores is not None and scorer.metric.needs_scores:
        # Where one label is rare, a useful model may never decide for it.
        scores = answers.scores
        products = sum(
            (_centred_ranks(scores[:, int(label)]) * _centred_ranks(truth == label) for label in np.unique(truth)),
            np.zeros(len(truth)),
        )
    else:
        given, actual = answers.values.astype(int) + 1, truth.astype(int) + 1
        given_shares, shares = (
            np.bincount(codes, minlength=scorer.labels + 1) / len(truth) for codes in (given, actual)
        )
        products = (given == actual) - shares[given] - given_shares[actual] + shares @ given_shares
    if np.ptp(products) < 1e-9:
        return bool(products.mean() < 1e-9)
    # The products are bounded, so a good model's few errors are not the start of a heavy tail.
    covariance = replace(mean_estimate(products, scorer.on(answered).clusters), tail=0.0)
    return not covariance.interval(context.confidence)[0] > 0


def _centred_ranks(values: Floats) -> Floats:
    ordered = np.sort(values)
    return (np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right")) / (2 * len(values)) - 0.5
