"""Matching: text becomes words, the test items' n-grams are indexed, and a stream of words marks those it holds."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import count

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suffice.stats._arrays import Integers

Codes = NDArray[np.uint32]
Hashes = NDArray[np.uint64]
Operators = NDArray[np.uint8]
"""For each word, a bit for each of OPERATORS that stands between it and the word before."""
BATCH = 1 << 18
_LONGEST_WORD = 1 << 16
BORDER = b" | "
"""Stands between documents. Folding leaves no such mark in a text, so no match can cross it."""
# Thai and Lao, Myanmar, Khmer, kana and Han.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af"
UNSPACED = re.compile(f"[{_UNSPACED}]")
OPERATORS = "+-*/^=<>"
"""No words. They only tell apart runs of words that are otherwise equal, such as 17 + 25 and 17 - 25."""
_OPERATOR_SPELLINGS = {"\u2212": "-", "\u00d7": "*", "\u00f7": "/"}
_ASCII = bytes(
    code if code > 127 else ord(chr(code).lower()) if chr(code).isalnum() or chr(code) in OPERATORS else 32
    for code in range(256)
)


def folded(text: str) -> bytes:
    """In one case and Unicode form, with spaces for ASCII punctuation other than operators."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())
        for spelling, operator in _OPERATOR_SPELLINGS.items():
            text = text.replace(spelling, operator)
    return text.encode(errors="replace").translate(_ASCII)


def words_of(parts: Iterable[bytes]) -> pl.Series:
    """The words and operators of folded parts, in order."""
    joined = b" ".join(parts)
    for operator in OPERATORS.encode():
        joined = joined.replace(b"%c" % operator, b" %c " % operator)
    text = pl.Series([joined.decode()])
    if not joined.isascii():
        text = (
            text.str.replace_all(r"[\p{Cf}\p{Variation_Selector}--\u200b]", "")
            .str.replace_all(r"[^\p{L}\p{N}\p{M}\x00-\x7f]", " ")
            .str.replace_all(f"[{_UNSPACED}]" + r"\p{M}*", " $0 ")
        )
    words = text.str.split(" ")[0]
    return pl.Series(words.filter(words != ""))


def last_break(text: str) -> int:
    """The last place at which a text can be cut without changing its words, or 0."""
    if (place := max(text.rfind(" "), text.rfind("\n"))) > len(text) // 2:
        return place
    for signs in (text[-100:], text):
        if places := [text.rfind(sign) for sign in set(signs) if _starts_anew(sign)]:
            return max(places)
    return 0


def _starts_anew(sign: str) -> bool:
    group = unicodedata.category(sign)
    is_apart = group[0] in "PSZ" or group == "Cc" or (group == "Lo" and bool(UNSPACED.match(sign)))
    return is_apart and unicodedata.is_normalized("NFKC", sign)


def multipliers() -> Iterator[int]:
    return (0x9E3779B97F4A7C15 + 2 * attempt * 0x2545F4914F6CDD1D & (1 << 64) - 1 for attempt in count())


class Grams:
    """The items' n-grams of one length. A hash only proposes a match; the words themselves settle it."""

    def __init__(self, codes: Codes, operators: Operators, hashes: Hashes, starts: Integers, length: int) -> None:
        self.codes, self.starts, self.length = codes, starts, length
        self.keys, first, self.kinds = np.unique(hashes[starts], return_index=True, return_inverse=True)
        self.examples = starts[first]
        self.found = np.zeros(len(self.keys), bool)
        """For each kind, whether its words were met, with any operators."""
        counts = np.cumsum(operators > 0)
        formulas = np.flatnonzero(counts[starts + length - 1] > counts[starts])
        self.unmet = formulas[np.argsort(self.kinds[formulas], kind="stable")]
        """The n-grams with operators that have yet to be met with the same ones, in order of kind."""
        self.operators = operators
        bits = min(26, len(self.keys).bit_length() + 6)
        self.shift = np.uint64(64 - bits)
        self.sieve = np.zeros(1 << bits, bool)
        self.sieve[self.keys >> self.shift] = True

    def has_collision(self) -> bool:
        return not self._equal(self.codes, self.starts, self.kinds).all()

    def matches(self) -> NDArray[np.bool_]:
        """For each of `starts`, whether the corpus holds it."""
        found = self.found[self.kinds]
        found[self.unmet] = False
        return found

    def mark(self, codes: Codes, operators: Operators, hashes: Hashes) -> None:
        starts = np.flatnonzero(self.sieve[(hashes >> self.shift).view(np.int64)])
        kinds = np.minimum(np.searchsorted(self.keys, hashes[starts]), len(self.keys) - 1)
        is_open = ~self.found[kinds] | np.isin(kinds, self.kinds[self.unmet])
        proposed = (self.keys[kinds] == hashes[starts]) & is_open
        if proposed.any():
            starts, kinds = starts[proposed], kinds[proposed]
            equal = self._equal(codes, starts, kinds)
            self.found[kinds[equal]] = True
            if len(self.unmet):
                self._meet_formulas(operators, starts[equal], kinds[equal])

    def _meet_formulas(self, operators: Operators, starts: Integers, kinds: Integers) -> None:
        """Operators clash only where both texts have some and share none, so text without punctuation matches."""
        offsets = np.arange(1, self.length)
        met = np.unique(np.column_stack([kinds, operators[starts[:, None] + offsets]]), axis=0)
        first, last = (np.searchsorted(self.kinds[self.unmet], met[:, 0], side) for side in ("left", "right"))
        is_met = np.zeros(len(self.unmet), bool)
        for at in np.flatnonzero(last > first):
            waiting, theirs = slice(first[at], last[at]), met[at, 1:]
            ours = self.operators[self.starts[self.unmet[waiting], None] + offsets]
            is_met[waiting] |= ((ours == 0) | (theirs == 0) | (ours & theirs > 0)).all(axis=1)
        self.unmet = self.unmet[~is_met]

    def _equal(self, codes: Codes, starts: Integers, kinds: Integers) -> NDArray[np.bool_]:
        equal, examples = np.ones(len(starts), bool), self.examples[kinds]
        for offset in range(self.length):
            equal &= codes[starts + offset] == self.codes[examples + offset]
        return equal


class Index:
    def __init__(self, texts: Sequence[str], size: int) -> None:
        marked = words_of(folded(text) + BORDER for text in texts)
        tokens = pl.concat([pl.Series(list(OPERATORS)), marked.filter(marked != BORDER.decode().strip())])
        self.vocabulary = pl.Enum(tokens.unique(maintain_order=True))
        is_word, operators = _without_operators(self._coded(marked), 0)
        marked = marked.filter(is_word)
        # Between longer words, a hyphen or a slash is punctuation.
        is_operand = marked.str.contains(r"\d|^\p{L}$").to_numpy()
        operators = operators[:-1] * (is_operand & np.roll(is_operand, 1))
        is_border = (marked == BORDER.decode().strip()).to_numpy()
        self.size, self.words = size, marked.filter(~is_border)
        self.owners = np.cumsum(is_border)[~is_border]
        self.lengths = np.bincount(self.owners, minlength=len(texts))
        self.ends = np.cumsum(self.lengths)
        self.codes = self._coded(self.words)
        self.corpus_words = 0
        spans = np.minimum(self.lengths, size)[self.owners]
        spans[np.arange(len(spans)) + spans > self.ends[self.owners]] = 0
        wanted = set(np.unique(spans).tolist())
        for self.multiplier in multipliers():
            self.grams = {
                length: Grams(self.codes, operators[~is_border], hashes, np.flatnonzero(spans == length), length)
                for length, hashes in self._hashes(self.codes)
                if length in wanted
            }
            if not any(grams.has_collision() for grams in self.grams.values()):
                break

    def scan(self, pieces: Iterable[tuple[str, bool]]) -> None:
        """Each piece is some text, and whether its document ends there."""
        carried: Codes = np.zeros(0, np.uint32)
        operators: Operators = np.zeros(1, np.uint8)
        for parts in _batches(pieces):
            tokens = self._coded(words_of(parts))
            is_word, new_operators = _without_operators(tokens, operators[-1])
            self.corpus_words += int(is_word.sum()) - parts.count(BORDER)
            codes = np.concatenate([carried, tokens[is_word]])
            operators = np.concatenate([operators[-len(carried) - 1 : -1], new_operators])
            for length, hashes in self._hashes(codes):
                if length in self.grams:
                    self.grams[length].mark(codes, operators, hashes)
            carried = codes[-self.size :]

    def _coded(self, words: pl.Series) -> Codes:
        """Each token's number, from 1, operators first. It is 0 for a border, and for a word that no item has."""
        return (words.cast(self.vocabulary, strict=False).to_physical().cast(pl.UInt32) + 1).fill_null(0).to_numpy()

    def _hashes(self, codes: Codes) -> Iterator[tuple[int, Hashes]]:
        """For each length, the hash of every run of words. Each array is overwritten by the next."""
        wide, hashes = codes.astype(np.uint64), np.zeros(len(codes), np.uint64)
        for length in range(1, min(self.size, len(codes)) + 1):
            hashes = hashes[: len(codes) - length + 1]
            hashes += wide[length - 1 :]
            hashes *= np.uint64(self.multiplier)
            yield length, hashes


def _without_operators(tokens: Codes, pending: int) -> tuple[NDArray[np.bool_], Operators]:
    """Which tokens are words, and their operators. The last entry is `pending` for the text that follows."""
    is_word = (tokens == 0) | (tokens > len(OPERATORS))
    places = np.flatnonzero(~is_word)
    operators = np.zeros(len(tokens) - len(places) + 1, np.uint8)
    operators[0] = pending
    np.bitwise_or.at(operators, places - np.arange(len(places)), (1 << (tokens[places] - 1)).astype(np.uint8))
    return is_word, operators


def _batches(pieces: Iterable[tuple[str, bool]]) -> Iterator[list[bytes]]:
    parts: list[bytes] = []
    held, size = "", 0
    for piece, ends in pieces:
        for start in range(0, len(piece) or 1, BATCH):
            text = held + piece[start : start + BATCH]
            if ends and start + BATCH >= len(piece):
                parts += folded(text), BORDER
                held = ""
            else:
                cut = last_break(text)
                parts.append(folded(text[:cut]))
                held = text[cut:][: BATCH + _LONGEST_WORD]
            size += len(text) + len(BORDER)
            if size >= BATCH:
                yield parts
                parts, size = [], 0
    yield parts


def item_matches(index: Index, max_sharing: int) -> pl.DataFrame:
    """N-grams that over `max_sharing` different items hold are boilerplate. Copies of an item count once."""
    items, words = len(index.lengths), len(index.codes)
    seen: dict[bytes, int] = {}
    spans = enumerate(np.split(index.codes, index.ends[:-1]))
    originals = np.array([seen.setdefault(codes.tobytes(), item) for item, codes in spans])
    length, is_found, is_common = np.zeros(words, np.int64), np.zeros(words, bool), np.zeros(words, bool)
    for grams in index.grams.values():
        holders = np.unique(grams.kinds * items + originals[index.owners[grams.starts]]) // items
        length[grams.starts], is_found[grams.starts] = grams.length, grams.matches()
        is_common[grams.starts] = np.bincount(holders)[grams.kinds] > (max_sharing or items)

    def count(marks: np.ndarray) -> np.ndarray:
        return np.bincount(index.owners[marks], minlength=items)

    # An item with no n-gram of its own would pass for clean even if it leaked whole.
    is_common &= (count((length > 0) & ~is_found) + count((length > 0) & ~is_common) > 0)[index.owners]
    starts = np.flatnonzero(is_found & ~is_common)

    def covered(first: np.ndarray) -> np.ndarray:
        edges = np.bincount(first, minlength=words + 1) - np.bincount(first + length[first], minlength=words + 1)
        return count(np.cumsum(edges)[:-1] > 0)

    matched, first = np.unique(index.owners[starts], return_index=True)
    examples: list[str | None] = [None] * items
    for item, start in zip(matched.tolist(), starts[first].tolist(), strict=True):
        examples[item] = " ".join(index.words[start : start + int(length[start])])
    return pl.DataFrame(
        {
            "words": index.lengths,
            "ngrams": count(length > 0),
            "matched": count(is_found & ~is_common),
            "boilerplate_matched": count(is_found & is_common),
            "share": covered(starts) / np.maximum(covered(np.flatnonzero((length > 0) & ~is_common)), 1),
            "first_match": pl.Series(examples, dtype=pl.String),
        }
    )
