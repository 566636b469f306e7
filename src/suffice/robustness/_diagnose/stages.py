"""Which stage of a pipeline turns a disturbance into harm.

A stage is blamed for a harmful perturbation if it loses or inflates cells, and putting those cells right halves the
harm; or else if it raises or gives no answer; or else if it is the last whose input cannot bear slight noise.
Where the stages only pass on the loss of information, none is blamed.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from suffice._base._findings import Finding
from suffice._base._format import join_names, number, quoted
from suffice._core._result import IntervalAt
from suffice.robustness._adapter import Predictions
from suffice.robustness._context import EvaluationContext
from suffice.robustness._diagnose.pipeline import (
    SWAP,
    Disturbance,
    PipelineRun,
    PipelineStep,
    disturbance,
    read,
    run_from,
    steps_of,
)
from suffice.robustness._predict import Predictor
from suffice.robustness._sample import Sample
from suffice.robustness._stress.result import Stage
from suffice.stats._arrays import Floats, Integers, finite_or_none
from suffice.stats._means import Estimate

_MOST_ROWS = 2000
_ROWS_IF_RAISING = 200
_NOISE = 0.1
_EMPTIED = 0.1
_INFLATED = 3.0


@dataclass(frozen=True)
class _Harm:
    drop: float = np.nan
    low: float = np.nan
    high: float = np.nan
    failed_rate: float = np.nan
    is_harmful: bool = False
    interval: IntervalAt = Estimate(np.nan).interval
    moved: float = np.nan
    """The answers' mean move, in their own spread."""


@dataclass(frozen=True)
class _Blame:
    drop: float
    place: int | None
    why: str = ""


def trace_stages(
    context: EvaluationContext, worst: Sequence[Sequence[tuple[str, Sample]]]
) -> tuple[tuple[Stage, ...], list[Finding]]:
    """`worst` holds, for each model, its most harmful perturbed samples by name."""
    entries: list[Stage] = []
    findings: list[Finding] = []
    order = context.rng("stage rows").permutation(len(context.dataset.clean))
    for predictor, samples in zip(context.predictors, worst, strict=True):
        steps, rows = steps_of(predictor.adapter.model), order[~predictor.clean.failed[order]][:_MOST_ROWS]
        if len(steps) < 2 or len(rows) < 2:
            continue
        with np.errstate(all="ignore"):
            tracer = _Tracer(context, predictor, steps, rows)
            stages, notes = tracer.trace(samples)
        entries += stages
        findings += notes
    return tuple(entries), findings


class _Tracer:
    def __init__(
        self, context: EvaluationContext, predictor: Predictor, steps: list[PipelineStep], rows: Integers
    ) -> None:
        self.context, self.predictor, self.steps, self.rows = context, predictor, steps, rows
        self.clean = self._run(0, self._table(context.dataset.clean))
        self.inputs = [read(table) for table in self.clean.inputs]
        self.amplification = np.full(len(steps), np.nan)
        self.raised: set[int | None] = set()

    def trace(self, samples: Sequence[tuple[str, Sample]]) -> tuple[list[Stage], list[Finding]]:
        model, answers = self.predictor.name, self.clean.answers
        expected = self.predictor.clean.values[self.rows]
        if answers is None or not np.allclose(answers.values, expected, atol=1e-5 * expected.std()):
            message = f"Run one by one, the stages of {model} do not give its answers, so they were not traced."
            return [], [Finding("stages-not-traced", message)]
        probes, fragile = self._probe()
        followed = [self._follow(name, sample, fragile) for name, sample in samples if sample.inputs_changed]
        blames = sorted(filter(None, followed), key=lambda blame: (blame.place is None, -blame.drop))
        main = blames[0] if blames else _Blame(0, None)
        stages = [
            Stage(
                model=model,
                stage=step.name,
                position=step.position,
                drop=finite_or_none(probe.drop),
                low=finite_or_none(probe.low),
                high=finite_or_none(probe.high),
                failed_rate=finite_or_none(probe.failed_rate),
                amplification=finite_or_none(self.amplification[place]),
                raised=place in self.raised,
                _intervals={"drop": probe.interval},
                at_fault=place == main.place,
                why=main.why if place == main.place else "",
            )
            for place, (step, probe) in enumerate(zip(self.steps, probes, strict=True))
        ]
        return stages, self._findings(blames)

    def _findings(self, blames: list[_Blame]) -> list[Finding]:
        model = self.predictor.name
        names = list(dict.fromkeys(quoted(self.steps[blame.place].name) for blame in blames if blame.place is not None))
        if names:
            others = f" Other perturbations point to {join_names(names[1:])}." if names[1:] else ""
            message = f"In {model}, the stage {names[0]} is at fault. {blames[0].why}{others}"
            return [Finding("stage-at-fault", message, "warning")]
        message = f"No one stage of {model} was found at fault: each passes the disturbance on without inflating it."
        return [Finding("no-stage-at-fault", message)] if blames else []

    def _table(self, sample: Sample) -> Any:
        table = self.context.dataset.build(sample.take(self.rows))
        wanted = list(getattr(self.predictor.adapter.model, "feature_names_in_", ()))
        if not wanted or not set(wanted) <= set(getattr(table, "column_names", getattr(table, "columns", ()))):
            return table
        return table.select(wanted) if hasattr(table, "select") else table[wanted]

    def _run(self, start: int, table: Any) -> PipelineRun:
        return run_from(self.predictor, self.steps, start, table, len(self.rows))

    def _harm(self, answers: Predictions | None) -> _Harm:
        if answers is None:
            return _Harm()
        rows = self.rows[: len(answers.values)]
        scorer, truth, clean = (
            self.context.scorer.on(rows),
            self.context.dataset.clean.truth[rows],
            self.predictor.clean,
        )
        before, after = (scorer.score(predictions, truth).contributions for predictions in (clean.take(rows), answers))
        change = scorer.change(before, after)
        low, high = change.interval(self.context.confidence)
        moves = np.abs(answers.values - clean.values[rows])[~answers.failed]
        moves = SWAP * (moves > 0) if scorer.labels else moves / clean.values[rows].std()
        is_harmful = change.value > self.context.max_drop and low > 0
        return _Harm(
            change.value, low, high, answers.failed.mean(), is_harmful, change.interval, moves.sum() / len(rows)
        )

    def _probe(self) -> tuple[list[_Harm], int | None]:
        """Disturb each stage's own input. Also find the last stage that slight noise is enough to break."""
        rng, probes, fragile = self.context.rng("stage probes"), [], None
        # Empty cells are tried only in columns that they can reach, and so not behind an imputer.
        arriving: list[Any] = []
        for place, table in enumerate(self.inputs):
            harms = []
            if table is not None and (noisy := table.noisy(_NOISE, rng)) is not None:
                self.raised.add((run := self._run(place, noisy)).raised_at)
                harms.append(harm := self._harm(run.answers))
                if harm.is_harmful and harm.moved > _INFLATED * _NOISE * np.sqrt(2 / np.pi):
                    fragile = place
            if table is not None and (place == 0 or place < len(arriving)):
                seen = disturbance(table, arriving[place]) if place else None
                columns = np.full(table.numbers.shape[1], place == 0) if seen is None else seen.lost.any(axis=0)
                if (emptied := table.emptied(_EMPTIED, np.asarray(columns), rng)) is not None:
                    self.raised.add((run := self._run(place, emptied)).raised_at)
                    harms.append(self._harm(run.answers))
                    arriving = arriving or run.inputs
            probes.append(
                max((harm for harm in harms if harm.drop == harm.drop), key=lambda h: h.drop, default=_Harm())
            )
        return probes, fragile

    def _follow(self, name: str, sample: Sample, fragile: int | None) -> _Blame | None:
        """None if the perturbation is harmless."""
        run, few = self._run(0, self._table(sample)), self.rows[:_ROWS_IF_RAISING]
        self.raised.add(run.raised_at)
        harm = self._harm(run.answers or self.predictor.answer(sample.take(few), few))
        if not harm.is_harmful:
            return None
        seen = [disturbance(clean, table) for clean, table in zip(self.inputs, run.inputs, strict=False)]
        sizes = np.array([*(np.nan if disturbed is None else disturbed.rows.mean() for disturbed in seen), harm.moved])
        gains: Floats = np.where(sizes[:-1] > 0, sizes[1:] / sizes[:-1], np.nan)[: run.raised_at]
        self.amplification[: len(gains)] = np.fmax(self.amplification[: len(gains)], gains)
        for place in range(len(seen) - 1):
            if fault := self._spoils(place, seen[place], seen[place + 1], gains[place], harm):
                return _Blame(harm.drop, place, f"Under {name}, it {fault}.")
        last = len(self.steps) - 1
        if run.raised_at is not None:
            return _Blame(harm.drop, run.raised_at, f"Under {name}, it raises {run.error}.")
        if harm.failed_rate > 0 and not self._harm(self._unfailed(run)).drop > harm.drop / 2:
            return _Blame(harm.drop, last, f"Under {name}, it gives no answer for some rows.")
        if gains[last] > _INFLATED and fragile in (None, last):
            return _Blame(harm.drop, last, f"Under {name}, it {_inflates(gains[last])}.")
        return _Blame(harm.drop, fragile, f"Noise of only {_NOISE} standard deviations in its input breaks the model.")

    def _unfailed(self, run: PipelineRun) -> Predictions:
        assert run.answers is not None
        answers, failed = run.answers.copy(), run.answers.failed
        answers.put(failed, self.predictor.clean.take(self.rows[failed]))
        return answers

    def _spoils(self, place: int, into: Disturbance | None, out: Disturbance | None, gain: float, harm: _Harm) -> str:
        """What the stage does wrong, if undoing it removes most of the harm."""
        clean = self.inputs[place + 1]
        if into is None or out is None or clean is None:
            return ""
        lost = out.lost & ~into.lost.any(axis=1, keepdims=True)
        inflated = (out.cells > _INFLATED * into.rows[:, None]) & (gain > _INFLATED)
        for cells, fault in ((lost, "turns values into NaN or infinity"), (inflated, _inflates(gain))):
            if cells.any():
                mended = out.table.rebuilt(np.where(cells, clean.numbers, out.table.numbers))
                if self._harm(self._run(place + 1, mended).answers).drop < harm.drop / 2:
                    return fault
        return ""


def _inflates(gain: float) -> str:
    return f"makes the disturbance {number(gain, 2) if gain < 1e6 else 'over a million'} times larger"
