"""Findings of the verbs that make and use certificates, each raised by its cause and not without it."""

import polars as pl
import pytest

import suffice

CLAIM = {"evidence": "assay", "action": "toxic"}
LABELLED = pl.DataFrame(
    {"assay": ["low", "high", "mid", "mid"] * 200, "retest": [0, 0, 1, 2] * 200, "toxic": [0, 1, 0, 1] * 200}
)
PRICES = {"acquire_cost": 10, "error_cost": 100}


def codes(result):
    return {finding.code for finding in result.findings}


@pytest.fixture(scope="module")
def certificate():
    return suffice.certify(LABELLED, **CLAIM, risk=0.05, miss={1: 0.1})


def test_certify_says_what_it_assumed_and_ignored(certificate):
    result = suffice.certify(LABELLED, **CLAIM, min_support=3)
    assert codes(result) - codes(certificate) == {"default-risk", "options-unused"}
    assert result.settings["risk"] == 0.05


def test_decide_keeps_a_column_whose_name_it_needs(certificate):
    result = suffice.decide(certificate, LABELLED.with_columns(reason=pl.lit("mine")))
    assert codes(result) == {"renamed-columns"}
    assert set(result.table["reason_input"]) == {"mine"}


def test_monitor_says_what_it_could_not_check(certificate):
    marked = LABELLED.with_columns(spot_check=True)
    assert codes(suffice.monitor(certificate, LABELLED, sample="all")) == set()
    assert codes(suffice.monitor(certificate, LABELLED)) == {"not-checked"}
    assert codes(suffice.monitor(certificate, marked, sample="all")) == {"marks-ignored"}
    pending = marked.with_columns(toxic=pl.when(pl.int_range(pl.len()) > 0).then("toxic"))
    assert codes(suffice.monitor(certificate, pending)) == {"not-checked", "spot-checks-unmeasured"}


@pytest.mark.parametrize(("risk", "is_raised"), [(0.001, True), (0.1, False)])
def test_replay_says_when_splits_certify_nothing(risk, is_raised):
    assert ("often-insufficient" in codes(suffice.replay(LABELLED, **CLAIM, risk=risk, splits=2))) == is_raised


@pytest.mark.parametrize(
    ("rows", "options", "code"),
    [
        (LABELLED, {"policy": "oracle"}, "oracle-is-a-bound"),
        (LABELLED, {"goal": 0.999}, "goal-barely-reached"),
        (LABELLED, {"risk": 0.1}, "limits-need-prices"),
        (LABELLED, {"risk": 0.001, **PRICES}, "plan-insufficient"),
        (LABELLED.with_columns(pl.col("retest").replace(0, None)), {}, "empty-probes"),
    ],
)
def test_complete_qualifies_its_answer(rows, options, code):
    assert code in codes(suffice.complete(rows, **CLAIM, probes="retest", splits=2, **options))
    assert code not in codes(suffice.complete(LABELLED, **CLAIM, probes="retest", splits=2))


def test_next_steps_reach_the_json(certificate):
    assert "suffice decide" in certificate.to_dict()["next_steps"][0]
    short = suffice.certify(LABELLED.head(40), **CLAIM, risk=0.01)
    assert short.next_steps[0].startswith("Label more candidates")
