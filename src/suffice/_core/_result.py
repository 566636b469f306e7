"""The base of every result."""

from __future__ import annotations

import dataclasses
import json
import math
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from suffice._base._errors import InputError
from suffice._base._files import Inputs, PathLike, make_folder, write_text
from suffice._base._findings import Finding
from suffice._core._figures import Conclusion, Estimated, Exact, FigurePath, LowerLimit, UpperLimit

if TYPE_CHECKING:
    import polars as pl

Outcome = Literal["pass", "fail", "inconclusive"]
IntervalAt = Callable[[float], tuple[float, float]]
"""A figure's two-sided interval at a given confidence."""


@dataclass(frozen=True, slots=True)
class GateFigure:
    """A figure that a gate read. `low` and `high` are equal where the figure is exact."""

    name: str
    value: Any
    low: float | None
    high: float | None


@dataclass(frozen=True, slots=True)
class Interval:
    """An estimate with its confidence limits. None stands for 'not estimable'."""

    value: Estimated[float | None]
    low: Annotated[float | None, LowerLimit("value")]
    high: Annotated[float | None, UpperLimit("value")]


def internal(factory: Callable[[], Any]) -> Any:
    """A field that stays out of the JSON, the repr and comparisons. Its name starts with an underscore."""
    return field(default_factory=factory, repr=False, compare=False)


@dataclass(frozen=True, kw_only=True, repr=False)
class Result:
    """What every verb returns: a verdict, findings, the settings and an account of the rows."""

    kind: ClassVar[str]
    format: ClassVar[int] = 1
    _aggregates: ClassVar[tuple[str, ...]] = ()
    """The lists and mappings, at any depth, that describe no row or small group, and so survive redaction."""

    verdict: Conclusion[str] = ""
    next_steps: Conclusion[tuple[str, ...]] = ()
    findings: Estimated[tuple[Finding, ...]] = ()
    settings: Exact[Mapping[str, Any]] = field(default_factory=dict)
    used: Exact[int] = 0
    dropped_reasons: Exact[Mapping[str, int]] = field(default_factory=dict)
    gate: Conclusion[Outcome | None] = None
    gate_reason: Conclusion[str | None] = None
    gate_figures: Estimated[tuple[GateFigure, ...]] = ()
    gate_waived: Exact[tuple[str, ...]] = ()
    """The broken assumptions that the gate was told to accept."""

    _inputs: Inputs = internal(Inputs)
    """The files that it was made from, which saving it must not replace."""
    _source: str = internal(str)
    """The table's name, for headings."""
    _tables: Mapping[str, pl.LazyFrame | pl.DataFrame] = internal(dict)
    """The tidy tables. The first is the one that `save` writes."""
    _intervals: Mapping[FigurePath, IntervalAt] = internal(dict)
    """For gates: the interval of each figure that is an estimate, by its path in `to_dict()`."""
    _confidence_sets: Mapping[FigurePath, Callable[[float], Collection[str]]] = internal(dict)
    """For gates: the values that a name chosen by the data, such as the winner's, could truly have."""
    _gate_blockers: Mapping[FigurePath, str] = internal(dict)
    """For gates: why the figures under a path cannot support a pass. The empty path is the whole result."""

    def __post_init__(self) -> None:
        # The words are made from the figures, so a result is whole as soon as it is built.
        if not self.verdict:
            object.__setattr__(self, "verdict", self._verdict())
        if not self.next_steps:
            object.__setattr__(self, "next_steps", tuple(self._next_steps()))

    def _verdict(self) -> str:
        return ""

    def _next_steps(self) -> Iterable[str]:
        return ()

    @property
    def dropped(self) -> int:
        return sum(self.dropped_reasons.values())

    @property
    def rows(self) -> int:
        return self.used + self.dropped

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        """The result's tidy tables by name, as Polars frames."""
        return {name: self._table(name) for name in self._tables}

    def to_dict(self) -> dict[str, Any]:
        """The result as strict JSON values: what `--json` prints."""
        values: dict[str, Any] = plain(self)
        closing = ["gate", "gate_reason", "gate_figures", "gate_waived", "next_steps", "findings", "settings"]
        last = {name: values.pop(name) for name in closing}
        if self.gate is None:
            last = {name: value for name, value in last.items() if not name.startswith("gate")}
        first = {"kind": self.kind, "format": self.format, "verdict": self.verdict}
        return first | {"rows": self.rows, "used": self.used, "dropped": self.dropped} | values | last

    def to_json(self) -> str:
        return dump_json(self.to_dict())

    def to_html(self, path: PathLike | None = None) -> str:
        """One offline page with charts. It is also written to `path`, if one is given."""
        page = self._render("html")
        if path is not None:
            self._inputs.protect(path)
            write_text(path, page)
        return page

    def to_markdown(self) -> str:
        return self._render("markdown")

    def save(self, path: PathLike, *, raw: bool = False) -> None:
        """Write what `-o` writes. The format of a table follows the file's ending."""
        self._inputs.protect(path)
        self._save(path, raw)

    def assert_passes(self) -> None:
        """For tests: raise AssertionError unless there is a gate and it passed."""
        __tracebackhide__ = True
        if self.gate is None:
            raise AssertionError(f"Nothing was required, so nothing passed. Give `require`. {self.verdict}")
        if self.gate != "pass":
            raise AssertionError(f"Gate: {self.gate}. {self.gate_reason or ''} {self.verdict}")

    def __str__(self) -> str:
        return self._render("text")

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.verdict}>"

    def _repr_html_(self) -> str:
        return self._render("notebook")

    def _render(self, form: Literal["text", "markdown", "html", "notebook"]) -> str:
        from suffice.report._render import render

        return render(self, form)

    def _own_page(self) -> Any:
        """A result from above the report layer, which can have no view there, builds its page itself."""
        return None

    def _rests_on(self, code: str, path: FigurePath) -> bool:
        """Whether a figure that is not exact needs the assumption that this finding shows to be broken."""
        return True

    def _is_zero_count(self, path: FigurePath) -> bool:
        """Whether `path` is a key that a mapping of counts leaves out when there is none."""
        return len(path) == 2 and path[0] == "dropped_reasons"

    def _nested_result(self, path: FigurePath) -> Result | None:
        """The result whose JSON stands at `path`, as a step's does in a study. Gates judge it by its own intervals."""
        return None

    def _had_bad_input(self) -> bool:
        """Whether some part of the work was refused, though there is a result for the rest."""
        return False

    def _table(self, name: str) -> pl.DataFrame:
        return self._tables[name].lazy().collect()

    def _save(self, path: PathLike, raw: bool) -> list[Finding]:
        from suffice.tables._write import write_table

        if not self._tables:
            raise InputError(f"A {self.kind} result has no table to save. Use to_json() or to_html().")
        return write_table(next(iter(self._tables.values())).lazy(), path, raw=raw)

    def _documents(self) -> dict[str, str]:
        """Stored files that belong with the result, such as its certificate, by file name."""
        return {}

    def _export(
        self,
        *,
        output: PathLike | None,
        html: PathLike | None,
        tables: PathLike | None,
        raw: bool,
        markdown: PathLike | None = None,
    ) -> Self:
        csv_files = {} if tables is None else {name: Path(tables, f"{name}.csv") for name in self._tables}
        # Which tables there are is known only now, but still before anything is written.
        planned = [("--output", output), ("--html", html), ("--markdown", markdown)]
        self._inputs.check_outputs([*planned, *(("--tables", path) for path in csv_files.values())])
        if tables is not None:
            make_folder(tables)
        notices = [] if output is None else self._save(output, raw)
        for name, path in csv_files.items():
            from suffice.tables._write import write_table

            notices += write_table(self._tables[name].lazy(), path, raw=raw)
        result = dataclasses.replace(self, findings=(*self.findings, *notices))
        if html is not None:
            result.to_html(html)
        if markdown is not None:
            write_text(markdown, result.to_markdown())
        return result


def plain(value: Any) -> Any:
    """`value` as strict JSON values: what is not finite becomes null."""
    if value is None or isinstance(value, bool | str):
        return value
    if isinstance(value, float):
        return float(value) + 0.0 if math.isfinite(value) else None
    if isinstance(value, int):
        return value
    if dataclasses.is_dataclass(value):
        names = [f.name for f in dataclasses.fields(value) if not f.name.startswith("_")]
        return {name: plain(getattr(value, name)) for name in names}
    if isinstance(value, Mapping):
        return {key if isinstance(key, str) else json.dumps(plain(key)): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    raise TypeError(f"{type(value).__name__} has no JSON form")


def dump_json(values: Any) -> str:
    return json.dumps(values, indent=2, allow_nan=False) + "\n"
