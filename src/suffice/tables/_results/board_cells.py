"""Scores as leaderboards print them: 94.2/92.3, 45/50, 71.3 ± 0.4."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import join_names, quoted
from suffice.tables._columns import Column, typed_columns, typing_findings
from suffice.tables._magnitudes import check_magnitudes
from suffice.tables._results.shapes import Floats
from suffice.tables._table import Table

_NUMBER = r"[-+\u2212]?[0-9]*[.,]?[0-9]+ ?%?"
_PAIR = rf"^\s*({_NUMBER})\s*/\s*({_NUMBER})\s*$"
_MARKED = rf"^\s*({_NUMBER})\s*(?:(?:±|\+/?-)\s*{_NUMBER}|[*†‡]+)\s*$"
_NOTES = {
    "paired-cells": "Cells with two scores, written a/b, were averaged in {}.",
    "counted-cells": "Cells written as a count out of a fixed total were read as fractions in {}.",
    "marked-cells": "Margins after ± and footnote marks were ignored in {}.",
}


def read_scores(table: Table, names: Sequence[str], *, insist: bool) -> tuple[dict[str, Floats], list[Finding]]:
    """The columns that hold scores. With `insist`, any other column is refused."""
    if not names:
        return {}, []
    written = {name: table.raw(name) for name in names if table.dtype(name) == pl.String}
    columns, first = _typed(_keeping(table, written, "${1}"), names, insist)
    paired, marked = _having(table, written, _PAIR), _having(table, written, _MARKED)
    paired = [name for name in paired if name in first]
    second = _typed(_keeping(table, written, "${2}"), paired, insist)[1] if paired else {}
    noted = {"paired-cells": [], "counted-cells": [], "marked-cells": [name for name in marked if name in first]}
    for name, other in second.items():
        own, totals = first[name], np.unique(other[~np.isnan(other)])
        is_count = len(totals) == 1 and totals[0] > 0 and not ((own % 1 > 0) | (own > other)).any()
        first[name] = own / other if is_count else (own + other) / 2
        noted["counted-cells" if is_count else "paired-cells"].append(name)
    for name, values in first.items():
        if np.isinf(values).any():
            raise InputError(
                f"{table.name}, column {quoted(name)}, row {np.isinf(values).argmax() + 1} is infinite. "
                "Correct the cell, or declare it empty with --na inf."
            )
        check_magnitudes(table.name, values[:, None], [name])
    notes = [
        Finding(code, _NOTES[code].format(join_names([quoted(name) for name in own])))
        for code, own in noted.items()
        if own
    ]
    return first, [*typing_findings(columns), *notes]


def _keeping(table: Table, written: dict[str, pl.Expr], half: str) -> Table:
    plain = [cells.str.replace(_MARKED, "${1}").str.replace(_PAIR, half) for cells in written.values()]
    return replace(table, frame=table.frame.with_columns(plain).collect().lazy())


def _having(table: Table, written: dict[str, pl.Expr], pattern: str) -> list[str]:
    if not written:
        return []
    found = table.frame.select(cells.str.contains(pattern).any() for cells in written.values()).collect().row(0)
    return [name for name, has in zip(written, found, strict=True) if has]


def _typed(table: Table, names: Sequence[str], insist: bool) -> tuple[list[Column], dict[str, Floats]]:
    columns = typed_columns(table, list(dict.fromkeys(names)), numbers=names if insist else ())
    numeric = [column for column in columns if column.kind == "number" and (insist or column.spelling is None)]
    frame = table.frame.select(own.values.cast(pl.Float64).alias(str(at)) for at, own in enumerate(numeric)).collect()
    noteworthy = [column for column in columns if column in numeric or "numbers-as-text" in column.notes]
    return noteworthy, {column.name: values.to_numpy() for column, values in zip(numeric, frame, strict=True)}
