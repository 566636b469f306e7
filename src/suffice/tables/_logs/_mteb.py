"""MTEB: a file of totals for each task, in MODEL/REVISION/. A task's score is the mean over its subsets."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from suffice.tables._logs._format import LogFile, LogFormat, expecting
from suffice.tables._logs._run import NONE, Run, ScoreKey, Total, name, number, settings

_META = "model_meta.json"
_MAIN = "main_score"
_REVISION = re.compile(r"[0-9a-f]{40}|no_revision_available|external|\d+")
_OLDER_MAIN = ("ndcg_at_10", "map", "v_measure", "max.ap", "cos_sim.ap", "cos_sim.spearman")
"""Before version 1.11, most types of task did not record which score is the main one."""
_FAMILIES = {"cos_sim", "euclidean", "manhattan", "dot", "max", "v_measures"}


def _detect(file: LogFile) -> bool:
    if file.plain.name == _META:
        return '"name"' in file.start and '"revision"' in file.start
    if file.ending != ".json" or not file.start.startswith("{"):
        return False
    return '"mteb_dataset_name"' in file.start or all(
        f'"{key}"' in file.start for key in ("dataset_revision", "scores")
    )


def _read(files: Sequence[LogFile]) -> list[Run]:
    return [_read_task(file) for file in files if file.plain.name != _META]


MTEB = LogFormat("MTEB", _detect, _read, marker=_META)


def _read_task(file: LogFile) -> Run:
    with expecting(file.path, "results of MTEB"):
        log = file.document()
        run = _named(file.path, name(log.get("task_name") or log["mteb_dataset_name"]))
        by_split = log["scores"] if "scores" in log else dict(_older_scores(log))
        values = defaultdict(list)
        for split, subsets in by_split.items():
            for subset in subsets:
                for metric, value in (dict.fromkeys([_MAIN]) | subset).items():
                    if isinstance(value, int | float) and (score := number(value)) is not None:
                        values[ScoreKey(name(metric), NONE, name(split))].append(score)
            names = sorted(name(subset.get("hf_subset", "default")) for subset in subsets)
            run.subsets[name(split)] = frozenset(names)
    run.totals = {key: Total(sum(scores) / len(scores)) for key, scores in values.items()}
    run.no_shares = {key.metric for key in values}
    run.headline = next((key for key in values if key.metric == _MAIN and key.split == "test"), None)
    run.headline = run.headline or next((key for key in values if key.metric == _MAIN), None)
    return run


def _named(path: Path, task: str) -> Run:
    folder = path.resolve().parent
    meta = file.document() if (file := LogFile.named(folder / _META)) else {}
    is_revision = bool(_REVISION.fullmatch(folder.name))
    by_path = (folder.parent if is_revision else folder).name.replace("__", "/")
    run = Run(str(path), name(meta.get("name") or by_path), task)
    run.settings = settings({"revision": meta.get("revision") or is_revision * folder.name})
    run.settings |= settings(meta.get("experiment_kwargs") or {})
    if not meta.get("name"):
        run.notes.add("log-model-unnamed")
    return run


def _older_scores(log: Mapping[str, Any]) -> Iterator[tuple[str, list[dict[str, Any]]]]:
    for split, scores in log.items():
        if isinstance(scores, dict):
            subsets = {key: part for key, part in scores.items() if isinstance(part, dict) and key not in _FAMILIES}
            yield split, [_flat(part) | {"hf_subset": key} for key, part in (subsets or {"default": scores}).items()]


def _flat(scores: Mapping[str, Any]) -> dict[str, Any]:
    flat = {key: value for key, value in scores.items() if key != "evaluation_time"}
    for family in sorted(_FAMILIES & scores.keys() - {"v_measures"}):
        flat |= {f"{family}.{key}": value for key, value in scores[family].items()}
    return {_MAIN: next((flat[key] for key in _OLDER_MAIN if key in flat), None)} | flat
