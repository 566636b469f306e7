"""lighteval: the totals in a results file. Tasks are named `suite|task|shots`, or without the suite."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from suffice.tables._logs._format import LogFile, LogFormat, expecting
from suffice.tables._logs._run import Group, Run, ScoreKey, Total, name, number, settings, with_sizes

_START = re.compile(r'\{\s*"config_general"\s*:\s*\{')
_MEANS = ("mean", "nanmean")


def _read(files: Sequence[LogFile]) -> list[Run]:
    return [run for file in files for run in _read_file(file)]


LIGHTEVAL = LogFormat("lighteval", lambda file: file.ending == ".json" and bool(_START.match(file.start)), _read)


def _read_file(file: LogFile) -> list[Run]:
    with expecting(file.path, "results of lighteval"):
        log = file.document()
        runs = {
            label: _task(file, log, label) for label in log["results"] if label != "all" and ":_average" not in label
        }
        groups = []
        for label in log["results"].keys() - runs.keys():
            family = "" if label == "all" else label.partition("_average")[0]
            tasks = frozenset(run.task for member, run in runs.items() if member.startswith(family))
            groups.append(Group(name(label), tasks, _totals(log["results"][label], None)))
    for run in runs.values():
        run.groups = sorted(groups, key=lambda group: group.name)
    return list(runs.values())


def _task(file: LogFile, log: Mapping[str, Any], label: str) -> Run:
    general, configs = log["config_general"], log.get("config_tasks") or {}
    task, _, shots = label.rpartition("|") if re.search(r"\|\d+$", label) else (label, "", "")
    run = Run(str(file.path), name(general["model_name"]), name(task.rpartition("|")[2]), file.plain.stem)
    model = dict(general.get("model_config") or {})
    generation = model.pop("generation_parameters", None) or general.get("generation_parameters") or {}
    weights = {key: general.get(key) for key in ("model_sha", "model_dtype")}
    run.settings = settings(model | generation | weights | {"shots": shots})
    config = configs.get(label) or configs.get(task) or {}
    size = number(config.get("effective_num_docs")) or 0  # Newer versions leave it at -1.
    run.totals = _totals(
        log["results"][label], min(size, number(general.get("max_samples")) or size) if size > 0 else None
    )
    run.totals = with_sizes(run.totals)
    for metric in config.get("metrics") or config.get("metric") or ():
        # A group of metrics has a list of names, and the other fields by name.
        for known in metric["metric_name"] if isinstance(metric["metric_name"], list) else [metric["metric_name"]]:
            higher, aggregation = (_for(known, metric.get(key)) for key in ("higher_is_better", "corpus_level_fn"))
            if isinstance(higher, bool):
                run.lower_is_better[name(known)] = not higher
            if aggregation is not None and aggregation not in _MEANS:
                run.no_shares.add(name(known))
    return run


def _for(metric: str, value: Any) -> Any:
    return value.get(metric) if isinstance(value, dict) else value


def _totals(figures: Mapping[str, Any], size: float | None) -> dict[ScoreKey, Total]:
    return {
        ScoreKey(name(metric)): Total(score, size, number(figures.get(f"{metric}_stderr")))
        for metric, value in figures.items()
        if not metric.endswith("_stderr") and (score := number(value)) is not None
    }
