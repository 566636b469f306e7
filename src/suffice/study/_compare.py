"""The differences between two packages."""

import math
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from suffice._base._format import format_value
from suffice.study._package import Card, Package, StepRecord
from suffice.study._results import Change

_WORDS = ("verdict", "gate", "status")
_OWN_NAMES = (
    "card",
    "claim",
    "verdict",
    "gate",
    "title",
    "redacted",
    "review_date",
    "notes",
    "comparison",
    "requirements",
)
_CONCLUSIONS = ("findings", "gate_reason", "gate_figures", "gate_waived", "next_steps", *_WORDS)
_WORDING = re.compile(r"(^|\.)(verdict|findings|says|guarantee|assumptions)$|^card\.needs\.")
_NOT_FIGURES = ("kind", "format", "settings", *_CONCLUSIONS)


def changes_between(before: Package, after: Package, tolerance: float) -> list[Change]:
    """Numbers count as equal within `tolerance`, relative to their size."""
    is_one_release = len({package.provenance.versions.get("suffice") for package in (before, after)}) == 1
    old, new = (_areas(package, with_wording=is_one_release) for package in (before, after))
    return [
        Change(area, name, old[area].get(name), new[area].get(name))
        for area in old
        for name in {**old[area], **new[area]}
        if not _same(old[area].get(name), new[area].get(name), tolerance if area == "figures" else 0)
    ]


def without_new_fields(before: Package, after: Package) -> tuple[Package, Package, list[str]]:
    """Both packages without the fields that only the later release of the two writes, and those fields' names.

    Within one release nothing is left out, and between two, whatever the study itself sets is still compared.
    """
    steps = [{step.name: step for step in package.steps} for package in (before, after)]
    names: list[str] = []
    for name in [name for name in steps[0] if name in steps[1]]:
        pair = steps[0][name], steps[1][name]
        if pair[0].result is None or pair[1].result is None or pair[0].run != pair[1].run:
            continue
        releases = _release(before, pair[0]), _release(after, pair[1])
        if releases[0] != releases[1] and before.redacted == after.redacted:
            later = int(releases[1] > releases[0])
            older, newer = pair[1 - later].result or {}, pair[later].result or {}
            stated = {f"{name}.settings.{option}" for option in pair[later].options}
            always = {key: newer[key] for key in _CONCLUSIONS if key in newer}
            rest = {key: value for key, value in newer.items() if key not in always}
            result = always | _known_to(older, rest, name, stated, names)
            steps[later][name] = pair[later].model_copy(update={"result": result})
    # Format 1 has nothing that a card or a claim gained since.
    is_mixed = before.format != after.format
    blank = {name: field.default for name, field in Card.model_fields.items() if not field.is_required()}
    before, after = (
        package.model_copy(
            update={"steps": tuple(named.values())}
            | ({"card": package.card.model_copy(update=blank), "claim": None} if is_mixed else {})
        )
        for package, named in zip((before, after), steps, strict=True)
    )
    return before, after, list(dict.fromkeys(names))


def _release(package: Package, step: StepRecord) -> tuple[list[int], bool]:
    """Sorts by age. Results of the first release have no next steps."""
    version = re.findall(r"[0-9]{1,9}", package.provenance.versions.get("suffice", ""))
    return list(map(int, version)), "next_steps" in (step.result or {})


def _known_to(older: Any, newer: Any, name: str, kept: Collection[str], left_out: list[str]) -> Any:
    """`newer` without the keys that `older` lacks, whose dotted names are added to `left_out`. Lists stay whole."""
    if isinstance(older, list) and isinstance(newer, list):
        shared = [_known_to(old, new, f"{name}[]", kept, left_out) for old, new in zip(older, newer, strict=False)]
        return shared + newer[len(shared) :]
    if not (isinstance(older, dict) and isinstance(newer, dict)):
        return newer
    known = {}
    for key, value in newer.items():
        if key in older or f"{name}.{key}" in kept:
            known[key] = _known_to(older.get(key), value, f"{name}.{key}", kept, left_out)
        else:
            left_out.append(f"{name}.{key}")
    return known


def _same(first: Any, second: Any, tolerance: float) -> bool:
    if type(first) in (int, float) and type(second) in (int, float):
        return math.isclose(first, second, rel_tol=tolerance, abs_tol=tolerance * 1e-6)
    return bool(first == second)


def _areas(package: Package, *, with_wording: bool) -> dict[Any, dict[str, Any]]:
    """Everything that is compared, by area and then by dotted name. Wording and advice differ between releases."""
    inputs = package.provenance.inputs
    card = package.card.model_dump(mode="json")
    steps = {f"step {step.name}" if step.name in _OWN_NAMES else step.name: step for step in package.steps}
    results = {name: step.result or {} for name, step in steps.items()}
    settings = {
        "title": package.title,
        "redacted": package.redacted,
        "review_date": package.review_date,
        "notes": [note.text for note in package.notes],
        "comparison": {compared["aspect"]: compared for compared in card.pop("comparison")},
        "requirements": {
            requirement.step: requirement.model_dump(include={"require", "owner", "notify"})
            for requirement in package.requirements
        },
    }
    settings |= {
        name: {"run": step.run, **step.options, **results[name].get("settings", {})} for name, step in steps.items()
    }
    verdicts: dict[str, Any] = {"verdict": package.verdict, "gate": package.gate, "claim": package.claim}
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
        "data": {record.path: {"sha256": record.sha256, "rows": record.rows} for record in inputs},
        "schema": {record.path: record.columns or {} for record in inputs},
        "settings": settings,
        "versions": package.provenance.versions,
        "figures": {"card": card, **figures},
    }
    # Headline figures first, then those in lists and tables.
    leaves = {area: sorted(_leaves(values, ""), key=lambda leaf: "[" in leaf[0]) for area, values in areas.items()}
    return {
        area: {name: value for name, value in found if with_wording or not _WORDING.search(name)}
        for area, found in leaves.items()
    }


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
