"""Which evidence a learner should read, and whether one column is a predicted label."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse, special

from suffice._base._format import format_value
from suffice.completeness._labelled import LabelledData
from suffice.completeness._rules.base import Value, positions_among
from suffice.stats._arrays import Booleans, Floats, Integers
from suffice.tables._labels import dense_codes, label_key

MOST_COLUMNS = 300
_FEWEST_KEPT = 30
_FALSE_DISCOVERIES = 0.5
_UNIQUE = 0.8
_FEWEST_TO_BE_UNIQUE = 20
_ARE_ACTIONS = 0.9
_OVER_CHANCE = 0.15


def unique_text(rows: LabelledData) -> list[int]:
    """The text inputs, such as SMILES or ids, whose values hardly ever come twice."""
    texts = {
        place: rows.evidence[f"e{place}"].drop_nulls()
        for place, given in enumerate(rows.inputs)
        if given.kind == "text"
    }
    return [
        place
        for place, values in texts.items()
        if len(values) >= _FEWEST_TO_BE_UNIQUE and values.is_unique().sum() > _UNIQUE * len(values)
    ]


@dataclass(frozen=True)
class PredictedLabel:
    position: int
    labels: tuple[Value, ...]
    """Its value for each action."""
    codes: Integers


def predicted_label(rows: LabelledData) -> PredictedLabel | None:
    """The input whose values are actions and most often the right one, if that is well over chance."""
    as_numbers = tuple(key if isinstance(key := label_key(action), float) else None for action in rows.actions)
    shares = np.bincount(rows.codes, minlength=len(rows.actions)) / len(rows)
    best, best_gain = None, _OVER_CHANCE
    for position, (given, values) in enumerate(zip(rows.inputs, rows.evidence, strict=True)):
        labels: tuple[Value, ...] = as_numbers
        if given.kind == "text":
            spelled = {
                label_key(value, keep_codes=True, fold_case=True): value
                for value in values.drop_nulls().unique().sort()
            }
            seen = set(values.unique())
            labels = tuple(
                name
                if (name := format_value(action)) in seen
                else spelled.get(label_key(action, keep_codes=True, fold_case=True), name)
                for action in rows.actions
            )
        if None in labels or len(set(labels)) < len(labels):
            continue
        codes = positions_among(values, labels)
        gain = float(np.mean(codes == rows.codes) - shares[codes[codes >= 0]].sum() / len(rows))
        if np.count_nonzero(codes >= 0) >= _ARE_ACTIONS * values.count() and gain > best_gain:
            best, best_gain = PredictedLabel(position, labels, codes), gain
    return best


class ColumnScreen:
    """Ranks the columns of a wide table by how much of their variance lies between the actions."""

    def __init__(self, rows: LabelledData) -> None:
        texts = [pl.Series(values.name, dense_codes(values)) for values in rows.evidence if values.dtype == pl.String]
        cells = (rows.evidence.with_columns(texts) if texts else rows.evidence).to_numpy().astype(float)
        empty = np.isnan(cells)
        cells[empty] = 0
        cells -= cells.sum(axis=0) / np.maximum((~empty).sum(axis=0), 1)
        cells[empty] = 0
        self._cells: Floats = cells
        self._codes = rows.codes

    def kept(self, chosen: Booleans) -> list[int]:
        """Judged on the chosen rows: the columns that Benjamini-Hochberg finds, within bounds."""
        cells, codes = self._cells[chosen], np.unique(self._codes[chosen], return_inverse=True)[1]
        cells -= cells.mean(axis=0)
        members = sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))
        between = ((members @ cells) ** 2 / np.bincount(codes)[:, None]).sum(axis=0)
        explained = between / np.maximum(np.einsum("rc,rc->c", cells, cells), 1e-300)
        order = np.argsort(-explained, kind="stable")[:MOST_COLUMNS]
        p_values = special.chdtrc(max(codes.max(), 1), len(codes) * explained[order])
        found = np.flatnonzero(p_values <= _FALSE_DISCOVERIES * np.arange(1, len(order) + 1) / len(explained))
        return sorted(order[: max(_FEWEST_KEPT, found.max(initial=0) + 1)].tolist())
