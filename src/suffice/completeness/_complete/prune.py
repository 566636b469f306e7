"""Pruning a tree by cross-validation."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from suffice.completeness._complete.grow import Grower, Node
from suffice.completeness._complete.panels import Panel
from suffice.completeness._complete.questions import Questionnaire
from suffice.completeness._labelled import LabelledData
from suffice.completeness._prices import Prices
from suffice.completeness._rules.base import ACQUIRE
from suffice.stats._arrays import Booleans, Floats, Integers

FOLDS = 5
_PENALTIES = 8


@dataclass(frozen=True)
class Trial:
    """For each fitting row, what a tree grown without it did. Probes are paid for only when they are asked."""

    codes: Integers
    error_probability: Floats
    spent: Floats

    def losses(self, actual: Integers, prices: Prices) -> Floats:
        return np.where(self.codes == ACQUIRE, prices.acquisition, prices.error * (self.codes != actual))


@dataclass(frozen=True)
class Pruned:
    tree: Node
    asked: Questionnaire
    trial: Trial

    def probe_use(self, probes: Mapping[int, float]) -> dict[int, float]:
        """The share of the fitting rows on which each probe that the tree uses is run."""
        use: dict[int, float] = {}
        pending: list[tuple[Node, frozenset[int]]] = [(self.tree, frozenset())]
        while pending:
            node, run = pending.pop()
            if node.branches:
                position = int(self.asked.inputs[node.question])
                if position in probes and position not in run:
                    use[position] = use.get(position, 0) + node.rows / self.tree.rows
                pending += [(branch, run | {position}) for branch in node.branches]
        return use


def pruned_tree(
    rows: LabelledData, asked: Questionnaire, probe_prices: Mapping[int, float], prices: Prices, panel: Panel | None
) -> Pruned:
    """A tree that may use any probe at its price, or else one for a panel that is paid for already.

    The rows are in random order. Each leaf must save a penalty, and cross-validation picks its size.
    """
    if panel is not None:
        asked = asked.without([probe for probe in probe_prices if probe not in panel])
    tolls = np.array([probe_prices.get(int(position), 0.0) for position in asked.inputs])
    grower = Grower(asked.inputs, tolls * (panel is None), prices, len(rows), panel or ())
    patterns, which = asked.patterns()
    actions = len(rows.actions)

    def grown(chosen: Booleans) -> Node:
        counts = np.bincount((which * actions + rows.codes)[chosen], minlength=len(patterns) * actions)
        return grower.grow(patterns, counts.reshape(-1, actions))

    least = min(prices.acquisition, prices.error) or 1.0
    # From the largest down, so that a tie goes to the smaller tree.
    penalties = np.geomspace(8 * max(prices.error, least), least / 2, _PENALTIES).tolist()
    shape = len(penalties), len(rows)
    trials = Trial(np.full(shape, ACQUIRE), np.zeros(shape), np.zeros(shape))
    folds = folds_of(rows.codes)
    for fold in range(FOLDS):
        tree, held = grown(folds != fold), np.flatnonzero(folds == fold)
        for place, penalty in enumerate(penalties):
            for leaf, reached, spent in _leaves(_pruned(tree, penalty)[0], asked, held, tolls, 0.0):
                at = place, reached
                trials.codes[at], trials.error_probability[at], trials.spent[at] = leaf.code, leaf.doubt, spent
    best = int((trials.losses(rows.codes, prices) + trials.spent * (panel is None)).sum(axis=1).argmin())
    tree = _pruned(grown(np.ones(len(rows), dtype=bool)), penalties[best])[0]
    return Pruned(tree, asked, Trial(trials.codes[best], trials.error_probability[best], trials.spent[best]))


def folds_of(codes: Integers) -> Integers:
    """Each row's fold, with rare actions spread evenly."""
    folds = np.empty(len(codes), dtype=np.int64)
    folds[np.argsort(codes, kind="stable")] = np.arange(len(codes)) % FOLDS
    return folds


def _pruned(node: Node, penalty: float) -> tuple[Node, float]:
    """The subtree of least expected cost plus penalties, and that sum."""
    stopping = node.rows * node.stopping_cost + penalty
    if node.branches is None:
        return node, stopping
    (yes, yes_cost), (no, no_cost) = (_pruned(branch, penalty) for branch in node.branches)
    going_on = node.rows * node.price + yes_cost + no_cost
    if going_on >= stopping or not (yes.branches or no.branches or yes.code != no.code):
        return Node(node.rows, node.code, node.doubt, node.stopping_cost), stopping
    return replace(node, branches=(yes, no)), going_on


def _leaves(
    node: Node, asked: Questionnaire, rows: Integers, tolls: Floats, spent: float
) -> Iterator[tuple[Node, Integers, float]]:
    if node.branches is None:
        yield node, rows, spent
        return
    yes, toll = asked.answers[rows, node.question], tolls[node.question]
    left = tolls * (asked.inputs != asked.inputs[node.question]) if toll else tolls
    for branch, side in zip(node.branches, (yes, ~yes), strict=True):
        yield from _leaves(branch, asked, rows[side], left, spent + toll)
