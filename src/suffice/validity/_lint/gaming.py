"""Shortcuts to the right answer. Each is learned on half of the items and scored on the other half."""

from dataclasses import dataclass
from string import ascii_uppercase

import numpy as np
import polars as pl
from scipy import special

from suffice._base._errors import InputError
from suffice._base._format import percent, pluralize, quoted
from suffice._core._options import Names
from suffice.stats._arrays import Integers
from suffice.stats._binomial import binom_cdf
from suffice.stats._splitting import independent_halves
from suffice.tables._columns import MOST_DISCRETE_VALUES
from suffice.tables._labels import dense_codes
from suffice.tables._results.shapes import Battles, Booleans, ItemScores
from suffice.validity._lint.inputs import LintOptions, item_column, item_columns
from suffice.validity._lint.result import CheckOutcome, judged, unchecked

_LEAST_LIFT = 0.02
_FEWEST_HELD_OUT = 20
_FEWEST_OF_A_LABEL = 5
_BINS = 16
_TOO_FEW = f"{2 * _FEWEST_HELD_OUT} independent items or more, with several answers that each recur"
_RARE_POSITION = 0.02
_SHUFFLE = "Shuffle the order of the options for each item."


@dataclass(frozen=True)
class _Shortcut:
    name: str
    score: float
    chance: float
    p: float


@dataclass(frozen=True)
class _Halves:
    learn: Integers
    score: Integers


def check_gaming(items: ItemScores, options: LintOptions, truth: Names | None) -> list[CheckOutcome]:
    labels = item_column(items, options.label or truth, "--label")
    choices = item_columns(items, options.options, "--options")
    positions = item_column(items, options.position, "--position")
    if positions is None and labels is not None and (choices or _are_letters(labels)):
        positions = labels
    if len(choices) == 1 or (choices and positions is None):
        raise InputError(
            "--options needs two columns or more, and --position, --label or --truth to name the right one."
        )
    labels = positions if labels is None else labels
    metadata = item_columns(items, options.metadata, "--metadata")
    content = item_columns(items, options.content, "--content")
    halves = _Halves(*independent_halves(len(items.items), items.cluster_codes, np.random.default_rng(options.seed)))
    by_position: list[_Shortcut | None] = []
    by_length: list[_Shortcut | None] = []
    if positions is not None:
        lengths = np.column_stack([option.str.len_chars().cast(pl.Float64) for option in choices]) if choices else None
        right = _places(positions, choices) if choices else _codes(positions)
        offered = _offered(right) if lengths is None else ~np.isnan(lengths)
        places = np.eye(offered.shape[1], dtype=bool)
        by_position = [_pick("the most common position", [offered & place for place in places], offered, right, halves)]
        if lengths is not None:
            ends = [lengths == extreme.reduce(lengths, axis=1, keepdims=True) for extreme in (np.fmax, np.fmin)]
            by_length = [_pick("the longest or the shortest option", ends, offered, right, halves)]
    by_column: list[_Shortcut | None] = []
    if labels is not None:
        is_measured = items.scoring and items.scoring.needs == "measurements" and not options.label
        classes = _binned(labels, 4) if is_measured else _codes(labels)
        lengths_of = {f"the length of {quoted(column.name)}": column.str.len_chars() for column in content}
        by_length += [_look_up(name, column, classes, halves) for name, column in lengths_of.items()]
        by_column = [_look_up(f"the column {quoted(column.name)}", column, classes, halves) for column in metadata]
    label = "with --truth or --label"
    level = options.level / max(sum(shortcut is not None for shortcut in (*by_position, *by_length, *by_column)), 1)
    return [
        _worst("answer-position", by_position, level, "--position, or labels that are letters", _SHUFFLE),
        _worst(
            "answer-length",
            by_length,
            level,
            f"--options or --content, {label}",
            "Match the lengths of right and wrong answers, and of the items of each label.",
        ),
        _worst(
            "leaky-metadata",
            by_column,
            level,
            f"--metadata, {label}",
            "Hide that column from the models, or balance the labels within each of its values.",
        ),
    ]


def _offered(right: Integers) -> Booleans:
    """A last position that is almost never right is taken to exist only in the items where it is."""
    counts = np.bincount(right[right >= 0], minlength=1)
    usual = np.flatnonzero(counts >= _RARE_POSITION * counts.sum()).max(initial=1)
    return np.asarray(np.arange(len(counts)) <= np.maximum(right, max(usual, 1))[:, None])


def check_sides(battles: Battles, level: float) -> CheckOutcome:
    """Only pairs that met in both orders tell the side from the model."""
    low, high = np.minimum(battles.first, battles.second), np.maximum(battles.first, battles.second)
    rows = pl.DataFrame({"low": low, "high": high, "swapped": battles.first != low, "won": battles.outcomes})
    orders = rows.group_by("low", "high", "swapped", maintain_order=True).agg(pl.col("won").mean(), pl.len())
    pairs = orders.filter("swapped").join(orders.filter(~pl.col("swapped")), on=["low", "high"]).sort("low", "high")
    weights = (1 / (1 / pairs["len"] + 1 / pairs["len_right"])).to_numpy()
    if 4 * weights.sum() < _FEWEST_HELD_OUT or battles.clusters is not None:
        return unchecked("answer-position", "independent battles between the same models in both orders")
    lift = float(np.average((pairs["won"] + pairs["won_right"]) / 2, weights=weights)) - 0.5
    stderr = np.sqrt(((battles.outcomes - 0.5) ** 2).mean() / (4 * weights.sum()))
    warns = abs(lift) >= _LEAST_LIFT and 2 * special.ndtr(-abs(lift) / stderr) <= level
    message = f"The first answer wins {percent(0.5 + lift)} of battles between models that met in both orders."
    return judged("answer-position", warns, abs(lift), message, "Judge each pair in both orders, and average.")


def _worst(code: str, shortcuts: list[_Shortcut | None], level: float, needs: str, remedy: str) -> CheckOutcome:
    done = [shortcut for shortcut in shortcuts if shortcut is not None]
    if not done:
        return unchecked(code, _TOO_FEW if shortcuts else needs)
    working = [shortcut for shortcut in done if shortcut.score - shortcut.chance >= _LEAST_LIFT and shortcut.p <= level]
    worst = max(working or done, key=lambda shortcut: shortcut.score - shortcut.chance)
    message = (
        f"Going by {worst.name} scores {percent(worst.score)} on held-out items, against {percent(worst.chance)} by "
        "chance."
    )
    if len(working) > 1:
        message += f" In all, {pluralize(len(working), 'shortcut')} of this kind work."
    return judged(code, working, worst.score - worst.chance, message, remedy, [shortcut.name for shortcut in working])


def _pick(name: str, rules: list[Booleans], offered: Booleans, right: Integers, halves: _Halves) -> _Shortcut | None:
    """Each rule marks options. It guesses among those, or among all if it marks none."""
    learn, score = (half[right[half] >= 0] for half in (halves.learn, halves.score))
    if len(score) < _FEWEST_HELD_OUT or not len(learn) or offered.shape[1] < 2:
        return None

    def credit(rule: Booleans, rows: Integers) -> float:
        marked = np.where(rule[rows].any(axis=1, keepdims=True), rule[rows], offered[rows])
        return float((marked[np.arange(len(rows)), right[rows]] / marked.sum(axis=1)).mean())

    share, chance = credit(max(rules, key=lambda rule: credit(rule, learn)), score), credit(offered, score)
    return _Shortcut(
        name, share, chance, float(binom_cdf(np.ceil(len(score) * (1 - share) - 1e-9), len(score), 1 - chance))
    )


def _look_up(name: str, column: pl.Series, labels: Integers, halves: _Halves) -> _Shortcut | None:
    """Balanced accuracy, so that a rare label's leak shows too."""
    size = labels.max() + 2
    counts = [np.bincount(labels[half] + 1, minlength=size)[1:] for half in (halves.learn, halves.score)]
    common = np.flatnonzero(np.minimum(*counts) >= _FEWEST_OF_A_LABEL)
    learn, score = (half[np.isin(labels[half], common)] for half in (halves.learn, halves.score))
    if len(common) < 2 or len(score) < _FEWEST_HELD_OUT:
        return None
    values = _binned(column, _BINS) + 1
    seen = pl.DataFrame({"value": values[learn], "label": labels[learn], "weight": 1 / counts[0][labels[learn]]})
    tallies = seen.group_by("value", "label").agg(pl.len() * pl.col("weight").first()).sort("len", "label")
    likeliest = tallies.unique("value", keep="last")
    answers = np.full(values.max() + 1, common[0])
    answers[likeliest["value"].to_numpy()] = likeliest["label"].to_numpy()
    guesses, sizes = answers[values[score]], counts[1][common]
    recalls = np.bincount(labels[score], guesses == labels[score], size)[common] / sizes
    shares = np.bincount(guesses, minlength=size)[common] / len(score)
    stderr = np.sqrt((shares * (1 - shares) / sizes).sum())
    p = float(special.ndtr(-(recalls.sum() - 1 - 0.5 / sizes.min()) / stderr)) if stderr else 1.0
    return _Shortcut(name, float(recalls.mean()), 1 / len(common), p)


def _codes(column: pl.Series) -> Integers:
    """Empty cells are -1."""
    return dense_codes(column) - column.has_nulls()


def _binned(column: pl.Series, bins: int) -> Integers:
    """Numbers, and words that hardly recur, go in bins by their order: ids and dates leak that way."""
    numbers = column.cast(pl.Float64, strict=False)
    is_number = numbers.null_count() == column.null_count()
    if column.n_unique() <= (MOST_DISCRETE_VALUES if is_number else len(column) / 2):
        return _codes(column)
    ranks = (numbers if is_number else column).rank("min").cast(pl.Int64)
    return ((ranks - 1) * bins // len(column)).fill_null(-1).to_numpy()


def _are_letters(labels: pl.Series) -> bool:
    seen = set(labels.drop_nulls().str.to_uppercase())
    return len(seen) > 1 and seen == set(ascii_uppercase[: len(seen)])


def _places(positions: pl.Series, choices: list[pl.Series]) -> Integers:
    """The right option, from its letter, its number, its column's name or its text."""
    count, cells = len(choices), positions.str.to_uppercase()
    seen = set(cells.drop_nulls())
    numerals = [str(place) for place in range(count + 1)]
    spellings = [
        [option.name.upper() for option in choices],
        list(ascii_uppercase[:count]),
        numerals[:-1],
        numerals[1:],
    ]
    fitting = [spelling for spelling in spellings if seen <= set(spelling)]
    if numerals[1:] in fitting and numerals[:-1] in fitting and spellings[0] not in fitting:
        raise InputError(f"{positions.name!r} could count the options from 0 or from 1. Write A, B, C instead.")
    if fitting:
        places = {word: place for place, word in enumerate(fitting[0])}
        right = cells.replace_strict(places, default=-1, return_dtype=pl.Int64).to_numpy()
    else:
        matches = np.column_stack([(option == positions).fill_null(False) for option in choices])
        right = np.where(matches.any(axis=1), matches.argmax(axis=1), -1)
    offered = np.column_stack([option.is_not_null() for option in choices])[np.arange(len(right)), right] & (right >= 0)
    for cell in positions.filter(positions.is_not_null() & pl.Series(~offered))[:1]:
        raise InputError(
            f"{quoted(cell)} in {positions.name!r} names none of its item's --options. Give the right option's letter, "
            "number or text."
        )
    return np.asarray(right)
