"""SWE-bench: the report of one run, named MODEL.RUN_ID.json, which lists instances by their outcome."""

import re
from collections.abc import Sequence

from suffice.tables._logs._format import LogFile, LogFormat, expecting
from suffice.tables._logs._run import Run, ScoreKey, Total, name

_RESOLVED = ScoreKey("resolved")
_OUTCOMES = {
    "incomplete_ids": None,
    "empty_patch_ids": 0.0,
    "unresolved_ids": 0.0,
    "error_ids": None,
    "infra_failure_ids": None,
    "resolved_ids": 1.0,
}
"""A later list overrides an earlier one. `submitted_ids` may hold instances from outside the run."""
_INSTANCE = re.compile(r"(.+)__(.+)-\d+")


def _detect(file: LogFile) -> bool:
    marks = ('"total_instances"', '"resolved_instances"', '_ids"')
    return file.ending == ".json" and file.start.startswith("{") and all(mark in file.start for mark in marks)


def _read(files: Sequence[LogFile]) -> list[Run]:
    return [_read_report(file) for file in files]


SWE_BENCH = LogFormat("SWE-bench", _detect, _read)


def _read_report(file: LogFile) -> Run:
    model, run_id = re.split(r"\.(?=[^.]*$)", file.plain.stem) if "." in file.plain.stem else (file.plain.stem, "")
    # A file that was renamed to gpt-4.1.json has no run id.
    model, run_id = (file.plain.stem, "") if run_id[:1].isdigit() and model[-1:].isdigit() else (model, run_id)
    run = Run(str(file.path), name(model.replace("__", "/")), "swe-bench", headline=_RESOLVED)
    # Reports have no date, and their runs may differ in anything, so none supersedes another.
    run.settings = {"run_id": name(run_id or "none"), "folder": name(file.path.resolve().parent.name)}
    with expecting(file.path, "a report of SWE-bench"):
        report = {"incomplete_ids": [], "empty_patch_ids": [], "infra_failure_ids": []} | file.document()
        scores = {name(item): score for outcome, score in _OUTCOMES.items() for item in list.copy(report[outcome])}
        for item in sorted(scores):
            run.add(_RESOLVED, item, 1, scores[item])
            run.describe(item, 1, {"repo": "/".join(match.groups())} if (match := _INSTANCE.fullmatch(item)) else {})
        run.planned = float(report["total_instances"])
        run.totals[_RESOLVED] = Total(report["resolved_instances"] / run.planned, run.planned)
    return run
