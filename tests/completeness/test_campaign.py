import re
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import suffice
from suffice import InputError
from suffice.completeness._campaign import learner

RNG = np.random.default_rng(0)
SCORE = RNG.normal(size=1500)
TRUTH = pl.DataFrame({"id": [f"{i:04}" for i in range(1500)], "score": SCORE, "y": SCORE + RNG.normal(0, 0.2, 1500)})
TRUTH = TRUTH.with_columns(hit=(pl.col("y") > 0.7).cast(pl.Int64))
LIBRARY = TRUTH.select("id", "score")
ELSEWHERE = TRUTH.drop("id").head(300)


@pytest.fixture
def file(tmp_path):
    return tmp_path / "a.campaign"


def init(file, library=LIBRARY, **options):
    return suffice.campaign("init", file, library, **{"id": "id", "evidence": "score", "action": "hit"} | options)


def answers(state, truth=TRUTH):
    return truth.join(state.to_measure, on="id", how="semi")


def finish(file, state, truth=TRUTH):
    while state.status in ("learning", "checking"):
        state = suffice.campaign("submit", file, answers(state, truth))
    return state


def codes(result):
    return {finding.code for finding in result.findings}


def test_the_whole_job_through_files(cli, tmp_path, file, monkeypatch):
    library, results, following = (tmp_path / name for name in ("library.csv", "results.csv", "next.csv"))
    LIBRARY.with_columns(pl.col("id").replace("0007", "=A1")).write_csv(library)
    goal = ["--id", "id", "--evidence", "score", "--action", "y > 0.7", "--batch", 96]
    assert cli("campaign", "init", file, library, *goal, "-o", following).status == 0
    assert pl.read_csv(following).shape == (96, 2)
    results.write_text(f"id,y\n'=A1,{TRUTH['y'][7]}\n")
    assert suffice.campaign("submit", file, results).measured == 1
    while cli("campaign", "status", file, "--require", "status == 'certified'").status:
        TRUTH.join(pl.read_csv(following, infer_schema=False), on="id", how="semi").write_csv(results)
        assert cli("campaign", "submit", file, results, "-o", following).status == 0
    monkeypatch.setattr(learner, "assess", None)
    state = suffice.campaign("status", file)
    decided = state.table.with_columns(actual=TRUTH["hit"]).filter(reason="certified")
    assert decided.height == state.decided > 700
    assert (decided["decision"] != decided["actual"]).mean() <= state.error_bound <= 0.05
    assert state.measured + state.decided + state.requested == 1500
    assert state.to_json() == suffice.campaign("status", file).to_json()
    assert "Bound from the draw" in state.to_html()
    assert suffice.campaign("status", file, require="decided > 0", confidence=0.99).gate == "inconclusive"


def test_simulate_plays_the_same_campaign(tmp_path, file):
    state = init(file, miss="1=0.1")
    assert "hits-needed" in codes(state)
    state = finish(file, state)
    played = suffice.campaign("simulate", tmp_path / "b", TRUTH, evidence="score", action="hit", miss="1=0.1")
    assert (played.status, played.decided, played.hits) == ("certified", state.decided, state.hits)
    assert played.simulation.cost == played.measured == 1500 - state.decided
    assert played.simulation.actual_rate == pytest.approx(1 - state.hits / TRUTH["hit"].sum())
    assert played.simulation.certify_cost < 1500


def test_misleading_labels_cost_measurements_and_not_the_promise(file):
    state = init(file, rounds=0, labelled=ELSEWHERE.with_columns(hit=1 - pl.col("hit")))
    assert state.status == "checking"
    state = finish(file, state)
    assert (state.status, state.decided, state.guarantee, len(state.attempts)) == ("insufficient", 0, None, 1)
    assert state.measured + state.requested == 1500


def test_useless_evidence_is_said_to_save_nothing(file):
    held = TRUTH.with_columns(pl.col("score").shuffle(0), hit=pl.when(pl.int_range(1500) < 200).then("hit"))
    state = init(file, held)
    assert state.measured == 200
    assert "no-saving-expected" in codes(state)


def test_untidy_results(file):
    asked = answers(init(file)).select("id", "hit")
    part = suffice.campaign("submit", file, asked.head(40))
    assert (part.measured, part.requested) == (40, asked.height - 40)
    again = suffice.campaign("submit", file, asked.head(40).vstack(pl.DataFrame({"id": ["x"], "hit": [1]})))
    assert (again.measured, again.used, again.dropped) == (40, 0, 41)
    assert {"repeated", "unmatched-ids"} <= codes(again)
    before, flipped = file.read_bytes(), asked.with_columns(hit=1 - pl.col("hit"))
    for table, message in [
        (flipped, "contradict"),
        (asked.tail(1).vstack(flipped.tail(1)), "contradict"),
        ({"id": ["x"], "hit": [1]}, "No id"),
        (asked.tail(1).with_columns(hit=pl.lit("failed")), "failed measurement"),
    ]:
        with pytest.raises(InputError, match=message):
            suffice.campaign("submit", file, table)
    assert file.read_bytes() == before
    failed = suffice.campaign("submit", file, TRUTH.select("id", hit=pl.lit(None, pl.Int64)))
    assert failed.failed == asked.height - 40
    assert "failed-measurements" in codes(failed)
    late = suffice.campaign("submit", file, asked.with_columns(pl.col("hit").replace_strict({0: "no", 1: "yes"})))
    assert (late.failed, late.measured, len(late.found)) == (0, asked.height, 2)
    assert late.history[-1].hits == asked["hit"].sum()
    assert "new-action" in codes(suffice.campaign("submit", file, answers(late).head(1).with_columns(hit=2)))


@pytest.mark.parametrize(
    ("hit", "earlier", "later"),
    [
        ("1", [], ["no", "lost"]),
        ("active", [], ["inactive", "Inconclusive"]),
        ("active", ["inactive", "active"], ["actve"]),
        ("1", ["0", "1"], ["-1"]),
    ],
)
def test_under_miss_an_odd_result_never_passes_for_a_safe_row(file, hit, earlier, later):
    ids = init(file, miss={hit: 0.1}).to_measure["id"]
    if earlier:
        suffice.campaign("submit", file, {"id": ids[:2], "hit": earlier})
    results = file.with_name("results.csv")
    pl.DataFrame({"id": ids[-len(later) :], "hit": later}).write_csv(results)
    for text in (None, "id"):
        with pytest.raises(InputError, match=f"'{later[-1]}' beside"):
            suffice.campaign("submit", file, results, text=text)
    suffice.campaign("submit", file, results, text="hit")
    assert "several-non-hits" in codes(suffice.campaign("status", file))


@pytest.mark.parametrize("odd", ["failed", "actve"])
def test_an_odd_word_does_not_pass_for_a_safe_row_under_an_expression(file, odd):
    ids = init(file, action="outcome == 'active'", miss={True: 0.1}).to_measure["id"]
    results = {"id": ids[:3], "outcome": ["active", "inactive", odd]}
    with pytest.raises(InputError, match=f"'{odd}' beside"):
        suffice.campaign("submit", file, results)
    state = suffice.campaign("submit", file, results, na=odd)
    assert (state.hits, state.measured, state.failed) == (1, 2, 1)


def test_errors_found_later_never_tighten_the_bound(file):
    state = finish(file, init(file))
    wrong = state.table.filter(reason="certified").head(10).select("id", hit=1 - pl.col("decision"))
    later = suffice.campaign("submit", file, wrong, require="status == 'certified'")
    assert (later.error_bound > state.error_bound, later.gate) == (True, "inconclusive")


def test_symbols_that_differ_by_case_are_two_actions(file):
    ids = init(file).to_measure["id"]
    state = suffice.campaign("submit", file, {"id": ids[:4], "hit": ["Co", "CO", "iron", "Iron "]})
    assert sorted(state.found.values()) == [1, 1, 2]


@pytest.mark.parametrize("works", [True, False])
def test_failed_checks_are_asked_for_once_more(file, works):
    drawn = answers(init(file, rounds=0, labelled=ELSEWHERE))
    state = suffice.campaign("submit", file, drawn.with_columns(hit=pl.when(pl.int_range(pl.len()) >= 40).then("hit")))
    assert (state.status, sorted(state.to_measure["id"])) == ("checking", sorted(drawn["id"][:40]))
    state = suffice.campaign("submit", file, answers(state).with_columns(hit=pl.when(works).then("hit")))
    assert (state.status, len(state.attempts)) == ("certified" if works else "insufficient", 1)


def test_a_failed_draw_trains_the_model_for_another_attempt(file):
    state = finish(file, init(file, rounds=0, labelled={"score": [-1, 1.5, 3], "hit": [1, 0, 0]}))
    assert state.status == "certified"
    assert [attempt.alpha for attempt in state.attempts] == pytest.approx([0.045, 0.0045])
    assert (
        state.table.with_columns(TRUTH["hit"]).filter(pl.col("decision") != pl.col("hit")).height < 0.05 * state.decided
    )
    assert suffice.campaign("status", file).decided == state.decided


def test_a_draw_that_is_shown_to_mislead_decides_nothing(file):
    state = init(file, rounds=0, labelled=ELSEWHERE)
    unasked = TRUTH.join(state.to_measure, on="id", how="anti").filter(pl.col("score").is_between(-0.6, 0))
    suffice.campaign("submit", file, unasked.with_columns(hit=1 - pl.col("hit")))
    assert suffice.campaign("submit", file, answers(state)).decided == 0


def test_discarding_a_rare_action_is_no_success(file):
    truth = TRUTH.with_columns(pl.col("score").shuffle(0), hit=(pl.col("y") > 2.5).cast(pl.Int64))
    finish(file, init(file, truth.drop("hit"), rounds=2), truth)
    state = suffice.campaign("status", file, require="status == 'certified'")
    assert (state.status, state.gate) == ("certified", "inconclusive")
    assert "no-better-than-constant" in codes(state)


def test_a_hit_that_never_appears_is_pointed_out(file):
    assert "no-hits-yet" in codes(suffice.campaign("submit", file, answers(init(file, miss="active=0.1"))))


def test_measuring_decided_rows_restates_or_refutes_the_guarantee(file):
    state = finish(file, init(file, rounds=0, labelled=ELSEWHERE))
    decided = state.table.filter(reason="certified").select("id", hit="decision")
    left = suffice.campaign("submit", file, decided.head(-100), require="status == 'certified'")
    assert (left.decided, left.gate) == (100, "inconclusive")
    assert "decided-rows-measured" in codes(left)
    assert "of the 100 decided rows that are still unmeasured" in left.guarantee
    copy = Path(shutil.copy(file, file.with_name("copy")))
    assert "has since been measured" in suffice.campaign("submit", copy, decided).verdict
    refuted = suffice.campaign("submit", file, decided.tail(99).with_columns(hit=1 - pl.col("hit")))
    assert (refuted.status, refuted.decided) == ("insufficient", 0)
    assert "campaign-refuted" in codes(refuted)


def test_a_goal_out_of_reach_names_the_nearest(file):
    with pytest.raises(InputError, match="too small") as refusal:
        init(file, risk=0.001)
    assert not file.exists()
    nearest = float(re.search(r"risk.(0\.\d+)", str(refusal.value))[1])
    with pytest.raises(InputError, match="too small"):
        init(file, risk=0.95 * nearest)
    assert init(file, risk=nearest).status == "learning"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"risk": 0.1, "miss": "1=0.1"}, "one goal"),
        ({"miss": "1=0.001"}, "too small"),
        ({"rounds": 0}, "two actions"),
        ({"library": LIBRARY.vstack(LIBRARY.head(1))}, "repeated id"),
        ({"library": TRUTH}, "simulate"),
        ({"action": "y >"}, "expression"),
    ],
)
def test_refusals(file, options, message):
    with pytest.raises(InputError, match=message):
        init(file, **options)


def test_submissions_at_once_are_both_kept_and_an_edit_shows(file):
    asked = answers(init(file))
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda part: suffice.campaign("submit", file, part), [asked[:20], asked[20:50]]))
    assert suffice.campaign("status", file).measured == 50
    with closing(sqlite3.connect(file)) as connection, connection:
        connection.execute("update entries set body = replace(body, '0.05', '0.5')")
    with pytest.raises(InputError, match="tampered"):
        suffice.campaign("status", file)


def test_a_judges_label_and_confidence_among_twenty_classes(file):
    rng = np.random.default_rng(1)
    actual, confidence = rng.integers(20, size=3000), rng.beta(4, 1, 3000)
    guess = np.where(rng.random(3000) < np.clip(2 * (0.7 - confidence), 0.003, 1), (actual + 1) % 20, actual)
    truth = pl.DataFrame({"id": range(3000), "guess": guess, "confidence": confidence, "hit": actual})
    state = finish(file, init(file, truth.drop("hit"), evidence="guess,confidence"), truth)
    assert state.decided > 1500


def test_a_yes_or_no_judge_is_doubted_where_it_is_unsure_whatever_it_says(file):
    seen = np.random.default_rng(2).normal(size=1500)
    library = LIBRARY.select("id", judge=pl.Series(seen > 0), confidence=pl.Series(abs(seen)))
    only_false_yeses = library.drop("id").with_columns(hit=pl.Series(seen > 0.3))
    asked = init(file, library, evidence="judge,confidence", labelled=only_false_yeses, batch=300).to_measure
    assert asked["confidence"].max() < 0.6


def test_a_file_of_format_1_makes_the_same_decisions(file):
    shutil.copy(Path(__file__).parents[1] / "stored" / "campaign-1.campaign", file)
    state = suffice.campaign("status", file)
    assert (state.status, state.measured, state.decided) == ("certified", 138, 262)
    decided = state.table.filter(reason="certified")
    assert (decided["decision"] == (decided["score"] >= 300)).all()
