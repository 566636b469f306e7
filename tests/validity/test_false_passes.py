"""Where a requirement is false by a hair, gates pass in at most 5% of runs. Where it is clearly true, they pass."""

import numpy as np
import pytest

import suffice
from suffice._core._gate import Requirement
from suffice.validity._evidence import OrderChange, could_stand_at, rank_interval, settled_pairs
from suffice.validity._lint.items import tau_interval

RUNS, MOST_PASSES = 40, 5  # At a rate of 5%, more has a chance of 1.4%.


def gate(result, requirement, accept=()):
    return Requirement(requirement).apply(result, 0.95, accept).gate


def solved(rng, items, *rates):
    return {f"m{at}": (rng.random(items) < rate).astype(int) for at, rate in enumerate(rates)}


def linted(rng, _):
    return suffice.lint(solved(rng, 300, *[0.7] * 14), subset_size=50, gap=0.1)


def labelled(rng, _):
    truth = rng.integers(2, size=300)
    rates = {"r1": 0.9, "r2": 0.9, "m0": 0.8, "m1": 0.8, "m2": 0.8, "m3": 0.5}
    table = {name: np.where(rng.random(300) < rate, truth, 1 - truth) for name, rate in rates.items()}
    return suffice.labels(table | {"truth": truth}, raters="r*", models="m*", truth="truth")


def judged(rng, _):
    human = rng.choice(np.arange(1.0, 6), 400, p=[0.08, 0, 0, 0.32, 0.6])
    judge = np.clip(np.round(human + rng.normal(0.4, 0.8, 400)), 1, 5)
    table = {"j": judge, "h": np.where(np.arange(400) % 100 < 20, human, np.nan), "m": np.repeat(list("abcd"), 100)}
    return suffice.judge(table, judge="j", human="h", model="m")


def overlapped(rng, _):
    table, texts = solved(rng, 300, 0.6, 0.6, 0.6, 0.2), [f"item {at}" for at in range(300)]
    table["m0"][:100] = rng.random(100) < 0.603
    return suffice.overlap(table | {"q": texts}, content="q", models="m*", corpus=iter(texts[:100]))


def held_out(rng, ledger):
    suffice.holdout("init", ledger, {"label": np.arange(400) % 2}, final_share=0.5)
    return suffice.holdout("submit", ledger, {"p": (np.arange(400) + (rng.random(400) > 0.8)) % 2}, final=True)


def adjusted(rng, _, after=0.0501):
    x, new = rng.uniform(21, 24, 30), np.arange(30) % 2
    curve = 0.3 + 0.1 * (x - 21)
    stages = {"before": curve + 0.1 * new, "after": curve + after * new}
    table = {name: scores + rng.normal(0, 0.01, 30) for name, scores in stages.items()}
    table |= {"model": [f"m{at}" for at in range(30)], "flops": 10**x, "new": new}
    options = {"compute": "flops", "newer": "new", "chance": 0.25, "after_score": "raw"}
    return suffice.adjust(table, before="before", after="after", **options)


WORLDS = {
    linted: (
        ["best_score > 0.7", "headroom > 0.3", "hard_subset.score < 0.7", "small_subset.kendall_tau > 0"],
        ["best_score > 0.6", "hard_subset.score < 0.97", "checks.saturated.status == 'pass'", "copied_pairs == 0"],
    ),
    labelled: (
        ["alpha > 0.64", "models[0].score > 0.8", "models[0].model == 'm0'", "ranking.relabellings[0].leader_stays"],
        [
            "alpha > 0.4",
            "models[0].score > 0.7",
            "models[3].model == 'm3'",
            "ranking.relabellings[0].kendall_tau > -0.5",
        ],
    ),
    judged: (
        ["estimate > 4.36", "models[0].estimate > 4.36", "models[0].model == 'a'", "pairs[0].difference > 0"],
        ["estimate > 3.8", "models[0].estimate > 3"],
    ),
    overlapped: (
        ["favoured == 0", "models[0].clean.value > 0.6", "models.m1.rank == 1", "not ranking.leader_changes"],
        ["models[0].clean.value > 0.4", "models.m3.clean_rank == 4", "max(models.inflation.value) < 0.15"],
    ),
    held_out: (["final.score > 0.8", "final.low > 0.8"], ["final.score > 0.65"]),
    adjusted: (
        ["leads.score.after.value < 0.05", "leads.score.status == 'explained'", "leads.score.status != 'persists'"],
        ["leads.score.after.value < 0.08", "leads.score.change.value < 0"],
    ),
}


@pytest.mark.parametrize("world", WORLDS)
def test_false_by_a_hair_and_clearly_true(world, tmp_path):
    rng, (false, true) = np.random.default_rng(0), WORLDS[world]
    results = [world(rng, tmp_path / str(run)) for run in range(RUNS)]
    passes = {text: sum(gate(result, text) == "pass" for result in results) for text in (*false, *true)}
    assert max(passes[text] for text in false) <= MOST_PASSES, passes
    assert min(passes[text] for text in true) >= 0.85 * RUNS, passes


def test_orders_cover_among_many_close_models():
    rng, misses, names = np.random.default_rng(1), np.zeros(3), list("abcdefgh")
    for _ in range(400):
        merits = 0.001 * np.arange(8)
        first, second = (settled_pairs(rng.normal(sign * merits, 1, (60, 8)), None) for sign in (-1, 1))
        misses[0] += "a" not in could_stand_at(first, names, 0)(0.95)
        misses[1] += rank_interval(first, 7)(0.95)[1] < 8
        misses[2] += OrderChange(first, second).kendall_tau(0.95)[0] > -1
    assert misses.max() <= 0.05 * 400


@pytest.mark.parametrize(("models", "correlation"), [(6, 0.7), (15, 0.98)])
def test_a_subsets_tau_covers(models, correlation):
    rng, tau = np.random.default_rng(2), 2 / np.pi * np.arcsin(correlation)
    draws = rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], (80, models))
    ends = [tau_interval(*draw.T, np.arange(models), 0.95) for draw in draws]
    assert np.mean([low <= tau <= high for low, high in ends]) >= 0.93


def test_settled_orders_and_statuses_pass():
    rng = np.random.default_rng(3)
    truth = rng.integers(2, size=1000)
    rates = {"r1": 0.95, "r2": 0.95, "good": 0.9, "bad": 0.6}
    table = {name: np.where(rng.random(1000) < rate, truth, 1 - truth) for name, rate in rates.items()}
    result = suffice.labels(table, raters="r*", models="bad,good")
    assert gate(result, "ranking.status == 'survives' and models[0].model == 'good'") == "pass"
    assert gate(adjusted(rng, None, after=0), "leads.score.status == 'explained'") == "pass"
    scores = {"j": np.r_[table["good"] == truth, table["bad"] == truth], "m": np.repeat(["good", "bad"], 1000)}
    scores["h"] = np.where(np.arange(2000) % 4, np.nan, scores["j"])
    assert gate(suffice.judge(scores, judge="j", human="h", model="m"), "models[0].model == 'good'") == "pass"
    lint = suffice.lint(solved(rng, 1000, *np.linspace(0.2, 0.8, 30)))
    assert gate(lint, "small_subset.kendall_tau > 0.3 and checks.\"uninformative-items\".status == 'pass'") == "pass"
    assert gate(lint, "suspect_items == 0") == gate(lint, "checks.\"suspect-items\".status == 'pass'") == "inconclusive"


def test_missing_scores_void_estimates_until_accepted():
    rng = np.random.default_rng(4)
    few = [1] * 40 + [None] * 160
    votes, texts = [1] * 150 + [0] * 50, [f"item {at}" for at in range(200)]
    cases = {
        "headroom > 0.1": suffice.lint(solved(rng, 200, 0.5) | {"few": few}),
        "models.few.score < 0.5": suffice.labels({"a": votes, "b": votes, "few": few}, raters="a,b", models="few"),
        "agreement > 0.8": suffice.judge({"j": few, "h": votes}, judge="j", human="h"),
        "models.few.all.value < 0.5": suffice.overlap(
            {"q": texts, "few": few}, content="q", models="few", corpus=iter(texts[:50])
        ),
    }
    for requirement, result in cases.items():
        assert (gate(result, requirement), gate(result, "used > 0")) == ("inconclusive", "pass"), requirement
        assert gate(result, requirement, ["results-incomplete"]) == "pass", requirement
    assert gate(cases["agreement > 0.8"], "estimate > 0.5") == "pass"


def test_labels_that_are_no_random_sample_can_be_accepted():
    scores = np.linspace(0, 1, 400)
    result = suffice.judge({"j": scores, "h": np.where(scores > 0.7, scores, np.nan)}, judge="j", human="h")
    assert (gate(result, "estimate > 0.1"), gate(result, "labels > 100")) == ("inconclusive", "pass")
    assert gate(result, "estimate > 0.1", ["labels-not-random"]) == "pass"


def test_a_lead_outside_the_older_models_compute_needs_accepting():
    rng, new = np.random.default_rng(5), np.arange(30) % 2
    x = rng.uniform(21, 22, 30) + new
    table = {name: 0.3 + 0.1 * (x - 21) + rng.normal(0, 0.01, 30) for name in ("before", "after")}
    table |= {"model": [f"m{at}" for at in range(30)], "flops": 10**x, "new": new}
    result = suffice.adjust(table, before="before", after="after", compute="flops", newer="new", chance=0.25)
    gates = [gate(result, "leads.score.after.value < 0.5", accept) for accept in ([], ["compute-differs"])]
    assert gates == ["inconclusive", "pass"]
