"""The paper's rule: decide wherever all the labelled rows of a fiber agree."""

import numpy as np

from suffice.completeness._labelled import LabelledData
from suffice.completeness._resolution import Resolution
from suffice.completeness._rules.base import MIXED, TOO_SMALL, UNANIMOUS
from suffice.completeness._rules.fibers import Entry, FiberRule, binned, bins_of
from suffice.completeness._rules.nearby import NearbyRule
from suffice.completeness._votes import group_numbers, grouped_votes


def unanimous_rule(rows: LabelledData, resolution: Resolution, min_support: int) -> FiberRule | NearbyRule:
    if resolution.method in ("window", "neighbors"):
        is_window = resolution.method == "window"
        return NearbyRule(
            window=tuple(resolution.value.values()) if is_window else None,
            neighbors=None if is_window else resolution.value,
            min_support=min_support,
            columns=tuple(tuple(column) for column in rows.evidence),
            codes=tuple(rows.codes.tolist()),
        )
    bins = bins_of(rows.inputs, rows.evidence, resolution.value) if resolution.method == "bins" else {}
    keys = binned(rows.evidence, bins)
    fibers = group_numbers(keys)
    votes = grouped_votes(fibers, np.arange(len(rows)), rows.codes, len(rows.actions))
    entries = []
    for first in np.unique(fibers, return_index=True)[1]:
        size, most = int(votes[:, first].sum()), int(votes[:, first].max())
        reason = MIXED if most < size else TOO_SMALL if size < min_support else UNANIMOUS
        entries.append(
            Entry(
                evidence=keys.row(int(first)),
                action=rows.actions[votes[:, first].argmax()],
                decided=reason == UNANIMOUS,
                reason=reason,
                rows=size,
                estimated_error=1 - most / size,
            )
        )
    return FiberRule(bins=bins, fibers=tuple(entries))
