"""The audit against brute force, and what must not change its answer."""

import itertools
import random
from collections import Counter

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import suffice
from suffice.stats import _nearby
from suffice.tables import _table

GRID = st.one_of(st.none(), st.integers(-8, 8).map(lambda step: step / 10))
ROW = st.fixed_dictionaries(
    {
        "g": st.sampled_from(["u", "v", None]),
        "h": st.sampled_from([0, 1, 2, None]),
        "x": GRID,
        "y": GRID,
        "act": st.sampled_from(["p", "p", "p", "q", "r", None]),
    }
)
SCHEMA = {"g": pl.String, "h": pl.Int64, "x": pl.Float64, "y": pl.Float64, "act": pl.String}
TABLES = st.lists(ROW, min_size=6, max_size=40).filter(lambda rows: len({row["act"] for row in rows} - {None}) > 1)
RESOLUTIONS = st.sampled_from([{"bins": 3}, {"window": 0.2}, {"neighbors": 3}])
FIGURES = ("candidates", "fibers", "mixed_fibers", "certified", "unavoidable_errors", "status")


def frame(rows):
    return pl.DataFrame(rows, schema=SCHEMA).with_columns(id=pl.format("s{}", pl.int_range(pl.len())))


def statuses(rows, alike, min_support=1):
    """Each row's status, by comparing every pair."""
    used = [row for row in rows if row["act"] is not None]

    def status(row):
        fiber = [other["act"] for other in used if alike(row, other)]
        return "certified" if len(set(fiber)) == 1 and len(fiber) >= min_support else "ambiguous"

    return ["dropped" if row["act"] is None else status(row) for row in rows]


@given(TABLES, st.integers(1, 3))
def test_exact_fibers_agree_with_brute_force(rows, min_support):
    result = suffice.audit(frame(rows), evidence="g,h", action="act", min_support=min_support)
    assert result.table["status"].to_list() == statuses(
        rows, lambda a, b: (a["g"], a["h"]) == (b["g"], b["h"]), min_support
    )
    fibers = {}
    for row in rows:
        if row["act"] is not None:
            fibers.setdefault((row["g"], row["h"]), Counter())[row["act"]] += 1
    errors = sorted((fiber.total() - max(fiber.values()) for fiber in fibers.values()), reverse=True)
    assert result.fiber_table["errors"].to_list() == errors
    assert (result.fibers, result.mixed_fibers) == (len(errors), np.count_nonzero(errors))
    assert result.unavoidable_errors == sum(errors)
    assert result.certified == result.table["status"].eq("certified").sum()


@given(TABLES, st.integers(1, 6))
def test_bins_agree_with_numpy(rows, bins):
    values = [row["x"] for row in rows if row["x"] is not None and row["act"] is not None]
    assume(values)
    cuts = np.unique(np.quantile(values, np.linspace(0, 1, bins + 1)))

    def key(row):
        return row["g"], None if row["x"] is None else np.searchsorted(cuts[1:-1], row["x"], side="right")

    result = suffice.audit(frame(rows), evidence="g,x", continuous="x", action="act", bins=bins)
    assert result.table["status"].to_list() == statuses(rows, lambda a, b: key(a) == key(b))


@given(TABLES, st.sampled_from(["x", "xy"]), st.sampled_from([0, 0.1, 0.3, 5]), st.integers(1, 3))
def test_windows_agree_with_brute_force(rows, columns, width, min_support):
    def alike(a, b):
        near = (a[c] is b[c] if None in (a[c], b[c]) else abs(a[c] - b[c]) <= width for c in columns)
        return a["g"] == b["g"] and all(near)

    result = suffice.audit(
        frame(rows),
        evidence=["g", *columns],
        continuous=[*columns],
        action="act",
        window=width,
        min_support=min_support,
    )
    assert result.table["status"].to_list() == statuses(rows, alike, min_support)
    used = [row for row in rows if row["act"] is not None]
    assert result.table["fiber_size"].drop_nulls().to_list() == [sum(alike(a, b) for b in used) for a in used]
    assert bool(result.witnesses) == bool(result.mixed_fibers)
    for witness in result.witnesses:
        a, b = (rows[int(name[1:])] for name in witness.ids)
        assert alike(a, b)
        assert a["act"] != b["act"]


@pytest.mark.parametrize("size", [2, 5, 8])
@pytest.mark.parametrize("dimensions", [1, 3])
def test_neighbours_agree_with_brute_force(size, dimensions):
    rng = np.random.default_rng(size)
    points = rng.normal(size=(200, dimensions)) * [1, 10, 100][:dimensions]
    actions = np.digitize(points[:, 0] + rng.normal(0, 0.2, 200), [-0.5, 0.5])
    if dimensions == 1:
        order = np.argsort(points[:, 0])
        members = [order[start : start + size] for start in np.clip(np.argsort(order) - size // 2, 0, 200 - size)]
    else:
        scaled = points / points.std(axis=0)
        members = np.argsort(np.linalg.norm(scaled[:, None] - scaled, axis=2), axis=1)[:, :size]
    table = {f"x{axis}": points[:, axis] for axis in range(dimensions)} | {"act": actions}
    result = suffice.audit(table, evidence="x*", action="act", neighbors=size)
    assert result.table["status"].eq("certified").to_list() == [len(set(actions[m])) == 1 for m in members]
    assert set(result.table["fiber_size"]) == {size}


def test_a_width_for_each_column():
    rng = np.random.default_rng(1)
    x, y = rng.random(150), 100 * rng.random(150)
    near = (np.abs(x[:, None] - x) <= 0.05) & (np.abs(y[:, None] - y) <= 20)
    result = suffice.audit({"x": x, "y": y}, evidence="x,y", action="x > 0.5", window="x=0.05,y=20")
    assert result.table["status"].eq("certified").to_list() == [len(set(x[row] > 0.5)) == 1 for row in near]


def test_wide_windows_keep_exact_statuses_when_sizes_are_sampled(monkeypatch):
    rng = np.random.default_rng(2)
    table = {"x": rng.random(5000), "y": rng.random(5000), "act": rng.random(5000) < 0.02}
    exact = suffice.audit(table, evidence="x,y", action="act", window=0.04, min_support=25)
    monkeypatch.setattr(_nearby, "_AFFORDABLE_VISITS", 0)
    gate = {"require": "certified_by_chance >= 0.001"}
    sampled = suffice.audit(table, evidence="x,y", action="act", window=0.04, min_support=25, **gate)
    assert sampled.gate == "inconclusive"
    assert sampled.table["status"].equals(exact.table["status"])
    assert sampled.certified_by_chance == pytest.approx(exact.certified_by_chance, rel=0.03)
    assert "chance-estimated" in {finding.code for finding in sampled.findings}


@pytest.mark.parametrize("options", [{}, {"min_support": 2}, {"window": 1}])
def test_chance_is_the_mean_over_all_shuffles(options):
    evidence, actions = [0, 0, 0, 1, 1, 3, 6], ["a", "a", "a", "a", "b", "b", "c"]
    fibers = [[j for j, other in enumerate(evidence) if abs(other - x) <= options.get("window", 0)] for x in evidence]
    fibers = [fiber for fiber in fibers if len(fiber) >= options.get("min_support", 1)]
    certified = [
        sum(len({dealt[j] for j in fiber}) == 1 for fiber in fibers) for dealt in itertools.permutations(actions)
    ]
    result = suffice.audit({"e": evidence, "act": actions}, evidence="e", action="act", **options)
    assert result.certified_by_chance == pytest.approx(np.mean(certified))


@given(TABLES, RESOLUTIONS, st.sampled_from(["x", "x,y"]), st.integers(0, 99))
def test_row_order_changes_nothing(rows, resolution, columns, seed):
    options = {"evidence": f"g,{columns}", "continuous": columns, "action": "act", "id": "id", **resolution}
    shuffled = frame(rows)[random.Random(seed).sample(range(len(rows)), len(rows))]
    assert suffice.audit(shuffled, **options).to_json() == suffice.audit(frame(rows), **options).to_json()


@given(TABLES, RESOLUTIONS)
def test_relabelling_changes_nothing(rows, resolution):
    options = {"evidence": "g,h,x", "continuous": "x", "action": "act", **resolution}
    relabelled = frame(rows).with_columns(
        pl.col("act").replace_strict({"p": 2, "q": 1, "r": 7}), pl.col("g").replace({"u": "z"}), 5 - pl.col("h")
    )
    first, second = suffice.audit(frame(rows), **options), suffice.audit(relabelled, **options)
    assert [getattr(first, name) for name in FIGURES] == [getattr(second, name) for name in FIGURES]
    assert first.certified_by_chance == pytest.approx(second.certified_by_chance)


@settings(max_examples=15)
@given(TABLES)
def test_the_dataframe_library_changes_nothing(rows):
    table = frame(rows)
    forms = [table, table.lazy(), pd.DataFrame(table.to_dicts()), pa.table(table), duckdb.from_arrow(pa.table(table))]
    results = [suffice.audit(form, evidence="g,h,x", action="act", id="id").to_dict() for form in forms]
    for result in results:
        result["findings"] = [finding for finding in result["findings"] if finding["code"] != "collected"]
        assert result == results[0]


@given(TABLES)
def test_more_exact_evidence_never_certifies_less(rows):
    certified = [suffice.audit(frame(rows), evidence=list("ghxy"[:n]), action="act").certified for n in (1, 2, 3, 4)]
    assert certified == sorted(certified)


@pytest.mark.parametrize("options", [{}, {"bins": 4}, {"window": 2}, {"each": True, "truth": "h", "missing": "drop"}])
def test_counting_first_changes_nothing(monkeypatch, options):
    rng = np.random.default_rng(3)
    table = {
        "x": np.where(rng.random(600) < 0.1, np.nan, rng.integers(0, 30, 600) * rng.choice([1.0, -1.0], 600)),
        "g": rng.choice(["1", " 1.0", "0", "NA"], 600).tolist(),
        "h": rng.integers(0, 2, 600),
        "act": rng.choice(["yes", "no", ""], 600).tolist(),
    }
    by_rows = suffice.audit(table, evidence="x,g", action="act", **options)
    monkeypatch.setattr(_table, "_PREVIEW_ROWS", 10)
    by_counts = suffice.audit(table, evidence="x,g", action="act", **options)
    assert by_counts.to_dict() == by_rows.to_dict()
    assert by_counts.table.equals(by_rows.table)
