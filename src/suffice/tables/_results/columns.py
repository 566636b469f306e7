"""Finding the columns of a table of results, and reading them into arrays."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from suffice._base._errors import InputError, did_you_mean
from suffice._base._findings import Finding
from suffice._base._format import join_names, pluralize, quoted
from suffice._base._row_counts import RowCounts
from suffice.stats._arrays import Floats, Integers
from suffice.tables._columns import PLACEHOLDERS, as_text, typed_columns, typing_findings
from suffice.tables._labels import dense_codes
from suffice.tables._magnitudes import check_magnitudes
from suffice.tables._names import is_glob, matching_glob, matching_name, split_list
from suffice.tables._results.shapes import Groups, Recorded
from suffice.tables._table import Table, alias

USUAL_NAMES = {
    "model": ("model", "model_name", "model_id", "system", "submission", "method"),
    "item": (
        *("item", "item_id", "instance_id", "example_id", "question_id", "doc_id", "sample_id", "problem_id"),
        *("task_id", "id", "index", "idx", "question", "example", "instance", "problem", "image", "row"),
    ),
    "score": (
        *("score", "correct", "is_correct", "resolved", "pass1", "passed", "pass", "acc", "accuracy"),
        *("exact_match", "success", "value", "win_rate"),
    ),
    "prediction": ("prediction", "predicted", "pred", "y_pred", "probability", "prob", "score"),
    "task": ("task", "subject", "dataset", "scenario"),
    "size": ("n", "size", "items", "n_items", "test_size", "samples", "n_total"),
    "run": ("seed", "training_seed", "train_seed", "random_seed", "run", "run_id"),
    "cost": ("cost", "cost_usd", "total_cost", "price"),
    "truth": ("label", "truth", "target", "y", "y_true", "gold", "answer"),
}
NAMED_LIKE_AN_ID = re.compile(r".*[ _.-]id|(q|u|uu)id", re.IGNORECASE)
_GRADES: tuple[dict[str, float], ...] = (
    {"pass": 1, "passed": 1, "fail": 0, "failed": 0},
    {"c": 1.0, "p": 0.5, "i": 0.0, "n": 0.0},  # Inspect's: correct, partial, incorrect, no answer.
    {"correct": 1, "right": 1, "incorrect": 0, "wrong": 0},
    {"success": 1, "succeeded": 1, "failure": 0, "fail": 0, "failed": 0},
    {"resolved": 1, "solved": 1, "unresolved": 0, "unsolved": 0},
    {"y": 1, "n": 0},
)


@dataclass
class Reader:
    """A table in memory, with what has been guessed, noted and left out so far."""

    table: Table
    findings: list[Finding] = field(default_factory=list)
    dropped: Counter[str] = field(default_factory=Counter)
    guesses: dict[str, str] = field(default_factory=dict)
    is_unexplained_json: bool = False
    recorded: Mapping[str, Recorded] = field(default_factory=dict)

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

    def scores(self, names: Sequence[str]) -> Floats:
        """Like `numbers`, but a column may hold grades such as PASS and FAIL."""
        graded = {name: grades for name in names if (grades := self.grades(name)) is not None}
        if not graded:
            return self.numbers(names)
        message = (
            f"Grades such as PASS or C were read as 1, and FAIL or I as 0, in {join_names(list(map(quoted, graded)))}."
        )
        self.findings.append(Finding("grades", message))
        cells = [grades.alias(alias(self.table.names.index(name))) for name, grades in graded.items()]
        as_numbers = replace(self.table, frame=self.table.frame.with_columns(cells))
        return Reader(as_numbers, self.findings).numbers(names)

    def grades(self, name: str) -> pl.Expr | None:
        """A column's grades as numbers, if it holds nothing else. One with a stray word among them is refused."""
        if not self._may_hold_grades(name):
            return None
        cells = as_text(self.table, name)
        words = pl.when(~cells.is_in(PLACEHOLDERS)).then(cells.str.to_lowercase())
        seen = (
            self.table.frame.select(word=words, cell=cells)
            .drop_nulls()
            .group_by("word")
            .agg(pl.first("cell"), pl.len())
        )
        counts = seen.sort("word").collect()
        scale = max(_GRADES, key=lambda grades: counts.filter(pl.col("word").is_in(list(grades)))["len"].sum())
        stray = counts.filter(~pl.col("word").is_in(list(scale)))
        # Among other single letters, C is an answer or a category.
        if 2 * stray["len"].sum() >= counts["len"].sum() or stray["word"].str.contains("^[a-z]$").any():
            return None
        if stray.height:
            raise InputError(
                f"{self.table.place(name, stray['cell'].to_list())} is no grade, unlike most of its column. Correct "
                "the cell, or declare the value empty with --na: it then counts as a failed item."
            )
        return words.replace_strict(scale, default=None, return_dtype=pl.Float64)

    def _may_hold_grades(self, name: str) -> bool:
        """From the first rows, so that a column of numbers is not read twice."""
        if self.table.dtype(name) not in (pl.String, pl.Categorical, pl.Enum):
            return False
        first = self.table.frame.select(as_text(self.table, name).str.to_lowercase()).head(1000).collect().to_series()
        return first.is_in([word for grades in _GRADES for word in grades]).any()

    def check_finite(self, values: Floats, names: Sequence[str]) -> None:
        check_magnitudes(self.table.name, values, names)

    def keep(self, wanted: pl.Expr | pl.Series, reason: str) -> None:
        rows = self.table.frame.collect()
        kept = rows.filter(wanted)
        if kept.is_empty():
            raise InputError(f"{self.table.name} has no rows left ({reason}). Check the options and the columns.")
        self.dropped[reason] += rows.select(self.table.weight).item() - kept.select(self.table.weight).item()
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
            "used": self.table.frame.select(self.table.weight).collect().item(),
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


def dropped_models(names: Sequence[str], why: str) -> list[Finding]:
    message = (
        f"Left out of the race, since the scores are {why}: {join_names(list(map(quoted, names)))}. A model that is "
        "left out could be the best. Correct the cells, or name the models with --models."
    )
    return [Finding("model-dropped", message, "warning", examples=tuple(names[:5]))] * bool(names)


def spelled_alike(names: Sequence[str]) -> list[Finding]:
    keys = [unicodedata.normalize("NFKC", name).casefold().rstrip(".") for name in names]
    counts = Counter(keys)
    alike = tuple(name for name, key in zip(names, keys, strict=True) if counts[key] > 1)
    message = f"{len(alike):,} models' names differ only in case or form. If some are one model, spell them alike."
    return [Finding("similar-names", message, "warning", examples=alike[:4])] * bool(alike)


def _shell_word(name: str) -> str:
    return name if re.fullmatch(r"[\w.,-]+", name) else repr(name)
