"""Faults in sentences, and the order of the options in multiple choice."""

import math
import re
import string
import unicodedata
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.random import Generator

from suffice.robustness._catalogue.base import Applied, Perturbation, needs, ratio
from suffice.robustness._sample import Sample, Texts, recoded
from suffice.robustness._text import strings

Edit = Callable[[str, float, Generator], tuple[str, int, int]]
"""From a text to its new form, the units that were changed, and the units that could have been."""

_KEYBOARD = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_KEYS = {key: (row, place + row / 3) for row, keys in enumerate(_KEYBOARD) for place, key in enumerate(keys)}
_NEIGHBOURS = {
    key: "".join(other for other, there in _KEYS.items() if 0 < math.dist(here, there) < 1.3)
    for key, here in _KEYS.items()
}
_LOOK_ALIKES = dict(
    zip(
        "aceijopsxyABCEHKMOPTX",
        "\u0430\u0441\u0435\u0456\u0458\u043e\u0440\u0455\u0445\u0443"
        "\u0410\u0412\u0421\u0415\u041d\u041a\u041c\u041e\u0420\u0422\u0425",
        strict=True,
    )
)
_MARKS = ",.;:!?"
_ASIDES = (
    "This was written on a Tuesday.",
    "Sent from my phone.",
    "The building has four floors.",
    "A week has seven days.",
    "The reference number is 4821.",
    "There is a bus stop on the corner.",
    "The table is made of wood.",
    "Page 2 of 3.",
)


def _each(pattern: str, change: Callable[[str, float], str]) -> Edit:
    """Each match is changed with the stated chance, in a way that a second draw picks."""
    units = re.compile(f"({pattern})")

    def edit(text: str, rate: float, rng: Generator) -> tuple[str, int, int]:
        parts = units.split(text)
        draws, changed = rng.random((len(parts) // 2, 2)), 0
        for place in np.flatnonzero(draws[:, 0] < rate).tolist():
            before = parts[2 * place + 1]
            parts[2 * place + 1] = change(before, draws[place, 1])
            changed += parts[2 * place + 1] != before
        return "".join(parts), changed, len(draws)

    return edit


def _pick(options: str, draw: float) -> str:
    return options[int(draw * len(options))]


def _mistyped(word: str, draw: float) -> str:
    """One letter gives way to a neighbouring key, gains one, is lost, or changes places with the next."""
    at, rest = divmod(draw * len(word), 1)
    slip, rest = divmod(4 * rest, 1)
    before, letter, after = word[: int(at)], word[int(at)], word[int(at) + 1 :]
    near = _pick(_NEIGHBOURS.get(letter.lower(), letter), rest)
    near = near.upper() if letter.isupper() else near
    typos = (near + after, letter + near + after, after, after[:1] + letter + after[1:])
    typo = before + typos[int(slip)]
    return typo if typo not in (word, "") else before + letter * 2 + after


def _recased(word: str, draw: float) -> str:
    forms = [form for form in dict.fromkeys([word.upper(), word.lower(), word.capitalize()]) if form != word]
    return forms[int(draw * len(forms))] if forms else word


def _repunctuated(word: str, draw: float) -> str:
    bare = "".join(mark for mark in word if mark not in string.punctuation and unicodedata.category(mark)[0] != "P")
    return bare if bare != word else word + _pick(_MARKS, draw)


def _dropped(text: str, rate: float, rng: Generator) -> tuple[str, int, int]:
    words = re.findall(r"\s*\S+", text)
    draws = rng.random(len(words))
    # One word always stays.
    kept = [word for word, draw in zip(words, draws, strict=True) if draw >= rate or draw == draws.max()]
    return "".join(kept).lstrip() if len(kept) < len(words) else text, len(words) - len(kept), len(words)


def _swapped(text: str, rate: float, rng: Generator) -> tuple[str, int, int]:
    """Words are paired off, from the first or the second, so that none moves twice."""
    parts = re.split(r"(\S+)", text)
    firsts = np.arange(1 + 2 * int(rng.integers(2) and len(parts) > 5), len(parts) - 3, 4)
    hit = firsts[rng.random(len(firsts)) < rate].tolist()
    for at in hit:
        parts[at], parts[at + 2] = parts[at + 2], parts[at]
    return "".join(parts), len(hit), len(firsts)


def _truncated(text: str, share: float, rng: Generator) -> tuple[str, int, int]:
    cut = max(0, min(int(share * len(text) + rng.random()), len(text) - 1))
    return text[: len(text) - cut], cut, len(text)


def _with_asides(text: str, count: float, rng: Generator) -> tuple[str, int, int]:
    added, first, comes_first = int(count + rng.random()), int(rng.integers(len(_ASIDES))), rng.random() < 0.5
    asides = [_ASIDES[(first + place) % len(_ASIDES)] for place in range(added)]
    return " ".join([*asides, text] if comes_first else [text, *asides]), added, 1


def _edited(edit: Edit, sample: Sample, severity: float, rng: Generator) -> Applied:
    changes, changed, eligible = {}, 0, 0
    for name in sample.sentences:
        cells = sample.columns[name]
        assert isinstance(cells, Texts)
        known, codes = {label: code for code, label in enumerate(cells.labels)}, cells.codes.copy()
        for row, text in enumerate(strings(sample, name)):
            if text is not None:
                after, hit, units = edit(text, severity, rng)
                codes[row] = known.setdefault(after, len(known))
                changed, eligible = changed + hit, eligible + units
        changes[name] = Texts(codes, tuple(known))
    return Applied(sample.with_columns(changes), ratio(changed, eligible))


def _reordered_options(sample: Sample, severity: float, rng: Generator) -> Applied:
    """Each order is as likely, the first one included. Empty options stay where they are."""
    options, labels = [], tuple[object, ...]()
    for name in sample.choices:
        cells = sample.columns[name]
        assert isinstance(cells, Texts)
        options.append(recoded(cells, labels))
        labels = options[-1].labels
    codes = np.column_stack([cells.codes for cells in options])
    hit, draws = rng.random(len(sample)) < severity, rng.random(codes.shape)
    sources = np.tile(np.arange(len(options)), (len(sample), 1))
    for row in np.flatnonzero(hit):
        filled = np.flatnonzero(codes[row] >= 0)
        sources[row, filled] = filled[draws[row, filled].argsort()]
    changes = {}
    for name, moved in zip(sample.choices, np.take_along_axis(codes, sources, axis=1).T, strict=True):
        cells = sample.columns[name]
        assert isinstance(cells, Texts)
        changes[name] = recoded(Texts(moved, labels), cells.labels)
    after = sample.with_columns(changes)
    if sample.choice_labels:
        answers = np.array(sample.choice_labels, dtype=float)
        after = replace(after, truth=answers[(answers[sources] == sample.truth[:, None]).argmax(axis=1)])
    return Applied(after, float(hit.mean()))


_WORD = r"[^\W\d_]+"
_RATES = (0.05, 0.15, 0.4)
_EDITS: tuple[tuple[str, str, tuple[float, ...], Edit, float], ...] = (
    ("keyboard-typos", "share of words with a typo", _RATES, _each(_WORD, _mistyped), 1),
    ("case", "share of words in another case", (0.15, 1.0), _each(_WORD, _recased), 1),
    ("punctuation", "share of words that lose or gain punctuation", (0.15, 0.4), _each(r"\S+", _repunctuated), 1),
    ("spacing", "share of spaces lost or doubled", (0.15, 0.4), _each(" ", lambda _, draw: "  " * int(2 * draw)), 1),
    ("dropped-words", "share of words dropped", _RATES, _dropped, 1),
    ("swapped-words", "share of pairs of neighbouring words swapped", (0.15, 0.4), _swapped, 1),
    (
        "look-alikes",
        "share of the letters with a Cyrillic twin that become it",
        _RATES,
        _each(f"[{''.join(_LOOK_ALIKES)}]", lambda letter, _: _LOOK_ALIKES[letter]),
        1,
    ),
    ("truncation", "share of characters cut from the end", (0.1, 0.3), _truncated, 1),
    ("irrelevant-text", "irrelevant sentences added", (1.0, 3.0), _with_asides, 100),
)
_NEEDS_SENTENCES = needs(lambda sample: sample.sentences, "a column of sentences")
ENTRIES = (
    *(
        Perturbation(name, "text", meaning, severities, partial(_edited, edit), _NEEDS_SENTENCES, max_severity)
        for name, meaning, severities, edit, max_severity in _EDITS
    ),
    Perturbation(
        "option-order",
        "text",
        "share of rows whose options are shuffled",
        (1.0,),
        _reordered_options,
        needs(lambda sample: sample.choices, "columns named by --choices"),
        1,
    ),
)
