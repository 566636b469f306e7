"""The verdict, assumptions and findings of `bound`."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from suffice._base._findings import Finding
from suffice._base._format import format_value, number, percent, pluralize
from suffice.completeness._bound.intervals import STATUSES
from suffice.completeness._bound.quantities import is_array
from suffice.completeness._bound.request import BoundOptions
from suffice.completeness._bound.result import BoundResult
from suffice.completeness._bound.span import NEARLY_DEPENDENT, Span
from suffice.stats._arrays import Booleans, Integers

_CAUSES = {
    "infeasible": "no value fits all that was declared, so an assumption or a cell is wrong. Check the constraints, "
    "or allow for the rounding of readings with --error",
    "missing": "a value that the interval or threshold needs is empty or undefined. Fill it in",
    "unbounded": "the constraints leave a response without a limit. Bound each unknown from both sides",
    "unsolved": "the solver's answer could not be verified. Choose units that bring the coefficients closer together",
}


def verdict(result: BoundResult) -> str:
    if not result.candidates:
        if not result.residual_size:
            return "The measured probes determine every deployment response, if those are linear."
        open_ones = sum(bool(response.residual_size) for response in result.responses)
        return (
            f"The measured probes leave {open_ones:,} of {pluralize(len(result.responses), 'deployment response')} "
            f"undetermined, with a residual size of up to {number(result.residual_size)}."
        )
    count = (
        f"{result.certified:,} of {pluralize(result.candidates, 'candidate')} ({percent(result.certified_fraction)})"
    )
    if result.coverage is not None and result.coverage < 1:
        return f"The declared assumptions would certify {count}, but true responses refute them."
    rest = f"; {result.ambiguous:,} {'is' if result.ambiguous == 1 else 'are'} left open" if result.ambiguous else ""
    return f"If the declared assumptions hold, they certify the action for {count}{rest}."


def assumptions(request: BoundOptions) -> Iterator[str]:
    if request.response is not None:
        yield from (f"The response is exactly {text.strip()}." for text in request.response)
        yield from (f"Every candidate satisfies {text.strip()}." for text in request.constraint or ())
        yield "The columns that these formulas read have no error."
        return
    yield "Each measured probe reads the dot product of its vector with the candidate."
    if request.curvature is None:
        yield "Each response is the dot product of its deployment probe with the candidate."
    else:
        origin = "the origin, where it is 0" if request.estimate is None else "the candidate's measured part"
        yield f"Each response has the given gradient at {origin}."
        yield f"From there to the candidate, its second derivative is at most {_said(request.curvature)} in size."
    if request.has_candidates:
        yield f"The part of a candidate that no probe measures is no longer than {_said(request.radius)}."
        is_exact = request.error is None or (isinstance(request.error, float) and not request.error)
        within = "exactly" if is_exact else f"to within {_said(request.error)}"
        if request.estimate is None:
            yield f"Each reading is right, {within}."
        else:
            yield f"Each estimate is the response of the candidate's measured part, {within}."


def _said(value: Any) -> str:
    if is_array(value):
        return "the value given for it"
    if isinstance(value, Mapping):
        return ", ".join(f"{_said(item)} ({name})" for name, item in value.items())
    return f"its value in {value!r}" if isinstance(value, str) else format_value(value)


def span_findings(span: Span) -> Iterator[Finding]:
    if span.is_redundant:
        message = (
            f"The {len(span.lengths):,} measured probes span only {pluralize(span.rank, 'direction')}: some are "
            "combinations of the others. The radius has to cover every other direction."
        )
        yield Finding("dependent-probes", message, details={"probes": len(span.lengths), "rank": span.rank})
    if span.weakest < NEARLY_DEPENDENT:
        message = (
            f"The measured probes are nearly dependent: along one direction, errors grow {number(1 / span.weakest, 2)} "
            "times. If they differ only by rounding, that direction is not really measured and the residual sizes "
            "are too small. Remove the redundant probe, or give the readings with their --error."
        )
        yield Finding("nearly-dependent-probes", message, "warning", {"amplification": 1 / span.weakest})


def status_findings(statuses: Integers, ids: pl.Series) -> Iterator[Finding]:
    for name, cause in _CAUSES.items():
        if count := int((is_so := statuses == STATUSES.index(name)).sum()):
            message = f"{pluralize(count, 'candidate')} cannot be certified ({name}): {cause}."
            yield Finding(name, message, "warning", {"candidates": count}, _examples(ids, is_so))


def refuted(is_outside: Booleans, ids: pl.Series) -> Finding:
    count = int(is_outside.sum())
    message = (
        f"For {pluralize(count, 'candidate')} a true response is outside its interval, so the assumptions do not hold "
        "for all. Widen them before relying on any certificate."
    )
    return Finding("assumptions-refuted", message, "warning", {"candidates": count}, _examples(ids, is_outside))


def _examples(ids: pl.Series, chosen: Booleans) -> tuple[str, ...]:
    return tuple(map(format_value, ids.filter(pl.Series(chosen)).head(5)))
