"""Weights that turn a benchmark's items into the user's own mix of cases."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import join_names, pluralize, quoted
from suffice.leaderboards._transfer.covariates import covariate_weights
from suffice.leaderboards._transfer.result import Stratum
from suffice.stats._reweighting import Weighting, stratum_weights
from suffice.tables._combine import id_text
from suffice.tables._open import open_table
from suffice.tables._results.read import read_item_scores
from suffice.tables._results.request import Layout
from suffice.tables._results.shapes import ItemScores


@dataclass(frozen=True)
class Mix:
    scores: ItemScores
    weighting: Weighting
    strata: tuple[Stratum, ...] = ()


def read_mix(
    table: Any,
    layout: Layout,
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
    if scores.predictions is not None and scores.metric in ("f1", "auc", "rmse"):
        raise InputError(
            f"{scores.metric} is no mean over items, so it cannot be reweighted. Use --metric accuracy, brier, "
            "log-loss or mae."
        )
    clusters = None if scores.clusters is None else scores.clusters.codes
    own = None if cases is None else open_table(cases)
    if own is not None:
        scores = scores.noting(*own.findings)
    if covariates and own is not None:
        if scores.table is None or scores.item_rows is None:
            raise InputError("These results have no columns to match on. Use --mix with the names of their tasks.")
        weights, count, findings = covariate_weights(scores.table, scores.item_rows, own, covariates, seed)
        return Mix(scores.noting(*findings), Weighting(weights, None, clusters, count))
    kinds = _kinds(scores, by)
    if own is None:
        shares, size = _stated(mix), math.inf
    else:
        cells = own.frame.select(id_text(own, own.select(by or layout.task or ["task"], "--by"))).collect().to_series()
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
        own = spelling.get(name.casefold(), name)
        merged[own] = merged.get(own, 0.0) + share
    return merged
