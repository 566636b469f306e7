"""The differences between two packages."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from suffice._base._format import format_value
from suffice.study._package import Package
from suffice.study._results import Change

_WORDS = ("verdict", "gate", "status")
_OWN_NAMES = ("card", "verdict", "gate", "title", "redacted", "review_date", "notes", "comparison", "requirements")
_NOT_FIGURES = ("kind", "format", "settings", "findings", "gate_reason", "gate_figures", *_WORDS)


def changes_between(before: Package, after: Package, tolerance: float) -> list[Change]:
    """Numbers count as equal within `tolerance`, relative to their size."""
    old, new = _areas(before), _areas(after)
    return [
        Change(area, name, old[area].get(name), new[area].get(name))
        for area in old
        for name in {**old[area], **new[area]}
        if not _same(old[area].get(name), new[area].get(name), tolerance if area == "figures" else 0)
    ]


def _same(first: Any, second: Any, tolerance: float) -> bool:
    if type(first) in (int, float) and type(second) in (int, float):
        return math.isclose(first, second, rel_tol=tolerance, abs_tol=tolerance * 1e-6)
    return bool(first == second)


def _areas(package: Package) -> dict[Any, dict[str, Any]]:
    """Everything that is compared, by area and then by dotted name."""
    inputs = package.provenance.inputs
    card = package.card.model_dump(mode="json")
    steps = {f"step {step.name}" if step.name in _OWN_NAMES else step.name: step for step in package.steps}
    results = {name: step.result or {} for name, step in steps.items()}
    settings = {
        "title": package.title,
        "redacted": package.redacted,
        "review_date": package.review_date,
        "notes": [note.text for note in package.notes],
        "comparison": {own["aspect"]: own for own in card.pop("comparison")},
        "requirements": {
            own.step: own.model_dump(include={"require", "owner", "notify"}) for own in package.requirements
        },
    }
    settings |= {
        name: {"run": step.run, **step.options, **results[name].get("settings", {})} for name, step in steps.items()
    }
    verdicts: dict[str, Any] = {"verdict": package.verdict, "gate": package.gate}
    for name, step in steps.items():
        result = results[name]
        codes = sorted({str(finding.get("code")) for finding in result.get("findings", ())})
        verdicts[name] = {"outcome": step.status, "findings": codes} | {word: result.get(word) for word in _WORDS}
    figures = {
        name: {key: value for key, value in result.items() if key not in _NOT_FIGURES}
        for name, result in results.items()
    }
    areas = {
        "verdicts": verdicts,
        "data": {own.path: {"sha256": own.sha256, "rows": own.rows} for own in inputs},
        "schema": {own.path: own.columns or {} for own in inputs},
        "settings": settings,
        "versions": package.provenance.versions,
        "figures": {"card": card, **figures},
    }
    # Headline figures first, then those in lists and tables.
    return {area: dict(sorted(_leaves(values, ""), key=lambda leaf: "[" in leaf[0])) for area, values in areas.items()}


def _leaves(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _leaves(item, f"{name}.{key}" if name else key)
    elif isinstance(value, list | tuple) and all(isinstance(item, str) for item in value):
        yield name, ", ".join(map(format_value, value)) or None
    elif isinstance(value, list | tuple):
        for place, item in enumerate(value):
            yield from _leaves(item, f"{name}[{place}]")
    else:
        yield name, value
