"""Labels that arrive only for the cases that the model accepts."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from suffice._base._findings import Finding
from suffice._base._format import number, percent
from suffice.robustness._adapter import Predictions
from suffice.robustness._lifecycle.feedback._shared import Loop, with_range
from suffice.robustness._lifecycle.feedback.entries import Selective, SelectiveRun, SelectiveStep
from suffice.robustness._lifecycle.learner import Fitted
from suffice.robustness._lifecycle.part import PartialResult
from suffice.robustness._lifecycle.stream import Simulation, mean_over_time
from suffice.stats._arrays import Booleans, Floats

_STRETCHES = 12


@dataclass(frozen=True)
class _Replay:
    """The arrays have a value for each row in service."""

    explore: float
    losses: Floats
    accepted: Booleans
    labelled: Booleans
    edges: list[int]
    failed_refits: int


def run_selective(life: Simulation, accept: float, explore: float) -> PartialResult:
    """`accept` is a label's position, or the least prediction of a measurement that is accepted."""
    loop, stream = Loop(life, "selective"), life.stream
    first = loop.fit(stream.sample.take(slice(stream.start)))
    if first is None:
        return PartialResult(findings=loop.findings(is_done=False))
    replays = [_replay(loop, first, accept, rate) for rate in dict.fromkeys([0.0, explore])]
    runs = tuple(_run(loop, replay, place) for place, replay in enumerate(replays))
    everything = _replay(loop, first, accept, 1.0).losses
    loop.intervals["selective", "loss_with_all_labels"] = mean_over_time(everything, life.scorer.most).interval
    explored, cost = replays[-1].labelled & ~replays[-1].accepted, None
    if explore and life.scorer.metric == "cost":
        overruled = life.scorer.per_row(Predictions(np.full(len(explored), accept)), stream.service.truth)
        cost = mean_over_time(np.where(explored, overruled, replays[-1].losses) - replays[0].losses)
    entry = Selective(
        summary=_summary(runs),
        runs=runs,
        loss_with_all_labels=float(everything.mean()),
        explored_share=float(explored.mean()),
        **loop.figures((), {"exploration_cost": cost}),
    )
    is_misled = runs[0].gap is None or (runs[0].gap_low or 0) > 0 or (runs[0].gap_high or 0) < 0
    action = "Accept a random share of rejected cases and weight their labels: the accepted cases alone mislead."
    return PartialResult(
        {"selective": entry},
        (Finding("selective-labels", entry.summary, "warning" if is_misled else "info"), *loop.findings()),
        (action,) if is_misled else (),
        intervals=loop.intervals,
    )


def _replay(loop: Loop, model: Fitted, accept: float, explore: float) -> _Replay:
    stream, sample, failed = loop.life.stream, loop.life.stream.sample, 0
    drawn = loop.life.rng("explore").random(len(sample)) < explore
    losses, accepted = np.zeros(len(sample)), np.arange(len(sample)) < stream.start
    periods = np.unique(np.linspace(0, stream.periods, _STRETCHES + 1).astype(int))
    trained_on = stream.start
    for begin, end in pairwise(periods):
        known = np.flatnonzero((accepted | drawn)[: stream.known_at(begin)])
        if len(known) > trained_on:
            refitted = loop.fit(sample.take(known))
            model, failed, trained_on = refitted or model, failed + (refitted is None), len(known)
        rows = slice(stream.edges[begin], stream.edges[end])
        answers = model.answer(sample.take(rows))
        losses[rows] = loop.losses(answers, sample.truth[rows])
        accepted[rows] = answers.values == accept if sample.classes else answers.values >= accept
    service, edges = slice(stream.start, None), (stream.edges[periods] - stream.start).tolist()
    return _Replay(explore, losses[service], accepted[service], (accepted | drawn)[service], edges, failed)


def _run(loop: Loop, replay: _Replay, place: int) -> SelectiveRun:
    losses, labelled, most = replay.losses, replay.labelled, loop.life.scorer.most
    share, least = float(labelled.mean()), float((losses * labelled).mean())
    seen = gap = weighted = None
    if labelled.any():
        seen = mean_over_time(losses[labelled], most)
        # The seen loss is a ratio; this is its first-order part, so the two losses are paired row by row.
        gap = mean_over_time(losses - seen.value - labelled * (losses - seen.value) / share)
    if replay.explore:
        chances = np.where(replay.accepted, 1.0, replay.explore)
        weighted = mean_over_time(losses * labelled / chances, most and most / replay.explore)
    steps = []
    for begin, end in pairwise(replay.edges):
        own = losses[begin:end][labelled[begin:end]]
        steps.append(
            SelectiveStep(
                row=end + loop.life.stream.start,
                seen_loss=float(own.mean()) if len(own) else None,
                true_loss=float(losses[begin:end].mean()),
            )
        )
    return SelectiveRun(
        explore=replay.explore,
        labelled_share=share,
        least_loss=least,
        most_loss=None if most is None else least + (1 - share) * most,
        failed_refits=replay.failed_refits,
        steps=tuple(steps),
        **loop.figures(("runs", place), {"seen_loss": seen, "true_loss": mean_over_time(losses, most), "gap": gap}),
        **loop.figures(("runs", place), {"weighted_loss": weighted}, most or np.inf),
    )


def _summary(runs: tuple[SelectiveRun, ...]) -> str:
    plain, last = runs[0], runs[-1]
    text = (
        f"The model accepts no case, so the operator sees nothing of its loss of {number(plain.true_loss)}."
        if plain.seen_loss is None
        else f"With labels for the accepted {percent(plain.labelled_share)} only, the operator sees a loss of "
        f"{number(plain.seen_loss)}; the true one is {number(plain.true_loss)}, a gap of "
        f"{with_range(vars(plain), 'gap')}."
    )
    if last.explore:
        text += (
            f" Accepting {percent(last.explore)} of the rest at random gives an estimate of "
            f"{with_range(vars(last), 'weighted_loss')} for a true {number(last.true_loss)}."
        )
    return text
