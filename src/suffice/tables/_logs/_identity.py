"""Keeping apart what only shares a name: runs of one model on one task, and items with one id."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence

from suffice._base._findings import Finding
from suffice._base._format import pluralize
from suffice.tables._logs._checks import warning
from suffice.tables._logs._run import Run


def grouped(runs: Iterable[Run], key: Callable[[Run], Hashable]) -> list[list[Run]]:
    groups = defaultdict(list)
    for run in runs:
        groups[key(run)].append(run)
    return list(groups.values())


def distinct_runs(runs: Sequence[Run], findings: list[Finding]) -> tuple[list[Run], list[Run]]:
    """One run for each model and task, renamed where settings differ; and the runs that those supersede."""
    renamed = []
    for of_task in grouped(runs, lambda run: run.task):
        rivals = [group for group in grouped(of_task, lambda run: run.model) if _ask_other_questions(group)]
        if keys := {key for group in rivals for key in _differing(group)}:
            for run in of_task:
                run.task += _suffix(run, keys)
            renamed += of_task
    for of_model in grouped(runs, lambda run: run.model):
        if keys := {key for group in grouped(of_model, lambda run: run.task) for key in _differing(group)}:
            for run in of_model:
                run.model += _suffix(run, keys)
            renamed += of_model
    if renamed:
        message = "Runs of one model on one task differ in their settings, which were added to their names."
        findings.append(warning("log-runs-named-apart", message, [run.label for run in renamed]))
    ordered = [sorted(group, key=_merit) for group in grouped(runs, lambda run: (run.model, run.task))]
    kept, superseded = [group[-1] for group in ordered], [run for group in ordered for run in group[:-1]]
    if superseded:
        message = (
            f"Left out {pluralize(len(superseded), 'repeated run')}. Of a model's runs on one task, the finished one "
            "with most items is used, and of those the latest. To use another, give only its file."
        )
        findings.append(warning("log-runs-superseded", message, [run.source for run in superseded]))
    by_task = grouped(kept, lambda run: run.task)
    if unlike := [group[0].task for group in by_task if len({run.settings.get("shots") for run in group} - {None}) > 1]:
        message = "Models were given different numbers of examples (shots) on one task, which may explain a gap."
        findings.append(warning("log-shots-differ", message, unlike))
    return kept, superseded


def _merit(run: Run) -> tuple[bool, int, str, str]:
    return run.finished, len(run.items), run.when, run.source


def _differing(runs: Sequence[Run]) -> set[str]:
    return {key for run in runs for key in run.settings if len({other.settings.get(key) for other in runs}) > 1}


def _ask_other_questions(runs: Sequence[Run]) -> bool:
    asked = [set(run.questions.values()) for run in runs if run.questions]
    return len(asked) > 1 and not set.intersection(*asked)


def _suffix(run: Run, keys: set[str]) -> str:
    return " (" + ", ".join(f"{key}={run.settings.get(key, 'default')}" for key in sorted(keys)) + ")"


def align_items(runs: Sequence[Run], findings: list[Finding]) -> None:
    """Where one id stands for different questions in a task, name that task's items by their content."""
    tasks = []
    for of_task in grouped(runs, lambda run: run.task):
        first: dict[str, str] = {}
        if all(first.setdefault(item, text) == text for run in of_task for item, text in run.questions.items()):
            continue
        tasks.append(of_task[0].task)
        is_unique = all(len(set(run.questions.values())) == len(run.questions) for run in of_task)
        for run in of_task:
            names = {item: text[:16] if is_unique else f"{item}#{text[:8]}" for item, text in run.questions.items()}
            run.scores = {
                key: {(names.get(item, item), epoch): score for (item, epoch), score in scores.items()}
                for key, scores in run.scores.items()
            }
    if tasks:
        message = (
            f"In {pluralize(len(tasks), 'task')}, one id stands for different questions in different runs. "
            "Items there are paired only where their content is the same."
        )
        findings.append(warning("log-items-differ", message, tasks))
