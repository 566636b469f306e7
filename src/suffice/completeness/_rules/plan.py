"""A rule that asks for probes one at a time, until it can decide or gives up."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl
from pydantic import Field

from suffice._core._stored import Stored
from suffice.completeness._rules.base import (
    ACQUIRE,
    UNSETTLED,
    BaseRule,
    Decisions,
    Input,
    Label,
    Support,
    Value,
    equals_value,
)
from suffice.stats._arrays import Booleans, Floats, Integers

NO_RESULT = "no_result"
PLANNED = "decided by the plan"


class InputQuestion(Stored):
    """Whether an input is under `below`, if that is given, or else is `equals`, where None means empty."""

    input: int = Field(ge=0)
    below: float | None = None
    equals: Value = None

    def check(self, inputs: Sequence[Input]) -> None:
        if self.input >= len(inputs):
            raise ValueError("a question does not fit the inputs")
        inputs[self.input].check([self.below, self.equals])

    def answers(self, evidence: pl.DataFrame) -> Booleans:
        values = evidence.to_series(self.input)
        return equals_value(values, self.equals) if self.below is None else np.asarray(values.to_numpy() < self.below)


class FiberQuestion(Stored):
    """Whether the evidence, which is the leading inputs, has just these values."""

    fiber: tuple[Value, ...] = Field(min_length=1)

    def check(self, inputs: Sequence[Input]) -> None:
        for value, given in zip(self.fiber, (given for given in inputs if not given.optional), strict=True):
            given.check([value])

    def answers(self, evidence: pl.DataFrame) -> Booleans:
        return np.asarray(
            np.all([equals_value(evidence.to_series(i), value) for i, value in enumerate(self.fiber)], axis=0)
        )


class RuleStep(Stored):
    """A question and the step after each answer, or an end. An end without an action acquires."""

    question: InputQuestion | FiberQuestion | None = None
    yes: int = 0
    no: int = 0
    action: Label | None = None
    rows: int = Field(ge=0)
    estimated_error: float = Field(ge=0, le=1)


@dataclass(frozen=True)
class Walk:
    """Where each row got to. Only a decided row has a finite `error_probability`."""

    codes: Integers
    error_probability: Floats
    spent: Floats
    reasons: pl.Series
    next_probes: pl.Series


class PlanRule(BaseRule):
    """Its inputs are the evidence, then the probes, then a column that names the probes run without a result.

    In labelled rows an empty probe is a result of its own. In new rows it has not been run yet, unless that
    last column names it.
    """

    type: Literal["plan"] = "plan"
    prices: dict[int, float]
    """Of each input that is a probe."""
    known: tuple[Support, ...]
    steps: tuple[RuleStep, ...] = Field(min_length=1)

    def check(self, inputs: Sequence[Input], actions: Sequence[Label]) -> None:
        *measured, last = inputs
        if last.kind != "text" or set(self.prices) != {place for place, given in enumerate(measured) if given.optional}:
            raise ValueError("the prices do not fit the inputs")
        for known, given in zip(self.known, measured, strict=True):
            given.check([*known.levels, *(known.span or ())])
        for place, step in enumerate(self.steps):
            if step.action is not None and step.action not in actions:
                raise ValueError("a step does not fit the actions")
            if (question := step.question) is not None:
                # Steps lead forwards only, so that every walk ends.
                if not place < step.yes < step.no < len(self.steps):
                    raise ValueError("a step leads nowhere")
                question.check(measured)

    def apply(self, inputs: Sequence[Input], actions: Sequence[Label], evidence: pl.DataFrame) -> Decisions:
        notes = evidence.to_series(len(self.known)).fill_null("")
        unrun = {
            probe: (evidence.to_series(probe).is_null() & ~_names(notes, inputs[probe].name)).to_numpy()
            for probe in self.prices
        }
        walk = self.walk(inputs, actions, evidence, unrun)
        return Decisions(walk.codes, walk.reasons, walk.next_probes)

    def walk(
        self,
        inputs: Sequence[Input],
        actions: Sequence[Label],
        evidence: pl.DataFrame,
        unrun: dict[int, Booleans] | None = None,
    ) -> Walk:
        """Follow the plan for each row. Without `unrun`, every probe has been run, as in labelled rows."""
        count = evidence.height
        codes, error_probability, spent = np.full(count, ACQUIRE), np.full(count, np.inf), np.zeros(count)
        endings: list[tuple[str, str | None]] = [(UNSETTLED, None), (PLANNED, None)]
        ending = np.zeros(count, dtype=np.int64)

        def end(rows: Integers, reason: str, probe: str | None = None) -> None:
            ending[rows] = len(endings)
            endings.append((reason, probe))

        def admit(rows: Integers, position: int) -> Integers:
            for refused, reason in self.known[position].out_of_support(
                inputs[position], evidence.to_series(position)[rows]
            ):
                end(rows[refused], reason)
            return np.asarray(rows[ending[rows] == 0])

        rows = np.arange(count)
        for position in range(len(self.known)):
            if position not in self.prices:
                rows = admit(rows, position)
        pending: list[tuple[int, Integers, frozenset[int]]] = [(0, rows, frozenset())]
        while pending:
            place, rows, run = pending.pop()
            step = self.steps[place]
            if step.question is None:
                if step.action is not None:
                    codes[rows], error_probability[rows], ending[rows] = (
                        actions.index(step.action),
                        step.estimated_error,
                        1,
                    )
            elif len(rows):
                position = step.question.input if isinstance(step.question, InputQuestion) else -1
                if position in self.prices and position not in run:
                    if unrun is not None:
                        reason = f"needs a probe; if it gave no result, name it in a column {inputs[-1].name}"
                        end(rows[unrun[position][rows]], reason, inputs[position].name)
                        rows = rows[~unrun[position][rows]]
                    spent[rows] += self.prices[position]
                    rows, run = admit(rows, position), run | {position}
                yes = step.question.answers(evidence)[rows]
                pending += [(step.yes, rows[yes], run), (step.no, rows[~yes], run)]
        reasons, probes = (pl.Series(texts, dtype=pl.String).gather(ending) for texts in zip(*endings, strict=True))
        return Walk(codes, error_probability, spent, reasons, probes)


def _names(notes: pl.Series, probe: str) -> pl.Series:
    """Whether each cell, a list with commas or semicolons, has the probe in it."""
    return notes.str.contains(rf"(?i)(^|[;,])\s*{pl.escape_regex(probe)}\s*($|[;,])")
