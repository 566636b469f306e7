"""Learning rules from labelled rows: a table of fibers, a score, or the paper's unanimous rule.

The first two order candidates from safest to least safe, and see the fitting rows alone.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from suffice.completeness._certify.columns import (
    MOST_COLUMNS,
    ColumnScreen,
    PredictedLabel,
    predicted_label,
    unique_text,
)
from suffice.completeness._certify.learn_scores import (
    FOLDS,
    MANY_ACTIONS,
    fit_linear,
    held_out_count,
    learn_scores,
    log_losses,
    rounded,
)
from suffice.completeness._labelled import LabelledData
from suffice.completeness._resolution import Resolution
from suffice.completeness._rules.base import MIXED, TOO_SMALL, UNANIMOUS, UNSETTLED, Assessment, Input, Value
from suffice.completeness._rules.fibers import FiberEntry, FiberRule, binned, bins_of
from suffice.completeness._rules.nearby import NearbyRule
from suffice.completeness._rules.scores import ScoreRule, assessed, feature_matrix, fit_encoder
from suffice.completeness._rules.thresholds import WRONG_OR_RIGHT, ThresholdRule
from suffice.completeness._votes import group_numbers, grouped_votes
from suffice.stats._arrays import Booleans, Floats, Integers
from suffice.stats._splitting import dealt_folds, held_out_masks
from suffice.stats._thresholds import threshold_grid

_MOST_UNSEEN_FOR_A_TABLE = 0.3
_MOST_ROWS_FOR_A_SCORE = 20_000
_PRIOR_STRENGTHS = (256.0, 64.0, 16.0, 4.0, 1.0)
_NEW_FIBERS_ARE_ROUTINE = 0.02
_MOST_INFERRED = 50_000
_MOST_TABLE_CELLS = 10_000_000
_SCREENING_FOLDS = 3
_EFFORT_IN_A_FOLD = 0.12


@dataclass(frozen=True)
class Learned:
    """A nested list of rules, and how its recipe did on fitting rows that it had not seen."""

    rule: FiberRule | ScoreRule
    thresholds: Floats
    out_of_fold: Assessment
    """Of the leading fitting rows."""
    actual: Integers
    """The actions of the rows in `out_of_fold`."""
    positions: tuple[int, ...]
    """The inputs that it reads. With `labels`, the last is a predicted label, and `rule` says whether to trust it."""
    labels: tuple[Value, ...] = ()
    only: tuple[int, ...] = ()
    """With `labels`: if given, the only labels that may be trusted."""

    @property
    def whole(self) -> ThresholdRule:
        """Over the inputs at `positions`, and as yet without thresholds."""
        return ThresholdRule(score=self.rule, reads=len(self.positions) - bool(self.labels), labels=self.labels)

    def assess(self, rows: LabelledData) -> Assessment:
        read = only_inputs(rows, self.positions)
        return _barring(self.whole.assess(read.inputs, read.actions, read.evidence), self.only)

    def among(self, positions: Sequence[int]) -> "Learned":
        """The same, for rows in which its inputs stand at these positions."""
        return replace(self, positions=tuple(positions[position] for position in self.positions))


def _barring(assessment: Assessment, only: tuple[int, ...]) -> Assessment:
    allowed = np.isin(assessment.codes, only) if only else assessment.codes >= 0
    return Assessment(assessment.codes, np.where(allowed, assessment.error_probability, np.inf))


def only_inputs(rows: LabelledData, positions: Sequence[int]) -> LabelledData:
    return rows if list(positions) == list(range(len(rows.inputs))) else rows.with_inputs(positions)


def learn(rows: LabelledData, seed: int, bins: int | None = None, *, only: tuple[int, ...] = ()) -> Learned:
    """From rows in random order. With `only`, every row is given the most likely of these actions."""
    if bins is not None:
        cuts = bins_of(rows.inputs, rows.evidence, bins)
        inputs = tuple(
            Input(name=given.name, kind="text" if given.kind == "text" else "number") for given in rows.inputs
        )
        table = _learn_table(replace(rows, inputs=inputs, evidence=binned(rows.evidence, cuts)), only)
        return replace(table, rule=table.rule.model_copy(update={"bins": cuts}))
    label = predicted_label(rows) if len(rows.actions) > 2 and 1 < len(rows.inputs) <= MOST_COLUMNS else None
    if label is None:
        return _learn_actions(rows, seed, only)
    trusting = _learn_to_trust(rows, label, seed, only)
    if len(rows.actions) > MANY_ACTIONS and len(rows.inputs) <= 3:
        return trusting
    rivals = trusting, _learn_actions(rows, seed, only)
    shared = min(len(rival.actual) for rival in rivals)
    return min(rivals, key=lambda rival: _mean_risk(rival, shared))


def _mean_risk(learned: Learned, rows: int) -> float:
    """The area under the curve of risk against the share decided, on the leading rows."""
    codes, scores = learned.out_of_fold.codes[:rows], learned.out_of_fold.error_probability[:rows]
    wrong = ((codes != learned.actual[:rows]) | np.isinf(scores))[np.argsort(scores, kind="stable")]
    return float(np.mean(np.cumsum(wrong) / np.arange(1, rows + 1)))


def _learn_to_trust(rows: LabelledData, label: PredictedLabel, seed: int, only: tuple[int, ...]) -> Learned:
    """Whether a predicted label is right is one question of two answers, however many classes there are."""
    others = [position for position in range(len(rows.inputs)) if position != label.position]
    is_right = (label.codes == rows.codes).astype(np.int64)
    trust = _learn_actions(replace(rows.with_inputs(others), codes=is_right, actions=WRONG_OR_RIGHT), seed, (1,))
    codes = label.codes[: len(trust.actual)]
    return replace(
        trust,
        out_of_fold=_barring(Assessment(codes, trust.out_of_fold.error_probability), only),
        actual=rows.codes[: len(codes)],
        positions=(*trust.among(others).positions, label.position),
        labels=label.labels,
        only=only,
    )


def _learn_actions(rows: LabelledData, seed: int, only: tuple[int, ...]) -> Learned:
    """A table of fibers if the evidence is discrete and mostly repeats; else a score."""
    if 0 < len(unique := set(unique_text(rows))) < len(rows.inputs):
        # Every new row would be unseen in these.
        others = [position for position in range(len(rows.inputs)) if position not in unique]
        return _learn_actions(rows.with_inputs(others), seed, only).among(others)
    if all(given.kind != "continuous" for given in rows.inputs) and len(rows.inputs) <= MOST_COLUMNS:
        fibers = group_numbers(rows.evidence)
        fits = (fibers.max() + 1) * len(rows.actions) <= _MOST_TABLE_CELLS
        if fits and (len(rows.inputs) == 1 or _unseen_share(fibers) <= _MOST_UNSEEN_FOR_A_TABLE):
            return _learn_table(rows, only)
    if len(rows) > _MOST_ROWS_FOR_A_SCORE:
        rows = rows.take(np.arange(_MOST_ROWS_FOR_A_SCORE))
    positions = list(range(len(rows.inputs)))
    if len(positions) > MOST_COLUMNS:
        positions, rule, out_of_fold = _learn_screened(rows, seed, only)
    else:
        rule, out_of_fold = learn_scores(rows, seed, only)
    scores = out_of_fold.error_probability
    thresholds = threshold_grid(scores)
    return Learned(rule, thresholds, out_of_fold, rows.codes[: len(scores)], tuple(positions))


def _learn_screened(rows: LabelledData, seed: int, only: tuple[int, ...]) -> tuple[list[int], ScoreRule, Assessment]:
    """A score from the most telling columns. Each fold picks its own, or held-out rows would look too easy."""
    screen = ColumnScreen(rows)
    codes, scores = np.zeros(len(rows), dtype=np.int64), np.zeros(len(rows))
    for held in held_out_masks(dealt_folds(len(rows), _SCREENING_FOLDS)):
        narrow = rows.with_inputs(screen.kept(~held))
        rule, _ = learn_scores(narrow.take(np.flatnonzero(~held)), seed, only, _EFFORT_IN_A_FOLD)
        assessment = rule.assess(narrow.inputs, narrow.evidence.filter(held))
        codes[held], scores[held] = assessment.codes, assessment.error_probability
    kept = screen.kept(np.ones(len(rows), dtype=bool))
    return kept, learn_scores(rows.with_inputs(kept), seed, only)[0], Assessment(codes, scores)


def _unseen_share(fibers: Integers) -> float:
    """Good-Turing: the share of rows alone in their fiber estimates the share of new rows in none."""
    return float(np.mean(np.bincount(fibers)[fibers] == 1))


def _learn_table(rows: LabelledData, only: tuple[int, ...]) -> Learned:
    """Each fiber's own counts, shrunk towards an additive model, so that small fibers borrow from their like."""
    actions, fibers = len(rows.actions), group_numbers(rows.evidence)
    distinct = rows.evidence[np.unique(fibers, return_index=True)[1]]
    if _unseen_share(fibers) >= _NEW_FIBERS_ARE_ROUTINE and actions <= MANY_ACTIONS:
        distinct = pl.concat([distinct, _in_between(distinct)])
    features = feature_matrix([fit_encoder(*pair) for pair in zip(rows.inputs, rows.evidence, strict=True)], distinct)

    def fitted(chosen: Booleans) -> tuple[Floats, Floats]:
        counts = np.zeros((distinct.height, actions))
        np.add.at(counts, (fibers[chosen], rows.codes[chosen]), 1)
        fiber, code = np.nonzero(counts)
        additive = fit_linear(features[fiber], code, actions, counts[fiber, code]).proba(features)
        return counts, 0.999 * additive + 0.001 / actions

    scored = held_out_count(rows)
    held_counts, held_prior = np.zeros((2, scored, actions))
    for held in held_out_masks(dealt_folds(len(rows), FOLDS)):
        leading = np.flatnonzero(held[:scored])
        held_counts[leading], held_prior[leading] = (part[fibers[leading]] for part in fitted(~held))
    strength = _strongest_adequate(held_counts, held_prior, rows.codes[:scored])
    counts, prior = fitted(np.ones(len(rows), dtype=bool))
    final = assessed(_shrunk(counts, prior, strength), only)
    error_probability, evidence, sizes = (
        np.array(rounded(final.error_probability)),
        distinct.rows(),
        counts.sum(axis=1),
    )
    entries = [
        FiberEntry(
            evidence=evidence[fiber],
            action=rows.actions[final.codes[fiber]],
            decided=False,
            reason=UNSETTLED,
            rows=int(sizes[fiber]),
            estimated_error=float(error_probability[fiber]),
        )
        for fiber in np.argsort(error_probability, kind="stable")
    ]
    # Folds score one fiber differently, so the held-out rows take the final scores by rank.
    held_out = assessed(_shrunk(held_counts, held_prior, strength), only)
    seen = np.flatnonzero(sizes[fibers[:scored]] > 1)
    ranked = np.full(scored, np.inf)
    ranked[seen[np.argsort(held_out.error_probability[seen], kind="stable")]] = np.sort(error_probability[fibers[seen]])
    out_of_fold = Assessment(held_out.codes, ranked)
    thresholds, positions = threshold_grid(error_probability[fibers]), tuple(range(len(rows.inputs)))
    return Learned(FiberRule(fibers=tuple(entries)), thresholds, out_of_fold, rows.codes[:scored], positions)


def _shrunk(counts: Floats, prior: Floats, strength: float) -> Floats:
    return np.asarray((counts + strength * prior) / (counts.sum(axis=1, keepdims=True) + strength))


def _strongest_adequate(counts: Floats, prior: Floats, codes: Integers) -> float:
    """The most shrinkage whose held-out loss is within a standard error of the best."""
    losses = np.array([log_losses(_shrunk(counts, prior, strength), codes) for strength in _PRIOR_STRENGTHS])
    excess = losses - losses[losses.mean(axis=1).argmin()]
    return _PRIOR_STRENGTHS[np.argmax(excess.mean(axis=1) <= excess.std(axis=1) / np.sqrt(len(codes)))]


def _in_between(seen: pl.DataFrame) -> pl.DataFrame:
    """Combinations that differ from a seen one in one column, and in which every pair of values was seen."""
    levels = [column.unique(maintain_order=True).to_frame() for column in seen]
    if seen.width < 3 or seen.height * sum(map(len, levels)) > _MOST_INFERRED:
        return seen.clear()
    varied = pl.concat(
        seen.drop(column.columns).join(column, how="cross", maintain_order="left_right").select(seen.columns)
        for column in levels
    )
    both = pl.concat([seen, varied]).unique(maintain_order=True)
    numbers = [group_numbers(column.to_frame()) for column in both]
    is_familiar = np.arange(both.height) >= seen.height
    for first, second in itertools.combinations(numbers, 2):
        pairs = first * (second.max() + 1) + second
        is_familiar &= np.isin(pairs, pairs[: seen.height])
    return both.filter(is_familiar)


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
        size, top_votes = int(votes[:, first].sum()), int(votes[:, first].max())
        reason = MIXED if top_votes < size else TOO_SMALL if size < min_support else UNANIMOUS
        entries.append(
            FiberEntry(
                evidence=keys.row(int(first)),
                action=rows.actions[votes[:, first].argmax()],
                decided=reason == UNANIMOUS,
                reason=reason,
                rows=size,
                estimated_error=1 - top_votes / size,
            )
        )
    return FiberRule(bins=bins, fibers=tuple(entries))
