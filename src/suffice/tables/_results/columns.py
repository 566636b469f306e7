"""Finding the columns of a table of results, and reading them into arrays."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from suffice._base._errors import InputError, did_you_mean
from suffice._base._findings import Finding
from suffice._base._format import join_names, pluralize, quoted
from suffice._base._row_counts import RowCounts
from suffice.stats._arrays import Floats, Integers
from suffice.tables._columns import as_text, typed_columns, typing_findings
from suffice.tables._labels import dense_codes
from suffice.tables._magnitudes import check_magnitudes
from suffice.tables._names import is_glob, matching_glob, matching_name, split_list
from suffice.tables._results.shapes import Groups
from suffice.tables._table import Table

USUAL_NAMES = {
    "model": ("model", "model_name", "model_id", "system", "submission", "method"),
    "item": (
        *("item", "item_id", "instance_id", "example_id", "question_id", "doc_id", "sample_id", "problem_id"),
        *("task_id", "id", "index", "idx", "question", "example", "instance", "problem", "image", "row"),
    ),
    "score": (
        *("score", "correct", "is_correct", "resolved", "pass1", "passed", "pass", "acc", "accuracy"),
        *("exact_match", "success", "value"),
    ),
    "prediction": ("prediction", "predicted", "pred", "y_pred", "probability", "prob", "score"),
    "task": ("task", "subject", "dataset", "scenario"),
    "size": ("n", "size", "items", "n_items", "test_size", "samples"),
    "truth": ("label", "truth", "target", "y", "y_true", "gold", "answer"),
}


@dataclass
class Reader:
    """A table in memory, with what has been guessed, noted and left out so far."""

    table: Table
    findings: list[Finding] = field(default_factory=list)
    dropped: Counter[str] = field(default_factory=Counter)
    guesses: dict[str, str] = field(default_factory=dict)

    def usual(self, role: str) -> str | None:
        names = self.table.names
        return next((names[found[0]] for name in USUAL_NAMES[role] if (found := matching_name(name, names))), None)

    def columns(self, given: Sequence[str] | None, option: str, role: str | None = None) -> list[str]:
        """The columns that were named, or else the one with a usual name for `role`."""
        if given:
            return self.table.select(given, f"--{option}")
        if role is None or (name := self.usual(role)) is None:
            return []
        self.guesses[option] = name
        return [name]

    def column(self, given: Sequence[str] | None, option: str, role: str | None = None) -> str | None:
        return self.table.one(given, f"--{option}") if given else next(iter(self.columns(None, option, role)), None)

    def key(self, names: Sequence[str]) -> pl.Expr:
        """Several columns as one text, which is empty only if all of them are."""
        parts = [as_text(self.table, name) for name in names]
        joined = pl.concat_str([part.fill_null("") for part in parts], separator=" / ")
        return parts[0] if len(parts) == 1 else pl.when(pl.any_horizontal(p.is_not_null() for p in parts)).then(joined)

    def text(self, names: Sequence[str]) -> pl.Series:
        return self.table.frame.select(self.key(names)).collect().to_series()

    def numbers(self, names: Sequence[str]) -> Floats:
        """Rows by columns, with NaN for an empty cell."""
        columns = typed_columns(self.table, names, numbers=names)
        self.findings += typing_findings(columns)
        cells = [column.values.cast(pl.Float64).alias(str(place)) for place, column in enumerate(columns)]
        values: Floats = self.table.frame.select(cells).collect().to_numpy(writable=True)
        self.check_finite(values, names)
        return values

    def check_finite(self, values: Floats, names: Sequence[str]) -> None:
        check_magnitudes(self.table.name, values, names)

    def keep(self, wanted: pl.Expr | pl.Series, reason: str) -> None:
        rows = self.table.frame.collect()
        kept = rows.filter(wanted)
        if kept.is_empty():
            raise InputError(f"{self.table.name} has no rows left ({reason}). Check the options and the columns.")
        self.dropped[reason] += rows.height - kept.height
        self.table = replace(self.table, frame=kept.lazy())

    def keep_named(self, names: Sequence[str], patterns: Sequence[str] | None, option: str) -> None:
        """Keep the rows whose value in these columns is one of those that an option names."""
        if patterns:
            known = self.text(names).drop_nulls().unique().sort().to_list()
            self.keep(self.key(names).is_in(among(known, patterns, option)), f"not in {option}")

    def groups(self, names: Sequence[str], rows: Integers, option: str) -> Groups | None:
        """The group of each of these rows. One with none is a group of its own."""
        if not names:
            return None
        values = self.text(names).gather(rows)
        if empty := values.null_count():
            message = f"{pluralize(empty, 'item')} without a {option} each count as a {option} of their own."
            self.findings.append(Finding(f"{option}-empty", message, "warning", {"rows": empty}))
            values = values.fill_null(pl.Series([f"(none {place + 1})" for place in range(len(values))]))
        return Groups(dense_codes(values), tuple(values.unique().sort()))

    def account(self) -> dict[str, object]:
        """The fields that every shape of results has."""
        guessed = " ".join(f"--{option} {_shell_word(name)}" for option, name in self.guesses.items())
        notes = [Finding("columns-guessed", f"Read as {guessed}. Give these options if that is wrong.")] * bool(guessed)
        return {
            "source": self.table.name,
            "used": self.table.frame.select(pl.len()).collect().item(),
            "dropped": RowCounts(self.dropped, self.table.dropped),
            "findings": (*self.table.findings, *notes, *self.findings),
        }


def among(known: Sequence[str], patterns: Sequence[str], option: str) -> list[str]:
    """The names that an option's names and globs stand for."""
    chosen = []
    for pattern in split_list(patterns, known):
        found = matching_name(pattern, known) or (matching_glob(pattern, known) if is_glob(pattern) else [])
        if not found:
            hint = did_you_mean(pattern, known)
            raise InputError(f"{option}: there is no {quoted(pattern)}.{hint} There are: {join_names(known, 12)}.")
        chosen += [known[place] for place in found]
    return list(dict.fromkeys(chosen))


def told_apart(names: Sequence[str]) -> tuple[tuple[str, ...], list[Finding]]:
    """Distinct names: a repeated one gets a number."""
    taken, distinct, seen = set(names), [], Counter[str]()
    for name in names:
        seen[name] += 1
        while seen[name] > 1 and f"{name} ({seen[name]})" in taken:
            seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    repeated = [name for name, count in seen.items() if count > 1]
    message = f"{pluralize(len(names) - len(seen), 'row')} repeat an earlier model's name, and were numbered."
    return tuple(distinct), [Finding("repeated-names", message, "warning", {}, tuple(repeated[:3]))] * bool(repeated)


def spelled_alike(names: Sequence[str]) -> list[Finding]:
    keys = [unicodedata.normalize("NFKC", name).casefold().rstrip(".") for name in names]
    counts = Counter(keys)
    alike = tuple(name for name, key in zip(names, keys, strict=True) if counts[key] > 1)
    message = f"{len(alike):,} models' names differ only in case or form. If some are one model, spell them alike."
    return [Finding("similar-names", message, "warning", examples=alike[:4])] * bool(alike)


def _shell_word(name: str) -> str:
    return name if re.fullmatch(r"[\w.,-]+", name) else repr(name)
