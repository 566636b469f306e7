"""From the results that were read to the models and tasks that can be compared."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import join_names, pluralize, quoted
from suffice._base._row_counts import RowCounts
from suffice.leaderboards._lottery.rules import CARDINAL, Contest
from suffice.tables._results.shapes import Board, Booleans, Floats, Integers

MOST_MODELS, MOST_TASKS = 5000, 1000
_UNEVEN_SPREAD = 20


@dataclass(frozen=True, kw_only=True)
class Leaderboard:
    contest: Contest
    rule: str
    names: tuple[str, ...]
    tasks: tuple[str, ...]
    positions: Integers
    """Of the models, in the board."""
    columns: Integers
    rows: Integers
    """Of the models, as the user counts them."""
    findings: tuple[Finding, ...]
    account: dict[str, Any]


def leaderboard_of(board: Board, rule: str | None, benchbench: bool) -> Leaderboard:
    """By default the models are sorted by their scores, so that nothing depends on the order of the rows."""
    columns = np.flatnonzero(~np.isnan(board.values).all(axis=0))
    values, tasks = board.oriented[:, columns], tuple(board.tasks[column] for column in columns)
    _check_size(board, len(tasks))
    gaps = np.isnan(values)
    empty = np.asarray(gaps.all(axis=1))
    partial = gaps.any(axis=1) & ~empty
    findings = list(_gap_findings(board, partial, rule))
    rule = rule or ("win-rate" if partial.any() else "mean")
    reasons = {
        "no score": empty & (rule in CARDINAL or not benchbench),
        "lacks a score that the mean needs": partial & (rule in CARDINAL),
    }
    positions = np.flatnonzero(~np.any(list(reasons.values()), axis=0))
    if (~empty[positions]).sum() < 2:
        remedy = "Give --rule win-rate, or fewer --tasks." if partial.any() and rule in CARDINAL else "Add models."
        raise InputError(f"{board.source} has fewer than two models with the scores that --rule {rule} needs. {remedy}")
    if not benchbench:
        names = np.array(board.models)[positions]
        positions = positions[np.lexsort([names, *-values[positions].T])]
    if len(columns) < len(board.tasks):
        unscored = join_names([quoted(task) for task in board.tasks if task not in tasks])
        findings.append(Finding("empty-tasks", f"No model has a score on {unscored}, which is left out.", "warning"))
    if rule in CARDINAL:
        findings += _scale_findings(values[positions], tasks)
    has_a_row_each = board.used == len(board.models)
    dropped = {reason: int(rows.sum()) for reason, rows in reasons.items()} if has_a_row_each else {}
    if not has_a_row_each and len(positions) < len(board.models):
        left = tuple(name for at, name in enumerate(board.models) if at not in positions)
        message = f"{pluralize(len(left), 'model')} cannot be ranked for lack of scores."
        findings.append(Finding("unranked-models", message, "warning", examples=left[:3]))
    return Leaderboard(
        contest=Contest(values[positions], benchbench),
        rule=rule,
        names=tuple(board.models[position] for position in positions),
        tasks=tasks,
        positions=positions,
        columns=columns,
        rows=positions if board.model_rows is None else board.model_rows[positions],
        findings=(*board.findings, *findings),
        account=board.account
        | {"used": board.used - sum(dropped.values()), "dropped_reasons": RowCounts(board.dropped, dropped)},
    )


def _check_size(board: Board, tasks: int) -> None:
    if tasks < 2:
        raise InputError(
            f"lottery compares tasks, but {board.source} has scores on {pluralize(tasks, 'task')}. "
            "Name two or more with --tasks, or use `suffice rank`."
        )
    if len(board.models) > MOST_MODELS or tasks > MOST_TASKS:
        raise InputError(
            f"{board.source} has {len(board.models):,} models and {tasks:,} tasks; the limits are {MOST_MODELS:,} "
            f"and {MOST_TASKS:,}. Choose some with --where, --models or --tasks."
        )


def _gap_findings(board: Board, partial: Booleans, rule: str | None) -> list[Finding]:
    if not partial.any():
        return []
    if rule in CARDINAL:
        treatment = "Means over different tasks cannot be compared, so those are left out. --rule win-rate keeps them."
    else:
        treatment = "Each pair is compared on the tasks that both have."
        treatment += "" if rule else " The rule is therefore the win rate, not the mean."
    examples = sorted(board.models[at] for at in np.flatnonzero(partial).tolist())[:3]
    message = f"Some scores are missing for {pluralize(int(partial.sum()), 'model')}. {treatment}"
    return [Finding("missing-scores", message, "warning", {"models": int(partial.sum())}, tuple(examples))]


def _scale_findings(values: Floats, tasks: tuple[str, ...]) -> list[Finding]:
    spreads = values.std(axis=0)
    varying = np.flatnonzero(spreads > 1e-9 * np.abs(values).max(axis=0))
    if not len(varying) or spreads.max() < _UNEVEN_SPREAD * spreads[varying].min():
        return []
    widest, narrowest = tasks[spreads.argmax()], tasks[varying[spreads[varying].argmin()]]
    message = (
        f"Scores spread over {_UNEVEN_SPREAD} times as widely on {quoted(widest)} as on {quoted(narrowest)}, "
        "which hardly counts in a mean. Check the units, or give --rule win-rate."
    )
    return [Finding("uneven-scales", message, "warning")]
