"""The table of each example's clean evidence, and of what became of it under each perturbation."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from suffice.robustness._stress.tally import TrialStore, outcome_column
from suffice.stats._arrays import Floats


def outcomes_table(tally: TrialStore) -> pl.DataFrame:
    bench, gauges = tally.rig.bench, tally.rig.gauges
    dataset, labels, models = bench.dataset, bench.dataset.labels, len(bench.predictors)
    columns: dict[str, Any] = {"row": np.tile(dataset.clean.rows + 1, models)}
    if dataset.ids is not None:
        columns["id"] = pl.concat([dataset.ids] * models)
    columns["model"] = pl.Series([own.name for own in bench.predictors]).gather(
        np.arange(models).repeat(len(dataset.clean))
    )
    columns["truth"] = _written(np.tile(dataset.clean.truth, models), labels)
    columns["prediction"] = _written(np.concatenate([own.clean.values for own in bench.predictors]), labels)
    if any(gauge.are_probabilities for gauge in gauges):
        confidences = [
            own.clean.scores.max(axis=1)
            if own.clean.scores is not None and own.asker.are_probabilities
            else np.full(len(dataset.clean), np.nan)
            for own in bench.predictors
        ]
        columns["confidence"] = np.concatenate(confidences).round(9)
    clean = outcome_column([gauge.clean and gauge.clean.outcome for gauge in gauges], bool(labels))  # type: ignore[misc]
    columns |= {"correct": clean} if labels else {"error": clean, "correct": clean <= np.float32(gauges[0].within)}
    trials = {tally.trials[place].name: tally.outcomes[place] for place in sorted(tally.outcomes)}
    tests = [done.trial.name for done in tally.in_order if done.trial.column is None and done.changes_inputs]
    passed = [
        pl.col("correct"),
        *(trials[name] if labels else trials[name] <= np.float32(gauges[0].within) for name in tests),
    ]
    passed = [pl.lit(own).alias(str(place)) if place else own for place, own in enumerate(passed)]
    table = pl.DataFrame(columns | trials, nan_to_null=True)
    return table.with_columns(survived=pl.mean_horizontal(passed), robust=pl.all_horizontal(passed))


def _written(values: Floats, labels: Sequence[Any]) -> pl.Series:
    if not labels:
        return pl.Series(values, nan_to_null=True)
    same_type = len(set(map(type, labels))) == 1
    written = pl.Series([*(labels if same_type else map(str, labels)), None])
    return written.gather(np.nan_to_num(values, nan=-1).astype(int))
