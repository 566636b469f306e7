"""DeepEval: one file for a test run. A test case passes if all of its metrics do."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from suffice.tables._logs._format import LogFile, LogFormat, expecting
from suffice.tables._logs._run import Run, ScoreKey, Total, digest, name, number, settings

_START = re.compile(
    r'\{\s*(?:"testRunData"\s*:\s*\{\s*)?(?:"testFile"\s*:\s*(?:"[^"]*"|null)\s*,\s*)?"testCases"\s*:\s*\['
)
_MARKS = ('"metricsData"', '"conversationalTestCases"', '"actualOutput"')
_PASS = ScoreKey("pass")


def _detect(file: LogFile) -> bool:
    # Older versions name the file by its time, with no ending.
    return (
        file.ending in (".json", "") and bool(_START.match(file.start)) and any(mark in file.start for mark in _MARKS)
    )


def _read(files: Sequence[LogFile]) -> list[Run]:
    return [_read_run(file) for file in files]


DEEPEVAL = LogFormat("DeepEval", _detect, _read)


def _read_run(file: LogFile) -> Run:
    with expecting(file.path, "a test run of DeepEval"):
        log = file.document()
        log = log.get("testRunData") or log
        given = log.get("hyperparameters") or {}
        model = next((value for key, value in given.items() if key.lower() in ("model", "model_name")), None)
        model = model or log.get("identifier")
        run = Run(str(file.path), name(model or file.plain.stem), name(log.get("datasetAlias") or "deepeval"))
        run.settings = settings(given | {"identifier": log.get("identifier"), "test_file": log.get("testFile")})
        run.when, run.headline = re.sub(r"\D", "", file.plain.stem), _PASS
        if not model:
            run.notes.add("log-model-unnamed")
            run.settings["folder"] = name(file.path.resolve().parent.name)
        cases = [*log["testCases"], *(log.get("conversationalTestCases") or ())]
        _add_cases(run, sorted(cases, key=lambda case: case.get("order") or 0))
        passed, failed = (number(log.get(key)) or 0 for key in ("testPassed", "testFailed"))
        if passed + failed:
            run.totals[_PASS] = Total(passed / (passed + failed))
    return run


def _add_cases(run: Run, cases: Sequence[Any]) -> None:
    items: dict[str, str] = {}
    tries, names, directions = Counter[str](), Counter[str](), defaultdict(set)
    for case in cases:
        asked = [turn.get("content") for turn in case.get("turns") or () if turn.get("role") == "user"]
        asked = case.get("scenario") or asked or case.get("input")
        question = digest([asked, case.get("expectedOutput"), case.get("context")])
        if question not in items:  # A question that comes again is another try of one item.
            names[label := name(case["name"])] += 1
            items[question] = label if names[label] == 1 else f"{label} ({names[label]})"
        item, metrics = items[question], case.get("metricsData") or ()
        tries[item] += 1
        run.questions[item] = question
        failed = [metric for metric in metrics if metric.get("success") is False or metric.get("error")]
        errored = not case.get("success") and {bool(metric.get("error")) for metric in failed} == {True}
        run.add(_PASS, item, tries[item], None if errored else number(case.get("success")))
        seen = Counter([_PASS.metric])
        for metric in metrics:
            seen[label := name(metric["name"])] += 1
            key = ScoreKey(label if seen[label] == 1 else f"{label} ({seen[label]})")
            run.add(key, item, tries[item], None if metric.get("error") else number(metric.get("score")))
            directions[key.metric].add(_is_loss(metric))
        counts = [count for key in ("inputTokenCount", "outputTokenCount") if (count := number(case.get(key)))]
        spent = {"cost": case.get("tokenCost"), "latency": case.get("completionTime"), "tokens": sum(counts) or None}
        run.describe(item, tries[item], case.get("metadata") or case.get("additionalMetadata"), **spent)
    run.lower_is_better = {metric: True in shown for metric, shown in directions.items() if len(shown - {None}) == 1}
    run.forget_unscored(keep=_PASS)


def _is_loss(metric: Mapping[str, Any]) -> bool | None:
    """From the side of its threshold on which it passes: Toxicity, Bias and others have changed direction."""
    score, threshold = number(metric.get("score")), number(metric.get("threshold"))
    if score is None or threshold is None or metric.get("success") is None or metric.get("error"):
        return None
    if score == threshold:  # In strict mode, the threshold is the best score.
        return threshold == 0 if metric.get("strictMode") else None
    return bool(metric["success"]) == (score < threshold)
