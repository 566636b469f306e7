"""Learning a score: a linear model, alone or blended with extremely randomised trees."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy import optimize, special
from sklearn import config_context
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.tree import ExtraTreeClassifier

from suffice.completeness._labelled import LabelledData
from suffice.completeness._rules.base import Assessment, Input, is_outside, usual_range
from suffice.completeness._rules.forest import DecisionTree, Forest
from suffice.completeness._rules.scores import (
    FeatureEncoder,
    LogisticModel,
    ScoreRule,
    assessed,
    feature_matrix,
    fit_encoder,
    sharpened,
)
from suffice.stats._arrays import Booleans, Floats, Integers
from suffice.stats._splitting import dealt_folds, held_out_masks

FOLDS = 5
MANY_ACTIONS = 20
"""With more, a chance for every action in every leaf takes too much room, and a logistic fit too much time."""
_ABSENT = -30.0
"""The log-odds of an action that the fitting rows lack."""
_MOST_HELD_OUT_CELLS = 3_000_000
_FOREST_SHARES = (0.0, 0.5, 0.95)
_SHARPNESS: tuple[float, ...] = (1.0, 1.5, 2.0, 3.0)
_TREES = 150
_MOST_LEAVES = 256
_MOST_VOTING_LEAVES = 1024
_MOST_FEATURES_TRIED = 48
_SHRINKAGE = 8.0
_FEW_ROWS = 500
_ROWS_TO_SMOOTH_AN_ACTION = 50
_ROWS_FOR_A_LEVEL = 4
_ROUTINELY_REFUSED = 0.01
_MONOTONE_MIXES = ((0.0, 1.0), (0.5, 0.5), (1.0, 0.05))
"""Weights of the standardised column and its normal score. Each sum rises with the column."""
_ROWS_FOR_ISOTONIC = 200
"""On fewer it wins by luck, and its flat tails hide which rows are safest."""
_STANDARD_ERRORS = 2.0
_LOG_LIKELIHOOD_OF_A_TREND = 3.0


@dataclass(frozen=True)
class _Candidate:
    rule: ScoreRule
    held_out: Floats
    """The chances of the leading rows, from models that had not seen them."""


def learn_scores(
    rows: LabelledData, seed: int, only: tuple[int, ...] = (), effort: float = 1.0
) -> tuple[ScoreRule, Assessment]:
    """The model that predicts held-out rows best, and what it made of the leading ones. `effort` scales the forest."""
    actions, scored = len(rows.actions), held_out_count(rows)
    encoders = _fit_encoders(rows)
    features, codes = feature_matrix(encoders, rows.evidence), rows.codes
    linear = _held_out_linear(features, codes, actions, scored)
    plain = ScoreRule(
        forest_share=0,
        codings=encoders,
        linear=fit_linear(features, codes, actions),
        only=only,
        tolerated=_tolerated(rows, encoders),
    )

    def loss(candidate: _Candidate) -> float:
        return float(log_losses(candidate.held_out, codes[:scored]).mean())

    best, count = _Candidate(plain, linear), max(1, round(effort * _TREES))
    votes = len(rows.inputs) > 1 and (actions > 2 or (len(rows) < _FEW_ROWS and len(rows.inputs) > 3))
    is_starved = votes and actions > 4 and len(rows) < _ROWS_TO_SMOOTH_AN_ACTION * actions
    forests = [(_smooth_forest, _SHARPNESS[:1])] if actions <= MANY_ACTIONS and not is_starved else []
    if votes:
        forests.append((_voting_forest, _SHARPNESS))
    for grow, powers in forests:
        trees, out_of_bag = grow(features, codes, actions, count, seed, scored)
        for share in _FOREST_SHARES[1:]:
            for power in powers:
                rule = plain.model_copy(update={"forest_share": share, "forest": trees, "sharpness": power})
                best = min(
                    best, _Candidate(rule, sharpened(share * out_of_bag + (1 - share) * linear, power)), key=loss
                )
    if len(encoders) == 1 and encoders[0].scale and rows.inputs[0].kind == "continuous" and actions <= MANY_ACTIONS:
        monotone = min((_monotone(plain, features, codes, mix) for mix in _MONOTONE_MIXES), key=loss)
        if actions == 2 and monotone.rule.open_ended and len(rows) >= _ROWS_FOR_ISOTONIC:
            monotone = min(monotone, _isotonic(monotone, features, codes), key=loss)
        excess = log_losses(monotone.held_out, codes) - log_losses(best.held_out, codes)
        if excess.mean() <= _STANDARD_ERRORS * excess.std() / np.sqrt(len(codes)):
            best = monotone
    return best.rule, assessed(best.held_out, only)


def held_out_count(rows: LabelledData) -> int:
    """How many rows get held-out chances, which take room for each action."""
    return min(len(rows), _MOST_HELD_OUT_CELLS // len(rows.actions))


def log_losses(proba: Floats, codes: Integers) -> Floats:
    return np.asarray(-np.log(np.maximum(proba[np.arange(len(codes)), codes], 1e-4)))


def rounded(values: Any) -> Any:
    return np.vectorize(lambda value: float(f"{value:.9g}"), otypes=[float])(values).tolist()


def _fit_encoders(rows: LabelledData) -> tuple[FeatureEncoder, ...]:
    """Counts and grades are read as magnitudes where there are too few rows to learn each of their values."""
    pairs = list(zip(rows.inputs, rows.evidence, strict=True))
    levels = [len(np.unique(values.to_numpy())) if given.kind == "number" else 0 for given, values in pairs]
    ordinal = sum(count for count in levels if count > 3) * _ROWS_FOR_A_LEVEL > len(rows)
    return tuple(fit_encoder(*pair, ordinal=ordinal and count > 2) for pair, count in zip(pairs, levels, strict=True))


def _tolerated(rows: LabelledData, encoders: tuple[FeatureEncoder, ...]) -> int:
    """Among many columns, an ordinary row is new in some. This is how many, judged by leaving each row out."""
    if len(rows.inputs) < 10:
        return 0
    novelties = np.sum([_is_novel(*parts) for parts in zip(rows.inputs, encoders, rows.evidence, strict=True)], axis=0)
    if np.mean(novelties > 0) <= _ROUTINELY_REFUSED:
        return 0
    return int(min(np.quantile(novelties, 0.99, method="higher"), len(rows.inputs) // 5))


def _is_novel(given: Input, encoder: FeatureEncoder, values: pl.Series) -> Booleans:
    """The rows that the others would turn away."""
    if given.kind == "text":
        return values.is_unique().to_numpy()
    numbers = values.to_numpy()
    if encoder.support(given).span is None:
        _, which, counts = np.unique(numbers, return_inverse=True, return_counts=True)
        return np.asarray(counts[which] == 1)
    inner = np.sort(numbers[np.isfinite(numbers)])[1:-1]
    return is_outside(numbers, *usual_range(inner)) if len(inner) else np.isfinite(numbers)


def fit_linear(features: Floats, codes: Integers, actions: int, counts: Floats | None = None) -> LogisticModel:
    present = np.unique(codes)
    weights, intercepts = np.zeros((actions, features.shape[1])), np.full(actions, _ABSENT)
    intercepts[present] = 0
    if len(present) > 2.5 * MANY_ACTIONS:
        weights[present], intercepts[present] = _discriminant(features, np.searchsorted(present, codes), counts)
    elif len(present) > 1:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # A poor fit costs power, never validity.
            model = LogisticRegression(max_iter=200).fit(features, codes, sample_weight=counts)
        fitted = present[-len(model.coef_) :]
        weights[fitted], intercepts[fitted] = model.coef_, model.intercept_
    return LogisticModel(weights=rounded(weights), intercepts=rounded(intercepts))


def _discriminant(features: Floats, codes: Integers, counts: Floats | None) -> tuple[Floats, Floats]:
    """Linear discriminant analysis with a ridge. Unlike scikit-learn's, it takes counts, and classes of one row."""
    counts = np.ones(len(codes)) if counts is None else counts
    sizes = np.bincount(codes, counts)
    means = np.column_stack([np.bincount(codes, counts * column) for column in features.T]) / sizes[:, None]
    residuals = features - means[codes]
    covariance = (residuals.T * counts) @ residuals / max(counts.sum() - len(sizes), 1)
    weights = np.linalg.solve(covariance + 0.02 * np.eye(len(covariance)), means.T).T
    return weights.astype(float), np.log(sizes / sizes.sum()) - (weights * means).sum(axis=1) / 2


def _held_out_linear(features: Floats, codes: Integers, actions: int, scored: int) -> Floats:
    proba = np.zeros((scored, actions))
    for held in held_out_masks(dealt_folds(len(codes), FOLDS)):
        model = fit_linear(features[~held], codes[~held], actions)
        proba[held[:scored]] = model.proba(features[:scored][held[:scored]])
    return proba


def _monotone(plain: ScoreRule, features: Floats, codes: Integers, mix: tuple[float, float]) -> _Candidate:
    """A logistic model of one rising function of the column. If it shows a trend, that goes on beyond the range."""
    actions, width = len(plain.linear.intercepts), features.shape[1]
    projection = np.eye(width)[:, :-1]
    projection[-2:, -1] = mix
    projected = features @ projection
    fitted = fit_linear(projected, codes, actions)
    linear = LogisticModel(weights=rounded(np.array(fitted.weights) @ projection.T), intercepts=fitted.intercepts)
    flat = np.column_stack([projected[:, :-1], np.zeros(len(codes))])
    gain = log_losses(fit_linear(flat, codes, actions).proba(flat), codes) - log_losses(fitted.proba(projected), codes)
    has_trend = bool(gain.sum() >= _LOG_LIKELIHOOD_OF_A_TREND * (actions - 1))
    rule = plain.model_copy(update={"linear": linear, "open_ended": has_trend})
    return _Candidate(rule, _held_out_linear(projected, codes, actions, len(codes)))


def _isotonic(logistic: _Candidate, features: Floats, codes: Integers) -> _Candidate:
    """For two actions, log-odds of any monotone shape, such as one that levels off. They replace the normal scores."""
    rule, encoder = logistic.rule, logistic.rule.codings[0]
    assert encoder.scale is not None
    heights, places = np.array(encoder.scale.heights), features[:, -1]
    is_empty = features[:, 0] > 0 if encoder.levels else np.zeros(len(codes), dtype=bool)
    sign = np.sign(np.subtract(*np.array(rule.linear.weights)[::-1, -1]))
    # Each row is shared between the two knots around it.
    shares = np.array([np.interp(places, heights, unit) * ~is_empty for unit in np.eye(len(heights))])

    def log_odds(chosen: Booleans) -> tuple[Floats, float]:
        """At each knot, and for an empty cell."""
        sizes, hits = shares[:, chosen].sum(axis=1) + 0.2, shares[:, chosen] @ codes[chosen] + 0.1
        rates = optimize.isotonic_regression(hits / sizes, weights=sizes, increasing=sign > 0).x
        empty = (codes[chosen & is_empty].sum() + 0.5) / ((chosen & is_empty).sum() + 1)
        # A slight slope keeps the rows of a level stretch in order.
        return special.logit(rates) + 0.1 * sign * heights, float(special.logit(empty))

    held_out = np.zeros(len(codes))
    for held in held_out_masks(dealt_folds(len(codes), FOLDS)):
        at_knots, empty = log_odds(~held)
        held_out[held] = np.where(is_empty[held], empty, np.interp(places[held], heights, at_knots))
    at_knots, empty = log_odds(np.ones(len(codes), dtype=bool))
    weights = (*[empty] * len(encoder.levels), 0.0, 1.0)
    scale = encoder.scale.model_copy(update={"heights": tuple(rounded(at_knots))})
    changed = {
        "codings": (encoder.model_copy(update={"scale": scale}),),
        "linear": LogisticModel(weights=((0.0,) * len(weights), weights), intercepts=(0.0, 0.0)),
    }
    return _Candidate(rule.model_copy(update=changed), special.expit(np.outer(held_out, [-1, 1])))


def _smooth_forest(
    features: Floats, codes: Integers, actions: int, count: int, seed: int, scored: int
) -> tuple[tuple[DecisionTree, ...], Floats]:
    """Shallow, shrunken trees, which tell a small chance of error from a tiny one."""
    forest = ExtraTreesClassifier(
        count,
        criterion="entropy",
        max_features=min(0.6, _MOST_FEATURES_TRIED / features.shape[1]),
        min_samples_leaf=2,
        max_leaf_nodes=_MOST_LEAVES,
        bootstrap=True,
        random_state=seed,
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # About tiny samples, which cost power only.
        forest.fit(features, codes)
    trees = [stored_tree(tree.tree_, forest.classes_, actions) for tree in forest.estimators_]
    unused = [np.bincount(drawn, minlength=len(codes)) == 0 for drawn in forest.estimators_samples_]
    return tuple(trees), _out_of_bag(trees, unused, features[:scored], actions)


def _voting_forest(
    features: Floats, codes: Integers, actions: int, count: int, seed: int, scored: int
) -> tuple[tuple[DecisionTree, ...], Floats]:
    """Deep trees that each cast one vote, for many classes or few rows. They are grown in turn, to save memory."""
    rng, singles = np.random.default_rng(seed), features.astype(np.float32)
    trees, unused = [], []
    for _ in range(count if actions <= 5 * MANY_ACTIONS else -(-count // 5)):
        unused.append(rng.permutation(len(codes)) % FOLDS == FOLDS - 1)
        tree = ExtraTreeClassifier(
            max_features="sqrt", max_leaf_nodes=_MOST_VOTING_LEAVES, random_state=int(rng.integers(2**31))
        )
        with warnings.catch_warnings(), config_context(skip_parameter_validation=True):
            warnings.simplefilter("ignore", UserWarning)  # About there being many classes.
            tree.fit(singles[~unused[-1]], codes[~unused[-1]], check_input=False)
        trees.append(stored_tree(tree.tree_, tree.classes_, actions, votes=True))
    return tuple(trees), _out_of_bag(trees, unused, features[:scored], actions)


def _out_of_bag(trees: list[DecisionTree], unused: list[Booleans], features: Floats, actions: int) -> Floats:
    proba = np.zeros((len(features), actions))
    for tree, mask in zip(trees, unused, strict=True):
        rows = np.flatnonzero(mask[: len(features)])
        proba[rows] = Forest([tree], 1).add_to(proba[rows], features[rows])
    return np.asarray(proba / np.maximum(proba.sum(axis=1, keepdims=True), 1e-9))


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


def stored_tree(tree: Any, classes: Integers, actions: int, *, votes: bool = False) -> DecisionTree:
    splits = tree.children_left >= 0
    numbers = np.where(splits, np.cumsum(splits) - 1, ~(np.cumsum(~splits) - 1))
    leaves = np.zeros((0 if votes else int((~splits).sum()), actions))
    if not votes:
        leaves[:, classes] = _shrunk_to_ancestors(tree)[~splits]
    return DecisionTree(
        features=tree.feature[splits].tolist(),
        thresholds=tree.threshold[splits].round(6).tolist(),
        left=numbers[tree.children_left[splits]].tolist(),
        right=numbers[tree.children_right[splits]].tolist(),
        leaves=tuple(map(tuple, leaves.round(6).tolist())),
        votes=tuple(classes[tree.value[:, 0].argmax(axis=1)[~splits]].tolist()) if votes else (),
    )
