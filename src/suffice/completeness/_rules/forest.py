"""Decision trees as they are stored, and as arrays that many rows walk at once."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator

from suffice.completeness._rules.base import Extensible
from suffice.stats._arrays import Floats, Integers

Singles = NDArray[np.float32]
_FIRST_STEPS, _LATER_STEPS = 6, 2
"""How many steps are taken before the rows that have reached a leaf are set aside."""


class DecisionTree(Extensible):
    """Node i sends a row left if its feature is at most the threshold. A negative child is the leaf `~child`."""

    features: tuple[int, ...]
    thresholds: tuple[float, ...]
    left: tuple[int, ...]
    right: tuple[int, ...]
    leaves: tuple[tuple[float, ...], ...] = ()
    """For each leaf, the chance of each action."""
    votes: tuple[int, ...] = ()
    """In place of `leaves`: the one action that each leaf votes for."""

    _since_format_2 = ("votes",)

    @model_validator(mode="after")
    def _check_leaves(self) -> Self:
        if bool(self.leaves) == bool(self.votes):
            raise ValueError("a tree needs either leaves or votes")
        return self

    def check(self, width: int, actions: int) -> None:
        leaves = len(self.leaves or self.votes)
        nodes = zip(self.features, self.thresholds, self.left, self.right, strict=True)
        for node, (feature, _, left, right) in enumerate(nodes):
            # Children come after their parent, so that every walk ends.
            for child in (left, right):
                if not (0 <= feature < width and (node < child < len(self.features) or 0 <= ~child < leaves)):
                    raise ValueError("a tree is malformed")
        if any(len(leaf) != actions for leaf in self.leaves) or not all(0 <= vote < actions for vote in self.votes):
            raise ValueError("a leaf does not fit the actions")


class _Walker:
    """A tree whose leaves are nodes that lead to themselves. Node i is at 2i, so that a step right adds one."""

    def __init__(self, tree: DecisionTree, weight: float) -> None:
        splits, leaves = len(tree.features), len(tree.leaves or tree.votes)
        children = np.array([tree.left, tree.right], dtype=np.intp).T
        children = np.where(children >= 0, children, splits + ~children).ravel()
        self.children = 2 * np.append(children, np.repeat(splits + np.arange(leaves), 2))
        self.features = np.repeat(np.array([*tree.features, *[0] * leaves], dtype=np.intp), 2)
        exact = np.clip(np.repeat([*tree.thresholds, *[0.0] * leaves], 2), -1e38, 1e38)
        # Rounded down, a threshold parts single-precision features just as it did.
        rounded = exact.astype(np.float32)
        self.thresholds = np.where(rounded > exact, np.nextafter(rounded, np.float32(-np.inf)), rounded)
        self.splits, self.weight = splits, weight
        self.shares, self.votes = weight * np.array(tree.leaves), np.array(tree.votes, dtype=np.intp)

    def leaves(self, columns: Singles) -> Integers:
        """The leaf of each row. `columns` has the rows of one feature side by side, which suits the cache."""
        cells, rows = columns.ravel(), np.arange(columns.shape[1])
        offsets, steps = self.features * len(rows), _FIRST_STEPS
        nodes = self.children.take(columns[self.features[0]] > self.thresholds[0])
        reached = np.empty_like(nodes)
        while len(rows):
            for _ in range(steps):
                # 'wrap' spares the check of bounds, which `DecisionTree.check` has made once.
                places = offsets.take(nodes, mode="wrap")
                places += rows
                nodes += cells.take(places, mode="wrap") > self.thresholds.take(nodes, mode="wrap")
                nodes = self.children.take(nodes, mode="wrap")
            reached[rows if len(rows) < len(reached) else slice(None)] = nodes
            going = np.flatnonzero(nodes < 2 * self.splits)
            nodes, rows, steps = nodes.take(going), rows.take(going), _LATER_STEPS
        return np.asarray((reached >> 1) - self.splits)


class Forest:
    """Trees that together add `share` to the chances of each row."""

    def __init__(self, trees: Sequence[DecisionTree], share: float) -> None:
        self._walkers = [_Walker(tree, share / len(trees)) for tree in trees]

    def add_to(self, proba: Floats, features: Floats) -> Floats:
        columns, rows = np.ascontiguousarray(features.T, dtype=np.float32), np.arange(len(features))
        for walker in self._walkers:
            leaves = walker.leaves(columns)
            if len(walker.votes):
                proba[rows, walker.votes.take(leaves)] += walker.weight
            else:
                proba += walker.shares.take(leaves, axis=0)
        return proba
