"""JSON Schemas for study files and packages."""

from typing import Any

from suffice._core._verb import VERBS
from suffice.study._model import Document
from suffice.study._package import Package

_DIALECT: dict[str, Any] = {"$schema": "https://json-schema.org/draft/2020-12/schema"}


def package_schema() -> dict[str, Any]:
    return _DIALECT | Package.model_json_schema()


def study_schema() -> dict[str, Any]:
    """The fixed keys, and each verb's options from its declaration."""
    schema = _DIALECT | Document.model_json_schema()
    claim, step = schema["$defs"]["Claim"], schema["$defs"]["Step"]
    forms: dict[str, list[Any]] = {name: [own] for name, own in claim["properties"].items()}
    forms["declared_score"].append({"type": "number"})
    variants = []
    for verb in VERBS.values():
        options = {name: {"description": own.kind.help, **own.kind.schema} for name, own in verb.options.items()}
        fixed = step["properties"] | {"run": {"const": verb.name}}
        variants.append(
            {"type": "object", "properties": options | fixed, "required": ["run"], "additionalProperties": False}
        )
        for name, own in verb.options.items():
            if own.kind.role != "output" and own.kind.schema not in forms.setdefault(name, []):
                forms[name].append(own.kind.schema)
    claim["properties"] = {name: own[0] if len(own) == 1 else {"anyOf": own} for name, own in forms.items()}
    claim["additionalProperties"] = False
    schema["$defs"]["Step"] = {"description": step["description"], "oneOf": variants}
    return schema
