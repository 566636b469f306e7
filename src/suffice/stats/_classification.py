"""AUC and F1, which are no means over items. Each takes the truth and a column of predictions for each model.

Their influence is each item's pull on the metric, scaled so that its mean has the metric's sampling variance.
"""

import math

import numpy as np
from scipy import sparse

from suffice.stats._arrays import Floats, Integers
from suffice.stats._means import Estimate, cluster_sums, covariance_of_means

FEW_OF_A_LABEL = 30


def midranks(values: Floats) -> Floats:
    from scipy.stats import rankdata

    return np.asarray(rankdata(values, axis=0))


def auc(truth: Floats, scores: Floats) -> Floats:
    positives, negatives = int((truth == 1).sum()), int((truth != 1).sum())
    return np.asarray((midranks(scores)[truth == 1].mean(axis=0) - (positives + 1) / 2) / negatives)


def auc_influence(truth: Floats, scores: Floats) -> Floats:
    """DeLong's components."""
    ranks, influence = midranks(scores), np.empty_like(scores)
    for side, sign in ((truth == 1, 1), (truth != 1, -1)):
        beaten = (ranks[side] - midranks(scores[side])) / (~side).sum()
        influence[side] = sign * (beaten - beaten.mean(axis=0)) / side.mean()
    return influence


def _f1_parts(truth: Floats, classes: Floats, labels: int, macro: bool) -> tuple[Floats, Floats, Floats]:
    """For each label and column: its F1, its true plus predicted items, and its weight in the mean over labels."""
    actual = sparse.csr_array((np.ones(len(truth)), (truth.astype(int), np.arange(len(truth)))), (labels, len(truth)))
    hits, support = actual @ (classes == truth[:, None]).astype(float), actual.sum(axis=1)
    places = (classes.astype(int) + 1) * classes.shape[1] + np.arange(classes.shape[1])
    guessed = np.bincount(places.ravel(), minlength=(labels + 1) * classes.shape[1]).reshape(labels + 1, -1)[1:]
    totals = np.maximum(support[:, None] + guessed, 1)
    weights = np.array([0.0, 1.0]) if labels == 2 and not macro else (support > 0) / (support > 0).sum()
    return 2 * hits / totals, totals, weights


def f1(truth: Floats, classes: Floats, labels: int, macro: bool = False) -> Floats:
    """The F1 of label 1 of two, unless `macro`; else the mean over the true labels. Class -1 is always wrong."""
    values, _, weights = _f1_parts(truth, classes, labels, macro)
    return np.asarray(weights @ values)


def f1_influence(truth: Floats, classes: Floats, labels: int, macro: bool = False) -> Floats:
    values, totals, weights = _f1_parts(truth, classes, labels, macro)
    scale, actual = len(truth) * weights[:, None] / totals, truth.astype(int)
    guessed = np.take_along_axis(scale * values, np.maximum(classes, 0).astype(int), axis=0) * (classes >= 0)
    return np.asarray(scale[actual] * (2 * (classes == truth[:, None]) - values[actual]) - guessed)


def macro_f1_bias(truth: Floats, classes: Floats, labels: int, clusters: Integers | None) -> Floats:
    """The jackknife's estimate, in closed form. With few items a label, the mean of the labels' F1 is far too low."""
    units = np.arange(len(truth)) if clusters is None else np.unique(clusters, return_inverse=True)[1]
    count, actual = int(units.max()) + 1, truth.astype(int)
    biases = np.zeros(classes.shape[1])
    for column, guessed in enumerate(classes.T.astype(int) if count > 1 else ()):
        named = guessed >= 0
        # Leaving a unit out changes only the labels that it has or is given.
        cells, place = np.unique(
            np.append(units * labels + actual, (units * labels + guessed)[named]), return_inverse=True
        )
        unit, label = np.divmod(cells, labels)
        of_truth = place[: len(truth)]
        parts = np.array(
            [np.bincount(at, minlength=len(cells)) for at in (of_truth[guessed == actual], of_truth, place)]
        )
        whole = np.array([np.bincount(label, part, labels) for part in parts])
        rest = whole[:, label] - parts
        before, after = (2 * hits / np.maximum(totals, 1) for hits, _, totals in (whole, rest))
        present = (whole[1] > 0).sum()
        left = present - np.bincount(unit, (rest[1] == 0) & (parts[1] > 0), count)
        left_out = (before.sum() + np.bincount(unit, after - before[label], count)) / left
        biases[column] = (count - 1) * (left_out.mean() - before.sum() / present)
    return biases


def effective_label_counts(truth: Floats, influence: Floats, clusters: Integers | None) -> tuple[float, float]:
    """The positives and negatives, divided by the clusters' design effect."""
    effect = 1.0
    if clusters is not None:
        clustered, plain = (float(covariance_of_means(influence[:, None], by)[0][0, 0]) for by in (clusters, None))
        effect = max(1.0, clustered / plain) if plain > 0 else len(truth) / len(np.unique(clusters))
    return max(1.0, (truth == 1).sum() / effect), max(1.0, (truth != 1).sum() / effect)


def rarest_label(truth: Floats, clusters: Integers | None, *, only_positive: bool = False) -> int:
    """How many independent units hold the label that has the fewest."""
    counted = [1.0] if only_positive else np.unique(truth)
    return min(int((cluster_sums((truth == label).astype(float), clusters) > 0).sum()) for label in counted)


def share_estimate(
    value: float, influence: Floats, truth: Floats, labels: int, fewest: int, clusters: Integers | None
) -> Estimate:
    """A figure from 0 to 1, such as F1 or AUC, at its effective number of items. `fewest` is from `rarest_label`."""
    covariance, df = covariance_of_means(influence[:, None], clusters)
    variance = float(covariance[0, 0])
    trials = value * (1 - value) / variance if variance > 0 and 0 < value < 1 else math.inf
    if fewest >= FEW_OF_A_LABEL and math.isfinite(trials):
        return Estimate(value, df=df, trials=trials)
    # With few items of a label, only the bound that holds for any scores can be trusted (Birnbaum and Klose).
    if labels > 2:
        counts = np.unique(truth, return_counts=True)[1]
        units = len(truth) if clusters is None else len(np.unique(clusters))
        fewest = min(units, int(len(counts) ** 2 / (1 / counts).sum()))
    return Estimate(value, df=df, trials=min(trials, max(fewest, 1)))
