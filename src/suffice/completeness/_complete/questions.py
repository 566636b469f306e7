"""The questions that a plan can ask, and how the fitting rows answer them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from suffice.completeness._labelled import LabelledData
from suffice.completeness._rules.base import Input, Value
from suffice.completeness._rules.features import usual_range
from suffice.completeness._rules.plan import FiberQuestion, Question, Support
from suffice.stats._arrays import Booleans, Integers
from suffice.stats._quantiles import bin_edges

_MOST_LEVELS = 30
_CUTS_IN_ALL = 256
_FEWEST_BINS, _MOST_BINS = 4, 32


@dataclass(frozen=True)
class Questionnaire:
    """`answers` has a row for each fitting row and a column for each question."""

    questions: Sequence[Question | FiberQuestion]
    inputs: Integers
    answers: Booleans

    def without(self, inputs: list[int]) -> "Questionnaire":
        kept = np.flatnonzero(~np.isin(self.inputs, inputs))
        return Questionnaire([self.questions[int(place)] for place in kept], self.inputs[kept], self.answers[:, kept])

    def patterns(self) -> tuple[Booleans, Integers]:
        """The distinct rows of answers, and which of them each row has."""
        packed = np.ascontiguousarray(np.packbits(np.c_[self.answers, np.ones(len(self.answers), dtype=bool)], axis=1))
        _, first, which = np.unique(packed.view(f"V{packed.shape[1]}")[:, 0], return_index=True, return_inverse=True)
        return self.answers[first], which


def questionnaire(rows: LabelledData, bins: int | None) -> Questionnaire:
    continuous = max(1, sum(given.kind == "continuous" for given in rows.inputs))
    bins = min(bins or max(_CUTS_IN_ALL // continuous, _FEWEST_BINS), _MOST_BINS)
    questions = [
        question
        for position, (given, values) in enumerate(zip(rows.inputs, rows.evidence, strict=True))
        for question in _questions(position, given, values, bins)
    ]
    inputs = [question.input for question in questions]
    answers = np.zeros((len(rows), len(questions)), dtype=bool)
    for place, question in enumerate(questions):
        answers[:, place] = question.answers(rows.evidence)
    return Questionnaire(questions, np.array(inputs, dtype=np.int64), answers)


def _questions(position: int, given: Input, values: pl.Series, bins: int) -> Iterator[Question]:
    if given.kind == "continuous":
        cuts = bin_edges(values.drop_nulls().sort().to_numpy(), bins).tolist()
        levels: list[Value] = [None] if values.has_nulls() else []
    else:
        counts = Counter(dict(values.alias("level").value_counts().sort("level").iter_rows()))
        levels = [level for level, _ in counts.most_common(_MOST_LEVELS) if is_storable(level)]
        ordered = sorted(level for level in levels if isinstance(level, float))
        cuts = ordered[2:-1]  # The outer cuts repeat a question about one level.
        levels = levels[:1] if len(counts) == 2 else levels
    yield from (Question(input=position, below=cut) for cut in cuts)
    yield from (Question(input=position, equals=level) for level in levels)


def is_storable(level: object) -> bool:
    return not isinstance(level, float) or bool(np.isfinite(level))


def known_of(given: Input, values: pl.Series) -> Support:
    if given.kind == "continuous" and values.count():
        return Support(levels=(None,) if values.has_nulls() else (), span=usual_range(values.drop_nulls().to_numpy()))
    return Support(levels=tuple(filter(is_storable, values.unique().sort())))
