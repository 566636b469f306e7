"""Learning rules from labelled rows: a table of fibers, a score, or the paper's unanimous rule.

The first two order candidates from safest to least safe, and see the fitting rows alone.
"""

import itertools
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression

from suffice.completeness._labelled import LabelledData
from suffice.completeness._resolution import Resolution
from suffice.completeness._rules.base import MIXED, TOO_SMALL, UNANIMOUS, UNSETTLED, Assessment, Input
from suffice.completeness._rules.fibers import FiberEntry, FiberRule, binned, bins_of
from suffice.completeness._rules.nearby import NearbyRule
from suffice.completeness._rules.scores import (
    DecisionTree,
    LogisticModel,
    ScoreRule,
    assessed,
    feature_matrix,
    fit_encoder,
)
from suffice.completeness._votes import group_numbers, grouped_votes
from suffice.stats._arrays import Booleans, Floats, Integers
from suffice.stats._splitting import dealt_folds, held_out_masks

_FOLDS = 5
_MOST_RULES = 500
_ABSENT = -30.0
"""The log-odds of an action that the fitting rows lack."""
_MOST_UNSEEN_FOR_A_TABLE = 0.3
_MOST_ROWS_FOR_A_SCORE = 20_000
_PRIOR_STRENGTHS = (256.0, 64.0, 16.0, 4.0, 1.0)
_NEW_FIBERS_ARE_ROUTINE = 0.02
_MOST_INFERRED = 50_000
_FOREST_SHARES = (0.0, 0.5, 0.95)
_TREES = 150
_MOST_LEAVES = 256
_SHRINKAGE = 8.0


@dataclass(frozen=True)
class Learned:
    """A nested list of rules, and how its recipe did on fitting rows that it had not seen."""

    rule: FiberRule | ScoreRule
    thresholds: Floats
    out_of_fold: Assessment
    actual: Integers
    """The actions of the rows in `out_of_fold`."""

    def assess(self, rows: LabelledData) -> Assessment:
        if isinstance(self.rule, FiberRule):
            return self.rule.assess(rows.actions, rows.evidence)
        return self.rule.assess(rows.inputs, rows.evidence)


def learn(rows: LabelledData, seed: int, bins: int | None = None) -> Learned:
    """A table of fibers if the evidence is binned, or is discrete and mostly repeats; else a score.

    The rows are in random order.
    """
    if bins is not None:
        cuts = bins_of(rows.inputs, rows.evidence, bins)
        inputs = tuple(
            Input(name=given.name, kind="text" if given.kind == "text" else "number") for given in rows.inputs
        )
        table = _learn_table(replace(rows, inputs=inputs, evidence=binned(rows.evidence, cuts)))
        return replace(table, rule=table.rule.model_copy(update={"bins": cuts}))
    is_discrete = all(given.kind != "continuous" for given in rows.inputs)
    if is_discrete and (
        len(rows.inputs) == 1 or _unseen_share(group_numbers(rows.evidence)) <= _MOST_UNSEEN_FOR_A_TABLE
    ):
        return _learn_table(rows)
    return _learn_scores(rows.take(np.arange(min(len(rows), _MOST_ROWS_FOR_A_SCORE))), seed)


def _log_losses(proba: Floats, codes: Integers) -> Floats:
    return np.asarray(-np.log(np.maximum(proba[np.arange(len(codes)), codes], 1e-4)))


def _rounded(values: Any) -> Any:
    return np.vectorize(lambda value: float(f"{value:.9g}"), otypes=[float])(values).tolist()


def _fit_linear(features: Floats, codes: Integers, actions: int, counts: Floats | None = None) -> LogisticModel:
    present = np.unique(codes)
    weights, intercepts = np.zeros((actions, features.shape[1])), np.full(actions, _ABSENT)
    intercepts[present] = 0
    if len(present) > 1:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # A poor fit costs power, never validity.
            model = LogisticRegression(max_iter=200).fit(features, codes, sample_weight=counts)
        fitted = present[-len(model.coef_) :]
        weights[fitted], intercepts[fitted] = model.coef_, model.intercept_
    return LogisticModel(weights=_rounded(weights), intercepts=_rounded(intercepts))


def _thresholds_between(error_probability: Floats) -> Floats:
    """Up to a few hundred cuts between the scores, evenly spread over the rows, and last the rule for all."""
    distinct = below = np.unique(error_probability)
    if len(distinct) > _MOST_RULES:
        below = np.unique(np.quantile(error_probability, np.linspace(0, 1, _MOST_RULES), method="lower"))
    above = np.append(distinct, 2.0)[np.searchsorted(distinct, below, side="right")]
    return np.append((below + above)[:-1] / 2, 1.0)


def _unseen_share(fibers: Integers) -> float:
    """Good-Turing: the share of rows alone in their fiber estimates the share of new rows in none."""
    return float(np.mean(np.bincount(fibers)[fibers] == 1))


def _learn_table(rows: LabelledData) -> Learned:
    """Each fiber's own counts, shrunk towards an additive model, so that small fibers borrow from their like."""
    actions, fibers = len(rows.actions), group_numbers(rows.evidence)
    distinct = rows.evidence[np.unique(fibers, return_index=True)[1]]
    if _unseen_share(fibers) >= _NEW_FIBERS_ARE_ROUTINE:
        distinct = pl.concat([distinct, _in_between(distinct)])
    features = feature_matrix([fit_encoder(*pair) for pair in zip(rows.inputs, rows.evidence, strict=True)], distinct)

    def fitted(chosen: Booleans) -> tuple[Floats, Floats]:
        counts = np.zeros((distinct.height, actions))
        np.add.at(counts, (fibers[chosen], rows.codes[chosen]), 1)
        fiber, code = np.nonzero(counts)
        additive = _fit_linear(features[fiber], code, actions, counts[fiber, code]).proba(features)
        return counts, 0.999 * additive + 0.001 / actions

    held_counts, held_prior = np.zeros((2, len(rows), actions))
    for held in held_out_masks(dealt_folds(len(rows), _FOLDS)):
        held_counts[held], held_prior[held] = (part[fibers[held]] for part in fitted(~held))
    strength = _strongest_adequate(held_counts, held_prior, rows.codes)
    counts, prior = fitted(np.ones(len(rows), dtype=bool))
    final = assessed(_shrunk(counts, prior, strength))
    error_probability, evidence, sizes = (
        np.array(_rounded(final.error_probability)),
        distinct.rows(),
        counts.sum(axis=1),
    )
    entries = [
        FiberEntry(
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
        FiberRule(fibers=tuple(entries)), _thresholds_between(error_probability[fibers]), out_of_fold, rows.codes
    )


def _shrunk(counts: Floats, prior: Floats, strength: float) -> Floats:
    return np.asarray((counts + strength * prior) / (counts.sum(axis=1, keepdims=True) + strength))


def _strongest_adequate(counts: Floats, prior: Floats, codes: Integers) -> float:
    """The most shrinkage whose held-out loss is within a standard error of the best."""
    losses = np.array([_log_losses(_shrunk(counts, prior, strength), codes) for strength in _PRIOR_STRENGTHS])
    excess = losses - losses[losses.mean(axis=1).argmin()]
    return _PRIOR_STRENGTHS[np.argmax(excess.mean(axis=1) <= excess.std(axis=1) / np.sqrt(len(codes)))]


def _in_between(seen: pl.DataFrame) -> pl.DataFrame:
    """Combinations that differ from a seen one in one column, and in which every pair of values was seen."""
    levels = [column.unique(maintain_order=True).to_frame() for column in seen]
    if seen.width < 3 or seen.height * sum(map(len, levels)) > _MOST_INFERRED:
        return seen.clear()
    varied = pl.concat(
        seen.drop(column.columns).join(column, how="cross", maintain_order="left_right").select(seen.columns)
        for column in levels
    )
    both = pl.concat([seen, varied]).unique(maintain_order=True)
    numbers = [group_numbers(column.to_frame()) for column in both]
    is_familiar = np.arange(both.height) >= seen.height
    for first, second in itertools.combinations(numbers, 2):
        pairs = first * (second.max() + 1) + second
        is_familiar &= np.isin(pairs, pairs[: seen.height])
    return both.filter(is_familiar)


def _learn_scores(rows: LabelledData, seed: int) -> Learned:
    """A logistic model blended with extremely randomised trees, in the share that predicts held-out rows best."""
    actions = len(rows.actions)
    encoders = tuple(fit_encoder(*pair) for pair in zip(rows.inputs, rows.evidence, strict=True))
    features = feature_matrix(encoders, rows.evidence)
    linear = np.zeros((len(rows), actions))
    for held in held_out_masks(dealt_folds(len(rows), _FOLDS)):
        linear[held] = _fit_linear(features[~held], rows.codes[~held], actions).proba(features[held])
    forest = ExtraTreesClassifier(
        _TREES,
        criterion="entropy",
        max_features=0.6,
        min_samples_leaf=2,
        max_leaf_nodes=_MOST_LEAVES,
        bootstrap=True,
        random_state=seed,
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # About tiny samples, which cost power only.
        forest.fit(features, rows.codes)
    trees = tuple(_stored(tree.tree_, forest.classes_, actions) for tree in forest.estimators_)
    out_of_bag = np.zeros_like(linear)
    for tree, drawn in zip(trees, forest.estimators_samples_, strict=True):
        unused = np.bincount(drawn, minlength=len(rows)) == 0
        out_of_bag[unused] += tree.proba(features[unused])
    out_of_bag /= np.maximum(out_of_bag.sum(axis=1, keepdims=True), 1e-9)
    blends = {share: share * out_of_bag + (1 - share) * linear for share in _FOREST_SHARES}
    share = min(blends, key=lambda share: _log_losses(blends[share], rows.codes).mean())
    rule = ScoreRule(
        forest_share=share,
        codings=encoders,
        linear=_fit_linear(features, rows.codes, actions),
        forest=trees if share else (),
    )
    out_of_fold = assessed(blends[share])
    return Learned(rule, _thresholds_between(out_of_fold.error_probability), out_of_fold, rows.codes)


def _shrunk_to_ancestors(tree: Any) -> Floats:
    """Damp each split by its size (hierarchical shrinkage), so that a small pure leaf is less sure than a large one."""
    shares, sizes = tree.value[:, 0], tree.weighted_n_node_samples
    shrunk: Floats = shares.copy()
    parents = np.zeros(1, dtype=np.int64)
    while len(parents := parents[tree.children_left[parents] >= 0]):
        children = tree.children_left[parents], tree.children_right[parents]
        for side in children:
            shrunk[side] = shrunk[parents] + (shares[side] - shares[parents]) / (1 + _SHRINKAGE / sizes[parents, None])
        parents = np.concatenate(children)
    return np.maximum(shrunk, 0)


def _stored(tree: Any, classes: Integers, actions: int) -> DecisionTree:
    splits = tree.children_left >= 0
    numbers = np.where(splits, np.cumsum(splits) - 1, ~(np.cumsum(~splits) - 1))
    leaves = np.zeros((int((~splits).sum()), actions))
    leaves[:, classes] = _shrunk_to_ancestors(tree)[~splits]
    return DecisionTree(
        features=tree.feature[splits].tolist(),
        thresholds=tree.threshold[splits].round(6).tolist(),
        left=numbers[tree.children_left[splits]].tolist(),
        right=numbers[tree.children_right[splits]].tolist(),
        leaves=tuple(map(tuple, leaves.round(6).tolist())),
    )


def unanimous_rule(rows: LabelledData, resolution: Resolution, min_support: int) -> FiberRule | NearbyRule:
    if resolution.method in ("window", "neighbors"):
        is_window = resolution.method == "window"
        return NearbyRule(
            window=tuple(resolution.value.values()) if is_window else None,
            neighbors=None if is_window else resolution.value,
            min_support=min_support,
            columns=tuple(tuple(column) for column in rows.evidence),
            codes=tuple(rows.codes.tolist()),
        )
    bins = bins_of(rows.inputs, rows.evidence, resolution.value) if resolution.method == "bins" else {}
    keys = binned(rows.evidence, bins)
    fibers = group_numbers(keys)
    votes = grouped_votes(fibers, np.arange(len(rows)), rows.codes, len(rows.actions))
    entries = []
    for first in np.unique(fibers, return_index=True)[1]:
        size, top_votes = int(votes[:, first].sum()), int(votes[:, first].max())
        reason = MIXED if top_votes < size else TOO_SMALL if size < min_support else UNANIMOUS
        entries.append(
            FiberEntry(
                evidence=keys.row(int(first)),
                action=rows.actions[votes[:, first].argmax()],
                decided=reason == UNANIMOUS,
                reason=reason,
                rows=size,
                estimated_error=1 - top_votes / size,
            )
        )
    return FiberRule(bins=bins, fibers=tuple(entries))
