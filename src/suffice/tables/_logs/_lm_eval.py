"""lm-evaluation-harness: a results file for each run, and a samples file for each of its tasks."""

import glob
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal

from suffice._base._errors import InputError
from suffice.tables._logs._format import LogFile, LogFormat, expecting
from suffice.tables._logs._run import NONE, Group, Run, ScoreKey, Total, digest, name, number, settings, with_sizes

_DATED = re.compile(r"(results|samples_.+)_\d{4}-\d\d-\d\dT[-\d.]+")
_RESULTS = re.compile(r'\{\s*(?:"results"|"configs?")\s*:\s*\{')
_RESULTS_MARK = re.compile(r'"[^",]+,[^",]+"\s*:\s*[-\dN]|_stderr"|"model_args"|"versions"\s*:')
_SAMPLES = re.compile(r'(?:\[\s*)?\{.*?"doc_id"\s*:', re.DOTALL)
_SAMPLES_NAME = re.compile(r"(?:samples_)?(?P<task>.+?)(?:_(?P<stamp>\d{4}-\d\d-\d\dT[-\d.]+))?")
_MODEL_ARGUMENTS = ("peft", "delta", "pretrained", "model", "model_name", "path", "engine")
_NOT_METRICS = {"alias", "name", "samples", "sample_len", "sample_count", " "}
_MEANS = ("mean", "nanmean")
_CORPUS_LEVEL = ("f1", "mcc", "bleu", "chrf", "chrf++", "ter")
"""Unless a task gives them another aggregation."""
_NOT_SCORES = {"doc_id", "doc", "target", "arguments", "resps", "filtered_resps", "filter", "metrics"}


def _kind(file: LogFile) -> Literal["results", "samples"] | None:
    if file.ending not in (".json", ".jsonl"):
        return None
    start, is_dated = file.start, _DATED.fullmatch(file.plain.stem) is not None
    if file.ending == ".json" and _RESULTS.match(start) and _RESULTS_MARK.search(start):
        return "results" if '"results"' in start or is_dated else None
    if _SAMPLES.match(start) and (is_dated or '"filtered_resps"' in start):
        return "samples"
    if is_dated and not start.startswith(("[", "{")):  # Emptied or overwritten: its reader says so.
        return "results" if file.plain.stem.startswith("results") else "samples"
    return None


def _read(files: Sequence[LogFile]) -> list[Run]:
    """A results file brings the samples beside it, unless some are named; samples bring their task's results."""
    members: dict[LogFile, list[LogFile]] = {file: [] for file in files if _kind(file) == "results"}
    given, runs = set(members), []
    for file in files:
        if file in given:
            continue
        if header := _results_beside(file):
            members.setdefault(header, []).append(file)
        else:
            task, stamp = _task_and_stamp(file)
            model = file.path.resolve().parent.name.replace("__", "/")
            runs.append(Run(str(file.path), name(model), name(task), stamp, notes={"log-model-unnamed"}))
            _read_samples(runs[-1], file)
    for header, samples in members.items():
        with expecting(header.path, "results of lm-evaluation-harness"):
            by_task = _read_results(header)
        sampled = []
        for file in samples or _samples_beside(header):
            task = name(_task_and_stamp(file)[0])
            task = max((known for known in by_task if f"_{task}".endswith(f"_{known}")), key=len, default=task)
            first = next(iter(by_task.values()))
            run = by_task.setdefault(task, Run(str(file.path), first.model, task, first.when, first.settings))
            _read_samples(run, file)
            sampled.append(task)
        for run in by_task.values():
            _keep_only_means(run)
        runs += [run for task, run in by_task.items() if header in given or task in sampled]
    return runs


LM_EVAL = LogFormat("lm-evaluation-harness", lambda file: _kind(file) is not None, _read)


def _task_and_stamp(file: LogFile) -> tuple[str, str]:
    match = _SAMPLES_NAME.fullmatch(file.plain.stem)
    return (match["task"], match["stamp"] or "") if match else (file.plain.stem, "")


def _results_beside(samples: LogFile) -> LogFile | None:
    stamp = _task_and_stamp(samples)[1]
    plain = [samples.path.with_name(f"results_{stamp}.json" if stamp else "results.json")]
    if stamp:  # With --output_path x.json, the results are x_STAMP.json.
        plain += sorted(LogFile(path).plain for path in samples.path.parent.glob(f"*_{glob.escape(stamp)}.json*"))
    files = (LogFile.named(path) for path in plain if path.suffix == ".json")
    return next((file for file in files if file and _kind(file) == "results"), None)


def _samples_beside(results: LogFile) -> list[LogFile]:
    names = sorted({LogFile(path).plain for path in results.path.parent.glob("*.jsonl*")})
    nearby = [file for plain in names if plain.suffix == ".jsonl" and (file := LogFile.named(plain))]
    return [file for file in nearby if _results_beside(file) == results and _kind(file) == "samples"]


def _arguments(given: Any) -> dict[str, Any]:
    if isinstance(given, str):
        return {key.strip(): value for key, _, value in (pair.partition("=") for pair in given.split(","))}
    return dict(given or {})


def _read_results(file: LogFile) -> dict[str, Run]:
    path, log = file.path, file.document()
    config = log.get("config") or {}
    arguments = _arguments(config.get("model_args"))
    named = log.get("model_name") or next(filter(None, map(arguments.get, _MODEL_ARGUMENTS)), None)
    by_path = (
        path.resolve().parent.name if re.fullmatch(r"results[-_\d.T]*", file.plain.stem) else _task_and_stamp(file)[0]
    )
    model = name(named or config.get("model_name") or by_path)
    common = arguments | _arguments(config.get("gen_kwargs"))
    common |= {key: log.get(key) for key in ("chat_template_sha", "system_instruction_sha")}
    groups = {*(log.get("groups") or ()), *(key for key, parts in (log.get("group_subtasks") or {}).items() if parts)}
    runs, recorded = {}, [_group(log, group) for group in sorted(groups & set(log["results"]))]
    for task, figures in log["results"].items():
        if task in groups:
            continue
        of_task = {
            part: (log.get(part) or {}).get(task)
            for part in ("n-shot", "n-samples", "higher_is_better", "samples", "configs")
        }
        run = Run(str(path), model.rstrip("/") or model, name(task), _task_and_stamp(file)[1] or str(log.get("date")))
        run.settings = settings(
            common | {"shots": config.get("num_fewshot") if of_task["n-shot"] is None else of_task["n-shot"]}
        )
        task_config = of_task["configs"] or {}
        run.settings |= settings({key: task_config.get(key) for key in ("description", "doc_to_text")})
        run.groups, run.no_shares = recorded, _corpus_level(task_config)
        size = (of_task["n-samples"] or {}).get("effective") or figures.get("sample_len") or figures.get("samples")
        run.planned = number(size)
        run.totals = with_sizes(dict(_totals(figures, run.planned)))
        directions = (of_task["higher_is_better"] or {}).items()
        run.lower_is_better = {metric: not higher for metric, higher in directions if isinstance(higher, bool)}
        if recorded:
            run.notes.add("log-groups-left-out")
        if not named and not config.get("model_name"):
            run.notes.add("log-model-unnamed")
        _add_samples(run, of_task["samples"] or ())
        runs[run.task] = run
    if not runs:
        raise InputError(f"{path} holds results for no task. Give the results of a run that finished.")
    return runs


def _group(log: Mapping[str, Any], group: str) -> Group:
    """A group's figures are over the tasks at its leaves."""
    parts = log.get("group_subtasks") or {}

    def leaves(member: str) -> set[str]:
        return {leaf for part in parts[member] for leaf in leaves(part)} if parts.get(member) else {name(member)}

    return Group(name(group), frozenset(leaves(group)), dict(_totals(log["results"][group], None)))


def _corpus_level(task_config: Mapping[str, Any]) -> set[str]:
    stated = {name(entry["metric"]): entry.get("aggregation") for entry in task_config.get("metric_list") or ()}
    aggregations = dict.fromkeys(_CORPUS_LEVEL, "corpus") | {metric: how for metric, how in stated.items() if how}
    return {metric for metric, how in aggregations.items() if how not in _MEANS}


def _keep_only_means(run: Run) -> None:
    """Items' numbers that the task aggregates in another way, as by their median, are not its score."""
    for key, total in run.totals.items():
        if key not in run.scores:
            run.no_shares |= {key.metric} if any(other.filter == key.filter for other in run.scores) else set()
        elif key.metric in run.no_shares and run.planned == len(run.scores[key]) and not run.has_mean(key, total.score):
            del run.scores[key]
        else:
            run.no_shares.discard(key.metric)


def _totals(figures: Mapping[str, Any], size: float | None) -> Iterator[tuple[ScoreKey, Total]]:
    for label, value in figures.items():
        metric, comma, filter = label.partition(",")
        if label not in _NOT_METRICS and not metric.endswith("_stderr") and (score := number(value)) is not None:
            stderr = number(figures.get(f"{metric}_stderr{comma}{filter}"))
            yield ScoreKey(name(metric), name(filter or NONE)), Total(score, size, stderr)


def _read_samples(run: Run, file: LogFile) -> None:
    with expecting(file.path, "samples of lm-evaluation-harness"):
        _add_samples(run, file.records())


def _add_samples(run: Run, records: Iterable[Any]) -> None:
    filters = list(dict.fromkeys(key.filter for key in run.totals)) or [NONE]
    seen: Counter[str] = Counter()
    for record in records:
        item = name(record["doc_id"])
        # Versions that do not name the filter write the items once for each, in the order of the results.
        turn = seen[item]
        seen[item] += 1
        filter = name(record.get("filter") or (filters[turn] if turn < len(filters) else f"filter {turn + 1}"))
        if record.get("doc_hash") or "doc" in record:
            run.questions[item] = name(record.get("doc_hash") or digest(record["doc"]))
        metrics = record.get("metrics") or [key for key in record if key not in _NOT_SCORES and key[-5:] != "_hash"]
        for metric in metrics:
            run.add(ScoreKey(name(metric), filter), item, 1, _score(metric, record.get(metric)))
    run.forget_unscored()


def _score(metric: str, value: Any) -> float | None:
    # An item's "perplexity" is its log-likelihood, whose mean is no perplexity and points the other way.
    return None if metric == "perplexity" else number(value)
