"""A harder and a smaller set of items, chosen on some models and checked on the others."""

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice.stats._arrays import Floats, Integers
from suffice.tables._results.shapes import Booleans
from suffice.validity._lint.bench import ScoreMatrix
from suffice.validity._lint.request import LintOptions
from suffice.validity._lint.result import Subset

_FEWEST_ON_A_SIDE = 3
_FEWEST_ITEMS = 10
_DRAWS = 100
NEEDS = (
    "No subsets were made. They need scores on 10 items or more, from 6 models or more that split into two groups of "
    "3 without splitting a --family."
)


def make_subsets(
    bench: ScoreMatrix, families: Integers | None, request: LintOptions
) -> dict[str, tuple[Subset, pl.DataFrame]]:
    items, values = bench.items, bench.values
    if items is None or values is None or len(values) < _FEWEST_ITEMS:
        return {}
    size = request.subset_size or len(values) // 5
    if size >= len(values):
        raise InputError(f"--subset-size must be under the number of items, {len(values):,}.")
    random = np.random.default_rng(request.seed)
    chooses = _choosers(np.arange(values.shape[1]) if families is None else families, random)
    if min(chooses.sum(), (~chooses).sum()) < _FEWEST_ON_A_SIDE:
        return {}
    seen, held = values[:, chooses], np.ascontiguousarray(values[:, ~chooses])
    full, ties = held.mean(axis=0), random.random(len(values))
    draws = np.array([held[random.choice(len(held), size, replace=False)].mean(axis=0) for _ in range(_DRAWS)])
    taus = np.array([_tau(draw, full) for draw in draws])
    # A weighted draw: the items that split the models most would all be of one difficulty, and rank only around it.
    drawn = seen.std(axis=1) / random.exponential(size=len(values))
    tasks = np.zeros(len(values), dtype=np.int64) if items.tasks is None else items.tasks.codes
    made = {}
    for name, merit in {"hard_subset": -seen.mean(axis=1), "small_subset": drawn}.items():
        chosen = _best_of_each_task(merit, ties, tasks, size)
        scores = held[chosen].mean(axis=0)
        tau = _tau(scores, full)
        beaten = draws.mean(axis=1) > scores.mean() if name == "hard_subset" else np.nan_to_num(taus) < tau
        subset = Subset(
            items=size,
            chosen_on=int(chooses.sum()),
            checked_on=len(full),
            by_family=families is not None,
            score=float(bench.sign * scores.mean()),
            score_if_random=float(bench.sign * full.mean()),
            kendall_tau=None if np.isnan(tau) else tau,
            kendall_tau_if_random=None if np.isnan(taus).all() else float(np.nanmean(taus)),
            beats_random=bool(beaten.mean() >= 0.95),
        )
        means = bench.sign * seen[chosen].mean(axis=1)
        made[name] = subset, pl.DataFrame({"item": items.items.gather(chosen), "mean_score": means})
    return made


def _choosers(families: Integers, random: np.random.Generator) -> Booleans:
    """Whole families join the smaller side, the largest first and equal ones in random order."""
    sizes, chooses, lead = np.bincount(families), np.zeros(len(families), dtype=bool), 0
    for family in np.lexsort((random.random(len(sizes)), -sizes)):
        chooses[families == family] = lead <= 0
        lead += sizes[family] if lead <= 0 else -sizes[family]
    return chooses


def _best_of_each_task(merit: Floats, ties: Floats, tasks: Integers, size: int) -> Integers:
    """Tasks keep their shares of the items."""
    order, counts = np.lexsort((ties, -merit, tasks)), np.bincount(tasks)
    places = np.arange(len(order)) - (np.cumsum(counts) - counts)[tasks[order]]
    return np.sort(order[np.argsort((places + 0.5) / counts[tasks[order]], kind="stable")[:size]])


def _tau(first: Floats, second: Floats) -> float:
    from scipy.stats import kendalltau

    return float(kendalltau(first, second).statistic)
