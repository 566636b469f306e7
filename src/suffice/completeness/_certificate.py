"""The certificate: a rule for new candidates and what is promised of it, as a JSON file."""

import json
import os
from typing import Annotated, Any, Literal, Self, cast

from pydantic import Field, model_validator

from suffice._base._errors import InputError
from suffice._base._files import PathLike, write_text
from suffice._base._version import __version__
from suffice._core._stored import Stored, digest_of, read_document, validated
from suffice.completeness._candidates import Candidates
from suffice.completeness._labelled import LabelledData
from suffice.completeness._reference import Reference
from suffice.completeness._risks import AskedLimits, assumptions, guarantee_text
from suffice.completeness._rules.base import AcquireAll, Extensible, Input, Label, Value
from suffice.completeness._rules.fibers import FiberRule
from suffice.completeness._rules.nearby import NearbyRule
from suffice.completeness._rules.plan import PlanRule
from suffice.completeness._rules.scores import ScoreRule
from suffice.completeness._rules.thresholds import ThresholdRule
from suffice.stats._risks import RiskTargets

FORMAT = 2
Status = Literal["guaranteed", "insufficient", "unguaranteed"]
Rule = Annotated[
    AcquireAll | FiberRule | ScoreRule | ThresholdRule | NearbyRule | PlanRule, Field(discriminator="type")
]


class Certificate(Extensible):
    kind: Literal["certificate"] = "certificate"
    format: Literal[1, 2] = 1
    """The oldest that can hold it, so that earlier releases read whatever they can apply rightly."""
    made_with: str = __version__
    status: Status
    guarantee: str | None
    assumptions: tuple[str, ...]
    limits: AskedLimits
    action: str
    actions: tuple[Label, ...] = Field(min_length=2)
    inputs: tuple[Input, ...] = Field(min_length=1)
    cluster: tuple[str, ...] = ()
    missing: Literal["keep", "drop"] = "keep"
    na: tuple[str, ...] = ()
    decimal: Literal[".", ","] | None = None
    rule: Rule
    reference: Reference | None = None

    @model_validator(mode="after")
    def _check_parts_fit(self) -> Self:
        self.rule.check(self.inputs, self.actions)
        if self.reference is not None:
            self.reference.check(self.inputs)
        return self

    @property
    def by(self) -> int | None:
        """The position of the input that names a row's group."""
        return self.rule.by if isinstance(self.rule, ThresholdRule) else None

    @property
    def groups(self) -> tuple[Value, ...]:
        """The groups in which anything is decided. Every limit holds in each."""
        return self.rule.groups if isinstance(self.rule, ThresholdRule) else ()

    def to_json(self) -> str:
        values = self.model_dump(mode="json") | {"format": 2 if _needs_format_2(self) else 1}
        return _readable({**values, "digest": digest_of(values)}) + "\n"

    def save(self, path: PathLike) -> None:
        write_text(path, self.to_json())


def _needs_format_2(part: Any) -> bool:
    if isinstance(part, tuple):
        return bool(part) and isinstance(part[0], Stored) and any(map(_needs_format_2, part))
    if isinstance(part, Extensible) and part.newer_fields():
        return True
    return isinstance(part, Stored) and any(_needs_format_2(value) for _, value in part)


def issue(
    candidates: Candidates,
    rows: LabelledData,
    rule: Rule,
    status: Status,
    limits: RiskTargets,
    reference: Reference | None,
) -> Certificate:
    """A certificate for a rule, with its promise in words."""
    guarantee = None
    by = rows.inputs[rule.by].name if isinstance(rule, ThresholdRule) and rule.by is not None else None
    if status == "guaranteed":
        subject = "a random row of a new cluster" if candidates.cluster else "new candidates like the labelled ones"
        guarantee = f"For {subject}: {guarantee_text(limits, candidates.action.text, rows.actions, by)}."
    return Certificate(
        status=status,
        guarantee=guarantee,
        assumptions=assumptions(limits, candidates.cluster, candidates.drops_incomplete, by) if guarantee else (),
        limits=AskedLimits.of(limits, rows.actions),
        action=candidates.action.text,
        actions=rows.actions,
        inputs=rows.inputs,
        cluster=candidates.cluster,
        missing="drop" if candidates.drops_incomplete else "keep",
        na=candidates.table.reading.na,
        decimal=cast(Any, candidates.table.reading.decimal),
        rule=rule,
        reference=reference,
    )


def _readable(value: Any, depth: int = 0) -> str:
    """Indented JSON for the words at the top, and a line for each fiber or tree."""
    pad = "  " * (depth + 1)
    if isinstance(value, dict) and value and depth < 2:
        lines = [f"{pad}{json.dumps(key)}: {_readable(item, depth + 1)}" for key, item in value.items()]
        return "{\n" + ",\n".join(lines) + f"\n{pad[2:]}}}"
    if isinstance(value, list) and value and isinstance(value[0], dict | str):
        return "[\n" + ",\n".join(pad + json.dumps(item) for item in value) + f"\n{pad[2:]}]"
    return json.dumps(value)


def load_certificate(given: Any) -> Certificate:
    """The certificate in a file, or in the result that made it."""
    if isinstance(held := getattr(given, "_certificate", None), Certificate):
        return held
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"A {type(given).__name__} holds no certificate. Give a result of certify, or its file.")
    document = read_document(given, "certificate", FORMAT)
    try:
        json.dumps(document, ensure_ascii=False).encode()
    except (UnicodeEncodeError, RecursionError):
        raise InputError(
            f"{given} is damaged: it holds text that is not Unicode. Restore it or certify again."
        ) from None
    recorded = document.pop("digest", None)
    certificate = validated(Certificate, os.fspath(given), document)
    if recorded != digest_of(document):
        raise InputError(
            f"{given} was changed after it was made, so its guarantee is void. Restore it or certify again."
        )
    return certificate
