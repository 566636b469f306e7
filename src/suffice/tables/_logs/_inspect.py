"""Inspect: one log for each run of a task. A metric here is a scorer, or `scorer.key` if it gives several values."""

import io
import re
import struct
import zipfile
import zlib
from collections.abc import Iterable, Mapping, Sequence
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


def _detect(file: LogFile) -> bool:
    if file.ending == ".json":
        return bool(_HEADER.match(file.start)) and '"task"' in file.start
    return file.path.suffix.lower() == ".eval"


def _read(files: Sequence[LogFile]) -> list[Run]:
    return [_read_log(file) for file in files]


INSPECT = LogFormat(_detect, _read)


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
            return _run(path, archive.load(header), map(archive.load, members))


def _run(path: Path, log: Mapping[str, Any], samples: Iterable[Any]) -> Run:
    spec, results = log["eval"], log.get("results") or {}
    config, dataset = spec.get("config") or {}, spec.get("dataset") or {}
    run = Run(str(path), name(spec["model"]), name(spec["task"]), _in_utc(spec.get("created")))
    run.finished = log.get("status") == "success"
    generation = spec.get("model_generate_config") or (log.get("plan") or {}).get("config") or {}
    given = {"solver": spec.get("solver")} | (spec.get("solver_args") or {}) | (spec.get("task_args") or {})
    run.settings = settings((spec.get("model_args") or {}) | generation | given)
    epochs = number(config.get("epochs")) or 1
    run.planned = (number(results.get("total_samples")) or 0) / epochs or len(dataset.get("sample_ids") or ()) or None
    _add_samples(run, samples)
    done = (number(results.get("completed_samples")) or 0) / epochs or None
    # With several reducers of epochs, a scorer is listed once for each. The mean is the one that samples give.
    entries = results.get("scores") or ([results] if results.get("metrics") else [])
    for entry in sorted(entries, key=lambda entry: entry.get("reducer") not in (None, "mean")):
        _add_totals(run, entry, done)
    if epochs > 1 and "mean" not in (config.get("epochs_reducer") or ["mean"]):
        run.notes.add("log-epochs-reducer")
    return run


def _in_utc(created: object) -> str:
    try:
        moment = datetime.fromisoformat(str(created))
    except ValueError:
        return ""
    return (moment.astimezone(UTC) if moment.tzinfo else moment).isoformat()


def _add_samples(run: Run, samples: Iterable[Any]) -> None:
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
            if isinstance(value, dict):
                values |= {name(f"{scorer}.{key}"): _score(part) for key, part in value.items()}
                run.aliases |= {name(key): name(f"{scorer}.{key}") for key in value}
            else:
                values[name(scorer)] = _score(value)
        rows.append((item, int(sample.get("epoch", 1)), values))
    rows.sort(key=lambda row: (len(row[0]), row[0], row[1]))
    for metric in dict.fromkeys(metric for _, _, values in rows for metric in values):
        for item, epoch, values in rows:
            run.add(ScoreKey(metric), item, epoch, values.get(metric))
    run.forget_unscored()


def _score(value: object) -> float | None:
    if isinstance(value, str):
        return _GRADES.get(value, _WORDS.get(value.lower(), number(value)))
    return number(value)


def _add_totals(run: Run, entry: Mapping[str, Any], done: float | None) -> None:
    scorer = name(entry.get("name", "score"))
    if ScoreKey(scorer) not in run.scores and "name" in entry and entry.get("scorer") not in (None, scorer):
        scorer = name(f"{entry['scorer']}.{scorer}")
    figures = {name(label): number(figure.get("value")) for label, figure in (entry.get("metrics") or {}).items()}
    size = number(entry.get("scored_samples")) or done
    headline = next((label for label in figures if label.rpartition("/")[2] in ("accuracy", "mean")), None)
    for label, score in figures.items():
        if score is None or label.rpartition("/")[2] in _SPREADS:
            continue
        if label == headline:
            stderr = figures.get("stderr", figures.get("bootstrap_stderr", figures.get("bootstrap_std")))
            run.totals.setdefault(ScoreKey(scorer), Total(score, size, stderr))
            run.aliases.setdefault(label, scorer)
        else:  # It may be a figure for some of the items, so its size is unknown.
            run.totals.setdefault(ScoreKey(f"{scorer}.{label}"), Total(score))
            run.aliases.setdefault(label, f"{scorer}.{label}")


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
