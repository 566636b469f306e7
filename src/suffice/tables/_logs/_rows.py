"""Runs as two tables: the items' scores, with all that the logs say about each item, and the recorded totals."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl

from suffice._base._findings import Finding
from suffice.tables import _limits
from suffice.tables._logs._checks import warning
from suffice.tables._logs._run import SPENT, Run, ScoreKey

DECLARED_CLUSTER = "declared_cluster"
_SAMPLES = pl.Schema(
    [(column, pl.String()) for column in ("model", "task", "item", *ScoreKey._fields)]
    + [("epoch", pl.Int64()), ("score", pl.Float64())]
    + [(column, pl.Float64()) for column in SPENT]
)
_TOTALS = pl.Schema(
    [(column, pl.String()) for column in ("model", "task", *ScoreKey._fields)]
    + [(column, pl.Float64()) for column in ("score", "size", "stderr")]
)


class RunScore(NamedTuple):
    run: Run
    key: ScoreKey


def total_rows(used: Sequence[RunScore]) -> pl.DataFrame:
    rows = [(run.model, run.task, *key, *run.totals[key]) for run, key in used if key in run.totals]
    return pl.DataFrame(rows, schema=_TOTALS, orient="row")


def sample_rows(used: Sequence[RunScore], findings: list[Finding]) -> pl.DataFrame:
    used = [reading for reading in used if reading.key in reading.run.scores]
    names, clusters = _metadata_names(used, findings), _clusters(used)
    schema = {**_SAMPLES, **dict.fromkeys([*names.values(), *[DECLARED_CLUSTER] * bool(clusters)], pl.String())}
    frames = [pl.DataFrame(_columns(run, key, names, clusters), schema=schema) for run, key in used]
    rows = pl.concat([pl.DataFrame(schema=schema), *frames], rechunk=True)
    return rows.drop(column for column in SPENT if rows[column].is_null().all())


def _metadata_names(used: Sequence[RunScore], findings: list[Finding]) -> dict[str, str]:
    """The column of each key, for the most common keys."""
    counts = Counter(key for run, _ in used for cells in run.metadata.values() for key in cells)
    keys = [key for key, _ in counts.most_common()]
    if left := keys[_limits.LOG_COLUMNS :]:
        message = f"Only the {_limits.LOG_COLUMNS} most common keys of the samples' metadata are columns."
        findings.append(warning("log-columns-left-out", message, left))
    taken, names = {*_SAMPLES, DECLARED_CLUSTER, ""}, {}
    for key in keys[: _limits.LOG_COLUMNS]:
        names[key] = key
        while names[key].strip().casefold() in taken:
            names[key] = f"metadata.{names[key]}"
        taken.add(names[key].strip().casefold())
    return names


def _clusters(used: Sequence[RunScore]) -> dict[tuple[str, str], str]:
    """By task and item, so that what one run declares holds for the others too."""
    return {
        (run.task, item): cells[run.cluster]
        for run, _ in used
        for (item, _), cells in run.metadata.items()
        if run.cluster is not None and run.cluster in cells
    }


def _columns(
    run: Run, key: ScoreKey, names: Mapping[str, str], clusters: Mapping[tuple[str, str], str]
) -> dict[str, Any]:
    scores = run.scores[key]
    items = [item for item, _ in scores]
    columns: dict[str, Any] = {"model": run.model, "task": run.task, "item": items, **key._asdict()}
    columns |= {"epoch": [epoch for _, epoch in scores], "score": list(scores.values())}
    spent = _spent_on_all_tries(run) if key in run.made_from else run.spent
    for place, what in enumerate(SPENT):
        columns[what] = [spent[attempt][place] if attempt in spent else None for attempt in scores]
    metadata = [run.metadata.get(attempt, {}) for attempt in scores]
    columns |= {column: [cells.get(field) for cells in metadata] for field, column in names.items()}
    if clusters:
        columns[DECLARED_CLUSTER] = [
            f"{run.task} / {clusters.get((run.task, item), f'(item {item})')}" for item in items
        ]
    return columns


def _spent_on_all_tries(run: Run) -> dict[tuple[str, int], tuple[float | None, ...]]:
    """A score such as pass@k takes every epoch."""
    tries = defaultdict(list)
    for (item, _), spent in run.spent.items():
        tries[item].append(spent)
    return {
        (item, 1): tuple(None if None in amounts else sum(amounts) for amounts in zip(*rows, strict=True))
        for item, rows in tries.items()
    }
