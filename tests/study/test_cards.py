"""The card fits the study: a screen, a release, or a rule's decisions."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import suffice

SCREEN = """
[[step]]
run = "campaign"
command = "status"
file = "a.campaign"
require = "status == 'certified'"
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def truth():
    rng = np.random.default_rng(0)
    score = rng.normal(size=2000)
    return pl.DataFrame({"id": range(2000), "score": score, "hit": (score + rng.normal(0, 0.2, 2000) > 1).astype(int)})


def run(text, **options):
    Path("study.toml").write_text(text)
    return suffice.run("study.toml", **options)


def started(truth, **goal):
    return suffice.campaign("init", "a.campaign", truth.drop("hit"), id="id", evidence="score", action="hit", **goal)


def submitted(truth, state):
    return suffice.campaign("submit", "a.campaign", truth.join(state.to_measure, on="id", how="semi"))


@pytest.mark.parametrize("goal", [{"risk": 0.03}, {"miss": {1: 0.2}}])
def test_a_campaign_fills_the_card_and_is_replayed(truth, goal):
    state = started(truth, **goal)
    early = run(SCREEN)
    assert (early.gate != "pass", early.claim) == (True, "open")
    assert early.decision.startswith("Do not act on unmeasured rows")
    while state.requested:
        state = submitted(truth, state)
    result = run(SCREEN, output="package")
    screen, measured = result.card.screen, state.table.filter(reason="measured")
    assert (result.claim, screen.measured, screen.decided) == ("supported", measured.height, 2000 - measured.height)
    assert screen.found["1"] == truth.join(measured, on="id", how="semi")["hit"].sum()
    assert ("Hits missed, at most" if "miss" in goal else "Errors, at most") in Path("package/summary.md").read_text()
    assert suffice.verify("package", recompute=True).intact
    suffice.campaign("submit", "a.campaign", truth)
    assert not suffice.verify("package", recompute=True).intact


def test_a_step_that_changes_a_campaign_is_not_recomputed_unasked(truth):
    truth.drop("hit").write_csv("library.csv")
    options = 'table = "library.csv"\nid = "id"\nevidence = "score"\naction = "hit"'
    run(f'[[step]]\nrun = "campaign"\ncommand = "init"\nfile = "a.campaign"\n{options}', output="package")
    with pytest.raises(suffice.InputError, match="may change a file"):
        suffice.verify("package", recompute=True)


def test_the_error_of_each_decision_is_on_the_card(truth):
    truth.write_csv("known.csv")
    result = run('[[step]]\nrun = "certify"\ntable = "known.csv"\nevidence = "score"\naction = "hit"\nrisk = 0.1')
    called = {outcome.decision: outcome for outcome in result.results["certify"].by_decision}
    worst = result.card.decisions[0]
    assert (worst.action, worst.decided, worst.wrong) == ("1", called[1].rows, called[1].wrong)
    assert f"{worst.wrong:,} of {worst.decided:,} such calls" in result.to_markdown()


def test_a_release_shows_its_difference_and_a_slice_that_is_worse():
    item = np.arange(1000)
    group = np.select([item < 3, item < 200], ["tiny", "small"], "large")
    new, old = np.where(item < 200, item % 2, 1), np.where(item < 200, 1, item % 4 > 0)
    pl.DataFrame({"new": new, "old": old, "group": group}).write_csv("results.csv")
    text = """[[step]]
run = "compare"
table = "results.csv"
candidate = "new"
baseline = "old"
margin = 0.01
by = "group"
"""
    result = run(text)
    release = result.card.release
    assert (release.overall.value, release.overall.status) == (pytest.approx(0.1), "pass")
    assert {part.name: part.status for part in release.slices} == {
        "tiny": "inconclusive",
        "small": "fail",
        "large": "pass",
    }
    assert (result.claim, result.decision) == ("refuted", "Keep old. Do not release new.")
    assert "tiny" not in [part.name for part in run(text, redact=True).card.release.slices]
