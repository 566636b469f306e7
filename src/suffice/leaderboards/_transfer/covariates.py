"""Weights from a classifier that tells the user's cases from the benchmark's items."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import join_names, pluralize
from suffice.stats._arrays import Booleans, Floats, Integers
from suffice.stats._reweighting import domain_odds, effective_size
from suffice.tables._columns import typed_columns, typing_findings
from suffice.tables._table import Table

_FEWEST_ROWS = 20
_MOST_LEVELS = 200
_MOST_CROSSED = 30


def covariate_weights(
    table: Table, rows: Integers, cases: Table, patterns: Sequence[str], seed: int
) -> tuple[Floats, int, list[Finding]]:
    """The items' weights, the number of cases, and findings."""
    names = table.select(patterns, "--covariates")
    ours, theirs = (
        typed_columns(table, names),
        typed_columns(cases, [cases.resolve(name, "--covariates") for name in names]),
    )
    columns = []
    for own, other in zip(ours, theirs, strict=True):
        if own.kind != other.kind:
            raise InputError(
                f"Column {own.name!r} holds numbers in one table and text in the other. Write both the same way."
            )
        parts = [
            table.frame.select(own.values).collect().to_series().gather(rows),
            cases.frame.select(other.values).collect().to_series(),
        ]
        columns.append(
            pl.concat([part.cast(pl.Float64 if own.kind == "number" else pl.String).alias(own.name) for part in parts])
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
    plain = [own for own, _, _ in encoded]
    crossed = (
        []
        if sum(own.shape[1] for own in plain) > _MOST_CROSSED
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
    findings = [*typing_findings([*ours, *theirs]), Finding("fitted-weights", message)]
    if covered.any():
        allowed = 0.1 + 2 * np.sqrt(1 / effective_size(weights) + 1 / covered.sum())
        off = [
            repr(name)
            for name, own in zip(names, plain, strict=True)
            if (np.abs(weights @ own[~is_case] - own[covered].mean(axis=0)) > allowed * own.std(axis=0) + 1e-9).any()
        ]
        if off:
            message = (
                f"After weighting, the items still differ from your cases in {join_names(off)}. Group the cases and use "
                "--by."
            )
            findings.append(Finding("unbalanced", message, "warning"))
    return weights * covered.sum() / count, count, findings


def _encoded(column: pl.Series, is_case: Booleans) -> tuple[Floats, Floats, Booleans]:
    """A column's main features, those that let its effect bend, and which rows are within what the items show."""
    if column.dtype == pl.String or column.n_unique() <= 20:
        codes = column.rank("dense").cast(pl.Int64).fill_null(0).to_numpy()
        levels = np.unique(codes[~is_case])
        if len(levels) > _MOST_LEVELS:
            raise InputError(
                f"Column {column.name!r} has over {_MOST_LEVELS} different words. Group them, or use --by."
            )
        return (codes[:, None] == levels).astype(float), np.empty((len(codes), 0)), np.isin(codes, levels)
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
