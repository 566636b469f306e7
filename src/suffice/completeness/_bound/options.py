"""The options of `bound`: the kinds that only it has, and which go together."""

import numbers
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from suffice._base._errors import InputError
from suffice._base._format import format_value, join_names
from suffice._base._source import Source
from suffice._core import _option_types as option_types

_NUMBER_OR_TEXT = [{"type": "number"}, {"type": "string"}]
_as_number = option_types.real("").convert
_OF_FORMULAS = ("response", "unknown", "constraint")
_OF_CANDIDATES = ("radius", "readings", "estimate", "error", "curvature", "gradient")
_OF_PROBES = ("measured", "deployment", *_OF_CANDIDATES, "pool", "prices", "budget")
_NEEDS = {
    "prices": ("pool",),
    "budget": ("pool",),
    "id": ("table",),
    "gradient": ("estimate", "curvature"),
    "response": ("table", "unknown", "constraint", "threshold"),
    "unknown": ("response",),
    "constraint": ("response",),
}
_RIVALS = (("readings", "estimate"), ("deployment", "gradient"))


def is_array(value: Any) -> bool:
    """Whether `value` is numbers by position. A dataframe, whose columns have names, is not."""
    if isinstance(value, list | tuple):
        return bool(value) and all(item is None or isinstance(item, numbers.Real) or is_array(item) for item in value)
    return hasattr(value, "__array__") and not hasattr(value, "columns") and not isinstance(value, numbers.Real)


def number_or_name(text: str) -> float | str:
    try:
        number: float = _as_number(text)
    except ValueError:
        return text.strip()
    return number


def _as_single(value: Any) -> Any:
    if isinstance(value, str) and value.strip():
        return number_or_name(value)
    return value if is_array(value) else _as_number(value)


def _as_quantity(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(name): _as_single(item) for name, item in value.items()}
    return _as_single(value)


def quantity(help: str, metavar: str = "VALUE") -> option_types.OptionType:
    """A number, a column or an array; or one of those for each probe."""
    schema = {"anyOf": [*_NUMBER_OR_TEXT, {"type": "object", "additionalProperties": {"anyOf": _NUMBER_OR_TEXT}}]}
    return option_types.OptionType(
        help, "a finite number, a column, an array, or one for each probe", _as_quantity, schema, metavar
    )


def prices_kind(help: str) -> option_types.OptionType:
    named = option_types.named_numbers(help, example="A=1,B=2.5", metavar="NAME=PRICE")
    return replace(named, convert=lambda value: value if is_array(value) else named.convert(value))


@dataclass(frozen=True, kw_only=True)
class BoundOptions:
    table: Source | None
    id: Sequence[str] | None
    threshold: Any
    truth: Any
    measured: Source | None
    deployment: Source | None
    radius: Any
    readings: Any
    estimate: Any
    error: Any
    curvature: Any
    gradient: Any
    pool: Source | None
    prices: Any
    budget: float | None
    response: Sequence[str] | None
    unknown: Sequence[str] | None
    constraint: Sequence[str] | None

    def __post_init__(self) -> None:
        of_probes, of_formulas = self._given(*_OF_PROBES), self._given(*_OF_FORMULAS)
        if of_probes and of_formulas:
            raise InputError(
                f"{_flags(of_probes[:1])} belongs to probes and {_flags(of_formulas[:1])} to formulas. "
                "Declare the assumptions in one of the two ways."
            )
        for name, needed in _NEEDS.items():
            if self._given(name):
                self._need(needed, f"{_flags([name])} needs")
        for rivals in _RIVALS:
            if len(self._given(*rivals)) > 1:
                raise InputError(f"{_flags(rivals)} stand for the same thing. Give one of them.")
        if not of_formulas:
            self._check_probes()

    @property
    def has_candidates(self) -> bool:
        return bool(self._given("table", "readings", "estimate"))

    @property
    def array_settings(self) -> dict[str, Any]:
        """The options that hold arrays. Those are data, so the settings give only their length."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: _recorded(value) for name, value in values.items() if _holds_array(value)}

    def assumptions(self) -> Iterator[str]:
        if self.response is not None:
            yield from (f"The response is exactly {text.strip()}." for text in self.response)
            yield from (f"Every candidate satisfies {text.strip()}." for text in self.constraint or ())
            yield "The columns that these formulas read have no error."
            return
        yield "Each measured probe reads the dot product of its vector with the candidate."
        if self.curvature is None:
            yield "Each response is the dot product of its deployment probe with the candidate."
        else:
            origin = "the origin, where it is 0" if self.estimate is None else "the candidate's measured part"
            yield f"Each response has the given gradient at {origin}."
            yield f"From there to the candidate, its second derivative is at most {_said(self.curvature)} in size."
        if self.has_candidates:
            yield f"The part of a candidate that no probe measures is no longer than {_said(self.radius)}."
            is_exact = self.error is None or (isinstance(self.error, float) and not self.error)
            within = "exactly" if is_exact else f"to within {_said(self.error)}"
            if self.estimate is None:
                yield f"Each reading is right, {within}."
            else:
                yield f"Each estimate is the response of the candidate's measured part, {within}."

    def _check_probes(self) -> None:
        if self.measured is None or not self._given("deployment", "gradient"):
            raise InputError(
                "There are no assumptions to bound from. Give probes (--measured and --deployment), "
                "or formulas (--response, --unknown and --constraint)."
            )
        if self.has_candidates:
            self._need(("radius", "threshold"), "Certifying candidates needs")
        elif stray := self._given("threshold", "truth", *_OF_CANDIDATES):
            raise InputError(f"There are no candidates for {_flags(stray)}. Give a table of them.")

    def _given(self, *names: str) -> list[str]:
        return [name for name in names if getattr(self, name) is not None]

    def _need(self, names: Sequence[str], opening: str) -> None:
        if absent := [name for name in names if not self._given(name)]:
            raise InputError(f"{opening} {_flags(absent)}. See suffice bound --help.")


def _flags(names: Sequence[str]) -> str:
    return join_names(["a table of candidates" if name == "table" else f"--{name}" for name in names])


def _said(value: Any) -> str:
    if is_array(value):
        return "the value given for it"
    if isinstance(value, Mapping):
        return ", ".join(f"{_said(item)} ({name})" for name, item in value.items())
    return f"its value in {value!r}" if isinstance(value, str) else format_value(value)


def _holds_array(value: Any) -> bool:
    return any(map(is_array, value.values())) if isinstance(value, Mapping) else is_array(value)


def _recorded(value: Any) -> Any:
    import numpy as np

    if isinstance(value, Mapping):
        return {name: _recorded(item) for name, item in value.items()}
    return f"an array of {len(value):,}" if is_array(value) and np.ndim(value) else value
