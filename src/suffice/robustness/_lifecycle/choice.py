"""Whether a model ages, and which policy to choose: on the earlier part of the stream, checked on the later part."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from suffice.robustness._lifecycle.learner import CannotFit
from suffice.robustness._lifecycle.policies import Replay
from suffice.robustness._lifecycle.stream import Simulation, Stream, mean_over_time
from suffice.stats._arrays import Floats
from suffice.stats._autocorrelation import newey_west_variance
from suffice.stats._means import Estimate
from suffice.stats._splitting import held_out_masks, random_folds

_EARLIER = 0.6
_LEVEL = 0.01
_BLOCKS = 8
_FOLDS = 4
_NOISE = 4.0
_NEARLY_BACK = 0.05
_PERIODS_BACK = 4


@dataclass(frozen=True)
class UnitCosts:
    error: float
    label: float
    retraining: float


@dataclass(frozen=True)
class Account:
    """A policy's losses and costs for each row in service."""

    replay: Replay
    losses: Floats
    costs: Floats


@dataclass(frozen=True)
class PolicyChoice:
    chosen: int
    best_model: int
    """The policy that would be chosen if the model had to stay."""
    against: int
    """What the saving is measured against."""
    saving: Estimate
    check: str
    cheaper_later: int | None
    more_data_helps: bool
    changed: bool
    """Whether the first model's loss changes over time."""


def earlier_periods(simulation: Simulation) -> int:
    return round(_EARLIER * simulation.stream.periods)


def earlier_rows(simulation: Simulation) -> int:
    return int(simulation.stream.edges[earlier_periods(simulation)]) - simulation.stream.start


def account_of(simulation: Simulation, replay: Replay, prices: UnitCosts) -> Account:
    """Labels and retrainings are spread evenly over the part of the stream in which they were paid for."""
    losses = simulation.scorer.per_row(replay.answers, simulation.stream.sample.truth[simulation.stream.start :])
    attempts = [event.period for event in replay.events if event.kind in ("retrained", "refit-failed")]
    paid = prices.label * replay.labels + prices.retraining * np.bincount(attempts, minlength=simulation.stream.periods)
    periods, rows = earlier_periods(simulation), earlier_rows(simulation)
    overhead = np.repeat(
        [paid[:periods].sum() / rows, paid[periods:].sum() / (len(losses) - rows)], [rows, len(losses) - rows]
    )
    return Account(replay, losses, prices.error * losses + overhead)


def choose(simulation: Simulation, accounts: Sequence[Account]) -> PolicyChoice:
    """`accounts` begins with never retraining."""
    rows, frozen, at_first = earlier_rows(simulation), accounts[0].losses, held_out_losses(simulation)
    changed_earlier = has_changed(frozen[:rows], at_first)
    changed = changed_earlier or has_changed(frozen, at_first)
    earlier, later = [account.costs[:rows] for account in accounts], [account.costs[rows:] for account in accounts]
    naive = [place for place, account in enumerate(accounts) if account.replay.policy.trigger == "baseline"]
    models = [place for place in range(len(accounts)) if place not in naive]
    strict = 1 - (1 - simulation.confidence) / (len(accounts) - 1)

    def is_cheaper(costs: Sequence[Floats], one: int, other: int) -> bool:
        return _is_positive(costs[other] - costs[one], strict)

    cheapest = min(models, key=lambda place: earlier[place].mean())
    # The least busy policy that is within a standard error of the cheapest.
    close = [
        p
        for p in models
        if not (gap := mean_over_time(earlier[p] - earlier[cheapest])).value > np.nan_to_num(gap.stderr)
    ]
    busyness = {
        p: sum(period < earlier_periods(simulation) for period in accounts[p].replay.retrainings) for p in close
    }
    best = min(close, key=lambda p: (busyness[p], p != 0, earlier[p].mean())) if changed_earlier else 0
    rule = min(naive, key=lambda place: earlier[place].mean())
    chosen = rule if is_cheaper(earlier, rule, cheapest) else best
    against = best if chosen == rule else 0 if chosen else rule
    saving = mean_over_time(later[against] - later[chosen])
    # On a steady stream, a model gains from more rows whenever it gets them. That is no case for a cadence.
    rivals = [p for p in (range(len(accounts)) if changed or chosen else naive) if is_cheaper(later, p, chosen)]
    if changed and not chosen and not rivals:
        # A late change widens each interval, and one pooled test needs no correction for their number.
        refits = [place for place in models if accounts[place].replay.retrainings]
        if refits and _is_positive(later[0] - np.mean([later[p] for p in refits], axis=0), simulation.confidence):
            rivals = refits
    cheaper = min(rivals, key=lambda place: later[place].mean(), default=None)
    _, high = saving.interval(simulation.confidence)
    # Only another way of retraining leaves the advice to retrain standing.
    retraining = set(models[1:])
    is_refuted = high < 0 or (cheaper is not None and not {chosen, *rivals} <= retraining)
    # Retirement is a claim against every way of keeping the model.
    others = models if chosen == rule else [against]
    holds = all(mean_over_time(later[p] - later[chosen]).interval(simulation.confidence)[0] > 0 for p in others)
    check = "refuted" if is_refuted else "confirmed" if holds and (chosen or not changed) else "open"
    helps = not changed and any(is_cheaper([account.costs for account in accounts], place, 0) for place in models)
    return PolicyChoice(
        chosen=chosen,
        best_model=best,
        against=against,
        saving=saving,
        check=check,
        cheaper_later=cheaper,
        more_data_helps=helps,
        changed=changed,
    )


def held_out_losses(simulation: Simulation) -> Floats:
    """The first model's loss on rows like its own, by random folds: what it would be if nothing changed."""
    first = simulation.stream.sample.take(slice(simulation.stream.start))
    folds, losses = random_folds(len(first), _FOLDS, simulation.rng("folds")), []
    for is_held in held_out_masks(folds):
        held = first.take(np.flatnonzero(is_held))
        try:
            fitted = simulation.learner.fit(first.take(np.flatnonzero(~is_held)))
        except CannotFit:
            continue
        losses.append(simulation.scorer.per_row(fitted.answer(held), held.truth))
    return np.concatenate(losses) if losses else np.empty(0)


def has_changed(losses: Floats, at_first: Floats) -> bool:
    """Whether a frozen model's losses differ between stretches of time, or exceed those at first."""
    blocks = np.array_split(losses, min(_BLOCKS, len(losses)))
    variance, df = _long_run_variance(blocks)
    if len(at_first) > 1 and (rise := losses.mean() - at_first.mean()) > 0:
        pooled = max(variance, np.concatenate([losses, at_first]).var()) * (1 / len(losses) + 1 / len(at_first))
        if special.stdtr(df, -rise / np.sqrt(pooled)) < _LEVEL / 2:
            return True
    if not np.ptp(losses):
        return False
    between = sum(len(block) * (block.mean() - losses.mean()) ** 2 for block in blocks) / (len(blocks) - 1)
    return bool(special.fdtrc(len(blocks) - 1, df, between / max(variance, losses.var())) < _LEVEL / 2)


def _long_run_variance(blocks: Sequence[Floats]) -> tuple[float, float]:
    """With its degrees of freedom. It is taken about each block's mean, or a change would hide itself."""
    residuals = np.concatenate([block - block.mean() for block in blocks])
    rows = len(residuals)
    lags = min(rows // 20, int(4 * np.sqrt(rows)))
    span = (lags + 1) * len(blocks) / rows
    kept = 1 - span + span**2 / 3  # The share of the variance that centring each block leaves.
    return newey_west_variance(residuals, lags) / kept, 1.5 * kept * rows / (lags + 1)


def could_be_cheapest(later: Sequence[Floats], chosen: int, confidence: float) -> list[int]:
    """A confidence set for the cheapest policy: those that the choice is not shown to beat on the later part.

    The choice did not see these rows, and only the test against the cheapest can err, so no correction is due.
    """
    return [place for place, costs in enumerate(later) if not _is_positive(costs - later[chosen], confidence)]


def _is_positive(gaps: Floats, confidence: float) -> bool:
    return bool(gaps.min() > 0 or mean_over_time(gaps).interval(confidence)[0] > 0)


def largest_jump(stream: Stream, losses: Floats) -> int | None:
    """The row at which a frozen model's loss rises most: among the scheduled onsets, if there are any."""
    rows, before = len(losses), np.arange(1, len(losses))
    sums = np.cumsum(losses - losses.mean())[:-1]
    rises = -sums / np.sqrt(before * (rows - before))
    places = np.array(stream.onsets or range(len(stream.sample))) - stream.start
    places = places[(places >= stream.edges[1] - stream.start) & (places < stream.edges[-2] - stream.start)]
    if not len(places) or (not stream.onsets and rises[places - 1].max() <= 0):
        return None
    return int(places[rises[places - 1].argmax()]) + stream.start


def fall_and_recovery(stream: Stream, losses: Floats, shock: int) -> tuple[float, int | None]:
    """How far the loss rises above its level before the shock, and how many rows later it is back.

    Back means that a period, and the mean of the next few, are within a twentieth of that fall or within noise.
    A fall that noise explains needs no recovery.
    """
    means, first = stream.by_period(losses), int(np.searchsorted(stream.edges, shock, side="right")) - 1
    before = losses[: shock - stream.start]
    steps = 1.048 * float(np.median(np.abs(np.diff(means[:first])))) if first > 2 else 0.0
    noise = max(steps, float(before.std() / np.sqrt(stream.period_rows)))
    excess = means[first:] - before.mean()
    ahead = np.array([excess[period : period + _PERIODS_BACK].mean() for period in range(len(excess))])
    # A scheduled change may take long to bite. In a real stream, a later fall has a cause of its own.
    watched = len(excess) if stream.onsets else _PERIODS_BACK
    has_fallen = ((excess > _NOISE * noise) | (np.minimum(excess, ahead) > _NOISE / 2 * noise))[:watched]
    if not has_fallen.any():
        return max(0.0, float(excess[:_PERIODS_BACK].max())), 0
    allowed = max(_NEARLY_BACK * float(excess[:watched].max()), noise)
    is_back = (excess <= allowed) & (ahead <= allowed)
    is_back[: has_fallen.argmax() + 1] = is_back[-1] = False
    back = int(is_back.argmax()) if is_back.any() else None
    return float(excess[:back].max()), None if back is None else int(stream.edges[first + back]) - shock
