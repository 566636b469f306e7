"""Trees of questions that buy information where it is worth its price: grown, then pruned by cross-validation."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy import special

from suffice.completeness._complete.panels import Panel
from suffice.completeness._labelled import LabelledData
from suffice.completeness._options import DecisionPrices
from suffice.completeness._rules.base import ACQUIRE, Input, Support, Value, usual_range
from suffice.completeness._rules.plan import FiberQuestion, InputQuestion
from suffice.completeness._votes import group_numbers
from suffice.stats._arrays import Booleans, Floats, Integers
from suffice.stats._quantiles import bin_edges
from suffice.stats._splitting import stratified_folds

_MOST_LEVELS = 30
_CUTS_IN_ALL = 256
_FEWEST_BINS, _MOST_BINS = 4, 32
_SMALLEST_LEAF = 5
_DEEPEST = 30
_PARENT_WEIGHT = 1.0
"""A node's shares are shrunk towards its parent's, which count for this many rows."""
_FREE_OPENINGS, _PAID_OPENINGS = 32, 16
_FOLDS = 5
_PENALTIES = 8
_MOST_FIBERS = 40


@dataclass(frozen=True)
class Questionnaire:
    """`answers` has a row for each fitting row and a column for each question."""

    questions: Sequence[InputQuestion | FiberQuestion]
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


def _questions(position: int, given: Input, values: pl.Series, bins: int) -> Iterator[InputQuestion]:
    if given.kind == "continuous":
        cuts = bin_edges(values.drop_nulls().sort().to_numpy(), bins).tolist()
        levels: list[Value] = [None] if values.has_nulls() else []
    else:
        counts = Counter(dict(values.alias("level").value_counts().sort("level").iter_rows()))
        levels = [level for level, _ in counts.most_common(_MOST_LEVELS) if _is_storable(level)]
        ordered = sorted(level for level in levels if isinstance(level, float))
        cuts = ordered[2:-1]  # The outer cuts repeat a question about one level.
        levels = levels[:1] if len(counts) == 2 else levels
    yield from (InputQuestion(input=position, below=cut) for cut in cuts)
    yield from (InputQuestion(input=position, equals=level) for level in levels)


def _is_storable(level: object) -> bool:
    return not isinstance(level, float) or bool(np.isfinite(level))


def support_of(given: Input, values: pl.Series) -> Support:
    if given.kind == "continuous" and values.count():
        return Support(levels=(None,) if values.has_nulls() else (), span=usual_range(values.drop_nulls().to_numpy()))
    return Support(levels=tuple(filter(_is_storable, values.unique().sort())))


@dataclass(frozen=True)
class GrownNode:
    """`code` and `stopping_cost`, for one candidate, apply if the tree ends here. `price` is that of going on."""

    rows: int
    code: int
    error_probability: float
    stopping_cost: float
    question: int = -1
    price: float = 0.0
    branches: "tuple[GrownNode, GrownNode] | None" = None


class _Grower:
    """Splits by information, less the price of a new probe, and looks two questions ahead.

    Looking ahead finds evidence that only tells which probe to run, and pairs of probes that help only together.
    `insisted` are inputs to ask even if they show no gain, since a search found that they help as a whole.
    """

    def __init__(
        self, inputs: Integers, tolls: Floats, prices: DecisionPrices, rows: int, insisted: Collection[int]
    ) -> None:
        self._inputs, self._tolls, self._prices = inputs, tolls, prices
        self._insisted = np.isin(inputs, list(insisted))
        self._x_log_x = special.xlogy(np.arange(rows + 1), np.arange(rows + 1))
        # About the most information that the best of this many useless questions shows.
        self._luck = max(2.0, math.log(max(1, len(inputs))))

    def grow(self, answers: Booleans, counts: Integers) -> GrownNode:
        """`counts` has a row for each row of `answers`, and a column for each action."""
        present = counts.any(axis=1)
        even = np.full(counts.shape[1], 1 / counts.shape[1])
        unasked = np.ones(len(self._inputs), dtype=bool)
        # Single precision adds such whole numbers exactly, in any order.
        return self._node(answers[present].astype(np.float32), counts[present].astype(np.float32), even, unasked, 0)

    def _node(self, answers: np.ndarray, counts: np.ndarray, prior: Floats, unasked: Booleans, depth: int) -> GrownNode:
        totals = counts.sum(axis=0).astype(np.int64)
        rows = int(totals.sum())
        shares = (totals + _PARENT_WEIGHT * prior) / (rows + _PARENT_WEIGHT)
        error_probability = max(0.0, 1 - float(shares.max()))
        decides = self._prices.error * error_probability < self._prices.acquisition
        code = int(shares.argmax()) if decides else ACQUIRE
        cost = min(self._prices.error * error_probability, self._prices.acquisition)
        question = None
        if cost > 0 and totals.max() < rows and rows >= 2 * _SMALLEST_LEAF and depth < _DEEPEST:
            question = self._best_question(answers, counts, totals, cost, unasked, depth == 0)
        if question is None:
            return GrownNode(rows, code, error_probability, cost)
        yes, left = answers[:, question] > 0, unasked & (self._inputs != self._inputs[question])
        first, second = (self._node(answers[side], counts[side], shares, left, depth + 1) for side in (yes, ~yes))
        return GrownNode(
            rows,
            code,
            error_probability,
            cost,
            question,
            float(self._tolls[question] * unasked[question]),
            (first, second),
        )

    def _best_question(
        self, answers: np.ndarray, counts: np.ndarray, totals: Integers, cost: float, unasked: Booleans, is_root: bool
    ) -> int | None:
        rows, tolls = int(totals.sum()), self._tolls * unasked
        # Knowing the action would remove both the entropy and the cost, which sets their rate of exchange.
        charges = tolls * float(self._entropy(totals)) / (rows * cost)
        yes = (counts.T @ answers).astype(np.int64)
        gains = np.where(tolls < cost, self._gains(totals[:, None], yes), -np.inf) - rows * charges
        ranked = np.argsort(-gains, kind="stable")[: int(np.isfinite(gains).sum())]
        if not len(ranked):
            return None
        is_free = tolls[ranked] == 0
        first = np.r_[ranked[is_free][:_FREE_OPENINGS], ranked[~is_free][:_PAID_OPENINGS]]
        second = np.union1d(first, ranked[np.unique(self._inputs[ranked], return_index=True)[1]])
        both = ((counts.T[:, :, None] * answers[:, first]).transpose(0, 2, 1) @ answers[:, second]).astype(np.int64)
        sides = np.stack([yes[:, first], totals[:, None] - yes[:, first]], axis=1)[..., None]
        further = self._gains(sides, np.stack([both, yes[:, None, second] - both], axis=1))
        further -= sides.sum(axis=0) * charges[second] * (self._inputs[first, None] != self._inputs[second])
        scores = gains[first] + np.maximum(further.max(axis=2) - self._luck, 0).sum(axis=0)
        if is_root or scores.max() > self._luck:
            return int(first[scores.argmax()])
        insisted = ranked[(self._insisted & unasked)[ranked]]
        return int(insisted[0]) if len(insisted) else None

    def _gains(self, totals: Integers, yes: Integers) -> Floats:
        """The information in each split, in nats over all rows. The first axis is the action."""
        no = totals - yes
        gains = self._entropy(totals) - self._entropy(yes) - self._entropy(no)
        return np.where(np.minimum(yes.sum(axis=0), no.sum(axis=0)) >= _SMALLEST_LEAF, gains, -np.inf)

    def _entropy(self, counts: Integers) -> Floats:
        return np.asarray(self._x_log_x[counts.sum(axis=0)] - self._x_log_x[counts].sum(axis=0))


@dataclass(frozen=True)
class CrossValidated:
    """For each fitting row, what a tree grown without it did. Probes are paid for only when they are asked."""

    codes: Integers
    error_probability: Floats
    spent: Floats

    def losses(self, actual: Integers, prices: DecisionPrices) -> Floats:
        return np.where(self.codes == ACQUIRE, prices.acquisition, prices.error * (self.codes != actual))


@dataclass(frozen=True)
class Pruned:
    tree: GrownNode
    asked: Questionnaire
    out_of_fold: CrossValidated

    def probe_use(self, probes: Mapping[int, float]) -> dict[int, float]:
        """The share of the fitting rows on which each probe that the tree uses is run."""
        use: dict[int, float] = {}
        pending: list[tuple[GrownNode, frozenset[int]]] = [(self.tree, frozenset())]
        while pending:
            node, run = pending.pop()
            if node.branches:
                position = int(self.asked.inputs[node.question])
                if position in probes and position not in run:
                    use[position] = use.get(position, 0) + node.rows / self.tree.rows
                pending += [(branch, run | {position}) for branch in node.branches]
        return use


def pruned_tree(
    rows: LabelledData,
    asked: Questionnaire,
    probe_prices: Mapping[int, float],
    prices: DecisionPrices,
    panel: Panel | None,
) -> Pruned:
    """A tree that may use any probe at its price, or else one for a panel that is paid for already.

    The rows are in random order. Each leaf must save a penalty, and cross-validation picks its size.
    """
    if panel is not None:
        asked = asked.without([probe for probe in probe_prices if probe not in panel])
    tolls = np.array([probe_prices.get(int(position), 0.0) for position in asked.inputs])
    grower = _Grower(asked.inputs, tolls * (panel is None), prices, len(rows), panel or ())
    patterns, which = asked.patterns()
    actions = len(rows.actions)

    def grown(chosen: Booleans) -> GrownNode:
        counts = np.bincount((which * actions + rows.codes)[chosen], minlength=len(patterns) * actions)
        return grower.grow(patterns, counts.reshape(-1, actions))

    least = min(prices.acquisition, prices.error) or 1.0
    # From the largest down, so that a tie goes to the smaller tree.
    penalties = np.geomspace(8 * max(prices.error, least), least / 2, _PENALTIES).tolist()
    shape = len(penalties), len(rows)
    by_penalty = CrossValidated(np.full(shape, ACQUIRE), np.zeros(shape), np.zeros(shape))
    folds = stratified_folds(rows.codes, _FOLDS)
    for fold in range(_FOLDS):
        tree, held = grown(folds != fold), np.flatnonzero(folds == fold)
        for place, penalty in enumerate(penalties):
            for leaf, reached, spent in _leaves(_pruned(tree, penalty)[0], asked, held, tolls, 0.0):
                at = place, reached
                by_penalty.codes[at], by_penalty.error_probability[at], by_penalty.spent[at] = (
                    leaf.code,
                    leaf.error_probability,
                    spent,
                )
    best = int((by_penalty.losses(rows.codes, prices) + by_penalty.spent * (panel is None)).sum(axis=1).argmin())
    tree = _pruned(grown(np.ones(len(rows), dtype=bool)), penalties[best])[0]
    return Pruned(
        tree, asked, CrossValidated(by_penalty.codes[best], by_penalty.error_probability[best], by_penalty.spent[best])
    )


def _pruned(node: GrownNode, penalty: float) -> tuple[GrownNode, float]:
    """The subtree of least expected cost plus penalties, and that sum."""
    stopping = node.rows * node.stopping_cost + penalty
    if node.branches is None:
        return node, stopping
    (yes, yes_cost), (no, no_cost) = (_pruned(branch, penalty) for branch in node.branches)
    going_on = node.rows * node.price + yes_cost + no_cost
    if going_on >= stopping or not (yes.branches or no.branches or yes.code != no.code):
        return GrownNode(node.rows, node.code, node.error_probability, node.stopping_cost), stopping
    return replace(node, branches=(yes, no)), going_on


def _leaves(
    node: GrownNode, asked: Questionnaire, rows: Integers, tolls: Floats, spent: float
) -> Iterator[tuple[GrownNode, Integers, float]]:
    if node.branches is None:
        yield node, rows, spent
        return
    yes, toll = asked.answers[rows, node.question], tolls[node.question]
    left = tolls * (asked.inputs != asked.inputs[node.question]) if toll else tolls
    for branch, side in zip(node.branches, (yes, ~yes), strict=True):
        yield from _leaves(branch, asked, rows[side], left, spent + toll)


def fiber_table(evidence: LabelledData, prices: DecisionPrices) -> Pruned | None:
    """None for continuous evidence. Nothing is searched or tuned, so it varies less than a tree does."""
    if any(given.kind == "continuous" for given in evidence.inputs):
        return None
    fibers, actions = group_numbers(evidence.evidence), len(evidence.actions)
    sizes, first = np.bincount(fibers), np.unique(fibers, return_index=True)[1]
    largest = np.argsort(-sizes, kind="stable")[:_MOST_FIBERS].tolist()
    values = {fiber: evidence.evidence.row(int(first[fiber])) for fiber in largest}
    listed = np.isin(np.arange(len(sizes)), [fiber for fiber in largest if all(map(_is_storable, values[fiber]))])

    def judged(chosen: Booleans) -> tuple[Integers, Floats]:
        counts = np.bincount((fibers * actions + evidence.codes)[chosen], minlength=len(sizes) * actions)
        counts = counts.reshape(-1, actions)
        error_probability = 1 - (counts.max(axis=1) + 1 / actions) / (counts.sum(axis=1) + 1)
        return np.where(
            listed & (prices.error * error_probability < prices.acquisition), counts.argmax(axis=1), ACQUIRE
        ), error_probability

    out_of_fold, folds = (
        CrossValidated(np.full(len(fibers), ACQUIRE), *np.zeros((2, len(fibers)))),
        stratified_folds(evidence.codes, _FOLDS),
    )
    for held in (folds == fold for fold in range(_FOLDS)):
        out_of_fold.codes[held], out_of_fold.error_probability[held] = (part[fibers[held]] for part in judged(~held))
    codes, error_probability = judged(np.ones(len(fibers), dtype=bool))
    decided = [fiber for fiber in largest if codes[fiber] != ACQUIRE]
    tree = GrownNode(len(fibers) - int(sizes[decided].sum()), ACQUIRE, 1.0, prices.acquisition)
    for place, fiber in reversed(list(enumerate(decided))):
        end = GrownNode(
            int(sizes[fiber]),
            int(codes[fiber]),
            float(error_probability[fiber]),
            prices.error * float(error_probability[fiber]),
        )
        tree = GrownNode(end.rows + tree.rows, ACQUIRE, 1.0, prices.acquisition, place, 0.0, (end, tree))
    questions = [FiberQuestion(fiber=values[fiber]) for fiber in decided]
    return Pruned(tree, Questionnaire(questions, np.full(len(decided), -1), fibers[:, None] == decided), out_of_fold)
