"""A user's function where an option otherwise takes a name."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self


class NamedFunction(str):
    """Text that carries a function, so that recorded settings stay JSON. It never equals a built-in name."""

    function: Callable[..., Any]
    name: str

    @classmethod
    def of(cls, function: Callable[..., Any]) -> Self:
        inner = function.func if isinstance(function, partial) else function
        name = getattr(inner, "__name__", type(inner).__name__).strip("<>")
        named = cls(f"{name}()")
        named.function, named.name = function, name
        return named
