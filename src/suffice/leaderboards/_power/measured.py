"""The variance of the difference between two real models."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import pluralize
from suffice.leaderboards._power.basis import Stated, VarianceModel, check_share, planned_size
from suffice.stats._arrays import Floats
from suffice.stats._binomial import clopper_pearson
from suffice.stats._means import covariance_of_means
from suffice.stats._power import Design
from suffice.tables._results.read import read_item_scores
from suffice.tables._results.request import Layout
from suffice.tables._results.shapes import ItemScores


def measured_basis(table: Any, stated: Stated, layout: Layout) -> VarianceModel:
    if any(
        value is not None for value in (stated.disagreement, stated.accuracies, stated.variance, stated.within_variance)
    ):
        raise InputError("The table gives the disagreement and variance. Give either a table or stated rates.")
    if layout.cluster and stated.cluster_size:
        raise InputError("--cluster measures what --cluster-size and --icc state. Give one or the other.")
    scores, pair = _pair(read_item_scores(table, replace(layout, size=None), why="power"))
    if scores.is_share:
        check_share(stated.gap)
    differences = scores.values[:, pair[0]] - scores.values[:, pair[1]]
    count = len(differences)
    is_binary = bool(np.isin(scores.values[:, pair], (0, 1)).all()) and scores.within_variance is None
    share = float((differences != 0).mean()) if is_binary else None
    variance = float(differences.var(ddof=1))
    parts = _parts(scores, pair, variance, stated)
    if share is not None:
        design = stated.design(max(share, stated.gap or 0), 1)
        if 0 < share < design.spread:
            message = (
                "The models disagree on fewer items than the gap, so they are probably closer than that. The plan is "
                "for models that disagree on just that share."
            )
            scores = scores.noting(Finding("gap-above-disagreement", message, "warning"))
    else:
        design = stated.design(parts[0] + parts[1] / stated.repeats if parts and stated.repeats else variance)
    unknown, df = None, math.inf
    if np.ptp(differences) <= 1e-12 * np.abs(differences).max():
        unknown = "the models differ by the same amount on every item, so their variance cannot be measured"
    elif scores.clusters is not None and (groups := len(np.unique(scores.clusters.codes))) < 2:
        unknown = "every item is in one cluster, so the variance between clusters cannot be measured"
    elif scores.clusters is not None:
        covariance, df = covariance_of_means(differences[:, None], scores.clusters.codes)
        # Clusters rarely help, and a measured effect below 1 is more often chance.
        effect = max(float(covariance[0, 0]) / (variance / count), 1.0)
        # Repeats average out noise within items, not what a cluster's items share.
        effect = 1 + (effect - 1) * (variance / design.spread if parts else 1)
        design = replace(design, design_effect=effect, cluster_size=count / groups, balance=df / (groups - 1))

    def extremes(confidence: float) -> tuple[Design, Design]:
        if share is not None and scores.clusters is None:
            low, high = (max(end, stated.gap or 0) for end in clopper_pearson(share * count, count, confidence))
            return replace(design, spread=low), replace(design, spread=high)
        own = min(_freedom(differences), df)
        low, high = design.design_effect * own / special.chdtri(own, [(1 - confidence) / 2, (1 + confidence) / 2])
        return replace(design, design_effect=float(low)), replace(design, design_effect=float(high))

    return VarianceModel(
        design=design,
        gap=stated.gap,
        size=planned_size(layout) or count,
        is_share=scores.is_share,
        disagreement=share,
        parts=parts,
        extremes=extremes,
        unknown=unknown,
        models=tuple(scores.models[own] for own in pair),
        findings=scores.findings,
        account=scores.account,
    )


def _pair(scores: ItemScores) -> tuple[ItemScores, list[int]]:
    """The two best models, and the items that both have a score for."""
    if scores.predictions is not None and scores.metric in ("f1", "auc", "rmse"):
        raise InputError(
            f"{scores.metric} is no mean over items, so power cannot plan for it. Use --metric accuracy, brier, "
            "log-loss or mae."
        )
    known = ~np.isnan(scores.values)
    scored = np.flatnonzero(known.any(axis=0))
    if len(scored) < 2:
        raise InputError(f"power compares two models, but {scores.source} has scores of {len(scored)}. Add another.")
    means = np.nanmean(scores.values[:, scored], axis=0)
    pair = scored[np.argsort(means if scores.lower_is_better else -means, kind="stable")[:2]].tolist()
    if len(scores.models) > 2:
        message = f"Of {len(scores.models):,} models, the two best were compared. --models names another pair."
        scores = scores.noting(Finding("top-two", message, examples=tuple(scores.models[own] for own in pair)))
    shared = known[:, pair[0]] & known[:, pair[1]]
    if shared.sum() < 2:
        raise InputError(
            "The two models share fewer than two scored items. Name others with --models, or give --accuracies."
        )
    if lacking := int((~shared).sum()):
        message = (
            f"For {pluralize(lacking, 'item')}, one of the two models failed or was not run. The variance and the size "
            "are those of the other items."
        )
        scores = scores.noting(Finding("unpaired-items", message, "warning", {"items": lacking}))
    return scores.take(shared), pair


def _parts(scores: ItemScores, pair: list[int], variance: float, stated: Stated) -> tuple[float, float] | None:
    within = math.nan if scores.within_variance is None else float(scores.within_variance[pair].sum())
    if math.isnan(within):
        if (stated.repeats or 1) > 1:
            raise InputError("--repeats needs a table with several samples of each item, to see what repeats gain.")
        return None
    return max(variance - within / scores.samples, 0.0), within


def _freedom(differences: Floats) -> float:
    """The degrees of freedom of a sample variance, which heavy tails reduce."""
    squares = (differences - differences.mean()) ** 2
    return float(min(len(squares) - 1, 2 * len(squares) * squares.mean() ** 2 / (squares.var() or math.ulp(1))))
