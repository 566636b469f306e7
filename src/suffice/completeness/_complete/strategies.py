"""Three ways to use probes, learned from the same rows: none, a fixed panel, and an adaptive plan."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from suffice.completeness._complete.panels import Panel, Panels
from suffice.completeness._complete.prune import Pruned, pruned_tree
from suffice.completeness._complete.questions import Questionnaire
from suffice.completeness._complete.table import fiber_table
from suffice.completeness._labelled import LabelledData
from suffice.completeness._prices import Prices
from suffice.stats._arrays import Floats

_STANDARD_ERRORS = 2.0
"""The best of several tuned trees looks about this good by luck."""


@dataclass(frozen=True)
class Strategies:
    no_probes: Pruned
    best_panel: Pruned
    adaptive: Pruned
    panel: Panel


def cheapest_panel(panels: Panels) -> Panel:
    """Of the panels tried, the one with probes whose fibers promise the least cost."""
    return min(
        filter(None, panels.tried),
        key=lambda panel: (panels.tried[panel].stopping_cost / panels.calibrating + panels.price(panel), len(panel)),
    )


def learn_strategies(
    rows: LabelledData, asked: Questionnaire, probe_prices: Mapping[int, float], prices: Prices, hint: Panel, most: int
) -> Strategies:
    """`hint` is a panel worth a try, and `most` the size limit of a panel."""
    free = pruned_tree(rows, asked, probe_prices, prices, None)
    use = free.probe_use(probe_prices)
    by_use = sorted(use, key=lambda probe: -use[probe])[:most]
    shortlist = [(), hint, by_use[:1], [probe for probe in by_use if use[probe] >= 0.5], by_use]
    panels = list(dict.fromkeys(tuple(sorted(panel)) for panel in shortlist))
    fixed = [pruned_tree(rows, asked, probe_prices, prices, panel) for panel in panels]
    if table := fiber_table(rows.with_inputs(range(len(rows.inputs) - len(probe_prices))), prices):
        rivals = [table, fixed[0]]
        fixed[0] = rivals[_worth_it([rival.trial.losses(rows.codes, prices) for rival in rivals])]
    losses = [tree.trial.losses(rows.codes, prices) for tree in fixed]
    best = _worth_it([loss + sum(map(probe_prices.__getitem__, p)) for loss, p in zip(losses, panels, strict=True)])
    # A panel's tree is a plan too, and a cheaper one, once each probe is run only where it is asked.
    plans = [*fixed, free]
    adaptive = _worth_it([plan.trial.losses(rows.codes, prices) + plan.trial.spent for plan in plans])
    return Strategies(fixed[0], fixed[best], plans[adaptive], panels[best])


def _worth_it(costs: list[Floats]) -> int:
    """The option that surely saves most over the first, judged by the low end of each saving."""
    savings = costs[0] - np.array(costs)
    return int((savings.mean(axis=1) - _STANDARD_ERRORS * savings.std(axis=1) / np.sqrt(savings.shape[1])).argmax())
