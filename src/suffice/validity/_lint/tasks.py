"""The headline number, what it hides, and how many things the tasks measure."""

import numpy as np
import polars as pl

from suffice._base._format import number
from suffice.stats._arrays import Floats
from suffice.stats._means import mean_interval
from suffice.tables._results.shapes import Battles
from suffice.validity._lint.bench import ScoreMatrix
from suffice.validity._lint.outcome import Outcome, judged, unchecked
from suffice.validity._lint.request import LintOptions

_PERMUTATIONS = 200
_ONE_THING = 1.1
_FEWEST_MODELS = 5
_MOST_HIDDEN = 0.25
_STANDARD = ("accuracy", "acc", "acc_norm", "exact_match", "pass1", "pass@1", "f1", "auc", "mae", "rmse", "bleu")


def check_metric(bench: ScoreMatrix, declared: bool | None) -> Outcome:
    code, items = "unusual-metric", bench.items
    remedy = "Report a standard metric beside it, so that readers can compare."
    if declared is not None:
        return judged(
            code, not declared, None, f"The card says the metric is {'' if declared else 'not '}standard.", remedy
        )
    if (items is not None and items.is_computed) or bench.results.metric.lower() in _STANDARD:
        return judged(code, False, None, f"The metric, {bench.results.metric}, is a standard one.", remedy)
    if items is not None and items.is_binary:
        return judged(code, False, None, "The metric is a plain share of the items.", remedy)
    return unchecked(code, "--truth, or standard_metric in a --card")


def check_headline(bench: ScoreMatrix, gap: float | None, level: float) -> Outcome:
    code, by_task = "headline-hides", bench.by_task
    remedy = "Publish the score of each task beside the headline. lottery shows how far the tasks pick the winner."
    if not bench.has_headline and not isinstance(bench.results, Battles):
        return judged(code, True, None, "The tasks mix gains and losses, so their mean is no headline number.", remedy)
    if by_task is None or len(by_task) < 3:
        return unchecked(code, "three models or more on several tasks: --task or --tasks")
    leader, tasks = int(bench.order[0]), by_task.shape[1]
    medians = np.median(by_task, axis=0)
    hidden = medians - by_task[leader] > (gap or 0)
    if bench.items and bench.items.tasks and bench.values is not None:
        clusters = bench.items.cluster_codes
        for task in np.flatnonzero(hidden):
            own = bench.items.tasks.codes == task
            middle = np.argsort(by_task[:, task])[len(by_task) // 2]
            behind = bench.values[own, middle] - bench.values[own, leader]
            groups = None if clusters is None else np.unique(clusters[own], return_inverse=True)[1]
            low = mean_interval(behind, groups, 1 - level / tasks)[0]
            # Equal differences have no t interval, but a sign test settles them.
            hidden[task] = low > 0 or (groups is None and behind.min() > 0 and 0.5 ** (own.sum() - 1) < level / tasks)
        warns, proof = hidden.any(), ", beyond chance,"
    else:
        warns, proof = hidden.mean() > _MOST_HIDDEN, ""
    first = int((by_task[leader] >= by_task.max(axis=0)).sum())
    message = (
        f"The leader is first on {first:,} of {tasks:,} tasks, and{proof} behind the median model on {hidden.sum():,}."
    )
    names = [bench.task_names[task] for task in np.flatnonzero(hidden)]
    scores = {"leader": by_task[leader], "median": medians, "best": by_task.max(axis=0)}
    table = pl.DataFrame({"task": bench.task_names} | {name: bench.sign * own for name, own in scores.items()})
    return judged(code, warns, len(names), message, remedy, names).giving(hidden_tasks=len(names)).listing(tasks=table)


def participation_ratio(by_task: Floats) -> float:
    """(sum of eigenvalues)^2 / sum of their squares, for the correlations between columns that all vary."""
    centred = by_task - by_task.mean(axis=0)
    units = centred / np.linalg.norm(centred, axis=0)
    products = units.T @ units if len(units) > units.shape[1] else units @ units.T
    return float(units.shape[1] ** 2 / (products**2).sum())


def check_dimensions(bench: ScoreMatrix, request: LintOptions) -> Outcome:
    code = "redundant-tasks"
    varied = None if bench.by_task is None else bench.by_task[:, np.ptp(bench.by_task, axis=0) > 0]
    if varied is None or varied.shape[1] < 3 or len(varied) < _FEWEST_MODELS:
        return unchecked(code, f"{_FEWEST_MODELS} models or more that differ on 3 tasks or more: --task or --tasks")
    random = np.random.default_rng(request.seed)
    ratio = participation_ratio(varied)
    shuffled = np.array([participation_ratio(random.permuted(varied, axis=0)) for _ in range(_PERMUTATIONS)])
    message = (
        f"The {varied.shape[1]:,} tasks measure {number(ratio)} independent things among these models; unrelated "
        f"tasks would show {number(float(shuffled.mean()))}."
    )
    remedy = "Do not count the tasks as separate evidence. Drop some, or add tasks that need another skill."
    return judged(code, ratio < min(_ONE_THING, np.quantile(shuffled, request.level)), ratio, message, remedy).giving(
        participation_ratio=ratio, participation_ratio_if_independent=float(shuffled.mean())
    )
