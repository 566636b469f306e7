"""No gate passes on failed items, on a check that was not made, or on an estimate taken for exact."""

import numpy as np
import pytest

import suffice

RNG = np.random.default_rng(0)


def sentence(words, tag):
    return " ".join(f"{tag}w{word}" for word in range(words))


def test_the_final_error_of_a_holdout_is_not_capped(tmp_path):
    truth = RNG.uniform(0, 10, 1000)
    guesses = np.where(np.arange(1000) % 20, truth, 1e6)
    suffice.holdout("init", tmp_path / "h", {"label": truth}, metric="mae", final_share=0.5)
    result = suffice.holdout("submit", tmp_path / "h", {"p": guesses}, final=True, require="final.score < 1")
    assert (result.final.score > 10_000, result.gate) == (True, "fail")


def test_a_template_does_not_hide_a_verbatim_leak():
    texts = [f"{sentence(60, 't')} {sentence(15, item)}" for item in range(50)]
    assert suffice.overlap({"q": texts}, content="q", corpus=iter(texts), min_share=0.7).overlapping == 50


def test_overlap_passes_nothing_that_it_could_not_check():
    texts, corpus = [sentence(20, item) for item in range(40)], [sentence(20, item) for item in range(20)]
    blank = suffice.overlap(
        {"q": texts[30:] + [" ."] * 30}, content="q", corpus=iter(corpus), require="overlapping == 0"
    )
    scored = {"content": "q", "models": "a", "require": "favoured == 0"}
    failed = suffice.overlap({"q": texts, "a": [1.0] + [None] * 38 + [1.0]}, corpus=iter(corpus), **scored)
    table = {"q": texts, "a": [1] * 20 + [0] * 20, "group": [0] * 20 + [1] * 20}
    clustered = suffice.overlap(table, corpus=iter(corpus), cluster="group", **scored)
    assert [result.gate for result in (blank, failed, clustered)] == ["inconclusive"] * 3


def test_single_votes_do_not_show_that_a_ranking_survives():
    votes = RNG.integers(2, size=500)
    table = {"r1": votes, "r2": [*votes[:2], *[None] * 498], "good": votes, "bad": 1 - votes}
    assert suffice.labels(table, raters="r1,r2", models="good,bad").ranking.status == "unsettled"


def test_missing_ratings_flatter_no_model():
    votes = RNG.integers(1, 6, size=300)
    table = {"r1": votes, "r2": votes, "a": [*votes[:40], *[None] * 260]}
    result = suffice.labels(table, raters="r1,r2", models="a", level="interval", require="models[0].score < 0.3")
    assert result.gate == "inconclusive"


def test_a_flag_that_rests_on_few_items_passes_no_gate():
    def gate(items):
        table = {"a": np.arange(items) % 10 > 0, "b": np.arange(items) % 2 > 0}
        return suffice.lint(table, require="not saturated").gate

    assert (gate(20), gate(2000)) == ("inconclusive", "pass")


def test_chance_follows_the_options_that_each_item_has():
    right = RNG.choice(list("AB"), 400)
    table = {
        "A": ["x"] * 400,
        "B": ["y"] * 400,
        "C": [None] * 399 + ["z"],
        "key": right,
        "a": RNG.integers(2, size=400),
    }
    assert suffice.lint(table, models="a", options="A,B,C", position="key").chance == pytest.approx(0.5, abs=0.001)


def test_one_odd_letter_is_no_position_bias():
    table = {"key": [*RNG.choice(list("ABCD"), 4000), "E"], "a": RNG.integers(2, size=4001)}
    checks = {check.code: check.status for check in suffice.lint(table, models="a", position="key").checks}
    assert checks["answer-position"] == "pass"


def test_an_infinite_action_is_refused():
    with pytest.raises(suffice.InputError, match="infinite"):
        suffice.certify({"x": [0, 1] * 50, "y": [0.0, np.inf] * 50}, evidence="x", action="y")
