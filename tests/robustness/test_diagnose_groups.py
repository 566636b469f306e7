from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.proportion import confint_proportions_2indep

from suffice._base._source import Source
from suffice.robustness._columns import DatasetColumns
from suffice.robustness._context import set_up
from suffice.robustness._dataset import load_dataset
from suffice.robustness._diagnose.shifts import real_shifts
from suffice.robustness._diagnose.slices import worst_slices


def rule(table):
    return (table.x > 0).astype(int)


def rows(count, seed=0):
    rng = np.random.default_rng(seed)
    columns = {"x": rng.normal(size=count), "z": rng.normal(size=count), "c": rng.choice([*"abcd"], count)}
    return pd.DataFrame(columns).assign(t=np.arange(count))


def bench_of(table, errors, metric=None, **roles):
    wrong = np.random.default_rng(1).random(len(table)) < errors
    return set_up(rule, table.assign(y=rule(table) ^ wrong), DatasetColumns(target="y", **roles), metric=metric)


def test_planted_slices_are_confirmed():
    table = rows(4000)
    table.loc[::7, "z"] = np.nan
    context = bench_of(table, np.where((table.c == "b") & (table.x > 0), 0.6, 0.05))
    entries, findings = worst_slices(context, [np.where(table.z.isna(), 0.4, 0.9)])
    clean, stress = (next(slice_ for slice_ in entries if slice_.under == under) for under in ("clean", "stress"))
    assert clean.condition.startswith("c is b and x > ")
    assert (clean.confirmed, stress.confirmed, stress.condition) == (True, True, "z is empty")
    assert clean.low < 0.4 < clean.high
    assert (stress.value, stress.rest) == pytest.approx((0.4, 0.9))
    assert "c is b" not in findings[0].message


@pytest.mark.parametrize("kind", ["rare errors", "clustered", "skewed"])
def test_noise_confirms_no_slice(kind):
    rng, table = np.random.default_rng(2), rows(600).assign(g=np.arange(600) // 15)
    context = bench_of(table, 0, ["mae"] if kind == "skewed" else None, cluster=["g"] if kind == "clustered" else None)
    draw = {
        "rare errors": lambda: 1.0 * (rng.random(600) > 0.05),
        "clustered": lambda: 1.0 * (rng.random(600) < rng.beta(2, 1, 40)[table.g]),
        "skewed": lambda: rng.lognormal(size=600),
    }[kind]
    runs = [worst_slices(replace(context, seed=seed), [draw()])[0] for seed in range(100)]
    assert all(runs)
    assert sum(any(slice_.confirmed for slice_ in run) for run in runs) <= 5


def test_too_few_rows_for_slices():
    assert worst_slices(bench_of(rows(12), 0.3), None)[1][0].code == "too-few-for-slices"


def test_a_change_of_concept_breaks_late_periods_unnoticed():
    table = rows(16_000)
    entries, _ = real_shifts(
        bench_of(table, np.where(table.t >= 12_000, 0.3, 0.02), time=["t"], features=["x", "t"]), {}
    )
    assert [shift.status for shift in entries] == ["open", *["holds"] * 5, "broken", "broken"]
    assert (entries[0].group, entries[0].drop, entries[-1].noticed) == ("0 to 1999", None, False)


def test_drops_by_site_are_newcombes_intervals():
    table = rows(800)
    context = bench_of(table, np.where(table.c == "c", 0.4, 0.1), site=["c"])
    right, in_site = context.predictors[0].clean.values == context.dataset.clean.truth, (table.c == "c").to_numpy()
    shift = real_shifts(context, {})[0][2]
    counts = right[~in_site].sum(), (~in_site).sum(), right[in_site].sum(), in_site.sum()
    assert (shift.group, shift.status) == ("c", "broken")
    assert (shift.drop_low, shift.drop_high) == pytest.approx(
        confint_proportions_2indep(*counts, method="newcomb", alpha=0.05 / 4)
    )


def test_drops_over_time_cover_together_when_errors_come_in_runs():
    rng, table = np.random.default_rng(3), rows(1600)
    context, missed = bench_of(table, 0, time=["t"], features=["x"]), 0
    for _ in range(60):
        wrong = rng.random(1600) < np.repeat(rng.beta(2, 6, 80), 20)
        context.predictors[0].clean.values[:] = rule(table) ^ wrong
        missed += any(not shift.drop_low <= 0 <= shift.drop_high for shift in real_shifts(context, {})[0][1:])
    assert missed <= 5


@pytest.mark.parametrize("metric", ["accuracy", "f1"])
def test_a_tiny_site_or_one_of_one_class_stays_open(metric):
    table = rows(400)
    table.loc[(table.x < 0) & (table.t < 100), "c"], table.loc[399, "c"] = "negative", "single"
    entries = {shift.group: shift for shift in real_shifts(bench_of(table, 0, [metric], site=["c"]), {})[0]}
    assert entries["single"].status == "open"
    assert entries["negative"].value == (None if metric == "f1" else 1)


def test_domains_with_another_schema():
    roles = {"features": ["x", "c"]}
    context, other = bench_of(rows(500), 0.05, **roles), rows(500, seed=5)
    same, new = (bench_of(table, 0.05, **roles).dataset for table in (other, other.assign(c="secret")))
    text = load_dataset(Source(other.assign(y=rule(other), x="n")), DatasetColumns(target="y", **roles))
    entries, findings = real_shifts(context, {"same": same, "new": new, "text": text})
    assert [(shift.noticed, shift.failed_rate) for shift in entries] == [(False, 0), (True, 0), (True, 1)]
    assert [finding.code for finding in findings] == ["domain-schema", "domain-schema", "breaks-by-domain"]
    assert "secret" in findings[0].examples[0]
    assert "secret" not in findings[0].message


def test_a_domain_whose_labels_are_coded_otherwise_is_not_scored():
    context = bench_of(rows(100), 0.05)
    turned = bench_of(rows(100, seed=5), 0.05, positive=["0"]).dataset
    entries, findings = real_shifts(context, {"turned": turned})
    assert (entries, [finding.code for finding in findings]) == ((), ["domain-labels"])
