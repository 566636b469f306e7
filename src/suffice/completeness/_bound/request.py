"""The options of `bound`, and which of them go together."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

from suffice._base._errors import InputError
from suffice._base._format import join_names
from suffice._base._source import Source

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
    def options(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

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
