"""Weights that turn a benchmark's items into the user's own mix: by kinds of case, or by a classifier on covariates."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import join_names, pluralize, quoted
from suffice.leaderboards._transfer.result import Stratum
from suffice.stats._arrays import Booleans, Floats, Integers
from suffice.stats._encoding import column_encoder
from suffice.stats._reweighting import Weighting, domain_odds, effective_size, stratum_weights
from suffice.tables._columns import MOST_DISCRETE_VALUES, typed_columns, typing_findings
from suffice.tables._combine import id_text
from suffice.tables._labels import dense_codes
from suffice.tables._open import open_table
from suffice.tables._results.options import Layout
from suffice.tables._results.read import read_item_scores
from suffice.tables._results.shapes import ItemScores
from suffice.tables._table import Table

_FEWEST_ROWS = 20
_MOST_LEVELS = 200
_MOST_CROSSED = 30


@dataclass(frozen=True)
class Mix:
    scores: ItemScores
    weighting: Weighting
    strata: tuple[Stratum, ...] = ()


def read_mix(
    table: Any,
    layout: Layout,
    *,
    by: Sequence[str] | None,
    mix: Any,
    cases: Any,
    covariates: Sequence[str] | None,
    seed: int,
) -> Mix:
    if (mix is None) == (cases is None):
        raise InputError("Describe your own cases with either --mix, their shares, or --cases, a table of them.")
    if covariates and (by or cases is None):
        raise InputError("--covariates goes with --cases, in place of --by and --mix.")
    scores = read_item_scores(table, replace(layout, reserved=[*(by or ()), *(covariates or ())]), why="transfer")
    if not scores.is_mean:
        raise InputError(
            f"{scores.metric} is no mean over items, so it cannot be reweighted. Use --metric accuracy, brier, "
            "log-loss or mae."
        )
    clusters = None if scores.clusters is None else scores.clusters.codes
    sample = None if cases is None else open_table(cases)
    if sample is not None:
        scores = scores.noting(*sample.findings)
    if covariates and sample is not None:
        if scores.table is None or scores.item_rows is None:
            raise InputError("These results have no columns to match on. Use --mix with the names of their tasks.")
        weights, count, findings = _covariate_weights(scores.table, scores.item_rows, sample, covariates, seed)
        return Mix(scores.noting(*findings), Weighting(weights, None, clusters, count))
    kinds = _kinds(scores, by)
    if sample is None:
        shares, size = _stated(mix), math.inf
    else:
        cells = (
            sample.frame.select(id_text(sample, sample.select(by or layout.task or ["task"], "--by")))
            .collect()
            .to_series()
        )
        shares, size = {name: n / len(cells) for name, n in Counter(cells.fill_null("(empty)")).items()}, len(cells)
    if blank := kinds.null_count():
        message = f"Without a kind of case, and so without weight: {pluralize(blank, 'item')}."
        scores = scores.noting(Finding("items-without-kind", message, "warning"))
    counts = Counter(kinds.drop_nulls())
    shares = _respelled(shares, list(counts))
    if not any(shares.get(name) for name in counts):
        raise InputError(
            f"None of your kinds of case is in {scores.source}, which has "
            f"{join_names([quoted(name) for name in sorted(counts)])}. Use those names."
        )
    names = sorted({*counts, *shares})
    places = {name: place for place, name in enumerate(names)}
    codes = np.array([places.get(kind, len(names)) for kind in kinds], dtype=np.int64)
    weights = stratum_weights(codes, np.array([*(shares.get(name, 0.0) for name in names), 0.0]))
    strata = tuple(
        Stratum(name=name, share=shares.get(name, 0.0), benchmark_share=counts[name] / len(kinds), items=counts[name])
        for name in names
    )
    return Mix(scores, Weighting(weights, codes, clusters, size), strata)


def _kinds(scores: ItemScores, by: Sequence[str] | None) -> pl.Series:
    table = scores.table
    if by and table is not None and scores.item_rows is not None:
        return (
            table.frame.select(id_text(table, table.select(by, "--by"))).collect().to_series().gather(scores.item_rows)
        )
    if scores.tasks is None or (by and list(by) != ["task"]):
        raise InputError(
            "Give --by, the table's column with each item's kind of case. For logs, the kinds are their tasks."
        )
    return pl.Series(scores.tasks.names).gather(scores.tasks.codes)


def _stated(mix: Mapping[str, float]) -> dict[str, float]:
    """Shares or per cents. Only what rounding explains, as in three times 0.33, is evened out."""
    total = sum(mix.values())
    if not any(abs(total / whole - 1) <= 0.0101 for whole in (1, 100)):
        raise InputError(
            f"The shares of --mix add up to {total:g}, not to 1 or 100. Name any remainder too, as in other=0.1."
        )
    return {name: share / total for name, share in mix.items()}


def _respelled(shares: Mapping[str, float], known: Sequence[str]) -> dict[str, float]:
    """The shares under the benchmark's names, where only letter case differs."""
    folded = Counter(name.casefold() for name in known)
    spelling = {name.casefold(): name for name in known if folded[name.casefold()] == 1}
    merged: dict[str, float] = {}
    for name, share in shares.items():
        known_as = spelling.get(name.casefold(), name)
        merged[known_as] = merged.get(known_as, 0.0) + share
    return merged


def _covariate_weights(
    table: Table, rows: Integers, cases: Table, patterns: Sequence[str], seed: int
) -> tuple[Floats, int, list[Finding]]:
    """The items' weights, the number of cases, and findings."""
    names = table.select(patterns, "--covariates")
    of_benchmark, of_user = (
        typed_columns(table, names),
        typed_columns(cases, [cases.resolve(name, "--covariates") for name in names]),
    )
    columns = []
    for column, other in zip(of_benchmark, of_user, strict=True):
        if column.kind != other.kind:
            raise InputError(
                f"Column {column.name!r} holds numbers in one table and text in the other. Write both the same way."
            )
        parts = [
            table.frame.select(column.values).collect().to_series().gather(rows),
            cases.frame.select(other.values).collect().to_series(),
        ]
        columns.append(
            pl.concat(
                [part.cast(pl.Float64 if column.kind == "number" else pl.String).alias(column.name) for part in parts]
            )
        )
    is_case = np.arange(len(columns[0])) >= len(rows)
    count = int(is_case.sum())
    encoded = [_encoded(column, is_case) for column in columns]
    covered = np.all([seen for _, _, seen in encoded], axis=0) & is_case
    if min(len(rows), covered.sum()) < _FEWEST_ROWS:
        raise InputError(
            f"Matching needs {_FEWEST_ROWS} items, and as many cases within their range; there are {len(rows):,} and "
            f"{pluralize(int(covered.sum()), 'such case')}. Add cases, or use fewer --covariates."
        )
    plain = [main for main, _, _ in encoded]
    crossed = (
        []
        if sum(main.shape[1] for main in plain) > _MOST_CROSSED
        else [(a[:, :, None] * b[:, None, :]).reshape(len(a), -1) for a, b in combinations(plain, 2)]
    )
    features = np.hstack([*plain, *(bends for _, bends, _ in encoded), *crossed])
    of_items, of_cases = domain_odds(features[~is_case], features[covered], seed)
    # A case that looks less like the benchmark than any of its items has none to stand for it.
    # Odds a little past the last item's are noise between folds, so the line is drawn at twice them.
    covered[covered] = of_cases <= of_items.max() + np.log(2)
    weights = np.exp(of_items - of_items.max())
    weights /= weights.sum()
    message = "Weights come from a fitted classifier, whose own bias is not in the intervals."
    findings = [*typing_findings([*of_benchmark, *of_user]), Finding("fitted-weights", message)]
    if covered.any():
        allowed = 0.1 + 2 * np.sqrt(1 / effective_size(weights) + 1 / covered.sum())
        off = [
            repr(name)
            for name, main in zip(names, plain, strict=True)
            if (np.abs(weights @ main[~is_case] - main[covered].mean(axis=0)) > allowed * main.std(axis=0) + 1e-9).any()
        ]
        if off:
            message = (
                f"After weighting, the items still differ from your cases in {join_names(off)}. Group the cases and "
                "use --by."
            )
            findings.append(Finding("unbalanced", message, "warning"))
    return weights * covered.sum() / count, count, findings


def _encoded(column: pl.Series, is_case: Booleans) -> tuple[Floats, Floats, Booleans]:
    """A column's main features, those that let its effect bend, and which rows are within what the items show."""
    if column.dtype == pl.String or column.n_unique() <= MOST_DISCRETE_VALUES:
        codes = dense_codes(column)
        levels = np.unique(codes[~is_case])
        if len(levels) > _MOST_LEVELS:
            raise InputError(
                f"Column {column.name!r} has over {_MOST_LEVELS} different words. Group them, or use --by."
            )
        one_hot = column_encoder(categories=[0], levels=[levels]).fit_transform(codes[:, None])
        return one_hot, np.empty((len(codes), 0)), np.isin(codes, levels)
    values = column.to_numpy()
    blank = ~np.isfinite(values)
    shown = values[~is_case & ~blank]
    seen = np.where(
        blank, blank[~is_case].any(), (values >= shown.min(initial=np.inf)) & (values <= shown.max(initial=-np.inf))
    )
    # Ranks keep a long tail from deciding the fit.
    ranks = np.where(blank, 0.5, column.rank().to_numpy() / column.count())
    tents = np.maximum(1 - np.abs(7 * ranks[:, None] - np.arange(8)), 0)
    return np.column_stack([(ranks - 0.5) * np.sqrt(12), *([blank] if blank.any() else [])]), tents, seen
