"""The release gate: who is compared, what passes, and what is listed."""

import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import suffice


def codes(result):
    return {finding.code for finding in result.findings}


def counted(wins, losses, both, neither=0, **columns):
    """Items in a fixed random order."""
    rows = np.repeat([[1, 0], [0, 1], [1, 1], [0, 0]], [wins, losses, both, neither], axis=0)
    frame = pl.DataFrame(np.random.default_rng(0).permutation(rows), schema=["new", "old"], orient="row")
    return frame.with_columns(**{name: pl.lit(value) for name, value in columns.items()})


def long(frame):
    index = ["item", *(name for name in frame.columns if name not in ("new", "old"))]
    return frame.with_row_index("item").unpivot(index=index, variable_name="model", value_name="score")


@pytest.mark.parametrize(
    ("wins", "losses", "margin", "status", "words"),
    [
        (60, 20, 0, 0, "new is better than old"),
        (40, 40, 0, 3, "does not show whether new is better"),
        (40, 40, 0.03, 0, "new is within 3 points of old"),
        (40, 45, 0.01, 3, "more items would settle it"),
        (20, 80, 0.01, 1, "worse than old by more than 1 point"),
        (0, 30, 0.05, 0, "within 5 points"),
    ],
)
def test_the_exit_status_is_the_gate(wins, losses, margin, status, words, cli, tmp_path):
    counted(wins, losses, 800, 200 - wins - losses).write_csv(tmp_path / "t.csv")
    done = cli("compare", tmp_path / "t.csv", "--margin", margin, "--markdown", tmp_path / "c.md")
    assert done.status == status
    assert words in " ".join(done.out.split())
    assert words in (tmp_path / "c.md").read_text()


def test_the_interval_is_that_of_a_paired_test_and_of_rank():
    for table in (counted(300, 280, 4000, 420), counted(0, 3, 97)):
        result, pair = suffice.compare(table), suffice.rank(table).pairs[0]
        ends = (pair.low, pair.high) if pair.a == "new" else (-pair.high, -pair.low)
        assert (result.low, result.high) == pytest.approx(ends, abs=2e-5)
    large = counted(300, 280, 4000, 420)
    paired, result = stats.ttest_rel(large["new"], large["old"]), suffice.compare(large)
    assert (result.low, result.high) == pytest.approx(tuple(paired.confidence_interval()), abs=5e-5)


def test_identical_models_pass_only_with_enough_items():
    few, enough = (suffice.compare(counted(0, 0, items), margin=0.01) for items in (300, 400))
    assert (few.gate, enough.gate, enough.items_needed) == ("inconclusive", "pass", 0)
    assert 300 + few.items_needed == 385  # 1.96 squared, over the margin.
    assert suffice.compare(counted(0, 0, 400)).items_needed is None


def test_items_needed_is_the_textbook_sample_size():
    result = suffice.compare(counted(50, 50, 900), margin=0.01)
    assert result.items + result.items_needed == pytest.approx((1.96 + 0.8416) ** 2 * 0.1 / 0.01**2, rel=0.02)


@settings(max_examples=15)
@given(st.integers(0, 30), st.integers(0, 30), st.integers(1, 200), st.booleans())
def test_swapping_the_models_or_the_direction_mirrors_the_result(wins, losses, both, sequential):
    table = counted(wins, losses, both, 1)
    one = suffice.compare(table, sequential=sequential)
    for options in ({"candidate": "old"}, {"lower_is_better": True}):
        other = suffice.compare(table, sequential=sequential, **options)
        assert (other.difference, other.low, other.high) == pytest.approx((-one.difference, -one.high, -one.low))
        assert (other.regressed, other.improved) == (wins, losses)
    assert one.low <= one.difference <= one.high


def test_a_smaller_loss_is_above_zero():
    truth = np.random.default_rng(0).normal(size=(3, 300))
    table = {"y": truth[0], "new": truth[0] + truth[1] / 2, "old": truth[0] + truth[2]}
    for metric in ("mae", "rmse"):
        result = suffice.compare(table, truth="y", metric=metric)
        assert result.gate == "pass"
        assert result.difference == pytest.approx(result.baseline_score - result.candidate_score)


@pytest.mark.parametrize(
    ("files", "candidate"), [(("b", "a"), "a"), (("a", "b"), "b"), (("new", "a"), "new"), (("a", "current"), "a")]
)
def test_two_files_need_no_names(files, candidate, tmp_path):
    for name in files:
        pl.DataFrame({"id": range(50), "correct": [int(name == candidate)] * 50}).write_csv(tmp_path / f"{name}.csv")
    result = suffice.compare([tmp_path / f"{name}.csv" for name in files])
    assert (result.candidate, result.gate) == (candidate, "pass")
    assert "candidate-guessed" in codes(result)


def test_two_files_of_one_model_are_two_systems(tmp_path):
    for name, correct in (("first", 1), ("second", 0)):
        pl.DataFrame({"model": "gpt", "id": range(50), "correct": correct}).write_csv(tmp_path / f"{name}.csv")
    result = suffice.compare([tmp_path / "first.csv", tmp_path / "second.csv"])
    assert (result.candidate, result.gate, result.difference) == ("second", "fail", -1)


def test_a_model_is_named_by_whole_words():
    table = {"openai/gpt-4o": [1, 0], "lab/small (prompt=a)": [1, 1], "lab/small (prompt=b)": [0, 1]}
    result = suffice.compare(table, candidate="prompt=a", baseline="gpt-4o")
    assert (result.candidate, result.baseline) == ("lab/small (prompt=a)", "openai/gpt-4o")
    for name, message in (("gpt-4", "there is no 'gpt-4'"), ("small", "fits")):
        with pytest.raises(suffice.InputError, match=message):
            suffice.compare(table, candidate=name, baseline="*=b)")


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ({"a": [1, 0], "b": [0, 1]}, {}, "which of 'a' and 'b' is the new model"),
        ({"a": [1], "b": [0], "c": [1]}, {"candidate": "a"}, "Choose two"),
        ({"a": [1, 0]}, {}, "needs two models"),
        ({"a": [1, 0], "b": [0, 1]}, {"candidate": "a", "baseline": "A"}, "both name"),
        ({"new": [1, 0], "old": [0, 1]}, {"margin": 1}, "0.01 is one point"),
        ({"new": [1, 0], "old": [0, 1]}, {"require_slices": True}, "needs `by`"),
        ({"new": [1, None], "old": [None, 1]}, {}, "no item has a score for both"),
        ({"new": [3, 5], "old": [2, 1]}, {"sequential": True}, "from 0 to 1"),
        ({"y": [0, 1], "new": [0, 1], "old": [1, 1]}, {"truth": "y", "metric": "f1", "sequential": True}, "a mean"),
        ({"model": ["new", "old"], "acc": [0.5, 0.4], "n": [9, 9]}, {"sequential": True}, "score on each item"),
    ],
)
def test_what_cannot_be_compared_is_refused(table, options, message):
    with pytest.raises(suffice.InputError, match=message):
        suffice.compare(table, **options)


def test_a_worse_slice_fails_an_overall_win():
    parts = [counted(200, 20, 1780, language="en"), counted(2, 40, 158, language="sw"), counted(0, 0, 5, language="yo")]
    result = suffice.compare(pl.concat(parts), margin=0.01, by="language")
    assert (result.status, result.gate) == ("pass", "fail")
    assert [(entry.name, entry.status, entry.items) for entry in result.slices] == [
        ("en", "pass", 2000),
        ("sw", "fail", 200),
        ("yo", "inconclusive", 5),
    ]
    alone = suffice.compare(parts[1].drop("language"), confidence=1 - 0.05 / 3)
    assert (result.slices[1].low, result.slices[1].high) == pytest.approx((alone.low, alone.high))
    assert "in the slice sw" in result.verdict
    assert result.regressions[0].slice == "sw"
    assert "<svg" in result.to_html()


def test_small_slices_are_listed_and_can_be_required():
    table = pl.concat([counted(200, 20, 1780, part=1), counted(1, 0, 19, part=2)])
    lax, strict = (suffice.compare(table, margin=0.01, by="part", require_slices=flag) for flag in (False, True))
    assert (lax.gate, strict.gate) == ("pass", "inconclusive")
    assert "slices-unsettled" in codes(lax)
    assert strict.items_needed == strict.slices[1].items_needed * 2020 // 20


def test_a_required_slice_cannot_be_dropped():
    lost = counted(0, 0, 20, part="b").with_columns(new=pl.lit(None, pl.Int64))
    table = pl.concat([counted(200, 20, 1780, part="a"), lost])
    result = suffice.compare(table, by="part", require_slices=True, missing="drop")
    assert (result.gate, [entry.items for entry in result.slices]) == ("inconclusive", [2000, 0])


def test_a_slice_with_one_label_has_no_auc():
    rng = np.random.default_rng(0)
    truth = np.r_[rng.integers(2, size=200), [0] * 10]
    table = {"y": truth, "new": truth + rng.normal(size=210), "old": rng.normal(size=210), "s": [0] * 200 + [1] * 10}
    result = suffice.compare(table, truth="y", metric="auc", by="s")
    assert [(entry.status, entry.difference is None) for entry in result.slices] == [
        ("pass", False),
        ("inconclusive", True),
    ]


@pytest.mark.parametrize("sequential", [False, True])
@pytest.mark.parametrize("how", ["errored", "absent"])
def test_skipping_its_wrong_items_does_not_help_the_candidate(how, sequential):
    whole = long(counted(60, 100, 840))
    is_wrong = (pl.col("model") == "new") & (pl.col("score") == 0)
    spoilt = whole.with_columns(score=pl.when(~is_wrong).then("score")) if how == "errored" else whole.filter(~is_wrong)
    result = suffice.compare(spoilt, margin=0.01, sequential=sequential)
    assert result.gate == "inconclusive"
    assert result.low == pytest.approx(suffice.compare(whole, margin=0.01, sequential=sequential).low, abs=2e-3)
    assert ("candidate-incomplete" in codes(result)) == (how == "absent")
    assert result.regressions[0].candidate is None
    assert suffice.compare(spoilt, margin=0.01, missing="drop").gate == "pass"


def test_an_errored_baseline_does_not_help_the_candidate_either():
    table = counted(100, 0, 900).with_columns(old=pl.when(pl.col("old") == 1).then(1))
    assert suffice.compare(table).gate == "inconclusive"


def test_failures_of_a_score_without_bounds_block_a_pass():
    old = np.random.default_rng(0).normal(5, 1, 200)
    table = {"new": [None, *(old[1:] + np.linspace(0.5, 1.5, 199))], "old": old}
    result = suffice.compare(table)
    assert (result.status, result.gate, result.items_needed) == ("pass", "inconclusive", None)
    assert "keeps that from being a pass" in result.verdict
    assert suffice.compare(table, missing="drop").gate == "pass"


def test_regressions_are_the_items_that_went_from_right_to_wrong():
    result = suffice.compare({"id": list("abcd"), "new": [1, 0, 0, 1], "old": [1, 1, 0, 0]})
    assert [(entry.item, entry.baseline, entry.candidate) for entry in result.regressions] == [("b", 1, 0)]
    assert result.table.select("item", "difference").rows() == [("b", -1), ("d", 1)]


def test_cost_stands_beside_quality_and_can_be_required():
    rng, is_new = np.random.default_rng(0), np.repeat([1, 0], 500)
    table = long(counted(50, 5, 445)).with_columns(cost=2.0 - is_new, latency=rng.normal(9, 1, 1000) + is_new)
    cost, latency = suffice.compare(table).costs
    assert (cost.name, cost.candidate, cost.baseline, cost.increase) == ("cost", 1, 2, -1)
    paired = stats.ttest_rel(table["latency"][:500], table["latency"][500:]).confidence_interval()
    assert (latency.low, latency.high) == pytest.approx(tuple(paired))
    gates = {
        "costs.cost.increase < 0 and candidate_score > 0.9": "pass",
        "costs.latency.candidate < 1.05 * costs.latency.baseline": "fail",
        "difference > 0.09": "inconclusive",
    }
    assert {text: suffice.compare(table, require=text).gate for text in gates} == gates
    assert suffice.compare(table, candidate="old", require="items > 0").gate == "fail"


def test_copied_items_void_a_pass_until_they_are_clustered():
    table = counted(60, 20, 200, 20).with_row_index("question_id")
    table = pl.concat([table] * 4).with_row_index("item").sort("question_id")
    assert suffice.compare(table).gate == "inconclusive"
    assert suffice.compare(table, accept="repeated-rows").gate_waived == ("repeated-rows",)
    assert suffice.compare(table, cluster="question_id").gate == "pass"


def test_totals_tasks_and_battles_are_compared_too():
    totals = {"name": ["x", "a", "b"], "accuracy": [0.1, 0.7, 0.8], "cost": [1, 2, 3]}
    result = suffice.compare(totals, candidate="b", baseline="a", size=1000)
    assert (result.shape, result.gate, result.difference) == ("totals", "pass", pytest.approx(0.1))
    assert result.costs[0].increase == 1
    board = {"model": ["old", "new"], **{f"t{n}": [50 + n, 55 + n + n % 3] for n in range(12)}}
    result = suffice.compare(board)
    assert (result.shape, result.gate, result.difference) == ("tasks", "pass", pytest.approx(6))
    assert suffice.compare(board | {"t0": [50, None]}).gate == "inconclusive"
    battles = {"model_a": ["new", "old"] * 100, "model_b": ["x"] * 200}
    battles["winner"] = ["model_a", "model_b"] * 80 + ["model_b", "model_a"] * 20
    result = suffice.compare(battles, candidate="old", baseline="new")
    assert (result.gate, result.difference) == ("fail", pytest.approx(-2 * np.log(4), abs=0.01))


def test_a_sequential_gate_waits_for_the_candidate():
    table = long(counted(300, 100, 3600))
    begun = table.filter((pl.col("model") == "old") | (pl.col("item") < 1500))
    result = suffice.compare(begun, margin=0.01, sequential=True)
    assert (result.gate, result.items, result.dropped, result.rows) == ("pass", 1500, 2500, 5500)
    assert {"not-yet-run", "random-order-assumed"} <= codes(result)
    assert suffice.compare(begun, margin=0.01).gate == "inconclusive"


def test_grouped_items_void_a_sequential_pass():
    table = counted(300, 100, 1200, 400).with_columns(topic=pl.Series(["law", "art"] * 1000).shuffle(0))
    shuffled = suffice.compare(table, sequential=True)
    assert (shuffled.gate, "items-grouped" in codes(shuffled)) == ("pass", False)
    for column in ("topic", "old"):
        grouped = suffice.compare(table.sort(column), sequential=True)
        assert (grouped.gate, "items-grouped" in codes(grouped)) == ("inconclusive", True)
    accepted = suffice.compare(table.sort("topic"), sequential=True, accept="items-grouped")
    assert (accepted.gate, accepted.low) == ("pass", pytest.approx(shuffled.low))


def test_totals_that_lack_a_task_do_not_pass(tmp_path):
    for name, scores in (("old", {"a": 0.5, "b": 0.9}), ("new", {"a": 0.7})):
        log = {
            "results": {task: {"acc,none": score, "acc_stderr,none": 0.01} for task, score in scores.items()},
            "configs": {task: {"task": task} for task in scores},
            "n-samples": {task: {"original": 2000, "effective": 2000} for task in scores},
            "group_subtasks": {},
            "model_name": name,
            "config": {"model": "hf"},
        }
        (tmp_path / name).mkdir()
        (tmp_path / name / "results_2026-01-01T00-00-00.000000.json").write_text(json.dumps(log))
    result = suffice.compare(tmp_path)
    assert (result.status, result.gate, "tasks-left-out" in codes(result)) == ("pass", "inconclusive", True)
    assert suffice.compare(tmp_path, tasks="a").gate == "pass"


@pytest.mark.parametrize("scores", [[60.5, 85.0], ["60.5%", "85%"]])
def test_a_margin_that_may_mean_points_is_refused(scores):
    totals = {"model": ["new", "old"], "accuracy": scores, "n": [2000, 2000]}
    with pytest.raises(suffice.InputError, match=r"would allow 50 points. For 0.5 points, give 0.005"):
        suffice.compare(totals, score="accuracy", size="n", margin=0.5)
    assert suffice.compare(totals, score="accuracy", size="n", margin=0.005).gate == "fail"


def test_absent_tries_do_not_flatter_the_candidate():
    rng = np.random.default_rng(0)
    tries = pl.DataFrame(
        [
            (model, item, int(rng.random() < chance))
            for model, chance in (("new", 0.6), ("old", 0.7))
            for item in list(range(300)) * 5
        ],
        schema=["model", "item", "score"],
        orient="row",
    )
    is_kept = (pl.col("model") == "old") | pl.struct("model", "item").is_first_distinct()
    result = suffice.compare(tries.filter(is_kept | (pl.col("score") == 1)))
    assert (result.status, result.gate, "uneven-tries" in codes(result)) == ("pass", "inconclusive", True)
    assert "uneven-tries" not in codes(suffice.compare(tries.filter(is_kept)))


def test_missing_latencies_block_only_gates_on_them():
    table = long(counted(60, 20, 900)).with_columns(
        latency=pl.when((pl.col("model") == "old") | (pl.col("item") < 10)).then(1.0)
    )
    assert suffice.compare(table).gate == "pass"
    assert suffice.compare(table, require="costs.latency.candidate < 2").gate == "inconclusive"
    assert suffice.compare(table, require="costs.latency.candidate < 2", accept="costs-incomplete").gate == "pass"


@pytest.mark.parametrize("name", ["ter", "smape", "rmsle", "crps", "bits_per_byte", "failure_rate"])
def test_a_higher_loss_fails(name):
    old = np.random.default_rng(0).uniform(20, 40, 100)
    table = long(pl.DataFrame({"new": old + 10 + np.arange(100) % 3, "old": old})).rename({"score": name})
    assert suffice.compare(table, score=name).gate == "fail"


def test_a_stray_word_does_not_reverse_two_files(tmp_path):
    paths = [tmp_path / "sonnet-new.csv", tmp_path / "haiku.csv"]
    for path, right in zip(paths, (90, 60), strict=True):
        pl.DataFrame({"item": range(100), "score": (np.arange(100) < right) * 1}).write_csv(path)
    with pytest.raises(suffice.InputError, match="comes first"):
        suffice.compare(paths)
    assert suffice.compare(paths, candidate="haiku").gate == "fail"


def test_ratings_that_lose_the_margin_seldom_pass():
    """By enumeration: 3% of the items gain 1 and 2% lose 4, which is a loss of 0.05."""
    passing = np.zeros(2)
    for wins in range(11):
        for losses in range(4):
            old = np.arange(100) % 5 + 1.0
            new = old.copy()
            old[:wins], new[:wins] = 4, 5
            old[wins : wins + losses], new[wins : wins + losses] = 5, 1
            table = {"new": new, "old": old}
            gates = suffice.compare(table, margin=0.05), suffice.rank(table, require="pairs.new.old.difference > -0.05")
            chance = stats.multinomial.pmf([wins, losses, 100 - wins - losses], 100, [0.03, 0.02, 0.95])
            passing += chance * np.array([result.gate == "pass" for result in gates])
    assert (passing <= (0.025, 0.05)).all()
