"""What a reader should know about the runs that are used."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from suffice._base._findings import Finding
from suffice._base._format import join_names, number, pluralize
from suffice.tables._logs._run import Run, ScoreKey

_WARNINGS = {
    "log-choice-absent": "Left out {runs} without the metric, filter or split that is read.",
    "log-unfinished": "{runs} did not finish (cancelled, failed or still running); the items done may not be typical.",
    "log-no-samples": "Only recorded totals, and no scores of items, are in the logs of {runs}.",
    "log-partial": "Fewer items are logged than were planned in {runs}; figures from items cover only those.",
    "log-score-differs": (
        "The mean of the items differs from the recorded score in {runs}: items are missing from the log, or the "
        "harness aggregates them in another way."
    ),
    "log-errored-items": "Some items have no score (an error, or a value that is no number) in {runs}.",
    "log-epochs-reducer": "The mean of the epochs is read in {runs}, since their own reducer has not been applied.",
    "log-model-unnamed": "The logs of {runs} name no model, so the name of the folder or file is used.",
}
_NOTES = {
    "log-epochs": "Items were tried several times (epochs or trials) in {runs}; the tries are not separate items.",
    "log-perturbed-left-out": "Perturbed copies of instances are left out of {runs}.",
    "log-groups-left-out": "Totals of groups of tasks are left out, since they repeat their tasks.",
}


def warning(code: str, message: str, examples: Sequence[str]) -> Finding:
    distinct = list(dict.fromkeys(examples))
    return Finding(code, message, "warning", {"count": len(distinct)}, tuple(distinct[:5]))


def check(runs: Sequence[Run], chosen: Mapping[str, list[ScoreKey]]) -> list[Finding]:
    cases: dict[str, dict[str, str]] = defaultdict(dict)
    for run in runs:
        for code, detail in _remarks(run, [key for key in run.keys if key in chosen[run.task]]):
            cases[code].setdefault(run.label, f"{run.label} ({detail})" if detail else run.label)
    findings = []
    for code, text in (_WARNINGS | _NOTES).items():
        if examples := list(cases[code].values()):
            message = text.format(runs=pluralize(len(examples), "run"))
            shown = () if code == "log-groups-left-out" else tuple(examples[:5])
            findings.append(
                Finding(code, message, "info" if code in _NOTES else "warning", {"runs": len(examples)}, shown)
            )
    subsets: dict[str, set[object]] = defaultdict(set)
    for run in runs:
        subsets[run.task] |= {run.subsets[key.split] for key in chosen[run.task] if key.split in run.subsets}
    if unlike := [task for task, seen in subsets.items() if len(seen) > 1]:
        message = "Models were run on different subsets of one task, so their totals are not about the same thing."
        findings.append(warning("log-subsets-differ", message, unlike))
    whole = sorted({metric for run in runs if run.scores for metric in _only_totals(run)})
    if whole:
        message = f"There is no number for each item, only a recorded total, for {join_names(whole)}."
        findings.append(Finding("log-metrics-not-per-item", message, details={"metrics": whole}))
    return findings


def _only_totals(run: Run) -> set[str]:
    return {key.metric for key in run.totals} - {key.metric for key in run.scores}


def _remarks(run: Run, keys: Sequence[ScoreKey]) -> Iterator[tuple[str, str]]:
    if not keys:
        yield "log-choice-absent", ""
        return
    yield from ((code, "") for code in run.notes)
    if not run.finished:
        yield "log-unfinished", ""
    if not any(key in run.scores for key in keys):
        yield "log-no-samples", ""
    for key in keys:
        if run.perturbed[key]:
            yield "log-perturbed-left-out", ""
        if key in run.scores:
            yield from _against_header(run, key)


def _against_header(run: Run, key: ScoreKey) -> Iterator[tuple[str, str]]:
    scores, total = run.scores[key], run.totals.get(key)
    items = len({item for item, _ in scores})
    if missing := list(scores.values()).count(None):
        yield "log-errored-items", f"{missing:,} of {len(scores):,}"
    if len(scores) > items:
        yield "log-epochs", f"{len(scores):,} tries of {pluralize(items, 'item')}"
    planned = run.planned or (total.size if total else None)
    if planned and items < planned:
        yield "log-partial", f"{items:,} of {planned:,.0f}"
    if total and not run.has_mean(key, total.score):
        yield "log-score-differs", f"{number(run.mean(key), 4)} against {number(total.score, 4)}"


def check_headlines(runs: Sequence[Run], chosen: Mapping[str, list[ScoreKey]]) -> list[Finding]:
    """Whether a metric that nobody asked for stands in for the harness's own."""
    examples = []
    for run in runs:
        read = [key for key in run.keys if key in chosen[run.task]]
        if run.headline and read and run.headline.metric not in {key.metric for key in read}:
            figures = [
                f"{key.metric} {number(run.totals[key].score if key in run.totals else run.mean(key), 4)}"
                for key in (read[0], run.headline)
            ]
            examples.append(f"{run.label} ({figures[0]} is read, and the headline is {figures[1]})")
    message = (
        f"The harness's headline metric is not the one that is read in {pluralize(len(examples), 'run')}, since it "
        "has no score for each item, or other runs lack it or lead with another. Name the one you mean with --metric."
    )
    return [warning("log-headline-differs", message, examples)] if examples else []
