"""A rule with a threshold for each group and action, over a score that reads only some of the inputs."""

from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
import polars as pl
from pydantic import Field

from suffice.completeness._rules.base import (
    ACQUIRE,
    CERTIFIED,
    UNSEEN,
    UNSETTLED,
    Assessment,
    BaseRule,
    Decisions,
    Input,
    Label,
    Value,
    positions_among,
)
from suffice.completeness._rules.fibers import FiberRule
from suffice.completeness._rules.scores import ScoreRule

WRONG_OR_RIGHT = (False, True)
"""What the score chooses between, where a column proposes the action."""
GROUP_NOT_CERTIFIED = "group is not certified"


class ThresholdRule(BaseRule):
    type: Literal["thresholds"] = "thresholds"
    thresholds: tuple[tuple[float, ...], ...] = ()
    """For each group and action, the largest estimated chance of error that is decided. Without `by`, one group."""
    by: int | None = Field(default=None, ge=0)
    groups: tuple[Value, ...] = ()
    reads: int = Field(ge=1)
    """How many of the leading inputs the score reads."""
    labels: tuple[Value, ...] = ()
    """If given, the next input is a predicted label, with these values for the actions, and is the decision."""
    score: Annotated[FiberRule | ScoreRule, Field(discriminator="type")]

    _since_format_2 = ("reads",)

    def check(self, inputs: Sequence[Input], actions: Sequence[Label]) -> None:
        shape = [len(actions)] * (1 if self.by is None else len(self.groups))
        if [len(row) for row in self.thresholds] != shape or len(self.labels) not in (0, len(actions)):
            raise ValueError("the thresholds do not fit the groups or the actions")
        if max(self.reads + bool(self.labels), (self.by or 0) + 1) > len(inputs):
            raise ValueError("the score does not fit the inputs")
        if self.by is not None:
            inputs[self.by].check(self.groups)
        if self.labels:
            inputs[self.reads].check(self.labels)
        self.score.check(inputs[: self.reads], WRONG_OR_RIGHT if self.labels else actions)

    def assess(self, inputs: Sequence[Input], actions: Sequence[Label], evidence: pl.DataFrame) -> Assessment:
        return self._assess(inputs, actions, evidence)[0]

    def apply(self, inputs: Sequence[Input], actions: Sequence[Label], evidence: pl.DataFrame) -> Decisions:
        assessment, refusals = self._assess(inputs, actions, evidence)
        groups = np.zeros(evidence.height, dtype=np.int64)
        if self.by is not None:
            groups = positions_among(evidence.to_series(self.by), self.groups)
        limit = np.array([*self.thresholds, [-1.0] * len(actions)])[groups, assessment.codes]
        decided = assessment.error_probability <= limit
        reasons = pl.Series([UNSETTLED, CERTIFIED, GROUP_NOT_CERTIFIED]).gather(np.where(groups < 0, 2, decided))
        return Decisions(np.where(decided, assessment.codes, ACQUIRE), refusals.fill_null(reasons))

    def _assess(
        self, inputs: Sequence[Input], actions: Sequence[Label], evidence: pl.DataFrame
    ) -> tuple[Assessment, pl.Series]:
        read = evidence if evidence.width == self.reads else evidence[:, : self.reads]
        if isinstance(self.score, FiberRule):
            assessment, refusals = self.score.assess_with_refusals(WRONG_OR_RIGHT if self.labels else actions, read)
        else:
            assessment, refusals = self.score.assess_with_refusals(inputs[: self.reads], read)
        if not self.labels:
            return assessment, refusals
        codes = positions_among(evidence.to_series(self.reads), self.labels)
        unknown = pl.Series([None, f"{UNSEEN}: {inputs[self.reads].name}"]).gather((codes < 0).astype(np.int64))
        return Assessment(codes, np.where(codes < 0, np.inf, assessment.error_probability)), refusals.fill_null(unknown)
