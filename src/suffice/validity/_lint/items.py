"""Items that tell nothing, stand twice, or reward the worse models."""

import hashlib
import json

import numpy as np
import polars as pl
from scipy import special

from suffice._base._format import percent, pluralize
from suffice.stats._arrays import Floats
from suffice.stats._binomial import binom_cdf
from suffice.stats._means import mean_estimate
from suffice.tables._results.columns import Reader
from suffice.tables._results.shapes import Booleans, ItemScores
from suffice.validity._lint.bench import NEEDS_ITEMS, ScoreMatrix
from suffice.validity._lint.outcome import Outcome, judged, unchecked

_FEWEST_MODELS = 5
_FEWEST_TO_TEST = 10
_MOST_EXACT = 100
_ODD = 0.01


def check_uninformative(bench: ScoreMatrix) -> Outcome:
    code, items = "uninformative-items", bench.items
    if items is None or not bench.is_share or len(items.models) < _FEWEST_MODELS:
        return unchecked(code, f"scores from 0 to 1 on each item, from {_FEWEST_MODELS} models or more")
    every, none = ((items.values == level).all(axis=1) for level in (bench.sign > 0, bench.sign < 0))
    solved, unsolved = (mean_estimate(own.astype(float), items.cluster_codes, most=1.0) for own in (every, none))
    message = f"Every model solves {percent(solved.value)} of the items, and none solves {percent(unsolved.value)}."
    remedy = "Replace the items that all solve, and check the labels of those that none does."
    table = pl.DataFrame({"item": items.items, "solved_by": np.where(every, "all", "none")}).filter(every | none)
    return (
        judged(code, (every | none).mean() > 0.5, (every | none).mean(), message, remedy)
        .giving(solved_by_all=solved.value, solved_by_none=unsolved.value)
        .within(solved_by_all=solved.interval, solved_by_none=unsolved.interval)
        .listing(uninformative_items=table)
    )


def has_ids(items: ItemScores, named: bool) -> bool:
    return named or items.model_rows is not None or bool(items.table and Reader(items.table).usual("item"))


def check_duplicates(items: ItemScores | None, content: list[pl.Series], named: bool) -> Outcome:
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
        parts = [own.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s+", " ") for own in content]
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
    return outcome.giving(duplicate_items=table.height).listing(duplicate_items=table)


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


def check_discrimination(bench: ScoreMatrix, level: float) -> Outcome:
    code, items = "suspect-items", bench.items
    if items is None or bench.values is None or len(items.models) < _FEWEST_TO_TEST:
        return unchecked(code, f"{NEEDS_ITEMS}, from {_FEWEST_TO_TEST} models or more")
    varied = np.ptp(bench.values, axis=1) > 0
    if not varied.any():
        return unchecked(code, "items on which the models differ")
    # Each item helps to set the order, which only makes the test more cautious.
    above = (bench.values > bench.values.mean(axis=1, keepdims=True))[varied]
    p_values = rank_sum_p_values(above[:, bench.order[::-1]])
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
    return outcome.giving(suspect_items=found).listing(suspect_items=table)
