"""The figures that a harness reports for each model, and why ours differ where they do."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from suffice._base._findings import Finding
from suffice._base._format import number, pluralize
from suffice.stats._arrays import Floats
from suffice.tables._logs._checks import warning
from suffice.tables._logs._rows import RunScore
from suffice.tables._logs._run import Group, Total, agree
from suffice.tables._results.shapes import ItemScores, Recorded, Results


def recorded_figures(used: Sequence[RunScore], findings: list[Finding]) -> dict[str, Recorded]:
    """For the models whose harness has one figure over just the tasks that are read."""
    figures, apart = {}, []
    for model, readings in _by_model(used).items():
        run, key = readings[0]
        groups = list(_groups(readings))
        whole = (total for _, total, members in groups if len(members) == len(readings))
        if total := run.totals.get(key) if len(readings) == 1 else next(whole, None):
            figures[model] = Recorded(total.score, total.stderr, len(readings))
            continue
        apart += [
            f"{model} on {group.name} ({number(_pooled(members), 4)} against {number(total.score, 4)})"
            for group, total, members in groups
            if _is_unweighted(total, members)
        ]
    message = (
        "The harness counts the tasks of some groups alike, but all items are pooled here, since no one group has "
        "every task. For a group's own figure, name its tasks with --tasks."
    )
    findings += [warning("log-score-differs", message, apart)] if apart else []
    return figures


def unweighted_group(used: Sequence[RunScore]) -> str | None:
    """The name of a group that has just the tasks that are read, and does not weight them by size."""
    names = (
        group.name
        for readings in _by_model(used).values()
        for group, total, members in _groups(readings)
        if len(members) == len(readings) and _is_unweighted(total, members)
    )
    return next(names, None)


def _by_model(used: Sequence[RunScore]) -> dict[str, list[RunScore]]:
    readings = defaultdict(list)
    for reading in used:
        readings[reading.run.model].append(reading)
    return readings


def _groups(readings: Sequence[RunScore]) -> Iterator[tuple[Group, Total, list[Total]]]:
    """One model's groups whose tasks are all read in the same way, with the group's total and those of its tasks."""
    totals = {(run.task, key): run.totals[key] for run, key in readings if key in run.totals}
    for group, key in {(group.name, key): (group, key) for run, key in readings for group in run.groups}.values():
        members = [totals[task, key] for task in group.tasks if (task, key) in totals]
        if key in group.totals and len(members) == len(group.tasks):
            yield group, group.totals[key], members


def _pooled(members: Sequence[Total]) -> float:
    sizes = [member.size or math.nan for member in members]
    return sum(member.score * size for member, size in zip(members, sizes, strict=True)) / sum(sizes)


def _is_unweighted(total: Total, members: Sequence[Total]) -> bool:
    """Logs do not record how a group is weighted, but its total shows."""
    plain = sum(member.score for member in members) / len(members)
    return math.isclose(total.score, plain) and not math.isclose(plain, _pooled(members))


def against_logs(results: Results, scores: Floats, stderrs: Floats) -> list[Finding]:
    """Each score and standard error that is not the harness's own, beside that, with the reason."""
    cases: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    for place, model in enumerate(results.models):
        if (recorded := results.recorded.get(model)) is None:
            continue
        if not agree(scores[place], recorded.score):
            case, pair = ("score", "score"), (scores[place], recorded.score)
        elif recorded.stderr and not math.isclose(stderrs[place], recorded.stderr, rel_tol=1e-3):
            case, pair = ("stderr", "standard error"), (stderrs[place], recorded.stderr)
        else:
            continue
        if reason := _reason(results, place, recorded, case[0] == "score"):
            ours, theirs = (number(figure, 4) if math.isfinite(figure) else "unknown" for figure in pair)
            cases[*case, reason].append(f"{model} ({ours} against {theirs})")
    return [
        Finding(
            "log-score-differs" if kind == "score" else "log-stderr-differs",
            f"The {figure} of {pluralize(len(examples), 'model')} is not the harness's own: {reason}.",
            "warning" if kind == "score" else "info",
            {"count": len(examples)},
            tuple(examples[:5]),
        )
        for (kind, figure, reason), examples in cases.items()
    ]


def _reason(results: Results, model: int, recorded: Recorded, is_score: bool) -> str | None:
    codes = {finding.code for finding in results.findings}
    if not isinstance(results, ItemScores):
        if is_score:
            return "the tasks or their weights are not the same"
        return "it follows from the score and the number of items, or from each task's own standard error"
    if results.incomplete[:, model].any():
        return "the harness does not count items without a score as they are counted here"
    if "different-items" in codes:
        return "it is over the items that all models share"
    if is_score and "log-score-differs" in codes:
        return None  # That finding has both figures.
    if is_score or "log-partial" in codes:
        return "the logged items, or their weights, are not those behind the harness's figure"
    if recorded.tasks > 1:
        return "the harness combines the tasks' own standard errors, and this one is over all items"
    if results.clusters is not None:
        return "it is corrected for clusters of unequal size, or the harness did not cluster this figure"
    return "it is that of a mean over items, and the harness resamples or has another formula"
