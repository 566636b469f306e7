"""Each finding of lottery, power and transfer, raised by the smallest input that earns it."""

import numpy as np
import polars as pl
import pytest

import suffice
from suffice.leaderboards._transfer import across_models

NAN = float("nan")


def codes(result):
    return {finding.code for finding in result.findings}


def board(values):
    values = np.array(values, dtype=float)
    tasks = {f"t{at}": column for at, column in enumerate(values.T)}
    return pl.DataFrame({"model": [f"m{at}" for at in range(len(values))], **tasks}).fill_nan(None)


def item_scores(**models):
    """Each model's scores on eight items, half of them in each of two tasks. A short list lacks the last items."""
    rows = [
        (model, f"i{at}", "xy"[at // 4], score) for model, scores in models.items() for at, score in enumerate(scores)
    ]
    return pl.DataFrame(rows, ["model", "item", "task", "score"], orient="row")


LONG = {"model": "model", "item": "item", "task": "task", "score": "score"}
A, B, C = [1, 1, 0, 1, 1, 0, 1, 1], [1, 0, 0, 1, 0, 1, 1, 0], [0, 0, 1, 0, 0, 0, 1, 0]
CYCLE = [np.roll(np.arange(13), shift)[::6] for shift in range(13)]


@pytest.mark.parametrize(
    ("code", "table", "options"),
    [
        ("empty-tasks", board([[3, 4, NAN], [1, 2, NAN]]), {"tasks": "t*"}),
        ("uneven-scales", board([[300, 4], [100, 2]]), {}),
        ("sampled-subsets", board([[2] * 17, [1] * 17]), {}),
        ("kemeny-approximate", board(CYCLE), {"rule": "kemeny"}),
        ("sensitivity-undefined", board([[1, 2], [2, 1]]), {}),
        ("too-few-models", board([[3, 4], [1, 2]]), {"rule": "win-rate", "convention": "benchbench"}),
        ("rows-not-sorted", board([[n, n] for n in range(10)]), {"rule": "win-rate", "convention": "benchbench"}),
        ("few-items", item_scores(a=A, b=B), LONG),
        ("failed-as-worst", item_scores(a=A, b=[*B[:7], None]), LONG),
        ("unshared-items", item_scores(a=A, b=B[:7]), LONG),
        ("unranked-models", item_scores(a=A, b=B, c=C[:4]), LONG | {"rule": "mean"}),
    ],
)
def test_lottery(code, table, options):
    assert code in codes(suffice.lottery(table, **options))


def test_power_from_rates():
    found = codes(suffice.power(accuracies=(0.9, 0.5)))
    assert found == {"gap-from-accuracies", "unpaired", "few-items", "independent-items"}


def test_power_from_a_table():
    table = item_scores(a=A, b=B[:7], c=C).drop("task")
    found = codes(suffice.power(table, model="model", item="item", score="score", gap=0.7))
    assert found >= {"top-two", "unpaired-items", "gap-above-disagreement"}


def through(x, y, names=None, **options):
    table = pl.DataFrame({"model": names or [f"m{at}" for at in range(len(x))], "x": x, "y": y})
    return codes(suffice.transfer(table, benchmark="x", deployment="y", **options))


def test_a_line_through_shares():
    found = through([0.5, 0.6, 0.8, 1.0, 0.7], [0.4, 0.55, 0.7, 0.9, None], list("aabcd"))
    assert found >= {"scores-as-shares", "scores-at-the-edge", "repeated-models", "predicted-models"}


def test_an_exact_line_through_numbers():
    assert through([-1, 2, 3, 4], [-2, 4, 6, 8]) >= {"scores-as-numbers", "coverage-unknown", "like-those-fitted"}


def test_a_curve_and_uneven_noise():
    x, noise = np.linspace(-1, 1, 150), np.random.default_rng(0).normal(size=150)
    assert "line-bends" in through(x, x + x**2 + noise / 100, predict=0.0)
    assert "uneven-coverage" in through(
        x, x + noise * np.where(x > 1 / 3, 1, 0.01), confidence=0.8, family_pattern="m."
    )


def test_coverage_of_very_many_models_is_sampled(monkeypatch):
    monkeypatch.setattr(across_models, "_MOST_REFITS", 4)
    assert "sampled-coverage" in through([-1, 2, 3, 4, 5], [-2, 5, 6, 7, 11])


def test_a_stated_mix():
    table = pl.DataFrame({"a": A, "b": [*B[:7], None], "kind": [*"xxxyyyy", None]})
    found = codes(suffice.transfer(table, models="a,b", by="kind", mix={"x": 0.5, "y": 0.3, "z": 0.2}))
    assert found >= {"items-without-kind", "uncovered", "few-effective-items", "incomplete-models"}
    assert found >= {"leader-predicted", "same-difficulty"}


def test_weights_that_do_not_balance_pass_no_gate(monkeypatch):
    monkeypatch.setattr(
        "suffice.leaderboards._transfer.mixes.domain_odds", lambda items, cases, _: (0 * items[:, 0], 0 * cases[:, 0])
    )
    table, cases = pl.DataFrame({"a": A * 10, "kind": ["x"] * 70 + ["y"] * 10}), pl.DataFrame({"kind": ["y"] * 80})
    result = suffice.transfer(table, models="a", cases=cases, covariates="kind", require="prediction.value > 0.1")
    assert codes(result) >= {"fitted-weights", "unbalanced"}
    assert result.gate == "inconclusive"
