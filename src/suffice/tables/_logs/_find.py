"""Which files are logs, judged by their names and first bytes."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from suffice._base._errors import InputError
from suffice._base._format import join_names
from suffice.tables._open import files_of

Kind = Literal["results", "samples", "inspect", "helm"]

_HELM = {"run_spec.json": b'"adapter_spec"', "stats.json": b'"sum_squared"', "per_instance_stats.json": b'"train_trial'}
_INSPECT = re.compile(rb'\{\s*(?:"\w+"\s*:\s*(?:"\w*"|\w+)\s*,\s*)*"eval"\s*:\s*\{')
_RESULTS = re.compile(rb'\{\s*(?:"results"|"configs?")\s*:\s*\{')
_RESULTS_MARK = re.compile(rb'"[^",]+,[^",]+"\s*:\s*[-\dN]|_stderr"|"model_args"|"versions"\s*:')
_SAMPLES = re.compile(rb'(?:\[\s*)?\{.*?"doc_id"\s*:', re.DOTALL)
_TABLES = (".csv", ".tsv", ".xlsx", ".parquet", ".jsonl")


@dataclass(frozen=True)
class Found:
    name: str
    logs: dict[Path, Kind]
    tables: list[Path]
    """Files among the logs that may hold results too."""


def find_logs(data: object) -> Found | None:
    parts = data if isinstance(data, list | tuple) else [data]
    paths = [os.fspath(part) for part in parts if isinstance(part, str | os.PathLike)]
    files = [_files(path) for path in paths]
    logs = {file: kind for group in files for file in group if (kind := kind_of(file))}
    if not logs:
        return None
    if len(paths) < len(parts):
        raise InputError("Harness logs cannot be read together with a dataframe. Give one or the other.")
    for path, group in zip(paths, files, strict=True):
        if not any(file in logs or file.with_name("run_spec.json") in logs for file in group):
            files_of(path)  # Raises the better error if the path leads nowhere.
            raise InputError(f"{path} is not a harness log, but other inputs are. Give only logs or only tables.")
    tables = [file for group in files for file in group if file not in logs and file.suffix.lower() in _TABLES]
    once = {file.resolve(): file for file in logs}
    name = join_names([Path(path).name or path for path in paths], 3)
    return Found(name, {file: logs[file] for file in sorted(once.values())}, tables)


def _files(path: str) -> list[Path]:
    try:
        return files_of(path) if path not in ("", "-") else []
    except (OSError, ValueError):
        return []  # The reader of tables words this error.


def kind_of(path: Path) -> Kind | None:
    ending = path.suffix.lower()
    # A pipe can be read only once, so it is not looked into.
    if ending not in (".eval", ".json", ".jsonl") or not path.is_file():
        return None
    if ending == ".eval":
        return "inspect"
    try:
        with path.open("rb") as stream:
            start = stream.read(65536).removeprefix(b"\xef\xbb\xbf").lstrip()
    except OSError:
        return None
    if path.name in _HELM and (_HELM[path.name] in start or path.with_name("run_spec.json").is_file()):
        return "helm" if path.name != "run_spec.json" or _HELM[path.name] in start else None
    if ending == ".json" and _INSPECT.match(start) and b'"task"' in start:
        return "inspect"
    is_dated = re.fullmatch(r"(results|samples_.+)_\d{4}-\d\d-\d\dT[-\d.]+", path.stem) is not None
    if ending == ".json" and _RESULTS.match(start) and _RESULTS_MARK.search(start):
        return "results" if b'"results"' in start or is_dated else None
    if _SAMPLES.match(start) and (is_dated or b'"filtered_resps"' in start):
        return "samples"
    if is_dated and not start.startswith((b"[", b"{")):  # Emptied or overwritten: its reader says so.
        return "results" if path.stem.startswith("results") else "samples"
    return None
