"""What kind of figure each field of a result is. Gates fail safe: a field that declares none never passes."""

import dataclasses
import types
import typing
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache
from typing import Annotated, Any, TypeVar

T = TypeVar("T")
FigurePath = tuple[str | int, ...]
"""The keys and positions that lead to a figure in `to_dict()`."""
ANY_KEY = "*"


class Basis(Enum):
    EXACT = auto()
    CONCLUSION = auto()
    ESTIMATED = auto()
    DETECTION = auto()
    P_VALUE = auto()
    RANKED = auto()


Exact = Annotated[T, Basis.EXACT]
"""A count, a name or a fact about the rows at hand, which rests on no assumption."""
Conclusion = Annotated[T, Basis.CONCLUSION]
"""What a procedure with a controlled error rate concluded, such as a certificate's status. It stands as it is,
unless a finding shows its assumptions to be broken."""
Estimated = Annotated[T, Basis.ESTIMATED]
"""Judged by its entry in `_intervals`, or for text in `_confidence_sets`; without one it is inconclusive.
It alone may cover a whole nested object."""
Detection = Annotated[T, Basis.DETECTION]
"""A flag that a test raises. True is shown, and false proves nothing."""
PValue = Annotated[T, Basis.P_VALUE]
"""A small one is evidence, and a large one proves nothing."""
Ranked = Annotated[T, Basis.RANKED]
"""A list in an order that noisy data chose. A gate on a position allows for the selection."""


@dataclass(frozen=True)
class LowerLimit:
    """Annotates a confidence limit with the name of the figure, in the same object, that it belongs to."""

    figure: str


@dataclass(frozen=True)
class UpperLimit:
    figure: str


Declaration = Basis | LowerLimit | UpperLimit


@cache
def declarations(result_type: type) -> dict[tuple[str, ...], Declaration | None]:
    """Every field at any depth, with `*` for a position or a key. None marks an undeclared one."""
    declared: dict[tuple[str, ...], Declaration | None] = {
        (name,): Basis.EXACT for name in ("kind", "format", "rows", "dropped")
    }
    return declared | dict(fields_of(result_type)) | {("findings", ANY_KEY, "code"): Basis.EXACT}


def declaration_at(result_type: type, path: FigurePath) -> Declaration | None:
    """That of the longest declared path that leads to `path`."""
    found = [
        (len(pattern), declaration)
        for pattern, declaration in declarations(result_type).items()
        if declaration is not Basis.RANKED and _leads_to(pattern, path)
    ]
    return max(found, key=lambda entry: entry[0])[1] if found else None


def is_ranked(result_type: type, path: FigurePath) -> bool:
    return any(
        declaration is Basis.RANKED and len(pattern) == len(path) and _leads_to(pattern, path)
        for pattern, declaration in declarations(result_type).items()
    )


def _leads_to(pattern: tuple[str, ...], path: FigurePath) -> bool:
    return len(pattern) <= len(path) and all(want in (ANY_KEY, step) for want, step in zip(pattern, path, strict=False))


def fields_of(
    hint: Any, path: tuple[str, ...] = (), declared: Declaration | None = None, within: tuple[type, ...] = ()
) -> Iterator[tuple[tuple[str, ...], Declaration | None]]:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is Annotated:
        marks = [mark for mark in arguments[1:] if isinstance(mark, Declaration)]
        if Basis.RANKED in marks:
            yield path, Basis.RANKED
        yield from fields_of(arguments[0], path, next((m for m in marks if m is not Basis.RANKED), declared), within)
    elif origin in (typing.Union, types.UnionType):
        for member in arguments:
            if member is not types.NoneType:
                yield from fields_of(member, path, declared, within)
    elif isinstance(origin, type) and issubclass(origin, Mapping | Sequence):
        for member in arguments[1:] if issubclass(origin, Mapping) else arguments:
            if member is not ...:
                yield from fields_of(member, (*path, ANY_KEY), declared, within)
    elif isinstance(hint, type) and hint not in within and (fields := _public_fields(hint)):
        # A field that is added to a nested object must not inherit "exact".
        inherited = declared if declared is Basis.ESTIMATED else None
        for name, member in fields.items():
            yield from fields_of(member, (*path, name), inherited, (*within, hint))
    else:
        yield path, declared


def _public_fields(owner: type) -> dict[str, Any]:
    names = [field.name for field in dataclasses.fields(owner)] if dataclasses.is_dataclass(owner) else []
    return {name: _hint(owner, name) for name in names or getattr(owner, "model_fields", []) if name[0] != "_"}


def _hint(owner: type, name: str) -> Any:
    """One annotation alone, since private ones may name types that exist only for the type checker."""
    base = next(base for base in owner.__mro__ if name in vars(base).get("__annotations__", {}))
    holder = type("Holder", (), {"__annotations__": {name: base.__annotations__[name]}, "__module__": base.__module__})
    return typing.get_type_hints(holder, include_extras=True)[name]
