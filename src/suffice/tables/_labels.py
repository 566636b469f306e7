"""When two labels are the same, and labels as whole-number codes."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._format import join_names, quoted
from suffice.stats._arrays import Floats, Integers
from suffice.tables._numbers import TRUTH_WORDS as TRUTH_WORDS

UNKNOWN = -1
"""The code of a value that is none of the labels."""
_PLAIN_NUMERAL = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?")


def label_key(label: Any, *, keep_codes: bool = False, fold_case: bool = False) -> Any:
    """The same for 1, 1.0, '1', True and 'yes', and for text with or without padding.

    With `keep_codes`, text such as '007' or '1e3' is a name and no number. With `fold_case`, 'Cat' is 'cat'.
    """
    if isinstance(label, str):
        label = label.strip().lower() if fold_case else label.strip()
        if label.lower() in TRUTH_WORDS:
            return float(TRUTH_WORDS[label.lower()])
        if keep_codes and not _PLAIN_NUMERAL.fullmatch(label):
            return label
    try:
        key = float(label)
    except (TypeError, ValueError, OverflowError):
        return label
    return key if abs(key) < 2**53 else label  # Words such as 'inf', and long numerals, stay as they are.


def label_position(label: Any, labels: Sequence[Any], option: str) -> int:
    """Where the label that an option names is among `labels`."""
    keys = [label_key(known) for known in labels]
    if label_key(label) not in keys:
        raise InputError(f"{option}: no item has the label {quoted(label)}. There are: {join_names(labels) or 'none'}.")
    return keys.index(label_key(label))


def label_codes(column: pl.Series, labels: Sequence[Any]) -> Floats:
    """Each value's position in `labels`, in any spelling: UNKNOWN if it is none of them, NaN if it is empty."""
    exact = {label: code for code, label in enumerate(labels)}
    loose = {label_key(label): code for code, label in enumerate(labels)}
    seen = column.drop_nulls().unique()
    codes = [float(exact.get(value, loose.get(label_key(value), UNKNOWN))) for value in seen]
    return column.replace_strict(seen, codes, default=None, return_dtype=pl.Float64).to_numpy()


def label_costs(labels: Sequence[Any], miss_cost: Mapping[str, float] | None) -> Floats:
    """What an error on each label costs: 1, unless --miss-cost says otherwise."""
    costs = np.ones(len(labels))
    for label, cost in (miss_cost or {}).items():
        costs[label_position(label, labels, "--miss-cost")] = cost
    return costs


def dense_codes(values: pl.Series, *, nulls: Literal["together", "apart"] = "together") -> Integers:
    """Each value's position among the sorted distinct ones, from 0 and without gaps.

    Empty values come first: `together` as one value, or `apart` as one each, the last row's first.
    """
    ranks = values.rank("dense").cast(pl.Int64)
    if ranks.has_nulls():
        fill = 0 if nulls == "together" else -1 - pl.int_range(len(values), eager=True)
        ranks = ranks.fill_null(fill).rank("dense").cast(pl.Int64)
    return (ranks - 1).to_numpy()
