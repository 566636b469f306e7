"""Reading a library, labelled rows from elsewhere, and a laboratory's results."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import format_value, join_names, pluralize, quoted
from suffice._base._row_counts import RowCounts
from suffice._base._source import Source
from suffice.completeness._action import ACTION, ActionSpec
from suffice.completeness._campaign.policy import default_batch
from suffice.completeness._campaign.state import FAILED, UNMEASURED, Campaign, Event, Library, Rules, action_key
from suffice.completeness._candidates import NO_ACTION, check_finite
from suffice.completeness._decide.evidence import evidence_values
from suffice.completeness._risks import DEFAULT_RISK
from suffice.completeness._rules.base import Input
from suffice.stats._arrays import Integers
from suffice.tables._columns import Column, typed_columns, typing_findings, with_many_values
from suffice.tables._combine import id_text, likely_id
from suffice.tables._open import open_table, reading_errors
from suffice.tables._passthrough import Passthrough
from suffice.tables._syntax import parse
from suffice.tables._table import Table, engine_for
from suffice.tables._wide import held

_FAILURE = re.compile(r"(?i).*(failed|failure|error|invalid|inconclusive|pending|unknown|untested).*|n\.?[dt]\.?|\W+")


@dataclass(frozen=True, kw_only=True)
class CampaignOptions:
    id: Any
    evidence: Any
    action: str | None
    risk: float | None
    miss: Any
    batch: int | None
    rounds: int | None
    labelled: Source | None
    expect: str | None
    seed: int
    confidence: float

    @property
    def rule_flags(self) -> list[str]:
        names = ("evidence", "action", "risk", "miss", "batch", "rounds", "labelled")
        return [f"--{name}" for name in names if getattr(self, name) is not None]


@dataclass(frozen=True)
class Intake:
    """The account of a table that was read."""

    used: int
    dropped: RowCounts
    findings: Sequence[Finding]


def start(source: Source, options: CampaignOptions, *, simulated: bool) -> tuple[Campaign, Event | None, Intake]:
    """A campaign that has asked for nothing yet, and any results that its library holds."""
    if options.evidence is None or options.action is None:
        raise InputError("A new campaign needs --evidence and --action.")
    if options.miss and (options.risk or len(options.miss) > 1):
        raise InputError("A campaign has one goal. Give --risk, or --miss for one value.")
    hit, limit = next(iter(options.miss.items())) if options.miss else (None, options.risk or DEFAULT_RISK)
    table = open_table(source, id=options.id)
    with reading_errors(table.name):
        action = ActionSpec(options.action, table) if simulated else _action_if_present(options.action, table)
        dropped = RowCounts(table.dropped)
        if action and simulated:
            every = action.bind(table).add_to(table.frame).collect()
            table = replace(table, frame=every.drop_nulls(ACTION).drop(ACTION).lazy())
            dropped = RowCounts(dropped, {NO_ACTION: every[ACTION].null_count()})
        reserved = [*(action.columns if action else ()), *table.ids]
        names = table.select(options.evidence, "--evidence", not_by_glob=reserved)
        table = replace(table, ids=table.ids or likely_id(table, names))
        table = held(table, names, keep=names)  # A wide file is then read once, and its cells stay as written.
        inputs, evidence, findings = _evidence(table, names)
        ids = _ids(table) if table.ids or not simulated else pl.int_range(evidence.height, eager=True).cast(pl.String)
        rows = Passthrough("library", table, table.frame, {})["library"].collect()
        rules = Rules(
            id=table.ids,
            inputs=inputs,
            action=options.action,
            limit=limit,
            hit=hit,
            confidence=options.confidence,
            batch=options.batch or default_batch(len(ids)),
            rounds=options.rounds,
            seed=options.seed,
            na=source.reading.na,
            digest=_digest(ids, evidence),
        )
    campaign = _with_labelled(rules, Library(rows, ids, evidence), options.labelled)
    given = None
    if action:
        with reading_errors(table.name):
            codes, new, notes = _read_actions(campaign, table)
        known = np.flatnonzero(codes >= 0)
        given = Event("results", {"new_actions": new}, {"rows": known, "codes": codes[known]}) if len(known) else None
        findings += notes
    return campaign, given, Intake(len(ids), dropped, [*table.findings, *findings])


def _action_if_present(text: str, table: Table) -> ActionSpec | None:
    try:
        return ActionSpec(text, table)
    except InputError as error:
        if " has no column " in str(error):
            return None
        raise InputError(f"{error} If it is the name of a column of the results, put it in double quotes.") from None


def _evidence(table: Table, names: Sequence[str]) -> tuple[tuple[Input, ...], pl.DataFrame, list[Finding]]:
    table = held(table, names)
    columns = typed_columns(table, names)
    numeric = [column for column in columns if column.kind == "number"]
    check_finite(table, numeric)
    values = [column.values.cast(pl.Float64 if column.kind == "number" else pl.String) for column in columns]
    named = table.frame.select(cells.alias(f"e{position}") for position, cells in enumerate(values))
    evidence = named.collect(engine=engine_for(len(values)))
    if evidence.is_empty():
        raise InputError(f"{table.name} has no row with a known action, so there is nothing to simulate.")
    continuous = with_many_values(table, numeric)
    inputs = (Input(name=c.name, kind="continuous" if c.name in continuous else c.kind) for c in columns)
    return tuple(inputs), evidence, typing_findings(columns)


def _ids(table: Table) -> pl.Series:
    if not table.ids:
        raise InputError(f"Results are matched to the rows of {table.name} by their ids. Name that column with --id.")
    ids = table.frame.select(id_text(table, table.ids)).collect().to_series()
    if ids.has_nulls():
        raise InputError(f"{table.name} has no id in row {ids.is_null().arg_true()[0] + 1:,}. Give every row its own.")
    if len(repeats := ids.filter(~ids.is_first_distinct())):
        raise InputError(
            f"{table.name} has {pluralize(len(repeats), 'row')} with a repeated id, such as {quoted(repeats[0])}, so "
            "results could not be matched. Remove the repeats, or add a column to --id."
        )
    return ids


def _digest(ids: pl.Series, evidence: pl.DataFrame) -> str:
    digest = hashlib.sha256()
    for column in (ids, *evidence):
        if column.dtype == pl.String:
            digest.update(column.fill_null("").str.join("\0").item().encode())
        else:
            numbers = column.to_numpy()
            digest.update(np.where(np.isnan(numbers), np.inf, numbers).astype("<f8").tobytes())
    return digest.hexdigest()


def _with_labelled(rules: Rules, library: Library, labelled: Source | None) -> Campaign:
    if labelled is None:
        return Campaign(rules, library, library.evidence.clear())
    table = open_table(labelled)
    with reading_errors(table.name):
        known = [cells.unique().sort().to_list() if cells.dtype == pl.String else () for cells in library.evidence]
        evidence = table.frame.select(evidence_values(table, rules.inputs, known)[0]).collect()
        codes, new, _ = _read_actions(Campaign(rules, library, evidence), table)
    campaign = Campaign(rules, library, evidence.filter(codes >= 0))
    campaign.apply(Event("elsewhere", {"new_actions": new}, {"codes": codes[codes >= 0]}))
    return campaign


def _read_actions(campaign: Campaign, table: Table) -> tuple[Integers, list[Any], list[Finding]]:
    """Each row's code, FAILED where it is empty, and the actions that the campaign has not seen before."""
    action = ActionSpec(campaign.rules.action, table).bind(table)
    values = action.add_to(table.frame).select(ACTION).collect().to_series()
    seen = values.drop_nulls().unique().sort()
    known = {action_key(label): code for code, label in enumerate(campaign.actions)}
    new, codes = [], []
    for label in map(action.label, seen):
        if (key := action_key(label)) not in known:
            known[key] = len(known)
            new.append(label)
        codes.append(known[key])
    stated = table.select(table.reading.text, "--text") if table.reading.text else []
    for column in (column for column in action.columns if column.name not in stated):
        if action.expression is None:
            results, odd = [*campaign.actions, *new], _odd_result(campaign, new)
        else:
            results = _words(table, column)
            odd = _odd_word(campaign.rules, results)
        if odd is not None:
            others = [quoted(format_value(label)) for label in results if label != odd]
            beside = f" beside {join_names(others)}" * bool(others)
            raise InputError(
                f"{table.name} has the result {quoted(format_value(odd))}{beside}. Nothing was recorded. If it marks a "
                "failed measurement, declare it empty with --na. If it is misspelt, correct it. If it is a result of "
                f"its own, confirm that with --text {quoted(column.name)}."
            )
    if new and len(known) > 1:
        action.check_values([*campaign.actions, *new], table.name)
    findings = typing_findings(action.columns)
    if new and len(campaign.actions) > 1:
        message = "These results hold an action that was not seen before. Check that it is not a typo."
        findings.append(Finding("new-action", message, "warning", examples=tuple(map(quoted, new[:3]))))
    coded = values.replace_strict(seen, codes, default=FAILED, return_dtype=pl.Int64) if codes else None
    return np.full(len(values), FAILED) if coded is None else coded.to_numpy(), new, findings


def _odd_result(campaign: Campaign, new: Sequence[Any]) -> Any:
    """A new value that may be a failed measurement or a misspelt hit. Under --miss, it would pass for a safe row."""
    earlier = [action_key(label) for label in campaign.actions]
    if campaign.rules.hit is None:
        were_numbers = len(earlier) > 1 and all(isinstance(key, float) for key in earlier)
        return next((label for label in new if were_numbers and isinstance(action_key(label), str)), None)
    hit = action_key(campaign.rules.hit)
    others = {key: label for label in new if (key := action_key(label)) != hit}
    has_numbers = any(isinstance(key, float) for key in (*earlier, *others))
    for key, label in others.items():
        if len(set(earlier) - {hit}) == 1 or (isinstance(key, str) and (has_numbers or _FAILURE.fullmatch(key))):
            return label
    return None


def _words(table: Table, column: Column) -> list[str]:
    if column.kind != "text":
        return []
    return table.frame.select(column.values.drop_nulls().unique().sort()).collect().to_series().to_list()


def _odd_word(rules: Rules, words: Sequence[str]) -> str | None:
    """The same for a column that an expression reads, where any word that it does not name comes out as false."""
    named = {action_key(node.value) for node in parse(rules.action, "--action").walk() if node.operation == "value"}
    others = list({action_key(word): word for word in words if action_key(word) not in named}.values())
    if failure := next(filter(_FAILURE.fullmatch, others), None):
        return failure
    are_numbers = any(isinstance(action_key(word), float) for word in others)
    return others[0] if rules.hit is not None and len(others) > 1 and not are_numbers else None


def read_results(campaign: Campaign, source: Source, id: Sequence[str] | None) -> tuple[Event | None, Intake]:
    """What is new in a table of results. An empty result for a row that was asked for is a failed measurement."""
    rules, ids = campaign.rules, campaign.library.ids
    table = open_table(replace(source, reading=replace(source.reading, na=(*source.reading.na, *rules.na))), id=id)
    with reading_errors(table.name):
        given = table.frame.select(id_text(table, table.ids or table.select(rules.id, "--id"))).collect().to_series()
        codes, new, findings = _read_actions(campaign, table)
    rows = _positions(given, ids)
    if np.any(rows < 0):  # An id that a spreadsheet would run was written with an apostrophe before it.
        rows = np.where(rows < 0, _positions(given.str.strip_prefix("'"), ids), rows)
    strangers = tuple(map(quoted, given.filter(rows < 0).fill_null("").head(3)))
    if np.all(rows < 0):
        raise InputError(
            f"No id of {table.name} is in the library: it has {join_names(strangers)}, and the library has ids such "
            f"as {quoted(ids[0])}. Nothing was recorded."
        )
    unknown, rows, codes = int(np.sum(rows < 0)), rows[rows >= 0], codes[rows >= 0]
    merged, has_result = campaign.codes.copy(), codes >= 0
    fresh = has_result & (merged[rows] < 0)
    merged[rows[fresh]] = codes[fresh]
    if len(clashes := np.flatnonzero(has_result & (merged[rows] != codes))):
        row, labels = int(rows[clashes[0]]), [*campaign.actions, *new]
        both = join_names([format_value(labels[code]) for code in (merged[row], codes[clashes[0]])])
        raise InputError(
            f"{table.name} has {pluralize(len(clashes), 'result')} that contradict others, such as {both} for "
            f"{quoted(ids[row])}. Nothing was recorded. Correct or remove those rows. If a recorded result was wrong, "
            "start a new campaign from a library that holds the corrected results."
        )
    merged[rows[(merged[rows] == UNMEASURED) & campaign.asked[rows]]] = FAILED
    changed = np.flatnonzero(merged != campaign.codes)
    repeated = int(has_result.sum() - np.sum(merged[changed] >= 0))
    if unknown:
        message = f"Left out {pluralize(unknown, 'row')} whose id is not in the library, which alone is covered."
        findings.append(Finding("unmatched-ids", message, "warning", {"rows": unknown}, strangers))
    if repeated:
        findings.append(Finding("repeated", f"{pluralize(repeated, 'result')} had been given before, and count once."))
    empty = len(rows) - len(changed) - repeated
    dropped = RowCounts(table.dropped, {"id is not in the library": unknown, "repeated": repeated, NO_ACTION: empty})
    event = Event("results", {"new_actions": new}, {"rows": changed, "codes": merged[changed]})
    return event if len(changed) else None, Intake(len(changed), dropped, [*table.findings, *findings])


def _positions(given: pl.Series, ids: pl.Series) -> Integers:
    found = given.to_frame("id").join(ids.to_frame("id").with_row_index(), "id", "left", maintain_order="left")
    return found["index"].cast(pl.Int64).fill_null(-1).to_numpy()
