"""The variance that a plan rests on, from stated rates or from two models' results."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal

import numpy as np
from scipy import special

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import percent, pluralize
from suffice._core._option_types import whole
from suffice.stats._arrays import Floats
from suffice.stats._binomial import clopper_pearson
from suffice.stats._means import covariance_of_means
from suffice.stats._power import Design
from suffice.tables._results.options import Layout
from suffice.tables._results.read import read_item_scores
from suffice.tables._results.shapes import ItemScores


@dataclass(frozen=True, kw_only=True)
class PowerOptions:
    gap: float | None
    disagreement: float | None
    accuracies: Sequence[Any] | None
    variance: float | None
    within_variance: float | None
    repeats: int | None
    cluster_size: float | None
    icc: float | None
    power: float
    confidence: float

    def __post_init__(self) -> None:
        faults = {
            "--gap must be above 0. Give the smallest difference that would change your decision.": self.gap is not None
            and not 1e-9 <= self.gap <= 1e100,
            "--disagreement must be above 0 and at most 1. Write 10% as 0.1.": self.disagreement is not None
            and not 1e-9 <= self.disagreement <= 1,
            "--power must be 0.5 or more. The usual choice is 0.8.": self.power < 0.5,
            "Give --cluster-size and --icc together.": (self.cluster_size is None) != (self.icc is None),
            "--icc must be from 0 to 1.": (self.icc or 0) > 1,
            "--cluster-size must be 1 or more.": self.cluster_size is not None and self.cluster_size < 1,
        }
        for message in filter(faults.get, faults):
            raise InputError(message)

    def design(self, spread: float, shrink: float = 0.0) -> Design:
        effect = 1 + ((self.cluster_size or 1) - 1) * (self.icc or 0)
        return Design(spread, shrink, self.confidence, self.power, effect, self.cluster_size)


@dataclass(frozen=True, kw_only=True)
class VarianceModel:
    design: Design
    gap: float | None
    size: int | None
    is_share: bool
    pairing: Literal["paired", "unpaired"] = "paired"
    disagreement: float | None = None
    parts: tuple[float, float] | None = None
    """The variance that repeats leave, and that which they divide."""
    extremes: Callable[[float], tuple[Design, Design]] | None = None
    """For a measured variance: the designs at the two ends of its interval."""
    unknown: str | None = None
    """Why no plan can be made."""
    models: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    account: Mapping[str, Any] = field(default_factory=dict)


def stated_variance(options: PowerOptions, layout: Layout) -> VarianceModel:
    for name in (option.name for option in fields(layout) if option.name != "size" and getattr(layout, option.name)):
        raise InputError(f"--{name.replace('_', '-')} describes a results table. Give the table, or leave it out.")
    if options.variance is None and options.disagreement is None and options.accuracies is None:
        raise InputError("Give a results table, or one of --disagreement, --accuracies and --variance.")
    if (options.repeats or options.within_variance) and None in (options.variance, options.within_variance):
        raise InputError("Planning repeats needs --variance and --within-variance, or a table with repeated samples.")
    basis = (
        _from_rates(options, _planned_size(layout))
        if options.variance is None
        else _from_variance(options, _planned_size(layout))
    )
    if basis.gap is None and basis.size is None:
        raise InputError("Give --gap for the items that it needs, or --size for the gap that so many items detect.")
    return basis


def _planned_size(layout: Layout) -> int | None:
    if not layout.size:
        return None
    try:
        (written,) = layout.size
        size: int = whole("", 1, 10**12).convert(written.replace(",", ""))
    except ValueError:
        raise InputError("--size must be the number of items, such as 500.") from None
    return size


def _from_variance(options: PowerOptions, size: int | None) -> VarianceModel:
    if options.disagreement or options.accuracies:
        raise InputError("--variance stands in for --disagreement and --accuracies. Give one or the other.")
    between, within = options.variance or 0.0, options.within_variance or 0.0
    if not 0 < between + within < 1e100:
        raise InputError("--variance must be above 0. Measure it on a pilot run, and give that table.")
    design = options.design(between + within / (options.repeats or 1))
    return VarianceModel(
        design=design, gap=options.gap, size=size, is_share=False, parts=(between, within) if within else None
    )


def _from_rates(options: PowerOptions, size: int | None) -> VarianceModel:
    gap, share, findings = options.gap, options.disagreement, []
    _check_share(gap)
    if options.accuracies:
        a, b = options.accuracies
        lowest, highest = abs(a - b), min(a + b, 2 - a - b)
        if share and not lowest - 1e-12 <= share <= highest + 1e-12:
            raise InputError(
                f"Models with these accuracies disagree on {percent(lowest)} to {percent(highest)} of items. Correct "
                "--disagreement."
            )
        if gap is None and lowest > 1e-9:
            gap = round(lowest, 12)
            message = (
                "The items needed take the difference of the accuracies as the true gap. An observed difference is a "
                "poor guide, so no power is given: state the --gap that matters."
            )
            findings.append(Finding("gap-from-accuracies", message, "warning"))
    if share is None:
        if not (spread := a * (1 - a) + b * (1 - b)):
            raise InputError("Accuracies of 0 and 1 have no variance. Give the rates that you expect on more items.")
        message = (
            "Each model is taken to have items of its own. Testing both on the same items usually needs far fewer: "
            "give --disagreement."
        )
        findings.append(Finding("unpaired", message))
        return VarianceModel(
            design=options.design(spread),
            gap=gap,
            size=size,
            is_share=True,
            pairing="unpaired",
            findings=tuple(findings),
        )
    if gap and gap > share:
        raise InputError(
            "--gap cannot exceed --disagreement: a model gains only on items where the two differ. Correct either."
        )
    return VarianceModel(
        design=options.design(share, 1), gap=gap, size=size, is_share=True, disagreement=share, findings=tuple(findings)
    )


def _check_share(gap: float | None) -> None:
    if gap and gap >= 1:
        raise InputError("--gap is a fraction of the items here, so it must be below 1. Write 2 points as 0.02 or 2%.")


def measured_variance(table: Any, options: PowerOptions, layout: Layout) -> VarianceModel:
    if any(
        value is not None
        for value in (options.disagreement, options.accuracies, options.variance, options.within_variance)
    ):
        raise InputError("The table gives the disagreement and variance. Give either a table or stated rates.")
    if layout.cluster and options.cluster_size:
        raise InputError("--cluster measures what --cluster-size and --icc state. Give one or the other.")
    scores, pair = _pair(read_item_scores(table, replace(layout, size=None), why="power"))
    if scores.is_share:
        _check_share(options.gap)
    differences = scores.values[:, pair[0]] - scores.values[:, pair[1]]
    count = len(differences)
    is_binary = bool(np.isin(scores.values[:, pair], (0, 1)).all()) and scores.within_variance is None
    share = float((differences != 0).mean()) if is_binary else None
    variance = float(differences.var(ddof=1))
    parts = _parts(scores, pair, variance, options)
    if share is not None:
        design = options.design(max(share, options.gap or 0), 1)
        if 0 < share < design.spread:
            message = (
                "The models disagree on fewer items than the gap, so they are probably closer than that. The plan is "
                "for models that disagree on just that share."
            )
            scores = scores.noting(Finding("gap-above-disagreement", message, "warning"))
    else:
        design = options.design(parts[0] + parts[1] / options.repeats if parts and options.repeats else variance)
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
            low, high = (max(end, options.gap or 0) for end in clopper_pearson(share * count, count, confidence))
            return replace(design, spread=low), replace(design, spread=high)
        df_variance = min(_variance_df(differences), df)
        low, high = (
            design.design_effect
            * df_variance
            / special.chdtri(df_variance, [(1 - confidence) / 2, (1 + confidence) / 2])
        )
        return replace(design, design_effect=float(low)), replace(design, design_effect=float(high))

    return VarianceModel(
        design=design,
        gap=options.gap,
        size=_planned_size(layout) or count,
        is_share=scores.is_share,
        disagreement=share,
        parts=parts,
        extremes=extremes,
        unknown=unknown,
        models=tuple(scores.models[model] for model in pair),
        findings=scores.findings,
        account=scores.account,
    )


def _pair(scores: ItemScores) -> tuple[ItemScores, list[int]]:
    """The two best models, and the items that both have a score for."""
    if not scores.is_mean:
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
        scores = scores.noting(Finding("top-two", message, examples=tuple(scores.models[model] for model in pair)))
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


def _parts(scores: ItemScores, pair: list[int], variance: float, options: PowerOptions) -> tuple[float, float] | None:
    within = math.nan if scores.within_variance is None else float(scores.within_variance[pair].sum())
    if math.isnan(within):
        if (options.repeats or 1) > 1:
            raise InputError("--repeats needs a table with several samples of each item, to see what repeats gain.")
        return None
    return max(variance - within / scores.samples, 0.0), within


def _variance_df(differences: Floats) -> float:
    """The degrees of freedom of a sample variance, which heavy tails reduce."""
    squares = (differences - differences.mean()) ** 2
    return float(min(len(squares) - 1, 2 * len(squares) * squares.mean() ** 2 / (squares.var() or math.ulp(1))))
