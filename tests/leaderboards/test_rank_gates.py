"""Gates on a ranking pass only on what the evidence shows, and not at all on broken assumptions."""

import numpy as np
import pytest
from scipy import stats

import suffice
from suffice._core._gate import Requirement
from suffice.leaderboards._rank import summary


def codes(result):
    return {finding.code for finding in result.findings}


def race(rng, rates, items=400):
    return {f"m{place}": (rng.random(items) < rate).astype(int) for place, rate in enumerate(rates)}


def test_names_and_positions_that_luck_chose_rarely_pass():
    """Every model scores 0.7, so each requirement is false, by a hair."""
    required = ["winner.model == 'm0'", "models[0].model == 'm0'", "winner.score > 0.7", "models[0].score > 0.7"]
    required += ["winner.low > 0.7", 'pairs."m0"."m1".difference > 0', "pairs[0].a == 'm0'"]
    requirements, rng, passes = list(map(Requirement, required)), np.random.default_rng(0), 0
    for _ in range(40):
        result = suffice.rank(race(rng, [0.7] * 6))
        passes += np.array([requirement.apply(result, 0.95).gate == "pass" for requirement in requirements])
    assert passes.max() <= stats.binom.isf(0.01, 40, 0.05)


@pytest.mark.parametrize(
    ("required", "gate"),
    [
        ("winner.model == 'm0' and models[0].model == 'm0' and pairs[0].a == 'm0'", "pass"),
        ("winner.score > 0.8 and models[0].score > 0.8 and winner.low > 0.8", "pass"),
        ("winner.model == 'm1'", "fail"),
        ("models[1].model == 'm1' or models[1].model == 'm2'", "inconclusive"),
        ("models[1].model != 'm0'", "pass"),
        ('pairs."m1"."m0".difference < -0.1', "pass"),
        ("winner.inflation_if_tied < 1", "inconclusive"),
    ],
)
def test_clear_requirements_are_settled(required, gate):
    assert suffice.rank(race(np.random.default_rng(0), [0.9, 0.6, 0.6]), require=required).gate == gate


def test_a_pair_that_is_not_listed_can_be_named(monkeypatch):
    monkeypatch.setattr(summary, "_MOST_MODELS_WITH_ALL_PAIRS", 3)
    scores = race(np.random.default_rng(0), [0.9, 0.7, 0.5, 0.3])
    assert len(suffice.rank(scores).pairs) == 5
    assert suffice.rank(scores, require='pairs."m3"."m1".difference < -0.2').gate == "pass"


@pytest.mark.parametrize(("items", "gate"), [(2, "inconclusive"), (300, "pass")])
def test_each_analysis_is_judged_by_its_interval(items, gate):
    right = np.random.default_rng(0).random((2, 2 * items)) < [[0.95], [0.5]]
    table = {"task": np.repeat(["a", "b"], items), "new": right[0] * 1, "current": right[1] * 1}
    for required in (
        "min(choices.analyses.advantage) >= -0.01",
        "choices.status != 'reverses'",
        "choices.share_for_a == 1",
        "choices.median_advantage > 0",
    ):
        assert suffice.rank(table, choices="task", compare="new,current", require=required).gate == gate


def test_a_slice_on_which_a_model_always_failed_is_not_passed_over():
    table = {"task": ["a"] * 200 + ["b"] * 20, "new": [1] * 200 + [None] * 20, "current": [0, 1] * 110}
    options = {"choices": "task", "compare": "new,current"}
    result = suffice.rank(table, require="min(choices.analyses.advantage) >= 0", **options)
    assert result.gate == "inconclusive"
    assert "choices-skipped" in codes(result)
    assert suffice.rank(table, require="winner.model == 'new'", **options).gate == "pass"


def test_the_corrected_score_at_a_tie_is_less_the_expected_luck():
    x, y = np.repeat([[1, 0, 1, 0], [0, 1, 1, 0]], [20, 20, 376, 84], axis=1)
    winner = suffice.rank({"a": x, "b": y}).winner
    assert winner.corrected == pytest.approx(0.792 - (40**0.5 / 500) * stats.norm.pdf(0), abs=3e-4)
    assert winner.low < winner.corrected < winner.score < winner.high


def test_a_heavy_tailed_rival_has_no_upper_limit_and_does_not_move_the_winner():
    rng = np.random.default_rng(0)
    losses = {"wild": rng.pareto(0.6, 300), "tame": rng.lognormal(0, 1, 300)}
    result = suffice.rank(losses, lower_is_better=True, require='models."wild".score < 1e9')
    assert (result.models[1].high, result.gate) == (None, "inconclusive")
    assert result.winner.low < result.winner.corrected < result.winner.high


def replicated(rng, name):
    """Three samples of each of 150 questions."""
    ease = np.repeat(rng.normal(0, 2, 150), 3)
    scores = {model: (ease + rng.normal(size=450) > -skill) * 1 for model, skill in (("a", 2), ("b", 0))}
    numbers = np.arange(450)
    if name == "copies":
        return {model: np.repeat(values[::3], 3) for model, values in scores.items()}
    return scores | {name: [f"q{n // 3}" + (f"_{n % 3}" if name == "item" else "") for n in numbers]}


def broken(name):
    rng = np.random.default_rng(0)
    scores = {model: values.tolist() for model, values in race(rng, [0.95, 0.8, 0.4]).items()}
    return {
        "a word": (scores | {"m0": ["about 1", *map(str, scores["m0"][1:])]}, {}),
        "no total": ({"model": ["a", "b", "c"], "score": [None, 0.8, 0.4]}, {"size": 400}),
        "missing": (scores | {"m0": scores["m0"][:150] + [None] * 250}, {"missing": "drop"}),
    }.get(name) or (replicated(rng, name), {})


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("a word", "model-dropped"),
        ("no total", "model-dropped"),
        ("missing", "mostly-missing"),
        ("copies", "repeated-rows"),
        ("item", "repeated-rows"),
        ("prompt_id", "repeated-rows"),
    ],
)
def test_a_broken_assumption_voids_a_gate_until_it_is_accepted(name, code):
    table, options = broken(name)
    result = suffice.rank(table, require="could_be_first == 1", **options)
    assert result.gate == "inconclusive"
    assert code in codes(result)
    assert suffice.rank(table, require="could_be_first == 1", accept=code, **options).gate_waived == (code,)
    assert suffice.rank(table, require="used > 0", **options).gate == "pass"


def test_replicates_are_not_seen_where_there_are_none_or_they_are_named():
    rng = np.random.default_rng(0)
    assert "repeated-rows" not in codes(suffice.rank(replicated(rng, "prompt_id"), cluster="prompt_id"))
    for _ in range(10):
        table = replicated(rng, "item")
        assert "repeated-rows" not in codes(suffice.rank(table | race(rng, [0.5, 0.5], 450), models="m*"))
