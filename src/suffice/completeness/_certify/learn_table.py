"""Learning a table of fibers from discrete evidence."""

import itertools

import numpy as np
import polars as pl

from suffice.completeness._certify.fitting import Learned, fit_linear, folds, log_losses, rounded, thresholds_between
from suffice.completeness._labelled import LabelledData
from suffice.completeness._rules.base import UNSETTLED, Assessment
from suffice.completeness._rules.features import coding_of, feature_matrix
from suffice.completeness._rules.fibers import Entry, FiberRule
from suffice.completeness._rules.scores import assessed
from suffice.completeness._votes import group_numbers
from suffice.stats._arrays import Booleans, Floats, Integers

_PRIOR_STRENGTHS = (256.0, 64.0, 16.0, 4.0, 1.0)
_NEW_FIBERS_ARE_ROUTINE = 0.02
_MOST_INFERRED = 50_000


def unseen_share(fibers: Integers) -> float:
    """Good-Turing: the share of rows alone in their fiber estimates the share of new rows in none."""
    return float(np.mean(np.bincount(fibers)[fibers] == 1))


def learn_table(rows: LabelledData) -> Learned:
    """Each fiber's own counts, shrunk towards an additive model, so that small fibers borrow from their like."""
    actions, fibers = len(rows.actions), group_numbers(rows.evidence)
    distinct = rows.evidence[np.unique(fibers, return_index=True)[1]]
    if unseen_share(fibers) >= _NEW_FIBERS_ARE_ROUTINE:
        distinct = pl.concat([distinct, _in_between(distinct)])
    features = feature_matrix([coding_of(*pair) for pair in zip(rows.inputs, rows.evidence, strict=True)], distinct)

    def fitted(chosen: Booleans) -> tuple[Floats, Floats]:
        counts = np.zeros((distinct.height, actions))
        np.add.at(counts, (fibers[chosen], rows.codes[chosen]), 1)
        fiber, code = np.nonzero(counts)
        additive = fit_linear(features[fiber], code, actions, counts[fiber, code]).proba(features)
        return counts, 0.999 * additive + 0.001 / actions

    held_counts, held_prior = np.zeros((2, len(rows), actions))
    for held in folds(len(rows)):
        held_counts[held], held_prior[held] = (part[fibers[held]] for part in fitted(~held))
    strength = _strongest_adequate(held_counts, held_prior, rows.codes)
    counts, prior = fitted(np.ones(len(rows), dtype=bool))
    final = assessed(_shrunk(counts, prior, strength))
    error_probability, evidence, sizes = np.array(rounded(final.error_probability)), distinct.rows(), counts.sum(axis=1)
    entries = [
        Entry(
            evidence=evidence[fiber],
            action=rows.actions[final.codes[fiber]],
            decided=False,
            reason=UNSETTLED,
            rows=int(sizes[fiber]),
            estimated_error=float(error_probability[fiber]),
        )
        for fiber in np.argsort(error_probability, kind="stable")
    ]
    # Folds score one fiber differently, so the held-out rows take the final scores by rank.
    held_out = assessed(_shrunk(held_counts, held_prior, strength))
    seen = np.flatnonzero(sizes[fibers] > 1)
    ranked = np.full(len(rows), np.inf)
    ranked[seen[np.argsort(held_out.error_probability[seen], kind="stable")]] = np.sort(error_probability[fibers[seen]])
    out_of_fold = Assessment(held_out.codes, ranked)
    return Learned(
        FiberRule(fibers=tuple(entries)), thresholds_between(error_probability[fibers]), out_of_fold, rows.codes
    )


def _shrunk(counts: Floats, prior: Floats, strength: float) -> Floats:
    return np.asarray((counts + strength * prior) / (counts.sum(axis=1, keepdims=True) + strength))


def _strongest_adequate(counts: Floats, prior: Floats, codes: Integers) -> float:
    """The most shrinkage whose held-out loss is within a standard error of the best."""
    losses = np.array([log_losses(_shrunk(counts, prior, strength), codes) for strength in _PRIOR_STRENGTHS])
    excess = losses - losses[losses.mean(axis=1).argmin()]
    return _PRIOR_STRENGTHS[np.argmax(excess.mean(axis=1) <= excess.std(axis=1) / np.sqrt(len(codes)))]


def _in_between(seen: pl.DataFrame) -> pl.DataFrame:
    """Combinations that differ from a seen one in one column, and in which every pair of values was seen."""
    levels = [column.unique(maintain_order=True).to_frame() for column in seen]
    if seen.width < 3 or seen.height * sum(map(len, levels)) > _MOST_INFERRED:
        return seen.clear()
    varied = pl.concat(
        seen.drop(own.columns).join(own, how="cross", maintain_order="left_right").select(seen.columns)
        for own in levels
    )
    both = pl.concat([seen, varied]).unique(maintain_order=True)
    numbers = [group_numbers(column.to_frame()) for column in both]
    is_familiar = np.arange(both.height) >= seen.height
    for first, second in itertools.combinations(numbers, 2):
        pairs = first * (second.max() + 1) + second
        is_familiar &= np.isin(pairs, pairs[: seen.height])
    return both.filter(is_familiar)
