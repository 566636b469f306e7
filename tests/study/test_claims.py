"""A study's verdict describes the decision, and no pass survives what another of its steps shows."""

import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from scipy import stats

import suffice
from suffice.stats._metrics import ACCURACY, Target
from suffice.study._score import _checked, _estimated
from suffice.study._study import DeclaredScore

VENDOR = """
[claim]
title = "The vendor's model meets its claim"
table = "pilot.csv"
truth = "label"
{prediction}
declared_score = {declared}
{more}
[[step]]
run = "rank"
models = "vendor"
"""
SHIFTED = """
[claim]
evidence = "score"
action = "y"
require = "certified_fraction >= 0.2"
{more}
[[step]]
run = "certify"
table = "known.csv"
risk = 0.1
require = "status == 'guaranteed'"
[[step]]
run = "decide"
table = "new.csv"
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(suffice.RunResult, "to_html", lambda *_: "")  # Charts are slow, and tested elsewhere.


def run(text, **options):
    Path("study.toml").write_text(text)
    return suffice.run("study.toml", **options)


def vendor(declared, more="", prediction='prediction = "vendor"', **options):
    """It is right on 400 of 500 rows, with an F1 of 0.8."""
    row = np.arange(500)
    pl.DataFrame({"label": row % 2, "vendor": np.where(row < 400, row % 2, 1 - row % 2)}).write_csv("pilot.csv")
    return run(VENDOR.format(declared=declared, more=more, prediction=prediction), **options)


@pytest.mark.parametrize(
    ("declared", "claim"),
    [
        ("0.93", "refuted"),
        ('{ value = 93, metric = "accuracy" }', "refuted"),
        ('{ value = 0.93, metric = "f1" }', "refuted"),
        ('{ value = 0.05, metric = "mean_absolute_error" }', "refuted"),
        ("0.81", "open"),
        ("0.7", "supported"),
    ],
)
def test_a_declared_score_is_tested(declared, claim):
    result = vendor(declared)
    assert (result.claim, result.gate) == (claim, None)
    assert ("claim-refuted" in [finding.code for finding in result.findings]) == (claim == "refuted")


def test_a_refuted_claim_leads_while_the_gate_judges_the_requirement_as_written():
    result = vendor("0.93", 'require = "score >= 0.7"')
    low, high = stats.binomtest(400, 500).proportion_ci()
    assert (result.gate, result.claim) == ("pass", "refuted")
    assert result.verdict.startswith(
        f"The declared accuracy of 93% is refuted: it measures 80% ({low:.1%} to {high:.1%})"
    )
    assert result.requirements[0].sentence.startswith("The score must be at least 70%: it is 80% (")
    summary = result.to_markdown()
    assert "**Refuted.**" in summary
    assert not any(word in summary for word in ("n/a", "Suffices", "needs action", "Certified"))


def test_a_rank_step_checks_a_declared_score_too():
    assert vendor("0.93", prediction="").claim == "refuted"


def test_a_score_in_another_metric_is_not_taken_for_ours():
    result = vendor('{ value = 0.7, metric = "sensitivity" }', 'require = "score >= 0.7"')
    assert (result.gate, result.claim) == ("pass", "open")
    assert "claim-unchecked" in [finding.code for finding in result.findings]


@pytest.mark.parametrize(("accuracy", "wrong"), [(0.9, "refuted"), (0.899, "supported")])
def test_a_declared_score_is_seldom_judged_wrongly(accuracy, wrong):
    def status(right):
        predicted = (np.arange(300) < right).astype(float)
        measured = _estimated("accuracy", ACCURACY, Target(np.ones(300), (0, 1)), predicted, None, 0, 0.95)
        return _checked(DeclaredScore(value=0.9), measured, ACCURACY, frozenset()).status

    assert sum(stats.binom.pmf(right, 300, accuracy) for right in range(240, 301) if status(right) == wrong) <= 0.025


def test_a_score_on_few_of_the_rows_passes_nothing_unless_that_is_accepted():
    truth = np.random.default_rng(0).normal(size=400)
    guess = pl.Series(truth + np.linspace(-0.05, 0.05, 400)).scatter(range(60, 400), None)
    pl.DataFrame({"pred": guess, "truth": truth}).write_csv("rows.csv")
    study = (
        '[claim]\ntable="rows.csv"\nevidence="pred"\ntruth="truth"\naction="truth > 0"\nbins=2\nrequire="score<=0.5"'
    )
    result = run(study)
    assert (result.gate, "score-incomplete" in [finding.code for finding in result.findings]) == ("inconclusive", True)
    waived = run(study, accept="score-incomplete", output="package")
    assert (waived.gate, waived.gate_waived) == ("pass", ("score-incomplete",))
    assert "Waived: " in waived.to_markdown()
    assert suffice.verify("package", recompute=True).intact


def test_a_later_step_voids_an_earlier_pass():
    rng = np.random.default_rng(0)
    score = rng.random(2000)
    pl.DataFrame({"score": score, "y": (score > 0.5) ^ (rng.random(2000) < 0.02)}).write_csv("known.csv")
    pl.DataFrame({"score": rng.uniform(0.4, 0.6, 500)}).write_csv("new.csv")
    result = run(SHIFTED.format(more=""), output="package")
    assert [requirement.gate for requirement in result.requirements] == ["inconclusive"] * 2
    assert (result.claim, result.results["certify"].gate) == ("open", "inconclusive")
    assert "distribution-shift" in ElementTree.parse("package/junit.xml").find(".//failure").text
    waived = run(SHIFTED.format(more='accept = "distribution-shift"'))
    assert (waived.gate, waived.claim, waived.gate_waived) == ("pass", "supported", ("distribution-shift",))


@pytest.mark.parametrize("figure", ["card.score.value", "steps.rank.result.models[0].score"])
def test_a_gate_on_a_run_judges_intervals(figure):
    gates = [vendor("0.8", require=f"{figure} >= {bound}").gate for bound in (0.7, 0.79, 0.9)]
    assert gates == ["pass", "inconclusive", "fail"]


def test_an_input_in_the_earlier_package_is_not_deleted(study):
    path = study()
    suffice.run(path, output="package")
    kept = shutil.copy("package/tables/audit.candidates.csv", "before.csv")
    text = '[claim]\ntable = "package/tables/audit.candidates.csv"\nevidence = "a"\naction = "action"'
    with pytest.raises(suffice.InputError, match=r"would delete .*audit\.candidates\.csv"):
        run(text, output="package")
    with pytest.raises(suffice.InputError, match="which is an input"):
        run(text, markdown="package/tables/audit.candidates.csv")
    assert pl.read_csv("package/tables/audit.candidates.csv").equals(pl.read_csv(kept))


def test_a_table_is_stored_once(study, tmp_path):
    suffice.run(study('[[step]]\nrun = "audit"\noutput = "rows.parquet"'), output="package")
    stored = sorted(path.name for path in (tmp_path / "package").glob("*/*"))
    assert stored == ["audit.fibers.csv", "rows.parquet"]
