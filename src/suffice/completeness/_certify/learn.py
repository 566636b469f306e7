"""Learning, on the fitting rows alone, to order candidates from safest to least safe."""

from dataclasses import replace

import numpy as np

from suffice.completeness._certify.fitting import Learned
from suffice.completeness._certify.learn_scores import learn_scores
from suffice.completeness._certify.learn_table import learn_table, unseen_share
from suffice.completeness._labelled import LabelledData
from suffice.completeness._rules.base import Input
from suffice.completeness._rules.fibers import binned, bins_of
from suffice.completeness._votes import group_numbers

_MOST_UNSEEN_FOR_A_TABLE = 0.3
_MOST_ROWS_FOR_A_SCORE = 20_000


def learn(rows: LabelledData, seed: int, bins: int | None = None) -> Learned:
    """A table of fibers if the evidence is binned, or is discrete and mostly repeats; else a score.

    The rows are in random order.
    """
    if bins is not None:
        cuts = bins_of(rows.inputs, rows.evidence, bins)
        inputs = tuple(Input(name=own.name, kind="text" if own.kind == "text" else "number") for own in rows.inputs)
        table = learn_table(replace(rows, inputs=inputs, evidence=binned(rows.evidence, cuts)))
        return replace(table, rule=table.rule.model_copy(update={"bins": cuts}))
    is_discrete = all(given.kind != "continuous" for given in rows.inputs)
    if is_discrete and (
        len(rows.inputs) == 1 or unseen_share(group_numbers(rows.evidence)) <= _MOST_UNSEEN_FOR_A_TABLE
    ):
        return learn_table(rows)
    return learn_scores(rows.take(np.arange(min(len(rows), _MOST_ROWS_FOR_A_SCORE))), seed)
