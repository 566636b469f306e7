"""The label that each item's votes point to."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse

from suffice._base._findings import Finding
from suffice.stats._agreement import LatentLabels, dawid_skene
from suffice.stats._arrays import Floats, Integers
from suffice.validity._labels.votes import EMPTY, Votes

_MOST_CELLS = 20_000_000


@dataclass(frozen=True)
class Labelling:
    """A probability for each item and label: one label, or several that tie, or all the votes."""

    name: str
    proba: sparse.csr_array

    def distance_to(self, votes: Votes, labels: Integers) -> Floats:
        """Each item's expected distance from a label. It is NaN for an item that this labelling lacks."""
        sizes = np.diff(self.proba.indptr)
        item = np.repeat(np.arange(len(sizes)), sizes)
        apart = self.proba.data * votes.distance(self.proba.indices, labels[item])
        distances = np.where(sizes > 0, np.bincount(item, apart, len(sizes)), np.nan)
        return np.asarray(distances if votes.values is not None else distances.round(12), dtype=float)

    @property
    def ties(self) -> int:
        return int((np.diff(self.proba.indptr) > 1).sum())

    def labels(self, votes: Votes) -> pl.Series:
        """Empty where labels tie."""
        first = votes.classes.gather(self.proba.indices[self.proba.indptr[:-1]])
        return first.scatter(np.flatnonzero(np.diff(self.proba.indptr) > 1), None)


def _evenly(name: str, votes: Votes, item: Integers, label: Integers) -> Labelling:
    proba = 1 / np.bincount(item)[item]
    return Labelling(name, sparse.csr_array((proba, (item, label)), shape=votes.counts.shape))


def of_truth(votes: Votes, truth: Integers) -> Labelling:
    return _evenly("truth", votes, np.flatnonzero(truth != EMPTY), truth[truth != EMPTY])


def of_one_vote(votes: Votes) -> Labelling:
    return Labelling("one vote", sparse.csr_array(votes.counts.multiply(1 / votes.sizes[:, None])))


def of_majority(votes: Votes) -> Labelling:
    cells = votes.counts.tocoo()
    top = cells.data == votes.counts.max(axis=1).toarray().ravel()[cells.row]
    return _evenly("majority", votes, cells.row[top], cells.col[top])


def mean_ratings(votes: Votes) -> Floats:
    return np.asarray(votes.counts @ votes.values / votes.sizes)


def of_dawid_skene(votes: Votes) -> tuple[tuple[Labelling, LatentLabels] | None, list[Finding]]:
    """The fit, or why there is none."""
    if votes.values is not None:
        return None, []
    if votes.rater is None:
        return None, [Finding("no-raters", "Dawid-Skene and the raters' quality need to know who cast each vote.")]
    if votes.sizes.max() < 3:
        message = (
            "Dawid-Skene is unidentifiable with two raters an item, or one: a disagreement does not show who is wrong. "
            "Have a third rater label some items."
        )
        return None, [Finding("unidentifiable", message, "warning")]
    used, label = np.unique(votes.label, return_inverse=True)
    if len(used) * max(len(votes.ids), len(votes.raters) * len(used)) > _MOST_CELLS:
        message = "Dawid-Skene was not fitted: there are too many classes for so many raters or items."
        return None, [Finding("too-many-classes", message, "warning")]
    fit = dawid_skene(votes.item, votes.rater, label, len(used))
    item, top = np.nonzero(fit.posteriors >= fit.posteriors.max(axis=1, keepdims=True) - 1e-9)
    message = "Dawid-Skene did not converge, which suggests that the votes say little about who is right."
    return (_evenly("dawid-skene", votes, item, used[top]), fit), [Finding("not-converged", message, "warning")] * (
        not fit.converged
    )


def consensus_table(votes: Votes, majority: Labelling, latent: tuple[Labelling, LatentLabels] | None) -> pl.DataFrame:
    columns = {"item": votes.ids, "votes": pl.Series(votes.sizes.astype(np.int64))}
    if votes.values is not None:
        columns["mean"] = pl.Series(mean_ratings(votes))
    columns |= {
        "majority": majority.labels(votes),
        "share": pl.Series(votes.counts.max(axis=1).toarray().ravel() / votes.sizes),
        "tied": pl.Series(np.diff(majority.proba.indptr) > 1),
    }
    if latent:
        columns |= {"dawid_skene": latent[0].labels(votes), "probability": pl.Series(latent[1].posteriors.max(axis=1))}
    if votes.truth is not None:
        columns["truth"] = votes.classes.gather(np.maximum(votes.truth, 0)).scatter(
            np.flatnonzero(votes.truth == EMPTY), None
        )
    return pl.DataFrame(columns)
