"""A result for publishing. Whatever is not known to be an aggregate is left out."""

import dataclasses
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

from suffice._core._result import Result, plain
from suffice.report._page import Page
from suffice.report._render import page_of

SMALL_CELL = 10
WITHHELD = "The message is withheld, as it may quote the data."
_ALWAYS = ("settings", "gate_figures")


@dataclass(frozen=True, kw_only=True, repr=False)
class _Shown(Result):
    kind = "redacted"


def redacted_dict(result: Result) -> dict[str, Any]:
    whole = result.to_dict()
    kept = _aggregates(result, (*_ALWAYS, "dropped_reasons", *result._aggregates))
    kept |= {name: whole[name] for name in ("kind", "format", "rows", "dropped", "settings")}
    kept["findings"] = plain(_findings(result))
    kept["next_steps"] = []  # Advice may name a row or quote a cell.
    return {name: kept[name] for name in whole if name in kept}


def redacted_report(result: Result) -> tuple[Result, Page]:
    """The verdict and headline figures, without the tables and charts that show the data."""
    page = page_of(result)
    shown = _Shown(
        verdict=result.verdict,
        findings=_findings(result),
        settings=result.settings,
        gate=result.gate,
        gate_reason=result.gate_reason,
        _source=result._source,
    )
    return shown, Page(page.title, page.status, page.tone, [replace(figure, note="") for figure in page.figures])


def _findings(result: Result) -> tuple[Any, ...]:
    """Findings without their examples. One that is about a few rows keeps only its code."""

    def is_about_few(details: Mapping[str, Any]) -> bool:
        return isinstance(rows := details.get("rows"), int) and rows < SMALL_CELL

    return tuple(
        replace(found, examples=(), details={}, message=WITHHELD if is_about_few(found.details) else found.message)
        for found in result.findings
    )


def _aggregates(value: Any, allowed: Collection[str]) -> Any:
    """Single values stay. Lists and mappings stay only under an allowed name, and counts only if none is small."""
    if dataclasses.is_dataclass(value):
        parts = {
            field.name: getattr(value, field.name)
            for field in dataclasses.fields(value)
            if not field.name.startswith("_")
        }
        return {
            name: _aggregates(part, allowed)
            for name, part in parts.items()
            if _is_single(part) or (name in allowed and not _has_small_counts(name, part))
        }
    if isinstance(value, Mapping):
        return dict(
            zip(plain(dict.fromkeys(value)), (_aggregates(item, allowed) for item in value.values()), strict=True)
        )
    return [_aggregates(item, allowed) for item in value] if isinstance(value, list | tuple) else plain(value)


def _is_single(value: Any) -> bool:
    return value is None or isinstance(value, str | int | float)


def _has_small_counts(name: str, value: Any) -> bool:
    # One small cell could be worked out from the others and the total, so all of them go.
    counts = value.values() if isinstance(value, Mapping) and name not in _ALWAYS else ()
    return any(type(count) is int and 0 < count < SMALL_CELL for count in counts)
