"""Model-by-task tables, as leaderboards publish them."""

import csv

import numpy as np
import pytest

from suffice import InputError
from suffice.tables._open import open_table
from suffice.tables._results.board import read_board
from suffice.tables._results.options import Layout


def read(table, **layout):
    return read_board(open_table(table), Layout(**layout))


def codes(board):
    return {finding.code: finding for finding in board.findings}


def test_reference_boards_keep_every_task_and_row(data):
    for row in csv.DictReader((data / "leaderboards/reference.csv").read_text().splitlines()):
        path = data / "leaderboards" / f"{row['board']}.csv"
        header, *lines = csv.reader(path.read_text("utf-8").splitlines())
        board = read(path)
        assert board.tasks == tuple(name.strip() for name in header[1:])
        np.testing.assert_array_equal(board.values, [[float(cell or "nan") for cell in line[1:]] for line in lines])
        assert len(set(board.models)) == board.used == int(row["models"])
        assert not board.is_loss.any()
        assert "possible-loss" not in codes(board)


@pytest.mark.parametrize(
    ("raw", "clean", "extra"),
    [
        ("glue", "GLUE", {"MNLI-m", "MNLI-mm", "AX"}),
        ("superglue", "SuperGLUE", {"AX-b", "AX-g"}),
        ("openllm", "OpenLLM", set()),
        ("helm_accuracy", "HELM-accuracy", set()),
    ],
)
def test_published_tables_match_their_cleaned_forms(data, raw, clean, extra):
    ours, theirs = read(data / f"leaderboards/raw/{raw}.tsv"), read(data / f"leaderboards/{clean}.csv")
    assert set(ours.tasks) - set(theirs.tasks) == extra
    assert set(ours.models) == set(theirs.models)
    assert "aggregate-columns" in codes(ours)
    for task in set(theirs.tasks) - {"MNLI"}:
        own, other = (np.sort(board.values[:, board.tasks.index(task)]) for board in (ours, theirs))
        np.testing.assert_allclose(own, other)


def test_aggregates_are_found_by_arithmetic_and_metadata_by_name():
    scores = np.random.default_rng(0).uniform(20, 90, (8, 4)).round(1)
    table = {"who": list("abcdefgh"), "Quality": scores.mean(axis=1).round(1)}
    table |= dict(zip(["a", "b", "Date Understanding", "CLIP score"], scores.T, strict=True))
    table |= {"vision": scores[:, 2:].mean(axis=1).round(1), "#Params (B)": range(8), "Hub ❤️": range(8)}
    assert read(table).tasks == ("a", "b", "Date Understanding", "CLIP score")
    assert read(table, tasks=["Quality", "a"]).tasks == ("Quality", "a")


def test_copies_of_a_task_and_a_lone_score_are_tasks():
    same = [0.1, 0.3, 0.5, 0.7, 0.9, 0.2]
    assert read({"model": list("abcdef"), "x": same, "y": same, "z": same}).tasks == ("x", "y", "z")
    assert read({"model": list("abcdef"), "Rank": range(6), "Score": same}).tasks == ("Score",)


def test_cells_as_printed():
    board = read({"model": ["a", "b"], "x": ["94.2/92.3", "80"], "y": ["45/50", "20/50"], "z": ["71.5 ± 0.4", "-"]})
    np.testing.assert_allclose(board.values, [[93.25, 0.9, 71.5], [80, 0.4, np.nan]])


def test_a_slip_in_a_task_is_refused_not_skipped():
    with pytest.raises(InputError, match="row 3"):
        read({"model": list("abc"), "x": ["1.5", "2.5", "3.o"], "y": [1, 2, 3]})


def test_losses_are_never_negated_silently():
    table = {"model": ["a", "b"], "WER ↓": [5.0, 9.0], "acc": [0.5, 0.6]}
    assert codes(read(table))["possible-loss"].level == "warning"
    assert read(table).oriented[0, 0] == 5
    assert read(table, losses=["WER*"]).oriented[0].tolist() == [-5, 0.5]
    assert read(table, lower_is_better=True).is_loss.all()


def test_namesakes_summary_rows_and_chosen_models():
    table = {"model": ["a", "a", "b", "Average"], "x": [1, 5, 3, 3], "y": [2, 8, 2, 4]}
    board = read(table)
    assert board.models == ("a (2)", "a", "b")
    assert board.dropped == {"average of the other rows": 1}
    assert read(table, models=["b"]).model_rows.tolist() == [2]
    with pytest.raises(InputError, match="no model"):
        read(table, models=["c"])
