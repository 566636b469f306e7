"""Submissions that are copies or implausible, and how alike the models' errors are."""

import numpy as np
import polars as pl

from suffice._base._format import join_names, percent, pluralize
from suffice.stats._arrays import Floats
from suffice.stats._intervals import normal_critical_value
from suffice.stats._means import mean_estimate
from suffice.tables._results.shapes import Booleans
from suffice.validity._evidence import between
from suffice.validity._lint.headline import Levels
from suffice.validity._lint.inputs import ONE_POINT
from suffice.validity._lint.result import CheckOutcome, judged, unchecked
from suffice.validity._lint.score_matrix import NEEDS_ITEMS, ScoreMatrix

_NEAR_COPY = 0.1
_FEWEST_DISAGREEMENTS = 20
_FEWEST_VALUES = 4
_FEWEST_MODELS = 5
_MISFIT = 0.25
_ALIKE = 0.8


def check_copies(matrix: ScoreMatrix) -> CheckOutcome:
    code, names = "copied-submissions", matrix.results.models
    first, second = np.triu_indices(len(names), 1)
    if len(names) > 1 and matrix.values is not None:
        copied = _near_copies(matrix.values, matrix.is_share)
        if copied is None:
            return unchecked(code, "more items on which the models could differ")
    elif len(names) > 1 and matrix.by_task is not None and matrix.by_task.shape[1] >= _FEWEST_VALUES:
        rows = np.unique(matrix.by_task, axis=0, return_inverse=True)[1].ravel()
        telling = np.array([len(set(row)) >= _FEWEST_VALUES for row in matrix.by_task])
        copied = (rows[first] == rows[second]) & telling[first]
    else:
        return unchecked(code, f"two models or more, on each item or on {_FEWEST_VALUES} tasks or more")
    pairs = [(names[a], names[b]) for a, b in zip(first[copied], second[copied], strict=True)]
    message = f"{pluralize(len(pairs), 'pair of models has', 'pairs of models have')} the same results, or almost."
    remedy = "Ask whether each pair is one model, and list it once."
    table = pl.DataFrame(pairs, schema={"a": pl.String, "b": pl.String}, orient="row")
    outcome = judged(code, pairs, len(pairs), message, remedy, [f"{a} and {b}" for a, b in pairs])
    return outcome.with_figures(copied_pairs=len(pairs)).with_tables(copied_submissions=table)


def _near_copies(values: Floats, is_share: bool) -> Booleans | None:
    """Each pair's squared distance is taken as a share of what independent results would give."""
    first, second = np.triu_indices(values.shape[1], 1)
    centred = values - values.mean()
    products, means = centred.T @ centred / len(values), centred.mean(axis=0)
    squares = np.diag(products)[first] + np.diag(products)[second]
    apart = squares - 2 * means[first] * means[second]
    varies = apart > 1e-12 * squares
    ratios = (squares - 2 * products[first, second]) / np.where(varies, apart, np.inf)
    distinct = ratios[ratios > 1e-12]
    usual = float(np.median(distinct)) if len(distinct) else 1.0
    expected = len(values) * (usual * apart if is_share else np.ones(len(apart)))
    telling = varies & (expected >= _FEWEST_DISAGREEMENTS)
    return np.asarray(telling & (ratios < _NEAR_COPY * usual)) if telling.any() else None


def check_plausibility(matrix: ScoreMatrix, levels: Levels, published: Floats | None, level: float) -> CheckOutcome:
    code, models = "implausible-submissions", len(matrix.scores)
    scores, signs = matrix.sign * matrix.scores, dict[str, Booleans]()
    if published is not None and matrix.has_headline and not np.isnan(published).all():
        published = published / 100 if matrix.is_share and np.nanmax(published) > 1 else published
        signs["far from the published score"] = np.abs(scores - published) > ONE_POINT * (
            1 if matrix.is_share else np.abs(published)
        )
    if matrix.has_headline and (levels.chance is not None or levels.noise_ceiling is not None):
        ends = matrix.sign * np.array([matrix.estimate(model).interval(1 - level / models) for model in range(models)])
        if levels.chance is not None and not np.isnan(ends).all():
            signs["worse than guessing"] = ends.max(axis=1) < matrix.sign * levels.chance
        if levels.noise_ceiling is not None and not np.isnan(ends).all():
            signs["better than the label noise allows"] = ends.min(axis=1) > matrix.sign * levels.noise_ceiling
    if matrix.values is not None and models >= _FEWEST_MODELS:
        signs["strong, yet no better on easy items than on hard ones"] = _misfits(matrix.values, level)
    if not signs:
        return unchecked(code, f"--published, or {NEEDS_ITEMS} from {_FEWEST_MODELS} models or more")
    rows = [
        (matrix.results.models[model], reason, scores[model], np.nan if published is None else published[model])
        for reason, flagged in signs.items()
        for model in np.flatnonzero(flagged)
    ]
    schema = {"model": pl.String, "reason": pl.String, "score": pl.Float64, "published": pl.Float64}
    table = pl.DataFrame(rows, schema=schema, orient="row").fill_nan(None)
    count = table["model"].n_unique()
    message = f"No model is {'; or '.join(signs)}." + (" --published compares totals too." if published is None else "")
    if count:
        found = [
            f"{pluralize(int(flagged.sum()), 'model is', 'models are')} {why}"
            for why, flagged in signs.items()
            if flagged.any()
        ]
        message = f"{join_names(found)}."
    examples = [
        f"{name} ({matrix.format_score(score)}"
        + (")" if np.isnan(claim) else f", published {matrix.format_score(claim)})")
        for name, _, score, claim in rows
    ]
    remedy = "Run those submissions again, and check their item ids, label coding and access to the answers."
    outcome = judged(code, count, count, message, remedy, list(dict.fromkeys(examples)))
    outcome = outcome.with_intervals(implausible_models=between(count, models)).with_evidence(between(count, models))
    return outcome.with_figures(implausible_models=count).with_tables(implausible_submissions=table)


def _misfits(values: Floats, level: float) -> Booleans:
    """Loevinger's H: a model's covariance with the others' mean, over the most that its own scores could have."""
    items, models = values.shape
    totals, means = values.sum(axis=1), values.mean(axis=0)
    fits, stderrs = np.full(models, np.nan), np.full(models, np.nan)
    for model in range(models):
        centred, others = values[:, model] - means[model], totals - values[:, model]
        others -= others.mean()
        if (upper_bound := np.sort(centred) @ np.sort(others)) > 0:
            fits[model], stderrs[model] = (
                centred @ others / upper_bound,
                centred.std() * others.std() * np.sqrt(items) / upper_bound,
            )
    if np.isnan(fits).all() or (usual := np.nanmedian(fits)) <= 0:
        return np.zeros(models, dtype=bool)
    is_below = fits + normal_critical_value(1 - level / models) * stderrs < usual / 2
    return np.asarray(is_below & (fits < _MISFIT * usual) & (means >= np.median(means)))


def check_similarity(matrix: ScoreMatrix) -> CheckOutcome:
    code, items = "similar-errors", matrix.items
    if items is None or not items.is_binary or len(items.models) < 2:
        return unchecked(code, "right-or-wrong scores on each item, from two models or more")
    models, solvers, shares = len(items.models), items.values.sum(axis=1), items.values.mean(axis=0)
    agreeing = 1 - 2 * solvers * (models - solvers) / (models * (models - 1))
    agreement = mean_estimate(agreeing, items.cluster_codes, upper_bound=1.0)
    apart = np.outer(shares, 1 - shares)
    independent = float(1 - 2 * (apart.sum() - np.trace(apart)) / (models * (models - 1)))
    if independent > 1 - 1e-12:
        return unchecked(code, "models that solve some items and fail others")
    kappa = (agreement.value - independent) / (1 - independent)
    message = (
        f"Two models are both right or both wrong on {percent(agreement.value)} of the items; independent errors "
        f"would give {percent(independent)} (kappa {kappa:.2f})."
    )
    remedy = "Add models of other kinds before trusting a claim about models in general."
    outcome = judged(code, kappa > _ALIKE, kappa, message, remedy).with_intervals(error_agreement=agreement.interval)
    return outcome.with_figures(error_agreement=agreement.value, error_agreement_if_independent=independent)
