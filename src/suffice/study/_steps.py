"""Running a study's steps. One that fails is recorded, and the others go on.

A step that loads code or changes a file finds it beside the study, and can be refused.
"""

import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import chdir, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from suffice._base._errors import InputError, did_you_mean
from suffice._base._finding_codes import BROKEN_ASSUMPTIONS
from suffice._base._findings import Finding
from suffice._base._format import join_names
from suffice._base._progress import progress
from suffice._base._source import Reading
from suffice._core._option_types import OptionType
from suffice._core._result import Result
from suffice._core._verb import VERBS, Option
from suffice.report._render import page_of
from suffice.study._package import InputRecord
from suffice.study._provenance import describe_input, fingerprint
from suffice.study._study import PlannedStep, Study

_RUNNING: ContextVar[tuple[tuple[Path, bytes], ...]] = ContextVar("running", default=())
_IS_REFUSED = ContextVar("refused", default=False)
_ABOUT_THE_TABLE = ("repeated-rows",)
"""Broken assumptions that hold for whichever step reads the same rows without `cluster`."""
_REFERENCE = re.compile(r"([^,+:]+):")


@dataclass(frozen=True)
class StepOutcome:
    step: PlannedStep
    status: Literal["done", "bad input", "crashed", "skipped"]
    result: Result | None = None
    error: str | None = None

    @property
    def broken_assumptions(self) -> list[Finding]:
        findings = self.result.findings if self.result else ()
        return [finding for finding in findings if finding.code in BROKEN_ASSUMPTIONS and finding.level != "info"]


class _Skipped(Exception):
    pass


@dataclass
class Runner:
    study: Study
    defaults: Mapping[str, Any]
    """The seed and confidence of the command, for steps that the study gives none."""
    accept: tuple[str, ...] = ()
    """What the command waives, beside what the study does."""
    finished: list[StepOutcome] = field(default_factory=list)
    inputs: dict[str, InputRecord] = field(default_factory=dict)

    _reads: set[tuple[str, str, str]] = field(default_factory=set)
    """A step, the earlier one that it read, and whether that gave it a table or an input such as a certificate."""

    @property
    def confidence(self) -> float:
        given = self.study.claim.options.get("confidence", self.defaults["confidence"])
        return float(VERBS["run"].options["confidence"].check(given))

    @property
    def accepted(self) -> frozenset[str]:
        """What is waived for the claim's own figures."""
        return self._waivers(self.study.claim.options)

    def accepted_in(self, step: PlannedStep) -> frozenset[str]:
        return self._waivers(step.options)

    def _waivers(self, options: Mapping[str, Any]) -> frozenset[str]:
        codes = (code.strip() for entry in _as_list(options.get("accept")) for code in str(entry).split(","))
        return BROKEN_ASSUMPTIONS.intersection([*self.accept, *codes])

    def shown_by_others(self, done: StepOutcome) -> list[Finding]:
        """Broken assumptions that this step shares: with those whose output it read, that applied its certificate,
        or that read the same table."""
        name, shown = done.step.name, []
        for other in self.finished:
            is_source = any(read[:2] == (name, other.step.name) for read in self._reads)
            if is_source or (other.step.name, name, "input") in self._reads:
                shown += [finding for finding in other.broken_assumptions if finding.code != "same-rows"]
        return shown + self._shown_of_table(done.step.options, but=name)

    def shown_of_claims_table(self) -> list[Finding]:
        return self._shown_of_table(self.study.claim.options)

    def _shown_of_table(self, options: Mapping[str, Any], but: str = "") -> list[Finding]:
        return [
            finding
            for other in self.finished
            if other.step.name != but and "cluster" not in options
            if other.step.options.get("table") == options.get("table")
            for finding in other.broken_assumptions
            if finding.code in _ABOUT_THE_TABLE
        ]

    def run_all(self) -> None:
        identity = self.study.folder.resolve(), self.study.content
        if identity in _RUNNING.get():
            raise InputError("The study runs itself, which would never end. Remove that step.")
        token = _RUNNING.set((*_RUNNING.get(), identity))
        try:
            for step in progress(self.study.steps, "Running the study"):
                self.finished.append(self._run(step))
        finally:
            _RUNNING.reset(token)
        if not any(done.result for done in self.finished) and self.finished[0].status == "bad input":
            raise InputError(f"Step {self.finished[0].step.name}: {self.finished[0].error}")

    def check_inputs_unchanged(self) -> None:
        for written, record in self.inputs.items():
            if fingerprint(self.study.folder / written)[0] != record.sha256:
                raise InputError(f"{written} changed while the study ran, so no package was written. Run it again.")

    def recorded(self, written: str, reading: Reading | None) -> Path:
        """The path of an input, which is recorded on its first use."""
        path = self.study.folder / written
        if written not in self.inputs:
            self.inputs[written] = describe_input(written, path, reading)
        return path

    def _run(self, step: PlannedStep) -> StepOutcome:
        try:
            with tempfile.TemporaryDirectory() as scratch:
                options = self._options(step, Path(scratch))
                with chdir(self.study.folder) if _code_options(step) else nullcontext():
                    result = step.verb.run(options)
            if Path(scratch).name in result._source:
                result = replace(result, _source="")  # A random name would change the digest.
            _exercise(result)
            return StepOutcome(step, "done", result)
        except _Skipped as error:
            return StepOutcome(step, "skipped", error=str(error))
        except InputError as error:
            return StepOutcome(step, "bad input", error=self._without_folder(str(error)))
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # A panic in Polars is no Exception.
            return StepOutcome(step, "crashed", error=self._without_folder(f"{type(error).__name__}: {error}"))

    def _without_folder(self, message: str) -> str:
        """The package must not depend on where the study was run from."""
        message = message.replace(f"{self.study.folder.absolute() / 'x'}"[:-1], "")
        return message if self.study.folder == Path() else message.replace(f"{self.study.folder / 'x'}"[:-1], "")

    def _options(self, step: PlannedStep, scratch: Path) -> dict[str, Any]:
        options = {**self.defaults, **step.options}
        if self.accept:
            options["accept"] = [*_as_list(options.get("accept")), *self.accept]
        reading = Reading.among({name: step.verb.options[name].check(value) for name, value in options.items()})
        check_allowed(step)
        code, files = _code_options(step), list[str]()
        for name, option in step.verb.options.items():
            role, value = option.kind.role, options.get(name)
            if name in code:
                options[name] = value if option.kind.is_state else _beside_study(value, self.study.folder, files)
            elif role == "output":
                # The package takes what it needs from the result; a verb that must write does so in passing.
                options[name] = scratch / name if option.default is not None else None
            elif role != "setting" and isinstance(value, list):
                options[name] = [self._resolved(step, option, written, reading) for written in value]
            elif role != "setting" and value is not None:
                options[name] = self._resolved(step, option, value, reading)
            elif role == "input" and option.required:
                options[name] = self._latest_document(step, name)
        for written in sorted(files):
            self.recorded(written, None)
        # Code runs in the study's folder, from where a relative path would lead elsewhere.
        return {name: _absolute(value) for name, value in options.items()} if code else options

    def _resolved(self, step: PlannedStep, option: Option, written: str, reading: Reading) -> Any:
        if option.kind.runs_code:
            return written  # It names something built in.
        name, _, table = written[1:].partition(".")
        for done in self.finished:
            is_named = written.startswith("@") and done.step.name == name
            if is_named or done.step.options.get("output") == written:
                if done.result is None:
                    raise _Skipped(f"It reads the step {done.step.name}, which did not finish.")
                self._reads.add((step.name, done.step.name, option.kind.role))
                return done.result if option.kind.role == "input" else _table_of(done, table if is_named else "")
        return self.recorded(written, reading if option.kind.role == "table" else None)

    def _latest_document(self, step: PlannedStep, option: str) -> Result:
        for done in reversed(self.finished):
            if done.result is None:
                raise _Skipped(f"It may need the step {done.step.name}, which did not finish. Give `{option}`.")
            if done.result._documents():
                self._reads.add((step.name, done.step.name, "input"))
                return done.result
        raise InputError(f"No earlier step made a {option}. Give `{option}`, or add a step that makes one.")


def _as_list(value: Any) -> list[Any]:
    return [] if value is None else value if isinstance(value, list) else [value]


def _absolute(value: Any) -> Any:
    return (
        list(map(_absolute, value))
        if isinstance(value, list)
        else value.absolute()
        if isinstance(value, Path)
        else value
    )


def _exercise(result: Result) -> None:
    """A result's page and tables are lazy. A fault in them must cost this step, not the whole package."""
    page_of(result)
    for table in result._tables.values():
        for _ in table.lazy().collect_batches():
            pass


def _table_of(done: StepOutcome, name: str) -> Any:
    assert done.result is not None
    tables = done.result._tables
    if not tables or (name and name not in tables):
        held = f"It has {join_names(list(tables))}." if tables else "It makes none."
        raise InputError(f"The step {done.step.name} has no table {name!r}.{did_you_mean(name, tables)} {held}")
    return tables[name or next(iter(tables))]


def _code_options(step: PlannedStep) -> list[str]:
    if step.verb.name == "campaign" and step.options["command"] == "status":
        return []  # It only reads its file, which is then an input like any other.
    return [name for name, value in step.options.items() if _loads_code(step.verb.options[name].kind, value)]


def _loads_code(kind: OptionType, value: Any) -> bool:
    may_be_file = kind.role == "input" and value not in kind.built_in
    return kind.is_state or (kind.runs_code and (may_be_file or ":" in str(value)))


def check_allowed(step: PlannedStep) -> None:
    if _IS_REFUSED.get() and (names := _code_options(step)):
        raise InputError(
            f"The step {step.name} loads code or may change a file ({names[0]} in study.toml). If you trust it, give "
            "--run-code as well."
        )


@contextmanager
def refusing_code(is_refused: bool) -> Iterator[None]:
    """A study inside a study cannot lift a refusal."""
    token = _IS_REFUSED.set(is_refused or _IS_REFUSED.get())
    try:
        yield
    finally:
        _IS_REFUSED.reset(token)


def _beside_study(value: Any, folder: Path, files: list[str]) -> Any:
    """`value` with each module that lies in the study's folder named as a file. The files are added to `files`."""
    if isinstance(value, list):
        return [_beside_study(item, folder, files) for item in value]
    if isinstance(value, dict):
        return {_beside_study(key, folder, files): item for key, item in value.items()}
    if not isinstance(value, str):
        return value

    def as_file(match: re.Match[str]) -> str:
        place = match.group(1).strip()
        name = place if place.endswith(".py") else f"{place}.py"
        if not (folder / name).is_file():
            return match.group()
        files.append(name)
        return f"{name}:"

    files += [name for name in {value, *map(str.strip, value.split(","))} if (folder / name).is_file()]
    return _REFERENCE.sub(as_file, value)
