"""Per-item scores: the board that they make, and how much of its winner switching is sampling noise."""

from dataclasses import dataclass

import numpy as np

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import pluralize
from suffice.leaderboards._lottery.leaderboard import Leaderboard
from suffice.leaderboards._lottery.result import Noise
from suffice.leaderboards._lottery.rules import Contest
from suffice.leaderboards._lottery.subsets import credit, every_subset
from suffice.tables._results.shapes import Board, Booleans, Floats, Integers, ItemScores

DRAWS = 199
FEW_ITEMS = 20


@dataclass(frozen=True)
class TaskErrors:
    """One task's items, summed within clusters."""

    clusters: Integers
    deviations: Floats
    """Clusters by models: what each adds to the error of the task's mean."""


def board_of(scores: ItemScores) -> tuple[Board, list[TaskErrors]]:
    """Each task's means, over the items that all of its models have."""
    if scores.tasks is None:
        raise InputError(f"lottery needs tasks, but {scores.source} names none. Give --task, or use `suffice rank`.")
    if not scores.is_mean:
        raise InputError(f"lottery averages scores over items, which {scores.metric} is not. Give another --metric.")
    values, findings = scores.values, []
    if scores.failed.any() and scores.is_share:
        values = np.where(scores.failed, float(scores.lower_is_better), values)
        message = f"The worst score stands in for {pluralize(int(scores.failed.sum()), 'failed answer')}."
        findings.append(Finding("failed-as-worst", message, "warning"))
    clusters = np.arange(len(values)) if scores.clusters is None else scores.clusters.codes
    means, task_errors, unshared = np.full((len(scores.models), len(scores.tasks.names)), np.nan), [], 0
    for task in range(means.shape[1]):
        items = np.flatnonzero(scores.tasks.codes == task)
        known = ~np.isnan(values[items])
        shared = items[known[:, known.any(axis=0)].all(axis=1)]
        unshared += len(items) - len(shared)
        if len(shared):
            means[:, task] = values[shared].mean(axis=0)
        present, codes = np.unique(clusters[shared], return_inverse=True)
        sums = np.zeros((len(present), len(means)))
        np.add.at(sums, codes, np.nan_to_num(values[shared] - means[:, task]) / max(1, len(shared)))
        task_errors.append(TaskErrors(present, sums * np.sqrt(len(present) / max(1, len(present) - 1))))
    if unshared:
        message = f"Models are compared on the same items only, which leaves out {pluralize(unshared, 'item')}."
        findings.append(Finding("unshared-items", message, "warning", {"items": unshared}))
    board = Board(
        source=scores.source,
        models=scores.models,
        metric=scores.metric,
        used=scores.used,
        dropped=scores.dropped,
        findings=(*scores.findings, *findings),
        tasks=scores.tasks.names,
        values=means,
        is_loss=np.full(means.shape[1], scores.lower_is_better),
    )
    return board, task_errors


def sampling_noise(
    leaderboard: Leaderboard, task_errors: list[TaskErrors], confidence: float, rng: np.random.Generator
) -> tuple[Noise | None, list[Finding]]:
    task_errors = [task_errors[column] for column in leaderboard.columns]
    fewest = min(len(task.clusters) for task in task_errors)
    if fewest < 2:
        message = "Sampling noise is not estimable, since a task has only one item or one cluster."
        return None, [Finding("noise-not-estimable", message, "warning")]
    contest, rule = leaderboard.contest, leaderboard.rule
    errors = _errors(task_errors, leaderboard.positions, rng)
    subsets = some_subsets(len(task_errors), int(np.clip(3 * contest.affordable(rule) // DRAWS, 15, 255)), rng)

    def won(values: Floats, on: Booleans) -> Floats:
        redrawn = Contest(values, contest.benchbench)
        return credit(redrawn.ranks(redrawn.scores(rule, on)))

    def switching(values: Floats) -> float:
        shares = won(values, np.vstack([contest.everything, subsets]))
        return float(round(1 - shares[1:, shares[0] > 0].sum(axis=1).mean(), 12))

    observed, even = switching(contest.values), _without_specialities(contest.values)
    simulated = np.array([switching(even + error) for error in _keeping_means(errors)])
    leaders = won(contest.values, contest.everything[None])[0] > 0
    keeps = np.mean([won(contest.values + error, contest.everything[None])[0, leaders].sum() for error in errors])
    low, high = np.quantile(simulated, [(1 - confidence) / 2, (1 + confidence) / 2]).tolist()
    expected, p = float(simulated.mean()), float((1 + (simulated >= observed).sum()) / (DRAWS + 1))
    explained = min(1.0, expected / observed) if observed else None
    message = f"A task has only {fewest} items or clusters, so the estimate of sampling noise is rough."
    findings = [Finding("few-items", message, "warning")] if fewest < FEW_ITEMS else []
    return Noise(observed, expected, low, high, explained, p, float(keeps)), findings


def _errors(task_errors: list[TaskErrors], models: Integers, rng: np.random.Generator) -> Floats:
    """Draws by models by tasks. One normal multiplier for each cluster keeps models and tasks paired."""
    clusters = 1 + max(int(task.clusters.max()) for task in task_errors)
    parts = [(task.clusters, task.deviations[:, models]) for task in task_errors]
    draws = (rng.standard_normal(clusters) for _ in range(DRAWS))
    return np.array([np.column_stack([draw[codes] @ deviations for codes, deviations in parts]) for draw in draws])


def _keeping_means(errors: Floats) -> Floats:
    """The observed means already hold their noise, so the simulation must add none to them."""
    variances = errors.var(axis=0)
    parts = variances / np.maximum(variances.sum(axis=1, keepdims=True), np.finfo(float).tiny)
    return np.asarray(errors - parts * errors.sum(axis=2, keepdims=True))


def _without_specialities(values: Floats) -> Floats:
    """The nearest board on which each score is a model's level plus a task's."""
    models = np.zeros((len(values), 1))
    for _ in range(50 if np.isnan(values).any() else 1):
        tasks = np.ma.masked_invalid(values - models).mean(axis=0).filled(0)
        models = np.ma.masked_invalid(values - tasks).mean(axis=1).filled(0)[:, None]
    return np.where(np.isnan(values), np.nan, models + tasks)


def some_subsets(tasks: int, limit: int, rng: np.random.Generator) -> Booleans:
    if 2**tasks - 1 <= limit:
        return np.vstack([every_subset(tasks, size) for size in range(1, tasks + 1)])
    subsets = rng.random((limit, tasks)) < 0.5
    return subsets[subsets.any(axis=1)]
