"""JSON Schemas for study files and packages."""

from typing import Any

from suffice._core._verb import VERBS
from suffice.study._package import Package
from suffice.study._study import Document

_DIALECT: dict[str, Any] = {"$schema": "https://json-schema.org/draft/2020-12/schema"}


def package_schema() -> dict[str, Any]:
    return _DIALECT | Package.model_json_schema()


def study_schema() -> dict[str, Any]:
    """The fixed keys, and each verb's options from its declaration."""
    schema = _DIALECT | Document.model_json_schema()
    claim, step = schema["$defs"]["Claim"], schema["$defs"]["Step"]
    forms: dict[str, list[Any]] = {name: [form] for name, form in claim["properties"].items()}
    forms["declared_score"].append({"type": "number"})
    variants = []
    for verb in VERBS.values():
        options = {
            name: {"description": option.kind.help, **option.kind.schema} for name, option in verb.options.items()
        }
        fixed = step["properties"] | {"run": {"const": verb.name}}
        variants.append(
            {"type": "object", "properties": options | fixed, "required": ["run"], "additionalProperties": False}
        )
        for name, option in verb.options.items():
            if option.kind.role != "output" and option.kind.schema not in forms.setdefault(name, []):
                forms[name].append(option.kind.schema)
    claim["properties"] = {
        name: allowed[0] if len(allowed) == 1 else {"anyOf": allowed} for name, allowed in forms.items()
    }
    claim["additionalProperties"] = False
    schema["$defs"]["Step"] = {"description": step["description"], "oneOf": variants}
    return schema
