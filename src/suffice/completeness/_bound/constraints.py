"""Intervals from declared constraints."""

import re
from collections.abc import Sequence

import numpy as np

from suffice._base._errors import InputError
from suffice._base._findings import Finding
from suffice._base._format import join_names, pluralize
from suffice.completeness._bound.inputs import Inputs, Labels
from suffice.completeness._bound.intervals import MISSING, ROUNDING, Intervals
from suffice.completeness._bound.linear import Formula, Linear
from suffice.completeness._bound.programs import Programs, extremes
from suffice.stats._arrays import Booleans, Floats

_NAMED = re.compile(r"\s*(\w[\w .-]*?)\s*:(.*)", re.DOTALL)


def from_constraints(
    inputs: Inputs, responses: Sequence[str], unknowns: Sequence[str], constraints: Sequence[str]
) -> tuple[Intervals, list[Finding]]:
    unknowns = list(dict.fromkeys(name.strip() for names in unknowns for name in names.split(",") if name.strip()))
    named = dict(map(_name_and_formula, responses))
    if len(named) < len(responses):
        raise InputError("--response repeats a name. Give each its own, as in 'hot: b + h'.")
    if not (unknowns and responses and constraints):
        raise InputError("--response, --unknown and --constraint cannot be empty. Give at least one of each.")
    formulas = [Formula(text, "--response", unknowns, inputs) for text in named.values()]
    conditions = [Formula(text, "--constraint", unknowns, inputs) for text in constraints]
    if unused := [name for name in unknowns if not any(name in own.names for own in (*formulas, *conditions))]:
        raise InputError(f"No formula uses {join_names(unused)} (--unknown). Check the spelling.")

    centres, objectives, sizes, is_missing = _stacked([formula.value() for formula in formulas], inputs.count)
    sides = [side for condition in conditions for side in condition.at_most_zero()]
    constants, rows, limit_sizes, is_skipped = _stacked(sides, inputs.count)
    found = extremes(Programs(rows, -constants, limit_sizes), objectives)
    centres = np.where(is_missing, np.nan, centres)
    intervals = Intervals(
        Labels("response", tuple(named)),
        centres + found.low,
        centres + found.high,
        ROUNDING * (sizes + found.sizes),
        np.maximum(found.faults, MISSING * is_missing),
    )
    return intervals, _findings(inputs, unknowns, int(is_skipped.any(axis=1).sum()))


def _name_and_formula(text: str) -> tuple[str, str]:
    match = _NAMED.fullmatch(text)
    return (match[1], match[2]) if match else (text.strip(), text)


def _stacked(values: Sequence[Linear], count: int) -> tuple[Floats, Floats, Floats, Booleans]:
    """Constants, weights and sizes by candidate and formula, and where they are undefined and so set to zero."""
    constants = np.stack([np.broadcast_to(value.constant, count) for value in values], axis=1)
    sizes = np.stack([np.broadcast_to(value.size, count) for value in values], axis=1)
    weights = np.stack([np.broadcast_to(value.weights, (count, value.weights.shape[1])) for value in values], axis=1)
    is_undefined = ~(np.isfinite(constants) & np.isfinite(sizes) & np.isfinite(weights).all(axis=2))
    for array in (constants, weights, sizes):
        array[is_undefined] = 0
    return constants, weights, sizes, is_undefined


def _findings(inputs: Inputs, unknowns: Sequence[str], skipped: int) -> list[Finding]:
    findings = []
    if skipped:
        message = (
            f"For {pluralize(skipped, 'candidate')} a constraint has an empty cell or an undefined value. It was left "
            "out there, which can only widen the interval."
        )
        findings.append(Finding("constraint-skipped", message, "warning", {"candidates": skipped}))
    if hidden := [name for name in unknowns if inputs.table is not None and inputs.table.has(name)]:
        message = f"The formulas do not read the table's {join_names(hidden)}, which --unknown names."
        findings.append(Finding("unknown-is-a-column", message))
    return findings
