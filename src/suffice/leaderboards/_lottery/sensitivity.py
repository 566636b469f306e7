"""How far changes that should not matter can move a ranking.

Cardinal: the rescaling of tasks that reverses the most pairs of models. Task j gets the factor (p[j] + FLOOR) / sd[j],
for positive shares p that sum to 1. Each pair is then reversed on one side of a plane in p. Many starts descend a
smoothed count of the pairs in order, and the best go on by exact searches along random lines.

Ordinal: the other models whose presence most reorders the top ones.
"""

from dataclasses import dataclass

import numpy as np

from suffice.leaderboards._lottery.leaderboard import Leaderboard
from suffice.leaderboards._lottery.proofs import least_agreement, most_reversals
from suffice.leaderboards._lottery.result import Sensitivity
from suffice.leaderboards._lottery.rules import BENCHBENCH_TIE, CARDINAL, Contest, ranks_of, tie_width
from suffice.stats._ranks import kendall_tau
from suffice.tables._results.shapes import Booleans, Floats

_TOP_PART = 5
_FEWEST_TOP = 3
FLOOR = 1 / 99
_MARGIN = 1e-6
"""No pair is left closer than this many standard deviations, so that rounding cannot change the witness."""
_LEAST_SHARE = 1e-7
_MOST_PAIRS = 30_000
_DESCENT_STEPS, _DESCENT_CELLS = 200, 350_000
_LINE_STEPS, _LINE_CELLS = 600, 16_000
TIE = 1e-9
_ENUMERATED_CELLS = 50_000_000
_TABU_CELLS, _TABU_STEPS = 60_000_000, 300
_MOST_CELLS = 1_000_000


def sensitivity(leaderboard: Leaderboard, rng: np.random.Generator) -> Sensitivity:
    return _cardinal(leaderboard, rng) if leaderboard.rule in CARDINAL else _ordinal(leaderboard, rng)


def _cardinal(leaderboard: Leaderboard, rng: np.random.Generator) -> Sensitivity:
    contest = leaderboard.contest
    factors, proven = worst_factors(contest, rng)
    tau, change = _distances(contest.ranks(contest.values.mean(axis=1)), contest.ranks(contest.values @ factors))
    weights = dict(zip(leaderboard.tasks, factors.tolist(), strict=True))
    proven = proven and tau is not None
    return Sensitivity(kind="cardinal", rule="mean", tau=tau, proven=proven, max_rank_change=change, weights=weights)


def _ordinal(leaderboard: Leaderboard, rng: np.random.Generator) -> Sensitivity:
    contest, rule = leaderboard.contest, "win-rate" if leaderboard.rule == "kemeny" else leaderboard.rule
    points = contest.points(rule, contest.everything)
    top = _top(contest, points)
    within, against = points[np.ix_(top, top)].sum(axis=1), points[np.ix_(top, ~top)]
    added, proven = np.zeros(against.shape[1], bool), True
    tau: float | None = 0.0
    change: float | None = 0.0
    if len(within) > 1 and np.ptp(within) > TIE:
        added, proven = worst_additions(within, against, rng)
        tau, change = _distances(ranks_of(within, TIE), ranks_of(within + against @ added, TIE))
    elif not contest.benchbench and against.size and np.ptp(against, axis=0).any():
        tau, change, proven = None, None, False
    return Sensitivity(
        kind="ordinal",
        rule=rule,
        tau=tau,
        proven=proven,
        max_rank_change=change,
        top=tuple(sorted(leaderboard.rows[top].tolist())),
        added=tuple(sorted(leaderboard.rows[~top][added].tolist())),
    )


def _top(contest: Contest, points: Floats) -> Booleans:
    """BenchBench takes the first fifth of the rows. By default it is the best fifth, and all tied with those."""
    models = len(points)
    if contest.benchbench:
        return np.arange(models) < models // _TOP_PART
    ranks = contest.ranks(points.sum(axis=1))
    count = max(2, models // _TOP_PART, min(_FEWEST_TOP, models - 1))
    return np.asarray(ranks <= np.sort(ranks)[count - 1])


def _distances(before: Floats, after: Floats) -> tuple[float | None, float | None]:
    """(1 - tau-b) / 2, and the largest change of rank as a share of the largest possible."""
    if np.array_equal(before, after):
        return 0.0, 0.0
    tau = kendall_tau(before, after)
    return None if tau is None else (1 - tau) / 2, float(np.abs(before - after).max() / (len(before) - 1))


def worst_factors(contest: Contest, rng: np.random.Generator) -> tuple[Floats, bool]:
    """A factor for each task, and whether none reverse more pairs. Constant tasks change nothing, and get 1."""
    values = contest.values
    spreads = values.std(axis=0, ddof=1)
    varies = spreads > (BENCHBENCH_TIE if contest.benchbench else tie_width(values.T)[:, 0])
    factors = np.ones(len(spreads))
    if varies.sum() < 2:
        factors[varies] = 1 / spreads[varies]
        return factors, True
    ranks = contest.ranks(values.mean(axis=1))
    better, worse = np.nonzero(ranks[:, None] < ranks)
    pairs = len(better)
    if pairs > _MOST_PAIRS:
        sample = rng.choice(pairs, _MOST_PAIRS, replace=False)
        better, worse = better[sample], worse[sample]
    standard = values[:, varies] / spreads[varies]
    gaps = standard[better] - standard[worse]
    planes = gaps + FLOOR * gaps.sum(axis=1, keepdims=True)
    always = int((planes.max(axis=1) <= 0).sum())
    planes = planes[(planes.min(axis=1) < 0) & (planes.max(axis=1) > 0)]
    shares = _search_shares(planes, rng) if len(planes) else rng.dirichlet(np.full(varies.sum(), 100.0))
    factors[varies] = (shares + FLOOR) / spreads[varies]
    found = int((planes @ shares < 0).sum())
    # Up to one half, an exact tie cannot raise tau: a small step to one side or the other does at least as well.
    ties_cannot_help = 2 * (always + found) <= pairs or always + found == pairs
    return factors, pairs <= _MOST_PAIRS and ties_cannot_help and most_reversals(planes, found)


def _search_shares(planes: Floats, rng: np.random.Generator) -> Floats:
    starts = _descend(planes, rng)
    chains = int(np.clip(_LINE_CELLS // len(planes), 2, 48))
    shares = starts[np.argsort(-_reversed(planes, starts), kind="stable")[:chains]]
    best, highest = shares[0], -np.inf
    for step, heat in enumerate(np.geomspace(0.3 + len(planes) / 2000, 0.12, _LINE_STEPS)):
        counts = _reversed(planes, shares)
        if counts.max() > highest:
            best, highest = shares[counts.argmax()], counts.max()
        if highest == len(planes):
            break
        if step % 40 == 39:
            shares = shares[np.argsort(-counts, kind="stable")[np.arange(len(shares)) // 2]]
        shares = _along_lines(planes, shares, heat, rng)
    return np.asarray(best)


def _reversed(planes: Floats, shares: Floats) -> Floats:
    """A pair that is too close to call costs half a pair, so that the same count with room to spare wins."""
    gaps = shares @ planes.T
    return np.asarray((gaps < -_MARGIN).sum(axis=1) - 0.5 * (np.abs(gaps) <= _MARGIN).any(axis=1))


def _descend(planes: Floats, rng: np.random.Generator) -> Floats:
    """Adam on the log shares, while the step function that counts a pair is made ever sharper."""
    tasks = planes.shape[1]
    units = (planes / np.linalg.norm(planes, axis=1, keepdims=True)).astype(np.float32)
    starts = int(np.clip(_DESCENT_CELLS // len(planes), 8, 256))
    logs = rng.normal(size=(starts, tasks)) * rng.uniform(0.5, 3, (starts, 1))
    widths = np.geomspace(rng.uniform(0.03, 0.5, starts), 0.004, _DESCENT_STEPS)[:, :, None]
    drift, power = np.zeros_like(logs), np.zeros_like(logs)
    for width, pace in zip(widths, np.geomspace(0.4, 0.03, _DESCENT_STEPS), strict=True):
        shares = _softmax(logs)
        unit = shares / np.linalg.norm(shares, axis=1, keepdims=True)
        slopes = np.square((unit / width).astype(np.float32) @ units.T)
        slopes += 1
        pull = np.reciprocal(np.square(slopes, out=slopes), out=slopes) @ units
        gradient = unit * (pull - unit * (pull * unit).sum(axis=1, keepdims=True)) / width
        drift, power = 0.8 * drift + 0.2 * gradient, 0.9 * power + 0.1 * gradient**2
        logs -= pace * drift / (np.sqrt(power) + 1e-12)
        logs = np.maximum(logs - logs.max(axis=1, keepdims=True), -9)
    return _softmax(logs)


def _softmax(logs: Floats) -> Floats:
    shares = np.exp(logs)
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))


def _along_lines(planes: Floats, shares: Floats, heat: float, rng: np.random.Generator) -> Floats:
    """Count the reversed pairs on every stretch of a line through each point, and move to a good stretch."""
    chains, tasks = shares.shape
    rows = np.arange(chains)
    pushes = rng.normal(size=shares.shape) * shares * (rng.random((chains, 1)) < 0.6)
    pushes[rows, rng.integers(tasks, size=chains)] += 0.02 * rng.normal(size=chains)
    directions = pushes - shares * pushes.sum(axis=1, keepdims=True)
    gaps, slopes = shares @ planes.T, directions @ planes.T
    with np.errstate(divide="ignore", invalid="ignore"):
        walls = np.minimum(_LEAST_SHARE - shares, -shares / 2) / directions
        low = np.where(directions > 0, walls, -1e6).max(axis=1, keepdims=True)
        high = np.where(directions < 0, walls, 1e6).min(axis=1, keepdims=True)
        crossings = np.clip(np.nan_to_num(-gaps / slopes), low, high)
    order = crossings.argsort(axis=1)
    edges = np.hstack([low, np.take_along_axis(crossings, order, axis=1), high])
    changes = np.take_along_axis(-np.sign(slopes), order, axis=1)
    counts = np.hstack([np.zeros((chains, 1)), changes.cumsum(axis=1)])
    lengths = np.diff(edges, axis=1)
    counts[lengths <= 0] = -np.inf
    odds = (lengths * np.exp(np.maximum((counts - counts.max(axis=1, keepdims=True)) / heat, -60))).cumsum(axis=1)
    stretch = (odds < rng.random((chains, 1)) * odds[:, -1:]).sum(axis=1)
    steps = edges[rows, stretch] + rng.uniform(0.1, 0.9, chains) * lengths[rows, stretch]
    moved = np.maximum(shares + steps[:, None] * directions, _LEAST_SHARE)
    return np.asarray(moved / moved.sum(axis=1, keepdims=True))


@dataclass(frozen=True)
class TopPairs:
    """Pairs of top models: the first one's lead among the top alone, and what each other model adds to it."""

    leads: Floats
    effects: Floats
    """Other models by pairs."""

    @property
    def signs(self) -> Floats:
        return _signs(self.leads).astype(float)

    def agreement(self, leads: Floats) -> Floats:
        """Tau-b between the order among the top alone and that of `leads`. One big tie is never the lowest."""
        signs, before = _signs(leads), self.signs.astype(np.float32)
        untied = (np.abs(signs) @ np.ones_like(before)).astype(float) * np.count_nonzero(before)
        return np.where(untied > 0, (signs @ before) / np.sqrt(np.maximum(untied, 1)), 2.0)

    def agreement_with(self, added: Booleans) -> float:
        return float(self.agreement(self.leads + added @ self.effects))


def _signs(leads: Floats) -> Floats:
    return np.subtract((leads > TIE).view(np.int8), (leads < -TIE).view(np.int8)).astype(np.float32)


def worst_additions(within: Floats, against: Floats, rng: np.random.Generator) -> tuple[Booleans, bool]:
    """Which other models to add, and whether no choice moves the top further.

    `within` holds the top models' points against each other, summed, and `against` is top models by others.
    """
    first, second = np.triu_indices(len(within), 1)
    matters = np.ptp(against, axis=0) > 0
    room = _MOST_CELLS // max(1, int(matters.sum()))
    is_whole = len(first) <= room
    if not is_whole:
        sample = rng.choice(len(first), room, replace=False)
        first, second = first[sample], second[sample]
    points = against[:, matters]
    pairs = TopPairs(within[first] - within[second], np.ascontiguousarray((points[first] - points[second]).T))
    if 2 ** len(pairs.effects) * len(first) <= _ENUMERATED_CELLS:
        chosen, proven = _enumerate(pairs), is_whole
    else:
        chosen = _tabu_search(pairs, rng)
        leads = pairs.leads + chosen @ pairs.effects
        untied = int(np.count_nonzero(_signs(leads)))
        proven = is_whole and least_agreement(pairs.leads, pairs.effects, pairs.agreement_with(chosen), untied)
    added = np.zeros(len(matters), bool)
    added[matters] = _pruned(pairs, chosen)
    return added, proven


def _all_choices(models: int) -> Booleans:
    return ((np.arange(2**models)[:, None] >> np.arange(models)) & 1).astype(bool)


def _enumerate(pairs: TopPairs) -> Booleans:
    split = min(len(pairs.effects), 12)
    inner, outer = _all_choices(split), _all_choices(len(pairs.effects) - split)
    leads = pairs.leads + inner @ pairs.effects[:split]
    lowest = [pairs.agreement(leads + shift).min() for shift in outer @ pairs.effects[split:]]
    rest = outer[np.argmin(lowest)]
    return np.concatenate([inner[pairs.agreement(leads + rest @ pairs.effects[split:]).argmin()], rest])


def _tabu_search(pairs: TopPairs, rng: np.random.Generator) -> Booleans:
    """From several starts, add or remove the one model that helps most, and leave it alone for a while.

    Most moves reverse no pair, so they are judged by a count that gives part credit for coming close.
    """
    effects, models = pairs.effects, len(pairs.effects)
    steps = min(_TABU_STEPS, _TABU_CELLS // effects.size)
    chains = int(np.clip(_TABU_CELLS // (steps * effects.size), 1, 48))
    rows = np.arange(chains)
    chosen = rng.random((chains, models)) < rng.uniform(0, 0.6, (chains, 1))
    scale = pairs.signs / (np.abs(effects).mean(axis=0) + TIE)
    scaled, widths = (effects * scale).astype(np.float32), np.geomspace(0.05, 1.5, chains, dtype=np.float32)
    frozen_until = np.zeros((chains, models))
    best, lowest = np.zeros(models, bool), 1.0
    for step in range(steps):
        flips = np.where(chosen, -1, 1).astype(np.float32)[:, :, None]
        leads = pairs.leads + chosen @ effects
        agreement = pairs.agreement(leads[:, None] + flips * effects)
        if agreement.min() < lowest:
            chain, model = np.unravel_index(agreement.argmin(), agreement.shape)
            best, lowest = chosen[chain] ^ (np.arange(models) == model), agreement.min()
        near = (leads * scale).astype(np.float32)[:, None] + flips * scaled
        near /= np.abs(near) + widths[:, None, None]
        cost = near @ np.ones(len(scale), np.float32) + 0.3 * len(scale) * agreement + 0.02 * rng.random(chosen.shape)
        move = np.where(frozen_until > step, np.inf, cost).argmin(axis=1)
        chosen[rows, move] ^= True
        frozen_until[rows, move] = step + rng.integers(2, 4 + models // 5, chains)
    return best


def _pruned(pairs: TopPairs, chosen: Booleans) -> Booleans:
    """Without the models that the witness does not need."""
    chosen, leads = chosen.copy(), pairs.leads + chosen @ pairs.effects
    for model in np.flatnonzero(chosen):
        if pairs.agreement(leads - pairs.effects[model]) <= pairs.agreement(leads):
            chosen[model], leads = False, leads - pairs.effects[model]
    return chosen
