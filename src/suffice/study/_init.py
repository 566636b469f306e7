"""Writing a first study for a table."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import join_names, pluralize, printable
from suffice._base._source import Source
from suffice.completeness._action import ActionSpec
from suffice.completeness._candidates import CandidateColumns, load_candidates
from suffice.completeness._fibers import count_rows
from suffice.completeness._resolution import Resolution
from suffice.study._results import InitResult
from suffice.tables._columns import MOST_DISCRETE_VALUES, typed_columns
from suffice.tables._combine import likely_id
from suffice.tables._open import open_table, reading_errors
from suffice.tables._table import Table

_LOOKS_LIKE_ACTION = re.compile(
    r"(.*[ _.-])?(action|label|target|class|outcome|decision|result|true|truth|y)", re.IGNORECASE
)
_MOST_GUESSED = 12
_TEMPLATE = """\
# Run this with: suffice run {name} -o package
# Paths are relative to this file.
format = 1

[claim]
title = {title}
table = {table}
{extras}
# What the benchmark measured. Names or globs.{evidence_guess}
evidence = {evidence}

# What each candidate really needs: a column, or an expression such as 'gap > 1'.{action_guess}
action = {action}

# The share of errors that you accept among the candidates that get decided.
risk = 0.05

# Further measurements on offer, with their prices, give the completion cost.
# probes = {{ "some column" = 1 }}

# The score: predictions against the truth, or one that somebody states.
# prediction = "some column"
# truth = "some column"
# declared_score = {{ metric = "accuracy", value = 0.9, source = "the vendor" }}

# Who answers for the requirements, who is told if one fails, and when to look again.
# owner = "a role"
# notify = ["a role"]
# review_date = 2030-01-01

# The card sets these side by side.
# [claim.benchmark]
# task = ""
# distribution = ""
# scoring = ""
# [claim.deployment]
# task = ""
# distribution = ""
# scoring = ""

# With no steps, the claim runs audit and certify, and complete if it has probes.
# To gate on a result, list the steps yourself.
# [[step]]
# run = "audit"
# [[step]]
# run = "certify"
# require = "decided_fraction >= 0.8"
"""


def first_study(
    source: Source, output: Path, *, evidence: Sequence[str] | None, action: str | None, id: Sequence[str] | None
) -> InitResult:
    paths: Any = source.data if isinstance(source.data, list | tuple) else [source.data]
    if not all(isinstance(path, str | os.PathLike) and path != "-" for path in paths):
        raise InputError("A study names its table by a path. Save the table as a file first.")
    if output.exists():
        raise InputError(f"{output} exists already, and was left as it is. Choose another name with -o.")
    table = open_table(source, id=id)
    with reading_errors(table.name):
        distinct = _usable_columns(table)
        ids = table.ids or likely_id(table, [])
        named = table.select(evidence, "--evidence") if evidence else []
        chosen_action = action or _guess_action(table, {n: d for n, d in distinct.items() if n not in (*ids, *named)})
        taken = (*ids, *ActionSpec(chosen_action, table).columns)
        others = [] if evidence else [name for name in distinct if name not in taken]
        chosen = list(evidence or others[:_MOST_GUESSED])
        if not chosen:
            raise InputError(f"{table.name} has no other column that could be evidence. Name some with --evidence.")
        candidates = load_candidates(table, CandidateColumns(chosen, chosen_action))
        tally = count_rows(candidates, Resolution("bins", 1))
    relative = [Path(os.path.relpath(path, output.parent)).as_posix() for path in paths]
    extras = {"id": list(ids)} | asdict(source.reading)
    text = _TEMPLATE.format(
        name=printable(output.name),
        title=_toml(f"The evidence in {table.name} determines {chosen_action}"),
        table=_toml(relative),
        extras="".join(f"{key} = {_toml(value)}\n" for key, value in extras.items() if value),
        evidence=_toml(chosen),
        action=_toml(chosen_action),
        evidence_guess="" if evidence else " A guess: check it.",
        action_guess="" if action else " A guess: check it.",
    )
    guessed = [name for name, given in (("evidence", evidence), ("action", action)) if not given]
    message = f"Guessed the {join_names(guessed)} from the table's shape. Check the study before you trust its result."
    if left_out := others[_MOST_GUESSED:]:
        message += f" It takes the first {_MOST_GUESSED} usable columns, and leaves out {join_names(left_out, 4)}."
    return InitResult(
        verdict=f"Wrote a study that asks whether {pluralize(len(candidates.names), 'column')} "
        f"({join_names(candidates.names, 4)}) can determine {chosen_action}.",
        evidence=tuple(candidates.names),
        action=chosen_action,
        findings=(*([Finding("guessed", message, "warning")] if guessed else []), *candidates.findings),
        used=tally.used,
        dropped_reasons={**table.dropped, **tally.dropped},
        _source=str(output.name if output.parent == Path() or output.is_absolute() else output),
        _text=text,
    )


def _toml(value: Any) -> str:
    single = value[0] if isinstance(value, list | tuple) and len(value) == 1 else value
    return json.dumps(single, ensure_ascii=False).replace("\x7f", "\\u007f")


def _usable_columns(table: Table) -> dict[str, int]:
    """The columns that could be evidence or action, with their numbers of distinct values."""
    usable = {}
    for name in table.names:
        if not name or table.names.count(name) > 1:
            continue
        try:
            (column,) = typed_columns(table, [name])
        except InputError:
            continue
        values = column.values.drop_nulls()
        is_number = column.kind == "number"
        finite = values.cast(pl.Float64).is_finite().all() if is_number else pl.lit(True)
        distinct, is_finite = table.frame.select(a=values.n_unique(), b=finite).collect().row(0)
        if distinct > 1 and is_finite and (is_number or distinct <= 2 * MOST_DISCRETE_VALUES):
            usable[name] = distinct
    return usable


def _guess_action(table: Table, distinct: dict[str, int]) -> str:
    if not distinct:
        raise InputError(f"{table.name} has no column that could be the action. Name one with --action.")
    names = list(distinct)
    few = [name for name in names if distinct[name] <= MOST_DISCRETE_VALUES]
    name = ([name for name in names if _LOOKS_LIKE_ACTION.fullmatch(name)] or few or names)[-1]
    (column,) = typed_columns(table, [name])
    if name in few or column.kind == "text":
        return name
    middle = table.frame.select(column.values.drop_nulls().unique().quantile(0.5, "lower")).collect().item()
    return '"{}" > {:.12g}'.format(name.replace('"', '""'), float(middle))
