"""Add the public names to tests/public_surface.json. It never removes one: programs rely on each."""

import dataclasses
import json
from pathlib import Path

import suffice
from suffice._base._finding_codes import CODES
from suffice._core._figures import ANY_KEY, fields_of
from suffice._core._verb import VERBS, Option

ROOT = Path(__file__).parents[1]
RECORD = ROOT / "tests/public_surface.json"


def _fields(kind: type) -> set[str]:
    """The dotted names of a type's fields, at any depth."""
    paths = [[step for step in path if step != ANY_KEY] for path, _ in fields_of(kind)]
    return {".".join(path[:depth]) for path in paths for depth in range(1, len(path) + 1)}


def _named_values(option: Option) -> list[str]:
    return [*option.kind.schema.get("enum", ()), *option.kind.schema.get("examples", ())]


def surface() -> dict[str, list[str]]:
    names = {"suffice": list(suffice.__all__)}
    for verb in VERBS.values():
        options = list(verb.options.values())
        leading = [
            f"{place}:{option.name}" for place, option in enumerate(option for option in options if option.positional)
        ]
        choices = [f"{option.name}={value}" for option in options for value in _named_values(option)]
        optional = [f"{option.name}?" for option in options if not option.required and option.group == "Options"]
        names[f"{verb.name}()"] = [*verb.options, *leading, *choices, *optional]
    for name in suffice.__all__:
        if dataclasses.is_dataclass(kind := getattr(suffice, name)):
            names[name] = [*_fields(kind), *(member for member in dir(kind) if member[0] != "_")]
    names["finding codes"] = list(CODES)
    return {group: sorted(set(members)) for group, members in sorted(names.items())}


def recorded() -> dict[str, list[str]]:
    return json.loads(RECORD.read_text("utf-8")) if RECORD.exists() else {}


if __name__ == "__main__":
    before, now = recorded(), surface()
    lines = [
        f" {json.dumps(group)}: {json.dumps(sorted({*before.get(group, ()), *now.get(group, ())}))}"
        for group in sorted({*before, *now})
    ]
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
