"""Logs of evaluation harnesses as a long table, or as totals where they have no samples."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace

import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import join_names, pluralize, quoted
from suffice._base._source import Reading, Source
from suffice.tables._logs._rows import DECLARED_CLUSTER
from suffice.tables._logs.read import Logs, read_logs
from suffice.tables._results.columns import Reader, among
from suffice.tables._results.options import Layout
from suffice.tables._results.recorded import recorded_figures, unweighted_group
from suffice.tables._table import sheet_of, table_of

UNSHARED_TASK = "a task that not every model has; see --models"


def opened_logs(
    source: Source, layout: Layout, varying: Collection[str], prefer: str | None
) -> tuple[Reader, Layout] | None:
    chosen = {"metric": layout.metric, "filter": layout.filter, "split": layout.split}
    logs = read_logs(source.data, **chosen, varying=varying, each_try=bool(layout.pass_at))
    if logs is None:
        return None
    if layout.truth:
        raise InputError(f"{logs.name} holds logs, which are scored already. Leave out --truth.")
    rows = logs.totals if logs.samples.is_empty() else logs.samples
    if rows.is_empty():
        raise InputError(f"{logs.name} records no scores. Give the logs of a finished, scored run.")
    metrics = rows["metric"].unique()
    reader = _reader(logs, rows)
    layout = _as_declared(logs, reader, layout)
    layout = replace(
        layout,
        model=layout.model or ["model"],
        score=["score"],
        from_logs=True,
        metric=metrics[0] if len(metrics) == 1 else None,
        lower_is_better=layout.lower_is_better or logs.lower_is_better,
    )
    if not logs.samples.is_empty():
        if absent := sorted(set(logs.totals["model"]) - set(rows["model"])):
            message = (
                f"{pluralize(len(absent), 'model')} with totals but no samples could not be compared item by item."
            )
            reader.findings.append(Finding("models-left-out", message, "warning", examples=tuple(absent[:5])))
        return reader, replace(layout, item=["item"], task=["task"])
    if prefer == "board":
        return reader, replace(layout, task=["task"])
    return _pooled(logs, reader, layout)


def _as_declared(logs: Logs, reader: Reader, layout: Layout) -> Layout:
    """The clusters and the mean that the harness uses, unless options say otherwise."""
    used = [reading for reading in logs.used if logs.samples.is_empty() or reading.key in reading.run.scores]
    if layout.tasks and not layout.task:
        tasks = among(sorted({run.task for run, _ in used}), layout.tasks, "--tasks")
        used = [reading for reading in used if reading.run.task in tasks]
    is_as_logged = not (layout.where or layout.model or layout.cluster or layout.average or layout.pass_at)
    reader.recorded = recorded_figures(used, reader.findings) if is_as_logged else {}
    if not layout.cluster and DECLARED_CLUSTER in logs.samples.columns:
        keys = join_names(sorted({run.cluster for run, _ in used if run.cluster}))
        if keys:
            message = f"Items are clustered by {keys}, as the logs declare. --cluster chooses another column."
            reader.findings.append(Finding("log-clusters", message))
            layout = replace(layout, cluster=[DECLARED_CLUSTER])
    if not layout.average and (group := unweighted_group(used)):
        message = f"Each task counts alike, as in the harness's {quoted(group)}. --average items pools the items."
        reader.findings.append(Finding("log-average", message))
        layout = replace(layout, average="tasks")
    return replace(layout, is_share=False) if any(key.metric in run.no_shares for run, key in used) else layout


def _reader(logs: Logs, rows: pl.DataFrame) -> Reader:
    dropped = Counter(logs.dropped if not logs.samples.is_empty() else {})
    return Reader(table_of(sheet_of(logs.name, rows.lazy()), Reading()), list(logs.findings), dropped)


def _pooled(logs: Logs, reader: Reader, layout: Layout) -> tuple[Reader, Layout]:
    """One total for each model, over the tasks that all of them have."""
    reader.keep_named(["model"], layout.models, "--models")
    reader.keep_named(["task"], layout.tasks, "--tasks")
    model, task = reader.key(["model"]), reader.key(["task"])
    reader.keep(reader.table.raw("score").is_not_null(), "no score")
    shared = model.n_unique().over(task) == model.n_unique()
    if not reader.table.frame.select(shared.any()).collect().item():
        raise InputError(f"{logs.name} has no task that every model was run on. Choose with --tasks or --models.")
    reader.keep(shared, UNSHARED_TASK)
    rows = reader.table.frame.select(reader.table.raw(name).alias(name) for name in reader.table.names).collect()
    is_equal = layout.average == "tasks" or rows["size"].has_nulls()
    if layout.average == "items" and is_equal:
        raise InputError(f"--average items needs each task's size, which {logs.name} lacks. Leave it out.")
    weight = pl.lit(1.0) / pl.len() if is_equal else pl.col("size") / pl.col("size").sum()
    totals = rows.group_by("model", maintain_order=True).agg(
        score=(weight * pl.col("score")).sum(),
        # Kish's effective size, which is the sum where tasks count by their sizes.
        size=pl.when(~pl.col("size").has_nulls()).then((1e-6 + 1 / (weight**2 / pl.col("size")).sum()).floor()),
        stderr=pl.when(~pl.col("stderr").has_nulls()).then(((weight * pl.col("stderr")) ** 2).sum().sqrt()),
    )
    pooled = replace(_reader(logs, totals), findings=reader.findings, dropped=reader.dropped, recorded=reader.recorded)
    if (tasks := rows["task"].n_unique()) > 1:
        how = "equally" if is_equal else "by their numbers of items"
        how += ", as their sizes are not recorded" * (is_equal and not layout.average)
        how += ", and the number of items is the effective one" * (is_equal and not rows["size"].has_nulls())
        pooled.findings.append(Finding("tasks-pooled", f"The totals of {tasks:,} tasks were averaged, {how}."))
        pooled.dropped["merged into its model's total"] = rows.height - totals.height
    is_share = totals["score"].is_between(0, 1).all() and not layout.lower_is_better and layout.is_share is None
    unit = layout.unit or ("fraction" if is_share else None)
    return pooled, replace(layout, models=None, tasks=None, size=layout.size or ["size"], unit=unit)
