"""Agreement between raters, and the labels that their votes point to."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from suffice.stats._arrays import Floats, Integers
from suffice.stats._intervals import t_critical_value, wilson
from suffice.stats._means import cluster_shares

_MOST_ROUNDS = 500
_SETTLED = 1e-5


@dataclass(frozen=True)
class Alpha:
    """Krippendorff's alpha. NaN stands for 'not estimable'."""

    value: float
    stderr: float = math.nan
    units: float = 0.0
    worst: float = math.nan
    """How far alpha would fall if the raters disagreed utterly on every item."""

    def interval(self, confidence: float) -> tuple[float, float]:
        """On the scale of log(1 - alpha), and never surer than a count of units without a disagreement allows."""
        if math.isnan(self.stderr):
            return math.nan, math.nan
        ratio = 1 - self.value
        stretch = (
            math.exp(min(20.0, t_critical_value(confidence, self.units - 1) * self.stderr / ratio)) if ratio else 1.0
        )
        unseen = wilson(0, self.units, confidence)[1]
        highest = max(ratio * stretch, ratio + unseen * (self.worst - ratio))
        return min(self.value, max(-1.0, 1 - highest)), 1 - ratio / stretch


def krippendorff(counts: sparse.csr_array, values: Floats | None = None, clusters: Integers | None = None) -> Alpha:
    """From votes by item and label. With the labels' `values` it is the interval form, else the nominal one.

    The standard error is the jackknife's, over items or clusters.
    """
    paired = np.flatnonzero(counts.sum(axis=1) >= 2)
    counts = counts[paired]
    votes, totals = counts.sum(axis=1), counts.sum(axis=0)
    if np.count_nonzero(totals) < 2:
        return Alpha(math.nan)
    unit = np.arange(len(paired)) if clusters is None else np.unique(clusters[paired], return_inverse=True)[1]
    by_unit = sparse.csr_array((np.ones(len(unit)), (unit, np.arange(len(unit))))) @ counts
    total = float(votes.sum())
    rest = total - by_unit.sum(axis=1)
    if values is None:
        within, furthest = votes**2 - counts.power(2).sum(axis=1), 1.0
        between = total**2 - totals @ totals
        between_rest = rest**2 - (totals @ totals - 2 * (by_unit @ totals) + by_unit.power(2).sum(axis=1))
    else:
        x = values - totals @ values / total
        within = np.where(np.diff(counts.indptr) > 1, 2 * (votes * (counts @ x**2) - (counts @ x) ** 2), 0.0)
        between = 2 * total * (totals @ x**2)
        between_rest = 2 * (rest * (totals @ x**2 - by_unit @ x**2) - (by_unit @ x) ** 2)
        furthest = 0.0  # No furthest distance is known, so unrelated ratings stand in below.
    observed = np.bincount(unit, within / (votes - 1))
    ratio = float((total - 1) * observed.sum() / between)
    if len(observed) < 2:
        return Alpha(1 - ratio)
    # Without some unit, all ratings may coincide: what is left then shows no agreement beyond chance.
    left_out = np.ones(len(observed))
    np.divide(
        (rest - 1) * (observed.sum() - observed), between_rest, out=left_out, where=between_rest > 1e-12 * between
    )
    units = 1 / float((cluster_shares(len(unit), unit) ** 2).sum())
    stderr = math.sqrt((len(observed) - 1) * left_out.var())
    return Alpha(1 - ratio, stderr, units, max(1.0, float(furthest * total * (total - 1) / between)))


def midranks(counts: sparse.csr_array, values: Floats) -> Floats:
    """Each label's mean rank among the votes that can be paired. On these, the interval alpha is the ordinal one."""
    totals, order = counts[np.flatnonzero(counts.sum(axis=1) >= 2)].sum(axis=0), np.argsort(values)
    ranks = np.empty(len(values))
    ranks[order] = np.cumsum(totals[order]) - totals[order] / 2
    return ranks


@dataclass(frozen=True)
class LatentLabels:
    """A fit of Dawid and Skene's model."""

    posteriors: Floats
    priors: Floats
    confusions: Floats
    """By rater, given label and true label."""
    converged: bool

    @property
    def accuracies(self) -> Floats:
        return np.asarray(np.einsum("rcc,c->r", self.confusions, self.priors))


def posteriors_of(ballots: sparse.csr_array, priors: Floats, confusions: Floats) -> Floats:
    """`ballots` has a row for each item, and a column for each rater and label."""
    evidence = ballots @ np.log(confusions).reshape(-1, len(priors))
    return np.asarray(special.softmax(evidence + np.log(priors), axis=1))


def dawid_skene(item: Integers, rater: Integers, label: Integers, classes: int) -> LatentLabels:
    """Expectation-maximisation from the vote shares. Each row of a confusion matrix is smoothed by one vote."""
    raters, ones = int(rater.max()) + 1, np.ones(len(item))
    ballots = sparse.csr_array((ones, (item, rater * classes + label)), shape=(int(item.max()) + 1, raters * classes))
    posteriors = sparse.csr_array((ones, (item, label)), shape=(ballots.shape[0], classes)).toarray()
    posteriors /= posteriors.sum(axis=1, keepdims=True)
    converged = False
    for _ in range(_MOST_ROUNDS):
        priors = (posteriors.sum(axis=0) + 1 / classes) / (len(posteriors) + 1)
        confusions = (ballots.T @ posteriors).reshape(raters, classes, classes) + 1 / classes
        confusions /= confusions.sum(axis=1, keepdims=True)
        previous, posteriors = posteriors, posteriors_of(ballots, priors, confusions)
        if converged := bool(np.abs(posteriors - previous).mean() * classes < _SETTLED):
            break
    return LatentLabels(posteriors, priors, confusions, converged)
