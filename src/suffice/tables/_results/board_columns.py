"""The columns of a leaderboard: which are tasks, and the scores that their cells hold."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import join_names, quoted
from suffice.stats._arrays import Floats
from suffice.tables._columns import Column, typed_columns, typing_findings
from suffice.tables._magnitudes import check_magnitudes
from suffice.tables._table import Table

_NUMBER = r"[-+\u2212]?[0-9]*[.,]?[0-9]+ ?%?"
_PAIR = rf"^\s*({_NUMBER})\s*/\s*({_NUMBER})\s*$"
_MARKED = rf"^\s*({_NUMBER})\s*(?:(?:±|\+/?-)\s*{_NUMBER}|[*†‡]+)\s*$"
_NOTES = {
    "paired-cells": "Cells with two scores, written a/b, were averaged in {}.",
    "counted-cells": "Cells written as a count out of a fixed total were read as fractions in {}.",
    "marked-cells": "Margins after ± and footnote marks were ignored in {}.",
}


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_AGGREGATES = _set("mean average avg score overall total sum median aggregate winrate win elo iqm borda")
_AGGREGATE_FILLERS = _set("rate macro micro weighted global final all task tasks acc accuracy arena of normalized sort")
_METADATA = _set(
    "rank ranking position place params param parameters size likes downloads stars votes date year released release "
    "submitted submission created updated timestamp version revision sha id index unnamed license licence url link "
    "price cost flops gflops tokens context seed n shots std sd se stderr ci architecture organization organisation"
)
_METADATA_FILLERS = _set(
    "b m k bn billion billions million millions gb mb kg usd co2 model hub hf num number no of count in per at to "
    "upload training train total active length window input output mean average avg overall ub sort items samples"
)
_SPREADS = _set("stderr std stdev stddev sd se sem ci variance")
_NO_SCORE = re.compile(
    r"\b(standard|std) (error|err|deviation|dev)\b|\bconfidence interval\b|(^| )ci( \d+)? (low|lower|high|upper)$|"
    r"^(lower|upper)( bound| ci)?$|^(n|num|number of|count of) (?!shot|gram|queens|back)[a-z]|"
    r"^(wins|losses|draws|ties|count|support|latency( ms| s)?)$|"
    r"\b(avg|average|mean|median|max|total|output|response|answer|completion|prompt) (length|len|tokens|chars|words)$"
)
"""Standard errors, counts and lengths."""
_LEAST_ROWS = 5


def words_of(heading: str) -> list[str]:
    return re.findall(r"[^\W_]+", heading.casefold().replace("₂", "2"))


def _made_of(heading: str, heads: frozenset[str], fillers: frozenset[str]) -> bool:
    words = {word for word in words_of(heading) if not re.fullmatch(r"\d+[kmb]?", word)}
    return bool(words & heads) and words <= heads | fillers


def is_aggregate(heading: str) -> bool:
    """'score_1' and 'task 2 score' are tasks, so a heading with a numeral is no aggregate."""
    return not re.search(r"\d", heading) and _made_of(heading, _AGGREGATES, _AGGREGATE_FILLERS)


def is_metadata(heading: str) -> bool:
    words = words_of(heading)
    if not words or words[-1] in _SPREADS or words in (["hub"], ["no"]) or _NO_SCORE.search(" ".join(words)):
        return True
    if heading.rstrip(" )").endswith(("±", "+/-")):
        return True
    is_numbered = bool(re.search(r"[\s_-]\d+$", heading)) and words[0] != "unnamed"
    return not is_numbered and _made_of(heading, _METADATA, _METADATA_FILLERS)


def derived_columns(scores: Mapping[str, Floats]) -> list[str]:
    """Columns that are, up to rounding, the mean or the sum of all others or of those just beside them."""
    names, derived = list(scores), []
    steps = {name: _rounding_step(values) for name, values in scores.items()}
    for name in list(names):
        at = names.index(name)
        before, after = names[:at][::-1], names[at + 1 :]
        for others in (before, after, before + after):
            if len(others) > 1:
                parts = np.column_stack([scores[other] for other in others])
                if _sums_up(scores[name], parts, steps[name], float(np.median([steps[other] for other in others]))):
                    derived.append(name)
                    names.remove(name)
                    break
    return derived


def _rounding_step(values: Floats) -> float:
    known = values[~np.isnan(values)]
    return next((10.0**-d for d in range(7) if np.allclose(known, known.round(d), rtol=1e-12, atol=0)), 0.0)


def _sums_up(column: Floats, parts: Floats, own_step: float, part_step: float) -> bool:
    """Whether `column` is the mean or sum of the first two or more parts, more closely than chance allows."""
    known = ~np.isnan(column)
    column, parts = column[known, None], parts[known]
    if len(np.unique(column)) < _LEAST_ROWS:
        return False
    counts, sums = np.maximum(np.cumsum(~np.isnan(parts), axis=1), 1), np.nancumsum(parts, axis=1)
    for made, terms in ((sums / counts, 1), (sums, np.sqrt(counts))):
        slack = 0.51 * (own_step + part_step * terms) + 1e-9 * np.abs(column).max()
        for last in np.flatnonzero((np.abs(made - column) <= slack).all(axis=0)):
            # Near copies of one task are the mean of each other, and are still tasks.
            apart = np.nan_to_num(np.abs(parts[:, : last + 1] - column)).max(axis=0)
            if last > 0 and min(apart.min(), np.ptp(column)) > 5 * np.max(slack):
                return True
    return False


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
        counts, totals = first[name], np.unique(other[~np.isnan(other)])
        is_count = len(totals) == 1 and totals[0] > 0 and not ((counts % 1 > 0) | (counts > other)).any()
        first[name] = counts / other if is_count else (counts + other) / 2
        noted["counted-cells" if is_count else "paired-cells"].append(name)
    for name, values in first.items():
        if np.isinf(values).any():
            raise InputError(
                f"{table.name}, column {quoted(name)}, row {np.isinf(values).argmax() + 1} is infinite. "
                "Correct the cell, or declare it empty with --na inf."
            )
        check_magnitudes(table.name, values[:, None], [name])
    notes = [
        Finding(code, _NOTES[code].format(join_names([quoted(name) for name in headings])))
        for code, headings in noted.items()
        if headings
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
    frame = table.frame.select(
        column.values.cast(pl.Float64).alias(str(at)) for at, column in enumerate(numeric)
    ).collect()
    noteworthy = [column for column in columns if column in numeric or "numbers-as-text" in column.notes]
    return noteworthy, {column.name: values.to_numpy() for column, values in zip(numeric, frame, strict=True)}
