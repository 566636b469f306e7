"""Gates on lottery, power and transfer: they rarely pass what is false by a hair, and pass what is clearly true."""

import numpy as np
import pytest
from scipy import stats

import suffice
from suffice._core._gate import Requirement
from suffice.leaderboards._transfer.line import LineFit

RUNS = 60
ALLOWED = stats.binom.ppf(0.95, RUNS, 0.05)


def passes(results, requirement):
    return sum(Requirement(requirement).apply(result, 0.95).gate == "pass" for result in results)


def lottery(accuracies, rng, items=200, **options):
    """`accuracies` is tasks by models."""
    outcomes = rng.random((len(accuracies), items, len(accuracies[0]))) < np.array(accuracies)[:, None]
    task, item, model = (index.ravel() for index in np.indices(outcomes.shape))
    table = {"model": [f"m{at}" for at in model], "task": [f"t{at}" for at in task], "item": task * items + item}
    return suffice.lottery(table | {"score": outcomes.ravel().astype(float)}, task="task", **options)


def test_lottery_on_items_allows_for_the_choice_of_the_leader(monkeypatch):
    monkeypatch.setattr("suffice.leaderboards._lottery.run.sampling_noise", lambda *_: (None, []))  # For speed.
    rng = np.random.default_rng(0)
    # m0 wins on the first task, and loses by a hair on the second and on both.
    results = [lottery([[0.701, 0.7], [0.7, 0.702]], rng) for _ in range(RUNS)]
    assert sum(result.leaders == ("m0",) for result in results) > RUNS / 4
    for requirement in ("leaders[0] == 'm0'", "leader_share > 0.67", "tasks.t0.kendall_tau > -0.99"):
        assert passes(results, requirement) <= ALLOWED


@pytest.mark.parametrize("rule", ["mean", "win-rate"])
def test_lottery_passes_a_clear_leader(rule):
    result = lottery([[0.9, 0.6, 0.3]] * 3, np.random.default_rng(1), rule=rule)
    requirements = (
        "leaders[0] == 'm0'",
        "leader_share == 1",
        "min(tasks.kendall_tau) > 0.9",
        "tasks.t1.winners == 'm0'",
    )
    assert [passes([result], requirement) for requirement in requirements] == [1, 1, 1, 1]


def test_lottery_share_counts_the_subsets_that_are_shown():
    # m0 wins every subset but t2 alone.
    result = lottery([[0.95, 0.3], [0.95, 0.3], [0.4, 0.7]], np.random.default_rng(2), require="leader_share > 0.9")
    assert (result.gate, result.gate_figures[0].low, result.gate_figures[0].high) == ("fail", 6 / 7, 6 / 7)


def test_lottery_takes_totals_as_given_but_names_no_winner_from_them():
    table = {"model": ["a", "b", "c"], "t0": [0.9, 0.8, 0.1], "t1": [0.7, 0.6, 0.2]}
    facts = "leader_share == 1 and diversity < 0.1 and min(tasks.kendall_tau) == 1"
    assert suffice.lottery(table, require=facts).gate == "pass"
    assert suffice.lottery(table, require="leaders[0] == 'a'").gate == "inconclusive"


def test_power_allows_for_the_measured_disagreement():
    rng, needed = np.random.default_rng(3), suffice.power(disagreement=0.2, gap=0.03).items
    results = []
    for _ in range(RUNS):
        a = rng.random(500) < 0.5
        results.append(suffice.power({"a": 1.0 * a, "b": 1.0 * (a ^ (rng.random(500) < 0.2))}, models="a,b", gap=0.03))
    assert passes(results, f"items < {needed}") <= ALLOWED
    assert passes(results, "disagreement < 0.2") <= ALLOWED
    assert passes(results, f"items < {2 * needed}") == RUNS


def test_power_from_stated_rates_is_arithmetic():
    result = suffice.power(variance=1 / 9, within_variance=0.1, gap=0.03)
    requirement = f"items == {result.items} and by_repeats[1].items == {result.by_repeats[1].items}"
    assert passes([result], requirement) == 1
    assert (result.items_low, result.items_high) == (None, None)


def test_transfer_across_models():
    rng, results = np.random.default_rng(4), []
    for _ in range(RUNS):
        x = rng.normal(size=30)
        table = {"public": x, "ours": x - 1 + rng.normal(size=30)}
        results.append(suffice.transfer(table, benchmark="public", deployment="ours", line="linear", predict=0))
    for requirement in ("kendall_tau > 0.501", "mean_drop < 0.999", "slope > 1.001", "prediction.value > -0.999"):
        assert passes(results, requirement) <= ALLOWED
    for requirement in ("kendall_tau > -0.3", "mean_drop < 2", "slope > -0.2", "prediction.value > -6"):
        assert passes(results, requirement) >= RUNS - ALLOWED


def reweighted(accuracies, rng, **options):
    table = {f"m{at}": 1.0 * (rng.random(600) < accuracy) for at, accuracy in enumerate(accuracies)}
    return suffice.transfer(table | {"kind": ["a", "b"] * 300}, by="kind", mix="a=0.6,b=0.4", **options)


def test_transfer_by_reweighting_allows_for_the_choice_of_the_leader():
    rng = np.random.default_rng(5)
    results = [reweighted(0.7 + np.arange(10) * 1e-5, rng, goal=0.701) for _ in range(RUNS)]
    for requirement in ("prediction.value > 0.701", "meets_goal", "prediction.model == 'm0'"):
        assert passes(results, requirement) <= ALLOWED
    assert passes(results[:5], "kendall_tau > 0") == 0
    clear = "prediction.model == 'm0' and prediction.value > 0.8 and kendall_tau > 0.9 and uncovered == 0"
    assert reweighted([0.9, 0.6, 0.3], rng, require=clear).gate == "pass"


def test_extrapolation_voids_only_the_prediction_and_can_be_waived():
    table = {"public": [0.6, 0.7, 0.75, 0.8, 0.9], "ours": [0.48, 0.57, 0.64, 0.68, 0.82]}
    options = {"benchmark": "public", "deployment": "ours", "predict": 0.99}
    assert suffice.transfer(table, **options, require="mean_drop < 0.2").gate == "pass"
    assert suffice.transfer(table, **options, require="prediction.value > 0.5").gate == "inconclusive"
    waived = suffice.transfer(table, **options, require="prediction.value > 0.5", accept="extrapolation")
    assert (waived.gate, waived.gate_waived) == ("pass", ("extrapolation",))


@pytest.mark.parametrize(("count", "family"), [(300, 1), (1500, 1), (1500, 5)])
def test_intervals_cover_the_top_decile_where_the_line_bends_and_spreads(count, family):
    rng, top, overall = np.random.default_rng(count), [], []

    def models(number, size):
        x = np.repeat(rng.normal(size=number // size), size) + rng.normal(0, 0.02, number)
        noise = np.repeat(rng.normal(size=number // size), size)
        return x, x + np.maximum(x - 1, 0) + noise * np.exp(np.maximum(x, 0) / 2) / 2

    for _ in range(150):
        x, y = models(500, 1)
        _, low, high = LineFit(*models(count, family), np.arange(count) // family).predict(x, 0.95)
        inside = (low <= y) & (y <= high)
        overall.append(inside.mean())
        top.append(inside[x > stats.norm.ppf(0.9)].mean())
    assert 0.94 <= np.mean(overall) <= 0.965
    assert np.mean(top) >= 0.93
