"""What a study file can say, and reading and checking one."""

import datetime
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from suffice._base._errors import InputError, did_you_mean
from suffice._base._files import Inputs
from suffice._base._format import join_names, quoted
from suffice._base._toml import parse_toml, toml_text
from suffice._core._gate import Requirement
from suffice._core._stored import Stored, check_format
from suffice._core._verb import VERBS, Option, Verb
from suffice.stats._risks import RISKS

FORMAT = 1
STEP_NAME = r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$"
People = Annotated[
    tuple[str, ...],
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value, json_schema_input_type=str | list[str]),
]
_KeyPath = Sequence[str | int]
_MOST_BYTES = 2**20
_LIMITS = tuple(RISKS)
_PLAIN_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}")


class Setting(Stored):
    """What a benchmark, or the deployment, is about."""

    task: str | None = None
    distribution: str | None = None
    scoring: str | None = None


class DeclaredScore(Stored):
    """A score that someone states, and that the study does not compute."""

    value: float
    metric: str = "score"
    source: str | None = None


class Note(Stored):
    """An expert's opinion. It affects no figure and no gate."""

    author: str
    text: str
    date: datetime.date | None = None


class _WithOptions(BaseModel):
    model_config = ConfigDict(frozen=True, extra="allow")

    owner: str | None = Field(default=None, description="Who answers for the requirement.")
    notify: People = Field(default=(), description="Who is to be told if it does not pass.")

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


class Claim(_WithOptions):
    """The claim under study. Any other key is the default of that option in every step."""

    title: str | None = None
    require: str | None = Field(default=None, description="A condition on the card's figures.")
    prediction: str | None = Field(default=None, description="The column to score against `truth`.")
    declared_score: DeclaredScore | None = None
    benchmark: Setting | None = None
    deployment: Setting | None = None
    review_date: datetime.date | None = Field(
        default=None, description="When the evidence is due to be looked at again."
    )


class Step(_WithOptions):
    """A verb with its options."""

    run: str
    name: str | None = Field(
        default=None, pattern=STEP_NAME, description="Later steps read this one's table as '@name'."
    )
    without: People = Field(default=(), description="Keys of the claim that this step does not take.")


class Document(Stored):
    """A Suffice study."""

    format: int = Field(default=FORMAT, ge=1, le=FORMAT)
    claim: Claim = Claim()
    step: tuple[Step, ...] = ()
    note: tuple[Note, ...] = ()


_KNOWN_KEYS = [name for part in (Document, Setting, DeclaredScore, Note) for name in part.model_fields]


@dataclass(frozen=True)
class PlannedStep:
    """A step with the claim's defaults filled in."""

    name: str
    verb: Verb
    options: Mapping[str, Any]
    owner: str | None
    notify: tuple[str, ...]


@dataclass(frozen=True)
class Study:
    content: bytes
    folder: Path
    """What the study's paths are relative to."""
    title: str
    claim: Claim
    notes: tuple[Note, ...]
    steps: tuple[PlannedStep, ...]

    @property
    def inputs(self) -> Inputs:
        """The files that its steps and its score will read."""
        found = [step.verb.inputs(step.options, self.folder) for step in self.steps]
        found.append(VERBS["audit"].inputs({"table": self.claim.options.get("table")}, self.folder))
        return sum(found, Inputs())


def load_study(path: Path, folder: Path | None = None) -> Study:
    try:
        with path.open("rb") as stream:
            content = stream.read(_MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read the study {path}: {error.strerror}. `suffice init TABLE` writes one.") from error
    if len(content) > _MOST_BYTES:
        raise InputError(f"{path.name} is past the 1 MiB limit on a study. Give the TOML file, not the table.")
    try:
        text = toml_text(content)
        values = parse_toml(text)
    except ValueError as error:
        hint = " Write Windows paths with / or in single quotes." if b":\\" in content or b".\\" in content else ""
        raise InputError(f"{path.name} is not valid TOML in UTF-8: {str(error)[:200]}.{hint}") from error
    check_format(path.name, {"kind": "study", "format": values.get("format", 1)}, "study", FORMAT)
    checker = _Checker(path.name, text)
    document, shared_names = checker.document(values)
    steps = checker.steps(document, document.claim.options | shared_names)
    title = document.claim.title or "Evidence package"
    return Study(content, folder or path.parent, title, document.claim, document.note, steps)


def _outputs(verb: Verb, options: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in options.items() if verb.options[key].kind.role == "output"}


@dataclass(frozen=True)
class _Checker:
    name: str
    text: str

    def document(self, values: dict[str, Any]) -> tuple[Document, dict[str, Any]]:
        """The document, and the claim's keys that describe it as tables but are verbs' options otherwise."""
        claim = values.get("claim")
        shared = {}
        if isinstance(claim, dict):
            shared = {key: claim.pop(key) for key in ("benchmark", "deployment") if isinstance(claim.get(key), str)}
            if isinstance(claim.get("declared_score"), int | float):
                claim["declared_score"] = {"value": claim["declared_score"]}
        try:
            return Document.model_validate(values), shared
        except ValidationError as error:
            first = error.errors()[0]
            problem = f"{first['msg']}."
            if first["type"] == "extra_forbidden":
                problem = f"There is no such key.{did_you_mean(str(first['loc'][-1]), _KNOWN_KEYS)}"
            elif first["loc"] in (("step",), ("note",)):
                problem = f"Write each one under [[{first['loc'][0]}]], with two brackets."
            raise self.error(first["loc"], problem) from None

    def steps(self, document: Document, defaults: Mapping[str, Any]) -> tuple[PlannedStep, ...]:
        claim = document.claim
        known = {name: option for verb in VERBS.values() for name, option in verb.options.items()}
        for key in defaults:
            if key not in known:
                raise self.error(
                    ("claim", key), f"No verb has this option.{did_you_mean(key, [*known, *Claim.model_fields])}"
                )
            if known[key].kind.role == "output":
                raise self.error(("claim", key), "The package holds every output. Name one in a step, if at all.")
        if claim.require is not None:
            self._check_requirement(("claim", "require"), claim.require)
        planned: list[PlannedStep] = []
        for place, step in enumerate(document.step or self._default_steps(defaults)):
            where = ("step", place) if document.step else ("claim",)
            planned.append(self._planned(step, where, defaults, claim, planned))
        return tuple(planned)

    def _default_steps(self, defaults: Mapping[str, Any]) -> list[Step]:
        if lacking := [key for key in ("table", "evidence", "action") if key not in defaults]:
            raise self.error(("claim",), f"With no steps, the claim needs {join_names(lacking)}.")
        wanted = {"audit": True, "certify": any(key in defaults for key in _LIMITS), "complete": "probes" in defaults}
        priced = "acquire_cost" in defaults and "error_cost" in defaults
        without = {"complete": () if priced else tuple(key for key in _LIMITS if key in VERBS["complete"].options)}
        return [Step(run=verb, without=without.get(verb, ())) for verb, runs in wanted.items() if runs]

    def _planned(
        self, step: Step, where: _KeyPath, defaults: Mapping[str, Any], claim: Claim, earlier: list[PlannedStep]
    ) -> PlannedStep:
        if step.run not in VERBS:
            raise self.error((*where, "run"), f"There is no verb {quoted(step.run)}.{did_you_mean(step.run, VERBS)}")
        verb = VERBS[step.run]
        for key in step.options:
            if key not in verb.options:
                hint = did_you_mean(key, [*verb.options, *Step.model_fields])
                raise self.error((*where, key), f"{verb.name} has no such option.{hint}")
        if strangers := [key for key in step.without if key not in verb.options]:
            raise self.error((*where, "without"), f"{verb.name} has no option {join_names(strangers)}.")
        inherited = {key: value for key, value in defaults.items() if key in verb.options and key not in step.without}
        options = inherited | step.options
        self._check_outputs(step, where, earlier)
        for key, option in verb.options.items():
            if key in options:
                self._check_option(
                    (*where, key) if key in step.options else ("claim", key), option, options[key], earlier
                )
            elif option.required and not (option.kind.role == "input" and earlier):
                raise self.error(where, f"{verb.name} needs `{key}`, here or in [claim]. {option.kind.help}")
        return PlannedStep(
            self._name(step, where, earlier), verb, options, step.owner or claim.owner, step.notify or claim.notify
        )

    def _name(self, step: Step, where: _KeyPath, earlier: list[PlannedStep]) -> str:
        # Names become file names, which some systems compare without case.
        taken = {planned.name.lower() for planned in earlier}
        if step.name is not None and step.name.lower() in taken:
            raise self.error((*where, "name"), "An earlier step has this name. Choose another.")
        numbered = (f"{step.run}-{number}" if number > 1 else step.run for number in range(1, len(taken) + 2))
        return step.name or next(name for name in numbered if name not in taken)

    def _check_option(self, key: _KeyPath, option: Option, value: Any, earlier: list[PlannedStep]) -> None:
        try:
            option.check(value)
        except InputError as error:
            raise self.error(key, str(error).replace(option.flag, "It", 1)) from None
        if option.name == "require":
            self._check_requirement(key, value)
        elif option.kind.role in ("table", "input"):
            for path in value if isinstance(value, list) else [value]:
                self._check_path(key, path, [step.name for step in earlier])

    def _check_outputs(self, step: Step, where: _KeyPath, earlier: list[PlannedStep]) -> None:
        used = [name.lower() for planned in earlier for name in _outputs(planned.verb, planned.options).values()]
        for key, name in _outputs(VERBS[step.run], step.options).items():
            if not isinstance(name, str) or not _PLAIN_NAME.fullmatch(name) or name.lower() in used:
                problem = "An output goes into the package, so give a plain file name that no other has."
                raise self.error((*where, key), problem)
            used.append(name.lower())

    def _check_path(self, key: _KeyPath, path: Any, names: list[str]) -> None:
        if not isinstance(path, str) or path in ("", "-") or "\0" in path:
            raise self.error(key, "It must be a path, or '@name' for an earlier step's table.")
        if path.startswith("@") and (name := path[1:].partition(".")[0]) not in names:
            raise self.error(key, f"No earlier step is named {quoted(name)}.{did_you_mean(name, names)}")

    def _check_requirement(self, key: _KeyPath, text: str) -> None:
        try:
            Requirement(text)
        except InputError as error:
            raise self.error(key, str(error)) from None

    def error(self, key: _KeyPath, problem: str) -> InputError:
        written = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in key).lstrip(".")
        line = self._line_of(key)
        return InputError(f"{self.name}{f', line {line}' if line else ''}, {written}: {problem}")

    def _line_of(self, key: _KeyPath) -> int | None:
        """Follow the key down the text: each name as a table's header or at the start of a line."""
        lines, found, start = self.text.split("\n"), None, 0
        for part, following in zip(key, [*key[1:], None], strict=True):
            if isinstance(part, str):
                name = re.escape(part)
                pattern = re.compile(rf"""\s*(\[+\s*([\w.]+\.)?{name}\s*\]|["']?{name}["']?\s*=)""")
                matches = [number for number in range(start, len(lines)) if pattern.match(lines[number])]
                if not (matches := matches[following if isinstance(following, int) else 0 :]):
                    break
                found = start = matches[0] + 1
        return found
