import numpy as np
import pandas as pd
import pytest

from suffice.robustness._columns import DatasetColumns
from suffice.robustness._context import set_up
from suffice.robustness._diagnose.flips import smallest_flips


def flips_of(model, **columns):
    table = pd.DataFrame(columns)
    entries, findings, rows = smallest_flips(set_up(model, table.assign(y=table.index % 2), DatasetColumns(target="y")))
    return {entry.column: entry for entry in entries}, findings, rows


def test_a_constant_column_just_under_the_threshold():
    flip = flips_of(lambda t: (t.x > 0.5).astype(int), x=[0.49] * 50)[0]["x"]
    assert 0.01 < flip.smallest < 0.01001
    assert (flip.flipped_share, flip.median_sd) == (1, None)


@pytest.mark.parametrize("seed", range(3))
def test_changes_match_a_linear_rules_margins_and_really_flip(seed):
    a, b, idle = np.random.default_rng(seed).normal(size=(3, 200))
    entries, _, rows = flips_of(lambda t: (3 * t.a - t.b > 0).astype(int), a=a, b=b, idle=idle)
    rows = rows.filter(rows["column"] == "a")
    at, change = rows["row"].to_numpy(), rows["change"].to_numpy()
    assert len(at) > 190
    assert change == pytest.approx((b / 3 - a)[at], abs=3e-4)
    assert ((3 * (a[at] + change) > b[at]) != (3 * a[at] > b[at])).all()
    assert entries["a"].example_row == np.abs(b / 3 - a).argmin()
    assert (entries["idle"].flipped_share, entries["idle"].smallest) == (0, None)


def test_whole_numbers_move_in_whole_steps_and_empty_cells_are_not_tried():
    entries, _, rows = flips_of(lambda t: (t.n > 40.5).astype(int), n=[*range(100), None])
    assert rows["change"].to_list() == [*(41 - n if n <= 40 else 40 - n for n in range(100)), None]
    assert entries["n"].rows_tried == 100


def test_the_share_that_another_category_flips():
    entries = flips_of(lambda t: ((t.c == "a") & (t.d == "u")).astype(int), c=[*"abcd"] * 10, d=[*"uvvvv"] * 8)[0]
    assert (entries["c"].flipped_share, entries["d"].flipped_share) == (0.2, 0.25)


def test_a_failure_is_no_flip():
    def model(table):
        if (table.x > 1).any():
            raise ValueError
        return np.zeros(len(table), dtype=int)

    assert flips_of(model, x=np.linspace(0, 1, 12))[0]["x"].flipped_share == 0


def test_a_model_that_guesses_gets_a_warning_instead():
    rng = np.random.default_rng(0)
    entries, findings, _ = flips_of(lambda t: rng.integers(2, size=len(t)), x=np.linspace(0, 1, 50))
    assert (entries, findings[0].code) == ({}, "unsteady-decisions")
