"""Label identity and dense codes."""

import polars as pl

from suffice.tables._labels import dense_codes, label_key


def test_spellings_of_one_label_share_a_key():
    assert {label_key(label) for label in (1, 1.0, "1", " 1.0", True, "Yes")} == {1}
    assert (label_key("007"), label_key("007", keep_codes=True)) == (7, "007")
    assert (label_key("Cat"), label_key("Cat", fold_case=True)) == ("Cat", "cat")
    assert label_key(2**53 + 1) != label_key(2**53)


def test_dense_codes_have_no_gaps():
    values = pl.Series(["z", None, "b", None, "z"])
    assert dense_codes(values.drop_nulls()).tolist() == [1, 0, 1]
    assert dense_codes(values).tolist() == [2, 0, 1, 0, 2]
    assert dense_codes(values, nulls="apart").tolist() == [3, 1, 2, 0, 3]
