"""A verb as a Python function: its signature, its docstring, and its errors in Python's spelling."""

import functools
import inspect
import re
import sys
import textwrap
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from suffice._base._errors import InputError

if TYPE_CHECKING:
    from suffice._core._result import Result
    from suffice._core._verb import Option, Verb

suffice = sys.modules["suffice"]  # `get_type_hints` looks up return types here, and only then loads them.
_QUOTED = r"(?<!\w)'[^'\n]*'(?!\w)"
# Quoted text is the user's own, and a whole command is meant for the shell: both stay as they are.
_MENTION = re.compile(
    rf"{_QUOTED}|`[^`]*`|\bsuffice [a-z]+ (?:(?!\. ).)*"
    rf"|(?<![\w/.-])(?P<flag>--[a-z]+(?:-[a-z]+)*|-o|^[A-Z]+(?= is required))(?![\w/-]|\.\w)"
)
_LITERAL = re.compile(rf" ({_QUOTED}|-?\d+(?:\.\d+)?(?![\w%]|[.,]\d))")


def as_function(verb: "Verb") -> Callable[..., "Result"]:
    leading = [name for name, option in verb.options.items() if option.positional]

    def function(*args: Any, **kwargs: Any) -> "Result":
        if len(args) > len(leading) or set(leading[: len(args)]) & set(kwargs):
            raise TypeError(f"{verb.name}() takes only {leading} by position, and each once")
        try:
            return verb.run({**dict(zip(leading, args, strict=False)), **kwargs})
        except InputError as error:
            error.args = (in_python_spelling(str(error), verb),)
            raise

    returns = f"suffice.{verb.result_name}"
    parameters = [_parameter(option) for option in verb.options.values()]
    function.__name__ = function.__qualname__ = verb.name
    function.__module__ = "suffice"
    function.__doc__ = _docstring(verb)
    function.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters} | {"return": returns}
    vars(function)["__signature__"] = inspect.Signature(parameters, return_annotation=returns)
    return function


def in_python_spelling(message: str, verb: "Verb") -> str:
    """`message` with each flag as a keyword: --min-support 5 becomes `min_support=5`."""
    if not any(match["flag"] for match in _MENTION.finditer(message)):
        return message
    options = {option.flag: option for option in verb.options.values()}
    if "--output" in options:
        options["-o"] = options["--output"]
    pieces, done = [], 0
    for match in _MENTION.finditer(message):
        if (option := options.get(match["flag"])) is not None and match.start() >= done:
            value, length = _value_after(option, message[match.end() :])
            pieces += [message[done : match.start()], f"`{option.name}{value}`"]
            done = match.end() + length
    return "".join(pieces) + message[done:]


def _value_after(option: "Option", rest: str) -> tuple[str, int]:
    """The value that follows a flag, as Python writes it, and how much of the message it took."""
    for choice in option.kind.schema.get("enum", ()):
        if re.match(rf" {re.escape(choice)}(?![\w-])", rest):
            return f"={choice!r}", len(choice) + 1
    literal = _LITERAL.match(rest)
    return (f"={literal[1]}", literal.end()) if literal else ("", 0)


def _parameter(option: "Option") -> inspect.Parameter:
    place = inspect.Parameter.POSITIONAL_OR_KEYWORD if option.positional else inspect.Parameter.KEYWORD_ONLY
    default = inspect.Parameter.empty if option.required else option.default
    return inspect.Parameter(option.name, place, default=default, annotation=option.annotation)


def _docstring(verb: "Verb") -> str:
    lines = ["Parameters", "-" * 10]
    for name, option in verb.options.items():
        annotation = re.sub(r"\b(?:collections\.abc|typing)\.", "", inspect.formatannotation(option.annotation))
        default = "" if option.required or option.default is None else f", default {option.default!r}"
        lines += [f"{name} : {annotation}{default}", _wrapped(in_python_spelling(option.kind.help, verb), "    ")]
    description = [
        _wrapped(in_python_spelling(" ".join(part.split()), verb)) for part in verb.description.split("\n\n")
    ]
    return "\n\n".join(filter(None, [verb.summary, *description, "\n".join(lines), verb.python_notes]))


@functools.cache  # Most options are shared, and every command waits for all docstrings.
def _wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(text, 100, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False)
