"""The four shapes of results, checked and ready for analysis."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from suffice._base._findings import Finding
from suffice.stats._arrays import Booleans as Booleans
from suffice.stats._arrays import Floats as Floats
from suffice.stats._arrays import Integers as Integers
from suffice.stats._metrics import Metric, Target
from suffice.tables._table import Table


class Recorded(NamedTuple):
    """A model's figures as its harness reports them."""

    score: float
    stderr: float | None
    tasks: int


@dataclass(frozen=True, kw_only=True)
class Results:
    source: str
    models: tuple[str, ...]
    """Distinct names."""
    metric: str
    used: int
    dropped: Mapping[str, int] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()
    recorded: Mapping[str, Recorded] = field(default_factory=dict)
    """By model. Empty unless the results are logs, and no option asks for other figures than the harness's."""

    @property
    def account(self) -> dict[str, Any]:
        """The fields that every result takes over from its input, apart from the findings."""
        return {"used": self.used, "dropped_reasons": dict(self.dropped), "_source": self.source}

    def noting(self, *findings: Finding) -> Self:
        return replace(self, findings=(*self.findings, *findings))


@dataclass(frozen=True)
class Groups:
    """A name for each item, such as its task, as positions in `names`."""

    codes: Integers
    names: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class _Clustered(Results):
    clusters: Groups | None = None

    @property
    def cluster_codes(self) -> Integers | None:
        return None if self.clusters is None else self.clusters.codes

    @property
    def cluster_count(self) -> int | None:
        return None if self.clusters is None else len(self.clusters.names)


@dataclass(frozen=True)
class PredictionMatrix:
    """What the models predicted. For classes, `truth` holds positions in `labels`, and the positive label is last."""

    truth: Floats
    labels: tuple[Any, ...]
    """Empty for measurements."""
    values: Floats
    """Items by models: measurements, classes (-1 for one that is never true), or scores for the positive label."""
    are_scores: bool
    threshold: float = 0.5
    costs: Floats | None = None
    """What an error on each label costs."""

    @property
    def classes(self) -> Floats:
        return np.where(np.isnan(self.values), np.nan, self.values > self.threshold) if self.are_scores else self.values

    @property
    def target(self) -> Target:
        return Target(self.truth, self.labels, self.costs)

    def taken_by(self, metric: Metric) -> Floats:
        return self.classes if metric.needs == "classes" else self.values

    def item_values(self, metric: Metric) -> Floats:
        return metric.item_values(self.target, self.taken_by(metric), None if metric.is_itemwise else self.classes)


@dataclass(frozen=True, kw_only=True)
class ItemScores(_Clustered):
    """Each model's score on each item. Repeated samples of an item have been averaged."""

    items: pl.Series
    """The items' ids as text, distinct. Items of a long table are sorted by id; a wide one keeps its order."""
    values: Floats
    """Items by models, as recorded. NaN where the model has no score: it `failed`, or was not run on the item.

    For F1 and AUC, which have no value for a single item, these say whether the predicted class is right. For RMSE
    they are squared errors.
    """
    failed: Booleans
    """Items by models: the model was run, but gave no score."""
    lower_is_better: bool = False
    tasks: Groups | None = None
    predictions: PredictionMatrix | None = None
    scoring: Metric | None = None
    """The metric, where the values were computed from predictions and not just recorded under its name."""
    samples: float = 1.0
    """How many samples stand behind a value, on average."""
    lost: Floats | None = None
    """Items by models: the share of samples that had no score, where others of the same item had one."""
    within_variance: Floats | None = None
    """With repeats: each model's variance between samples of one item."""
    table: Table | None = None
    item_rows: Integers | None = None
    """The first row of `table.frame` for each item, so that a verb can read more of the items' columns."""
    model_rows: Integers | None = None
    """Likewise for each model. None for a wide table."""
    row_counts: Integers | None = None
    """How many of the used rows each item has."""
    row_cells: tuple[Integers, Integers] | None = None
    """For a long table: a number for the item of each row, and one for its model."""
    scored_columns: tuple[str, ...] = ()
    """The columns of `table` that the values come from."""
    by_run: Floats | None = None
    """Items by models by runs, such as training seeds, with NaN for gaps. `values` is their mean.

    For a statistic such as AUC these are the runs' predictions, and take the place of `inputs`.
    """
    averages_tasks: bool = False
    """Whether a score is the mean of the tasks' means."""
    is_amount: bool = False
    """Whether the score is named like a cost, a latency or a BLEU, which is no share of items."""

    @property
    def weights(self) -> Floats | None:
        """Each item's weight in a score, averaging 1. None if all count alike."""
        if not self.averages_tasks or self.tasks is None:
            return None
        sizes = np.bincount(self.tasks.codes)
        return np.asarray(sizes.mean() / sizes[self.tasks.codes]) if np.ptp(sizes) else None

    @property
    def is_computed(self) -> bool:
        return self.scoring is not None

    @property
    def is_mean(self) -> bool:
        """Whether a model's score is the mean of its values."""
        return self.scoring is None or self.scoring.is_mean

    @property
    def target(self) -> Target:
        """Empty where only the items' values are known, which is all that an itemwise metric takes."""
        return Target(np.empty(0)) if self.predictions is None else self.predictions.target

    @property
    def inputs(self) -> Floats:
        """What the metric is computed from: items by models, with NaN where there is nothing."""
        if self.predictions is None or self.scoring is None or self.scoring.is_itemwise:
            return self.values
        return self.predictions.taken_by(self.scoring)

    @property
    def incomplete(self) -> Booleans:
        """Items by models: some or all of the samples failed."""
        return self.failed if self.lost is None else self.failed | (self.lost > 0)

    @property
    def is_binary(self) -> bool:
        return bool(((self.values == 0) | (self.values == 1) | np.isnan(self.values)).all())

    @property
    def is_share(self) -> bool:
        """Whether the scores run from 0 to 1 by their nature, and not just because they are small."""
        known = self.values[~np.isnan(self.values)]
        if self.scoring is not None:
            return self.scoring.is_share
        if self.is_amount:
            return False
        within = bool(((known >= 0) & (known <= 1)).all())
        return self.is_binary or (within and (not self.lower_is_better or bool((known == 1).any())))

    def take(self, items: Booleans) -> "ItemScores":
        """Some of the items. The account of the rows is left as it is."""

        def part(groups: Groups | None) -> Groups | None:
            if groups is None:
                return None
            kept, codes = np.unique(groups.codes[items], return_inverse=True)
            return Groups(codes, tuple(groups.names[code] for code in kept))

        made = self.predictions
        return replace(
            self,
            items=self.items.filter(pl.Series(items)),
            values=self.values[items],
            failed=self.failed[items],
            lost=None if self.lost is None else self.lost[items],
            by_run=None if self.by_run is None else self.by_run[items],
            clusters=part(self.clusters),
            tasks=part(self.tasks),
            predictions=made and replace(made, truth=made.truth[items], values=made.values[items]),
            item_rows=None if self.item_rows is None else self.item_rows[items],
            row_counts=None if self.row_counts is None else self.row_counts[items],
        )

    def only(self, models: list[int]) -> "ItemScores":
        """Some of the models, in this order."""
        made = self.predictions
        return replace(
            self,
            models=tuple(self.models[model] for model in models),
            values=self.values[:, models],
            failed=self.failed[:, models],
            lost=None if self.lost is None else self.lost[:, models],
            by_run=None if self.by_run is None else self.by_run[:, models],
            predictions=made and replace(made, values=made.values[:, models]),
            within_variance=None if self.within_variance is None else self.within_variance[models],
            model_rows=None if self.model_rows is None else self.model_rows[models],
        )

    def rows_of(self, items: Booleans) -> int:
        """How many rows of the input go if these items do."""
        return 0 if self.row_counts is None else int(self.row_counts[items].sum())


@dataclass(frozen=True, kw_only=True)
class Board(Results):
    """A row for each model and a column for each task. Repeated names have been told apart."""

    tasks: tuple[str, ...]
    values: Floats
    """Models by tasks, as recorded; NaN where there is none."""
    is_loss: Booleans
    """For each task, whether lower is better."""
    table: Table | None = None
    model_rows: Integers | None = None

    @property
    def oriented(self) -> Floats:
        """The scores with higher better on every task."""
        return np.where(self.is_loss, -self.values, self.values)


@dataclass(frozen=True, kw_only=True)
class Totals(Results):
    """One published figure for each model. NaN stands for a size or standard error that is not known."""

    scores: Floats
    sizes: Floats
    standard_errors: Floats
    is_share: bool
    """Whether the scores are fractions of the items. Percentages and counts have been converted."""
    were_converted: bool = False
    lower_is_better: bool = False
    table: Table | None = None
    model_rows: Integers | None = None


@dataclass(frozen=True, kw_only=True)
class Battles(_Clustered):
    """Pairwise comparisons. `first` and `second` are positions in `models`."""

    first: Integers
    second: Integers
    outcomes: Floats
    """1 if the first wins, 0 if the second does, 0.5 for a tie."""
