"""Items that tell nothing, stand twice or reward the worse models; and a harder and a smaller subset of them."""

import hashlib
import json
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from scipy import special

from suffice._base._errors import InputError
from suffice._base._format import percent, pluralize
from suffice._core._result import IntervalAt
from suffice.stats._arrays import Floats, Integers
from suffice.stats._binomial import binom_cdf
from suffice.stats._means import Estimate, cluster_shares, mean_estimate
from suffice.stats._ranks import kendall_tau
from suffice.tables._results.columns import Reader
from suffice.tables._results.shapes import Booleans, ItemScores
from suffice.validity._evidence import between
from suffice.validity._lint.inputs import LintOptions
from suffice.validity._lint.result import CheckOutcome, Subset, judged, lies_below, unchecked
from suffice.validity._lint.score_matrix import NEEDS_ITEMS, ScoreMatrix

_FEWEST_MODELS = 5
_FEWEST_TO_TEST = 10
_MOST_EXACT = 100
_ODD = 0.01
_FEWEST_ON_A_SIDE = 3
_FEWEST_ITEMS = 10
_DRAWS = 100
NO_SUBSETS = (
    "No subsets were made. They need scores on 10 items or more, from 6 models or more that split into two groups of "
    "3 without splitting a --family."
)


def check_uninformative(matrix: ScoreMatrix) -> CheckOutcome:
    code, items = "uninformative-items", matrix.items
    if items is None or not matrix.is_share or len(items.models) < _FEWEST_MODELS:
        return unchecked(code, f"scores from 0 to 1 on each item, from {_FEWEST_MODELS} models or more")
    every, none = ((items.values == level).all(axis=1) for level in (matrix.sign > 0, matrix.sign < 0))
    masks = every, none, every | none, ~(every | none)
    solved, unsolved, useless, telling = (
        mean_estimate(mask.astype(float), items.cluster_codes, upper_bound=1.0) for mask in masks
    )
    message = f"Every model solves {percent(solved.value)} of the items, and none solves {percent(unsolved.value)}."
    remedy = "Replace the items that all solve, and check the labels of those that none does."
    table = pl.DataFrame({"item": items.items, "solved_by": np.where(every, "all", "none")}).filter(every | none)
    return (
        judged(code, useless.value > 0.5, useless.value, message, remedy)
        .with_evidence(useless.interval, lies_below(telling.interval, 0.5))
        .with_figures(solved_by_all=solved.value, solved_by_none=unsolved.value)
        .with_intervals(solved_by_all=solved.interval, solved_by_none=unsolved.interval)
        .with_tables(uninformative_items=table)
    )


def has_ids(items: ItemScores, named: bool) -> bool:
    return named or items.model_rows is not None or bool(items.table and Reader(items.table).usual("item"))


def check_duplicates(items: ItemScores | None, content: list[pl.Series], named: bool) -> CheckOutcome:
    code = "duplicate-items"
    if items is None or items.row_counts is None:
        return unchecked(code, NEEDS_ITEMS)
    if not content and not has_ids(items, named):
        return unchecked(code, "--item or --content")
    # Where most items are repeated alike, the repeats are samples.
    runs = np.maximum((~np.isnan(items.values) | items.failed).sum(axis=1), 1) if items.model_rows is not None else 1
    repeats = items.row_counts / runs
    table = pl.DataFrame({"item": items.items, "same_as": items.items}).filter(repeats > np.median(repeats))
    if content:
        parts = [column.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s+", " ") for column in content]
        texts = pl.DataFrame(parts).select(text=pl.struct(pl.all()), known=pl.any_horizontal(pl.all().is_not_null()))
        twice = (
            texts.with_columns(item=items.items)
            .filter("known")
            .select("item", same_as=pl.col("item").first().over("text"))
            .filter(pl.col("item") != pl.col("same_as"))
        )
        table = pl.concat([twice, table]).unique("item", keep="first", maintain_order=True)
    what = "by id or text" if content else "by id; --content compares their text too"
    message = f"{pluralize(table.height, 'item is', 'items are')} repeated, {what}."
    remedy = "Keep one of each: repeats weigh twice and narrow the intervals falsely."
    outcome = judged(code, table.height, table.height, message, remedy, table["item"].to_list())
    return outcome.with_figures(duplicate_items=table.height).with_tables(duplicate_items=table)


def fingerprint(columns: list[pl.Series]) -> str:
    """A digest of the items, whatever their order."""
    lines = sorted(json.dumps(row) for row in zip(*columns, strict=True))
    return "sha256:" + hashlib.sha256("\n".join(lines).encode()).hexdigest()


def rank_sum_p_values(solved: Booleans) -> Floats:
    """For items by models, worst model first: the chance that as many models at random would rank as low."""
    models = solved.shape[1]
    counts, sums = solved.sum(axis=1), solved @ np.arange(models)
    if models > _MOST_EXACT:
        spread = np.sqrt(np.maximum(counts * (models - counts) * (models + 1) / 12, 1e-9))
        return np.asarray(special.ndtr((sums + 0.5 - counts * (models - 1) / 2) / spread))
    ways = np.zeros((models + 1, models * (models - 1) // 2 + 1))
    ways[0, 0] = 1
    for rank in range(models):
        ways[1:, rank:] += ways[:-1, : ways.shape[1] - rank].copy()
    return np.asarray((ways.cumsum(axis=1) / ways.sum(axis=1, keepdims=True))[counts, sums])


def check_discrimination(matrix: ScoreMatrix, level: float) -> CheckOutcome:
    code, items = "suspect-items", matrix.items
    if items is None or matrix.values is None or len(items.models) < _FEWEST_TO_TEST:
        return unchecked(code, f"{NEEDS_ITEMS}, from {_FEWEST_TO_TEST} models or more")
    varied = np.ptp(matrix.values, axis=1) > 0
    if not varied.any():
        return unchecked(code, "items on which the models differ")
    # Each item helps to set the order, which only makes the test more cautious.
    above = (matrix.values > matrix.values.mean(axis=1, keepdims=True))[varied]
    p_values = rank_sum_p_values(above[:, matrix.order[::-1]])
    order, tested = np.argsort(p_values, kind="stable"), len(p_values)
    passing = np.flatnonzero(p_values[order] <= level / 2 * np.arange(1, tested + 1) / tested)
    found, odd = int(passing[-1]) + 1 if len(passing) else 0, int((p_values <= _ODD).sum())
    has_excess = odd > 0 and binom_cdf(tested - odd, tested, 1 - _ODD) <= level / 2
    message = (
        f"Better models do worse on {pluralize(found, 'item')} of {tested:,} tested, after allowing for their number. "
        f"{odd:,} have p up to {_ODD}; shuffling the models would give at most {_ODD * tested:,.1f} on average."
    )
    listed = order[: max(found, odd)]
    table = pl.DataFrame(
        {
            "item": items.items.filter(varied).gather(listed),
            "p": p_values[listed],
            "settled": np.arange(len(listed)) < found,
        }
    )
    remedy = "Check the labels and graders of the items in the table suspect_items."
    outcome = judged(code, found or has_excess, found, message, remedy, table["item"].to_list())
    outcome = outcome.with_intervals(suspect_items=between(found, tested)).with_evidence(between(found, tested))
    return outcome.with_figures(suspect_items=found).with_tables(suspect_items=table)


@dataclass(frozen=True)
class MadeSubset:
    subset: Subset
    table: pl.DataFrame
    intervals: dict[str, IntervalAt]
    """By field, for further models like those that it was checked on."""


def tau_interval(first: Floats, second: Floats, groups: Integers, confidence: float) -> tuple[float, float]:
    """A jackknife over groups of models, with Wilson's shape, which a tau near 1 needs."""
    tau, count = kendall_tau(first, second), int(groups.max()) + 1
    without = np.array([kendall_tau(first[groups != at], second[groups != at]) for at in range(count)], dtype=float)
    if tau is None or count < _FEWEST_MODELS or np.isnan(without).any():
        return -1.0, 1.0
    share, units = (1 + tau) / 2, 1 / float((cluster_shares(len(groups), groups) ** 2).sum())
    # The added term keeps a perfect order of a few from looking certain.
    variance = (count - 1) * float(without.var()) / 4 + (0.5 / units) ** 2
    trials = max(share * (1 - share) / variance, units)
    low, high = Estimate(share, df=max(units - 1, 1), trials=trials).interval(confidence)
    return 2 * low - 1, 2 * high - 1


def make_subsets(matrix: ScoreMatrix, families: Integers | None, options: LintOptions) -> dict[str, MadeSubset]:
    """A harder and a smaller set of items, chosen on some models and checked on the others."""
    items, values = matrix.items, matrix.values
    if items is None or values is None or len(values) < _FEWEST_ITEMS:
        return {}
    size = options.subset_size or len(values) // 5
    if size >= len(values):
        raise InputError(f"--subset-size must be under the number of items, {len(values):,}.")
    random = np.random.default_rng(options.seed)
    chooses = _choosers(np.arange(values.shape[1]) if families is None else families, random)
    if min(chooses.sum(), (~chooses).sum()) < _FEWEST_ON_A_SIDE:
        return {}
    seen, held = values[:, chooses], np.ascontiguousarray(values[:, ~chooses])
    full, ties = held.mean(axis=0), random.random(len(values))
    draws = np.array([held[random.choice(len(held), size, replace=False)].mean(axis=0) for _ in range(_DRAWS)])
    taus = np.array([kendall_tau(draw, full) for draw in draws], dtype=float)
    # A weighted draw: the items that split the models most would all be of one difficulty, and rank only around it.
    drawn = seen.std(axis=1) / random.exponential(size=len(values))
    tasks = np.zeros(len(values), dtype=np.int64) if items.tasks is None else items.tasks.codes
    groups = np.arange(len(full)) if families is None else np.unique(families[~chooses], return_inverse=True)[1]
    upper_bound = 1.0 if matrix.is_share else None
    made = {}
    for name, merit in {"hard_subset": -seen.mean(axis=1), "small_subset": drawn}.items():
        chosen = _best_of_each_task(merit, ties, tasks, size)
        scores = held[chosen].mean(axis=0)
        tau = kendall_tau(scores, full)
        if name == "hard_subset":
            beaten = draws.mean(axis=1) > scores.mean()
        else:
            beaten = np.nan_to_num(taus) < (-np.inf if tau is None else tau)
        subset = Subset(
            items=size,
            chosen_on=int(chooses.sum()),
            checked_on=len(full),
            by_family=families is not None,
            score=float(matrix.sign * scores.mean()),
            score_if_random=float(matrix.sign * full.mean()),
            kendall_tau=tau,
            kendall_tau_if_random=None if np.isnan(taus).all() else float(np.nanmean(taus)),
            beats_random=bool(beaten.mean() >= 0.95),
        )
        means = matrix.sign * seen[chosen].mean(axis=1)
        intervals: dict[str, IntervalAt] = {
            "score": mean_estimate(matrix.sign * scores, groups, upper_bound=upper_bound).interval,
            "score_if_random": mean_estimate(matrix.sign * full, groups, upper_bound=upper_bound).interval,
            "kendall_tau": partial(tau_interval, scores, full, groups),
        }
        table = pl.DataFrame({"item": items.items.gather(chosen), "mean_score": means})
        made[name] = MadeSubset(subset, table, intervals)
    return made


def _choosers(families: Integers, random: np.random.Generator) -> Booleans:
    """Whole families join the smaller side, the largest first and equal ones in random order."""
    sizes, chooses, lead = np.bincount(families), np.zeros(len(families), dtype=bool), 0
    for family in np.lexsort((random.random(len(sizes)), -sizes)):
        chooses[families == family] = lead <= 0
        lead += sizes[family] if lead <= 0 else -sizes[family]
    return chooses


def _best_of_each_task(merit: Floats, ties: Floats, tasks: Integers, size: int) -> Integers:
    """Tasks keep their shares of the items."""
    order, counts = np.lexsort((ties, -merit, tasks)), np.bincount(tasks)
    places = np.arange(len(order)) - (np.cumsum(counts) - counts)[tasks[order]]
    return np.sort(order[np.argsort((places + 0.5) / counts[tasks[order]], kind="stable")[:size]])
