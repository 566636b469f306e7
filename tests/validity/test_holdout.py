import json
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import suffice
from suffice._core._store import read_store
from suffice.validity._holdout.ladder import LEDGER, climb

LABELS = np.arange(200) % 2


def wrong_on(count, start=0):
    return {"id": range(200), "guess": np.where((np.arange(200) - start) % 200 < count, 1 - LABELS, LABELS)}


@pytest.fixture
def ledger(tmp_path):
    suffice.holdout("init", tmp_path / "h.ledger", {"id": range(200), "label": LABELS}, final_share=0, budget=12)
    return tmp_path / "h.ledger"


def boosted(labels, rng, is_kept):
    """Submit random guesses, and take the majority of those that the leaderboard seems to like."""
    guesses = rng.integers(2, size=(400, len(labels)))
    kept = np.array([guess for guess in guesses if is_kept(guess)])
    return (kept.mean(axis=0) + rng.uniform(-1e-6, 1e-6, len(labels)) > 0.5).astype(int)


def test_the_boosting_attack_has_its_published_effect_with_and_without_the_ladder():
    def attack(seed):
        rng, state = np.random.default_rng(seed), [None, None]
        labels = rng.integers(2, size=4000)

        def climbs(guess):
            losses = (guess != labels) * 1.0
            released = climb(losses, *state, None)
            state[:] = state if released is None else (released, losses)
            return released is not None

        return [
            (boosted(labels, rng, rule) != labels).mean()
            for rule in (lambda each: (each != labels).mean() <= 0.5, climbs)
        ]

    assert np.mean([attack(seed) for seed in range(10)], axis=0) == pytest.approx([0.428, 0.486], abs=0.006)


def test_the_attack_stays_near_chance_through_the_ledger(tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "h"
    labels = rng.integers(2, size=4000)
    suffice.holdout("init", path, {"label": labels}, budget=401, final_share=0)
    majority = boosted(labels, rng, lambda guess: suffice.holdout("submit", path, {"guess": guess}).accepted)
    assert (majority != labels).mean() > 0.475
    assert not suffice.holdout("submit", path, {"guess": majority}).accepted


def test_both_ladders_by_hand(ledger, tmp_path):
    # Two errors fewer but on other items is within a standard error; two fewer on the same items is not.
    results = [suffice.holdout("submit", ledger, each) for each in (wrong_on(60), wrong_on(58, 100), wrong_on(58))]
    assert [(each.accepted, each.best_score) for each in results] == [(True, 0.7), (False, 0.7), (True, 0.71)]
    suffice.holdout("init", tmp_path / "fixed", {"id": range(200), "label": LABELS}, final_share=0, step=0.05)
    results = [suffice.holdout("submit", tmp_path / "fixed", wrong_on(count)) for count in (62, 50, 43)]
    assert [(each.accepted, each.best_loss) for each in results] == [(True, 0.3), (False, 0.3), (True, 0.2)]


def test_nothing_tells_one_rejected_score_from_another(ledger, tmp_path):
    suffice.holdout("submit", ledger, wrong_on(20))
    other = shutil.copy(ledger, tmp_path / "other")
    near, far = (
        suffice.holdout("submit", path, wrong_on(count)).to_dict() for path, count in ((ledger, 21), (other, 190))
    )
    assert near | {"head": ""} == far | {"head": ""}
    with closing(sqlite3.connect(ledger)) as connection:
        body, payload = connection.execute("select body, payload from entries where number = 2").fetchone()
    assert (set(json.loads(body)), json.loads(body)["released"], payload) == (
        {"name", "predictions", "released", "time"},
        None,
        b"",
    )


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"id": range(199), "guess": LABELS[:199]}, "no prediction for 1 item"),
        ({"id": range(1, 201), "guess": LABELS}, "that the ledger lacks"),
        ({"id": [0] * 200, "guess": LABELS}, "repeated id"),
        ({"id": range(200), "guess": [None, *LABELS[1:]]}, "no prediction"),
        ({"id": range(200), "guess": LABELS * 0.7}, "whole numbers"),
        ({"key": range(200), "guess": LABELS}, "no column 'id'"),
    ],
)
def test_a_malformed_submission_costs_nothing(ledger, table, message):
    with pytest.raises(suffice.InputError, match=message):
        suffice.holdout("submit", ledger, table)
    assert suffice.holdout("status", ledger).remaining == 12


def test_concurrent_submitters_cannot_overspend(ledger):
    def submit(count):
        try:
            return suffice.holdout("submit", ledger, wrong_on(count)).submissions
        except suffice.InputError as error:
            return "spent" if "budget" in str(error) else error

    with ThreadPoolExecutor(8) as pool:
        numbers = list(pool.map(submit, range(20, 40)))
    assert (sorted(each for each in numbers if each != "spent"), numbers.count("spent")) == (list(range(1, 13)), 8)
    assert suffice.holdout("status", ledger).intact


def test_a_kill_in_mid_write_leaves_the_ledger_whole(ledger):
    head = suffice.holdout("submit", ledger, wrong_on(50)).head
    killed = (
        "import os, sys, pathlib; from suffice._core._store import extend_store\n"
        "from suffice.validity._holdout.ladder import LEDGER\n"
        "with extend_store(pathlib.Path(sys.argv[1]), LEDGER) as ledger:\n"
        "    ledger.append({}, bytes(20_000_000)); os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", killed, ledger]).returncode == 9
    assert ledger.stat().st_size > 1_000_000
    assert suffice.holdout("status", ledger).head == head


@pytest.mark.parametrize(
    "change",
    [
        "update entries set body = replace(body, '12', '99') where number = 0",
        "update entries set payload = replace(cast(payload as text), '0.0', '1.0') where number = 0",
        "delete from entries where number = 1",
        "delete from entries where number = 2",
    ],
)
def test_tampering_shows(ledger, change, cli):
    for count in (50, 60):
        suffice.holdout("submit", ledger, wrong_on(count))
    with closing(sqlite3.connect(ledger)) as connection, connection:
        connection.execute(change)
    assert cli("holdout", "status", ledger).status == 1
    with pytest.raises(suffice.InputError, match="tampered"):
        suffice.holdout("submit", ledger, wrong_on(1))


def test_a_rolled_back_ledger_shows_against_a_kept_head(ledger, tmp_path):
    copy = shutil.copy(ledger, tmp_path / "copy")
    head = suffice.holdout("submit", ledger, wrong_on(50)).head
    assert [suffice.holdout("status", path, expect=head).intact for path in (ledger, copy)] == [True, False]


def test_the_final_split_opens_once(tmp_path):
    path = tmp_path / "h"
    suffice.holdout("init", path, {"id": range(200), "label": LABELS}, final_share=0.5)
    public = suffice.holdout("submit", path, wrong_on(40), require="best_score > 0.5")
    final = suffice.holdout("submit", path, wrong_on(40), final=True, require="final.score > 0.5")
    assert (public.best_score + final.final.score) / 2 == pytest.approx(0.8)
    expected = stats.binomtest(round(100 * final.final.score), 100).proportion_ci(method="wilson")
    assert ((final.final.low, final.final.high), public.gate, final.gate) == (
        pytest.approx(expected),
        "inconclusive",
        "pass",
    )
    assert suffice.holdout("submit", path, wrong_on(40), final=True).final == final.final
    for options in ({"final": True}, {}):
        with pytest.raises(suffice.InputError, match="closed"):
            suffice.holdout("submit", path, wrong_on(3), **options)
    assert "The Ladder" in final.to_html()


def test_other_metrics_and_spellings(tmp_path):
    truth = np.random.default_rng(0).uniform(0, 10, 1000)
    cases = {
        "mae": (truth, truth + 1, 1),
        "brier": (np.where(truth > 5, "toxic", "safe"), np.where(truth > 5, 0.8, 0.2), 0.04),
    }
    cases["accuracy"] = (np.where(truth > 5, "yes", "no"), truth > 5, 1)
    for metric, (labels, guesses, score) in cases.items():
        suffice.holdout("init", tmp_path / metric, {"label": labels}, metric=metric)
        assert suffice.holdout("submit", tmp_path / metric, {"p": guesses}).best_score == pytest.approx(score, rel=0.01)


def test_other_files_are_left_alone(ledger, tmp_path):
    with pytest.raises(suffice.InputError, match="never replaced"):
        suffice.holdout("init", ledger, {"label": LABELS})
    with pytest.raises(suffice.InputError, match="fixed by init"):
        suffice.holdout("submit", ledger, wrong_on(1), budget=1000)
    (tmp_path / "text").write_text("not a database, but long enough to be taken for one" * 9)
    with pytest.raises(suffice.InputError, match="not a database"):
        suffice.holdout("status", tmp_path / "text")
    with closing(sqlite3.connect(ledger)) as connection:
        connection.execute("pragma user_version = 2")
    with pytest.raises(suffice.InputError, match="newer"):
        suffice.holdout("status", ledger)


def test_a_study_submits_to_a_ledger_beside_it(ledger, tmp_path):
    (tmp_path / "p.csv").write_text("id,guess\n" + "".join(f"{row},0\n" for row in range(200)))
    (tmp_path / "s.toml").write_text(
        '[[step]]\nrun = "holdout"\ncommand = "submit"\nledger = "h.ledger"\ntable = "p.csv"\n'
    )
    suffice.run(tmp_path / "s.toml", output=tmp_path / "package")
    assert suffice.holdout("status", ledger).best_score == 0.5
    with pytest.raises(suffice.InputError, match="run_code"):
        suffice.verify(tmp_path / "package", recompute=True)


def test_a_ledger_of_the_first_format_opens_and_goes_on(tmp_path):
    path = shutil.copy(Path(__file__).parents[1] / "stored/holdout-1.ledger", tmp_path)
    assert [(each.accepted, each.best_score) for each in suffice.holdout("status", path).history] == [
        (True, 0.5),
        (False, 0.5),
    ]
    assert suffice.holdout("submit", path, {"id": range(40), "guess": LABELS[:40]}).best_score == 1


def test_a_closed_ledger_of_the_first_format_opens_and_is_written_the_same_today(tmp_path):
    stored, path = shutil.copy(Path(__file__).parents[1] / "stored/holdout-1-closed.ledger", tmp_path), tmp_path / "new"
    labels = np.arange(40.0)
    guesses = labels + (labels % 7) ** 2 / 10
    suffice.holdout("init", path, {"label": labels}, metric="mae", final_share=0.5)
    for values, final in ((guesses, False), (guesses[::-1].copy(), False), (guesses, True)):
        result = suffice.holdout("submit", path, {"guess": values}, final=final)
    before, now = (read_store(Path(file), LEDGER).entries[-1].body["estimate"] for file in (stored, path))
    assert now == pytest.approx(before)
    final = suffice.holdout("status", stored).final
    assert (final.low, final.high) == pytest.approx((result.final.low, result.final.high))


def test_a_repeat_is_free_and_says_so(ledger):
    first, again = (suffice.holdout("submit", ledger, wrong_on(50)) for _ in range(2))
    assert ([finding.code for finding in again.findings], again.head) == (["repeated"], first.head)
    assert again.verdict.startswith("That was accepted before")
    assert "--expect" in again.to_dict()["next_steps"][0]


def test_scikit_learns_names_are_stored_as_ours(tmp_path):
    made = suffice.holdout("init", tmp_path / "h", {"label": LABELS}, metric="neg_brier_score", final_share=0)
    assert (made.metric, [finding.code for finding in made.findings]) == ("brier", ["loss-not-negated"])
    assert suffice.holdout("submit", tmp_path / "h", {"p": [0.5] * 200}).best_score == 0.25
    with pytest.raises(suffice.InputError, match="must be accuracy, brier or mae"):
        suffice.holdout("init", tmp_path / "other", {"label": LABELS}, metric="roc_auc")
