"""HELM: a folder for each run, whose statistics mix splits, perturbations and bookkeeping."""

import json
import re
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from suffice.tables._logs._format import LogFile, LogFormat, expecting
from suffice.tables._logs._run import NONE, Run, ScoreKey, Total, digest, name, number

_SPEC = "run_spec.json"
_MARKS = {_SPEC: '"adapter_spec"', "stats.json": '"sum_squared"', "per_instance_stats.json": '"train_trial'}
_BOOKKEEPING = re.compile(
    r"(num_|finish_reason_|training_|inference_).*|batch_size|prompt_truncated|logprob|max_prob|.*_request_time"
)
# HELM records exact_match for nearly every scenario, also where answers are free text and the others are what counts.
_LIKELY_MAIN = (
    *("math_equiv_chain_of_thought", "math_equiv", "final_number_exact_match", "exact_match_indicator", "f1_score"),
    "exact_match",
)
_Main = tuple[str, str | None, bool]
"""A scenario's main metric, its split, and whether lower is better."""
_MODEL_ARGUMENT = re.compile(r"(model|model_deployment)=(.*)")


def _detect(file: LogFile) -> bool:
    if (mark := _MARKS.get(file.plain.name)) is None:
        return False
    return mark in file.start or (file.plain.name != _SPEC and LogFile.named(file.path.with_name(_SPEC)) is not None)


def _read(files: Sequence[LogFile]) -> list[Run]:
    folders = list(dict.fromkeys(file.path.parent for file in files))
    suites = {suite: _suite_scenarios(suite) for suite in {folder.resolve().parent for folder in folders}}
    return [_read_folder(folder, suites[folder.resolve().parent]) for folder in folders]


HELM = LogFormat("HELM", _detect, _read, marker=_SPEC)


def _read_folder(folder: Path, scenarios: Mapping[str, _Main]) -> Run:
    with expecting(folder, "a HELM run"):
        spec = _entries(folder / _SPEC) or {}
        run = _named(folder, spec)
        _add_totals(run, _entries(folder / "stats.json"))
        for entry in _entries(folder / "per_instance_stats.json"):
            item, epoch = name(entry["instance_id"]), int(entry.get("train_trial_index") or 0) + 1
            for stat in entry["stats"]:
                key = _key(stat)
                if _BOOKKEEPING.fullmatch(key.metric):
                    continue
                if entry.get("perturbation") or stat["name"].get("perturbation"):
                    # The worst case over perturbations is a statistic of an instance, not another instance.
                    run.perturbed[key] += (stat["name"].get("perturbation") or {}).get("computed_on") != "worst"
                else:
                    run.add(key, item, epoch, number(stat.get("mean")))
        run.forget_unscored()
        for instance in _entries(folder / "instances.json"):
            if not instance.get("perturbation"):
                run.questions[name(instance["id"])] = digest(instance.get("input"))
        _set_headline(run, [*(spec.get("groups") or ()), run.task.partition(":")[0]], scenarios)
    run.no_shares = {key.metric for key in run.totals if run.scores and key not in run.scores}
    return run


@cache
def _published_scenarios() -> dict[str, list[_Main]]:
    """From the schemas of crfm-helm 0.5.16 (Apache-2.0), by scripts/harnesses/helm_scenarios.py."""
    return dict(json.loads(Path(__file__).with_name("helm_scenarios.json").read_bytes()))


def _suite_scenarios(suite: Path) -> dict[str, _Main]:
    """From the schema that helm-summarize leaves beside the runs."""
    file = LogFile.named(suite / "schema.json")
    with expecting(suite / "schema.json", "a schema of HELM"):
        schema = file.document() if file and '"metrics"' in file.start else {}
        losses = {metric["name"] for metric in schema.get("metrics") or () if metric.get("lower_is_better")}
        return {
            group["name"]: (main["main_name"], main.get("main_split"), main["main_name"] in losses)
            for group in schema.get("run_groups") or ()
            if "main_name" in (main := group.get("environment") or {})
        }


def _set_headline(run: Run, groups: Sequence[str], scenarios: Mapping[str, _Main]) -> None:
    mains = [scenarios[group] for group in groups if group in scenarios]
    mains += [main for group in groups for main in _published_scenarios().get(group, ())]
    for metric, split, is_loss in [*mains, *((metric, "test", False) for metric in _LIKELY_MAIN)]:
        if keys := [key for key in run.keys if key.metric == metric]:
            run.headline = min(keys, key=lambda key: (key.split != split, key.split != "test", key.split != "valid"))
            run.lower_is_better[metric] = is_loss
            return


def _entries(path: Path) -> Any:
    return file.document() if (file := LogFile.named(path)) else ()


def _named(folder: Path, spec: Mapping[str, Any]) -> Run:
    folder_name = name(folder.resolve().name)
    scenario, _, listed = name(spec.get("name", folder_name)).partition(":")
    arguments = [argument for argument in listed.split(",") if argument]
    models = {match[1]: match[2] for match in map(_MODEL_ARGUMENT.fullmatch, arguments) if match}
    others = ",".join(argument for argument in arguments if not _MODEL_ARGUMENT.fullmatch(argument))
    adapter = spec.get("adapter_spec") or {}
    model = adapter.get("model") or models.get("model")
    run = Run(str(folder), name(model or folder_name), f"{scenario}:{others}" if others else scenario)
    varied = ("model_deployment", "temperature", "max_train_instances")
    run.settings = {key: name(adapter[key]) for key in varied if adapter.get(key) is not None}
    if not model:
        run.notes.add("log-model-unnamed")
    return run


def _key(stat: Any) -> ScoreKey:
    return ScoreKey(name(stat["name"]["name"]), NONE, name(stat["name"].get("split") or NONE))


def _add_totals(run: Run, stats: Any) -> None:
    plain = [stat for stat in stats if not stat["name"].get("perturbation") and not stat["name"].get("sub_split")]
    means = {_key(stat): number(stat.get("mean")) for stat in plain}
    for key, mean in means.items():
        if mean is not None and not _BOOKKEEPING.fullmatch(key.metric):
            run.totals[key] = Total(mean, means.get(ScoreKey("num_instances", key.filter, key.split)))
