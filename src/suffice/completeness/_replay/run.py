"""A replay from start to finish."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import format_value, percent, pluralize
from suffice._base._progress import progress
from suffice._base._workers import Workers
from suffice._core._figures import FigurePath
from suffice._core._result import IntervalAt
from suffice.completeness._benchmark_error import answer_keys, error_metric, leak_finding
from suffice.completeness._candidates import Candidates
from suffice.completeness._groups import Grouping
from suffice.completeness._labelled import LabelledData, load_labelled
from suffice.completeness._options import DecisionPrices
from suffice.completeness._replay import summary
from suffice.completeness._replay.policies import FiberPolicies, guaranteed_policy, half_split
from suffice.completeness._replay.result import ModelReplay, PolicyOutcome, ReplayResult, Selection
from suffice.completeness._resolution import Resolution, ResolutionOptions
from suffice.completeness._risks import AskedLimits
from suffice.completeness._rules.base import positions_among
from suffice.completeness._sampling_checks import sampling_findings
from suffice.stats._arrays import Floats, Integers
from suffice.stats._risks import RiskTargets
from suffice.stats._thresholds import callable_actions

_MOST_TASKS = 32
_ACQUIRE_ALL = "acquire-all"


@dataclass(frozen=True, kw_only=True)
class ReplayOptions:
    resolution: ResolutionOptions
    min_support: int
    limits: AskedLimits
    splits: int
    seed: int
    prices: DecisionPrices | None
    each: bool
    workers: Workers
    by: Grouping | None = None


@dataclass(frozen=True)
class _ReplayedModel:
    name: str
    rows: LabelledData
    resolution: Resolution
    policies: FiberPolicies
    by: Grouping | None
    """Among the inputs of `rows`."""


@dataclass(frozen=True)
class _SplitCounts:
    """Arrays indexed by split and model. Counts are then of all rows, and of each group."""

    counts: dict[str, Floats]
    baselines: dict[str, Floats]
    """For each policy, the counts if it decided everything."""
    errors: Floats
    certified: Floats


def run_replay(candidates: Candidates, options: ReplayOptions) -> ReplayResult:
    loaded = load_labelled(candidates)
    rows, by, settings, groups = loaded.rows, options.by, candidates.settings, []
    limits, evidence, codes = options.limits.resolve(rows.actions), rows, np.zeros(0, dtype=np.int64)
    if by is not None:
        levels = by.levels(rows)
        groups = [format_value(candidates.evidence[by.position].label(level)) for level in levels]
        codes, settings = positions_among(by.values(rows), levels), by.settings(candidates)
        candidates, evidence = by.evidence_of(candidates), rows.with_inputs(by.evidence_among(range(len(rows.inputs))))
    models = _models(candidates, rows, evidence, options)
    played = _play(rows, codes, models, _row_errors(candidates, evidence, models), limits, options)
    limited = [(risk.name, format_value(rows.actions[risk.action])) for risk in limits.risks if risk.action is not None]
    intervals: dict[tuple[str | int, ...], IntervalAt] = {}

    def outcomes(path: tuple[str | int, ...], chosen: Integers | None, part: int = 0) -> dict[str, PolicyOutcome]:
        """The policies for the model chosen in each split, or for the mean over all."""
        index = slice(None) if chosen is None else (np.arange(options.splits)[:, None], chosen[:, None])
        found = {}
        for policy, counts in played.counts.items():
            ours, baseline = counts[index][:, :, part], played.baselines[policy][index][:, :, part]
            if not (present := ours[:, 0, summary.ROWS] > 0).any():
                continue
            arguments = ours[present], baseline[present], limited, options.prices
            found[policy] = summary.summarise(*arguments)
            intervals.update({(*path, policy, *end): at for end, at in summary.intervals(*arguments).items()})
        return found

    leaks = answer_keys(candidates)
    policies = outcomes(("policies",), None)
    by_group = {name: outcomes(("groups", name), None, 1 + place) for place, name in enumerate(groups)}
    by_model, selection = [], {}
    if options.each:
        for place, model in enumerate(models):
            benchmark_error = float(played.errors[:, place].mean())
            alone = outcomes(("models", place, "policies"), np.full(options.splits, place))
            by_model.append(ModelReplay(model.name, benchmark_error if np.isfinite(benchmark_error) else None, alone))
        for way, chosen in _choices(played, [model.name in leaks for model in models]).items():
            names = Counter(models[place].name for place in chosen)
            selection[way] = Selection(dict(names.most_common()), outcomes(("selection", way, "policies"), chosen))
    # A rule that only calls hits is up against calling every candidate one.
    rival = format_value(rows.actions[_commonest(only, rows)]) if (only := callable_actions(limits)) else None
    resolutions = {str(model.resolution) for model in models}
    return ReplayResult(
        verdict=_verdict(policies, options.splits, len(by_model), rival),
        splits=options.splits,
        resolution=models[0].resolution if len(resolutions) == 1 else None,
        policies=policies,
        groups=by_group,
        cheapest=_cheapest(policies, options.prices),
        models=tuple(by_model),
        selection=selection,
        findings=(
            *(leak_finding(*leak) for leak in leaks.items()),
            *_findings(policies),
            *sampling_findings(loaded),
            *loaded.findings,
        ),
        settings=settings,
        used=len(rows),
        dropped_reasons=loaded.dropped,
        _source=candidates.table.name,
        _rival=rival,
        _tables={"splits": _split_table(played, [model.name for model in models] if options.each else None)},
        _intervals=intervals,
        _confidence_sets={("cheapest",): partial(_could_be_cheapest, intervals, list(policies), options.prices)}
        if options.prices
        else {},
    )


def _models(
    candidates: Candidates, grouped: LabelledData, rows: LabelledData, options: ReplayOptions
) -> list[_ReplayedModel]:
    """`grouped` has the column of groups, and `rows` the evidence alone."""
    if options.resolution.window == "mae" and (candidates.truth is None or not (options.each or len(rows.inputs) == 1)):
        raise InputError("--window mae needs a numeric --truth, and one evidence column or --each.")
    sets = [(candidates, rows)]
    if options.each:
        sets = [(candidates.alone(column), rows.with_inputs([i])) for i, column in enumerate(candidates.evidence)]
    models = []
    for place, (evidence, labelled) in enumerate(sets):
        resolution = options.resolution.for_columns(evidence, len(rows) // 2)
        policies = FiberPolicies(labelled, resolution, options.min_support)
        if (by := options.by) is not None and options.each:
            pair = [by.evidence_among(range(len(grouped.inputs)))[place], by.position]
            labelled, by = grouped.with_inputs(pair), Grouping(1, is_evidence=False)
        elif by is not None:
            labelled = grouped
        models.append(_ReplayedModel(evidence.names[0], labelled, resolution, policies, by))
    return models


def _row_errors(candidates: Candidates, rows: LabelledData, models: list[_ReplayedModel]) -> Floats | None:
    """Each model's error on each row; NaN on rows that some model, or the truth, lacks."""
    if rows.truth is None or len(rows.inputs) != len(models):
        return None
    metric = error_metric(candidates)
    truth = pl.Series(rows.truth, nan_to_null=True) if rows.truth.dtype != object else pl.Series(rows.truth.tolist())
    errors = np.array(
        [
            ((predicted - truth).abs() if metric == "mae" else predicted != truth).cast(pl.Float64).to_numpy()
            for predicted in rows.evidence
        ]
    )
    errors[:, np.isnan(errors).any(axis=0)] = np.nan
    if np.isnan(errors).all():
        raise InputError("No row has both --truth and every model's prediction. Leave out the models that are empty.")
    return errors


def _play(
    rows: LabelledData,
    groups: Integers,
    models: list[_ReplayedModel],
    row_errors: Floats | None,
    limits: RiskTargets,
    options: ReplayOptions,
) -> _SplitCounts:
    play, splits = partial(_play_splits, rows, groups, models, row_errors, limits, options), range(options.splits)
    if not options.workers.are_several:
        return play(splits)
    # The rows travel with each task, so a task is several splits.
    size = -(-options.splits // _MOST_TASKS)
    tasks = [splits[first : first + size] for first in splits[::size]]
    parts = list(progress(options.workers.map(play, tasks), "Replaying", len(tasks)))
    counts, baselines = (
        {policy: np.concatenate([getattr(part, name)[policy] for part in parts]) for policy in parts[0].counts}
        for name in ("counts", "baselines")
    )
    return _SplitCounts(
        counts, baselines, np.concatenate([p.errors for p in parts]), np.concatenate([p.certified for p in parts])
    )


def _play_splits(
    rows: LabelledData,
    groups: Integers,
    models: list[_ReplayedModel],
    row_errors: Floats | None,
    limits: RiskTargets,
    options: ReplayOptions,
    splits: range,
) -> _SplitCounts:
    shape = len(splits), len(models)
    names = ["majority", "unanimous", *(["guaranteed"] if limits else [])]
    limited = [risk for risk in limits.risks if risk.action is not None]
    group_count = int(groups.max(initial=-1)) + 1

    def counted(decisions: Integers, held: Integers) -> list[list[int]]:
        return summary.counts_by_group(
            decisions, rows.codes[held], limited, groups[held] if group_count else groups, group_count
        )

    counts = {name: np.zeros((*shape, 1 + group_count, summary.FIRST_RISK + 2 * len(limited))) for name in names}
    baselines = {name: counts["majority"].copy() if name == "guaranteed" else counts["majority"] for name in names}
    played = _SplitCounts(counts, baselines, np.full(shape, np.nan), np.zeros(shape))
    if row_errors is not None:
        is_scored, row_errors = ~np.isnan(row_errors[0]), np.nan_to_num(row_errors)
    for number, offset in enumerate(splits if options.workers.are_several else progress(splits, "Replaying")):
        split = half_split(rows, options.seed + offset)
        if row_errors is not None and (scored := split.is_calibration & is_scored).any():
            played.errors[number] = np.einsum("mr,r->m", row_errors, scored / scored.sum())
        for place, model in enumerate(models):
            mae = played.errors[number, place]
            fibers = model.policies.play(split, float(mae) if np.isfinite(mae) else 0.0)
            played.certified[number, place] = fibers.certified
            counts["majority"][number, place] = counted(fibers.majority, fibers.rows)
            counts["unanimous"][number, place] = counted(fibers.unanimous, fibers.rows)
            if limits:
                decisions, always = guaranteed_policy(
                    model.rows, split, limits, options.seed + offset, options.resolution.bins, model.by
                )
                counts["guaranteed"][number, place] = counted(decisions, split.held_out)
                if only := callable_actions(limits):
                    always = np.full(len(decisions), _commonest(only, rows))
                baseline = None if always is None else counted(always, split.held_out)
                baselines["guaranteed"][number, place] = baseline or counts["majority"][number, place]
    return played


def _commonest(actions: tuple[int, ...], rows: LabelledData) -> int:
    return max(actions, key=np.bincount(rows.codes).__getitem__)


def _choices(played: _SplitCounts, is_leak: list[bool]) -> dict[str, Integers]:
    """The model that each way of choosing picks in each split. An answer key is never picked."""
    barred = np.array(is_leak) & (not all(is_leak))
    errors = np.where(barred, np.inf, np.nan_to_num(played.errors))
    by_certification = np.lexsort((errors, np.where(barred, 1, -played.certified)))[:, 0]
    by_error = {} if np.isnan(played.errors).all() else {"by_error": errors.argmin(axis=1)}
    return by_error | {"by_certification": by_certification}


def _split_table(played: _SplitCounts, names: list[str] | None) -> pl.DataFrame:
    parts = []
    for policy, counts in played.counts.items():
        splits, models = np.indices(counts.shape[:2]).reshape(2, -1)
        whole = counts[:, :, 0].reshape(len(splits), -1).astype(np.int64)
        columns = {
            "held_out": whole[:, summary.ROWS],
            "decided": whole[:, summary.DECIDED],
            "errors": whole[:, summary.ERRORS],
        }
        model = {"model": pl.Series(names).gather(models)} if names else {}
        parts.append(pl.DataFrame({"split": splits, **model, "policy": policy, **columns}))
    return pl.concat(parts)


def _verdict(policies: Mapping[str, PolicyOutcome], splits: int, models: int, rival: str | None) -> str:
    name = "guaranteed" if "guaranteed" in policies else "unanimous"
    policy = policies[name]
    over = pluralize(splits, "split") + (f" and {pluralize(models, 'model')}" if models else "")
    if policy.error_among_decided is None:
        outcome = "decides no held-out candidate, so the evidence or the labels do not suffice for it"
    else:
        outcome = (
            f"decides {percent(policy.decided_fraction)} of held-out candidates and is wrong in "
            f"{percent(policy.error_among_decided)} of those decisions"
        )
    always = f"always deciding by majority is wrong for {percent(policies['majority'].false_rate)}"
    if rival is not None and policy.decided_fraction:
        error = policy.false_rate_if_random / policy.decided_fraction
        always = f"calling every candidate {rival} is wrong for {percent(error)}"
    return f"Over {over}, the {name} policy {outcome}; {always}."


def _findings(policies: Mapping[str, PolicyOutcome]) -> list[Finding]:
    found = [
        Finding(
            "no-better-than-random",
            f"The {name} policy leaves {percent(policy.false_rate)} of candidates wrongly decided. Measuring as many "
            f"at random would leave {percent(policy.false_rate_if_random)}: it owes its low rate to measuring, not to "
            "choosing.",
            "warning",
            {"policy": name},
        )
        for name, policy in policies.items()
        if 0 < policy.decided_fraction < 0.99 and policy.false_rate >= policy.false_rate_if_random > 0
    ]
    if "guaranteed" in policies and (share := policies["guaranteed"].deciding_splits) < 0.9:
        message = (
            f"No rule could be certified in {percent(1 - share)} of the splits, where everything was measured. "
            "Run certify to learn whether labels or evidence are lacking."
        )
        found.append(Finding("often-insufficient", message, "warning"))
    return found


def _cheapest(policies: Mapping[str, PolicyOutcome], prices: DecisionPrices | None) -> str | None:
    if prices is None:
        return None
    costs = {_ACQUIRE_ALL: prices.acquisition} | {name: policy.cost or 0.0 for name, policy in policies.items()}
    return min(costs, key=lambda name: costs[name])


def _could_be_cheapest(
    intervals: Mapping[FigurePath, IntervalAt], policies: list[str], prices: DecisionPrices, confidence: float
) -> list[str]:
    """The policies that no other is surely cheaper than."""
    each = 1 - (1 - confidence) / len(policies)
    costs = {name: intervals["policies", name, "cost"](each) for name in policies}
    costs[_ACQUIRE_ALL] = prices.acquisition, prices.acquisition
    return [name for name, (low, _) in costs.items() if low <= min(high for _, high in costs.values())]
