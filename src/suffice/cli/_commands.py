"""Command-line syntax and help, built from each verb's declaration."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from cyclopts import App, CycloptsError, Group, Parameter

from suffice._base._errors import InputError, did_you_mean
from suffice._base._version import __version__
from suffice._core import _option_types as option_types
from suffice._core._verb import VERBS, Option, Question, Verb

_JSON = Option("json", option_types.flag("Print the result as JSON."), False, group="Every command")
_DASH = "\0-"  # Stands in for a lone "-", which Cyclopts would take for an option.
_HEADINGS = {
    "Gate": ("require", "accept", "confidence"),
    "Output": ("json", "html", "markdown", "tables", "raw"),
    "More options": ("seed",),
    "Large jobs": ("engine", "master", "sample_rows", "jobs", "scheduler", "resume"),
}
_GROUPS = {
    name: Group(name, sort_key=position)
    for position, name in enumerate(["Input", "Main options", *_HEADINGS, "Reading results", "Reading files"])
}
_START = """\
Suffice: is this benchmark evidence enough for the decision, and what would make it enough?

  What do you need to know?                                 Run
  Which of my library can I skip measuring?                 suffice campaign
  Which candidates should I buy?                            suffice shortlist
  May the new model ship?                                   suffice compare
  Which model is really the best?                           suffice rank
  Can the LLM judge grade alone?                            suffice campaign
  Does the vendor's claim hold on our data?                 suffice run
  Will the model hold up in production?                     suffice stress
  Do these results settle the decision at all?              suffice audit

  suffice demo              the whole story, offline, in a few seconds
  suffice examples FOLDER   files to try each command on
  suffice COMMAND --help    its options and an example
  suffice --help            every command
"""
_QUESTIONS = {question: Group(question.value, sort_key=position) for position, question in enumerate(Question)}


@dataclass(frozen=True)
class Command:
    verb: Verb
    options: dict[str, Any]
    as_json: bool


def parse(arguments: Sequence[str]) -> Command | None:
    """The command that the arguments ask for, or None once help or the version has been printed."""
    if not arguments:
        print(_START, end="")
        return None
    name = arguments[0]
    if name not in VERBS and not name.startswith("-"):
        raise InputError(f"There is no command {name!r}.{did_you_mean(name, VERBS)} See suffice --help.")
    app = App(
        name="suffice",
        help="Is this benchmark evidence enough for the decision, and what would make it enough?",
        help_format="plaintext",
        help_epilogue="" if name in VERBS else "Try `suffice demo`, then `suffice COMMAND --help`.",
        version=__version__,
        result_action="return_value",
        print_error=False,
        exit_on_error=False,
    )
    for verb in [VERBS[name]] if name in VERBS else VERBS.values():
        help = "\n\n".join(filter(None, [verb.summary, " ".join(verb.description.split()), f"Example: {verb.example}"]))
        app.command(_function(verb), name=verb.name, help=help, group=_QUESTIONS[verb.question])
    try:
        command = app([_DASH if argument == "-" else argument for argument in arguments])
    except CycloptsError as error:
        error.verbose = False
        raise InputError(
            f"{str(error).strip().replace(_DASH, '-')} See suffice {name + ' ' if name in VERBS else ''}--help."
        ) from None
    return command if isinstance(command, Command) else None


def _function(verb: Verb) -> Callable[..., Command]:
    """A function for Cyclopts to parse into. It takes text: the verb's own checks convert it."""
    options = [*verb.options.values(), _JSON]
    options.sort(key=lambda option: not option.positional)
    leading = [option for option in options if option.positional]
    takes_several = bool(leading) and leading[-1].kind.role == "table"

    def command(*values: Any, **given: Any) -> Command:
        given.update(zip((option.name for option in leading), values, strict=False))
        if takes_several:
            given[leading[-1].name] = list(values[len(leading) - 1 :]) or None
        given = {name: _with_dashes(value) for name, value in given.items()}
        as_json = given.pop("json", False)
        return Command(verb, given, as_json)

    parameters = [
        _parameter(option, _heading(option, verb), takes_several and option is leading[-1]) for option in options
    ]
    vars(command)["__signature__"] = inspect.Signature(parameters)
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


def _with_dashes(value: Any) -> Any:
    return [_with_dashes(item) for item in value] if isinstance(value, list) else "-" if value == _DASH else value


def _heading(option: Option, verb: Verb) -> str:
    """The few options that most runs need come first."""
    if option.positional:
        return "Input"
    if option.required or option.name in (*verb.main, "output"):
        return "Main options"
    named = next((heading for heading, names in _HEADINGS.items() if option.name in names), None)
    return named or (option.group if option.group.startswith("Reading") else "More options")


def _parameter(option: Option, heading: str, is_variadic: bool) -> inspect.Parameter:
    kind = option.kind
    is_flag = kind.schema.get("type") == "boolean"
    is_list = kind.repeatable and not option.positional
    shown = "" if option.default is None or is_flag else f" Default: {option.default}."
    settings = Parameter(
        name=option.flag if option.positional else [option.flag, *(["-o"] if option.name == "output" else [])],
        help=kind.help + shown,
        metavar="" if option.positional else kind.metavar,
        group=_GROUPS[heading],
        negative=(),
        show_default=False,
        json_list=False,
        allow_leading_hyphen=not option.positional and kind.metavar in ("VALUE", "EXPRESSION", "ACTION"),
    )
    hint: Any = bool if is_flag else list[str] if is_list else str
    # Once Pydantic is imported, Cyclopts checks defaults against the hint too.
    annotation: Any = Annotated[hint if option.required or is_flag else hint | None, settings]
    if is_variadic:
        return inspect.Parameter(option.name, inspect.Parameter.VAR_POSITIONAL, annotation=annotation)
    place = inspect.Parameter.POSITIONAL_ONLY if option.positional else inspect.Parameter.KEYWORD_ONLY
    default = inspect.Parameter.empty if option.required else False if is_flag else None
    return inspect.Parameter(option.name, place, annotation=annotation, default=default)
