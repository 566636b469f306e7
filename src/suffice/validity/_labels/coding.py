"""One set of labels for columns that may spell them differently."""

import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from suffice._base._format import format_value
from suffice.stats._arrays import Integers
from suffice.tables._columns import TRUTH_WORDS, typed_columns, typing_findings
from suffice.tables._results.columns import Reader
from suffice.validity._labels.votes import EMPTY


@dataclass
class Codebook:
    """Labels in the order in which they were met. 1, 1.0 and yes are one label."""

    codes: dict[float | str, int] = field(default_factory=dict)
    spellings: list[Any] = field(default_factory=list)

    def code(self, label: Any) -> int:
        if (key := meaning(label)) not in self.codes:
            self.codes[key] = len(self.spellings)
            self.spellings.append(label)
        return self.codes[key]

    def read(self, reader: Reader, names: Sequence[str], are_numbers: bool) -> list[Integers]:
        columns = typed_columns(reader.table, names, numbers=names if are_numbers else (), lenient=names)
        reader.findings += typing_findings(columns)
        cells = reader.table.frame.select(own.values.alias(str(place)) for place, own in enumerate(columns)).collect()
        coded = []
        for column, values in zip(columns, cells.iter_columns(), strict=True):
            if values.dtype.is_float():
                reader.check_finite(values.to_numpy()[:, None], [column.name])
            seen = values.drop_nulls().unique().sort()
            codes = pl.Series([self.code(column.label(value)) for value in seen], dtype=pl.Int64)
            coded.append(values.replace_strict(seen, codes, default=EMPTY, return_dtype=pl.Int64).to_numpy())
        return coded

    def as_column(self) -> pl.Series:
        kinds = set(map(type, self.spellings))
        if len(kinds) == 1 or kinds == {int, float}:
            return pl.Series(self.spellings, strict=False)
        return pl.Series([format_value(label) for label in self.spellings])


def meaning(label: Any) -> float | str:
    if not isinstance(label, str):
        return label if isinstance(label, int) and abs(label) > 2**53 else float(label)
    if label.lower() in TRUTH_WORDS:
        return float(TRUTH_WORDS[label.lower()])
    is_number = re.fullmatch(r"-?(0|[1-9]\d{0,14})(\.\d+)?", label) and math.isfinite(float(label))
    return float(label) if is_number else label


def class_names(headers: Sequence[str]) -> list[str]:
    """Headers without the words that they all share: n_cat and n_dog are cat and dog."""
    start = len(re.sub(r"[^_ .:]*$", "", os.path.commonprefix(list(headers))))  # noqa: RUF071
    end = len(re.sub(r"[^_ .:]*$", "", os.path.commonprefix([header[start:][::-1] for header in headers])))  # noqa: RUF071
    return [header[start : len(header) - end] or header for header in headers]
