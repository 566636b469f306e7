"""Inspect: one log for each run of a task.

A metric here is a scorer, or `scorer.key` if it gives several values.

A reducer of epochs other than the mean makes another metric, `scorer.reducer`, from the logged reductions.
"""

import io
import re
import struct
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any

from suffice._base._errors import InputError
from suffice.tables import _limits
from suffice.tables._bytes import undamaged, zstd
from suffice.tables._json import load_json
from suffice.tables._logs._format import LogFile, LogFormat, expecting
from suffice.tables._logs._run import Run, ScoreKey, Total, digest, name, number, settings

_HEADER = re.compile(r'\{\s*(?:"\w+"\s*:\s*(?:"\w*"|\w+)\s*,\s*)*"eval"\s*:\s*\{')
_ZSTD = 93
_LOCAL_HEADER = struct.Struct("<26xHH")
_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_WORDS = {"yes": 1.0, "no": 0.0}
_SPREADS = ("stderr", "bootstrap_stderr", "bootstrap_std", "std", "var")
_INTERVALS = ("ci", "ci_wilson")
_LIMITS = (
    "message_limit",
    "token_limit",
    "token_limit_type",
    "turn_limit",
    "time_limit",
    "working_limit",
    "cost_limit",
)


def _detect(file: LogFile) -> bool:
    if file.ending == ".json":
        return bool(_HEADER.match(file.start)) and '"task"' in file.start
    return file.path.suffix.lower() == ".eval"


def _read(files: Sequence[LogFile]) -> list[Run]:
    return [_read_log(file) for file in files]


INSPECT = LogFormat("Inspect", _detect, _read)


def _read_log(file: LogFile) -> Run:
    path = file.path
    with expecting(path, "an Inspect log"):
        if file.ending == ".json":
            log = file.document()
            return _run(path, log, log.get("samples") or ())
        with path.open("rb") as stream:
            archive = _Archive(path, stream)
            header = next((member for member in ("header.json", "_journal/start.json") if member in archive.names), "")
            if not header:
                raise InputError(f"{path} has neither a header nor a journal, so it is no Inspect log. Check the file.")
            members = [member for member in archive.names if member.startswith("samples/") and member.endswith(".json")]
            log = archive.load(header)
            if "reductions.json" in archive.names and _epochs(log) > 1:
                log["reductions"] = archive.load("reductions.json")
            return _run(path, log, map(archive.load, members))


def _run(path: Path, log: Mapping[str, Any], samples: Iterable[Any]) -> Run:
    spec, results, epochs = log["eval"], log.get("results") or {}, _epochs(log)
    run = Run(str(path), name(spec["model"]), name(spec["task"]), _in_utc(spec.get("created")))
    run.finished = log.get("status") == "success"
    run.settings = _settings(spec, log.get("plan") or {})
    listed = {name(item): place for place, item in enumerate((spec.get("dataset") or {}).get("sample_ids") or ())}
    run.planned = (number(results.get("total_samples")) or 0) / epochs or len(listed) or None
    _add_samples(run, samples, listed)
    if epochs > 1:
        _add_reductions(run, log.get("reductions") or results.get("sample_reductions") or ())
    done = (number(results.get("completed_samples")) or 0) / epochs or None
    entries = results.get("scores") or ([results] if results.get("metrics") else [])
    entries = _headline_first(entries, results.get("headline") or spec.get("headline_metric") or {})
    for entry in entries:
        keys = _add_totals(run, entry, done, epochs)
        run.headline = run.headline or next(iter(keys), None)
    if run.headline is None:  # The run has no results yet.
        declared = spec.get("headline_metric") or {}
        run.headline = next((key for key in run.scores if key.metric == declared.get("scorer")), None)
        run.headline = run.headline or next(iter(run.scores), None)
    run.cluster = next(_clusters([entries, spec.get("metrics"), spec.get("scorers")]), None)
    reducers = (spec.get("config") or {}).get("epochs_reducer") or ["mean"]
    if epochs > 1 and reducers[0] != "mean" and not any(key in run.scores for key in run.made_from):
        run.notes.add("log-epochs-reducer")
    return run


def _epochs(log: Mapping[str, Any]) -> float:
    return number((log["eval"].get("config") or {}).get("epochs")) or 1


def _settings(spec: Mapping[str, Any], plan: Mapping[str, Any]) -> dict[str, str]:
    found = (spec.get("model_args") or {}) | (plan.get("config") or {}) | (spec.get("model_generate_config") or {})
    found |= {"solver": spec.get("solver")} | (spec.get("solver_args") or {}) | (spec.get("task_args") or {})
    found |= {limit: (spec.get("config") or {}).get(limit) for limit in _LIMITS}
    for role, model in (spec.get("model_roles") or {}).items():
        found[role] = model.get("model") if isinstance(model, dict) else model
    # An address may hold a credential, so only its digest can tell two servers apart.
    found["server"] = digest(spec["model_base_url"])[:6] if spec.get("model_base_url") else None
    found["task_version"] = spec.get("task_version") or None
    solvers: list[str] = []
    for step in plan.get("steps") or ():
        solver = name(step["solver"]).rpartition("/")[2]
        label = f"{solver}{solvers.count(solver) + 1}" if solver in solvers else solver
        solvers.append(solver)
        for key, value in (step.get("params") or {}).items():
            if key not in found or found[key] != value:  # An argument that was handed on is named once.
                found[label if key == "template" else f"{label}.{key}"] = value
    return settings(found | {"plan": "+".join(solvers)})


def _headline_first(entries: Sequence[Any], declared: Mapping[str, Any]) -> list[Any]:
    """The scores, led by the one that is declared, and its metrics likewise. If none matches, the first leads."""
    wanted = {"scorer": declared.get("scorer"), "name": declared.get("score"), "reducer": declared.get("reducer")}
    metric = declared.get("metric")
    for place, entry in enumerate(entries):
        metrics = entry.get("metrics") or {}
        if all(value in (None, entry.get(key)) for key, value in wanted.items()) and metric in (None, *metrics):
            first = {metric: metrics[metric]} if metric else {}
            return [entry | {"metrics": first | metrics}, *entries[:place], *entries[place + 1 :]]
    return list(entries)


def _clusters(part: Any) -> Iterator[str]:
    """Each `cluster` that a metric was given, in the results or, before there are any, in the specification."""
    if isinstance(part, dict):
        given = (part.get("params") or part.get("options")) if "metrics" not in part else None
        if isinstance(given, dict) and isinstance(given.get("cluster"), str):
            yield name(given["cluster"])
        part = [part["metrics"]] if "metrics" in part else list(part.values())
    for inner in part if isinstance(part, list) else ():
        yield from _clusters(inner)


def _in_utc(created: object) -> str:
    try:
        moment = datetime.fromisoformat(str(created))
    except ValueError:
        return ""
    return (moment.astimezone(UTC) if moment.tzinfo else moment).isoformat()


def _add_samples(run: Run, samples: Iterable[Any], listed: Mapping[str, int]) -> None:
    """In the dataset's order, which may be shuffled. An archive's order is that in which samples finished."""
    rows = []
    for sample in samples:
        item = name(sample["id"])
        if question := sample.get("input"):
            # Messages carry ids that differ from run to run.
            texts = [question] if isinstance(question, str) else [turn.get("content") for turn in question]
            run.questions[item] = digest(texts)
        scores = sample.get("scores") or ({"score": sample["score"]} if sample.get("score") else {})
        values: dict[str, float | None] = {}
        for scorer, score in ({} if sample.get("invalidation") else scores).items():
            value = (score or {}).get("value")
            values |= _values(scorer, value)
            run.aliases |= {name(key): name(f"{scorer}.{key}") for key in value} if isinstance(value, dict) else {}
        epoch = int(sample.get("epoch", 1))
        # Other models in the usage are graders, as a rule.
        usage = (sample.get("model_usage") or {}).get(run.model) or {}
        spent = {"cost": usage.get("total_cost"), "tokens": usage.get("total_tokens")}
        run.describe(item, epoch, sample.get("metadata"), latency=sample.get("working_time"), **spent)
        rows.append((item, epoch, values))
    rows.sort(key=lambda row: (listed.get(row[0], len(listed)), len(row[0]), row[0], row[1]))
    for metric in dict.fromkeys(metric for _, _, values in rows for metric in values):
        for item, epoch, values in rows:
            run.add(ScoreKey(metric), item, epoch, values.get(metric))
    run.forget_unscored()


def _values(scorer: str, value: object) -> dict[str, float | None]:
    if isinstance(value, dict):
        return {name(f"{scorer}.{key}"): _score(part) for key, part in value.items()}
    return {name(scorer): _score(value)}


def _add_reductions(run: Run, reductions: Iterable[Any]) -> None:
    for reduction in reductions:
        if (reducer := reduction.get("reducer")) in (None, "mean"):
            continue
        reduced: dict[str, dict[str, float | None]] = defaultdict(dict)
        for sample in reduction["samples"]:
            for metric, value in _values(reduction["scorer"], sample.get("value")).items():
                reduced[metric][name(sample["sample_id"])] = value
        for metric, values in reduced.items():
            tries, key = run.scores.get(ScoreKey(metric), {}), ScoreKey(name(f"{metric}.{reducer}"))
            # Inspect reduces the epochs that are left, though the one that failed might have decided.
            undecided = {item for (item, _), score in tries.items() if score is None}
            for item in dict.fromkeys([*(item for item, _ in tries), *values]):
                run.add(key, item, 1, None if item in undecided else values.get(item))
            run.made_from[key] = ScoreKey(metric)
    run.forget_unscored()


def _score(value: object) -> float | None:
    if isinstance(value, str):
        return _GRADES.get(value, _WORDS.get(value.lower(), number(value)))
    return number(value)


def _add_totals(run: Run, entry: Mapping[str, Any], done: float | None, epochs: float) -> list[ScoreKey]:
    scorer, reducer = name(entry.get("name", "score")), entry.get("reducer")
    if entry.get("scorer") not in (None, scorer):
        within = name(f"{entry['scorer']}.{scorer}")
        scorer = within if ScoreKey(within) in run.scores or ScoreKey(scorer) not in run.scores else scorer
    if epochs > 1 and reducer not in (None, "mean"):
        run.made_from[ScoreKey(name(f"{scorer}.{reducer}"))] = ScoreKey(scorer)
        scorer = name(f"{scorer}.{reducer}")
    if reducer:
        run.aliases.setdefault(name(reducer), scorer)
    metrics = {name(label): figure for label, figure in (entry.get("metrics") or {}).items()}
    figures = {
        label: score
        for label, figure in metrics.items()
        if (score := number(figure.get("value"))) is not None
        and _kind(label) not in _SPREADS
        and figure.get("group") not in _INTERVALS
    }
    plain, size = ScoreKey(scorer), number(entry.get("scored_samples")) or done
    # A metric of the user's own may be the mean under another name.
    means = [label for label in figures if _kind(label) in ("accuracy", "mean")]
    whole = [label for label in figures if label == "all" or not metrics[label].get("group")]
    means += [label for label in whole if run.has_mean(plain, figures[label])]
    keys = []
    for label, score in figures.items():
        if label in means[:1]:
            key, total = plain, Total(score, size, _stderr(metrics))
        else:  # It may be a figure for some of the items, so its size is unknown.
            key, total = ScoreKey(f"{scorer}.{label}"), Total(score)
            run.made_from[key] = plain
        run.totals.setdefault(key, total)
        run.aliases.setdefault(label, key.metric)
        keys.append(key)
    return keys


def _kind(label: str) -> str:
    """A metric without its package, and without the number that a second one of its name gets."""
    return label.rpartition("/")[2].rstrip("0123456789")


def _stderr(metrics: Mapping[str, Any]) -> float | None:
    """A clustered one, if there are several."""
    found = [figure for kind in _SPREADS[:3] for label, figure in metrics.items() if _kind(label) == kind]
    return number(min(found, key=lambda figure: not any(_clusters(figure))).get("value")) if found else None


class _Archive:
    """The JSON members of an `.eval` file, which is a zip file with deflate or zstd."""

    def __init__(self, path: Path, stream: IO[bytes]) -> None:
        self._name, self._stream = str(path), stream
        self._packed = path.stat().st_size
        self._room = max(_limits.EXPANSION_FREE_BYTES, _limits.EXPANSION * self._packed)
        with undamaged(self._name):
            self._zip = zipfile.ZipFile(stream)
        # A member that was written again, as after a retry, counts once, in its last form.
        self.names = list(dict.fromkeys(self._zip.namelist()))

    def load(self, member: str) -> Any:
        info = self._zip.getinfo(member)
        self._room -= info.file_size
        if self._room < 0 or info.file_size > _limits.JSON_BYTES:
            raise InputError(
                f"{self._name} expands past the limit of {_limits.EXPANSION}-fold, or 1 GiB a sample. If you trust "
                "it, export its scores as a table."
            )
        with undamaged(self._name):
            if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, _ZSTD):
                raise zipfile.BadZipFile("neither deflate nor zstd")
            with self._zstd(info) if info.compress_type == _ZSTD else self._zip.open(info) as stream:
                content = stream.read(info.file_size)
            if zlib.crc32(content) != info.CRC:
                raise zipfile.BadZipFile("wrong checksum")
        return load_json(f"{self._name} ({member!r})", content)

    def _zstd(self, info: zipfile.ZipInfo) -> zstd.ZstdFile:
        # Even where zipfile knows zstd it stops after one frame, and a member may have several.
        self._stream.seek(info.header_offset)
        self._stream.seek(sum(_LOCAL_HEADER.unpack(self._stream.read(_LOCAL_HEADER.size))), io.SEEK_CUR)
        return zstd.ZstdFile(io.BytesIO(self._stream.read(min(info.compress_size, self._packed))))
