"""What will be asked of the models: the trials, the rows that a budget allows, and those rows as a file."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import pluralize
from suffice.robustness._catalogue.base import VERSION
from suffice.robustness._catalogue.select import select
from suffice.robustness._context import seeded
from suffice.robustness._dataset import Dataset
from suffice.robustness._exchange import write_rows
from suffice.robustness._images import ImageFiles
from suffice.robustness._models import load_object
from suffice.robustness._options import as_setting
from suffice.robustness._predict import IMAGES_OF_A_BATCH
from suffice.robustness._stress.result import StressResult
from suffice.robustness._stress.trials import Trial, column_trials

_MOST_COLUMNS = 64
_FEWEST_ROWS = 10


@dataclass(frozen=True, kw_only=True)
class Plan:
    perturbations: Any
    severities: Any
    tries_columns: bool
    budget: int | None
    seed: int
    _load: Callable[[Any], Any] = field(default_factory=lambda: cache(load_object))

    def trials(self, dataset: Dataset) -> tuple[list[Trial], list[Finding]]:
        perturbations, findings = select(self.perturbations, self.severities, dataset, self._load)
        trials = [Trial(entry, severity) for entry in perturbations for severity in sorted(entry.severities)]
        columns = dataset.clean.targets if self.tries_columns else ()
        if len(columns) > _MOST_COLUMNS:
            message = f"With over {_MOST_COLUMNS} columns, they were not tried one by one. Name some with --columns."
            return trials, [*findings, Finding("columns-not-tried", message)]
        return trials + column_trials(columns), findings

    def within_budget(self, dataset: Dataset, is_metered: bool) -> Dataset:
        """As many random rows as can go through every trial. The count is announced before any is sent."""
        if not is_metered:
            return dataset
        rows = len(dataset.clean)
        versions = 1 + sum(trial.perturbation.changes_inputs for trial in self.trials(dataset)[0])
        if self.budget is not None and rows * versions > self.budget:
            if self.budget < (least := min(rows, _FEWEST_ROWS) * versions):
                raise InputError(
                    f"A full run sends each model at most {rows * versions:,} rows: {rows:,} in {versions:,} versions. "
                    f"Nothing was sent. Give a --budget of {least:,} or more, or fewer perturbations."
                )
            chosen = seeded(self.seed, "budget").permutation(rows)[: self.budget // versions]
            dataset = dataset.take(np.sort(chosen), "over the budget")
        rows = len(dataset.clean)
        logging.getLogger("suffice").warning(
            "Each model is asked about at most %s: %s in %s versions.%s",
            *(pluralize(rows * versions, "row"), f"{rows:,}", versions),
            " --budget sets a limit." if self.budget is None else "",
        )
        return dataset


def export_rows(plan: Plan, dataset: Dataset, path: Path, *, raw: bool) -> StressResult:
    dataset = plan.within_budget(dataset, plan.budget is not None)
    trials, findings = plan.trials(dataset)
    step = IMAGES_OF_A_BATCH if isinstance(dataset.clean.images, ImageFiles) else len(dataset.clean)

    def tables() -> Iterator[Any]:
        for trial in [None, *(trial for trial in trials if trial.perturbation.changes_inputs)]:
            sample = dataset.clean if trial is None else trial.applied(dataset, plan.seed).sample
            yield from (dataset.build(sample.take(slice(at, at + step))) for at in range(0, len(sample), step))

    written = write_rows(tables(), dataset.native.names, path, raw=raw)
    return StressResult(
        verdict=f"Wrote {pluralize(written, 'row')} to {path.name}. Nothing is known of the model yet.",
        next_steps=(
            "Add the model's answers as the column `prediction`, or as a column `proba_LABEL` for each label.",
            "Run this again with that file as the model, without --export, and with the same table and options.",
        ),
        findings=(*dataset.findings, *findings),
        settings={"target": dataset.target or None, "perturbations": as_setting(plan.perturbations)},
        used=len(dataset.clean),
        dropped_reasons=dataset.dropped,
        catalogue=VERSION,
        predictions=written,
        _source=dataset.name,
        _gate_blockers={(): "No model was asked yet."},
    )
