"""Cells and columns that a reader could take for something else, through the verbs that meet them."""

import polars as pl
import pytest

import suffice
from suffice import InputError

SCORES = {"a": [1, 1, 0, 1] * 5, "b": [0, 1, 0, 0] * 5}
KNOWN = {"flag": [True, False] * 100, "y": [1, 0] * 100}


def levels(result):
    return {finding.code: finding.level for finding in result.findings}


@pytest.mark.parametrize(("name", "start"), [("X", 1), ("rownames", 1), ("index", 0), ("level_0", 0)])
def test_an_index_that_was_made_a_column_is_no_model_and_no_evidence(saved, name, start):
    path = saved(pl.DataFrame(SCORES).with_row_index(name, start).write_csv())
    assert [model.model for model in suffice.rank(path, models="*").models] == ["a", "b"]
    assert suffice.audit(path, evidence="*", action="b").fibers == 2


def test_a_column_with_such_a_name_and_other_values_is_data():
    assert suffice.audit({"X": [1, 2, 3, 4] * 5, **SCORES}, evidence="*", action="b").fibers == 4


@pytest.mark.parametrize("heading", ["mmlu SE", "mmlu ±", "count", "support", "variance", "latency_ms"])
def test_spreads_counts_and_timings_are_no_tasks(heading):
    board = {"model": list("pqr"), "mmlu": [0.5, 0.6, 0.7], "arc": [0.4, 0.7, 0.6], heading: [9, 5, 2]}
    assert suffice.lottery(board).tasks == suffice.lottery(board, tasks="mmlu,arc").tasks


def test_none_as_a_class_is_pointed_out_but_not_in_evidence():
    table = {"e": [1, 1, 2, 2], "y": ["toxic", "None", "safe", "safe"], "m": ["toxic", "toxic", "safe", "safe"]}
    assert levels(suffice.audit(table, evidence="e", action="y"))["placeholder-class"] == "warning"
    assert "placeholder-class" in levels(suffice.rank(table, truth="y", models="m"))
    assert "placeholder-class" not in levels(suffice.audit(table, evidence="y", action="e"))
    declared = suffice.audit(table, evidence="e", action="y", na="None")
    assert (declared.certified, declared.dropped, "placeholder-class" in levels(declared)) == (3, 1, False)


def test_sets_of_labels_in_another_order_are_pointed_out():
    table = {"e": [1, 1, 2, 2], "y": ["a|b", "b|a", "c", "c"], "truth": ["a|b", "a|b", "c", "c"]}
    assert "label-sets" in levels(suffice.audit(table, evidence="e", action="y"))
    assert "label-sets" in levels(suffice.rank(table, truth="truth", models="y"))
    assert "label-sets" not in levels(suffice.audit(table, evidence="e", action="truth"))


def test_a_judge_may_give_grades():
    bits = {"judge": [1, 1, 1, 0] * 10, "human": [1, None, 0, 0] * 10}
    grades = {name: [{1: "PASS", 0: "FAIL"}.get(bit) for bit in column] for name, column in bits.items()}
    found, expected = (suffice.judge(table, judge="judge", human="human") for table in (grades, bits))
    assert (found.estimate, found.low) == (expected.estimate, expected.low)


@pytest.mark.parametrize("cells", [["Y", "N"], ["t", "f"]])
def test_initials_are_decided_as_true_and_false_are(cells):
    certificate = suffice.certify(KNOWN, evidence="flag", action="y", risk=0.1)
    assert suffice.decide(certificate, {"flag": cells}).table["decision"].to_list() == [1, 0]


def test_a_batch_of_no_records_gives_an_empty_result(saved, tmp_path):
    certificate = suffice.certify(KNOWN, evidence="flag", action="y", risk=0.1)
    for batch in ([], saved("[]", "new.json"), saved("", "new.jsonl")):
        assert suffice.decide(certificate, batch).table.shape == (0, 3)
        assert suffice.shortlist(KNOWN, batch, evidence="flag", action="y", fdr=0.2).listed == 0
    full = saved('{"flag": true}', "full.jsonl")
    for batch in (saved("", "new.csv"), [full, tmp_path / "new.jsonl"], tmp_path / "*.jsonl"):
        with pytest.raises(InputError, match="is empty"):
            suffice.decide(certificate, batch)
