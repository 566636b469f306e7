"""From harness logs to one table of items' scores and one of recorded totals."""

import os
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import join_names, pluralize
from suffice._base._source import Source
from suffice.tables._logs._checks import check, check_headlines, warning
from suffice.tables._logs._choose import align_items, choose, distinct_runs, is_loss
from suffice.tables._logs._deepeval import DEEPEVAL
from suffice.tables._logs._format import LogFile, LogFormat
from suffice.tables._logs._helm import HELM
from suffice.tables._logs._inspect import INSPECT
from suffice.tables._logs._lighteval import LIGHTEVAL
from suffice.tables._logs._lm_eval import LM_EVAL
from suffice.tables._logs._mteb import MTEB
from suffice.tables._logs._promptfoo import PROMPTFOO
from suffice.tables._logs._rows import RunScore, sample_rows, total_rows
from suffice.tables._logs._run import Run, ScoreKey, name
from suffice.tables._logs._swebench import SWE_BENCH
from suffice.tables._open import files_of

FORMATS = (LM_EVAL, INSPECT, HELM, PROMPTFOO, SWE_BENCH, DEEPEVAL, LIGHTEVAL, MTEB)
"""A file belongs to the first format that detects it."""
_TABLES = (".csv", ".tsv", ".xlsx", ".parquet", ".jsonl")


@dataclass(frozen=True)
class Logs:
    """`filter` and `split` are "none" where a log has no such thing. Epochs count from 1."""

    name: str
    samples: pl.DataFrame
    """A null score is an item that errored or was not scored."""
    totals: pl.DataFrame
    findings: tuple[Finding, ...]
    dropped: Mapping[str, int]
    """Rows left out of `samples`. Another metric of the same item is not another row."""
    lower_is_better: bool | None
    used: Sequence[RunScore]


def read_logs(
    data: object,
    *,
    metric: str | None = None,
    filter: str | None = None,
    split: str | None = None,
    varying: Collection[str] = (),
    each_try: bool = False,
) -> Logs | None:
    """The logs that `data` names, or None if it is something else. `each_try` passes over a reducer of epochs."""
    found = find_logs(data.data if isinstance(data, Source) else data)
    if found is None:
        return None
    findings: list[Finding] = []
    runs, superseded = distinct_runs(_scored_runs(found, findings), findings)
    runs.sort(key=lambda run: (run.given_as[0], run.model, run.task))
    align_items(runs, findings)
    for run in runs if each_try else ():
        while run.headline in run.made_from:
            run.headline = run.made_from[run.headline]
    chosen = choose(runs, {"metric": metric, "filter": filter, "split": split}, varying, findings)
    findings += check(runs, chosen)
    findings += check_headlines(runs, chosen) if metric is None and "metric" not in varying else []
    used = [RunScore(run, key) for run in runs for key in run.keys if key in chosen[run.task]]
    directions = {is_loss([run for run, _ in used], metric) for metric in {key.metric for _, key in used}}
    return Logs(
        found.name,
        sample_rows(used, findings),
        total_rows(used),
        tuple(findings),
        _dropped(runs, superseded, chosen),
        directions.pop() if len(directions) == 1 else None,
        used,
    )


@dataclass(frozen=True)
class FoundLogs:
    name: str
    logs: dict[LogFile, LogFormat]
    tables: list[Path]
    """Files among the logs that may hold results too."""
    given_as: Mapping[Path, tuple[int, str]]
    """`Run.given_as`, by file and by folder."""


def find_logs(data: object) -> FoundLogs | None:
    parts = data if isinstance(data, list | tuple) else [data]
    paths = [os.fspath(part) for part in parts if isinstance(part, str | os.PathLike)]
    files = [list(map(LogFile, _files(path))) for path in paths]
    logs = {file: format for group in files for file in group if (format := _format_of(file))}
    if not logs:
        return None
    if len(paths) < len(parts):
        raise InputError("Harness logs cannot be read together with a dataframe. Give one or the other.")
    run_folders = {file.path.parent for file, format in logs.items() if file.plain.name == format.marker}
    for path, group in zip(paths, files, strict=True):
        if not any(file in logs or file.path.parent in run_folders for file in group):
            files_of(path)  # Raises the better error if the path leads nowhere.
            raise InputError(f"{path} is not a harness log, but other inputs are. Give only logs or only tables.")
    tables = [
        file.path for group in files for file in group if file not in logs and file.path.suffix.lower() in _TABLES
    ]
    # A log that was unpacked beside its archive counts once.
    once = {file.plain.resolve(): file for file in sorted(logs, key=lambda file: file.path == file.plain)}
    kept = {file: logs[file] for file in sorted(once.values(), key=lambda file: file.path)}
    return FoundLogs(join_names([Path(path).name or path for path in paths], 3), kept, tables, _given_as(paths, files))


def _given_as(paths: Sequence[str], files: Sequence[Sequence[LogFile]]) -> dict[Path, tuple[int, str]]:
    labels = [Path(path).name for path in paths]
    if len(paths) != 2 or set(files[0]) & set(files[1]):
        labels = [""] * len(paths)
    elif len(set(labels) - {""}) < 2:
        labels = list(paths)
    return {
        place: (position, name(labels[position]))
        for position, group in enumerate(files)
        for file in group
        for place in (file.path, file.path.parent)
    }


def _files(path: str) -> list[Path]:
    try:
        files = files_of(path) if path not in ("", "-") else []
        # A folder with Parquet files stands for those alone, and lighteval writes its details as such.
        hidden = Path(path).rglob("results_*.json") if files and files[0].suffix == ".parquet" else ()
        return [file for file in sorted(hidden) if LIGHTEVAL.detect(LogFile(file))] or files
    except (OSError, ValueError):
        return []  # The reader of tables words this error.


def _format_of(file: LogFile) -> LogFormat | None:
    # A pipe can be read only once, so it is not looked into.
    return next((format for format in FORMATS if format.detect(file)), None) if file.path.is_file() else None


def _scored_runs(found: FoundLogs, findings: list[Finding]) -> list[Run]:
    files = {format: [file for file in found.logs if found.logs[file] is format] for format in FORMATS}
    runs = [run for format in FORMATS for run in format.read(files[format])]
    for run in runs:
        source = Path(run.source)
        run.given_as = found.given_as.get(source) or found.given_as.get(source.parent, (0, ""))
    if not any(run.keys for run in runs):
        raise InputError(
            f"{found.name} holds no scores that are numbers, for items or in total. Score the run (for Inspect, "
            "`inspect score`), or give the log of one that finished."
        )
    if empty := [f"{run.label} ({run.source})" for run in runs if not run.keys]:
        findings.append(warning("log-no-scores", f"Left out {pluralize(len(empty), 'run')} without any score.", empty))
    if found.tables:
        message = f"Only the logs are read, not the {pluralize(len(found.tables), 'table')} among them."
        findings.append(warning("log-tables-left-out", message, [path.name for path in found.tables]))
    return [run for run in runs if run.keys]


def _dropped(runs: Sequence[Run], superseded: Sequence[Run], chosen: Mapping[str, list[ScoreKey]]) -> dict[str, int]:
    dropped: Counter[str] = Counter()
    for run in superseded:
        dropped["superseded run"] += sum(_rows(run).values())
    for run in runs:
        keys = chosen[run.task]
        read = {(key.filter, key.split) for key in keys if key in run.scores}
        for (filter, split), rows in _rows(run).items():
            if keys and filter not in {key.filter for key in keys}:
                dropped["other filter"] += rows
            elif keys and split not in {key.split for key in keys}:
                dropped["other split"] += rows
            elif (filter, split) not in read:
                dropped["without the chosen metric, filter or split"] += rows
        dropped["perturbed instance"] += sum(run.perturbed[key] for key in keys)
    return dict(+dropped)


def _rows(run: Run) -> dict[tuple[str, str], int]:
    rows: dict[tuple[str, str], int] = {}
    for key, scores in run.scores.items():
        rows[key.filter, key.split] = max(rows.get((key.filter, key.split), 0), len(scores))
    return rows
