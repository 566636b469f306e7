"""promptfoo: one file for an evaluation, in which each provider with each prompt is a system."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from suffice._base._errors import InputError
from suffice.tables._logs._choose import brief
from suffice.tables._logs._format import LogFile, LogFormat, expecting
from suffice.tables._logs._run import Run, ScoreKey, Total, digest, name, number, settings

_SUMMARY = re.compile(r'\{\s*"evalId"\s*:|"version"\s*:\s*\d,\s*"timestamp"\s*:\s*"[^"]*",\s*"(prompts|results)"')
_PASS, _SCORE = ScoreKey("pass"), ScoreKey("score")
_ASSERTION, _ERROR = 1, 2
"""Values of `failureReason`."""


def _detect(file: LogFile) -> bool:
    if file.ending == ".jsonl":
        return all(f'"{key}"' in file.start for key in ("promptIdx", "testIdx", "provider", "testCase"))
    return file.ending == ".json" and bool(_SUMMARY.search(file.start[:300]))


def _read(files: Sequence[LogFile]) -> list[Run]:
    summaries = {file.plain.with_suffix("") for file in files if file.ending == ".json"}
    # One evaluation may have been written in both forms.
    kept = [file for file in files if file.ending == ".json" or file.plain.with_suffix("") not in summaries]
    return [run for file in kept for run in _read_file(file)]


PROMPTFOO = LogFormat("promptfoo", _detect, _read)


def _read_file(file: LogFile) -> list[Run]:
    with expecting(file.path, "results of promptfoo"):
        log = file.document() if file.ending == ".json" else {"results": list(file.records())}
        summary = log["results"] if isinstance(log["results"], dict) else log
        if not all("testIdx" in row for row in summary["results"]):
            raise InputError(f"{file.path} has no testIdx to pair tests by. Run it with a newer promptfoo.")
        columns = defaultdict(list)
        for row in sorted(summary["results"], key=lambda row: (row["promptIdx"], row["testIdx"])):
            columns[row["promptIdx"]].append(row)
        tries, runs = _tries(summary["results"]), []
        labels = {name(rows[0]["prompt"]["label"]) for rows in columns.values()}
        for column, rows in columns.items():
            prompt = summary["prompts"][column] if summary.get("prompts") else {}
            run = _system(file, dict(log.get("config") or {}), prompt, rows[0], labels)
            run.when = name(summary.get("timestamp", ""))
            for row in rows:
                _add_test(run, *tries[row["testIdx"]], row)
            _complete(run, prompt.get("metrics") or {})
            runs.append(run)
    repeated = Counter(run.model for run in runs)
    for column, run in zip(columns, runs, strict=True):
        run.model += f" (column {column + 1})" if repeated[run.model] > 1 else ""
    return runs


def _tries(rows: Sequence[Any]) -> dict[int, tuple[str, int]]:
    """Each test's item and epoch. --repeat gives every try an index of its own, but it is the same test."""
    indices = defaultdict(list)
    for index, row in sorted({row["testIdx"]: row for row in rows}.items()):
        indices[digest(row.get("testCase") or index)].append(index)
    return {index: (name(same[0]), epoch) for same in indices.values() for epoch, index in enumerate(same, 1)}


def _system(
    file: LogFile, config: Mapping[str, Any], prompt: Mapping[str, Any], row: Mapping[str, Any], labels: set[str]
) -> Run:
    provider, label = row["provider"], name(row["prompt"]["label"])
    model = name(provider.get("label") or provider["id"])
    listed = config["providers"] if isinstance(config.get("providers"), list) else ()
    own = [entry for entry in listed if isinstance(entry, dict) and (entry.get("label") or entry.get("id")) == model]
    given = (own[0] if len(own) == 1 else provider).get("config") or {}
    run = Run(str(file.path), f"{model} (prompt={brief(label, labels)})" if len(labels) > 1 else model, "promptfoo")
    run.settings = settings({**given, "provider": provider["id"], "prompt": prompt.get("raw") or label})
    run.settings |= settings({"description": config.get("description")})
    run.headline = _PASS
    return run


def _add_test(run: Run, item: str, epoch: int, row: Mapping[str, Any]) -> None:
    test, response = row.get("testCase") or {}, row.get("response") or {}
    variables = test.get("vars") or row.get("vars") or {}
    run.questions[item] = digest([variables, test.get("description")])
    errored = _is_error(row)
    run.add(_PASS, item, epoch, None if errored else number(row["success"]))
    run.add(_SCORE, item, epoch, None if errored else number(row.get("score")))
    for metric, value in (row.get("namedScores") or {}).items():
        key = ScoreKey(name(f"named.{metric}" if metric in ("pass", "score") else metric))
        run.add(key, item, epoch, None if errored else number(value))
    metadata = {"description": test.get("description"), **variables, **(test.get("metadata") or {})}
    if response.get("cached") or not response or response.get("error"):  # Its zeros are not what a call takes.
        run.describe(item, epoch, metadata)
        return
    milliseconds, tokens = number(row.get("latencyMs")), (response.get("tokenUsage") or {}).get("total")
    run.describe(
        item, epoch, metadata, cost=response.get("cost"), latency=milliseconds and milliseconds / 1000, tokens=tokens
    )


def _is_error(row: Mapping[str, Any]) -> bool:
    """`error` also holds the reason of a failed assertion. A grader that broke is recorded as such a failure."""
    grading = row.get("gradingResult") or {}
    if row.get("failureReason") == _ERROR or (row.get("error") and not grading):
        return row.get("failureReason") != _ASSERTION
    failed = [part for part in grading.get("componentResults") or () if not part.get("pass")]
    return not row["success"] and {bool((part.get("metadata") or {}).get("graderError")) for part in failed} == {True}


def _complete(run: Run, metrics: Mapping[str, Any]) -> None:
    passes = run.scores[_PASS]
    # A named score may be for only some tests. One that errored has none, but may have been among them.
    for key, scores in run.scores.items():
        run.scores[key] = {tried: scores.get(tried) for tried in passes if tried in scores or passes[tried] is None}
    counts = [number(metrics.get(f"test{outcome}Count")) or 0 for outcome in ("Pass", "Fail", "Error")]
    if sum(counts):
        run.totals[_PASS] = Total(counts[0] / sum(counts))
        run.totals[_SCORE] = Total((number(metrics.get("score")) or 0) / sum(counts))
    run.forget_unscored(keep=_PASS)
