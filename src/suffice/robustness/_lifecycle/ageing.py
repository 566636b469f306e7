"""Whether a model ages, where its loss jumps, and how a policy recovers."""

import numpy as np
from scipy import special

from suffice.robustness._lifecycle.learner import CannotFit
from suffice.robustness._lifecycle.stream import Simulation, Stream
from suffice.stats._arrays import Floats

_LEVEL = 0.01
_BLOCKS = 8
_FOLDS = 4
_NOISE = 4.0
_NEARLY_BACK = 0.05
_PERIODS_BACK = 4


def held_out_losses(life: Simulation) -> Floats:
    """The first model's loss on rows like its own, by random folds: what it would be if nothing changed."""
    first = life.stream.sample.take(slice(life.stream.start))
    folds, losses = life.rng("folds").permutation(len(first)) % _FOLDS, []
    for fold in np.unique(folds):
        held = first.take(np.flatnonzero(folds == fold))
        try:
            fitted = life.learner.fit(first.take(np.flatnonzero(folds != fold)))
        except CannotFit:
            continue
        losses.append(life.scorer.per_row(fitted.answer(held), held.truth))
    return np.concatenate(losses) if losses else np.empty(0)


def has_changed(losses: Floats, at_first: Floats) -> bool:
    """Whether a frozen model's losses differ between stretches of time, or exceed those at first.

    It takes rows as independent, so losses that come in runs count as a change too.
    """
    if len(at_first) > 1 and (rise := losses.mean() - at_first.mean()) > 0:
        pooled = np.concatenate([losses, at_first]).var() * (1 / len(losses) + 1 / len(at_first))
        if special.ndtr(-rise / np.sqrt(pooled)) < _LEVEL / 2:
            return True
    blocks = np.array_split(losses, min(_BLOCKS, len(losses)))
    between = sum(len(block) * (block.mean() - losses.mean()) ** 2 for block in blocks)
    return bool(np.ptp(losses) > 0 and special.chdtrc(len(blocks) - 1, between / losses.var()) < _LEVEL / 2)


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
