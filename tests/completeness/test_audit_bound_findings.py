"""The findings and next steps of `audit` and `bound`, each on the smallest table that shows it."""

import pytest
from scipy import optimize

from suffice import audit, bound

FORMULA = {"response": "b + h", "unknown": "h", "constraint": "abs(h) <= 1", "threshold": 0}


def findings(result):
    return {finding.code: finding for finding in result.findings}


def test_a_model_that_covers_one_action_is_skipped():
    table = {"whole": [0, 1, 0, 1], "partial": [1, 1, None, None], "y": [0, 0, 1, 1]}
    result = audit(table, evidence="whole,partial", action="y", each=True, missing="drop")
    assert [model.model for model in result.models] == ["whole"]
    assert "partial" in findings(result)["models-skipped"].message


def test_a_resolution_makes_few_values_continuous():
    table = {"x": [0.5, 1.5, 2.5, 3.5], "y": [0, 1, 0, 1]}
    assert "few-values-continuous" not in findings(audit(table, evidence="x", action="y"))
    assert "few-values-continuous" in findings(audit(table, evidence="x", action="y", bins=2))


def test_a_glob_passes_over_the_action():
    result = audit({"assay_a": [0, 0, 1, 1], "assay_b": [0, 1, 1, 1]}, evidence="assay_*", action="assay_b")
    assert result.settings["evidence"] == ["assay_a"]
    assert "assay_b" in findings(result)["left-out-of-evidence"].message
    assert "witnesses" in result.to_dict()["next_steps"][0]


def test_a_truth_outside_its_interval_refutes_the_assumptions():
    result = bound({"b": [5, 5], "true": [5.5, -1]}, truth="true", require="certified_fraction > 0.5", **FORMULA)
    assert findings(result)["assumptions-refuted"].details == {"candidates": 1}
    assert (result.coverage, result.false_certificates, result.gate) == (0.5, 1, "inconclusive")
    assert result.to_dict()["next_steps"][0].startswith("Widen the assumptions")


def test_an_unknown_hides_the_column_of_its_name():
    result = bound({"b": [5], "h": [100]}, **FORMULA)
    assert "unknown-is-a-column" in findings(result)
    assert result.table["high"].to_list() == [6]


@pytest.mark.parametrize(
    ("code", "b", "constraint"),
    [("missing", None, "abs(h) <= 1"), ("unbounded", 5, "h <= b - 1 and b*h <= 9"), ("infeasible", 5, "b <= h <= 1")],
)
def test_each_cause_of_no_certificate_is_a_finding(code, b, constraint):
    result = bound({"b": [b, 0.5]}, **FORMULA | {"constraint": constraint})
    assert findings(result)[code].details["candidates"] == result.statuses[code] > 0
    assert result.table["status"][0] == code


def test_a_solver_that_fails_certifies_nothing(monkeypatch):
    joint = FORMULA | {"unknown": "h,k", "constraint": "abs(h + k) <= 1 and abs(k) <= 1"}
    assert bound({"b": [5]}, **joint).certified == 1
    monkeypatch.setattr(optimize, "linprog", lambda *_, **__: optimize.OptimizeResult(status=4))
    result = bound({"b": [5]}, **joint)
    assert (findings(result)["unsolved"].details, result.certified) == ({"candidates": 1}, 0)
