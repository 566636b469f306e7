"""Learning a score from continuous or sparse evidence."""

import warnings
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier

from suffice.completeness._certify.fitting import Learned, fit_linear, folds, log_losses, thresholds_between
from suffice.completeness._labelled import LabelledData
from suffice.completeness._rules.features import coding_of, feature_matrix
from suffice.completeness._rules.scores import ScoreRule, Tree, assessed
from suffice.stats._arrays import Floats, Integers

_FOREST_SHARES = (0.0, 0.5, 0.95)
_TREES = 150
_MOST_LEAVES = 256
_SHRINKAGE = 8.0


def learn_scores(rows: LabelledData, seed: int) -> Learned:
    """A logistic model blended with extremely randomised trees, in the share that predicts held-out rows best."""
    actions = len(rows.actions)
    codings = tuple(coding_of(*pair) for pair in zip(rows.inputs, rows.evidence, strict=True))
    features = feature_matrix(codings, rows.evidence)
    linear = np.zeros((len(rows), actions))
    for held in folds(len(rows)):
        linear[held] = fit_linear(features[~held], rows.codes[~held], actions).proba(features[held])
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
    share = min(blends, key=lambda share: log_losses(blends[share], rows.codes).mean())
    rule = ScoreRule(
        forest_share=share,
        codings=codings,
        linear=fit_linear(features, rows.codes, actions),
        forest=trees if share else (),
    )
    out_of_fold = assessed(blends[share])
    return Learned(rule, thresholds_between(out_of_fold.error_probability), out_of_fold, rows.codes)


def _shrunk_to_ancestors(tree: Any) -> Floats:
    """Damp each split by its size (hierarchical shrinkage), so that a small pure leaf is less sure than a large one."""
    own, sizes = tree.value[:, 0], tree.weighted_n_node_samples
    shrunk: Floats = own.copy()
    parents = np.zeros(1, dtype=np.int64)
    while len(parents := parents[tree.children_left[parents] >= 0]):
        children = tree.children_left[parents], tree.children_right[parents]
        for side in children:
            shrunk[side] = shrunk[parents] + (own[side] - own[parents]) / (1 + _SHRINKAGE / sizes[parents, None])
        parents = np.concatenate(children)
    return np.maximum(shrunk, 0)


def _stored(tree: Any, classes: Integers, actions: int) -> Tree:
    splits = tree.children_left >= 0
    numbers = np.where(splits, np.cumsum(splits) - 1, ~(np.cumsum(~splits) - 1))
    leaves = np.zeros((int((~splits).sum()), actions))
    leaves[:, classes] = _shrunk_to_ancestors(tree)[~splits]
    return Tree(
        features=tree.feature[splits].tolist(),
        thresholds=tree.threshold[splits].round(6).tolist(),
        left=numbers[tree.children_left[splits]].tolist(),
        right=numbers[tree.children_right[splits]].tolist(),
        leaves=tuple(map(tuple, leaves.round(6).tolist())),
    )
