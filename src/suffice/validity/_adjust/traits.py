"""What the table says of each model: its compute, whether it is newer, and its family."""

import re

import numpy as np
import polars as pl

from suffice._base._errors import InputError
from suffice._base._format import quoted
from suffice.stats._arrays import Floats, Integers
from suffice.tables._expression import Expression
from suffice.tables._results.columns import codes_of
from suffice.validity._adjust.read import Scores
from suffice.validity._adjust.request import AdjustOptions


def log_compute(scores: Scores, request: AdjustOptions) -> Floats:
    reader = scores.reader
    given = {"--compute": request.compute, "--parameters": request.parameters, "--tokens": request.tokens}
    names = [reader.table.one(own, flag) for flag, own in given.items() if own]
    cells = reader.numbers(names)
    for row, place in np.argwhere(cells <= 0)[:1]:
        raise InputError(
            f"{reader.table.name}, column {quoted(names[place])}: {cells[row, place]:g} is not above zero. Leave the "
            "cell empty if it is unknown."
        )
    return _of_models(scores, np.log10(cells).sum(axis=1) + (0 if request.compute else np.log10(6)), "compute")


def is_newer(scores: Scores, newer: str) -> Floats:
    """1, 0, or NaN where it is not known."""
    table = scores.reader.table
    if table.has(newer):
        cells = scores.reader.text([table.resolve(newer, "--newer")]).n_unique()
        values = scores.reader.numbers([table.resolve(newer, "--newer")])[:, 0] if cells <= 8 else np.array([2.0])
    else:
        bound = Expression(newer, table, "--newer").bind(table)
        found = bound.add_to(table.frame, "newer").select("newer").collect().to_series()
        values = found.cast(pl.Float64).to_numpy() if bound.type == "truth" else np.array([2.0])
    if not np.isin(values[~np.isnan(values)], (0, 1)).all():
        raise InputError(f"--newer {quoted(newer)} is not yes or no. Write, for example, \"released >= '2023-11'\".")
    return _of_models(scores, values, "--newer")


def families(scores: Scores, request: AdjustOptions) -> Integers:
    """A model without a family is one of its own."""
    codes = np.full(len(scores.models), np.nan)
    if request.family:
        names = scores.reader.text(scores.reader.columns(request.family, "family"))
        codes = _of_models(scores, codes_of(names).astype(float), "--family")
    elif request.family_pattern:
        try:
            matches = [re.search(request.family_pattern, name) for name in scores.models]
        except re.error as error:
            raise InputError(f"--family-pattern is no regular expression: {error}. Try '^[^/]+'.") from None
        if not any(matches):
            raise InputError("--family-pattern matches no model's name. Try '^[^/]+'.")
        parts = [match and match.group((match.lastindex and 1) or 0) for match in matches]
        codes = codes_of(pl.Series(parts, dtype=pl.String)).astype(float)
    return np.unique(np.where(np.isnan(codes), -1 - np.arange(len(codes)), codes), return_inverse=True)[1]


def _of_models(scores: Scores, cells: Floats, what: str) -> Floats:
    values, known = np.full(len(scores.models), np.nan), ~np.isnan(cells)
    values[scores.model_of_row[known]] = cells[known]
    for model in scores.model_of_row[known & (values[scores.model_of_row] != cells)][:1]:
        raise InputError(f"The rows of {quoted(scores.models[model])} differ in {what}. Make them agree.")
    return values
