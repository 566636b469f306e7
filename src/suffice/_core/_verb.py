"""A verb is declared once, as a function. The command line, study files and reference derive from that."""

import inspect
import os
import re
import typing
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar, cast

from suffice._base._errors import InputError, did_you_mean
from suffice._base._files import Inputs, check_writable
from suffice._base._finding_codes import BROKEN_ASSUMPTIONS
from suffice._base._format import join_names, quoted
from suffice._base._source import Reading, Source
from suffice._core._option_types import OptionType
from suffice._core._options import DEFAULTS, General, ReadingOptions
from suffice._core._python_api import as_function
from suffice._core._result import Result
from suffice._core._result_options import ResultOptions, WithResults

if TYPE_CHECKING:
    from suffice._core._gate import Requirement

P = ParamSpec("P")
R = TypeVar("R", bound=Result)
_CHANGE_NO_RESULT = ("raw", "jobs", "scheduler")
_LARGEST = 1e50
_MARGIN = 1e-9


class Question(Enum):
    """The user's questions, which group the verbs."""

    COMPLETENESS = "Does the evidence determine the action?"
    LEADERBOARDS = "What does this rank entitle me to expect?"
    ROBUSTNESS = "Will it hold in production?"
    VALIDITY = "Is the benchmark itself sound?"
    STUDY = "What do I hand to whoever signs off?"


@dataclass(frozen=True)
class Option:
    """One argument of a verb."""

    name: str
    kind: OptionType
    default: Any = None
    required: bool = False
    positional: bool = False
    group: str = "Options"
    annotation: Any = Any
    """Its type in Python."""

    @property
    def flag(self) -> str:
        return self.name.upper() if self.positional else "--" + self.name.replace("_", "-")

    def check(self, value: Any) -> Any:
        if value is None:
            if self.required:
                raise InputError(f"{self.flag} is required. {self.kind.help}")
            return self.default
        try:
            converted = self.kind.convert(value)
        except InputError:
            raise
        except (TypeError, ValueError, OverflowError):
            given = ",".join(map(str, value)) if isinstance(value, list | tuple) else value
            raise InputError(f"{self.flag} must be {self.kind.expects}, not {quoted(given)}.") from None
        if self.kind.schema.get("type") == "number" and converted:
            self._check_size(converted)
        return converted

    def _check_size(self, value: float) -> None:
        """Past these limits, squares overflow and quantiles become infinite."""
        if self.kind.schema.get("exclusiveMaximum") == 1 and not _MARGIN <= value <= 1 - _MARGIN:
            raise InputError(f"{self.flag} is too near 0 or 1 to compute with. Keep it at least {_MARGIN:g} from both.")
        if not 1 / _LARGEST <= abs(value) <= _LARGEST:
            raise InputError(f"{self.flag} is past the limit: its size must be from {1 / _LARGEST:g} to {_LARGEST:g}.")


@dataclass(frozen=True)
class Verb:
    """A verb's declaration."""

    name: str
    question: Question
    summary: str
    description: str
    example: str
    options: Mapping[str, Option]
    body: Callable[..., Result]
    main: tuple[str, ...] = ()
    """The options that most runs need, which help shows first."""
    python_notes: str = ""
    """The docstring from `Returns` on, which the command line leaves out."""

    @property
    def result_name(self) -> str:
        return str(self.body.__annotations__.get("return", "Result"))

    @property
    def result_module(self) -> str:
        """A verb is a package with its result in result.py. Those of a study share two modules."""
        return "suffice.study._results" if self.question is Question.STUDY else f"{self.body.__module__}.result"

    def check(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Every option's value, checked, with the defaults filled in."""
        for name in given:
            if name not in self.options:
                raise InputError(f"{self.name} has no option {name!r}.{did_you_mean(name, self.options)}")
        return {name: option.check(given.get(name)) for name, option in self.options.items()}

    def run(self, given: Mapping[str, Any]) -> Result:
        """Check the options, compute the result, gate it and write the files that were asked for."""
        values = self.check(given)
        inputs = self.inputs(values, Path())
        self._check_outputs(values, inputs)
        requirement = None
        if values["require"] is not None:
            from suffice._core._gate import Requirement

            requirement = Requirement(values["require"])
        with self._naming_damaged_files(values):
            return self._finish(self.body(**self._with_sources(values)), values, inputs, requirement)

    @contextmanager
    def _naming_damaged_files(self, values: Mapping[str, Any]) -> Iterator[None]:
        """Tables are read lazily, so damage in the middle of a file can surface at any step."""
        try:
            yield
        except Exception as error:
            cause = str(error).partition("\n")[0]
            if not type(error).__module__.startswith("polars") or "parquet" not in cause.lower():
                raise
            names = join_names([path.name for _, path in self._paths(values, "table")]) or "the table"
            raise InputError(f"Cannot read {names}: {cause}. Check that the file is whole and readable.") from error

    def _finish(
        self, result: Result, values: Mapping[str, Any], inputs: Inputs, requirement: "Requirement | None"
    ) -> Result:
        source = "" if result._source == "the table" else result._source  # A dataframe has no name to show.
        settings = {**self._settings(values), **result.settings}
        result = replace(result, settings=settings, _source=source, _inputs=inputs + result._inputs)
        accept = BROKEN_ASSUMPTIONS.intersection(values["accept"] or ())
        if requirement is not None:
            result = requirement.apply(result, values["confidence"], accept)
        elif result.gate is not None:
            from suffice._core._gate import with_assumptions_checked

            result = with_assumptions_checked(result, accept)
        output = values["output"] if self.saves_result else None
        return result._export(
            output=output, html=values["html"], markdown=values["markdown"], tables=values["tables"], raw=values["raw"]
        )

    @property
    def saves_result(self) -> bool:
        """Whether -o is a file for the result. A verb that fills a folder does so itself."""
        return "output" in self.options and self.options["output"].kind.metavar == "FILE"

    def _settings(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """The verb's own options, the gate's, and whichever others were given."""
        return {
            name: values[name]
            for name, option in self.options.items()
            if option.kind.role == "setting"
            and name not in _CHANGE_NO_RESULT
            and (values[name] is not None or option.group == "Options" or name == "require")
        }

    def _with_sources(self, values: Mapping[str, Any]) -> dict[str, Any]:
        reading = Reading.among(values)
        return {
            name: Source(value, reading) if self.options[name].kind.role == "table" and value is not None else value
            for name, value in values.items()
        }

    def _paths(self, values: Mapping[str, Any], *roles: str) -> Iterator[tuple[Option, Path]]:
        for name, option in self.options.items():
            if option.kind.role in roles:
                given = values.get(name)
                for value in given if isinstance(given, list | tuple) else [given]:
                    if isinstance(value, str | os.PathLike):
                        yield option, Path(value)

    def inputs(self, values: Mapping[str, Any], folder: Path) -> Inputs:
        """The files that these options make it read, where paths start from `folder`."""
        tables = [str(path) for _, path in self._paths(values, "table")]
        others = []
        for option, path in self._paths(values, "input", "setting"):
            if option.kind.role == "input":
                others.append(str(path))
            if option.kind.runs_code:  # Such as a.joblib,b.joblib or name=file.py:function.
                parts = re.split(r"[,=+]|:(?![\\/])", str(path))
                others += [file for part in parts for file in (part, f"{part}.py") if os.path.isfile(folder / file)]  # noqa: PTH113
        return Inputs(*(tuple(str((folder / path).absolute()) for path in paths) for paths in (tables, others)))

    def _check_outputs(self, values: Mapping[str, Any], inputs: Inputs) -> None:
        files = [(option.flag, path) for option, path in self._paths(values, "output") if option.kind.metavar == "FILE"]
        for _, path in files:
            check_writable(path)
        inputs.check_outputs(files)


VERBS: dict[str, Verb] = {}


def verb(question: Question, *, example: str, main: Sequence[str] = ()) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Declare a function as a verb.

    Help shows the options of `example`, and those in `main`, first.
    Each parameter is `Annotated` with its `OptionType`. The body gets checked values, each table as a `Source`,
    and every common option in `**common`. It imports numeric libraries itself, so that help stays quick.
    """

    def declare(body: Callable[P, R]) -> Callable[P, R]:
        prose, heading, notes = inspect.cleandoc(body.__doc__ or "").partition("Returns\n-------\n")
        summary, _, description = prose.strip().partition("\n\n")
        options: dict[str, Option] = {}
        for option in _options(body):
            options.setdefault(option.name, option)  # lifecycle's own --accept takes codes beside its label.
        shown = (*main, *(name for name, option in options.items() if option.flag in example.split()))
        declared = Verb(body.__name__, question, summary, description, example, options, body, shown, heading + notes)
        VERBS[declared.name] = declared
        return cast(Callable[P, R], as_function(declared))

    return declare


def _options(body: Callable[..., Any]) -> Iterator[Option]:
    reads_tables = reads_results = False
    for name, parameter in inspect.signature(body).parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            reads_results = typing.get_args(parameter.annotation) == (WithResults,)
        else:
            kind = parameter.annotation.__metadata__[0]
            required = parameter.default is parameter.empty
            reads_tables |= kind.role == "table"
            default = None if required else parameter.default
            positional = parameter.kind is not parameter.KEYWORD_ONLY
            yield Option(name, kind, default, required, positional, annotation=parameter.annotation.__origin__)
    groups: dict[str, type] = {"Every command": General} | ({"Reading files": ReadingOptions} if reads_tables else {})
    if reads_results:
        groups["Reading results"] = ResultOptions
    for group, declared in groups.items():
        for name, hint in typing.get_type_hints(declared, include_extras=True).items():
            yield Option(name, hint.__metadata__[0], DEFAULTS.get(name), group=group, annotation=hint.__origin__)
