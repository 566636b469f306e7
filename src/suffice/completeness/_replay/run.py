"""A replay from start to finish."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._format import format_value
from suffice._base._progress import progress
from suffice._base._workers import Workers
from suffice._core._result import IntervalAt
from suffice.completeness._benchmark_error import answer_keys, error_metric, leak_finding
from suffice.completeness._candidates import Candidates
from suffice.completeness._labelled import LabelledData, load_labelled
from suffice.completeness._prices import Prices
from suffice.completeness._replay import messages, summary
from suffice.completeness._replay.fibers import FiberPolicies
from suffice.completeness._replay.result import ModelReplay, PolicyOutcome, ReplayResult, Selection
from suffice.completeness._replay.splits import Split, half_split
from suffice.completeness._resolution import Resolution, ResolutionOptions
from suffice.completeness._risks import limits_of
from suffice.stats._arrays import Floats, Integers
from suffice.stats._risk_control import RiskTargets

_MOST_TASKS = 32


@dataclass(frozen=True)
class ReplayOptions:
    asked: ResolutionOptions
    min_support: int
    limits: tuple[float | None, float | None, Any, float]
    splits: int
    seed: int
    prices: Prices | None
    each: bool
    workers: Workers


@dataclass(frozen=True)
class _Model:
    name: str
    rows: LabelledData
    resolution: Resolution
    policies: FiberPolicies


@dataclass(frozen=True)
class _Played:
    """Arrays indexed by split and model."""

    counts: dict[str, Floats]
    baselines: dict[str, Floats]
    """For each policy, the counts if it decided everything."""
    errors: Floats
    certified: Floats


def run_replay(candidates: Candidates, request: ReplayOptions) -> ReplayResult:
    loaded = load_labelled(candidates)
    rows = loaded.rows
    limits = limits_of(rows.actions, *request.limits)
    models = _models(candidates, rows, request)
    played = _play(rows, models, _row_errors(candidates, rows, models), limits, request)
    limited = [format_value(rows.actions[code]) for code in limits.miss]
    intervals: dict[tuple[str | int, ...], IntervalAt] = {}

    def outcomes(path: tuple[str | int, ...], chosen: Integers | None) -> dict[str, PolicyOutcome]:
        """The policies for the model chosen in each split, or for the mean over all."""
        index = slice(None) if chosen is None else (np.arange(request.splits)[:, None], chosen[:, None])
        found = {}
        for policy, counts in played.counts.items():
            arguments = counts[index], played.baselines[policy][index], limited, request.prices
            found[policy] = summary.summarise(*arguments)
            intervals.update(
                {(*path, "policies", policy, *end): at for end, at in summary.intervals(*arguments).items()}
            )
        return found

    leaks = answer_keys(candidates)
    policies = outcomes((), None)
    by_model, selection = [], {}
    if request.each:
        for place, model in enumerate(models):
            error = float(played.errors[:, place].mean())
            own = outcomes(("models", place), np.full(request.splits, place))
            by_model.append(ModelReplay(model.name, error if np.isfinite(error) else None, own))
        for way, chosen in _choices(played, [model.name in leaks for model in models]).items():
            names = Counter(models[place].name for place in chosen)
            selection[way] = Selection(dict(names.most_common()), outcomes(("selection", way), chosen))
    resolutions = {str(model.resolution) for model in models}
    return ReplayResult(
        verdict=messages.verdict(policies, request.splits, len(by_model)),
        splits=request.splits,
        resolution=models[0].resolution if len(resolutions) == 1 else None,
        policies=policies,
        cheapest=messages.cheapest(policies, request.prices),
        models=tuple(by_model),
        selection=selection,
        findings=(*(leak_finding(*leak) for leak in leaks.items()), *messages.findings(policies), *loaded.findings),
        settings=candidates.settings,
        used=len(rows),
        dropped_reasons=loaded.dropped,
        _source=candidates.table.name,
        _tables={"splits": _split_table(played, [model.name for model in models] if request.each else None)},
        _intervals=intervals,
    )


def _models(candidates: Candidates, rows: LabelledData, request: ReplayOptions) -> list[_Model]:
    if request.asked.window == "mae" and (candidates.truth is None or not (request.each or len(rows.inputs) == 1)):
        raise InputError("--window mae needs a numeric --truth, and one evidence column or --each.")
    sets = [(candidates, rows)]
    if request.each:
        sets = [(candidates.alone(column), rows.with_inputs([i])) for i, column in enumerate(candidates.evidence)]
    models = []
    for own, own_rows in sets:
        resolution = request.asked.for_columns(own, len(rows) // 2)
        models.append(
            _Model(own.names[0], own_rows, resolution, FiberPolicies(own_rows, resolution, request.min_support))
        )
    return models


def _row_errors(candidates: Candidates, rows: LabelledData, models: list[_Model]) -> Floats | None:
    """Each model's error on each row; NaN on rows that some model, or the truth, lacks."""
    if rows.truth is None or len(rows.inputs) != len(models):
        return None
    metric = error_metric(candidates)
    truth = pl.Series(rows.truth, nan_to_null=True) if rows.truth.dtype != object else pl.Series(rows.truth.tolist())
    errors = np.array(
        [
            ((own - truth).abs() if metric == "mae" else own != truth).cast(pl.Float64).to_numpy()
            for own in rows.evidence
        ]
    )
    errors[:, np.isnan(errors).any(axis=0)] = np.nan
    if np.isnan(errors).all():
        raise InputError("No row has both --truth and every model's prediction. Leave out the models that are empty.")
    return errors


def _play(
    rows: LabelledData, models: list[_Model], row_errors: Floats | None, limits: RiskTargets, request: ReplayOptions
) -> _Played:
    play, splits = partial(_play_splits, rows, models, row_errors, limits, request), range(request.splits)
    if not request.workers.are_several:
        return play(splits)
    # The rows travel with each task, so a task is several splits.
    size = -(-request.splits // _MOST_TASKS)
    tasks = [splits[first : first + size] for first in splits[::size]]
    parts = list(progress(request.workers.map(play, tasks), "Replaying", len(tasks)))
    counts, baselines = (
        {policy: np.concatenate([getattr(part, name)[policy] for part in parts]) for policy in parts[0].counts}
        for name in ("counts", "baselines")
    )
    return _Played(
        counts, baselines, np.concatenate([p.errors for p in parts]), np.concatenate([p.certified for p in parts])
    )


def _play_splits(
    rows: LabelledData,
    models: list[_Model],
    row_errors: Floats | None,
    limits: RiskTargets,
    request: ReplayOptions,
    splits: range,
) -> _Played:
    shape = len(splits), len(models)
    names = ["majority", "unanimous", *(["guaranteed"] if limits else [])]
    counts = {name: np.zeros((*shape, summary.FIRST_MISS + 2 * len(limits.miss))) for name in names}
    baselines = {name: counts["majority"].copy() if name == "guaranteed" else counts["majority"] for name in names}
    played = _Played(counts, baselines, np.full(shape, np.nan), np.zeros(shape))
    limited = list(limits.miss)
    if row_errors is not None:
        is_scored, row_errors = ~np.isnan(row_errors[0]), np.nan_to_num(row_errors)
    for number, offset in enumerate(splits if request.workers.are_several else progress(splits, "Replaying")):
        split = half_split(rows, request.seed + offset)
        if row_errors is not None and (scored := split.is_calibration & is_scored).any():
            played.errors[number] = np.einsum("mr,r->m", row_errors, scored / scored.sum())
        for place, model in enumerate(models):
            mae = played.errors[number, place]
            fibers = model.policies.play(split, float(mae) if np.isfinite(mae) else 0.0)
            played.certified[number, place] = fibers.certified
            counts["majority"][number, place] = summary.counts_of(fibers.majority, fibers.actual, limited)
            counts["unanimous"][number, place] = summary.counts_of(fibers.unanimous, fibers.actual, limited)
            if limits:
                decisions, always = _guaranteed(model.rows, split, limits, request.seed + offset, request.asked.bins)
                counts["guaranteed"][number, place] = summary.counts_of(decisions, rows.codes[split.held_out], limited)
                own = None if always is None else summary.counts_of(always, rows.codes[split.held_out], limited)
                baselines["guaranteed"][number, place] = own or counts["majority"][number, place]
    return played


def _guaranteed(
    rows: LabelledData, split: Split, limits: RiskTargets, seed: int, bins: int | None
) -> tuple[Integers, Integers | None]:
    """What `certify` with this seed, given the calibration rows in their order, and then `decide` would do.

    Also what a learned score would decide for everyone: beside fibers, a better model would pass for choosing well.
    """
    from suffice.completeness._certify.calibrate import calibrate
    from suffice.completeness._rules.scores import ScoreRule

    rule, held = calibrate(rows.take(split.calibration), limits, seed, bins).rule, rows.evidence[split.held_out]
    always = rule.assess(rows.inputs, held).codes if isinstance(rule, ScoreRule) else None
    return rule.apply(rows.inputs, rows.actions, held).codes, always


def _choices(played: _Played, is_leak: list[bool]) -> dict[str, Integers]:
    """The model that each way of choosing picks in each split. An answer key is never picked."""
    barred = np.array(is_leak) & (not all(is_leak))
    errors = np.where(barred, np.inf, np.nan_to_num(played.errors))
    by_certification = np.lexsort((errors, np.where(barred, 1, -played.certified)))[:, 0]
    by_error = {} if np.isnan(played.errors).all() else {"by_error": errors.argmin(axis=1)}
    return by_error | {"by_certification": by_certification}


def _split_table(played: _Played, names: list[str] | None) -> pl.DataFrame:
    parts = []
    for policy, counts in played.counts.items():
        splits, models = np.indices(counts.shape[:2]).reshape(2, -1)
        whole = counts.reshape(len(splits), -1).astype(np.int64)
        columns = {
            "held_out": whole[:, summary.ROWS],
            "decided": whole[:, summary.DECIDED],
            "errors": whole[:, summary.ERRORS],
        }
        model = {"model": pl.Series(names).gather(models)} if names else {}
        parts.append(pl.DataFrame({"split": splits, **model, "policy": policy, **columns}))
    return pl.concat(parts)
